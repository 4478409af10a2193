import { yieldToLoop } from './time.js';

// Work goes on for up to two slices without a break. The count serves under a frozen clock.
const SLICE_MS = 2;
const SLICE_STEPS = 4096;

/**
 * Keeps work that never waits on I/O from starving the event loop. After one slice it sends a marker
 * round the loop, and only if that is still out after a second slice does the work have to pause.
 */
export class TimeSlicer {
  #steps = 0;
  #since = 0;
  #marker: Promise<void> | undefined;

  /** What to wait for before the next step, if anything. */
  step(now: number, weight = 1): Promise<void> | undefined {
    if (this.#steps === 0) this.#since = now;
    this.#steps += weight;
    if (this.#steps < SLICE_STEPS && now - this.#since < SLICE_MS) return undefined;
    if (this.#marker) return this.#marker;
    this.#steps = 1;
    this.#since = now;
    this.#marker = yieldToLoop().then(() => {
      this.#marker = undefined;
      this.#steps = 0;
    });
    return undefined;
  }

  /** For a caller that knows the loop has just run. */
  reset(): void {
    this.#steps = 0;
  }
}
