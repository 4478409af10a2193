import type { StopOptions } from '../api/options.js';
import { checkOptions, duration, orInfinity, type Clock } from '../pipe/index.js';

const STOP_MS = 25_000;
// What is handed back at the deadline still needs a round trip or two.
const GRACE_MS = 400;

/** The two moments of a shutdown: when handlers are given up, and when the broker is. */
export class Deadline {
  readonly #clock: Clock;
  readonly #soft = new AbortController();
  readonly #hard = new AbortController();
  readonly #cancels: (() => void)[] = [];
  readonly #handBackMs: () => number | undefined;
  #over = false;

  /** `handBackMs` gives the longer time that the broker is allowed, for as long as it is taking messages back. */
  constructor(clock: Clock, handBackMs: () => number | undefined = () => undefined) {
    this.#clock = clock;
    this.#handBackMs = handBackMs;
  }

  get soft(): AbortSignal {
    return this.#soft.signal;
  }

  get hard(): AbortSignal {
    return this.#hard.signal;
  }

  /** Of several calls, the one that ends first counts. */
  set(options: StopOptions | undefined, owner: string): void {
    checkOptions(options, { timeoutMs: orInfinity(duration) }, owner);
    if (this.#over) return;
    const giveUp = (): void => {
      this.#allowBroker(GRACE_MS);
      this.#soft.abort();
    };
    this.#cancels.push(this.#clock.after(options?.timeoutMs ?? STOP_MS, giveUp));
  }

  clear(): void {
    this.#over = true;
    for (const cancel of this.#cancels) cancel();
  }

  #allowBroker(totalMs: number): void {
    const check = (): void => (totalMs < (this.#handBackMs() ?? 0) ? this.#allowBroker(totalMs + GRACE_MS) : this.#hard.abort());
    this.#cancels.push(this.#clock.after(GRACE_MS, check));
  }
}
