import { realClock } from '../../lib/pipe/index.js';

/** Calls back every `ms` of real time, on which the broker runs even under fake timers. Returns its undo. */
export function every(ms: number, callback: () => void): () => void {
  const tick = (): void => {
    cancel = realClock.after(ms, tick);
    callback();
  };
  let cancel = realClock.after(ms, tick);
  return () => cancel();
}
