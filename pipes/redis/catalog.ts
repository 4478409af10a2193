import { newId, PatternIndex } from '../../lib/pipe/index.js';
import type { Commands } from './commands.js';
import type { Names, Slot } from './names.js';
import { BINDINGS, REBIND } from './scripts/sending.js';

// Programs that name queues after ids would otherwise fill the cache for ever.
const CACHED_QUEUES = 10_000;

/** What a namespace keeps outside its queues: their names, and the bindings. */
export class Catalog {
  /** The bindings as last read, and the version that Redis had for them. */
  routes = new PatternIndex<string>();
  version = '';
  readonly #commands: Commands;
  readonly #names: Names;
  readonly #slots = new Map<string, Slot & { listed?: boolean }>();
  #bindings: [pattern: string, queue: string][] = [];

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

  async refresh(): Promise<void> {
    const [version, members] = await this.#commands.run<[string, string[]?]>(BINDINGS, this.#names.shared, [this.version]);
    if (!members) return;
    this.version = version;
    this.#bindings = members.map((member) => member.split('\n') as [string, string]);
    this.routes = new PatternIndex();
    for (const [pattern, queue] of this.#bindings) this.routes.add(pattern, queue);
  }

  async rebind(command: 'SADD' | 'SREM', pattern: string, queue: string): Promise<void> {
    await this.#commands.run(REBIND, this.#names.shared, [command, newId(), `${pattern}\n${queue}`]);
    if (command === 'SADD') await this.list(queue, true);
  }

  async remove(queue: string): Promise<void> {
    await this.refresh();
    await Promise.all(this.#bindings.filter((binding) => binding[1] === queue).map(([pattern]) => this.rebind('SREM', pattern, queue)));
    await this.#commands.use((client) => client.srem(this.#list, queue));
    this.#slots.delete(queue);
  }

  get #list(): string {
    return `${this.#names.shared.keys[0]}queues`;
  }
}
