import { newId, NoticesError, type QueueSettings } from '../../lib/pipe/index.js';
import { CompactedLog, type Entry } from './compacted-log.js';
import type { Dependencies } from './dependencies.js';
import { exchangeExists, setMarker } from './markers.js';

// Names hold no control characters, and only a binding's key holds a line break.
const ID = '\tid';
const REMOVED = '\tremoved\t';
// Records of removals are needed only while instances are still restoring a lost registry.
const REMOVALS_KEPT = 200;

/** A queue's settings under its name, or a binding, which is `marked` if it has markers. */
export type Value = QueueSettings & { marked?: boolean; id?: string };
export type Entries = ReadonlyMap<string, Value>;

export const bindingKey = (queue: string, pattern: string): string => `${queue}\n${pattern}`;
const firstIdStands = (key: string, earlier: Value | undefined, later: Value): Value => (key === ID && earlier) || later;
const removalKey = (key: string): string => REMOVED + key.replace('\n', '\t');

/**
 * The namespace's record of what `bind` and `configureQueue` have set. It has a random id, so an
 * instance can tell an entry that was removed on purpose from one that was lost with the whole record.
 */
export class Registry {
  readonly #deps: Dependencies;
  readonly #log: CompactedLog<Value>;
  /** For each entry that this instance has set, the id that the registry had. */
  readonly #setIn = new Map<string, string>();
  /** The latest id, and whether this user could set its marker. */
  #latest: { id: string; marked: boolean } | undefined;

  constructor(deps: Dependencies) {
    this.#deps = deps;
    this.#log = new CompactedLog<Value>(deps, 'settings', undefined, Infinity, firstIdStands);
  }

  async read(): Promise<Entries> {
    const entries = await this.#log.read();
    // During an alarm nothing can be written, and workers must go on.
    return entries.size > 0 || this.#deps.publisher.alarm !== undefined ? entries : this.#identify();
  }

  /** `entries` are from `read`. Resolves with whether anything changed. */
  async set(entries: Entries, key: string, value: Value): Promise<boolean> {
    const { connection, names } = this.#deps;
    const id = (entries.get(ID) ?? (await this.#identify()).get(ID))!.id!;
    const changed = JSON.stringify(entries.get(key)) !== JSON.stringify(value);
    if (changed) await this.#log.write([[key, value]]);
    this.#latest = { id, marked: await setMarker(connection, names.hashed('marker', id), { queue: this.#log.queue.name }) };
    this.#setIn.set(key, id);
    return changed;
  }

  /** Removes `keys`, and records the removal of `scope`: a key, or `bindingKey(queue, '')` for all of a queue's. */
  async remove(entries: Entries, keys: readonly string[], scope: string): Promise<void> {
    const present = keys.filter((key) => entries.has(key));
    for (const key of keys) this.#setIn.delete(key);
    if (present.length === 0 && this.#deps.publisher.alarm !== undefined) return;
    const oldest = [...entries.keys()].filter((key) => key.startsWith(REMOVED)).slice(0, -REMOVALS_KEPT);
    await this.#log.write([...[...present, ...oldest].map((key): Entry<Value> => [key, null]), [removalKey(scope), {}]]);
  }

  /** Whether an entry that this instance set, and that `entries` lack, was removed on purpose. */
  wasRemoved(entries: Entries, queue: string, key: string): boolean {
    const sameRegistry = this.#setIn.get(key) === entries.get(ID)?.id;
    return sameRegistry || entries.has(removalKey(key)) || entries.has(removalKey(bindingKey(queue, '')));
  }

  forget(key: string): void {
    this.#setIn.delete(key);
  }

  /** Resolves with a test of whether the registry that an entry was set in is still there. */
  async intact(): Promise<(key: string) => boolean> {
    const { connection, names } = this.#deps;
    const latest = this.#latest;
    const exists = !latest?.marked || (await exchangeExists(connection, names.hashed('marker', latest.id)));
    return (key) => exists && this.#setIn.get(key) === latest?.id;
  }

  /** Gives an empty registry its id. A queue with no leader also reads as empty, and the confirmed write rules that out. */
  async #identify(): Promise<Entries> {
    await this.#log.write([[ID, { id: newId() }]]);
    const entries = await this.#log.read();
    if (entries.has(ID)) return entries;
    throw new NoticesError('UNAVAILABLE', `RabbitMQ's queue ${JSON.stringify(this.#log.queue.name)} is not running.`);
  }
}
