import type { Commit, Conflict, Outgoing, StoreEntry, StoreWrite } from '../pipe/index.js';
import { readValue, writeValue } from './values.js';

/** An entry as last seen. */
export interface Known<T> {
  value: T | undefined;
  version: string | undefined;
}

/** What to put in an entry. With no `value`, it is deleted. */
export type Change<T> = { value: T | undefined } & Pick<StoreWrite, 'ttlMs' | 'owns'>;

/** The entries of one queue that somebody has seen or guesses, by key. One that is not here is guessed to be absent. */
export type KnownEntries = Map<string, Known<unknown>>;

export const ABSENT: Known<never> = { value: undefined, version: undefined };

export const known = <T>(entry: StoreEntry | undefined): Known<T> =>
  entry ? { value: entry.value === '' ? undefined : readValue<T>(entry.value), version: entry.version } : ABSENT;

/**
 * A commit in the making. It reads from what is known, and expects each entry that it reads to be unchanged.
 * So a stale or wrong guess costs one more round trip, and never gives a wrong result.
 */
export class Draft implements Commit {
  readonly version: string;
  readonly expect: { key: string; version: string | null }[] = [];
  readonly writes: StoreWrite[] = [];
  send: Outgoing[] | undefined;
  wake: string[] | undefined;
  readonly #known: KnownEntries;
  /** The value of each of `writes`. */
  readonly #values: unknown[] = [];

  constructor(entries: KnownEntries, version: string) {
    this.#known = entries;
    this.version = version;
  }

  get changesAnything(): boolean {
    return this.writes.length > 0 || Boolean(this.send?.length) || this.wake !== undefined;
  }

  /** The entry as it is before this commit. */
  get<T>(key: string): T | undefined {
    const { value, version = null } = this.#known.get(key) ?? ABSENT;
    if (!this.expect.some((each) => each.key === key)) this.expect.push({ key, version });
    return value as T | undefined;
  }

  /** As `get`, but the commit does not depend on it. */
  peek<T>(key: string): T | undefined {
    return this.#known.get(key)?.value as T | undefined;
  }

  /** Writes an entry of an index, which has only a key. */
  mark(key: string, ttlMs: number): void {
    this.writes.push({ key, value: '', ttlMs: ttlMs === Infinity ? undefined : Math.ceil(ttlMs), owns: undefined });
    this.#values.push(undefined);
  }

  /** Call it once for a key. */
  set<T>(key: string, { value, ttlMs, owns }: Change<T>): void {
    this.writes.push({ key, value: value === undefined ? undefined : writeValue(value), ttlMs: ttlMs && Math.ceil(ttlMs), owns });
    this.#values.push(value);
  }

  /** Adds the store's answer to what is known. Of the entries that it wrote, only those that it also read are kept. */
  answered(conflict: Conflict | undefined): void {
    this.expect.forEach(({ key }, index) => {
      if (conflict) return void this.#known.set(key, known(conflict[index]));
      const place = this.writes.findIndex((write) => write.key === key);
      if (place >= 0)
        this.#known.set(key, this.#values[place] === undefined ? ABSENT : { value: this.#values[place], version: this.version });
    });
  }
}
