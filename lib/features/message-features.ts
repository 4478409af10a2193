import type { Child } from '../api/features.js';
import { takeKeyToken } from '../limits/key-rate.js';
import type { QueuePermits } from '../limits/queue-permits.js';
import type { Extra } from '../message/extra.js';
import { asNoticesError, monotonicMs, type Disposition } from '../pipe/index.js';
import { reply, type Publish } from '../requests/reply.js';
import type { Schedules } from '../schedules/schedules.js';
import type { Flows } from '../steps/flows.js';
import type { SendChild } from '../steps/gather.js';
import { StepRunner } from '../steps/step-runner.js';
import { toWrite } from '../store/store.js';
import { committedKey } from '../tracking/record.js';
import { TrackedDelivery } from '../tracking/tracked-delivery.js';
import { createIfOpen } from '../tracking/transaction-records.js';
import type { LeaseFeatures } from '../work/lease-parts.js';
import type { Lease } from '../work/lease.js';
import type { FeatureMethod } from '../work/message.js';
import type { Forwarding } from '../work/queue-hooks.js';

/** The parts of an instance that a message's features use. */
export interface FeatureParts {
  flows: Flows;
  schedules: Schedules;
  publish: Publish;
  sendChild: SendChild;
  forwarding?: Forwarding | undefined;
}

/** What happens around one delivery that is tracked, a request or a tick, or whose queue has steps or a `keyRate`. */
export class MessageFeatures implements LeaseFeatures {
  readonly tracked: TrackedDelivery | undefined;
  readonly #parts: FeatureParts;
  readonly #permits: QueuePermits;
  readonly #lease: Lease;
  readonly #extra: Extra;
  #stepRunner: StepRunner | undefined;
  #sent: Disposition | undefined;
  /** A shovel has it, and the destination goes on with what the store holds about it. */
  #passesOn = false;
  /** The versions of the marks that its transactions have written. */
  readonly #marks = new Set<string | undefined>();
  /** A transaction acknowledged it, and could leave no mark. */
  #unmarked = false;

  constructor(parts: FeatureParts, permits: QueuePermits, lease: Lease, extra: Extra) {
    this.#parts = parts;
    this.#permits = permits;
    this.#lease = lease;
    this.#extra = extra;
    if (extra.keepMs !== undefined && parts.flows.store.exists) this.tracked = new TrackedDelivery(parts.flows.records, lease, extra);
  }

  get #steps(): StepRunner {
    return (this.#stepRunner ??= new StepRunner(this.#parts.flows, this.#lease, this.#parts.sendChild, this.tracked !== undefined));
  }

  get needsAdmission(): boolean {
    const { hasSteps, limits } = this.#permits.state.info ?? {};
    return Boolean(this.tracked || hasSteps || limits?.keyRate || this.#parts.forwarding);
  }

  /** Resolves with whether the handler should run. If not, the message has been settled. */
  async admit(): Promise<boolean> {
    const { tracked } = this;
    const lease = this.#lease;
    const { key } = lease.delivery;
    const { hasSteps, limits } = this.#permits.state.info ?? {};
    if (hasSteps && !(await this.#steps.admit())) return false;
    if (limits?.keyRate && key !== undefined) {
      if (tracked && !(await tracked.admit(false))) return false;
      const waitMs = await takeKeyToken(this.#parts.flows.store, lease.manager.queue, key, limits.keyRate);
      if (waitMs > 0) lease.postpone(waitMs);
      if (waitMs > 0) return false;
    }
    const { forwarding } = this.#parts;
    const shared = forwarding && (tracked || hasSteps || this.#extra.schedule !== undefined) ? await forwarding.sharesRecords() : false;
    if (tracked && !shared) tracked.movesTo = forwarding?.target;
    if (tracked && !(await tracked.admit(!shared))) return false;
    this.#passesOn = shared;
    return true;
  }

  /** The transaction leaves a mark that the message is done. Only that tells a commit from a transaction that is still open. */
  joinTransaction(transaction: object): (() => Promise<void>) | undefined {
    const { delivery, manager } = this.#lease;
    if (!this.#parts.flows.store.holdsQueues) return async () => void (this.#unmarked = true);
    const transactions = manager.runtime.broker.facet('transactions', 'transactions');
    // The acknowledgement goes first, to be ahead of the COMMIT. It also reports what is no transaction.
    const pinned = Promise.resolve().then(() => transactions.pin(transaction));
    pinned.catch(() => {});
    const mark = toWrite(committedKey(delivery.id), { value: true }, null);
    return async () => {
      if (await createIfOpen(transactions, manager.queue, [mark], await pinned)) this.#marks.add(mark.version);
      else this.#unmarked = true;
    };
  }

  call(method: FeatureMethod, [first, second]: unknown[]): unknown {
    if (method === 'step') return this.#steps.step(first as string, second as () => unknown);
    if (method === 'sleep') return this.#steps.sleep(first as string, second as number);
    if (method === 'gather') return this.#steps.gather(first as string, second as Child[]);
    // One handler may serve tracked and untracked messages, so a report with no record to go to is dropped.
    return this.tracked?.progress(first).then(() => {});
  }

  async beforeSettle(given: Disposition): Promise<Disposition> {
    const lease = this.#lease;
    const { replyTo } = this.#extra;
    const forwarded = given.kind === 'ack' && this.#parts.forwarding !== undefined;
    // Whether a transaction was committed shows only in the broker's answer.
    if (lease.inTransaction) return (this.#sent = given);
    if (forwarded && this.#passesOn) return given;
    let disposition = given;
    try {
      if (replyTo !== undefined && !forwarded) disposition = await reply(lease, disposition, replyTo, this.#parts.publish);
      disposition = await this.#record(disposition);
    } catch (thrown) {
      // The message must not end while the store says otherwise.
      const error = asNoticesError(thrown);
      lease.manager.runtime.events.report(error);
      if (disposition.kind === 'ack' || disposition.kind === 'deadLetter') disposition = lease.refuseAck(error, false);
    }
    return (this.#sent = disposition);
  }

  settled(mayBeCommitted: boolean): void {
    const { store, records } = this.#parts.flows;
    const { execution } = this.#lease;
    // A commit may show before the handler has returned its result.
    if (mayBeCommitted && execution?.inHandler) {
      const earlier = execution.afterHandler;
      execution.afterHandler = (): void => (earlier?.(), this.settled(true));
      return;
    }
    const work = mayBeCommitted ? this.#afterCommit() : this.#afterSettle();
    if (work) store.pending.track(work.catch(records.runtime.events.report));
  }

  async #record(given: Disposition): Promise<Disposition> {
    const { flows, schedules } = this.#parts;
    const { delivery, manager } = this.#lease;
    const { schedule, scheduledAt } = this.#extra;
    if (this.tracked && this.#stepRunner?.waiting) this.tracked.asleep = true;
    const disposition = this.tracked ? await this.tracked.beforeSettle(given) : given;
    if (disposition.kind !== 'ack' && disposition.kind !== 'deadLetter') return disposition;
    if (schedule !== undefined && flows.store.exists) await schedules.finished(manager.queue, schedule, scheduledAt);
    if (disposition.kind === 'ack' && this.#stepRunner?.hasSaved) await flows.markLeft(manager.queue, delivery.id);
    if (disposition.kind === 'deadLetter' && this.#permits.state.info?.hasSteps) await flows.forgetWait(manager.queue, delivery.id);
    return disposition;
  }

  #afterSettle(): Promise<unknown> | undefined {
    const sent = this.#sent;
    // The transaction was rolled back.
    if (this.#lease.inTransaction) return this.#record(sent!);
    if (sent?.kind === 'retry' && sent.delayMs > 0)
      return Promise.all([this.#stepRunner?.waiting && this.#stepRunner.afterPostponing(), this.tracked?.afterDelaying()]);
    if (sent?.kind !== 'ack') return undefined;
    const clearing = this.#clearSteps();
    const releasing = this.tracked?.afterAck();
    return clearing && releasing ? Promise.all([clearing, releasing]) : (clearing ?? releasing);
  }

  async #afterCommit(): Promise<void> {
    const { flows, publish } = this.#parts;
    const { delivery, manager } = this.#lease;
    const { replyTo } = this.#extra;
    const ack = { kind: 'ack', delivery } as const;
    // With neither, no acknowledgement succeeded: the lease was simply lost.
    if (!(this.#marks.size > 0 ? await this.#markAppears() : this.#unmarked)) return;
    if (replyTo !== undefined) await reply(this.#lease, ack, replyTo, publish);
    await this.#record(ack);
    await Promise.all([this.#clearSteps(), this.tracked?.afterAck()]);
    if (this.#marks.size > 0) await flows.store.put(manager.queue, committedKey(delivery.id), { value: undefined });
  }

  /** Waits a lease's time for the commit. After a later one, the next reader of the record finds the mark. */
  async #markAppears(): Promise<boolean> {
    const { store } = this.#parts.flows;
    const { delivery, manager, leaseMs } = this.#lease;
    const giveUpAt = monotonicMs() + leaseMs;
    for (let tries = 0; ; tries++) {
      const isLastLook = manager.runtime.phase !== 'open' || monotonicMs() > giveUpAt;
      if (this.#marks.has((await store.get(manager.queue, committedKey(delivery.id))).version)) return true;
      if (isLastLook) return false;
      await store.broker.pause(tries);
    }
  }

  /** Only after the broker has the acknowledgement: a message that comes back must find its steps. */
  #clearSteps(): Promise<void> | undefined {
    const { delivery, manager } = this.#lease;
    const saved = this.#stepRunner?.saved;
    if (!saved && !this.#permits.state.info?.hasSteps) return undefined;
    return this.#parts.flows.clear(manager.queue, delivery.id, this.#extra.keepMs, saved, this.#stepRunner?.seen);
  }
}
