import QuickLRU from 'quick-lru';
import { NEVER, until } from '../../lib/pipe/index.js';
import type { Argument, Commands } from './commands.js';
import type { Names, Slot } from './names.js';
import type { Script } from './scripts/script.js';

// In a Cluster the list may be on another node than the queue, and must not hold the queue up when that node is mute.
const LISTING_WAIT_MS = 500;

/** The queues of a namespace: their keys, and the list of their names. */
export class Registry {
  readonly #commands: Commands;
  readonly #names: Names;
  readonly #listKey: string;
  // Bounded, since programs may name queues after ids.
  readonly #slots = new QuickLRU<string, Slot & { listed?: boolean }>({ maxSize: 10_000 });

  constructor(commands: Commands, names: Names) {
    this.#commands = commands;
    this.#names = names;
    this.#listKey = `${names.shared.keys[0]}queues`;
  }

  slot(queue: string): Slot & { listed?: boolean } {
    let slot = this.#slots.get(queue);
    if (!slot) this.#slots.set(queue, (slot = this.#names.queue(queue)));
    return slot;
  }

  /** Runs a script on a queue's keys. */
  run<T>(script: Script, queue: string, args: Argument[], raw = false): Promise<T> {
    return this.#commands.run(script, this.slot(queue), args, raw);
  }

  /** Lists a queue on this connection's first use of it, or `again`. A failure is made good on its next use. */
  list(queue: string, again = false): Promise<void> | undefined {
    const slot = this.slot(queue);
    if (slot.listed && !again) return undefined;
    slot.listed = true;
    const listing = this.#commands.use((client) => client.sadd(this.#listKey, queue)).catch(() => (slot.listed = false));
    return until(listing, NEVER, LISTING_WAIT_MS);
  }

  async queues(): Promise<string[]> {
    const names = new Set<string>();
    let cursor = '0';
    do {
      const [next, page] = await this.#commands.use((client) => client.sscan(this.#listKey, cursor, 'COUNT', 1000));
      for (const name of page) names.add(name);
      cursor = next;
    } while (cursor !== '0');
    return [...names];
  }

  async unlist(queue: string): Promise<void> {
    await this.#commands.use((client) => client.srem(this.#listKey, queue));
    this.#slots.delete(queue);
  }
}
