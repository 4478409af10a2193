import type { Clock } from '../pipe/index.js';

/**
 * One coarse clock for many waiting items, in place of a timer each. A process that was paused or blocked would find
 * every timeout over, with the broker's replies still unread. So this counts ticks, not time.
 */
export class Watchdog {
  tick = 0;
  readonly #clock: Clock;
  readonly #tickMs: number;
  readonly #limit: number;
  readonly #inspect: () => boolean;
  #progressTick = 0;
  #cancel: (() => void) | undefined;

  /** `inspect` runs at each tick, until it returns false. */
  constructor(clock: Clock, timeoutMs: number, inspect: () => boolean) {
    this.#clock = clock;
    this.#limit = Math.max(Math.min(10, Math.ceil(timeoutMs / 5)), Math.ceil(timeoutMs / 250));
    this.#tickMs = timeoutMs / this.#limit;
    this.#inspect = inspect;
  }

  start(keepsAlive: boolean): void {
    if (this.#cancel) return;
    const onTick = (): void => {
      this.#cancel = undefined;
      this.tick++;
      if (this.#inspect()) this.start(keepsAlive);
    };
    this.#cancel = this.#clock.after(this.#tickMs, onTick, keepsAlive);
  }

  stop(): void {
    this.#cancel?.();
    this.#cancel = undefined;
  }

  progress(): void {
    this.#progressTick = this.tick;
  }

  /** Whether the whole timeout has passed since that tick. */
  older(sinceTick: number): boolean {
    return this.tick - sinceTick > this.#limit;
  }

  /** As `older`, but progress starts the timeout again. */
  overdue(sinceTick: number): boolean {
    return this.older(Math.max(sinceTick, this.#progressTick));
  }
}
