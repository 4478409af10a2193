import pLimit from 'p-limit';
import { Condition, hasWildcard, retry, type Broadcast, type ChannelsFacet, type Host, type NoticesError } from '../../lib/pipe/index.js';
import type { Database } from './database.js';
import type { Hints } from './hints.js';
import { EVENT_MS } from './sql/constants.js';
import { prefixOf, readContent, ROW, unescape } from './wire.js';

type Listener = (keys: readonly string[] | undefined) => void;

/** A point in the table `events`, as `read_events` gives it. */
interface Position {
  snapshot: string;
  seq: number;
  time: string;
  now: number;
  /** It changes with a restart, a failover or a new schema, any of which may have lost what the store held. */
  source: string;
  /** The last event of this page, if more follow. */
  stoppedAt: number | null;
}

/** Reads broadcasts and changes to the store. They come from a table, since NOTIFY holds little and does not pass a pooler. */
export class Events implements ChannelsFacet {
  readonly #database: Database;
  readonly #hints: Hints;
  readonly #host: Host;
  /** With the undo of each one's hints. */
  readonly #patterns = new Map<string, () => void>();
  readonly #listeners = new Map<string, Set<Listener>>();
  readonly #inTurn = pLimit(1);
  readonly #woken = new Condition();
  #position: Position | undefined;
  /** The end of a read that has more pages. */
  #unfinished: Position | undefined;
  #nextRead: Promise<void> | undefined;
  #hinted = false;
  #polling = false;

  constructor(database: Database, hints: Hints, host: Host) {
    this.#database = database;
    this.#hints = hints;
    this.#host = host;
  }

  async subscribe(pattern: string): Promise<void> {
    // What was published before goes to the patterns that there were then. Lib also repeats this call to catch up.
    await this.#read();
    if (this.#patterns.has(pattern)) return;
    this.#patterns.set(pattern, this.#hear(this.#database.namespace));
  }

  async unsubscribe(pattern: string): Promise<void> {
    this.#patterns.get(pattern)?.();
    this.#patterns.delete(pattern);
  }

  /** `topic` is a queue with its namespace, a tab and a kind of key. */
  async watch(topic: string, listener: Listener): Promise<() => void> {
    await this.#read();
    const own: Listener = (keys) => listener(keys);
    const all = this.#listeners.get(topic) ?? new Set();
    this.#listeners.set(topic, all.add(own));
    const unwatch = this.#hear(topic);
    return () => {
      unwatch();
      if (all.delete(own) && all.size === 0) this.#listeners.delete(topic);
    };
  }

  get #wanted(): boolean {
    return this.#patterns.size + this.#listeners.size > 0;
  }

  #hear(topic: string): () => void {
    if (!this.#polling) queueMicrotask(() => void this.#poll());
    this.#polling = true;
    return this.#hints.watch(topic, () => {
      this.#hinted = true;
      this.#woken.notify();
    });
  }

  async #poll(): Promise<void> {
    const { signal } = this.#database.closing;
    const when = (thrown: unknown, tries: number): boolean => {
      if (tries === 0 && (thrown as NoticesError).code === 'REFUSED' && !this.#database.failure) this.#host.warn(thrown as NoticesError);
      return this.#wanted;
    };
    while (this.#wanted && !signal.aborted) {
      this.#hinted = false;
      await retry(() => this.#read(), { signal, when }).catch(() => {});
      if (!this.#hinted) await this.#woken.wait(this.#hints.pollMs(false), signal);
    }
    this.#polling = false;
  }

  /** Hands on all that was committed before this call. Callers that wait together share a read. */
  #read(): Promise<void> {
    return (this.#nextRead ??= this.#inTurn(async () => {
      this.#nextRead = undefined;
      if (!this.#wanted) this.#position = this.#unfinished = undefined;
      while (this.#unfinished) await this.#readPage();
      do await this.#readPage();
      while (this.#unfinished);
    }));
  }

  async #readPage(): Promise<void> {
    const patterns = [...this.#patterns.keys()];
    const names = [...patterns.filter((pattern) => !hasWildcard(pattern)), ...this.#listeners.keys()];
    const [since, upto] = [this.#position, this.#unfinished];
    const range = [since?.snapshot, since?.seq, since?.time, upto?.snapshot, upto?.seq, upto?.time, upto?.stoppedAt ?? 0];
    const reply = await this.#database.call('read_events', [
      this.#database.namespace,
      names,
      patterns.filter(hasWildcard).map(prefixOf),
      ...range,
    ]);
    const [head, ...contents] = reply.split(ROW);
    const reached = JSON.parse(head!) as Position;
    const position = { ...reached, now: upto?.now ?? reached.now };
    if (position.stoppedAt === null) [this.#position, this.#unfinished] = [position, undefined];
    else this.#unfinished = position;

    const broadcasts: Broadcast[] = [];
    for (const content of contents) {
      if (content[0] !== '[') broadcasts.push(readContent(content, {}) as Broadcast);
      else this.#tell(...(JSON.parse(content) as [string, string[]]));
    }
    if (broadcasts.length > 0) this.#host.hear(broadcasts);
    if (!since || this.#unfinished) return;
    const wasAwayTooLong = reached.now - since.now >= EVENT_MS;
    if (wasAwayTooLong && this.#patterns.size > 0) this.#host.missed();
    if (wasAwayTooLong || reached.source !== since.source) for (const topic of this.#listeners.keys()) this.#tell(topic, undefined);
  }

  #tell(topic: string, keys: string[] | undefined): void {
    for (const listener of this.#listeners.get(topic) ?? []) listener(keys?.map(unescape));
  }
}
