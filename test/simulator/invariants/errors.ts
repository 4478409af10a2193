import { inspect } from 'node:util';
import { NoticesError } from '../../../lib/index.js';
import { PlannedFailure } from '../instance.js';
import type { Invariant } from './invariant.js';

const EXPECTED = new Set(['UNAVAILABLE', 'LEASE_LOST', 'CANCELLED', 'FAILED', 'NOT_FOUND', 'QUEUE_FULL', 'CLOSED']);

/** Faults cause only the errors that stand for them, and never one that blames the caller or shows a bug. */
export const onlyExpectedErrors: Invariant = ({ history }, fail) => {
  history.on('problem', (error) => {
    if (error instanceof PlannedFailure || (error as Error).cause instanceof PlannedFailure) return;
    if (error instanceof NoticesError && (EXPECTED.has(error.code) || error.message.includes('Clock skew'))) return;
    fail(inspect(error));
  });
};
