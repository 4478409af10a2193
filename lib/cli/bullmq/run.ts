import { hasCode } from '../../dashboard/counts.js';
import type { Notices } from '../../index.js';
import type { Intake } from '../../intake/index.js';
import type { SourceQueue } from './source.js';
import type { Tally } from './tally.js';

/** What the steps of one queue's import share. */
export interface Run {
  from: SourceQueue;
  notices: Notices;
  intake: Intake;
  tally: Tally;
  timeZone: string | undefined;
  /** Those named by `--priorities`, in ascending order. */
  priorities: number[] | undefined;
  signal: AbortSignal;
  progress: { done: number; total: number };
}

/** Names something of BullMQ's for `Intake`. */
export const sourceOf = ({ from }: Run, ...parts: (string | number)[]): string => JSON.stringify([from.queue.qualifiedName, ...parts]);

/** Whether the fault lies with one job or scheduler, so that the rest can go on. */
export const isOwnFault = (error: unknown): boolean => hasCode(error, 'TOO_LARGE', 'INVALID_ARGUMENT', 'INVALID_PAYLOAD');

/** BullMQ throws for what it cannot parse, and also when its connection is lost. The second must end the run. */
export async function readEach<T>({ redis }: SourceQueue, reads: Promise<T>[]): Promise<PromiseSettledResult<T>[]> {
  const results = await Promise.allSettled(reads);
  if (results.some(({ status }) => status === 'rejected')) await redis.call('PING');
  return results;
}
