import type { Clock } from './clock.js';
import { Condition } from './time.js';

/** The wait before trying a broker again: quick at first, then about a second, spread across clients. */
export const retryDelayMs = (clock: Clock, tries: number): number => Math.min(25 * 2 ** tries, 1000) * (0.75 + clock.random() / 4);

export interface RetryOptions {
  /** Whether to try again after this failure. Default: always. `tries` counts from 0. */
  when?: (thrown: unknown, tries: number) => boolean;
  /** Ends the tries, with the last failure. */
  signal?: AbortSignal | undefined;
  /** Cuts a wait short, as when the connection is back. */
  wake?: Condition;
}

/** Calls `action` until it resolves, with a growing wait between tries. */
export async function retry<T>(
  clock: Clock,
  action: (tries: number) => Promise<T>,
  { when, signal, wake = new Condition() }: RetryOptions = {},
): Promise<T> {
  for (let tries = 0; ; tries++) {
    try {
      return await action(tries);
    } catch (thrown) {
      if (when?.(thrown, tries) === false) throw thrown;
      await wake.nextWithin(clock, retryDelayMs(clock, tries), signal);
      if (signal?.aborted) throw thrown;
    }
  }
}
