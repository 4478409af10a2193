import { shortError, storedError } from '../message/errors.js';
import { extraOf } from '../message/extra.js';
import { expiryOf } from '../message/stored.js';
import { asNoticesError, leaseLost, NoticesError, reasonOf, type Delivery, type Disposition } from '../pipe/index.js';
import type { ResultSink } from '../runtime/reporting-promise.js';
import type { IgnoredFailure } from '../send/handler-sends.js';
import type { LeaseFeatures, LeaseOwner, LeaseUser } from './lease-parts.js';
import { LeasedMessage, type FeatureMethod } from './message.js';
import { attemptOf, type RetryPolicy } from './retry-policy.js';

/** One delivery while this process holds it. It gets one disposition, and whoever asks hears how that went. */
export class Lease implements ResultSink {
  setIndex = -1;
  payload: unknown;
  /** Set once user code has the message. */
  execution: LeaseUser | undefined;
  leaseMs: number;
  policy: RetryPolicy;
  /** Until when `extend` promised to keep it. */
  extendedTo = 0;
  /** `lost` means that it ended without user code settling it: a timeout, closing, or another worker taking the message. */
  state: 'held' | 'settling' | 'settled' | 'lost' = 'held';
  /** Whether its disposition has left for the broker, after which it is not renewed. */
  sent = false;
  /** Whether the handler has acknowledged it in a transaction, which may yet be rolled back. */
  inTransaction = false;
  /** What the handler returned, or why the attempt failed. */
  result: unknown;
  error: Error | undefined;
  /** Its queue was deleted, so its acknowledgement says nothing of the handler. */
  dropped = false;
  features: LeaseFeatures | undefined;
  /** Gives back its place under the queue's `concurrency`. */
  releaseSlot: (() => void) | undefined;

  readonly manager: LeaseOwner<Lease>;
  readonly delivery: Delivery;
  readonly takenAt: number;
  #message: LeasedMessage | undefined;
  #callers: ResultSink[] | undefined;
  #emitEvent: (() => void) | undefined;
  #controller: AbortController | undefined;
  #abortReason: NoticesError | undefined;
  #failure: NoticesError | undefined;
  /** Acknowledgements in a transaction that have no answer yet, and whether `endTransaction` waits for them. */
  #openAcks = 0;
  #endAsked = false;
  /** A failure after such an acknowledgement. If that was committed, no retry will show it. */
  #lateFailure: Error | undefined;
  #overdue: { error: NoticesError; cancel: (() => void) | undefined } | undefined;

  constructor(manager: LeaseOwner<Lease>, delivery: Delivery, policy: RetryPolicy, takenAt: number) {
    this.policy = policy;
    this.manager = manager;
    this.delivery = delivery;
    this.takenAt = takenAt;
    this.leaseMs = manager.leaseMs;
  }

  get message(): LeasedMessage {
    return (this.#message ??= new LeasedMessage(this));
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  abort(reason: NoticesError): void {
    this.#abortReason ??= reason;
    this.#controller?.abort(this.#abortReason);
  }

  ack(caller?: ResultSink): void {
    if (!this.inTransaction) return this.#settle({ kind: 'ack', delivery: this.delivery }, caller);
    this.endTransaction();
    caller?.succeed(undefined);
  }

  ackInTransaction(transaction: object, caller: ResultSink): void {
    // Success lets the caller commit its writes, so only the broker may say so. A transaction that is tried again asks it again.
    if (this.state === 'lost' || (this.state !== 'held' && !this.inTransaction)) return caller.fail(leaseLost(this.manager.queue));
    const transactions = this.manager.runtime.broker.facet('transactions', 'transactions');
    const sends = this.execution?.sends.allAnswered === false ? this.execution.sends : undefined;
    const joined = sends ? transactions.pin(transaction) : transaction;
    const before = this.inTransaction;
    const afterAck = this.features?.joinTransaction(transaction);
    const ack = async (failure?: IgnoredFailure): Promise<void> => {
      let error: NoticesError | undefined;
      try {
        if (failure) throw failure.error;
        await transactions.ack(this.delivery, joined);
        if (afterAck) await afterAck();
      } catch (thrown) {
        error = asNoticesError(thrown);
      }
      this.#openAcks--;
      // Outside a handler, a mistaken argument leaves the message with its holder.
      if (!this.#endAsked && !this.execution?.inHandler && error?.code === 'INVALID_ARGUMENT') this.inTransaction = before;
      else if (this.#endAsked || !this.execution?.inHandler) this.endTransaction();
      if (error) caller.fail(error);
      else caller.succeed(undefined);
    };
    this.inTransaction = true;
    this.#openAcks++;
    if (sends) sends.whenAnswered((failure) => void ack(failure));
    else void ack();
  }

  /** After an acknowledgement in a transaction, the message is gone unless that was rolled back. If it was, this fails the attempt. */
  endTransaction(): void {
    if (!this.inTransaction) return;
    // A retry must not overtake an acknowledgement that nobody awaited.
    this.#endAsked = this.#openAcks > 0;
    if (this.#endAsked || this.state !== 'held') return;
    this.#settle(this.#afterFailure(new NoticesError('REFUSED', 'The transaction that acknowledged it was rolled back.')), undefined);
  }

  postpone(delayMs: number, caller?: ResultSink): void {
    const { delivery } = this;
    this.#settle({ kind: 'retry', delivery, delayMs, failures: delivery.failures, error: delivery.lastError }, caller);
  }

  retry(delayMs: number, caller?: ResultSink): void {
    const { delivery } = this;
    this.#settle({ kind: 'retry', delivery, delayMs, failures: delivery.failures + 1, error: delivery.lastError }, caller);
  }

  deadLetter(error: Error, caller?: ResultSink, attempt = attemptOf(this.delivery)): void {
    if (this.state === 'held') this.#settle(this.#toDeadLetter(error, attempt), caller);
    else this.#answerLate(caller);
  }

  extend(ms: number, caller: ResultSink): void {
    if (this.state === 'lost') caller.fail(leaseLost(this.manager.queue));
    else if (this.state === 'held') this.manager.extend(this, ms, caller);
    else caller.succeed(undefined);
  }

  /** Asks the broker whether it is still ours, and rejects with `LEASE_LOST` if not. */
  async assertHeld(): Promise<void> {
    if (this.sent || this.state === 'lost') throw leaseLost(this.manager.queue);
    await new Promise((succeed, fail) => this.manager.renew(this, { succeed, fail }));
  }

  /** Ends a failed attempt by the retry policy. */
  failAttempt(error: Error): void {
    if (this.inTransaction && this.state === 'held') this.#lateFailure = error;
    else if (this.inTransaction && this.state === 'lost' && !this.#abortReason) this.manager.runtime.events.report(error);
    if (this.state === 'held') this.#settle(this.#afterFailure(error), undefined);
  }

  /** A send that its acknowledgement waited for has failed. Returns the disposition to send in its place. */
  refuseAck(error: NoticesError, blamed: boolean): Disposition {
    this.#failure = error;
    for (const caller of this.#callers?.splice(0) ?? []) caller.fail(error);
    return blamed ? this.#afterFailure(error) : { kind: 'release', delivery: this.delivery };
  }

  /** Hands it back with no attempt spent. */
  release(): void {
    if (this.state !== 'held') return;
    this.#settle({ kind: 'release', delivery: this.delivery }, undefined);
    this.state = 'lost';
  }

  /** Its queue was deleted. Any later disposition could bring it back as a copy, and with none a broker that pushes would wait. */
  drop(reason: NoticesError): void {
    if (this.#overdue) this.state = 'held';
    this.#overdue = undefined;
    if (this.state !== 'held') return;
    this.dropped = true;
    this.ack();
    this.state = 'lost';
    this.abort(reason);
  }

  /** If user code still has the message `inUse`, what had to wait for it goes on waiting, for one more lease at most. */
  timeOut(error: NoticesError, inUse: boolean): void {
    if (this.state === 'held') {
      this.state = 'lost';
      const cancel =
        inUse && this.#holdsOthersBack ? this.manager.runtime.clock.after(this.leaseMs, () => this.endOverdue(), false) : undefined;
      this.#overdue = { error, cancel };
      if (!cancel) this.endOverdue();
    }
    this.abort(error);
  }

  /** Whether it timed out, and its disposition waits for the handler to end. */
  get isOverdue(): boolean {
    return this.#overdue !== undefined;
  }

  endOverdue(): void {
    if (!this.#overdue) return;
    const { error, cancel } = this.#overdue;
    this.#overdue = undefined;
    cancel?.();
    this.state = 'held';
    this.failAttempt(error);
    this.state = 'lost';
  }

  /** Makes it a dead letter if crashes have spent its attempts. */
  rejectIfPoisoned(): boolean {
    const error = this.policy.poisoned(this.delivery);
    if (error) this.deadLetter(error, undefined, attemptOf(this.delivery) - 1);
    return error !== undefined;
  }

  /** Makes it a dead letter if its time to live is over. */
  expire(): boolean {
    const expiresAt = expiryOf(this.delivery);
    if (expiresAt === undefined) return false;
    const { createdAt, lastError } = this.delivery;
    const { brokerClock, broker } = this.manager.runtime;
    const now = brokerClock.now();
    if (now < expiresAt) return false;
    let text = `The message expired (ttlMs) ${now - expiresAt} ms before it could be handled.`;
    if (lastError) text += ` Its last attempt failed: ${lastError.message}`;
    else if (!brokerClock.known && !broker.local)
      text += ` If it did not wait ${now - createdAt} ms, the cause is clock skew: its sender's clock is behind this machine's.`;
    this.deadLetter(new NoticesError('TIMED_OUT', text, { cause: lastError }));
    return true;
  }

  /** The broker says that it is no longer ours. */
  lose(error: NoticesError): void {
    if (this.state !== 'held') return;
    this.state = 'lost';
    this.manager.forget(this);
    if (!this.execution) return;
    this.execution.dispositionSent();
    this.execution.settled();
    if (this.inTransaction) return this.features?.settled(true);
    this.manager.runtime.events.report(error);
    this.abort(error);
  }

  callFeature(method: FeatureMethod, args: unknown[]): unknown {
    return this.manager.callFeature(this, method, args);
  }

  /** It gets another disposition than was asked for, so the event for that would be untrue. */
  dropEvent(): void {
    this.#emitEvent = undefined;
  }

  succeed(): void {
    this.#confirm(false);
  }

  /** Whether it has a key, a place under the queue's `concurrency`, or is a tick that the next must not overlap. */
  get #holdsOthersBack(): boolean {
    const { delivery, execution } = this;
    return delivery.key !== undefined || execution?.leases[0]!.releaseSlot !== undefined || extraOf(delivery)?.schedule !== undefined;
  }

  #confirm(committed: boolean): void {
    this.features?.settled(committed);
    if (this.state === 'settling') this.state = 'settled';
    this.manager.forget(this);
    if (this.#callers) for (const caller of this.#callers) caller.succeed(undefined);
    this.#emitEvent?.();
  }

  fail(error: NoticesError): void {
    if (this.inTransaction && error.code === 'LEASE_LOST') {
      // The transaction was committed, or is still open and has the message locked.
      if (this.#lateFailure) this.manager.runtime.events.report(this.#lateFailure);
      this.#emitEvent = undefined;
      return this.#confirm(true);
    }
    // What was being handed back goes back by itself.
    const matters = this.state === 'settling';
    if (matters) this.state = 'settled';
    this.#failure = error;
    this.manager.forget(this);
    if (error.code === 'LEASE_LOST' && matters) this.manager.lostLease = true;
    if (error.code === 'LEASE_LOST') this.abort(error);
    else if (error.code === 'UNAVAILABLE' && matters) this.manager.giveUp(this.delivery);
    if (this.#callers?.length) for (const caller of this.#callers) caller.fail(error);
    else if (matters) this.manager.runtime.events.report(error);
  }

  #toDeadLetter(error: Error, attempt: number): Disposition {
    const { events, brokerClock } = this.manager.runtime;
    this.error ??= error;
    this.#emitEvent = () => events.dead({ message: this.message, error });
    return { kind: 'deadLetter', delivery: this.delivery, failure: { attempt, diedAt: brokerClock.now(), error: storedError(error) } };
  }

  #afterFailure(error: Error): Disposition {
    const { delivery, manager } = this;
    const { events, brokerClock } = manager.runtime;
    this.error = error;
    const attempt = attemptOf(delivery);
    const delayMs = this.policy.delayMs(attempt, error, events.report);
    if (delayMs === undefined) return this.#toDeadLetter(error, attempt);
    const expiresAt = expiryOf(delivery) ?? Infinity;
    if (brokerClock.now() + delayMs >= expiresAt) {
      const text = `The message expires (ttlMs) before its next attempt. Its last attempt failed: ${reasonOf(error)}`;
      return this.#toDeadLetter(new NoticesError('TIMED_OUT', text, { cause: error }), attempt);
    }
    this.#emitEvent = () => events.emit('retry', { message: this.message, error, delayMs });
    return {
      kind: 'retry',
      delivery,
      delayMs,
      failures: delivery.failures + 1,
      error: expiresAt === Infinity ? undefined : shortError(error),
    };
  }

  #settle(disposition: Disposition, caller: ResultSink | undefined): void {
    if (this.state !== 'held') return this.#answerLate(caller);
    if (caller) this.#callers = [caller];
    this.state = 'settling';
    this.manager.submit(this, disposition, caller !== undefined);
    this.execution?.settled();
  }

  /** For a caller who comes after the disposition was given, or the lease was lost. */
  #answerLate(caller: ResultSink | undefined): void {
    this.endOverdue();
    if (!caller) return;
    if (this.state === 'lost') caller.fail(this.#abortReason?.code === 'LEASE_LOST' ? this.#abortReason : leaseLost(this.manager.queue));
    else if (this.#failure) caller.fail(this.#failure);
    else if (this.state === 'settled') caller.succeed(undefined);
    else (this.#callers ??= []).push(caller);
  }
}
