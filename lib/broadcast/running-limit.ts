import type { Broadcast } from '../pipe/index.js';
import type { Clock } from '../pipe/index.js';
import { heapShare } from '../runtime/heap.js';

const MOST_BYTES = 64 * 1024 * 1024;
// The promises and closures of one call of an async handler.
const CALL_OVERHEAD_BYTES = 1000;

// A decoded payload takes about twice the memory of its JSON.
const sizeOf = ({ body }: Broadcast): number => body.length * 2 + CALL_OVERHEAD_BYTES;

/** Bounds the memory of the broadcasts that one subscriber has been given and has not finished with. */
export class RunningLimit {
  readonly #clock: Clock;
  readonly #limit = Math.min(MOST_BYTES, heapShare(0.2));
  /** A burst may pass the limit, up to this, until its handlers have had a turn of the event loop in which to end. */
  readonly #burstLimit = heapShare(0.3);
  #bytes = 0;
  #state: 'within' | 'burst' | 'behind' | 'dropping' = 'within';

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Whether to drop the next broadcast. The first drop of each run calls `missed`. */
  mustDrop(missed: () => void): boolean {
    if (this.#state === 'dropping') return true;
    if (this.#bytes <= this.#limit) return false;
    if (this.#state === 'within') this.#allowBurst();
    if (this.#state === 'burst' && this.#bytes <= this.#burstLimit) return false;
    this.#state = 'dropping';
    missed();
    return true;
  }

  /** Counts the broadcast until the returned function is called. */
  add(broadcast: Broadcast): () => void {
    const bytes = sizeOf(broadcast);
    this.#bytes += bytes;
    return () => {
      this.#bytes -= bytes;
      // Dropping goes on until half is free, so that a slow subscriber has a few long gaps, not thousands of short ones.
      if (this.#bytes <= this.#limit / 2) this.#state = 'within';
    };
  }

  #allowBurst(): void {
    this.#state = 'burst';
    void this.#clock.yield().then(() => {
      if (this.#state === 'burst') this.#state = 'behind';
    });
  }
}
