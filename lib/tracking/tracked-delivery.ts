import { shortError, storedError } from '../message/errors.js';
import type { Extra } from '../message/extra.js';
import { newId, NoticesError, type Disposition } from '../pipe/index.js';
import type { Known } from '../store/store.js';
import { pack, type Packed } from '../store/values.js';
import type { Lease } from '../work/lease.js';
import { attemptOf } from '../work/retry-policy.js';
import { canWake, partOf } from './delays.js';
import { FIRST_VERSION, firstRecord, inState, stateOf, type MessageRecord } from './record.js';
import type { Records } from './records.js';

export const RESULT_BYTES = 1024 * 1024;
const PROGRESS_BYTES = 64 * 1024;

const PROCESS = newId().slice(-8);
let runs = 0;

type Change = (record: MessageRecord, now: number) => MessageRecord | undefined;

/** Keeps one delivery's record in step with it. The record is always written first, so a crash in between only repeats a delivery. */
export class TrackedDelivery {
  started = false;
  /** Set by `sleep` and `gather` before they postpone the message. */
  asleep = false;
  readonly #records: Records;
  readonly #lease: Lease;
  readonly #extra: Extra;
  readonly #runner = PROCESS + (++runs).toString(36);
  #known: Known<MessageRecord> | undefined;
  /** The latest write. Each waits for the one before. */
  #writing: Promise<unknown> | undefined;
  #progress: { value: Packed | undefined; saved: Promise<unknown> } | undefined;
  /** The record already says what is about to happen to the message. */
  #decided = false;

  constructor(records: Records, lease: Lease, extra: Extra) {
    this.#records = records;
    this.#lease = lease;
    this.#extra = extra;
    const { createdAt, failures, crashes } = lease.delivery;
    if (!extra.delayMs && failures + crashes === 0) this.#known = { value: firstRecord(createdAt, extra), version: FIRST_VERSION };
  }

  get record(): MessageRecord | undefined {
    return this.#known?.value;
  }

  get isHeld(): boolean {
    return this.#lease.state === 'held';
  }

  /** Resolves with whether the message may run, and otherwise settles it. With `begin`, it then counts as running. */
  async admit(begin: boolean): Promise<boolean> {
    const lease = this.#lease;
    let early = 0;
    const record = await this.#update((before, now) => {
      early = before.asleep || before.state !== 'delayed' ? 0 : before.dueAt! - now;
      if (before.state === 'done' || before.state === 'cancelled') return undefined;
      if (before.cancelling) return inState(before, 'cancelled', { finishedAt: now, inBroker: true });
      if (early > 0) return canWake(this.#records.runtime.broker) ? { ...before, deliveryAt: before.dueAt } : undefined;
      if (!begin) return undefined;
      return inState(before, 'running', { attempt: attemptOf(lease.delivery), runner: this.#runner, leasedUntil: now + lease.leaseMs });
    });
    if (record.state === 'done' || record.state === 'cancelled') {
      // Its last worker may have died before it told the parent.
      await this.#records.ended(record);
      this.#decided = true;
      lease.ack();
    } else if (early > 0) {
      this.#decided = true;
      lease.postpone(this.#delayFor(early));
    }
    this.started = begin && !this.#decided;
    return !this.#decided;
  }

  /** While it runs: renews the record's lease, and aborts the handler if the message was cancelled. */
  async check(): Promise<void> {
    const { leaseMs } = this.#lease;
    const record = await this.#update((before, now) =>
      before.runner === this.#runner && before.leasedUntil! - now < leaseMs * 0.7 ? { ...before, leasedUntil: now + leaseMs } : undefined,
    );
    if (record.cancelling || record.state === 'cancelled') this.#lease.abort(new NoticesError('CANCELLED', 'The message was cancelled.'));
  }

  /** Reports that wait for their turn are merged into the latest. */
  progress(value: unknown): Promise<unknown> {
    const packed = pack(this.#records.runtime.codec, value, 'The progress', PROGRESS_BYTES);
    if (this.#progress) {
      this.#progress.value = packed;
      return this.#progress.saved;
    }
    const report = { value: packed, saved: Promise.resolve() as Promise<unknown> };
    this.#progress = report;
    return (report.saved = this.#update((before) => {
      if (this.#progress === report) this.#progress = undefined;
      return before.runner === this.#runner ? { ...before, progress: report.value } : undefined;
    }).finally(() => this.#progress === report && (this.#progress = undefined)));
  }

  /** Writes what the disposition means, and resolves with the one to send: a cancelled message is not retried. */
  async beforeSettle(disposition: Disposition): Promise<Disposition> {
    if (this.#decided || (disposition.kind === 'release' && !this.started)) return disposition;
    const { delivery, manager } = this.#lease;
    const delayed =
      disposition.kind === 'retry' && !this.asleep ? { ...disposition, delayMs: this.#delayFor(disposition.delayMs) } : disposition;
    const outcome = this.#outcome(disposition, delayed.kind === 'retry' ? delayed.delayMs : 0);
    const record = await this.#update((before, now) => {
      if (before.state === 'done' || before.state === 'cancelled') return undefined;
      if (disposition.kind === 'ack') return outcome(before, now);
      if (before.cancelling) return inState(before, 'cancelled', { finishedAt: now, inBroker: true });
      // This delivery's lease was lost, and another worker has the message.
      if (this.started && before.runner !== this.#runner && stateOf(before, now) === 'running') return undefined;
      return outcome(before, now);
    });
    if (record.parent) await this.#records.ended(record);
    if (record.state === 'cancelled') await this.#records.relatives.cancelChildren(manager.queue, delivery.id);
    return record.state === 'done' || record.state === 'cancelled' ? { kind: 'ack', delivery } : delayed;
  }

  /** The broker no longer has the message, so a cancelled one's record may expire. */
  afterAck(): Promise<unknown> | undefined {
    return this.record?.inBroker && this.#update((before) => ({ ...before, inBroker: undefined }));
  }

  #outcome(disposition: Disposition, deliveryInMs: number): Change {
    const { error } = this.#lease;
    if (disposition.kind === 'ack') {
      const ending = this.#ending();
      return (before, now) => inState(before, 'done', { finishedAt: now, error: undefined, ...ending });
    }
    if (disposition.kind === 'deadLetter') {
      const { attempt, error: last } = disposition.failure;
      return (before, now) => inState(before, 'dead', { finishedAt: now, attempt, error: last });
    }
    const failure = error && { error: storedError(error) };
    if (disposition.kind !== 'retry' || disposition.delayMs === 0) return (before) => inState(before, 'waiting', failure);
    const { delayMs } = disposition;
    const wait = (now: number): Partial<MessageRecord> => (this.asleep ? { asleep: true } : { dueAt: now + delayMs });
    return (before, now) => inState(before, 'delayed', { ...failure, ...wait(now), deliveryAt: now + deliveryInMs });
  }

  /** A result that cannot be kept is no reason to run the handler again. */
  #ending(): Partial<MessageRecord> {
    try {
      return { result: pack(this.#records.runtime.codec, this.#lease.result, 'The result', RESULT_BYTES) };
    } catch (thrown) {
      return { error: shortError(thrown) };
    }
  }

  #delayFor(ms: number): number {
    const { broker, clock } = this.#records.runtime;
    return canWake(broker) ? Math.ceil(ms) : partOf(ms, clock.now() - this.#lease.delivery.createdAt);
  }

  #update(change: Change): Promise<MessageRecord> {
    const { delivery, manager } = this.#lease;
    const { store, runtime } = this.#records;
    const write = async (): Promise<MessageRecord> => {
      if (!store.clock.known) await store.synchronised();
      let assumed!: MessageRecord;
      const changeOrCreate = (record: MessageRecord | undefined, now: number): MessageRecord | undefined => {
        assumed = record ?? this.#missingRecord(now, runtime.clock.now());
        return change(assumed, now);
      };
      this.#known = await this.#records.update(manager.queue, delivery.id, changeOrCreate, this.#known);
      return this.#known.value ?? assumed;
    };
    const written = this.#writing ? this.#writing.then(write, write) : write();
    this.#writing = written;
    return written;
  }

  /** The sender has not made the record yet, or died before it could, or it has expired. */
  #missingRecord(now: number, brokerNow: number): MessageRecord {
    const { createdAt, redriven } = this.#lease.delivery;
    const leftMs = redriven ? 0 : createdAt + (this.#extra.delayMs ?? 0) - brokerNow;
    const staysUntil = now + 2 * this.#records.store.broker.timeoutMs;
    return {
      ...firstRecord(createdAt, this.#extra),
      staysUntil,
      ...(this.#extra.delayMs && leftMs > 0 && { state: 'delayed', dueAt: now + leftMs }),
    };
  }
}
