import type { Clock } from '../pipe/index.js';

// Two clocks drift apart by far less than this share of the time that passes.
const DRIFT = 0.0002;

/** The store's time, which all processes agree on. Each reply narrows down how far it is from ours. */
export class StoreClock {
  known = false;
  readonly #clock: Clock;
  /** The least and the most that the store's time can be, less `monotonicMs()`. */
  #low: number;
  #high: number;
  #setAt = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#low = this.#high = clock.now() - clock.monotonicMs();
  }

  /** It is at least this late. */
  now(): number {
    return Math.floor(this.#clock.monotonicMs() + this.#low);
  }

  /** At that moment of `monotonicMs()`, it was at most this late. */
  latest(at = this.#clock.monotonicMs()): number {
    return Math.ceil(at + this.#high);
  }

  set(storeMs: number, askedAt: number): void {
    const now = this.#clock.monotonicMs();
    // The store rounds its time down. Only a fake clock gives a round trip that takes no time, and that has no fraction to lose.
    const [low, high] = [storeMs - now, storeMs + (askedAt === now ? 0 : 1) - askedAt];
    const drift = (now - this.#setAt) * DRIFT;
    const [bestLow, bestHigh] = [Math.max(low, this.#low - drift), Math.min(high, this.#high + drift)];
    // They contradict each other if the store's clock was set, or another server has taken over.
    [this.#low, this.#high] = this.known && bestLow <= bestHigh ? [bestLow, bestHigh] : [low, high];
    this.#setAt = now;
    this.known = true;
  }
}
