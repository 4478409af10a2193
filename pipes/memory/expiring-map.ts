import type { SteadyTime } from './clock.js';

const FIRST_SWEEP_AT = 1024;

/** A map whose values last `until` a time on `SteadyTime`. It needs no timer: it sweeps each time its size doubles. */
export class ExpiringMap<V extends { until: number }> {
  readonly #time: SteadyTime;
  readonly #values = new Map<string, V>();
  #sweepAt = FIRST_SWEEP_AT;

  constructor(time: SteadyTime) {
    this.#time = time;
  }

  get(key: string): V | undefined {
    const value = this.#values.get(key);
    return value && value.until > this.#time.now() ? value : undefined;
  }

  set(key: string, value: V): void {
    if (this.#values.size >= this.#sweepAt) this.#sweepAt = Math.max(FIRST_SWEEP_AT, this.sweep().size * 2);
    this.#values.set(key, value);
  }

  /** Drops what has expired, and returns the rest. */
  sweep(): ReadonlyMap<string, V> {
    const now = this.#time.now();
    for (const [key, { until }] of this.#values) if (until <= now) this.#values.delete(key);
    return this.#values;
  }
}
