import { flushedAway, leaseLost, type ConsumeOptions, type Consumer, type Disposition, type Outcome } from '../../lib/pipe/index.js';
import type { Broker, Namespace } from './broker.js';
import { deliveryOf, type MemoryDelivery } from './entry.js';
import type { Lease, MemoryQueue } from './queue.js';

export class MemoryConsumer implements Consumer<MemoryDelivery> {
  readonly #lease: Lease = { held: new Set(), until: 0, waitingTakes: 0 };
  readonly #broker: Broker;
  readonly #namespace: Namespace;
  readonly #name: string;
  readonly #queue: MemoryQueue;
  readonly #options: ConsumeOptions;
  readonly #closed: () => void;

  constructor(broker: Broker, namespace: Namespace, name: string, options: ConsumeOptions, closed: () => void) {
    this.#closed = (): void => {
      namespace.prune(name);
      closed();
    };
    this.#broker = broker;
    this.#namespace = namespace;
    this.#name = name;
    this.#options = options;
    this.#queue = namespace.queue(name);
    this.#queue.leases.add(this.#lease);
    this.#queue.listed ||= options.streaming;
  }

  async take(max: number, waitMs: number, signal: AbortSignal): Promise<MemoryDelivery[]> {
    const [queue, lease] = [this.#queue, this.#lease];
    let taken = this.#takeNow(max);
    if (taken.length === 0 && waitMs > 0) {
      // Nothing announces that a delay has ended or that another's lease has lapsed, so wait no longer than that.
      let soonMs = this.#standsBy() ? Infinity : queue.backlog.nextAt - queue.time.now();
      for (const other of queue.leases)
        if (other !== lease) soonMs = Math.min(soonMs, Math.ceil(queue.lapsesAt(other) - queue.time.clock.monotonicMs()) + 1);
      lease.waitingTakes++;
      await queue.arrived.wait(Math.min(waitMs, soonMs), signal);
      lease.waitingTakes--;
      if (queue.owner === lease) this.#renew(this.#options.leaseMs);
      if (!signal.aborted) taken = this.#takeNow(max);
    }
    return this.#broker.answer(taken, taken.length + 1);
  }

  settle(dispositions: readonly Disposition<MemoryDelivery>[]): Promise<Outcome[]> {
    const queue = this.#queue;
    const { held } = this.#lease;
    const outcomes: Outcome[] = [];
    dispositions.forEach((disposition, index) => {
      const { delivery, commit } = disposition;
      const { entry } = delivery;
      if (delivery.deleted && commit) outcomes.push({ index, error: flushedAway(this.#name) });
      if (delivery.deleted) return;
      const conflict = commit && held.has(delivery) && this.#namespace.store!.conflictOf(this.#name, commit);
      if (conflict) return void outcomes.push({ index, conflict });
      const wasHeld = disposition.kind === 'renew' ? held.has(delivery) : held.delete(delivery);
      if (!wasHeld) return void outcomes.push({ index, error: leaseLost(this.#name) });
      if (commit) this.#namespace.apply(this.#name, commit);
      if (disposition.kind === 'ack') queue.ack(entry);
      else if (disposition.kind === 'release') queue.putBack(entry, disposition.unstarted, disposition.holdKeyMs);
      else if (disposition.kind === 'deadLetter') queue.deadLetter(entry, disposition.failure);
      else if (disposition.kind === 'renew') this.#renew(disposition.leaseMs);
      else queue.retry(entry, disposition);
    });
    // Others that wait have a timer on this lease, which would keep the process alive.
    if (held.size === 0 && queue.leases.size > 1) queue.wake();
    queue.changed();
    return this.#broker.answer(outcomes, dispositions.length);
  }

  async close(): Promise<void> {
    this.#queue.revoke(this.#lease);
    this.#queue.leases.delete(this.#lease);
    this.#closed();
  }

  #takeNow(max: number): MemoryDelivery[] {
    const [queue, lease] = [this.#queue, this.#lease];
    // Never its own: a consumer that is taking is alive, and may be about to settle what it held while it was blocked.
    for (const other of queue.leases) if (other !== lease && queue.lapsesAt(other) < queue.time.clock.monotonicMs()) queue.revoke(other);
    if (this.#standsBy() || !queue.leases.has(lease)) return [];
    if (this.#options.exclusive) queue.owner = lease;
    const takenAt = this.#queue.time.now();
    const taken = queue.backlog.take(max).map((entry) => deliveryOf(entry, queue.settings.ttlMs, takenAt));
    for (const delivery of taken) lease.held.add(delivery);
    if (taken.length > 0 || this.#options.exclusive) this.#renew(this.#options.leaseMs);
    return taken;
  }

  #renew(leaseMs: number): void {
    this.#lease.until = Math.max(this.#lease.until, this.#queue.time.clock.monotonicMs() + leaseMs);
  }

  #standsBy(): boolean {
    return this.#options.exclusive && (this.#queue.owner ?? this.#lease) !== this.#lease;
  }
}
