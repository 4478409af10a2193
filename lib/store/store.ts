import { retry } from '../async/retry.js';
import { WaitGroup } from '../async/wait-group.js';
import { NoticesError, type StoreEntry, type StoreFacet, type StoreReply, type StoreWrite } from '../pipe/index.js';
import type { ConnectionManager } from '../runtime/connection-manager.js';
import { StoreClock } from './clock.js';
import { Gatherer } from './gatherer.js';
import { readValue, writeValue } from './values.js';

/** An entry as last seen, by which an update can skip its first read. A wrong guess costs one more round trip. */
export interface Known<T> {
  value: T | undefined;
  version: string | undefined;
}

/** What to put in an entry. With no `value`, it is deleted. */
export type Change<T> = { value: T | undefined } & Pick<StoreWrite, 'ttlMs' | 'send'> & { version?: string };

export const ABSENT: Known<never> = { value: undefined, version: undefined };

const known = <T>(entry: StoreEntry | undefined): Known<T> =>
  entry ? { value: readValue<T>(entry.value), version: entry.version } : ABSENT;

/** Shared state as JSON values, over a pipe's `store` facet. Calls made together share a round trip. */
export class Store {
  readonly broker: ConnectionManager;
  /** Whether it is the broker that also holds the queues. Only then can a write carry messages. */
  readonly holdsQueues: boolean;
  readonly clock: StoreClock;
  /** Work that closing waits for. */
  readonly pending = new WaitGroup();
  readonly #gets = new Gatherer<string, StoreEntry | undefined>((queue, keys) => this.#get(queue, keys));
  readonly #writes = new Gatherer<StoreWrite, Known<unknown> | undefined>((queue, batch) => this.#write(queue, batch), {
    keyOf: (write) => write.key,
    charactersOf: (write) => write.value?.length ?? 0,
    most: () => this.broker.connection?.store?.writesPerCall,
  });
  readonly #versionPrefix: string;
  #versions = 0;

  constructor(broker: ConnectionManager, holdsQueues: boolean) {
    this.broker = broker;
    this.clock = new StoreClock(broker.clock);
    this.#versionPrefix = broker.clock.random().toString(36).slice(2, 12);
    this.holdsQueues = holdsQueues;
  }

  /** `undefined` until the pipe has loaded. */
  get exists(): boolean | undefined {
    return this.broker.connection && this.broker.connection.store !== undefined;
  }

  /** Throws `UNSUPPORTED` if there is no store. */
  async require(what: string): Promise<void> {
    if (this.exists === undefined) await this.broker.request(async () => {});
    if (!this.exists) throw this.missing(what);
  }

  missing(what: string): NoticesError {
    const remedy = 'Give createNotices a redis:// or postgres:// URL as its store option, or set NOTICES_STORE_URL.';
    return new NoticesError('UNSUPPORTED', `${what} needs a store, and ${this.broker.traits?.name} has none. ${remedy}`);
  }

  /** Resolves once the store has told its time. */
  async synchronised(): Promise<void> {
    if (!this.clock.known) await this.get('', 'clock:');
  }

  get<T>(queue: string, key: string): Promise<Known<T>> {
    return this.#gets.add(queue, key).then(known<T>);
  }

  /** Writes whatever the entry holds now. */
  async put<T>(queue: string, key: string, change: Change<T>): Promise<void> {
    await this.#writes.add(queue, this.toWrite(key, change, undefined));
  }

  /**
   * Replaces an entry by what `change` makes of it, trying again if another write came between. So `change` may run
   * several times, and returns `undefined` to leave the entry alone. Resolves with the entry as it then is.
   */
  async update<T>(
    queue: string,
    key: string,
    change: (value: T | undefined) => Change<T> | undefined,
    guess?: Known<T>,
  ): Promise<Known<T>> {
    let current = guess ?? (await this.get<T>(queue, key));
    for (let fresh = !guess; ; fresh = true) {
      const next = change(current.value);
      if (next) {
        const write = this.toWrite(key, next, current.version ?? null);
        const conflict = (await this.#writes.add(queue, write)) as Known<T> | undefined;
        if (!conflict) return next.value === undefined ? ABSENT : { value: next.value, version: write.version };
        current = conflict;
      } else {
        if (fresh) return current;
        current = await this.get<T>(queue, key);
      }
    }
  }

  /** The keys of a kind, a page at a time, each without the kind. */
  async *list(queue: string, kind: string): AsyncGenerator<string[]> {
    let cursor: string | undefined;
    do {
      const page = await this.#request((store) => store.list(queue, kind, cursor));
      if (page.keys.length > 0) yield page.keys.map((key) => key.slice(kind.length + 1));
      cursor = page.cursor;
    } while (cursor !== undefined);
  }

  /**
   * Tells `listener` of changed keys, without their kind, until `signal` aborts. It gets `undefined` when it should read all again:
   * once the watch is live, after a gap, and after each failure to start it, which makes it a poll where watching is refused.
   */
  watch(queue: string, kind: string, signal: AbortSignal, listener: (keys: string[] | undefined) => void): void {
    const tell = (keys?: readonly string[]): void => {
      if (!signal.aborted) listener(keys?.map((key) => key.slice(kind.length + 1)));
    };
    const start = async (): Promise<void> => {
      if (signal.aborted) return;
      const undo = await this.broker.facet('store', 'a store').watch(queue, kind, tell);
      if (signal.aborted) return undo();
      signal.addEventListener('abort', undo, { once: true });
      tell();
    };
    const when = (): boolean => (this.broker.status.state === 'connected' && tell(), this.broker.status.state !== 'closed');
    retry(this.broker.clock, start, { when, signal, wake: this.broker.changed }).catch(() => {});
  }

  async #get(queue: string, keys: string[]): Promise<(StoreEntry | undefined)[]> {
    const distinct = [...new Set(keys)];
    const { entries } = await this.#request((store) => store.get(queue, distinct));
    if (distinct.length === keys.length) return entries;
    const byKey = new Map(distinct.map((key, index) => [key, entries[index]]));
    return keys.map((key) => byKey.get(key));
  }

  async #write(queue: string, batch: StoreWrite[]): Promise<(Known<unknown> | undefined)[]> {
    const results: (Known<unknown> | undefined)[] = [];
    const { conflicts } = await this.#request((store) => store.write(queue, batch));
    for (const { index, current } of conflicts) results[index] = known(current);
    return results;
  }

  #request<R extends StoreReply>(action: (store: StoreFacet) => Promise<R>): Promise<R> {
    return this.broker.request(async () => {
      const askedAt = this.broker.clock.monotonicMs();
      const reply = await action(this.broker.facet('store', 'a store'));
      this.clock.set(reply.now, askedAt);
      return reply;
    });
  }

  toWrite<T>(key: string, { value, ttlMs, send, version }: Change<T>, ifVersion: string | null | undefined): StoreWrite {
    return {
      key,
      value: value === undefined ? undefined : writeValue(value),
      version: version ?? `${this.#versionPrefix}-${(++this.#versions).toString(36)}`,
      ifVersion,
      ttlMs: ttlMs && Math.ceil(ttlMs),
      send,
    };
  }
}
