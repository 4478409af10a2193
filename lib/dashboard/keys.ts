import pMap from 'p-map';
import type { Notices } from '../index.js';
import { CONCURRENCY } from './counts.js';
import type { KeyReport, KeyRow } from './views.js';

/** Largest first, each with its pause and overrides. On PostgreSQL this reads the whole queue. */
export async function readLargestKeys(notices: Notices, queue: string, limit: number): Promise<KeyRow[]> {
  return pMap(
    await notices.keys(queue, { limit }),
    async (counts) => ({ ...counts, ...(await notices.queueSettings(queue, { key: counts.key })) }),
    { concurrency: CONCURRENCY },
  );
}

/** Any key, also one with no messages. */
export async function readKey(notices: Notices, queue: string, key: string): Promise<KeyReport> {
  const [stats, settings] = await Promise.all([notices.stats(queue, { key }), notices.queueSettings(queue, { key })]);
  // Every broker that can count one key knows all four figures.
  return { key, waiting: stats.waiting, processing: stats.processing!, delayed: stats.delayed!, dead: stats.dead!, ...settings };
}
