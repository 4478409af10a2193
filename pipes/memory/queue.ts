import { Condition } from '../../lib/pipe/index.js';
import type { FailureInfo, QueueSettings, Selection, Stats, Disposition } from '../../lib/pipe/index.js';
import { Backlog } from './backlog.js';
import type { SteadyTime } from './clock.js';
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
  backlog: Backlog;
  readonly dead = new Map<string, { entry: Entry; failure: FailureInfo }>();
  readonly deadByKey = new Map<string, number>();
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

  constructor(time: SteadyTime, changed: Condition) {
    this.time = time;
    this.backlog = new Backlog(time, this.wake);
    this.seen = new ExpiringMap(time);
    this.arrived = new Condition(time.clock);
    this.#changed = changed;
  }

  get full(): boolean {
    return this.backlog.waiting + this.backlog.delayed.size >= (this.settings.maxLength ?? Infinity);
  }

  configure(settings: QueueSettings): void {
    const { backlog } = this;
    [this.settings, this.listed, backlog.keyConcurrency] = [settings, true, settings.keyConcurrency ?? 1];
    for (const its of backlog.keys.values()) backlog.offerTurn(its);
  }

  /** Takes in a new message. */
  add(entry: Entry): void {
    this.listed = true;
    this.backlog.add(entry);
  }

  retry(entry: Entry, { delayMs, failures, error: lastError, unstarted }: Extract<Disposition, { kind: 'retry' }>): void {
    if (failures > entry.failures) this.totals.failed++;
    if (unstarted) this.backlog.unstart(entry);
    Object.assign(entry, { failures, dueAt: this.time.now() + delayMs, lastError, redelivered: true });
    this.backlog.add(entry, unstarted && entry.envelope.key !== undefined && !entry.started);
  }

  putBack(entry: Entry, unstarted?: boolean, holdKeyMs?: number): void {
    entry.redelivered = true;
    if (unstarted) this.backlog.unstart(entry);
    if (holdKeyMs) this.backlog.hold(entry.envelope.key!, 'limited', holdKeyMs);
    this.backlog.add(entry, true);
  }

  ack(entry: Entry): void {
    this.totals.finished++;
    this.backlog.finish(entry);
  }

  deadLetter(entry: Entry, failure: FailureInfo): void {
    if (this.dead.has(entry.id)) entry.id = this.time.clock.newId();
    this.dead.set(entry.id, { entry, failure });
    this.#countDead(entry, 1);
    this.totals.failed++;
    this.backlog.finish(entry);
  }

  takeDeadLetters({ limit, ids }: Selection): Entry[] {
    const entries: Entry[] = [];
    for (const id of ids ?? this.dead.keys()) {
      if (entries.length === limit) break;
      const letter = this.dead.get(id);
      if (letter && this.dead.delete(id)) entries.push(letter.entry);
    }
    for (const entry of entries) this.#countDead(entry, -1);
    return entries;
  }

  redrive(selection: Selection): number {
    const entries = this.takeDeadLetters(selection);
    for (const { envelope, id } of entries) this.add({ ...entryOf(envelope, id, 0), redriven: true, redelivered: true });
    return entries.length;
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

  stats(): Stats {
    const { backlog } = this;
    backlog.promote();
    const lapsed = this.lapsed().length;
    const processing = [...this.leases].reduce((sum, { held }) => sum + held.size, 0) - lapsed;
    return { waiting: backlog.waiting + lapsed, processing, delayed: backlog.delayed.size, dead: this.dead.size };
  }

  /** Whether a message is running or could start now. */
  busy(): boolean {
    const { backlog } = this;
    const before = backlog.waiting;
    backlog.promote();
    // A test that sets a fake `Date` can pass a due time without firing the timer of the consumer that waits for it.
    if (backlog.waiting > before) this.wake();
    return !backlog.next().next().done || [...this.leases].some(({ held }) => held.size > 0);
  }

  readonly wake = (): void => {
    if (this.arrived.waiting > 0) this.arrived.notify();
  };

  /** For `idle`, which need not look before a queue has emptied. */
  changed(): void {
    if (this.#changed.waiting > 0 && this.backlog.next().next().done) this.#changed.notify();
  }

  flush(): void {
    this.backlog.flush();
    this.seen = new ExpiringMap(this.time);
    for (const delivery of this.held()) delivery.deleted = true;
    for (const { held } of this.leases) held.clear();
    this.wake();
    this.changed();
  }

  /** Unlike after a flush, settling what was held fails with `LEASE_LOST`. */
  reset(): void {
    for (const { held } of this.leases) held.clear();
    this.flush();
    this.backlog = new Backlog(this.time, this.wake);
    this.dead.clear();
    this.deadByKey.clear();
    this.totals = { finished: 0, failed: 0 };
    this.settings = {};
    this.listed = false;
  }

  #countDead({ envelope: { key } }: Entry, change: number): void {
    if (key === undefined) return;
    const count = (this.deadByKey.get(key) ?? 0) + change;
    if (count > 0) this.deadByKey.set(key, count);
    else this.deadByKey.delete(key);
  }
}
