import type { Receiver } from '../calls/call.js';
import { shortError, storedError } from '../message/errors.js';
import { after, leaseLost, NoticesError, reasonOf, type Delivery, type Verdict } from '../pipe/index.js';
import type { Holder } from './holder.js';
import { LeasedMessage } from './message.js';
import { attemptOf } from './retry.js';
import type { Run } from './runs.js';

/** One delivery while this process holds it. It gets one verdict, and whoever asks hears how that went. */
export class Lease implements Receiver {
  place = -1;
  payload: unknown;
  /** Set once user code has the message. */
  run: Run | undefined;
  leaseMs: number;
  /** Until when `extend` promised to keep it. */
  extendedTo = 0;
  /** `lost` covers all that ends the lease without its holder's word: a timeout, closing, another holder. */
  state: 'held' | 'settling' | 'settled' | 'lost' = 'held';
  /** Whether its verdict has left for the broker, after which it is not renewed. */
  judged = false;

  readonly holder: Holder;
  readonly delivery: Delivery;
  readonly takenAt: number;
  #message: LeasedMessage | undefined;
  #askers: Receiver[] | undefined;
  #announce: (() => void) | undefined;
  #controller: AbortController | undefined;
  #abortReason: NoticesError | undefined;
  #failure: NoticesError | undefined;
  #overdue: { error: NoticesError; cancel: (() => void) | undefined } | undefined;

  constructor(holder: Holder, delivery: Delivery, takenAt: number) {
    this.holder = holder;
    this.delivery = delivery;
    this.takenAt = takenAt;
    this.leaseMs = holder.leaseMs;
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

  ack(asker?: Receiver): void {
    this.#settle({ kind: 'ack', delivery: this.delivery }, asker);
  }

  retry(delayMs: number, asker?: Receiver): void {
    this.#settle({ kind: 'retry', delivery: this.delivery, delayMs, error: this.delivery.lastError }, asker);
  }

  bury(error: Error, asker?: Receiver, attempt = attemptOf(this.delivery)): void {
    if (this.state === 'held') this.#settle(this.#burial(error, attempt), asker);
    else this.#answerLate(asker);
  }

  /** Ends a failed attempt by the retry policy. */
  failAttempt(error: Error): void {
    if (this.state === 'held') this.#settle(this.#afterFailure(error), undefined);
  }

  /** A send that its acknowledgement waited for has failed. Returns the verdict to send in its place. */
  refuseAck(error: NoticesError, blamed: boolean): Verdict {
    this.#failure = error;
    for (const asker of this.#askers?.splice(0) ?? []) asker.fail(error);
    return blamed ? this.#afterFailure(error) : { kind: 'release', delivery: this.delivery };
  }

  /** Hands it back with no attempt spent. */
  release(): void {
    if (this.state !== 'held') return;
    this.#settle({ kind: 'release', delivery: this.delivery }, undefined);
    this.state = 'lost';
  }

  /** Its queue was deleted. Any later verdict could bring it back as a copy, and with none a broker that pushes would wait. */
  drop(reason: NoticesError): void {
    if (this.#overdue) this.state = 'held';
    this.#overdue = undefined;
    if (this.state !== 'held') return;
    this.ack();
    this.state = 'lost';
    this.abort(reason);
  }

  /** While user code is still `inUse` of a keyed message, its key stays taken, for one more lease at most. */
  timeOut(error: NoticesError, inUse: boolean): void {
    if (this.state === 'held') {
      this.state = 'lost';
      const cancel = inUse && this.delivery.key !== undefined ? after(this.leaseMs, () => this.freeKey(), false) : undefined;
      this.#overdue = { error, cancel };
      if (!cancel) this.freeKey();
    }
    this.abort(error);
  }

  /** Whether it timed out, and its verdict waits for the handler to end. */
  get holdsKey(): boolean {
    return this.#overdue !== undefined;
  }

  freeKey(): void {
    if (!this.#overdue) return;
    const { error, cancel } = this.#overdue;
    this.#overdue = undefined;
    cancel?.();
    this.state = 'held';
    this.failAttempt(error);
    this.state = 'lost';
  }

  /** Buries it if its time to live is over. */
  expire(): boolean {
    const { expiresAt, createdAt, lastError } = this.delivery;
    if (expiresAt === undefined) return false;
    const { clock, link } = this.holder.context;
    const now = clock.now();
    if (now < expiresAt) return false;
    let text = `The message expired (ttlMs) ${now - expiresAt} ms before it could be handled.`;
    if (lastError) text += ` Its last attempt failed: ${lastError.message}`;
    else if (!clock.known && !link.traits!.inProcess)
      text += ` If it did not wait ${now - createdAt} ms, the cause is clock skew: its sender's clock is behind this machine's.`;
    this.bury(new NoticesError('TIMED_OUT', text, { cause: lastError }));
    return true;
  }

  /** The broker says that it is no longer ours. */
  lose(error: NoticesError): void {
    if (this.state !== 'held') return;
    this.state = 'lost';
    this.holder.forget(this);
    if (!this.run) return;
    this.run.verdictSent();
    this.run.settled();
    this.holder.context.events.report(error);
    this.abort(error);
  }

  succeed(): void {
    if (this.state === 'settling') this.state = 'settled';
    this.holder.forget(this);
    if (this.#askers) for (const asker of this.#askers) asker.succeed(undefined);
    this.#announce?.();
  }

  fail(error: NoticesError): void {
    // What was being handed back goes back by itself.
    const matters = this.state === 'settling';
    if (matters) this.state = 'settled';
    this.#failure = error;
    this.holder.forget(this);
    if (error.code === 'LEASE_LOST') this.abort(error);
    else if (error.code === 'UNAVAILABLE' && matters) this.holder.giveUp(this.delivery);
    if (this.#askers?.length) for (const asker of this.#askers) asker.fail(error);
    else if (matters) this.holder.context.events.report(error);
  }

  #burial(error: Error, attempt: number): Verdict {
    const { events, clock } = this.holder.context;
    this.#announce = () => events.dead({ message: this.message, error });
    return { kind: 'bury', delivery: this.delivery, obituary: { attempt, diedAt: clock.now(), error: storedError(error) } };
  }

  #afterFailure(error: Error): Verdict {
    const { delivery, holder } = this;
    const { events, clock } = holder.context;
    const attempt = attemptOf(delivery);
    const delayMs = holder.policy.delayMs(attempt, error, events.report);
    if (delayMs === undefined) return this.#burial(error, attempt);
    const { expiresAt = Infinity } = delivery;
    if (clock.now() + delayMs >= expiresAt) {
      const text = `The message expires (ttlMs) before its next attempt. Its last attempt failed: ${reasonOf(error)}`;
      return this.#burial(new NoticesError('TIMED_OUT', text, { cause: error }), attempt);
    }
    this.#announce = () => events.emit('retry', { message: this.message, error, delayMs });
    return { kind: 'retry', delivery, delayMs, error: expiresAt === Infinity ? undefined : shortError(error) };
  }

  #settle(verdict: Verdict, asker: Receiver | undefined): void {
    if (this.state !== 'held') return this.#answerLate(asker);
    if (asker) this.#askers = [asker];
    this.state = 'settling';
    this.holder.judge(this, verdict, asker !== undefined);
    this.run?.settled();
  }

  /** For a caller who comes after the verdict was given, or the lease was lost. */
  #answerLate(asker: Receiver | undefined): void {
    this.freeKey();
    if (!asker) return;
    if (this.state === 'lost') asker.fail(this.#abortReason?.code === 'LEASE_LOST' ? this.#abortReason : leaseLost(this.holder.queue));
    else if (this.#failure) asker.fail(this.#failure);
    else if (this.state === 'settled') asker.succeed(undefined);
    else (this.#askers ??= []).push(asker);
  }
}
