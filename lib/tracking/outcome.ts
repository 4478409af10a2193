import { shortError, storedError } from '../message/errors.js';
import { show, type Disposition, type StoredError } from '../pipe/index.js';
import { pack } from '../store/values.js';
import type { Lease } from '../work/lease.js';
import { attemptOf } from '../work/retry-policy.js';
import type { Failure } from './history.js';
import { cancelled, inState, type MessageRecord, type Wait } from './record.js';

export const RESULT_BYTES = 1024 * 1024;

/** What a disposition does not say by itself. */
export interface Circumstances {
  /** What a postponement by `sleep` or `gather` waits for. */
  wait?: Wait | undefined;
  /** A shovel's acknowledgement means that the message has gone to this queue. */
  movesTo?: string | undefined;
  /** The handler did not do all of its work, though it is acknowledged: a step was refused after a cancel, or a request failed. */
  isCutShort: boolean;
  /** Every undo has run or been given up. */
  isUndone: boolean;
  started: boolean;
}

/** The record of a message whose handler is about to be called. */
export function atStart(record: MessageRecord, { delivery, leaseMs }: Lease, { movesTo }: Circumstances, now: number): MessageRecord {
  const { undoing } = record.cancelling && !record.undoing ? toUndo(record) : record;
  const moved = movesTo === undefined ? undefined : true;
  const attempt = undoing?.attempt ?? attemptOf(delivery);
  // A flow's attempt goes on after each wait.
  const startedAt = (attempt === record.attempt && record.startedAt) || Math.round(now);
  const running = inState(record, 'running', { attempt, startedAt, aliveUntil: now + leaseMs, moved });
  // Counting a try before it is made also counts one that kills its worker.
  if (undoing) running.undoing = { ...undoing, tries: undoing.tries + 1 };
  return running;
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

/** The record of a message that must undo its steps before it ends. With no `error`, it is cancelled. */
export const toUndo = (record: MessageRecord, error?: StoredError, attempt = record.attempt): MessageRecord =>
  inState(record, 'waiting', { error: error ?? record.error, undoing: { error, attempt, tries: 0 } });

/** The failed attempt that a disposition ends, if any. A handler that stops for a cancel has not failed, and undoing is no attempt. */
export function failedAttempt(
  { undoing, cancelling }: MessageRecord,
  disposition: Disposition,
  { delivery, error }: Lease,
  step: string | undefined,
  now: number,
): Failure | undefined {
  const at = Math.round(now);
  if (undoing ?? cancelling) return undefined;
  if (disposition.kind === 'deadLetter') return { attempt: disposition.failure.attempt, at, error: disposition.failure.error, step };
  const isFailure = disposition.kind === 'retry' && disposition.failures > delivery.failures;
  return isFailure && error ? { attempt: attemptOf(delivery), at, error: storedError(error), step } : undefined;
}

/** For a record that still says `running` when the next attempt starts. */
export const lostAttempt = ({ attempt, aliveUntil = Infinity, slowSteps }: MessageRecord, now: number): Failure => ({
  attempt,
  at: Math.round(Math.min(aliveUntil, now)),
  error: { name: 'NoticesError', code: 'LEASE_LOST', message: 'Its worker died, or lost its lease.' },
  step: slowSteps?.[0],
});

/** What a disposition makes of a record that has not ended. A message that is being cancelled ends, unless its handler succeeded. */
export function recordAfter(
  record: MessageRecord,
  disposition: Disposition,
  lease: Lease,
  circumstances: Circumstances,
  now: number,
): MessageRecord {
  const { wait, movesTo, isCutShort, isUndone, started } = circumstances;
  const { kind } = disposition;
  const { undoing, undoable } = record;
  const failure = kind === 'deadLetter' ? disposition.failure : undefined;
  const dead = failure && inState(record, 'dead', { finishedAt: now, attempt: failure.attempt, error: failure.error, inBroker: true });
  if (kind === 'ack' && movesTo !== undefined) {
    const error = { message: `A shovel moved it to the queue ${show(movesTo)} of its destination.` };
    return inState(record, 'cancelled', { finishedAt: now, error, moved: true });
  }
  if (undoing) {
    if (isUndone) return dead ? { ...dead, cancelling: undoing.error ? undefined : true } : cancelled(record, now);
    if (kind === 'release') return inState(record, 'waiting', { undoing: { ...undoing, tries: undoing.tries - Number(started) } });
  } else if (kind === 'ack' && !(isCutShort && (undoable || record.cancelling))) return done(record, lease, now);
  else if (kind === 'ack' || record.cancelling) return undoable ? toUndo(record) : cancelled(record, now);
  else if (dead) return undoable ? toUndo(record, dead.error, dead.attempt) : dead;

  // It may have been rescheduled before this worker started it.
  if (record.dueAt! > now + (kind === 'retry' ? disposition.delayMs : 0)) return record;
  const lastError = lease.error && !undoing ? { error: storedError(lease.error) } : undefined;
  if (kind === 'retry' && wait) return inState(record, 'delayed', { wait });
  if (kind !== 'retry' || disposition.delayMs === 0) return inState(record, 'waiting', lastError);
  return inState(record, 'delayed', { ...lastError, dueAt: now + disposition.delayMs });
}

/** The disposition of a message whose record has not ended. Undoing spends no attempt, and begins at the front of the queue. */
export function toComeBack(given: Disposition, before: MessageRecord, after: MessageRecord, delayMs: number): Disposition {
  const { delivery } = given;
  if (given.kind === 'release') return given;
  if (after.undoing && !before.undoing) return { kind: 'release', delivery };
  return given.kind === 'retry' && !after.undoing
    ? { ...given, delayMs }
    : { kind: 'retry', delivery, delayMs, failures: delivery.failures };
}
