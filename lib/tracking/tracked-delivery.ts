import { reviveError, storedError } from '../message/errors.js';
import type { Extra } from '../message/extra.js';
import { flushedAway, leaseLost, NoticesError, show, type Disposition } from '../pipe/index.js';
import type { Draft, Known } from '../store/draft.js';
import { merged } from '../store/merged.js';
import type { Store } from '../store/store.js';
import { pack, type Packed } from '../store/values.js';
import type { Lease } from '../work/lease.js';
import { brokerDelayMs, waitForOtherMs } from './delays.js';
import { recordOfDelivery } from './delivered-record.js';
import { isOver, type Families, type SeenChildren } from './families.js';
import { Fence } from './fence.js';
import { saveFailure, savePayload } from './history.js';
import { gatherKey, inboxKey, type Inbox } from './journal.js';
import { isOtherRunning, leaveQueue, runningKey, startAlone } from './one-at-a-time.js';
import { atStart, failedAttempt, lostAttempt, recordAfter, toComeBack, toUndo, type Circumstances } from './outcome.js';
import { cancelled, firstRecord, firstVersion, hasEnded, LATE_COPY_MS, recordKey, saveRecord, type MessageRecord } from './record.js';
import type { RecordChange } from './records.js';
import { Saves, type Save } from './saves.js';
import { transmit } from './transmit.js';

const PROGRESS_BYTES = 64 * 1024;

const cancelledError = (): NoticesError => new NoticesError('CANCELLED', 'The message was cancelled.');

/** Keeps one delivery's record in step with it. Every write goes with a disposition, through the fence. */
export class TrackedDelivery implements Circumstances {
  wait: Circumstances['wait'];
  movesTo: string | undefined;
  isCutShort = false;
  isUndone = false;
  /** The step that threw, if the handler started nothing after it. */
  failedStep: string | undefined;
  /** The inbox's `mark` before the handler's latest look for an event. */
  eventMark: string | undefined;
  /** A shovel has it, and its destination goes on with the record. So the shovel's acknowledgement leaves that alone. */
  passesOn = false;
  /** Whether the message has, or must have, a record. One that is not tracked gets it with its first step. */
  hasRecord: boolean;
  /** Whether its record says that this delivery runs. */
  started = false;
  /** The latest report. It also goes with the last write, in case its own failed. */
  progress: { progress: Packed | undefined } | undefined;
  /** Drafts the lines of its log that are not saved yet. Every write has them. */
  saveLog: Save | undefined;
  seen: SeenChildren | undefined;
  readonly families: Families;
  readonly lease: Lease;
  readonly fence: Fence;
  readonly #store: Store;
  readonly #extra: Extra;
  readonly #key: string;
  readonly #runningKey: string | undefined;
  /** It was delivered, but its record said that it must not run now. */
  #turnedAway = false;
  /** `check` may hear of a cancel before a save does. */
  #heardOfCancel = false;
  #saves: Saves | undefined;

  constructor(families: Families, lease: Lease, extra: Extra) {
    this.families = families;
    this.lease = lease;
    this.#store = families.records.store;
    this.#extra = extra;
    this.#key = recordKey(lease.delivery.id);
    this.fence = new Fence(this.#store, lease);
    this.hasRecord = (extra.keepMs ?? extra.schedule ?? extra.debounce) !== undefined;
    this.#runningKey = runningKey(extra, lease.delivery);
  }

  /** The record as it was last seen. */
  get record(): MessageRecord {
    return this.#interpret(this.#stored);
  }

  get isCancelling(): boolean {
    return this.#heardOfCancel || this.record.cancelling === true;
  }

  get isTracked(): boolean {
    // A later call may have asked for that.
    return this.#extra.keepMs !== undefined || (this.#extra.debounce !== undefined && !this.record.hidden);
  }

  /** The error for a step or wait that comes after a cancel. The message then ends as cancelled, whatever its handler makes of that. */
  refuseForCancel(name: string): NoticesError {
    this.isCutShort = true;
    this.lease.abort(cancelledError());
    return new NoticesError('CANCELLED', `The message was cancelled, so ${show(name)} was not started.`);
  }

  async read(): Promise<void> {
    const { delivery, manager } = this.lease;
    const known = await this.families.records.get(manager.queue, delivery.id);
    this.fence.known.set(this.#key, known);
    this.hasRecord ||= known.value !== undefined;
  }

  /** Reads the record. Resolves with whether the message may run now, and otherwise settles it. */
  async look(): Promise<boolean> {
    const { delivery, manager } = this.lease;
    if (!this.fence.known.has(this.#key)) await this.read();
    const { record } = this;
    if (!this.#mayStart(record)) return this.#turnAway();
    const { until = Infinity, gathers = [], events, mark } = record.wait ?? { until: 0 };
    if (until <= this.#store.clock.now() || record.cancelling) return true;
    if (events) {
      const key = inboxKey(record.uid ?? delivery.id);
      const inbox = await this.#store.get<Inbox>(manager.queue, key);
      this.fence.known.set(key, inbox);
      if (inbox.value?.mark !== mark) return true;
    }
    const found = await Promise.all(gathers.map((gather) => this.families.advance({ queue: manager.queue, id: delivery.id }, gather)));
    found.forEach((known, index) => this.fence.known.set(gatherKey(gathers[index]!), known));
    return found.some(({ value }) => isOver(value)) || this.#turnAway();
  }

  /** As `look`, and the message then counts as running. That must be written first, or `cancel` could not be certain. */
  start(): Promise<boolean> {
    const { lease, fence } = this;
    const { delivery } = lease;
    const isFresh =
      delivery.redelivered === false && this.#extra.delayMs === undefined && this.#store.holdsQueues && this.#store.clock.known;
    if (!fence.known.has(this.#key)) {
      if (!isFresh || this.#extra.keepMs === undefined || this.families.records.upgrades.of(lease.manager.queue))
        return this.look().then((mayRun) => mayRun && this.start());
      fence.known.set(this.#key, { value: firstRecord(delivery, this.#extra), version: firstVersion(this.#extra) });
    }
    if (!this.hasRecord) return Promise.resolve(true);
    const commit = (): Promise<boolean> =>
      fence.commit(
        (draft) => this.#planStart(draft),
        () => this.#confirmStart(),
      );
    return this.#mayHaveDiedAgain ? this.#confirmLease().then(commit) : commit();
  }

  /** Writes while the message runs. */
  save(save: Save): Promise<unknown> {
    if (!this.lease.isHeld) return Promise.reject(leaseLost(this.lease.manager.queue));
    return (this.#saves ??= new Saves(this.fence, (draft, saves) => this.#planSaves(draft, saves))).add(save);
  }

  /** Remembers a progress report, and returns its save. */
  report(value: unknown): Save {
    this.progress = { progress: pack(this.lease.manager.runtime.codec, value, 'The progress', PROGRESS_BYTES) };
    return (_, record) => merged(record, this.progress);
  }

  /** While it runs: shows that its worker is alive, and aborts the handler if the message was cancelled. */
  async check(record: MessageRecord | undefined): Promise<void> {
    const { lease } = this;
    const { clock } = this.#store;
    this.#heardOfCancel ||= record?.cancelling === true || record?.state === 'cancelled';
    if (this.#heardOfCancel) lease.abort(cancelledError());
    if (!lease.isHeld || this.record.aliveUntil! - clock.now() > lease.leaseMs * 0.7) return;
    await this.save((_, before) => ({ ...before, aliveUntil: clock.now() + lease.leaseMs }));
  }

  /**
   * Sends the disposition with what it means for the record, or another where the record says so: a cancelled message is not retried.
   * `atEnd` adds to the commit with which the message leaves its queue.
   */
  settle(given: Disposition, atEnd?: (draft: Draft) => void): Promise<Disposition> {
    const { lease, fence } = this;
    if (!fence.known.has(this.#key) && given.kind !== 'release') return this.read().then(() => this.settle(given, atEnd));
    if (given.kind === 'deadLetter' && !this.started && this.record.undoing && !this.isUndone) {
      // Whoever knows of the undoing, and makes it a dead letter unstarted, cannot run its undos.
      const { failure } = given;
      const error = { ...failure.error, message: `${failure.error.message} Its steps have not been undone.` };
      this.isUndone = true;
      return this.settle({ ...given, failure: { ...failure, error } }, atEnd);
    }
    const isUnsure = !fence.known.has(this.#key) || this.#mayHaveDiedAgain;
    const leavesRecord = given.kind === 'release' ? isUnsure : given.kind === 'ack' && this.passesOn;
    if (!this.hasRecord || leavesRecord) return transmit(lease, given);
    return isUnsure ? this.#confirmLease().then(() => this.#end(given, false, atEnd)) : this.#end(given, false, atEnd);
  }

  #end(given: Disposition, childrenReleased: boolean, atEnd: ((draft: Draft) => void) | undefined): Promise<Disposition> {
    const { fence, families } = this;
    const { queue } = this.lease.manager;
    const then = (sent: Disposition): Disposition | Promise<Disposition> => {
      if (sent.kind === 'renew') return families.releaseChildren(queue, this.record, this.seen).then(() => this.#end(given, true, atEnd));
      const record = this.#stored;
      if (record?.parent) families.tellParentSoon(record);
      if (record?.unconfirmed && sent.kind === 'deadLetter') this.#store.pending.track(this.#confirmDeath(record));
      return sent;
    };
    return fence.commit((draft) => this.#plan(draft, given, childrenReleased, atEnd), then);
  }

  #planStart(draft: Draft): Disposition | undefined {
    const { delivery } = this.lease;
    const [record, now] = [this.#recordIn(draft), this.#store.clock.now()];
    if (!this.#mayStart(record) || this.#waitsForOther(draft)) return void this.#turnAway();
    let running = atStart(record, this.lease, this, now);
    if (record.state === 'running' && running.attempt > record.attempt)
      running = saveFailure(draft, delivery.id, running, lostAttempt(record, now));
    if (!this.#stored) savePayload(draft, delivery.id, running, delivery);
    // This worker may have lost the message long ago, so a record that it makes expires unless the message goes on.
    if (!this.#stored && !this.#store.holdsQueues) running.unsent = true;
    if (this.#runningKey) startAlone(draft, this.#runningKey, delivery.id, running);
    saveRecord(draft, delivery.id, running, now, this.#key);
    return this.#renewal;
  }

  #confirmStart(): boolean | Promise<boolean> {
    if (this.#turnedAway || !this.record.unsent) return (this.started = !this.#turnedAway);
    // A flush or a purge that came before the record has missed it. So nothing is saved until the broker says that the message is still ours.
    return this.#confirmLease().then(() => (this.started = true));
  }

  #planSaves(draft: Draft, saves: readonly Save[]): Disposition {
    const before = this.#recordIn(draft);
    if (hasEnded(before)) throw flushedAway(this.lease.manager.queue);
    if (this.#wasRescheduled(before)) {
      const error = leaseLost(this.lease.manager.queue);
      this.lease.giveBack(error);
      throw error;
    }
    const after = saves.reduce((record, each) => each(draft, record) ?? record, this.saveLog?.(draft, before) ?? before);
    if (after !== before) saveRecord(draft, this.lease.delivery.id, after, this.#store.clock.now(), this.#key);
    return this.#renewal;
  }

  #plan(draft: Draft, given: Disposition, childrenReleased: boolean, atEnd: ((draft: Draft) => void) | undefined): Disposition {
    const { lease } = this;
    const { delivery } = lease;
    const [before, now] = [this.#recordIn(draft), this.#store.clock.now()];
    if (before.uid !== this.#extra.uid) return { kind: 'ack', delivery };
    let record = before;
    if (this.#wasRescheduled(before)) given = { kind: 'retry', delivery, delayMs: 0, failures: delivery.failures };
    else if (this.#turnedAway)
      record = !before.cancelling || hasEnded(before) ? before : before.undoable ? toUndo(before) : cancelled(before, now);
    else if (!hasEnded(before)) {
      record = recordAfter(this.progress ? merged(before, this.progress) : before, given, lease, this, now);
      const failure = given.kind === 'ack' ? undefined : failedAttempt(before, given, lease, this.failedStep, now);
      if (failure) record = saveFailure(draft, delivery.id, record, failure);
      record = this.saveLog?.(draft, record) ?? record;
    }

    let disposition = given;
    if (!hasEnded(record)) {
      let delayMs = brokerDelayMs(this.#store, draft, delivery.id, record, now);
      if (this.#turnedAway && delayMs === 0 && this.#waitsForOther(draft)) delayMs = waitForOtherMs(this.#store, record, now);
      disposition = toComeBack(given, before, record, delayMs);
      // It came before its time, and so takes no place in its key yet.
      if (this.#turnedAway && disposition.kind === 'retry' && record.attempt === 0) disposition.unstarted = true;
    } else if (record.state === 'dead') {
      const failure = { attempt: record.attempt, diedAt: record.finishedAt!, error: storedError(reviveError(record.error!)) };
      if (before.state === 'dead') disposition = { kind: 'deadLetter', delivery, failure };
      else if (!this.#store.holdsQueues) record = { ...record, unconfirmed: true };
    } else if (record.hasChildren && !childrenReleased) {
      // The outcome is final first. The message stays until its children are released, so that a crash cannot leave them held.
      [record, disposition] = [{ ...record, inBroker: true }, this.#renewal];
    } else {
      const staysUntil = this.#store.holdsQueues ? record.staysUntil : now + LATE_COPY_MS;
      if (record.inBroker ?? record.hasChildren ?? staysUntil !== record.staysUntil)
        record = merged(record, { inBroker: undefined, hasChildren: undefined, staysUntil });
      disposition = { kind: 'ack', delivery };
    }
    if (disposition.kind === 'ack' || disposition.kind === 'deadLetter') {
      atEnd?.(draft);
      if (this.#runningKey) leaveQueue(this.families.records, draft, delivery.id, record);
    }
    if (record !== before) saveRecord(draft, delivery.id, record, now, this.#key);
    return disposition;
  }

  /** A flush may have found no dead letter meanwhile, and let the record expire. */
  #confirmDeath({ finishedAt }: MessageRecord): Promise<unknown> {
    const { delivery, manager } = this.lease;
    const confirm: RecordChange = (found) =>
      found?.unconfirmed && found.finishedAt === finishedAt ? { ...found, unconfirmed: undefined, inBroker: true } : undefined;
    return this.families.records.change(manager.queue, delivery.id, confirm, this.fence.known.get(this.#key) as Known<MessageRecord>);
  }

  /** The delivery looks redriven. But it may have died again since, in other hands, and a separate store cannot tell. */
  get #mayHaveDiedAgain(): boolean {
    return !this.#store.holdsQueues && this.#stored?.state === 'dead' && this.record.state !== 'dead';
  }

  /** Rejects if the broker says that the message is no longer ours. */
  #confirmLease(): Promise<unknown> {
    const { lease } = this;
    const leaseMs = Math.max(lease.leaseMs, Math.ceil(lease.extendedTo - lease.manager.runtime.clock.monotonicMs()));
    return transmit(lease, { kind: 'renew', delivery: lease.delivery, leaseMs });
  }

  get #renewal(): Disposition {
    return { kind: 'renew', delivery: this.lease.delivery, leaseMs: this.lease.leaseMs };
  }

  /** Its worker was silent for a lease, so `reschedule` took it for waiting, and has told its caller that it will run later. */
  #wasRescheduled({ state, cancelling }: MessageRecord): boolean {
    return this.started && state === 'delayed' && !cancelling;
  }

  #waitsForOther(draft: Draft): boolean {
    return this.#runningKey !== undefined && isOtherRunning(draft, this.#runningKey, this.lease.delivery.id);
  }

  #mayStart(record: MessageRecord): boolean {
    if (hasEnded(record) || record.uid !== this.#extra.uid) return false;
    if (record.cancelling) return record.undoable === true;
    // A broker that is its own store keeps a first delay exactly, which is better than the sender's guess at the store's clock.
    const brokerKnows = this.#store.holdsQueues && this.fence.known.get(this.#key)?.version === firstVersion(this.#extra);
    return brokerKnows || (record.dueAt ?? 0) <= this.#store.clock.now();
  }

  /** `settle` puts the right disposition in this one's place. */
  #turnAway(): false {
    this.#turnedAway = this.hasRecord = true;
    this.lease.postpone(0);
    return false;
  }

  #recordIn(draft: Draft): MessageRecord {
    return this.#interpret(draft.get<MessageRecord>(this.#key));
  }

  #interpret(stored: MessageRecord | undefined): MessageRecord {
    return stored && (this.started || !hasEnded(stored)) ? stored : recordOfDelivery(stored, this.lease, this.#extra, this.#store);
  }

  get #stored(): MessageRecord | undefined {
    return this.fence.known.get(this.#key)?.value as MessageRecord | undefined;
  }
}
