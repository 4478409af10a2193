// The broker goes by real time, so waiting for it must too, even under a test's fake timers. Those replace the globals later.
import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import { Condition, onAbort } from '../../lib/pipe/index.js';

const { setTimeout, clearTimeout, setInterval, clearInterval } = timers;

export const nextTick = process.nextTick.bind(process);
export const realNow = performance.now.bind(performance);

/** As `bell.wait`, for a short `ms`. */
export async function realWait(bell: Condition, ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return;
  const over = new AbortController();
  const end = (): void => over.abort();
  const [timer, unwatch] = [setTimeout(end, ms), onAbort(signal, end)];
  await bell.wait(Infinity, over.signal);
  clearTimeout(timer);
  unwatch();
}

export const realSleep = (ms: number, signal?: AbortSignal): Promise<void> => realWait(new Condition(), ms, signal);

/** Returns its undo. */
export function every(ms: number, callback: () => void): () => void {
  const timer = setInterval(callback, ms);
  return () => clearInterval(timer);
}
