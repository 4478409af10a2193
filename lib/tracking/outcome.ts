import { shortError, storedError } from '../message/errors.js';
import { show, type Disposition } from '../pipe/index.js';
import { pack } from '../store/values.js';
import type { Lease } from '../work/lease.js';
import { cancelled, inState, type MessageRecord, type Wait } from './record.js';

export const RESULT_BYTES = 1024 * 1024;

/** What a disposition does not say by itself. */
export interface Circumstances {
  /** What a postponement by `sleep` or `gather` waits for. */
  wait?: Wait | undefined;
  /** A shovel's acknowledgement means that the message has gone to this queue. */
  movesTo?: string | undefined;
}

/** The record of a message whose handler has ended well. A result that cannot be kept is no reason to run it again. */
export function done(record: MessageRecord, { manager, result: value }: Lease, now: number): MessageRecord {
  try {
    const result = record.hidden ? undefined : pack(manager.runtime.codec, value, 'The result', RESULT_BYTES);
    return inState(record, 'done', { finishedAt: now, result, error: undefined });
  } catch (thrown) {
    return inState(record, 'done', { finishedAt: now, error: shortError(thrown) });
  }
}

/** What a disposition makes of a record that has not ended. A message that is being cancelled ends, unless its handler succeeded. */
export function recordAfter(
  record: MessageRecord,
  disposition: Disposition,
  lease: Lease,
  { wait, movesTo }: Circumstances,
  now: number,
): MessageRecord {
  if (disposition.kind === 'ack' && movesTo !== undefined) {
    const error = { message: `A shovel moved it to the queue ${show(movesTo)} of its destination.` };
    return inState(record, 'cancelled', { finishedAt: now, error, moved: true });
  }
  if (disposition.kind === 'ack') return done(record, lease, now);
  if (record.cancelling) return cancelled(record, now);
  if (disposition.kind === 'deadLetter') {
    const { attempt, error } = disposition.failure;
    return inState(record, 'dead', { finishedAt: now, attempt, error, inBroker: true });
  }
  const failure = lease.error && { error: storedError(lease.error) };
  if (disposition.kind !== 'retry') return inState(record, 'waiting', failure);
  if (wait) return inState(record, 'delayed', { wait });
  return disposition.delayMs === 0
    ? inState(record, 'waiting', failure)
    : inState(record, 'delayed', { ...failure, dueAt: now + disposition.delayMs });
}
