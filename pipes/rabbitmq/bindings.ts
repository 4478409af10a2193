import type { Binding, BindingsFacet, Declaration, DeclarationState } from '../../lib/pipe/index.js';
import type { Dependencies } from './dependencies.js';
import { ifForbidden, ifMissing } from './errors.js';
import { exchangeExists, removeMarker, setMarker } from './markers.js';
import { bindingKey, type Registry } from './registry.js';
import { same, type Settings } from './settings.js';

// An instance with more bindings checks them in turn, and all of them once one is lost.
const CHECKED_AT_ONCE = 50;

const keyOf = (declaration: Declaration): string =>
  'pattern' in declaration ? bindingKey(declaration.queue, declaration.pattern) : declaration.queue;

/** AMQP cannot list bindings. So each is entered in the registry, and has a marker on its queue and one on its exchange. */
export class Bindings implements BindingsFacet {
  readonly #deps: Dependencies;
  readonly #registry: Registry;
  readonly #settings: Settings;
  /** The bindings that this instance made and can watch, each with `topology.losses` as it then was if its queue is transient. */
  readonly #watched = new Map<string, number | undefined>();
  #next = 0;
  /** `topology.losses` when all were last found in place. */
  #verifiedAt: number | undefined = 0;

  constructor(deps: Dependencies, registry: Registry, settings: Settings) {
    this.#deps = deps;
    this.#registry = registry;
    this.#settings = settings;
  }

  async bind(pattern: string, name: string): Promise<void> {
    const { connection, topology } = this.#deps;
    const [queue, exchange, key] = [topology.queue(name), topology.exchanges[1], bindingKey(name, pattern)];
    const [onQueue, onExchange] = this.#markers(key);
    const bind = (): Promise<unknown> => connection.use((channel) => channel.bindQueue(queue.name, exchange, pattern));
    // Whatever was declared earlier may have been deleted since.
    topology.forget(queue);
    const [{ transient }] = await Promise.all([topology.declare(queue), topology.declareChannels(true)]);
    await bind();
    const marked = (await setMarker(connection, onQueue, { queue: queue.name })) && (await setMarker(connection, onExchange, { exchange }));
    // Again, in case the markers went on a queue or exchange that had just been replaced.
    await bind();
    const [entries] = await Promise.all([this.#registry.read().catch(ifForbidden), topology.syncMetadata()]);
    if (!entries) return;
    // A publisher must know which limited queues its broadcast reaches.
    if ((await this.#registry.set(entries, key, { marked })) && entries.get(name)?.maxLength) await this.#settings.announce();
    if (marked) this.#watched.set(key, transient ? topology.losses : undefined);
  }

  async unbind(pattern: string, name: string): Promise<void> {
    const { connection, topology } = this.#deps;
    const key = bindingKey(name, pattern);
    // The registry first, or another instance could take the binding for lost and restore it.
    const entries = await this.#registry.read().catch(ifForbidden);
    if (entries) await this.#registry.remove(entries, [key], key);
    await connection.use((channel) => channel.unbindQueue(topology.queue(name).name, topology.exchanges[1], pattern)).catch(ifMissing);
    await this.#unmark(key);
    await Promise.all([topology.syncMetadata(), entries?.get(name)?.maxLength && this.#settings.announce()]);
  }

  /** Call before deleting a queue. Removes its bindings and settings from the registry. */
  async removeQueue(name: string): Promise<void> {
    const entries = await this.#registry.read();
    const keys = [...entries.keys()].filter((key) => key.startsWith(bindingKey(name, '')));
    await this.#registry.remove(entries, [name, ...keys], bindingKey(name, ''));
    await Promise.all([...keys.map((key) => this.#unmark(key)), entries.has(name) && this.#settings.announce()]);
  }

  async list(): Promise<Binding[]> {
    const { topology } = this.#deps;
    const found = [...(await this.#registry.read())].map(async ([key, { marked }]): Promise<Binding[]> => {
      const [queue, pattern] = key.split('\n') as [string, string?];
      if (pattern === undefined) return [];
      const exists = marked ? await this.#isMarked(key) : (await topology.count(topology.queue(queue))) !== undefined;
      return exists ? [{ pattern, queue }] : [];
    });
    return (await Promise.all(found)).flat();
  }

  /** While nothing has changed, this makes only passive declarations. */
  async verify(declarations: readonly Declaration[]): Promise<DeclarationState[]> {
    const { topology } = this.#deps;
    const { losses } = topology;
    const first = this.#next < declarations.length ? this.#next : 0;
    this.#next = first + CHECKED_AT_ONCE;
    const [intact] = await Promise.all([this.#registry.intact(), this.#watched.size > 0 && topology.restoreChannels()]);
    const check = (some: readonly Declaration[]): Promise<boolean[]> => Promise.all(some.map((each) => this.#isInPlace(each, intact)));
    if (this.#verifiedAt === losses && !(await check(declarations.slice(first, this.#next))).includes(false))
      return declarations.map(() => 'kept');

    const inPlace = await check(declarations);
    this.#verifiedAt = inPlace.includes(false) ? undefined : losses;
    if (this.#verifiedAt !== undefined) return declarations.map(() => 'kept');
    const entries = await this.#registry.read();
    return declarations.map((declaration, index) => {
      if (inPlace[index]) return 'kept';
      const key = keyOf(declaration);
      const stored = entries.get(key);
      const replaced = stored && 'settings' in declaration && !same(stored, declaration.settings);
      if (stored ? !replaced : !this.#registry.wasRemoved(entries, declaration.queue, key)) return 'lost';
      this.#registry.forget(key);
      this.#watched.delete(key);
      return 'removed';
    });
  }

  async #isInPlace(declaration: Declaration, intact: (key: string) => boolean): Promise<boolean> {
    const key = keyOf(declaration);
    if ('settings' in declaration) return intact(key) && this.#settings.inForce(declaration.queue, declaration.settings);
    // A user who may not set markers cannot tell, and leaves the binding alone.
    if (!this.#watched.has(key)) return true;
    // A restart takes a transient queue and leaves its marker.
    const { losses } = this.#deps.topology;
    return intact(key) && (this.#watched.get(key) ?? losses) === losses && this.#isMarked(key);
  }

  #markers(key: string): [onQueue: string, onExchange: string] {
    const { names } = this.#deps;
    return [names.hashed('marker', `queue\n${key}`), names.hashed('marker', `exchange\n${key}`)];
  }

  async #isMarked(key: string): Promise<boolean> {
    return !(await Promise.all(this.#markers(key).map((marker) => exchangeExists(this.#deps.connection, marker)))).includes(false);
  }

  async #unmark(key: string): Promise<void> {
    this.#watched.delete(key);
    await Promise.all(this.#markers(key).map((marker) => removeMarker(this.#deps.connection, marker)));
  }
}
