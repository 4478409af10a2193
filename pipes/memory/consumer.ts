import {
  leaseLost,
  monotonicMs,
  type ConsumeOptions,
  type Consumer,
  type Delivery,
  type Outcome,
  type Stored,
  type Disposition,
} from '../../lib/pipe/index.js';
import type { Broker, Space } from './broker.js';
import { clockMs } from './clock.js';
import type { Entry, MemoryQueue } from './queue.js';

interface Held extends Delivery {
  entry: Entry;
  takenAt: number;
  /** Its queue was flushed, so any disposition is moot. */
  deleted: boolean;
}

export function storedOf(queue: MemoryQueue, entry: Entry, takenAt = 0): Held & Stored {
  const { createdAt, contentType, body, value, headers, key, channel } = entry.envelope;
  const { id, failures, crashes, lastError } = entry;
  const expiresAt = queue.expiryOf(entry);
  return {
    id,
    createdAt,
    expiresAt,
    contentType,
    body,
    value,
    headers,
    key,
    channel,
    failures,
    crashes,
    lastError,
    entry,
    takenAt,
    deleted: false,
  };
}

export class MemoryConsumer implements Consumer<Held> {
  readonly held = new Set<Held>();
  readonly #broker: Broker;
  readonly #space: Space;
  readonly #name: string;
  readonly #queue: MemoryQueue;
  readonly #options: ConsumeOptions;
  readonly #closed: () => void;
  /** One lease covers all that it holds: in one process, a holder that misses one renewal has missed them all. */
  #leasedUntil = 0;
  #waits = 0;

  constructor(broker: Broker, space: Space, name: string, options: ConsumeOptions, closed: () => void) {
    this.#closed = closed;
    this.#broker = broker;
    this.#space = space;
    this.#name = name;
    this.#options = options;
    this.#queue = space.queue(name);
    this.#queue.consumers.add(this);
    this.#queue.listed ||= options.streaming;
  }

  async take(max: number, waitMs: number, signal: AbortSignal): Promise<Held[]> {
    const queue = this.#queue;
    let taken = this.#takeNow(max);
    if (taken.length === 0 && waitMs > 0) {
      let soonMs = this.#standsBy() ? Infinity : (queue.delayed.items[0]?.dueAt ?? Infinity) - clockMs();
      for (const other of queue.consumers) if (other !== this) soonMs = Math.min(soonMs, Math.ceil(other.#lapsesAt() - monotonicMs()) + 1);
      this.#waits++;
      await queue.arrived.wait(Math.min(waitMs, soonMs), signal);
      this.#waits--;
      if (queue.owner === this) this.#lease(monotonicMs(), this.#options.leaseMs);
      if (!signal.aborted) taken = this.#takeNow(max);
    }
    return this.#broker.answer(taken, taken.length + 1);
  }

  settle(dispositions: readonly Disposition<Held>[]): Promise<Outcome[]> {
    const queue = this.#queue;
    const outcomes: Outcome[] = [];
    dispositions.forEach((disposition, index) => {
      const { delivery } = disposition;
      const { entry } = delivery;
      if (delivery.deleted) return;
      if (!(disposition.kind === 'renew' ? this.held.has(delivery) : this.held.delete(delivery)))
        outcomes.push({ index, error: leaseLost(this.#name) });
      else if (disposition.kind === 'ack') queue.finish(entry);
      else if (disposition.kind === 'release') queue.putBack(entry);
      else if (disposition.kind === 'deadLetter') queue.bury(entry, disposition.failure);
      else if (disposition.kind === 'renew') this.#lease(monotonicMs(), disposition.leaseMs);
      else queue.retry(entry, disposition.delayMs, disposition.failures, disposition.error);
    });
    // Others that wait have a timer on this lease, which would keep the process alive.
    if (this.held.size === 0 && queue.consumers.size > 1) queue.wake();
    queue.changed();
    return this.#broker.answer(outcomes, dispositions.length);
  }

  async close(): Promise<void> {
    this.reclaim(Infinity);
    this.#queue.consumers.delete(this);
    this.#abdicate();
    this.#space.prune(this.#name);
    this.#closed();
  }

  /** What it holds on a lapsed lease, as it would come back. */
  lapsed(): Entry[] {
    return this.#lapsesAt() < monotonicMs() ? Array.from(this.held, ({ entry }) => ({ ...entry, crashes: entry.crashes + 1 })) : [];
  }

  /** Puts back what was taken before `moment` on `clockMs`, as after a crash, and counts it. */
  reclaim(moment: number): number {
    const lapsed = [...this.held].filter((delivery) => delivery.takenAt <= moment).toReversed();
    for (const delivery of lapsed) {
      this.held.delete(delivery);
      delivery.entry.crashes++;
      this.#queue.putBack(delivery.entry);
    }
    return lapsed.length;
  }

  /** Drops all that it holds: its dispositions then do nothing (`deleted`), or fail (`lost`). */
  disown(fate: 'deleted' | 'lost'): void {
    for (const delivery of this.held) delivery.deleted = fate === 'deleted';
    this.held.clear();
  }

  #takeNow(max: number): Held[] {
    const queue = this.#queue;
    const now = monotonicMs();
    for (const consumer of queue.consumers) {
      // A consumer that is taking is alive, and may be about to settle what it held while it was blocked.
      if (consumer === this || consumer.#lapsesAt() >= now) continue;
      consumer.reclaim(Infinity);
      consumer.#abdicate();
    }
    if (this.#standsBy() || !queue.consumers.has(this)) return [];
    if (this.#options.exclusive) queue.owner = this;
    queue.promote();
    const takenAt = clockMs();
    const taken = queue.waiting.take(max).map((entry) => storedOf(queue, entry, takenAt));
    for (const delivery of taken) this.held.add(delivery);
    if (taken.length > 0 || this.#options.exclusive) this.#lease(now, this.#options.leaseMs);
    return taken;
  }

  #lease(now: number, leaseMs: number): void {
    this.#leasedUntil = Math.max(this.#leasedUntil, now + leaseMs);
  }

  /** An owner that is waiting for a message is plainly alive, and needs no timer to show it. */
  #lapsesAt(): number {
    return this.held.size > 0 || (this.#queue.owner === this && this.#waits === 0) ? this.#leasedUntil : Infinity;
  }

  #standsBy(): boolean {
    return this.#options.exclusive && (this.#queue.owner ?? this) !== this;
  }

  #abdicate(): void {
    if (this.#queue.owner !== this) return;
    this.#queue.owner = undefined;
    this.#queue.wake();
  }
}
