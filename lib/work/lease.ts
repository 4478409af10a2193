import { extraOf } from '../message/extra.js';
import { leaseLost, NoticesError, type Delivery, type Disposition, type Envelope } from '../pipe/index.js';
import type { ResultSink } from '../runtime/reporting-promise.js';
import { afterFailure, expiryError, toDeadLetter, type Ending } from './endings.js';
import type { FeatureMethod, LeaseFeatures, LeaseOwner, LeaseUser } from './lease-parts.js';
import { LeasedMessage } from './message.js';
import { attemptOf, type RetryPolicy } from './retry-policy.js';
import type { TransactionalAck } from './transactional-ack.js';

/**
 * held ──▶ stopping ──▶ overdue ──▶ preparing ◀──▶ sent ──▶ ended
 *
 * - `held`: it has no disposition. Most leases go from here straight to `preparing`.
 * - `stopping`: its attempt has ended, and its disposition waits for the steps that still run.
 * - `overdue`: it timed out, and its disposition waits for the handler to end.
 * - `preparing`: its disposition waits for the handler's sends or for the store. A conflict in the store brings it back here.
 * - `sent`: its disposition has left for the broker. It is renewed until then.
 * - `ended`: the broker has answered. Any state leads here when the broker says that the lease is lost.
 */
export type LeaseState = 'held' | 'stopping' | 'overdue' | 'preparing' | 'sent' | 'ended';

/** One delivery while this process holds it. It gets one disposition, and whoever asks hears how that went. */
export class Lease implements ResultSink {
  setIndex = -1;
  state: LeaseState = 'held';
  /** It was taken from user code by a timeout, closing or another worker, so user code can no longer settle it. */
  revoked = false;
  /** What user code sees: the delivery, or for a debounced message the same with its last call's content. */
  envelope: Envelope;
  payload: unknown;
  /** Set once user code has the message. */
  execution: LeaseUser | undefined;
  /** Set once user code has acknowledged it in a transaction. */
  transaction: TransactionalAck | undefined;
  features: LeaseFeatures | undefined;
  /** A message with steps does not expire, and may have to be undone. `undefined` until the store has been asked. */
  hasSteps: boolean | undefined;
  /** For a handler in a thread: resolves after a turn of that thread's event loop. */
  nextTurn: (() => Promise<void>) | undefined;
  leaseMs: number;
  policy: RetryPolicy;
  /** Until when `extend` promised to keep it. */
  extendedTo = 0;
  /** What the handler returned, or why the attempt failed. */
  result: unknown;
  error: Error | undefined;
  /** Gives back its place under the queue's `concurrency`. */
  releaseSlot: (() => void) | undefined;

  readonly manager: LeaseOwner<Lease>;
  readonly delivery: Delivery;
  readonly takenAt: number;
  #message: LeasedMessage | undefined;
  #callers: ResultSink[] | undefined;
  #ending: Ending | undefined;
  #controller: AbortController | undefined;
  #abortReason: NoticesError | undefined;
  /** Why user code's disposition did not go through. */
  #failure: NoticesError | undefined;
  /** Ends the wait of the state `stopping`, or cancels the timer of `overdue`. */
  #stopWaiting: (() => void) | undefined;

  constructor(manager: LeaseOwner<Lease>, delivery: Delivery, policy: RetryPolicy, takenAt: number) {
    this.policy = policy;
    this.manager = manager;
    this.delivery = delivery;
    this.takenAt = takenAt;
    this.leaseMs = manager.leaseMs;
    this.envelope = delivery;
    this.hasSteps = (delivery.redelivered !== false || extraOf(delivery)?.debounce) && manager.hasStore ? undefined : false;
  }

  /** Whether steps may still be saved. */
  get isHeld(): boolean {
    return this.state === 'held' || this.state === 'stopping';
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

  callFeature(method: FeatureMethod, args: unknown[]): unknown {
    return this.manager.callFeature(this, method, args);
  }

  // What user code, or the worker for it, asks.

  ack(caller?: ResultSink): void {
    // Steps that still run will have to be undone.
    if (this.features?.isCutShort && !this.transaction)
      return this.#afterSteps(caller, false, () => ({ disposition: { kind: 'ack', delivery: this.delivery } }));
    if (!this.transaction)
      return this.state === 'held' ? this.#submit({ kind: 'ack', delivery: this.delivery }, caller) : this.#answerLate(caller);
    this.endTransaction();
    caller?.succeed(undefined);
  }

  ackInTransaction(transaction: object, caller: ResultSink): void {
    // Success lets the caller commit its writes, so only the broker may say so. A transaction that is tried again asks it again.
    if (this.revoked || (this.state !== 'held' && !this.transaction)) return caller.fail(leaseLost(this.manager.queue));
    (this.transaction ?? (this.callFeature('transaction', []) as TransactionalAck)).run(transaction, caller);
  }

  /** After an acknowledgement in a transaction, the message is gone unless that was rolled back. If it was, this fails the attempt. */
  endTransaction(): void {
    if (this.transaction && this.state === 'held')
      this.#end(afterFailure(this, new NoticesError('REFUSED', 'The transaction that acknowledged it was rolled back.')));
  }

  postpone(delayMs: number, caller?: ResultSink): void {
    const { delivery } = this;
    this.#afterSteps(caller, false, () => ({
      disposition: { kind: 'retry', delivery, delayMs, failures: delivery.failures, error: delivery.lastError },
    }));
  }

  retry(delayMs: number, caller?: ResultSink): void {
    const { delivery } = this;
    this.#afterSteps(caller, false, () => ({
      disposition: { kind: 'retry', delivery, delayMs, failures: delivery.failures + 1, error: delivery.lastError },
    }));
  }

  deadLetter(error: Error, caller?: ResultSink, attempt = attemptOf(this.delivery)): void {
    this.#afterSteps(caller, true, () => toDeadLetter(this, error, attempt));
  }

  extend(ms: number, caller: ResultSink): void {
    if (this.revoked) caller.fail(leaseLost(this.manager.queue));
    else if (this.isHeld) this.manager.extend(this, ms, caller);
    else caller.succeed(undefined);
  }

  /** Ends a failed attempt by the retry policy. */
  failAttempt(error: Error): void {
    if (this.transaction && this.state === 'held') this.transaction.laterFailure = error;
    else if (this.transaction && this.revoked && !this.#abortReason) this.manager.runtime.events.report(error, this);
    if (this.state !== 'held') return;
    if (this.features?.isFinalFailure(error)) this.deadLetter(error);
    else this.#afterSteps(undefined, attemptOf(this.delivery) >= this.policy.attempts, () => afterFailure(this, error));
  }

  // What the library does in user code's place.

  /** Makes it a dead letter if crashes have spent its attempts. */
  rejectIfPoisoned(): boolean {
    const error = this.hasSteps === undefined ? undefined : this.policy.poisoned(this.delivery);
    if (error) this.deadLetter(error, undefined, attemptOf(this.delivery) - 1);
    return error !== undefined;
  }

  /** Makes it a dead letter if its time to live is over. */
  expire(): boolean {
    const error = expiryError(this);
    if (error) this.deadLetter(error);
    return error !== undefined;
  }

  /** Hands it back with no attempt spent. Only a message whose handler has not been called may be given `holdKeyMs`. */
  release(holdKeyMs?: number, caller?: ResultSink): void {
    if (!this.isHeld) return;
    this.revoked = true;
    this.#submit({ kind: 'release', delivery: this.delivery, unstarted: !this.execution || holdKeyMs !== undefined, holdKeyMs }, caller);
  }

  /** Hands it back, and tells user code why. */
  giveBack(reason: NoticesError): void {
    if (!this.isHeld) return;
    this.release();
    this.abort(reason);
  }

  /** Its queue was deleted. Any later disposition could bring it back as a copy, and with none a broker that pushes would wait. */
  drop(reason: NoticesError): void {
    if (!this.isHeld && this.state !== 'overdue') return;
    [this.state, this.revoked] = ['preparing', true];
    this.#stopWaiting?.();
    this.manager.discard(this);
    this.execution?.settled();
    this.abort(reason);
  }

  /** If user code still has the message `inUse`, what had to wait for it goes on waiting, for one more lease at most. */
  timeOut(error: NoticesError, inUse: boolean): void {
    // An attempt that has ended keeps its outcome, and only stops waiting for its steps.
    if (this.state === 'stopping') this.#stopWaiting!();
    if (this.state === 'held') {
      [this.state, this.revoked, this.error] = ['overdue', true, error];
      if (inUse && this.#holdsOthersBack)
        this.#stopWaiting = this.manager.runtime.clock.after(this.leaseMs, () => this.endOverdue(), false);
      else this.endOverdue();
    }
    this.abort(error);
  }

  endOverdue(): void {
    if (this.state !== 'overdue') return;
    this.#stopWaiting?.();
    if (this.transaction) this.transaction.laterFailure = this.error;
    this.#end(afterFailure(this, this.error!));
  }

  /** A send that its acknowledgement waited for has failed, so the attempt has. Returns the disposition to send in its place. */
  refuseAck(error: NoticesError): Disposition {
    this.#failure = error;
    for (const caller of this.#callers?.splice(0) ?? []) caller.fail(error);
    return (this.#ending = afterFailure(this, error)).disposition;
  }

  // The broker's side.

  /** The broker says that it is no longer ours. */
  lose(error: NoticesError): void {
    if (!this.isHeld) return;
    this.manager.forget(this);
    this.revoked = true;
    if (!this.execution) return;
    this.execution.settled();
    if (this.transaction) return this.features?.afterTransaction();
    if (error.code === 'LEASE_LOST') this.manager.runtime.events.report(error, this);
    this.abort(error);
  }

  /** The broker has the disposition, or with `kind` the one that features sent in its place. */
  succeed(kind?: string): void {
    this.manager.forget(this);
    if (this.#callers) for (const caller of this.#callers) caller.succeed(undefined);
    if (this.#ending && (kind ?? this.#ending.disposition.kind) === this.#ending.disposition.kind) this.#ending.announce?.();
  }

  fail(error: NoticesError): void {
    // A flush has left nothing to do.
    if (error.code === 'CANCELLED') return this.succeed('none');
    if (this.transaction && error.code === 'LEASE_LOST') {
      // The transaction was committed, or is still open and has the message locked.
      if (this.transaction.laterFailure) this.manager.runtime.events.report(this.transaction.laterFailure, this);
      this.features?.afterTransaction();
      return this.succeed('none');
    }
    this.#failure = error;
    this.manager.forget(this);
    if (error.code === 'LEASE_LOST') this.abort(error);
    // What was being handed back goes back by itself.
    if (this.revoked && !this.features) return;
    if (error.code === 'LEASE_LOST') this.manager.lostLease = true;
    else if (error.code === 'UNAVAILABLE' || this.features) this.manager.giveUp(this.delivery);
    if (this.#callers?.length) for (const caller of this.#callers) caller.fail(error);
    else if (!this.revoked) this.manager.runtime.events.report(error, this);
  }

  /** Whether it has a key or a place under the queue's `concurrency`, or is a tick or debounced message that the next must not overlap. */
  get #holdsOthersBack(): boolean {
    const { delivery, execution } = this;
    const extra = extraOf(delivery);
    return (delivery.key ?? execution?.leases[0]!.releaseSlot ?? extra?.schedule ?? extra?.debounce) !== undefined;
  }

  #end(ending: Ending, caller?: ResultSink): void {
    this.#ending = ending;
    this.#submit(ending.disposition, caller);
  }

  /** Steps that still run are finished and saved first, or the next attempt would run them again. */
  #afterSteps(caller: ResultSink | undefined, dies: boolean, ending: () => Ending): void {
    if (this.state !== 'held') return this.#answerLate(caller);
    const saving = this.features?.stopSteps(dies);
    if (!saving) return this.#end(ending(), caller);
    this.state = 'stopping';
    this.#stopWaiting = (): void => (this.state === 'stopping' ? this.#end(ending()) : undefined);
    void saving.then(this.#stopWaiting);
    // The caller may be one of those steps.
    caller?.succeed(undefined);
  }

  #submit(disposition: Disposition, caller: ResultSink | undefined): void {
    if (caller) this.#callers = [caller];
    this.state = 'preparing';
    this.manager.submit(this, disposition, caller !== undefined);
    this.execution?.settled();
  }

  /** For a caller who comes after the disposition was given, or the lease was revoked. */
  #answerLate(caller: ResultSink | undefined): void {
    // A handler goes on until it returns. After `dequeue`, only this call shows that the work has ended.
    if (this.execution?.isDequeued) this.endOverdue();
    if (!caller) return;
    if (this.revoked) caller.fail(this.#abortReason?.code === 'LEASE_LOST' ? this.#abortReason : leaseLost(this.manager.queue));
    else if (this.#failure) caller.fail(this.#failure);
    else if (this.state === 'ended') caller.succeed(undefined);
    else (this.#callers ??= []).push(caller);
  }
}
