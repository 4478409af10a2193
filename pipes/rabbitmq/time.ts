// The broker runs on real time, so waits for it must too. These are captured before a test can install fake timers.
import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import { Condition, onAbort } from '../../lib/pipe/index.js';

const { setTimeout, clearTimeout, setInterval, clearInterval } = timers;

export const nextTick = process.nextTick.bind(process);
export const realNow = performance.now.bind(performance);

/** As `condition.wait`, for a short `ms`. */
export async function realWait(condition: Condition, ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return;
  const over = new AbortController();
  const end = (): void => over.abort();
  const [timer, unwatch] = [setTimeout(end, ms), onAbort(signal, end)];
  await condition.wait(Infinity, over.signal);
  clearTimeout(timer);
  unwatch();
}

export const realSleep = (ms: number, signal?: AbortSignal): Promise<void> => realWait(new Condition(), ms, signal);

/** Resolves when `work` ends either way, or after `ms`. */
export function realUntil(work: Promise<unknown>, ms: number): Promise<void> {
  let timer: NodeJS.Timeout;
  return new Promise<void>((resolve) => {
    timer = setTimeout(resolve, ms);
    work.then(
      () => resolve(),
      () => resolve(),
    );
  }).then(() => clearTimeout(timer));
}

/** Returns its undo. */
export function every(ms: number, callback: () => void): () => void {
  const timer = setInterval(callback, ms);
  return () => clearInterval(timer);
}
