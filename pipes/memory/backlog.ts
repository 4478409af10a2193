import type { HoldReason } from '../../lib/pipe/index.js';
import type { SteadyTime } from './clock.js';
import { Delayed } from './delayed.js';
import type { Entry } from './entry.js';
import { KeyQueue, priorityOf, type Turn } from './key-queue.js';
import { Lines } from './lines.js';

export interface Hold {
  key: string;
  reason: HoldReason;
  /** By `SteadyTime`, or `Infinity`. */
  dueAt: number;
  serial: number;
}

/**
 * A queue's waiting and delayed messages, in the order that they will be taken. A message with a key stays in its `KeyQueue`,
 * and the key has a turn in the line whenever it can start one. The rules are those of the `keys` facet.
 */
export class Backlog {
  /** How many messages are due. */
  waiting = 0;
  lines = new Lines<Entry | Turn>();
  delayed = new Delayed<Entry>();
  readonly keys = new Map<string, KeyQueue>();
  keyConcurrency = 1;
  /** By key, in place of `keyConcurrency`. */
  readonly concurrencies = new Map<string, number>();
  /** By key and reason. Only the keys that are held are here. */
  readonly holds = new Map<string, Map<HoldReason, Hold>>();
  readonly holdEnds = new Delayed<Hold>();
  readonly #time: SteadyTime;
  readonly #wake: () => void;
  /** By id, the messages that have a delay. */
  readonly #wakeable = new Map<string, Entry>();
  #added = 0;

  constructor(time: SteadyTime, wake: () => void) {
    this.#time = time;
    this.#wake = wake;
  }

  /** When a delay or a hold next ends. */
  get nextAt(): number {
    return Math.min(this.delayed.first?.dueAt ?? Infinity, this.holdEnds.first?.dueAt ?? Infinity);
  }

  /** Puts a message that is new or was taken at the back, or with `toFront` where it was. */
  add(entry: Entry, toFront = false): void {
    const { key } = entry.envelope;
    if (entry.flushed) return this.finish(entry);
    if (!toFront) this.promote();
    entry.isDue = entry.dueAt === 0 || entry.dueAt <= this.#time.now();
    if (entry.isDue) this.waiting++;
    else {
      this.delayed.add(entry);
      this.#wakeable.set(entry.id, entry);
    }
    if (key !== undefined) this.#addToKey(key, entry, toFront);
    else if (entry.isDue) this.lines.of(entry.envelope.priority)[toFront ? 'unshift' : 'push'](entry);
    this.#wake();
  }

  /** For a delivery that no user code had. If it was the message's first, its place is free again. */
  unstart(entry: Entry): void {
    const queue = this.#keyOf(entry);
    if (!queue || entry.resumed) return;
    entry.started = false;
    queue.started--;
  }

  /** A message that was taken has left the queue. */
  finish(entry: Entry): void {
    const queue = this.#keyOf(entry);
    if (!queue) return;
    queue.running.delete(entry);
    if (entry.started) queue.started--;
    this.offerTurn(queue);
  }

  take(max: number): Entry[] {
    const taken: Entry[] = [];
    this.promote();
    for (let line; taken.length < max && (line = this.lines.inUse[0]);) {
      while (taken.length < max && line.length > 0) {
        const item = line.shift()!;
        if ('envelope' in item) taken.push(item);
        else if (item.of.turn === item) this.#takeTurn(item, taken, max);
      }
    }
    this.waiting -= taken.length;
    return taken;
  }

  /** The messages that are next in each line, with only the first of each key. */
  *next(lines = this.lines.inUse): Generator<Entry> {
    for (const line of lines) {
      for (let index = 0, item; (item = line.at(index)); index++) {
        if ('envelope' in item) yield item;
        else if (item.of.turn === item) yield this.#nextOf(item.of)!;
      }
    }
  }

  /** Ends the delays and holds whose time has come. */
  promote(): void {
    if (this.delayed.size + this.holdEnds.size === 0) return;
    const now = this.#time.now();
    for (let entry; (entry = this.delayed.first) && entry.dueAt <= now;) this.#endDelay(entry);
    for (let hold; (hold = this.holdEnds.first) && hold.dueAt <= now;) this.endHold(hold.key, hold.reason);
  }

  /** Ends a message's delay, if it has one. */
  makeDue(id: string): void {
    this.promote();
    const entry = this.#wakeable.get(id);
    if (!entry) return;
    this.#endDelay(entry);
    entry.dueAt = 0;
    this.#wake();
  }

  hold(key: string, reason: HoldReason, ms: number): void {
    const holds = this.holds.get(key) ?? new Map<HoldReason, Hold>();
    const before = holds.get(reason);
    const hold = { key, reason, dueAt: Math.max(this.#time.now() + ms, before?.dueAt ?? 0), serial: 0 };
    if (before) this.holdEnds.delete(before);
    this.holds.set(key, holds.set(reason, hold));
    this.holdEnds.add(hold);
    this.offerTurn(this.keys.get(key));
    this.#wake();
  }

  endHold(key: string, reason: HoldReason): void {
    const holds = this.holds.get(key);
    const hold = holds?.get(reason);
    if (hold) this.holdEnds.delete(hold);
    holds?.delete(reason);
    if (!holds?.size) this.holds.delete(key);
    this.offerTurn(this.keys.get(key));
  }

  /** Call it after any change to a key. It gives the key a turn if it can start a message, and takes away one that it cannot use. */
  offerTurn(queue: KeyQueue | undefined, toFront = false): void {
    if (!queue) return;
    const next = this.#nextOf(queue);
    if (queue.waiting + queue.delayed.size + queue.running.size === 0) this.keys.delete(queue.key);
    if (!next) queue.turn = undefined;
    else if (toFront || queue.turn?.priority !== priorityOf(next)) {
      queue.turn = { of: queue, priority: priorityOf(next) };
      this.lines.of(queue.turn.priority)[toFront ? 'unshift' : 'push'](queue.turn);
      this.#wake();
    }
  }

  /** Deletes a waiting or delayed message that has a key. Call `offerTurn` afterwards. */
  delete(queue: KeyQueue, entry: Entry): void {
    queue.line.delete(entry);
    if (entry.started) queue.started--;
    if (queue.delayed.delete(entry)) return this.#forgetDelay(entry);
    queue.waiting--;
    this.waiting--;
  }

  /** Deletes every message, but no hold or concurrency. */
  flush(): void {
    [this.waiting, this.lines, this.delayed] = [0, new Lines(), new Delayed()];
    this.keys.clear();
    this.#wakeable.clear();
  }

  #addToKey(key: string, entry: Entry, toFront: boolean): void {
    const queue = this.keys.get(key) ?? new KeyQueue(key);
    this.keys.set(key, queue);
    // One that a snapshot has as started gets its place here.
    if (!queue.running.delete(entry) && entry.started) queue.started++;
    if (!toFront) entry.order = ++this.#added;
    if (entry.isDue) queue.waiting++;
    else queue.delayed.add(entry);
    if (entry.isDue || !entry.started) queue.line.add(entry);
    this.offerTurn(queue, toFront);
  }

  #takeTurn({ of: queue, priority }: Turn, taken: Entry[], max: number): void {
    for (let entry; taken.length < max && (entry = this.#nextOf(queue)) && priorityOf(entry) === priority; taken.push(entry)) {
      queue.line.delete(entry);
      queue.running.add(entry);
      queue.waiting--;
      entry.resumed = entry.started;
      if (!entry.started) queue.started++;
      entry.started = true;
    }
    queue.turn = undefined;
    this.offerTurn(queue);
  }

  #endDelay(entry: Entry): void {
    const queue = this.#keyOf(entry);
    this.#forgetDelay(entry);
    entry.isDue = true;
    this.waiting++;
    if (!queue) return void this.lines.of(entry.envelope.priority).push(entry);
    queue.delayed.delete(entry);
    queue.waiting++;
    if (entry.started) queue.line.add(Object.assign(entry, { order: ++this.#added }));
    this.offerTurn(queue);
  }

  #forgetDelay(entry: Entry): void {
    this.delayed.delete(entry);
    if (this.#wakeable.get(entry.id) === entry) this.#wakeable.delete(entry.id);
  }

  #nextOf(queue: KeyQueue): Entry | undefined {
    const { key } = queue;
    if (this.holds.has(key)) return undefined;
    return queue.next(this.concurrencies.get(key) ?? this.keyConcurrency);
  }

  #keyOf({ envelope: { key } }: Entry): KeyQueue | undefined {
    return key === undefined ? undefined : this.keys.get(key);
  }
}
