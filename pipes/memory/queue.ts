import { Condition, Deque } from '../../lib/pipe/index.js';
import type { FailureInfo, Page, QueueSettings, Selection, Stats, StoredError } from '../../lib/pipe/index.js';
import type { SteadyTime } from './clock.js';
import { DelayedMessages } from './delayed.js';
import { entryOf, type Entry, type MemoryDelivery } from './entry.js';
import { ExpiringMap } from './expiring-map.js';

/** All that one consumer holds. One lease covers it: in one process, a consumer that misses one renewal has missed them all. */
export interface Lease {
  readonly held: Set<MemoryDelivery>;
  /** By `monotonicMs`. */
  until: number;
  waitingTakes: number;
}

/** One queue's messages, in each of their states. */
export class MemoryQueue {
  readonly time: SteadyTime;
  waiting = new Deque<Entry>();
  delayed = new DelayedMessages();
  /** By id, the messages that have a delay, whether they are delayed or wait for their key. */
  readonly #wakeable = new Map<string, Entry>();
  /** For each key with a message under way, those behind it. */
  readonly #behindKey = new Map<string, Deque<Entry> | undefined>();
  readonly dead = new Map<string, { entry: Entry; failure: FailureInfo }>();
  /** By de-duplication id. */
  seen: ExpiringMap<{ id: string; until: number }>;
  readonly leases = new Set<Lease>();
  /** Notified when a consumer may find something new. */
  readonly arrived: Condition;
  settings: QueueSettings = {};
  /** The active exclusive consumer. */
  owner: Lease | undefined;
  /** Whether `queues()` shows it. */
  listed = false;
  totals = { finished: 0, failed: 0 };

  readonly #changed: Condition;
  #behindCount = 0;

  constructor(time: SteadyTime, changed: Condition) {
    this.time = time;
    this.seen = new ExpiringMap(time);
    this.arrived = new Condition(time.clock);
    this.#changed = changed;
  }

  get full(): boolean {
    return this.waiting.length + this.#behindCount + this.delayed.size >= (this.settings.maxLength ?? Infinity);
  }

  /** Takes in a new message, behind any others of its key. */
  add(entry: Entry): void {
    const { key } = entry.envelope;
    this.listed = true;
    if (key === undefined) return this.offer(entry);
    if (!this.#behindKey.has(key)) {
      this.#behindKey.set(key, undefined);
      return this.offer(entry);
    }
    const behind = this.#behindKey.get(key) ?? new Deque();
    behind.push(entry);
    if (entry.dueAt > 0) this.#wakeable.set(entry.id, entry);
    this.#behindKey.set(key, behind);
    this.#behindCount++;
  }

  /** Makes a message available, now or when it is due. */
  offer(entry: Entry): void {
    if (entry.dueAt > 0 && entry.dueAt > this.time.now()) {
      this.delayed.add(entry);
      this.#wakeable.set(entry.id, entry);
    } else {
      if (entry.dueAt > 0) this.#endDelay(entry);
      if (this.delayed.size > 0) this.promote();
      this.waiting.push(entry);
    }
    this.wake();
  }

  retry(entry: Entry, delayMs: number, failures: number, lastError: StoredError | undefined): void {
    if (failures > entry.failures) this.totals.failed++;
    this.offer(Object.assign(entry, { failures, dueAt: this.time.now() + delayMs, lastError, redelivered: true }));
  }

  putBack(entry: Entry): void {
    entry.redelivered = true;
    this.waiting.unshift(entry);
    this.wake();
  }

  ack(entry: Entry): void {
    this.totals.finished++;
    this.finish(entry);
  }

  /** The message has left the queue, so its key is free. */
  finish({ envelope: { key } }: Entry): void {
    if (key === undefined) return;
    const next = this.#behindKey.get(key)?.shift();
    if (!next) return void this.#behindKey.delete(key);
    this.#behindCount--;
    this.offer(next);
  }

  deadLetter(entry: Entry, failure: FailureInfo): void {
    if (this.dead.has(entry.id)) entry.id = this.time.clock.newId();
    this.dead.set(entry.id, { entry, failure });
    this.totals.failed++;
    this.finish(entry);
  }

  takeDeadLetters({ limit, ids }: Selection): Entry[] {
    const entries: Entry[] = [];
    for (const id of ids ?? this.dead.keys()) {
      if (entries.length === limit) break;
      const letter = this.dead.get(id);
      if (letter && this.dead.delete(id)) entries.push(letter.entry);
    }
    return entries;
  }

  redrive(selection: Selection): number {
    const entries = this.takeDeadLetters(selection);
    for (const { envelope, id } of entries) this.add({ ...entryOf(envelope, id, 0), redriven: true, redelivered: true });
    return entries.length;
  }

  /** Moves the delayed messages that are due to the back of the queue. */
  promote(): void {
    if (this.delayed.size === 0) return;
    const now = this.time.now();
    for (let entry; (entry = this.delayed.first) && entry.dueAt <= now; this.waiting.push(entry)) this.#endDelay(entry);
  }

  /** Ends a message's delay, if it has one. */
  makeDue(id: string): void {
    const entry = this.#wakeable.get(id);
    if (!entry) return;
    const wasDelayed = this.#endDelay(entry);
    entry.dueAt = 0;
    if (wasDelayed) this.offer(entry);
  }

  /** Returns whether it was among the delayed messages, and not behind its key. */
  #endDelay(entry: Entry): boolean {
    if (this.#wakeable.get(entry.id) === entry) this.#wakeable.delete(entry.id);
    return this.delayed.delete(entry);
  }

  behindKeys(): Entry[] {
    return [...this.#behindKey.values()].flatMap((entries) => entries?.slice() ?? []);
  }

  /** An owner that is waiting for a message is plainly alive, and needs no timer to show it. */
  lapsesAt(lease: Lease): number {
    return lease.held.size > 0 || (this.owner === lease && lease.waitingTakes === 0) ? lease.until : Infinity;
  }

  /** Puts back what was taken before `moment` on `SteadyTime`, as after a crash, and counts it. */
  reclaim({ held }: Lease, moment: number): number {
    const deliveries = [...held].filter(({ takenAt }) => takenAt <= moment).toReversed();
    for (const delivery of deliveries) {
      held.delete(delivery);
      delivery.entry.crashes++;
      this.putBack(delivery.entry);
    }
    return deliveries.length;
  }

  /** Takes back all that a consumer has: its messages, and its place as the exclusive one. */
  revoke(lease: Lease): void {
    this.reclaim(lease, Infinity);
    if (this.owner !== lease) return;
    this.owner = undefined;
    this.wake();
  }

  held(leases: Iterable<Lease> = this.leases): MemoryDelivery[] {
    return [...leases].flatMap(({ held }) => [...held]);
  }

  /** Messages whose lease has lapsed, as they would come back. Reading counts them as waiting, but only a take moves them. */
  lapsed(): Entry[] {
    const leases = [...this.leases].filter((lease) => this.lapsesAt(lease) < this.time.clock.monotonicMs());
    return this.held(leases).map(({ entry }) => ({ ...entry, crashes: entry.crashes + 1 }));
  }

  peek({ offset, limit }: Page): Entry[] {
    this.promote();
    const lapsed = this.lapsed();
    const waiting = this.waiting.slice(Math.max(offset - lapsed.length, 0), Math.max(offset + limit - lapsed.length, 0));
    return [...lapsed.slice(offset, offset + limit), ...waiting];
  }

  stats(): Stats {
    this.promote();
    const lapsed = this.lapsed().length;
    const processing = [...this.leases].reduce((sum, { held }) => sum + held.size, 0) - lapsed;
    return { waiting: this.waiting.length + this.#behindCount + lapsed, processing, delayed: this.delayed.size, dead: this.dead.size };
  }

  /** Whether a message is running or could start now. */
  busy(): boolean {
    const before = this.waiting.length;
    this.promote();
    // A test that sets a fake `Date` can pass a due time without firing the timer of the consumer that waits for it.
    if (this.waiting.length > before) this.wake();
    return this.waiting.length > 0 || [...this.leases].some(({ held }) => held.size > 0);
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
    this.delayed = new DelayedMessages();
    this.#wakeable.clear();
    this.#behindKey.clear();
    this.seen = new ExpiringMap(this.time);
    this.#behindCount = 0;
    for (const delivery of this.held()) delivery.deleted = true;
    for (const { held } of this.leases) held.clear();
    this.wake();
    this.changed();
  }

  /** Unlike after a flush, settling what was held fails with `LEASE_LOST`. */
  reset(): void {
    for (const { held } of this.leases) held.clear();
    this.flush();
    this.dead.clear();
    this.totals = { finished: 0, failed: 0 };
    this.settings = {};
    this.listed = false;
  }
}
