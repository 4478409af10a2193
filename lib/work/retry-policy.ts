import type { WorkOptions } from '../api/options.js';
import { duration, isError, isThenable, NoticesError, reasonOf, type Stored, type Clock } from '../pipe/index.js';

const FIRST_BACKOFF_MS = 1000;
const LONGEST_BACKOFF_MS = 5 * 60_000;
// With too few attempts left for halving, each crash divides the suspects by this instead.
const STEEPEST_CUT = 8;

export const attemptOf = (stored: Stored): number => stored.failures + stored.crashes + 1;

export const toError = (thrown: unknown): Error => (isError(thrown) ? thrown : new Error(reasonOf(thrown), { cause: thrown }));

const doubling = (clock: Clock, attempt: number): number =>
  Math.min(FIRST_BACKOFF_MS * 2 ** (attempt - 1) * (0.8 + clock.random() * 0.4), LONGEST_BACKOFF_MS);

/** When a message is tried again, and when it is given up. */
export class RetryPolicy {
  readonly attempts: number;
  readonly #clock: Clock;
  readonly #backoff: NonNullable<WorkOptions['backoffMs']>;
  /** After this many crashes, a message is suspected of causing them. */
  readonly #suspectAt: number;

  constructor(clock: Clock, { attempts = 10, backoffMs = (attempt): number => doubling(clock, attempt) }: WorkOptions) {
    this.#clock = clock;
    this.attempts = attempts;
    this.#backoff = backoffMs;
    this.#suspectAt = attempts > 2 ? 2 : 1;
  }

  /**
   * How many messages a worker with `slots` may hold while this one runs. Each crash halves it, which closes in on the
   * message that causes them. On its last attempt a suspect runs alone, so that no neighbour's crash makes it a dead letter.
   */
  maxHeld(stored: Stored, slots: number): number {
    if (stored.crashes < this.#suspectAt) return Infinity;
    const halved = slots / 2 ** (stored.crashes - this.#suspectAt + 1);
    return Math.max(1, Math.floor(Math.min(halved, STEEPEST_CUT ** (this.attempts - attemptOf(stored)))));
  }

  /** Why a message that keeps killing its worker must not run again. */
  poisoned(stored: Stored): NoticesError | undefined {
    if (stored.crashes <= this.#suspectAt || attemptOf(stored) <= this.attempts) return undefined;
    return new NoticesError(
      'LEASE_LOST',
      `Its worker crashed or lost the lease ${stored.crashes} times while holding it, and its attempts are spent.`,
    );
  }

  /** The wait before the next attempt, or `undefined` when there is none. */
  delayMs(attempt: number, error: Error, report: (thrown: unknown) => void): number | undefined {
    if (attempt >= this.attempts) return undefined;
    try {
      const ms = typeof this.#backoff === 'number' ? this.#backoff : this.#backoff(attempt, error);
      if (isThenable(ms)) {
        ms.then(undefined, report);
        throw new NoticesError('INVALID_ARGUMENT', 'backoffMs must return a number at once, not a promise, so the default was used.');
      }
      duration(ms, 'The result of backoffMs');
      return Math.ceil(ms);
    } catch (thrown) {
      report(thrown);
      return Math.ceil(doubling(this.#clock, attempt));
    }
  }
}
