import type { Clock } from '../pipe/index.js';

// Closer than this, two clocks count as agreeing. SQS tells the time only to the second.
const TOLERANCE_MS = 1000;

/** The time of day by which messages are stamped and expire: the broker's if it tells it, else this machine's. */
export class BrokerClock {
  readonly #clock: Clock;
  /** The broker's time less `monotonicMs()`, which a change to this machine's clock does not move. */
  #offset: number | undefined;
  /** The broker's time less this machine's time of day, and when by the latter that was worked out. */
  #skew = 0;
  #skewAt = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Whether the broker has told the time. */
  get known(): boolean {
    return this.#offset !== undefined;
  }

  now(): number {
    const local = this.#clock.now();
    if (local !== this.#skewAt && this.#offset !== undefined) {
      const skew = Math.round(this.#clock.monotonicMs() + this.#offset - local);
      this.#skew = Math.abs(skew) <= TOLERANCE_MS ? 0 : skew;
      this.#skewAt = local;
    }
    return local + this.#skew;
  }

  /** Returns by how much the times given so far were wrong. */
  set(brokerMs: number, askedAt: number): number {
    const before = this.now();
    const answeredAt = this.#clock.monotonicMs();
    // The broker read its clock at an unknown moment of the round trip. So the estimate moves only as far as it must to agree.
    const believed = before - answeredAt;
    this.#offset = Math.min(Math.max(believed, brokerMs - answeredAt), brokerMs - Math.min(askedAt, answeredAt));
    this.#skewAt = 0;
    const change = this.now() - before;
    return Math.abs(change) > TOLERANCE_MS ? change : 0;
  }
}
