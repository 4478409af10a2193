import type { Clock } from '../../lib/pipe/index.js';

// A smaller difference from the time of day is left alone, so that a snapshot comes back exactly as it was.
const TOLERANCE_MS = 1000;

/** The time for delays, de-duplication windows and expiry. It starts at the time of day, and setting the machine's time does not move it. */
export class SteadyTime {
  readonly clock: Clock;
  readonly #startedAt: number;

  constructor(clock: Clock) {
    this.clock = clock;
    this.#startedAt = Math.round(clock.now() - clock.monotonicMs());
  }

  now(): number {
    return this.#startedAt + Math.floor(this.clock.monotonicMs());
  }

  /** What to add to `now` for the time of day, which snapshots hold. */
  offsetMs(): number {
    const offsetMs = this.clock.now() - this.now();
    return Math.abs(offsetMs) > TOLERANCE_MS ? offsetMs : 0;
  }
}
