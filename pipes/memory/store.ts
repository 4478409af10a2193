import type { Commit, Conflict, KeyedEntry, KeyRange, StoreEntry } from '../../lib/pipe/index.js';
import type { SteadyTime } from './clock.js';
import { SortedSet } from './sorted-set.js';

// A range stops growing at this much text.
const RANGE_CHARACTERS = 1 << 20;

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

/** One namespace's entries for the `store` facet. It needs no timer: each use first removes what has expired. */
export class MemoryStore {
  /** By `nameOf`. */
  readonly #entries = new Map<string, Kept>();
  readonly #names = new SortedSet<string>((a, b) => a < b);
  readonly #expiring = new SortedSet<Kept>((a, b) =>
    a.until === b.until ? nameOf(a.queue, a.key) < nameOf(b.queue, b.key) : a.until < b.until,
  );
  readonly #time: SteadyTime;
  /** By queue and kind. */
  readonly #watchers = new Map<string, Set<Watcher>>();

  constructor(time: SteadyTime, entries: readonly Kept[]) {
    this.#time = time;
    this.replace(entries);
  }

  all(): Kept[] {
    this.#expire();
    return [...this.#entries.values()];
  }

  get(queue: string, keys: readonly string[]): (StoreEntry | undefined)[] {
    this.#expire();
    return keys.map((key) => {
      const kept = this.#entries.get(nameOf(queue, key));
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
      else this.#set({ queue, key, value, version, until: this.#time.now() + ttlMs, owns });
      this.#tell(nameOf(queue, kindOf(key)), [key]);
    }
  }

  #set(kept: Kept): void {
    const name = nameOf(kept.queue, kept.key);
    const before = this.#entries.get(name);
    if (before) this.#expiring.delete(before);
    else this.#names.add(name);
    this.#entries.set(name, kept);
    if (kept.until < Infinity) this.#expiring.add(kept);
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

  replace(entries: readonly Kept[]): void {
    for (const { queue, key } of this.#entries.values()) this.#delete(queue, key);
    for (const kept of entries) this.#set(kept);
    for (const name of this.#watchers.keys()) this.#tell(name, undefined);
  }

  *#within(queue: string, { prefix, after, reverse }: Omit<KeyRange, 'limit'>): Generator<Kept> {
    const [start, from] = [nameOf(queue, prefix), after === undefined ? undefined : nameOf(queue, after)];
    const isPast = (name: string): boolean => {
      if (from !== undefined) return reverse ? name >= from : name > from;
      return name >= start && !(reverse && name.startsWith(start));
    };
    for (const name of this.#names.from(isPast, reverse)) {
      if (!name.startsWith(start)) return;
      yield this.#entries.get(name)!;
    }
  }

  #delete(queue: string, key: string): void {
    const name = nameOf(queue, key);
    const kept = this.#entries.get(name);
    if (!kept) return;
    this.#entries.delete(name);
    this.#names.delete(name);
    this.#expiring.delete(kept);
  }

  #expire(): void {
    while (this.#expiring.first) {
      const { queue, key, until, owns = [] } = this.#expiring.first;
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
