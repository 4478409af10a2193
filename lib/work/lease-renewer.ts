import type { Disposition } from '../pipe/index.js';
import type { Clock } from '../pipe/index.js';
import type { Batcher } from '../runtime/batcher.js';
import { IGNORE_RESULT, type ResultSink } from '../runtime/reporting-promise.js';
import type { Lease } from './lease.js';

// For a message that has lost two leases. It does not grow further, or one that kills its worker would take hours to die.
const LONGER_LEASE_FACTOR = 4;
// A longer stall was a suspended machine or a debugger, not a handler.
const LONGEST_STALL_MS = 15 * 60_000;

/** Keeps one consumer's leases from lapsing. */
export class LeaseRenewer {
  readonly #clock: Clock;
  readonly #leaseMs: number;
  readonly #leases: readonly Lease[];
  readonly #dispositions: Batcher<Disposition>;
  /** How long the event loop was last blocked, if that was longer than a lease. */
  #stallMs = 0;
  #cancel: (() => void) | undefined;
  #stopped = false;

  /** `leases` is the live list of those that are held. */
  constructor(clock: Clock, leaseMs: number, leases: readonly Lease[], dispositions: Batcher<Disposition>) {
    this.#clock = clock;
    this.#leaseMs = leaseMs;
    this.#leases = leases;
    this.#dispositions = dispositions;
  }

  /** Renews at a third of the lease, so that one late renewal loses nothing, until none is held. */
  start(): void {
    if (this.#cancel || this.#stopped) return;
    const startedAt = this.#clock.monotonicMs();
    const renewAll = async (): Promise<void> => {
      const now = this.#clock.monotonicMs();
      if (now - startedAt > this.#leaseMs) this.#stallMs = Math.min(now - startedAt, LONGEST_STALL_MS);
      for (const lease of this.#leases) if (lease.state !== 'sent') this.#renew(lease, now, IGNORE_RESULT);
      // One round at a time, or an outage would pile them up.
      await this.#dispositions.flushed();
      this.#cancel = undefined;
      if (this.#leases.length > 0) this.start();
    };
    this.#cancel = this.#clock.after(this.#leaseMs / 3, () => void renewAll(), false);
  }

  stop(): void {
    this.#stopped = true;
    this.#cancel?.();
  }

  extend(lease: Lease, ms: number, caller: ResultSink): void {
    const now = this.#clock.monotonicMs();
    lease.extendedTo = Math.max(lease.extendedTo, now + ms);
    this.#renew(lease, now, caller);
  }

  /**
   * A handler that blocks the event loop loses its lease each time that it runs, so a message that has lost one
   * gets a longer one. Returns what to wait for before starting it.
   */
  lengthen(lease: Lease, now: number): Promise<unknown> | undefined {
    const factor = lease.delivery.crashes > 1 ? LONGER_LEASE_FACTOR : 1;
    lease.leaseMs = Math.ceil(Math.max(this.#leaseMs * factor, this.#stallMs * 2));
    if (lease.leaseMs === this.#leaseMs) return undefined;
    return new Promise((done) => this.#renew(lease, now, { succeed: done, fail: done }));
  }

  #renew(lease: Lease, now: number, caller: ResultSink): void {
    const sink: ResultSink = {
      succeed: (value) => caller.succeed(value),
      fail: (error) => {
        // A renewal that lost a race with the lease's own disposition is no failure.
        if ((lease.state === 'sent' || lease.state === 'ended') && error.code === 'LEASE_LOST') return caller.succeed(undefined);
        if (error.code === 'LEASE_LOST') lease.lose(error);
        caller.fail(error);
      },
    };
    const leaseMs = Math.max(lease.leaseMs, Math.ceil(lease.extendedTo - now));
    this.#dispositions.add({ kind: 'renew', delivery: lease.delivery, leaseMs }, 0, sink);
  }
}
