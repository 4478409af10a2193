import TinyQueue from 'tinyqueue';
import { Deque } from '../async/deque.js';
import type { Latch } from './latch.js';
import type { Answer, ResultSink } from './reporting-promise.js';

/** One item, from when it is added to a batcher until it has its answer. */
export interface Entry<T> {
  readonly item: T;
  /** How many items were added before it. */
  readonly position: number;
  readonly bytes: number;
  /** The watchdog's tick when it was added. */
  readonly tick: number;
  /** It must not leave before this opens. */
  readonly latch: Latch | undefined;
  /** Cleared once it has its answer. */
  sink: ResultSink<Answer> | undefined;
  /** Some try may have reached the broker. */
  mayBeStored: boolean;
  /** The names that it waits under, once it has been set aside. */
  names: readonly string[] | undefined;
}

const byPosition = (a: { position: number }, b: { position: number }): number => a.position - b.position;

/**
 * The entries that have not left yet, in order. One that must wait is set aside under its names, such as its queue.
 * Later entries with one of those names line up behind it, and all others pass.
 */
export class Backlog<T> {
  length = 0;
  readonly #main = new Deque<Entry<T>>();
  readonly #aside = new Map<string, Deque<Entry<T>>>();
  readonly #namesOf: (item: T) => readonly string[];
  /** Entries that were set aside and may be free to leave now. When `#stale`, any line's first entry may be. */
  #candidates = new TinyQueue<Entry<T>>([], byPosition);
  #stale = false;

  constructor(namesOf: (item: T) => readonly string[]) {
    this.#namesOf = namesOf;
  }

  /** The lowest position. Of the entries that are set aside, only those under a name that `matters` count. */
  firstPosition(matters?: (name: string) => boolean): number {
    let first = this.#main.at(0)?.position ?? Infinity;
    if (this.#aside.size === 0) return first;
    for (const [name, line] of this.#aside) if (matters?.(name) ?? true) first = Math.min(first, line.at(0)!.position);
    return first;
  }

  /** Whether a new item would have to wait for an earlier one. */
  holdsUp(item: T): boolean {
    return this.#main.length > 0 || this.hasLineFor(item);
  }

  get hasLines(): boolean {
    return this.#aside.size > 0;
  }

  entries(): Entry<T>[] {
    return [...new Set([...this.#aside.values(), this.#main].flatMap((line) => line.slice()))];
  }

  push(entry: Entry<T>): void {
    this.#main.push(entry);
    this.length++;
  }

  /** The earliest entry that may leave, which stays until `remove`. Those that `mustWait` are set aside on the way. */
  next(mustWait: (entry: Entry<T>) => boolean): Entry<T> | undefined {
    if (this.#stale) this.#candidates = new TinyQueue(this.#heads(), byPosition);
    this.#stale = false;
    for (; this.#candidates.length > 0; this.#candidates.pop()) {
      const entry = this.#candidates.peek()!;
      if (this.#isFirst(entry) && !mustWait(entry)) return entry;
    }
    for (let entry; (entry = this.#main.at(0)); this.#setAside(this.#main.shift()!)) {
      if (!this.hasLineFor(entry.item) && !mustWait(entry)) return entry;
    }
    return undefined;
  }

  remove(entry: Entry<T>): void {
    this.length--;
    if (!entry.names) return void this.#main.shift();
    for (const name of entry.names) {
      const line = this.#aside.get(name)!;
      line.shift();
      if (line.length > 0) this.#candidates.push(line.at(0)!);
      else this.#aside.delete(name);
    }
  }

  /** Call it when something that entries were waiting for is over. */
  reconsider(): void {
    this.#stale = this.#aside.size > 0;
  }

  /** Removes entries from the front of every line, for as long as `due` is true of them. */
  removeWhile(due: (entry: Entry<T>) => boolean): Entry<T>[] {
    const removed: Entry<T>[] = [];
    const take = (entry: Entry<T>): void => {
      removed.push(entry);
      this.remove(entry);
    };
    this.#candidates = new TinyQueue(this.#heads(), byPosition);
    for (let entry; (entry = this.#candidates.pop());) if (this.#isFirst(entry) && due(entry)) take(entry);
    for (let entry; (entry = this.#main.at(0)) && due(entry);) take(entry);
    this.reconsider();
    return removed;
  }

  #heads(): Entry<T>[] {
    return Array.from(this.#aside.values(), (line) => line.at(0)!);
  }

  hasLineFor(item: T): boolean {
    return this.#aside.size > 0 && this.#namesOf(item).some((name) => this.#aside.has(name));
  }

  #isFirst(entry: Entry<T>): boolean {
    return entry.names!.every((name) => this.#aside.get(name)?.at(0) === entry);
  }

  #setAside(entry: Entry<T>): void {
    entry.names = this.#namesOf(entry.item);
    for (const name of entry.names) {
      if (!this.#aside.has(name)) this.#aside.set(name, new Deque());
      this.#aside.get(name)!.push(entry);
    }
  }
}
