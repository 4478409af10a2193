import QuickLRU from 'quick-lru';
import { after, type NoticesError } from '../../lib/pipe/index.js';
import type { Registry } from './registry.js';
import { SWEEP } from './scripts/expiring.js';

// What expires bit by bit is removed at most this often. It is invisible meanwhile.
const SHORTEST_WAIT_MS = 1000;

interface Timer {
  /** By `performance.now()`. */
  at: number;
  cancel: () => void;
}

/** Removes expired store entries and de-duplication ids from the queues that no later call tidies. */
export class Sweeper {
  readonly #registry: Registry;
  // Bounded, since programs may name queues after ids.
  readonly #timers = new QuickLRU<string, Timer>({ maxSize: 10_000, onEviction: (_, timer) => timer.cancel() });
  #closed = false;

  constructor(registry: Registry) {
    this.#registry = registry;
  }

  /** Something in the queue expires after `ms`. With 0 it has already, and with -1 nothing will. */
  dueIn(queue: string, ms: number): void {
    if (ms < 0 || this.#closed) return;
    const waitMs = ms === 0 ? 0 : Math.max(ms, SHORTEST_WAIT_MS);
    const [at, timer] = [performance.now() + waitMs, this.#timers.get(queue)];
    if (timer && timer.at <= at) return;
    timer?.cancel();
    this.#timers.set(queue, { at, cancel: after(waitMs, () => void this.#sweep(queue), false) });
  }

  close(): void {
    this.#closed = true;
    for (const timer of this.#timers.values()) timer.cancel();
    this.#timers.clear();
  }

  async #sweep(queue: string): Promise<void> {
    this.#timers.delete(queue);
    try {
      this.dueIn(queue, Number(await this.#registry.run(SWEEP, queue, [])));
    } catch (thrown) {
      if ((thrown as NoticesError).code === 'UNAVAILABLE') this.dueIn(queue, SHORTEST_WAIT_MS);
    }
  }
}
