import { inspect } from 'node:util';
import type { NoticesError } from '../../../lib/index.js';
import type { Invariant } from './invariant.js';

const EXPECTED = new Set(['UNAVAILABLE', 'LEASE_LOST', 'CANCELLED', 'FAILED', 'NOT_FOUND', 'QUEUE_FULL', 'CLOSED']);

/** Faults cause only the errors that stand for them, and never one that blames the caller or shows a bug. */
export const onlyExpectedErrors: Invariant = ({ history }, fail) => {
  history.on('problem', (error) => {
    if ([error, (error as Error).cause].some((each) => (each as Error | undefined)?.name === 'PlannedFailure')) return;
    // A failure that was saved comes back as a plain error.
    const { name, code, message } = error as NoticesError;
    if (name === 'NoticesError' && (EXPECTED.has(code) || message.includes('Clock skew'))) return;
    fail(inspect(error));
  });
};
