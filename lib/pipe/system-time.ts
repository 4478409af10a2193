// Time and chance for pipes, on the system's clock unless given another. Lib itself uses none of these, only its instance's clock.
import { systemClock, type Clock } from '../async/clock.js';
import * as retrying from '../async/retry.js';
import * as slicing from '../async/time-slicer.js';
import * as waiting from '../async/time.js';

export const newId = (): string => systemClock.newId();
export const monotonicMs = (): number => systemClock.monotonicMs();
export const after: Clock['after'] = (ms, callback, keepsAlive) => systemClock.after(ms, callback, keepsAlive);
export const yieldToLoop = (): Promise<void> => systemClock.yield();
export const yieldToIo = (): Promise<void> => systemClock.yield(true);
export const retryDelayMs = (tries: number): number => retrying.retryDelayMs(systemClock, tries);

/** Calls `action` until it resolves, with a growing wait between tries. */
export const retry = <T>(action: (tries: number) => Promise<T>, options?: retrying.RetryOptions, clock = systemClock): Promise<T> =>
  retrying.retry(clock, action, options);

export class Condition extends waiting.Condition {
  readonly #clock: Clock;

  constructor(clock = systemClock) {
    super();
    this.#clock = clock;
  }

  /** Resolves at the next `notify`, after `ms`, or when `signal` aborts, whichever is first. */
  wait(ms = Infinity, signal?: AbortSignal, keepsAlive = true): Promise<void> {
    return this.nextWithin(this.#clock, ms, signal, keepsAlive);
  }
}

export class TimeSlicer extends slicing.TimeSlicer {
  constructor(clock = systemClock) {
    super(clock);
  }
}

/** Resolves after `ms`, or early when `signal` aborts. */
export const sleep = (ms: number, signal?: AbortSignal, clock = systemClock): Promise<void> => new Condition(clock).wait(ms, signal);

/** Waits for `work` to end either way, but no longer than until `signal` aborts or `ms` have passed. */
export const until = (work: Promise<unknown>, signal: AbortSignal, ms = Infinity, keepsAlive = true): Promise<void> =>
  waiting.endOf(work).nextWithin(systemClock, ms, signal, keepsAlive);
