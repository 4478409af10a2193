import { reviveError } from '../message/errors.js';
import { NoticesError, show, type ErrorCode } from '../pipe/index.js';
import type { MessageRecord } from './record.js';

export const notFound = (queue: string, id: string): NoticesError =>
  new NoticesError('NOT_FOUND', `Queue ${show(queue)} has no record of ${show(id)}. Send with track: true, and ask within its keepMs.`);

export const abortedError = (signal: AbortSignal): NoticesError =>
  new NoticesError('CANCELLED', 'The wait was aborted by its signal.', { cause: signal.reason });

/** The error for a caller whose message did not end well. */
export function failureOf({ state, error, moved }: MessageRecord, what: string): NoticesError {
  if (state === 'cancelled') return new NoticesError('CANCELLED', moved ? `${what} has left. ${error!.message}` : `${what} was cancelled.`);
  if (state === 'done')
    return new NoticesError(error!.code as ErrorCode, `${what} was handled, but its result could not be kept: ${error!.message}`);
  return new NoticesError('FAILED', `${what} failed: ${error!.message}`, { cause: reviveError(error!) });
}
