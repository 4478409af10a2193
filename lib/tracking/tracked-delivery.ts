import { reviveError, shortError, storedError } from '../message/errors.js';
import type { Extra } from '../message/extra.js';
import { newId, NoticesError, show, type Disposition } from '../pipe/index.js';
import type { Known } from '../store/store.js';
import { pack, type Packed } from '../store/values.js';
import type { Lease } from '../work/lease.js';
import { attemptOf } from '../work/retry-policy.js';
import { canWake, partOf } from './delays.js';
import { FIRST_VERSION, firstRecord, hasEnded, hasLapsed, inState, type MessageRecord } from './record.js';
import type { Records } from './records.js';

export const RESULT_BYTES = 1024 * 1024;
const PROGRESS_BYTES = 64 * 1024;

const PROCESS = newId().slice(-8);
let runs = 0;

type Change = (record: MessageRecord, now: number) => MessageRecord | undefined;

/** Keeps one delivery's record in step with it. The record is always written first, so a crash in between only repeats a delivery. */
export class TrackedDelivery {
  /** Set by `sleep` and `gather` before they postpone the message. */
  asleep = false;
  /** Set by a shovel whose acknowledgement means that the message has gone to this queue. */
  movesTo: string | undefined;
  readonly #records: Records;
  readonly #lease: Lease;
  readonly #extra: Extra;
  readonly #runner = PROCESS + (++runs).toString(36);
  #started = false;
  #known: Known<MessageRecord> | undefined;
  /** The latest write. Each waits for the one before. */
  #writing: Promise<unknown> | undefined;
  /** The latest report. It also goes with the last write, in case its own failed. */
  #progress: { progress: Packed | undefined } | undefined;
  /** A write of progress that has not begun, which later reports join. */
  #progressWrite: Promise<unknown> | undefined;
  /** The record already says what is about to happen to the message. */
  #decided = false;
  /** Looked up for a child that has no record. */
  #parentWaits: boolean | undefined;

  constructor(records: Records, lease: Lease, extra: Extra) {
    this.#records = records;
    this.#lease = lease;
    this.#extra = extra;
    const { createdAt, failures, crashes } = lease.delivery;
    if (extra.delayMs === undefined && failures + crashes === 0)
      this.#known = { value: firstRecord(createdAt, extra), version: FIRST_VERSION };
  }

  /** Whether user code may still be working on it. */
  get isRunning(): boolean {
    const { state, inTransaction, execution } = this.#lease;
    return state === 'held' || (inTransaction && execution?.inHandler === true);
  }

  /** Resolves with whether the message may run, and otherwise settles it. With `begin`, it then counts as running. */
  async admit(begin: boolean): Promise<boolean> {
    const lease = this.#lease;
    const { delivery } = lease;
    let earlyMs = 0;
    const record = await this.#update((before, now) => {
      earlyMs = before.state === 'delayed' && !before.asleep ? before.dueAt! - now : 0;
      if (hasEnded(before) && !(before.state === 'dead' && delivery.redriven)) return undefined;
      if (before.cancelling) return inState(before, 'cancelled', { finishedAt: now, inBroker: true });
      if (earlyMs > 0) return canWake(this.#records.runtime.broker) ? { ...before, deliveryAt: before.dueAt } : undefined;
      if (!begin) return before.state === 'dead' ? inState(before, 'waiting', { attempt: 0, error: undefined }) : undefined;
      return inState(before, 'running', { attempt: attemptOf(delivery), runner: this.#runner, leasedUntil: now + lease.leaseMs });
    });
    if (record.transactional) return true;
    if (!hasEnded(record) && earlyMs <= 0) {
      this.#started = begin;
      return true;
    }
    // Whoever ended the record may have died before doing the rest.
    await this.#tellRelatives(record);
    this.#decided = true;
    if (!hasEnded(record)) lease.postpone(this.#delayFor(earlyMs));
    else if (record.state === 'dead') lease.deadLetter(reviveError(record.error!), undefined, record.attempt);
    else lease.ack();
    return false;
  }

  /** While it runs: renews the record's lease, and aborts the handler if the message was cancelled. */
  async check(): Promise<void> {
    const { leaseMs } = this.#lease;
    const record = await this.#update((before, now) =>
      before.runner === this.#runner && before.leasedUntil! - now < leaseMs * 0.7 ? { ...before, leasedUntil: now + leaseMs } : undefined,
    );
    if (record.cancelling || record.state === 'cancelled') this.#lease.abort(new NoticesError('CANCELLED', 'The message was cancelled.'));
  }

  progress(value: unknown): Promise<unknown> {
    this.#progress = { progress: pack(this.#records.runtime.codec, value, 'The progress', PROGRESS_BYTES) };
    return (this.#progressWrite ??= this.#inTurn(async () => {
      // Reports that are made in one go share a write.
      await Promise.resolve();
      this.#progressWrite = undefined;
      return this.#write((before) => (before.runner === this.#runner ? { ...before, ...this.#progress } : undefined));
    }));
  }

  /** Writes what the disposition means, and resolves with the one to send: a cancelled message is not retried. */
  async beforeSettle(disposition: Disposition): Promise<Disposition> {
    if (this.#decided || (disposition.kind === 'release' && !this.#started)) return disposition;
    const delayed =
      disposition.kind === 'retry' && !this.asleep ? { ...disposition, delayMs: this.#delayFor(disposition.delayMs) } : disposition;
    const outcome = this.#outcome(disposition, delayed.kind === 'retry' ? delayed.delayMs : 0);
    const record = await this.#update((stored, now) => {
      const before = this.#progress && stored.runner === this.#runner ? { ...stored, ...this.#progress } : stored;
      if (hasEnded(before) && (before.state !== 'dead' || this.#started || !this.#lease.delivery.redriven)) return undefined;
      if (disposition.kind === 'ack' && this.movesTo === undefined) return outcome(before, now);
      if (this.#isSuperseded(before, now)) return undefined;
      if (before.cancelling && disposition.kind !== 'ack') return inState(before, 'cancelled', { finishedAt: now, inBroker: true });
      return outcome(before, now);
    });
    if (record.parent || record.state === 'cancelled') await this.#tellRelatives(record);
    if (record.transactional) return delayed;
    return record.state === 'done' || record.state === 'cancelled' ? { kind: 'ack', delivery: this.#lease.delivery } : delayed;
  }

  /** The broker no longer has the message, so a cancelled one's record may expire. */
  afterAck(): Promise<unknown> | undefined {
    return this.#known?.value?.inBroker && this.#update((before) => (before.inBroker ? { ...before, inBroker: undefined } : undefined));
  }

  /** The broker has delayed the message. A `cancel` or `reschedule` that came just before could not find it there. */
  async afterDelaying(): Promise<void> {
    const { delivery, manager } = this.#lease;
    const written = this.#known;
    if (!canWake(manager.runtime.broker) || written?.value?.deliveryAt === undefined) return;
    const record = await this.#records.read(manager.queue, delivery.id);
    if (record && (hasEnded(record) || record.dueAt! < written.value.deliveryAt))
      await this.#records.wake(manager.queue, delivery.id, written.value);
  }

  /** Whether this delivery's lease was lost, and a later one has written the record. */
  #isSuperseded(record: MessageRecord, now: number): boolean {
    if (!this.#started || record.runner === this.#runner) return false;
    return record.attempt > attemptOf(this.#lease.delivery) || (record.state === 'running' && !hasLapsed(record, now));
  }

  async #tellRelatives(record: MessageRecord): Promise<void> {
    const { delivery, manager } = this.#lease;
    await this.#records.ended(record);
    if (record.state === 'cancelled') await this.#records.relatives.cancelChildren(manager.queue, delivery.id);
  }

  #outcome(disposition: Disposition, deliveryInMs: number): Change {
    const { error } = this.#lease;
    if (disposition.kind === 'ack' && this.movesTo !== undefined) {
      const reason = { message: `A shovel moved it to the queue ${show(this.movesTo)} of its destination.` };
      return (before, now) => inState(before, 'cancelled', { finishedAt: now, error: reason, moved: true });
    }
    if (disposition.kind === 'ack') {
      const ending = this.#ending();
      const transactional = this.#lease.inTransaction || undefined;
      return (before, now) => inState(before, 'done', { finishedAt: now, result: ending.result, error: ending.error, transactional });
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
  #ending(): Pick<MessageRecord, 'result' | 'error'> {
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
    return this.#inTurn(() => this.#write(change));
  }

  #inTurn(write: () => Promise<MessageRecord>): Promise<MessageRecord> {
    const written = this.#writing ? this.#writing.then(write, write) : write();
    this.#writing = written;
    return written;
  }

  async #write(change: Change): Promise<MessageRecord> {
    const { delivery, manager } = this.#lease;
    const { store } = this.#records;
    if (!store.clock.known) await store.synchronised();
    let assumed!: MessageRecord;
    let unsure = false;
    const changeOrCreate = (stored: MessageRecord | undefined, now: number): MessageRecord | undefined => {
      // A message that a shovel took away and that is here again starts afresh.
      const record = stored?.moved && !this.#started ? undefined : stored;
      unsure = !record && this.#extra.parent !== undefined && this.#parentWaits === undefined;
      assumed = record ?? this.#missingRecord(now);
      return unsure ? undefined : change(assumed, now);
    };
    const known = (this.#known = await this.#records.update(manager.queue, delivery.id, changeOrCreate, this.#known));
    if (!unsure) return known.value && (!known.value.moved || this.#started) ? known.value : assumed;
    this.#parentWaits = await this.#records.relatives.isWaitedFor(this.#extra.parent!);
    return this.#write(change);
  }

  /** The sender has not made the record yet, or died before it could, or it has expired. */
  #missingRecord(now: number): MessageRecord {
    const { createdAt, redriven, crashes } = this.#lease.delivery;
    const { store, runtime } = this.#records;
    const { delayMs = 0 } = this.#extra;
    const record = { ...firstRecord(createdAt, this.#extra), staysUntil: now + 2 * store.broker.timeoutMs };
    if (this.#parentWaits === false) {
      // A child's record goes only after both it and its parent have ended, so this one's worker died before acknowledging it.
      if (crashes > 0 && !redriven) return inState(record, 'done', { finishedAt: now, parent: undefined });
      record.parent = undefined;
    }
    const leftMs = delayMs > 0 && !redriven ? createdAt + delayMs - runtime.clock.now() : 0;
    return leftMs > 0 ? { ...record, state: 'delayed', dueAt: now + leftMs } : record;
  }
}
