import { OrderedMap } from '@js-sdsl/ordered-map';
import type { Commit, Conflict, KeyedEntry, KeyRange, StoreEntry } from '../../lib/pipe/index.js';
import type { SteadyTime } from './clock.js';

// A range stops growing at this much text.
const RANGE_CHARACTERS = 1 << 20;
// It sorts after every character of a key.
const LAST = '\uffff\uffff';

type Watcher = (keys: readonly string[] | undefined) => void;

export interface Kept extends KeyedEntry {
  queue: string;
  /** By `SteadyTime`, or `Infinity`. */
  until: number;
  owns?: readonly string[] | undefined;
}

/** A queue's name has no newline. */
const nameOf = (queue: string, key: string): string => `${queue}\n${key}`;
const kindOf = (key: string): string => key.slice(0, key.indexOf(':'));
const inOrder = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

/** One namespace's entries for the `store` facet. It needs no timer: each use first removes what has expired. */
export class MemoryStore {
  readonly #entries = new OrderedMap<string, Kept>([], inOrder);
  readonly #expiring = new OrderedMap<Kept, Kept>([], (a, b) => a.until - b.until || inOrder(a.queue, b.queue) || inOrder(a.key, b.key));
  readonly #time: SteadyTime;
  /** By queue and kind. */
  readonly #watchers = new Map<string, Set<Watcher>>();

  constructor(time: SteadyTime) {
    this.#time = time;
  }

  all(): Kept[] {
    this.#expire();
    return Array.from(this.#entries, ([, kept]) => kept);
  }

  get(queue: string, keys: readonly string[]): (StoreEntry | undefined)[] {
    this.#expire();
    return keys.map((key) => {
      const kept = this.#entries.getElementByKey(nameOf(queue, key));
      return kept && { value: kept.value, version: kept.version };
    });
  }

  range(queue: string, range: KeyRange): { entries: KeyedEntry[]; more: boolean } {
    this.#expire();
    const entries: KeyedEntry[] = [];
    let characters = 0;
    for (const { key, value, version } of this.#within(queue, range)) {
      if (entries.length === range.limit || characters >= RANGE_CHARACTERS) return { entries, more: true };
      entries.push({ key, value, version });
      characters += value.length;
    }
    return { entries, more: false };
  }

  conflictOf(queue: string, { expect }: Commit): Conflict | undefined {
    const current = this.get(
      queue,
      expect.map(({ key }) => key),
    );
    return expect.every(({ version }, index) => version === (current[index]?.version ?? null)) ? undefined : current;
  }

  /** Call it right after `conflictOf`. */
  write(queue: string, { version, writes }: Commit): void {
    for (const { key, value, ttlMs = Infinity, owns } of writes) {
      if (value === undefined) this.#delete(queue, key);
      else this.set({ queue, key, value, version, until: this.#time.now() + ttlMs, owns });
      this.#tell(nameOf(queue, kindOf(key)), [key]);
    }
  }

  set(kept: Kept): void {
    const name = nameOf(kept.queue, kept.key);
    const before = this.#entries.getElementByKey(name);
    if (before && before.until < Infinity) this.#expiring.eraseElementByKey(before);
    this.#entries.setElement(name, kept);
    if (kept.until < Infinity) this.#expiring.setElement(kept, kept);
  }

  /** Returns its undo. */
  watch(queue: string, kind: string, watcher: Watcher): () => void {
    const name = nameOf(queue, kind);
    const watchers = this.#watchers.get(name) ?? new Set();
    this.#watchers.set(name, watchers.add(watcher));
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.#watchers.delete(name);
    };
  }

  clear(): void {
    this.#entries.clear();
    this.#expiring.clear();
    for (const name of this.#watchers.keys()) this.#tell(name, undefined);
  }

  *#within(queue: string, { prefix, after, reverse }: Omit<KeyRange, 'limit'>): Generator<Kept> {
    const [entries, start] = [this.#entries, nameOf(queue, prefix)];
    const from = after === undefined ? undefined : nameOf(queue, after);
    const place = reverse ? entries.reverseUpperBound(from ?? start + LAST) : from ? entries.upperBound(from) : entries.lowerBound(start);
    for (; place.isAccessible() && place.pointer[0].startsWith(start); reverse ? place.pre() : place.next()) {
      yield place.pointer[1];
      // The map refuses to step back from its first entry.
      if (reverse && place.equals(entries.begin())) return;
    }
  }

  #delete(queue: string, key: string): void {
    const kept = this.#entries.getElementByKey(nameOf(queue, key));
    this.#entries.eraseElementByKey(nameOf(queue, key));
    if (kept && kept.until < Infinity) this.#expiring.eraseElementByKey(kept);
  }

  #expire(): void {
    while (this.#expiring.length > 0) {
      const [{ queue, key, until, owns = [] }] = this.#expiring.front()!;
      if (until > this.#time.now()) return;
      this.#delete(queue, key);
      for (const owned of owns.flatMap((prefix) => [...this.#within(queue, { prefix })])) this.#delete(queue, owned.key);
    }
  }

  /** After the present call, so that a watcher never runs in the middle of a change. */
  #tell(name: string, keys: string[] | undefined): void {
    if (this.#watchers.has(name)) void Promise.resolve().then(() => this.#watchers.get(name)?.forEach((watcher) => watcher(keys)));
  }
}
