import pMap from 'p-map';
import { NoticesError, type Notices } from '../index.js';
import type { QueueCounts } from './views.js';

// Enough to fill a pipeline, and fewer than the 50 sockets that the AWS SDK shares with the application.
export const CONCURRENCY = 32;

export const UNLISTED = 'This broker cannot list its queues. RabbitMQ can if its URL ends in ?management=http://HOST:15672.';

export const hasCode = (error: unknown, ...codes: NoticesError['code'][]): error is NoticesError =>
  error instanceof NoticesError && codes.includes(error.code);

/** One queue that the broker refuses must not hide the others, so its error is part of its row. */
export function countQueues(notices: Notices, names: readonly string[]): Promise<QueueCounts[]> {
  const count = async (name: string): Promise<QueueCounts> => {
    try {
      const { waiting, processing = null, delayed = null, dead = null } = await notices.stats(name);
      return { name, waiting, processing, delayed, dead };
    } catch (error) {
      if (!hasCode(error, 'REFUSED', 'UNSUPPORTED', 'INVALID_ARGUMENT')) throw error;
      return { name, waiting: null, processing: null, delayed: null, dead: null, error: error.message };
    }
  };
  return pMap(names, count, { concurrency: CONCURRENCY });
}
