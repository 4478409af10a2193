// setTimeout fires at once when given more than this.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const NEVER: AbortSignal = new AbortController().signal;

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

// A real timer can fire this much ahead of `performance.now()`.
const TIMER_SLACK_MS = 5;
/** How far timers have run ahead of `performance.now()`. Only fake timers that leave `performance` alone do. */
let timersAheadMs = 0;

/** The clock for durations. Setting the machine's time does not move it, and it keeps up with fake timers. */
export const monotonicMs = (): number => performance.now() + timersAheadMs;

/** `setTimeout` for any length. Returns its undo. */
export function after(ms: number, callback: () => void, keepsAlive = true): () => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const dueAt = monotonicMs() + ms;
  const fire = (): void => {
    const earlyMs = dueAt - monotonicMs();
    if (earlyMs > TIMER_SLACK_MS) timersAheadMs += earlyMs;
    callback();
  };
  const arm = (left: number): void => {
    timer = left > LONGEST_TIMER_MS ? setTimeout(arm, LONGEST_TIMER_MS, left - LONGEST_TIMER_MS) : setTimeout(fire, left);
    // A browser's timer is a number.
    if (!keepsAlive) timer.unref?.();
  };
  if (ms !== Infinity) arm(ms);
  return () => clearTimeout(timer);
}

// Taken at load, before fake timers replace it.
const realSetImmediate = globalThis.process?.getBuiltinModule?.('node:timers').setImmediate;

/** As `yieldToLoop`, but cheaper in Node, where it may end before timers have run. */
export const yieldToIo = (): Promise<void> => (realSetImmediate ? new Promise((resolve) => realSetImmediate(resolve)) : yieldToLoop());

/** Lets timers and I/O run. A message port does this in Node and in browsers, and under fake timers. */
export function yieldToLoop(): Promise<void> {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    const port = port1 as unknown as EventTarget & { start(): void };
    port.addEventListener('message', () => {
      port1.close();
      resolve();
    });
    port.start();
    port2.postMessage(0);
  });
}

/** Something to wait for that can happen many times. */
export class Condition {
  readonly #waiters = new Set<() => void>();

  get waiting(): number {
    return this.#waiters.size;
  }

  /** Resolves at the next `notify`, after `ms`, or when `signal` aborts, whichever is first. */
  wait(ms = Infinity, signal?: AbortSignal, keepsAlive = true): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel();
        unwatch();
        this.#waiters.delete(wake);
        resolve();
      };
      const cancel = after(ms, wake, keepsAlive);
      const unwatch = onAbort(signal, wake);
      this.#waiters.add(wake);
    });
  }

  notify(): void {
    if (this.#waiters.size > 0) for (const wake of this.#waiters) wake();
  }
}

/** Resolves after `ms`, or early when `signal` aborts. */
export const sleep = (ms: number, signal?: AbortSignal): Promise<void> => new Condition().wait(ms, signal);

/** Waits for `work` to end either way, but no longer than until `signal` aborts or `ms` have passed. */
export function until(work: Promise<unknown>, signal: AbortSignal, ms = Infinity, keepsAlive = true): Promise<void> {
  const condition = new Condition();
  const notify = (): void => condition.notify();
  work.then(notify, notify);
  return condition.wait(ms, signal, keepsAlive);
}
