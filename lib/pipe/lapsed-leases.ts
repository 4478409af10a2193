import { systemClock, type Clock } from '../async/clock.js';

/**
 * A consumer's own leases that had lapsed when it next took. Its event loop may only have been blocked, with lib about to settle
 * what they cover, so the pipe does not reclaim them at once. One that lib does not soon renew or settle is abandoned.
 */
export class LapsedLeases {
  readonly #clock: Clock;
  readonly #leaseMs: number;
  readonly #onAbandoned: () => void;
  /** What cancels each one's timer. */
  readonly #watched = new Map<string, () => void>();
  readonly #abandoned = new Set<string>();

  /** `onAbandoned` should make the consumer take again, and reclaim what is `abandoned`. */
  constructor(leaseMs: number, onAbandoned: () => void, clock = systemClock) {
    this.#clock = clock;
    this.#leaseMs = leaseMs;
    this.#onAbandoned = onAbandoned;
  }

  get size(): number {
    return this.#watched.size;
  }

  /** They stay here until they are forgotten. */
  get abandoned(): string[] {
    return [...this.#abandoned];
  }

  /** Lib renews what it holds every third of a lease. Two timers in turn outlast that, however long the event loop is blocked. */
  watch(lease: string): void {
    if (this.#watched.has(lease)) return;
    const wait = (then: () => void): void => void this.#watched.set(lease, this.#clock.after(this.#leaseMs / 3, then, false));
    const abandon = (): void => {
      this.#abandoned.add(lease);
      this.#onAbandoned();
    };
    wait(() => wait(abandon));
  }

  /** For a lease that was renewed, settled or reclaimed. */
  forget(lease: string): void {
    this.#watched.get(lease)?.();
    this.#watched.delete(lease);
    this.#abandoned.delete(lease);
  }

  forgetAll(except: readonly string[] = []): void {
    for (const lease of this.#watched.keys()) if (!except.includes(lease)) this.forget(lease);
  }
}
