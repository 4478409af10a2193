import { retry } from '../async/retry.js';
import { WaitGroup } from '../async/wait-group.js';
import { NoticesError, type Commit, type Conflict, type KeyRange, type Outgoing } from '../pipe/index.js';
import type { ConnectionManager } from '../runtime/connection-manager.js';
import { StoreCalls } from './calls.js';
import { StoreClock } from './clock.js';
import { Draft, known, type Change, type Known, type KnownEntries } from './draft.js';

const PAGE_SIZE = 1000;

/** A change to one entry, with messages for its queue that are stored if and only if the change is. `more` drafts other writes. */
export type Update<T> = Change<T> & { send?: Outgoing[]; more?: (draft: Draft) => void };

/** Shared state as JSON values, over a pipe's `store` facet. */
export class Store {
  readonly broker: ConnectionManager;
  /** Whether it is the broker that also holds the queues. Only then can a commit be one step with a send, a wake or a disposition. */
  readonly holdsQueues: boolean;
  readonly clock: StoreClock;
  /** Work that closing waits for. */
  readonly pending = new WaitGroup();
  readonly #calls: StoreCalls;
  readonly #writer: string;
  #versions = 0;

  constructor(broker: ConnectionManager, holdsQueues: boolean) {
    this.broker = broker;
    this.clock = new StoreClock(broker.clock);
    this.#writer = broker.clock.random().toString(36).slice(2, 12);
    this.holdsQueues = holdsQueues;
    this.#calls = new StoreCalls(broker, this.clock);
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

  /** Text that no other call in any process gives. */
  newVersion(): string {
    return `${this.#writer}-${(++this.#versions).toString(36)}`;
  }

  get<T>(queue: string, key: string): Promise<Known<T>> {
    return this.#calls.get(queue, key).then(known<T>);
  }

  commit(queue: string, commit: Commit): Promise<Conflict | undefined> {
    return this.#calls.commit(queue, commit);
  }

  /**
   * Commits what `plan` drafts, and plans again if another write came between. So `plan` may run several times.
   * Resolves with what its last run returned, which rests on entries that the store has confirmed.
   */
  transact<R>(queue: string, plan: (draft: Draft) => R, entries: KnownEntries = new Map()): Promise<R> {
    return this.#transact(queue, plan, entries, new Set());
  }

  /** Writes whatever the entry holds now. */
  put<T>(queue: string, key: string, change: Change<T>): Promise<void> {
    return this.transact(queue, (draft) => draft.set(key, change));
  }

  /** As `transact`, for one entry. `change` returns `undefined` to leave it alone. Resolves with the entry as it then is. */
  async update<T>(
    queue: string,
    key: string,
    change: (value: T | undefined) => Update<T> | undefined,
    guess?: Known<T>,
  ): Promise<Known<T>> {
    const entries: KnownEntries = new Map([[key, guess ?? (await this.get<T>(queue, key))]]);
    const plan = (draft: Draft): void => {
      const update = change(draft.get<T>(key));
      if (update) draft.set(key, update);
      draft.send = update?.send;
      update?.more?.(draft);
    };
    await this.#transact(queue, plan, entries, new Set(guess ? [] : [key]));
    return entries.get(key) as Known<T>;
  }

  /** The entries of a range, a page at a time. `limit` is the size of a page. */
  async *range<T>(queue: string, range: Omit<KeyRange, 'limit'> & { limit?: number }): AsyncGenerator<(Known<T> & { key: string })[]> {
    for (let { after } = range, more = true; more;) {
      const asked = { limit: PAGE_SIZE, ...range, after };
      const page = await this.broker.request(() => this.#calls.timed((store) => store.range(queue, asked)));
      if (page.entries.length > 0) yield page.entries.map((entry) => ({ key: entry.key, ...known<T>(entry) }));
      [after, more] = [page.entries.at(-1)?.key, page.more];
    }
  }

  /** Whether any key starts with this. */
  async hasAny(queue: string, prefix: string): Promise<boolean> {
    return !(await this.range(queue, { prefix, limit: 1 }).next()).done;
  }

  /** The keys of a kind, a page at a time, each without the kind. */
  async *list(queue: string, kind: string): AsyncGenerator<string[]> {
    for await (const page of this.range(queue, { prefix: `${kind}:` })) yield page.map(({ key }) => key.slice(kind.length + 1));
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

  /** Fails the calls that still wait. */
  close(): void {
    this.#calls.close();
  }

  /** `fresh` are the keys of the entries that were read, and not guessed. */
  async #transact<R>(queue: string, plan: (draft: Draft) => R, entries: KnownEntries, fresh: Set<string>): Promise<R> {
    for (;;) {
      const draft = new Draft(entries, this.newVersion());
      const result = plan(draft);
      const unsure = draft.expect.filter(({ key }) => !fresh.has(key));
      if (draft.changesAnything) {
        const conflict = await this.commit(queue, draft);
        draft.answered(conflict);
        if (!conflict) return result;
      } else {
        if (unsure.length === 0) return result;
        await Promise.all(unsure.map(async ({ key }) => entries.set(key, await this.get(queue, key))));
      }
      for (const { key } of unsure) fresh.add(key);
    }
  }
}
