import { QueuePermits } from '../limits/queue-permits.js';
import { EXTRA_HEADER, extraOf } from '../message/extra.js';
import type { Disposition } from '../pipe/index.js';
import type { Run } from '../schedules/overlap.js';
import type { TrackedDelivery } from '../tracking/tracked-delivery.js';
import type { Lease } from '../work/lease.js';
import type { FeatureMethod } from '../work/message.js';
import type { HookOptions, QueueHooks } from '../work/queue-hooks.js';
import { MessageFeatures, type FeatureParts } from './message-features.js';

// How often the records of running messages are read, which is how a handler hears of `cancel`.
const CHECK_MS = 400;
const SWEEP_MS = 3_600_000;
// After a long time with no workers, messages that look gone get this long to come back.
const FIRST_SWEEP_MS = 10 * 60_000;
// With `overlap: false`, how often a message that waits for its turn asks again. SQS has no shorter delay.
const TURN_MS = 1000;

/** Joins one consumer of a queue to the features that the queue, or a message on it, uses. */
export class QueueFeatures implements QueueHooks {
  readonly permits: QueuePermits;
  readonly #parts: FeatureParts;
  readonly #queue: string;
  readonly #stopFiring: (() => void) | undefined;
  readonly #running = new Set<TrackedDelivery>();
  readonly #checkMs: number;
  #cancelCheck: (() => void) | undefined;
  #sweepAt: number;
  #toldOfNoStore = false;

  constructor(parts: FeatureParts, queue: string, { leaseMs, streaming, forwarding }: HookOptions, changed: () => void) {
    this.#parts = { ...parts, forwarding };
    this.#queue = queue;
    this.#sweepAt = parts.flows.store.broker.clock.monotonicMs() + FIRST_SWEEP_MS;
    this.#checkMs = Math.min(CHECK_MS, leaseMs / 3);
    this.permits = new QueuePermits(parts.flows.store, parts.flows.states, queue, leaseMs, changed);
    this.#stopFiring = streaming ? parts.schedules.fire(queue) : undefined;
  }

  beforeStart(lease: Lease): Promise<boolean> | undefined {
    const features = this.#featuresIfUsed(lease);
    if (!features) return undefined;
    const run = this.#exclusiveRun(lease);
    return run || features.needsAdmission ? this.#admit(lease, features, run) : undefined;
  }

  beforeSettle(lease: Lease, disposition: Disposition): Promise<Disposition> | undefined {
    if (lease.dropped) return undefined;
    // A message that goes back unstarted has nothing to record.
    const features = disposition.kind === 'release' ? (lease.features as MessageFeatures | undefined) : this.#featuresIfUsed(lease);
    if (features?.tracked) this.#running.delete(features.tracked);
    return features?.beforeSettle(disposition);
  }

  call(lease: Lease, method: FeatureMethod, args: unknown[]): unknown {
    return this.#featuresOf(lease).call(method, args);
  }

  close(): Promise<void> {
    this.#cancelCheck?.();
    this.#stopFiring?.();
    return this.permits.close();
  }

  #featuresIfUsed(lease: Lease): MessageFeatures | undefined {
    const { headers, key } = lease.delivery;
    const { info } = this.permits.state;
    const used =
      lease.features || headers?.[EXTRA_HEADER] !== undefined || (info && (info.hasSteps || (key !== undefined && info.limits?.keyRate)));
    return used ? this.#featuresOf(lease) : undefined;
  }

  #featuresOf(lease: Lease): MessageFeatures {
    const { store, records } = this.#parts.flows;
    if (lease.features) return lease.features as MessageFeatures;
    const extra = extraOf(lease.delivery) ?? {};
    if (extra.keepMs !== undefined && !store.exists && !this.#toldOfNoStore) {
      this.#toldOfNoStore = true;
      records.runtime.events.report(store.missing(`The record of a tracked message on ${JSON.stringify(this.#queue)}`));
    }
    return (lease.features = new MessageFeatures(this.#parts, this.permits, lease, extra));
  }

  /** Describes a message of a schedule with `overlap: false`, if it may have to wait for another. */
  #exclusiveRun({ delivery }: Lease): Run | undefined {
    const { schedule, scheduledAt } = extraOf(delivery) ?? {};
    if (schedule === undefined || scheduledAt === undefined || this.#parts.forwarding || !this.#parts.flows.store.exists) return undefined;
    // A key already keeps them apart, and one that waited would hold up the tick that it waits for.
    return delivery.key === undefined ? { schedule, id: delivery.id, scheduledAt } : undefined;
  }

  async #admit(lease: Lease, features: MessageFeatures, run: Run | undefined): Promise<boolean> {
    const { flows, schedules } = this.#parts;
    const { report } = flows.records.runtime.events;
    if ((features.tracked || this.permits.state.info?.hasSteps) && this.#parts.flows.store.broker.clock.monotonicMs() >= this.#sweepAt) {
      this.#sweepAt = this.#parts.flows.store.broker.clock.monotonicMs() + SWEEP_MS;
      flows.sweep(this.#queue).catch(() => (this.#sweepAt = 0));
    }
    const tellRate = this.permits.delay();
    try {
      if (run && !(await schedules.admit(this.#queue, run))) {
        lease.postpone(TURN_MS);
      } else if ((await features.admit()) && lease.state === 'held') {
        if (features.tracked) this.#watch(features.tracked);
        tellRate?.(true);
        return true;
      }
    } catch (thrown) {
      report(thrown);
      // A store that refuses at once would otherwise have the message taken again at once.
      await flows.store.broker.pause(Infinity);
      lease.release();
    }
    tellRate?.(false);
    return false;
  }

  #watch(tracked?: TrackedDelivery): void {
    if (tracked) this.#running.add(tracked);
    if (this.#cancelCheck || this.#running.size === 0) return;
    const check = async (): Promise<void> => {
      for (const each of this.#running) if (!each.isRunning) this.#running.delete(each);
      await Promise.allSettled(Array.from(this.#running, (each) => each.check()));
      this.#cancelCheck = undefined;
      this.#watch();
    };
    this.#cancelCheck = this.#parts.flows.store.broker.clock.after(this.#checkMs, () => void check(), false);
  }
}
