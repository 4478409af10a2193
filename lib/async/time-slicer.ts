import type { Clock } from './clock.js';

// Work goes on for up to two slices without a break. Steps are counted too, since fake timers freeze the clock.
const SLICE_MS = 2;
const SLICE_STEPS = 4096;

/**
 * Keeps work that never waits on I/O from starving the event loop. After one slice it asks for a turn of the
 * loop. The work has to pause only if that turn has still not come after a second slice.
 */
export class TimeSlicer {
  readonly #clock: Clock;
  #steps = 0;
  #since = 0;
  #nextTurn: Promise<void> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** What to wait for before the next step, if anything. */
  step(now: number, weight = 1): Promise<void> | undefined {
    if (this.#steps === 0) this.#since = now;
    this.#steps += weight;
    if (this.#steps < SLICE_STEPS && now - this.#since < SLICE_MS) return undefined;
    if (this.#nextTurn) return this.#nextTurn;
    this.#steps = 1;
    this.#since = now;
    // The cheaper turn will do: if it comes before the timers, the next one comes after them.
    this.#nextTurn = this.#clock.yield(true).then(this.#turned);
    return undefined;
  }

  readonly #turned = (): void => {
    this.#nextTurn = undefined;
    this.#steps = 0;
  };

  /** For a caller that knows the loop has just run. */
  reset(): void {
    this.#steps = 0;
  }
}
