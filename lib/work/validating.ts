import { within } from '../async/time.js';
import { NoticesError, show, type Clock } from '../pipe/index.js';
import type { Lease } from './lease.js';

/** The messages of one take that an asynchronous schema is still checking. */
export type Validating = Map<Lease, Promise<{ value: unknown }>>;

/** Gives each message the schema's output, or makes it a dead letter. Later messages wait, so a check that takes too long fails its attempt. */
export async function finishValidating(clock: Clock, open: Validating, timeoutMs: number): Promise<void> {
  const checks = Array.from(open, ([lease, checked]) =>
    checked.then(
      ({ value }) => open.delete(lease) && (lease.payload = value),
      (error: Error) => open.delete(lease) && lease.deadLetter(error),
    ),
  );
  await within(clock, timeoutMs, Promise.all(checks), false);
  for (const lease of open.keys())
    lease.failAttempt(new NoticesError('TIMED_OUT', `The schema for ${show(lease.manager.queue)} took over sendTimeoutMs (${timeoutMs}).`));
  open.clear();
}
