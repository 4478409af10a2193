import type { Commands } from './commands.js';
import type { Names, Slot } from './names.js';

// Programs that name queues after ids would otherwise fill the cache for ever.
const CACHED_QUEUES = 10_000;

/** The queues of a namespace: their keys, and the list of their names. */
export class Catalog {
  readonly #commands: Commands;
  readonly #names: Names;
  readonly #slots = new Map<string, Slot & { listed?: boolean }>();

  constructor(commands: Commands, names: Names) {
    this.#commands = commands;
    this.#names = names;
  }

  slot(queue: string): Slot & { listed?: boolean } {
    let slot = this.#slots.get(queue);
    if (slot) return slot;
    if (this.#slots.size === CACHED_QUEUES) this.#slots.clear();
    this.#slots.set(queue, (slot = this.#names.queue(queue)));
    return slot;
  }

  /** Lists a queue on this connection's first use of it, or `again`. A failure is made good on its next use. */
  list(queue: string, again = false): Promise<void> | undefined {
    const slot = this.slot(queue);
    if (slot.listed && !again) return undefined;
    slot.listed = true;
    return this.#commands
      .use((client) => client.sadd(this.#list, queue))
      .then(
        () => {},
        () => void (slot.listed = false),
      );
  }

  async queues(): Promise<string[]> {
    const names = new Set<string>();
    let cursor = '0';
    do {
      const [next, page] = await this.#commands.use((client) => client.sscan(this.#list, cursor, 'COUNT', 1000));
      for (const name of page) names.add(name);
      cursor = next;
    } while (cursor !== '0');
    return [...names];
  }

  async unlist(queue: string): Promise<void> {
    await this.#commands.use((client) => client.srem(this.#list, queue));
    this.#slots.delete(queue);
  }

  get #list(): string {
    return `${this.#names.shared.keys[0]}queues`;
  }
}
