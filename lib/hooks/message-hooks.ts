import { Flow } from '../flows/flow.js';
import { MessageLog } from '../history/message-log.js';
import type { Extra } from '../message/extra.js';
import { expiryOf } from '../message/stored.js';
import { asNoticesError, leaseLost, NoticesError, within, type Commit, type Disposition } from '../pipe/index.js';
import { reply } from '../requests/reply.js';
import type { Draft } from '../store/draft.js';
import type { Save } from '../tracking/saves.js';
import { TrackedDelivery } from '../tracking/tracked-delivery.js';
import { TransactionRecord } from '../tracking/transaction.js';
import { transmit } from '../tracking/transmit.js';
import type { FeatureMethod, LeaseFeatures } from '../work/lease-parts.js';
import type { Lease } from '../work/lease.js';
import { admit } from './admission.js';
import type { ConsumerParts } from './parts.js';

const PATIENCE_MS = 1000;
// A step that has run for this long when its message is next checked is shown as running.
const SLOW_STEP_MS = 300;

/** What happens around one delivery that is tracked, a request or a tick, that may have steps, or whose queue has a `keyRate`. */
export class MessageHooks implements LeaseFeatures {
  setIndex = -1;
  readonly #parts: ConsumerParts<MessageHooks>;
  readonly #lease: Lease;
  readonly #extra: Extra;
  #tracked: TrackedDelivery | undefined;
  #flow: Flow | undefined;
  #log: MessageLog | undefined;
  /** The handler has not yet reached its first `await`. */
  #justStarted = false;
  #transaction: TransactionRecord | undefined;

  constructor(parts: ConsumerParts<MessageHooks>, lease: Lease, extra: Extra, hasRecord: boolean) {
    this.#parts = parts;
    this.#lease = lease;
    this.#extra = extra;
    // A message that was handed out before may have saved steps.
    const mayHaveSteps = lease.hasSteps !== false && parts.store.exists === true;
    if (hasRecord || (mayHaveSteps && (parts.store.broker.status.state === 'connected' || this.#mayDieUnstarted))) this.#track();
  }

  /** Whether user code may still be working on it. */
  get isRunning(): boolean {
    const { isHeld, transaction, execution } = this.#lease;
    return isHeld || (transaction !== undefined && execution?.inHandler === true);
  }

  get isUndoing(): boolean {
    return this.#tracked?.started === true && this.#tracked.record.undoing !== undefined;
  }

  /** Whether it stays in its worker for a while once it has only waits left: see `Suspension`. */
  get isLingering(): boolean {
    return this.#tracked?.started === true && this.#tracked.record.lingerMs !== undefined;
  }

  get isCutShort(): boolean {
    return this.#tracked?.isCutShort === true;
  }

  /** Resolves with whether the handler should run. If not, the message has been settled. */
  admit(): Promise<boolean> | undefined {
    const { keyRates, forwarding } = this.#parts;
    const keyRate = this.#lease.delivery.key !== undefined && keyRates.exist;
    const isPlain = !keyRate && !forwarding && this.#extra.schedule === undefined && this.#lease.hasSteps === false;
    if (isPlain) return this.#start();
    return keyRate ? keyRates.inTurn(this.#lease, () => this.#admitInTurn()) : this.#admitInTurn();
  }

  run(handler: () => unknown): unknown {
    if (this.isUndoing) return this.#flowOf().undo(handler);
    this.#justStarted = this.#tracked?.started === true;
    try {
      return handler();
    } finally {
      this.#justStarted = false;
    }
  }

  call(method: Exclude<FeatureMethod, 'transaction'>, args: unknown[]): unknown {
    // One handler may serve tracked and untracked messages, so a report with no record to go to is dropped.
    if (method === 'progress') return this.#tracked?.isTracked ? this.#save(this.#tracked.report(args[0])) : undefined;
    if (method === 'log') return this.#tracked?.isTracked ? this.#append(this.#tracked, args[0]) : undefined;
    const flow = this.#flowOf();
    flow.justStarted = this.#justStarted || !this.#track().started;
    const call = (): unknown => (flow[method] as (...args: unknown[]) => unknown)(...args);
    if (!this.#transaction || method === 'step' || method === 'patched') return call();
    // A message whose acknowledgement is committed will not come back from a wait.
    return this.#transaction.keepAlive().then((committed) => (committed ? Promise.reject(leaseLost(this.#lease.manager.queue)) : call()));
  }

  handlerEnded(): void {
    this.#flow?.handlerEnded();
  }

  get wake(): (() => void) | undefined {
    return this.#flow?.wake;
  }

  stopSteps(dies = false): Promise<unknown> | undefined {
    return this.#flow?.stop(dies);
  }

  isFinalFailure(error: Error): boolean {
    return this.#flow?.isFinalFailure(error) ?? false;
  }

  async check(): Promise<void> {
    const { delivery, manager } = this.#lease;
    if (!this.#tracked!.started) return;
    const { value: record } = await this.#parts.families.records.get(manager.queue, delivery.id);
    if (this.#transaction?.isCommitted(record)) await this.#transaction.keepAlive();
    else await Promise.all([this.#tracked!.check(record), this.#showSlowSteps(), this.#log?.check()]);
  }

  /** It is no longer running, though its holder has not settled it. */
  stopped(): void {
    if (this.#lease.state === 'ended') this.#tracked!.fence.releaseClaim();
  }

  settle(given: Disposition): Promise<Disposition> {
    const lease = this.#lease;
    const { replyTo } = this.#extra;
    const forwarded = given.kind === 'ack' && this.#parts.forwarding !== undefined;
    void this.stopSteps();
    this.#log?.release();
    if (this.#flow) this.#tracked!.failedStep = this.#flow.failedStep;
    if (!lease.transaction) this.#parts.unwatch(this);
    if (replyTo === undefined || forwarded || lease.transaction || this.isUndoing) return this.#send(given);
    if (this.#tracked && lease.error) this.#tracked.isCutShort = true;
    return reply(lease, given, replyTo, this.#parts.publish).then((disposition) => this.#send(disposition));
  }

  commitInTransaction(): Commit | undefined {
    this.#log?.release();
    // A request gets a record too, since only that shows whether the transaction was committed.
    const needsRecord = this.#tracked?.hasRecord || (this.#extra.replyTo !== undefined && this.#parts.store.holdsQueues);
    return needsRecord ? (this.#transaction ??= new TransactionRecord(this.#track())).commit() : undefined;
  }

  afterTransaction(): void {
    const { execution, manager } = this.#lease;
    const finish = (): void => this.#parts.store.pending.track(this.#afterCommit().catch(manager.runtime.events.report));
    if (execution?.inHandler) execution.afterHandler = finish;
    else finish();
  }

  /** Whether its own holder has given it a disposition, outside any transaction. */
  get #isSettled(): boolean {
    const { isHeld, revoked, transaction } = this.#lease;
    return !isHeld && !revoked && !transaction;
  }

  get #mayDieUnstarted(): boolean {
    const { delivery, policy } = this.#lease;
    return expiryOf(delivery) !== undefined || policy.poisoned(delivery) !== undefined;
  }

  /** Most messages that come back have no steps, so a separate store that does not answer must not hold them up. A first step will ask it again. */
  async #readIfStoreAnswers(tracked: TrackedDelivery): Promise<void> {
    let isRead = false;
    await within(
      this.#lease.manager.runtime.clock,
      PATIENCE_MS,
      tracked.read().then(() => (isRead = true)),
    );
    if (!isRead) this.#tracked = undefined;
  }

  #track(): TrackedDelivery {
    return (this.#tracked ??= new TrackedDelivery(this.#parts.families, this.#lease, this.#extra));
  }

  #flowOf(): Flow {
    const { store, sendChild } = this.#parts;
    if (!store.exists) throw store.missing('A step');
    return (this.#flow ??= new Flow(
      { tracked: this.#track(), start: () => this.#startForSteps(), save: (save) => this.#save(save) },
      sendChild,
    ));
  }

  #append(tracked: TrackedDelivery, value: unknown): Promise<unknown> | undefined {
    const { execution } = this.#lease;
    if (this.#isSettled) {
      // A branch that outlives its handler, such as the loser of a race, is no mistake of the user's.
      if (execution?.hasHandler && (!execution.inHandler || this.#flow?.progress.isSilent)) return undefined;
      throw new NoticesError(
        'INVALID_ARGUMENT',
        'log was called after the message was settled. Log before you acknowledge it or put it back.',
      );
    }
    // If it is settled before the lines are saved, they go with its disposition.
    this.#log ??= new MessageLog(
      tracked,
      () => (this.#isSettled ? tracked.fence.idle() : this.#save(() => {})),
      () => this.#flow?.progress,
    );
    return this.#log.append(value);
  }

  #showSlowSteps(): Promise<unknown> | undefined {
    const slow = this.#flow?.stepsSlowerThan(SLOW_STEP_MS) ?? [];
    if (!this.#lease.isHeld || slow.join('\n') === (this.#tracked!.record.slowSteps ?? []).join('\n')) return undefined;
    return this.#tracked!.save((_, record) => ({ ...record, slowSteps: slow }));
  }

  #start(): Promise<boolean> | undefined {
    if (this.#tracked?.hasRecord) this.#parts.watch(this);
    return this.#tracked?.start();
  }

  async #startForSteps(): Promise<boolean> {
    const tracked = this.#track();
    tracked.hasRecord = true;
    if (tracked.started) return true;
    const started = await this.#start()!;
    // A copy, or a message that a shovel brought, looks new. Its next delivery will know that it has only to undo.
    if (this.isUndoing) this.#lease.postpone(0);
    return started && !this.isUndoing;
  }

  /** For a message that may have steps, that may have to wait for a schedule or a rate, or that a shovel has. */
  async #admitInTurn(): Promise<boolean> {
    const { store } = this.#parts;
    if (this.#tracked?.hasRecord === false && !store.holdsQueues && !this.#mayDieUnstarted) await this.#readIfStoreAnswers(this.#tracked);
    return admit(this.#parts, { lease: this.#lease, extra: this.#extra, tracked: this.#tracked, start: () => this.#start()! });
  }

  /** After a committed acknowledgement there is no lease to write under, and no later attempt that would need the write. */
  #save(save: Save): Promise<unknown> {
    const saved = this.#tracked!.save(save);
    const excuse = async (thrown: unknown): Promise<void> => {
      if (asNoticesError(thrown).code !== 'LEASE_LOST' || !(await this.#transaction?.keepAlive())) throw thrown;
    };
    return this.#parts.store.broker.connection?.transactions ? saved.catch(excuse) : saved;
  }

  #send(disposition: Disposition): Promise<Disposition> {
    const { schedule, scheduledAt = 0 } = this.#extra;
    const atEnd = schedule === undefined ? undefined : (draft: Draft): void => this.#parts.schedules.finish(draft, schedule, scheduledAt);
    return this.#tracked?.settle(disposition, atEnd) ?? transmit(this.#lease, disposition);
  }

  async #afterCommit(): Promise<void> {
    const [{ delivery }, { replyTo }] = [this.#lease, this.#extra];
    this.#log?.release();
    if ((await this.#transaction?.finish()) && replyTo !== undefined)
      await reply(this.#lease, { kind: 'ack', delivery }, replyTo, this.#parts.publish);
  }
}
