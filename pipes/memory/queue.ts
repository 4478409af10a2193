import { Condition, Deque, newId } from '../../lib/pipe/index.js';
import type { Envelope, FailureInfo, QueueSettings, Selection, Stats, StoredError } from '../../lib/pipe/index.js';
import { clockMs } from './clock.js';
import type { MemoryConsumer } from './consumer.js';
import { Heap } from './heap.js';

/** A stored message. Copies made by bindings share one envelope. */
export interface Entry {
  readonly envelope: Envelope;
  id: string;
  failures: number;
  crashes: number;
  /** A redriven message no longer expires. */
  redriven: boolean;
  lastError: StoredError | undefined;
  /** By `clockMs`, or 0. */
  dueAt: number;
  serial: number;
}

export const entryOf = (envelope: Envelope, id: string, dueAt: number): Entry => ({
  envelope,
  id,
  failures: 0,
  crashes: 0,
  redriven: false,
  lastError: undefined,
  dueAt,
  serial: 0,
});

/** One queue's messages, in each of their states. */
export class MemoryQueue {
  waiting = new Deque<Entry>();
  delayed = new Heap<Entry>();
  /** For each key with a message under way, those behind it. */
  readonly lines = new Map<string, Deque<Entry> | undefined>();
  readonly dead = new Map<string, { entry: Entry; obituary: FailureInfo }>();
  /** By de-duplication id. */
  readonly seen = new Map<string, { id: string; until: number }>();
  readonly consumers = new Set<MemoryConsumer>();
  /** Rings when a consumer may find something new. */
  readonly arrived = new Condition();
  settings: QueueSettings = {};
  /** The active exclusive consumer. */
  owner: MemoryConsumer | undefined;
  listed = false;

  readonly #changed: Condition;
  #lined = 0;
  #serials = 0;
  #sweepAt = 1024;

  constructor(changed: Condition) {
    this.#changed = changed;
  }

  get full(): boolean {
    return this.waiting.length + this.#lined + this.delayed.items.length >= (this.settings.maxLength ?? Infinity);
  }

  /** The id stored earlier under this de-duplication id, if its window is open. */
  duplicate(dedupeId: string): string | undefined {
    const seen = this.seen.get(dedupeId);
    return seen && seen.until > clockMs() ? seen.id : undefined;
  }

  remember(dedupeId: string, id: string, until: number): void {
    // Sweeping at each doubling keeps the cost constant with no timer.
    if (this.seen.size >= this.#sweepAt) {
      for (const key of this.seen.keys()) if (!this.duplicate(key)) this.seen.delete(key);
      this.#sweepAt = Math.max(1024, this.seen.size * 2);
    }
    this.seen.set(dedupeId, { id, until });
  }

  /** Takes in a new message, behind any others of its key. */
  add(entry: Entry): void {
    const { key } = entry.envelope;
    this.listed = true;
    if (key === undefined) return this.offer(entry);
    if (!this.lines.has(key)) {
      this.lines.set(key, undefined);
      return this.offer(entry);
    }
    const line = this.lines.get(key) ?? new Deque();
    line.push(entry);
    this.lines.set(key, line);
    this.#lined++;
  }

  /** Makes a message available, now or when it is due. */
  offer(entry: Entry): void {
    if (entry.dueAt > 0 && entry.dueAt > clockMs()) {
      entry.serial = this.#serials++;
      this.delayed.push(entry);
    } else {
      if (this.delayed.items.length > 0) this.promote();
      this.waiting.push(entry);
    }
    this.wake();
  }

  retry(entry: Entry, delayMs: number, failures: number, lastError: StoredError | undefined): void {
    this.offer(Object.assign(entry, { failures, dueAt: clockMs() + delayMs, lastError }));
  }

  putBack(entry: Entry): void {
    this.waiting.unshift(entry);
    this.wake();
  }

  /** The message has left the queue, so its key is free. */
  finish({ envelope: { key } }: Entry): void {
    if (key === undefined) return;
    const next = this.lines.get(key)?.shift();
    if (!next) return void this.lines.delete(key);
    this.#lined--;
    this.offer(next);
  }

  bury(entry: Entry, obituary: FailureInfo): void {
    if (this.dead.has(entry.id)) entry.id = newId();
    this.dead.set(entry.id, { entry, obituary });
    this.finish(entry);
  }

  exhume({ limit, ids }: Selection): Entry[] {
    const entries: Entry[] = [];
    for (const id of ids ?? this.dead.keys()) {
      if (entries.length === limit) break;
      const letter = this.dead.get(id);
      if (letter && this.dead.delete(id)) entries.push(letter.entry);
    }
    return entries;
  }

  promote(): void {
    const now = clockMs();
    for (let entry; (entry = this.delayed.popDue(now));) this.waiting.push(entry);
  }

  expiryOf({ envelope, redriven }: Entry): number | undefined {
    const { ttlMs } = this.settings;
    if (redriven) return undefined;
    return ttlMs === undefined ? envelope.expiresAt : Math.min(envelope.expiresAt ?? Infinity, envelope.createdAt + ttlMs);
  }

  /** Held messages whose lease has lapsed. Reading counts them as waiting, but only a take moves them. */
  lapsed(): Entry[] {
    return [...this.consumers].flatMap((consumer) => consumer.lapsed());
  }

  stats(): Stats {
    this.promote();
    const lapsed = this.lapsed().length;
    let held = 0;
    for (const consumer of this.consumers) held += consumer.held.size;
    const processing = held - lapsed;
    return { waiting: this.waiting.length + this.#lined + lapsed, processing, delayed: this.delayed.items.length, dead: this.dead.size };
  }

  /** Whether a message is running or could start now. */
  busy(): boolean {
    this.promote();
    return this.waiting.length > 0 || [...this.consumers].some((consumer) => consumer.held.size > 0);
  }

  wake(): void {
    if (this.arrived.waiting > 0) this.arrived.notify();
  }

  /** For `idle`, which need not look before a queue has emptied. */
  changed(): void {
    if (this.#changed.waiting > 0 && this.waiting.length === 0) this.#changed.notify();
  }

  flush(): void {
    this.waiting = new Deque();
    this.delayed = new Heap();
    this.lines.clear();
    this.seen.clear();
    this.#lined = 0;
    for (const consumer of this.consumers) consumer.disown('deleted');
    this.wake();
    this.changed();
  }

  reset(): void {
    for (const consumer of this.consumers) consumer.disown('lost');
    this.flush();
    this.dead.clear();
    this.settings = {};
    this.listed = false;
  }
}
