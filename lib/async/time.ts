import type { Clock } from './clock.js';

export const NEVER: AbortSignal = new AbortController().signal;

export const dateOf = (time: number | undefined): Date | undefined => (time === undefined ? undefined : new Date(time));

const watchers = new WeakMap<AbortSignal, Set<() => void>>();
function tellWatchers(this: AbortSignal): void {
  for (const watcher of watchers.get(this) ?? []) watcher();
}

/** Any number of callbacks share one listener, so a busy signal draws no leak warning. Returns its undo. */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (!signal || signal === NEVER) return () => {};
  const all = watchers.get(signal) ?? new Set();
  watchers.set(signal, all.add(callback));
  if (all.size === 1) signal.addEventListener('abort', tellWatchers);
  return () => {
    if (all.delete(callback) && all.size === 0) signal.removeEventListener('abort', tellWatchers);
  };
}

/** Something to wait for that can happen many times. */
export class Condition {
  readonly #waiters = new Set<() => void>();

  get waiting(): number {
    return this.#waiters.size;
  }

  /** Resolves at the next `notify`, or when `signal` aborts. */
  next(signal?: AbortSignal): Promise<void> {
    return this.#wait(signal);
  }

  /** As `next`, but after `ms` at the latest. */
  nextWithin(clock: Clock, ms: number, signal?: AbortSignal, keepsAlive = true): Promise<void> {
    return this.#wait(signal, ms === Infinity ? undefined : (wake) => clock.after(ms, wake, keepsAlive));
  }

  #wait(signal: AbortSignal | undefined, startTimer?: (wake: () => void) => () => void): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel?.();
        unwatch();
        this.#waiters.delete(wake);
        resolve();
      };
      const cancel = startTimer?.(wake);
      const unwatch = onAbort(signal, wake);
      this.#waiters.add(wake);
    });
  }

  notify(): void {
    if (this.#waiters.size > 0) for (const wake of this.#waiters) wake();
  }
}

/** Is notified when `work` ends, either way. */
export function endOf(work: Promise<unknown>): Condition {
  const condition = new Condition();
  const notify = (): void => condition.notify();
  work.then(notify, notify);
  return condition;
}

/** Waits for `work` to end either way, but no longer than until `signal` aborts. */
export const until = (work: Promise<unknown>, signal: AbortSignal): Promise<void> => endOf(work).next(signal);

/** Waits for `work` to end either way, but no longer than `ms`. */
export const within = (clock: Clock, ms: number, work: Promise<unknown>, keepsAlive = true): Promise<void> =>
  endOf(work).nextWithin(clock, ms, undefined, keepsAlive);
