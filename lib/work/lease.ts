import type { Receiver } from '../calls/call.js';
import { shortError, storedError } from '../message/errors.js';
import { leaseLost, NoticesError, type Delivery, type Verdict } from '../pipe/index.js';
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

  constructor(holder: Holder, delivery: Delivery, takenAt: number) {
    this.holder = holder;
    this.delivery = delivery;
    this.takenAt = takenAt;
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

  retry(delayMs: number, asker?: Receiver, cause?: Error): void {
    const { delivery } = this;
    const error = cause && delivery.expiresAt !== undefined ? shortError(cause) : delivery.lastError;
    this.#settle({ kind: 'retry', delivery, delayMs, error }, asker);
  }

  bury(error: Error, asker?: Receiver, attempt = attemptOf(this.delivery)): void {
    if (this.state === 'held') this.#announce = () => this.holder.context.events.emit('dead', { message: this.message, error });
    const obituary = { attempt, diedAt: this.holder.context.clock.now(), error: storedError(error) };
    this.#settle({ kind: 'bury', delivery: this.delivery, obituary }, asker);
  }

  /** Ends a failed attempt by the retry policy. */
  failAttempt(error: Error): void {
    if (this.state !== 'held') return;
    const { events } = this.holder.context;
    const delayMs = this.holder.policy.delayMs(attemptOf(this.delivery), error, events.report);
    if (delayMs === undefined) return this.bury(error);
    this.#announce = () => events.emit('retry', { message: this.message, error, delayMs });
    this.retry(delayMs, undefined, error);
  }

  /** Hands it back with no attempt spent. */
  release(): void {
    if (this.state !== 'held') return;
    this.#settle({ kind: 'release', delivery: this.delivery }, undefined);
    this.state = 'lost';
  }

  /** Its queue was deleted. Any later verdict could bring it back as a copy, and with none a broker that pushes would wait. */
  drop(reason: NoticesError): void {
    if (this.state !== 'held') return;
    this.ack();
    this.state = 'lost';
    this.abort(reason);
  }

  timeOut(error: NoticesError): void {
    if (this.state === 'held') {
      this.failAttempt(error);
      this.state = 'lost';
    }
    this.abort(error);
  }

  /** Buries it if its time to live is over. */
  expire(): boolean {
    const { expiresAt, lastError } = this.delivery;
    if (expiresAt === undefined) return false;
    const lateMs = this.holder.context.clock.now() - expiresAt;
    if (lateMs < 0) return false;
    const why = lastError ? ` Its last attempt failed: ${lastError.message}` : '';
    this.bury(new NoticesError('TIMED_OUT', `The message expired (ttlMs) ${lateMs} ms before it could be handled.${why}`, { cause: lastError }));
    return true;
  }

  /** The broker says that it is no longer ours. */
  lose(error: NoticesError): void {
    if (this.state !== 'held') return;
    this.state = 'lost';
    this.holder.forget(this);
    if (!this.run) return;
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
    if (this.#askers) for (const asker of this.#askers) asker.fail(error);
    else if (matters) this.holder.context.events.report(error);
  }

  #settle(verdict: Verdict, asker: Receiver | undefined): void {
    if (this.state === 'lost')
      return asker?.fail(this.#abortReason?.code === 'LEASE_LOST' ? this.#abortReason : leaseLost(this.holder.queue));
    if (this.state === 'settled') return this.#failure ? asker?.fail(this.#failure) : asker?.succeed(undefined);
    if (asker) (this.#askers ??= []).push(asker);
    if (this.state === 'settling') return;
    this.state = 'settling';
    this.holder.judge(this, verdict, asker !== undefined);
    this.run?.settled();
  }
}
