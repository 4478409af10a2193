import type { Message } from '../api/messages.js';
import type { Settled } from '../api/names.js';
import { MessageView } from '../message/stored.js';
import { checkOptions, duration, isRecord, isThenable, leaseLost, positiveDuration, type Delivery, type Envelope } from '../pipe/index.js';
import { ReportingPromise, promiseOrCallback, type ResultSink } from '../runtime/reporting-promise.js';
import type { Runtime } from '../runtime/runtime.js';
import type { FeatureMethod, LeaseFeatures } from './lease-parts.js';
import { attemptOf, toError } from './retry-policy.js';

/** What a message needs of its `Lease`. */
interface Lease {
  readonly manager: { readonly queue: string; readonly runtime: Runtime };
  readonly delivery: Delivery;
  readonly envelope: Envelope;
  readonly payload: unknown;
  readonly signal: AbortSignal;
  ack(caller: ResultSink): void;
  ackInTransaction(transaction: object, caller: ResultSink): void;
  postpone(delayMs: number, caller: ResultSink): void;
  retry(delayMs: number, caller: ResultSink): void;
  deadLetter(error: Error, caller: ResultSink): void;
  extend(ms: number, caller: ResultSink): void;
  release(): void;
  callFeature(method: FeatureMethod, args: unknown[]): unknown;
  result: unknown;
  nextTurn: (() => Promise<void>) | undefined;
  readonly features: Pick<LeaseFeatures, 'isUndoing' | 'wake' | 'handlerEnded' | 'stopSteps'> | undefined;
  readonly state: string;
  readonly execution: { endMiddleware: (() => void) | undefined; afterHandler: (() => void) | undefined } | undefined;
}

/** What a handler, or the caller of `dequeue`, sees of a lease. */
export class LeasedMessage extends MessageView implements Message {
  readonly #lease: Lease;

  constructor(lease: Lease) {
    super(lease.manager.queue, lease.envelope, attemptOf(lease.delivery), lease.manager.runtime.codec);
    this.#lease = lease;
  }

  /** For `shovel`: hands a message back with no attempt spent. */
  static release(message: Message): void {
    (message as LeasedMessage).#lease.release();
  }

  /** For `shovel`: the payload from before any schema. */
  static asSent(message: Message): unknown {
    return MessageView.prototype.payload.call(message);
  }

  /** For a handler in a thread. */
  static leaseOf(message: Message): Pick<Lease, 'nextTurn' | 'features' | 'execution' | 'state'> {
    return (message as LeasedMessage).#lease;
  }

  /** Calls a handler inside middleware, which may drop its result, and which must end even if the handler is suspended. */
  static handleInMiddleware(message: unknown, handler: (message: never) => unknown): unknown {
    const result = handler(message as never);
    if (!(message instanceof LeasedMessage)) return result;
    const lease = message.#lease;
    if (!isThenable(result)) return (lease.result = result);
    return new Promise((resolve, reject) => {
      const { execution } = lease;
      const inner = execution?.endMiddleware;
      if (execution) execution.endMiddleware = (): void => resolve(inner?.());
      result.then((value) => resolve((lease.result = value)), reject).then(() => lease.features?.handlerEnded(), reject);
    });
  }

  get signal(): AbortSignal {
    return this.#lease.signal;
  }

  override payload(): unknown {
    return this.#lease.payload === undefined ? super.payload() : this.#lease.payload;
  }

  ack(...args: unknown[]): Promise<void> {
    return this.#settle(0, args, (call, options?: { transaction?: object }) => {
      // A client that is passed without `{ transaction }` must not be acknowledged outside its transaction.
      if (isRecord(options)) checkOptions(options, { transaction: () => {} }, 'ack');
      if (options?.transaction === undefined) this.#lease.ack(call);
      else this.#lease.ackInTransaction(options.transaction, call);
    });
  }

  postpone(...args: unknown[]): Promise<Settled> {
    return this.#settle(1, args, (call, ms: number) => {
      duration(ms, 'The time to postpone by');
      this.#lease.postpone(Math.ceil(ms), call);
    }) as Promise<Settled>;
  }

  requeue(...args: unknown[]): Promise<Settled> {
    return this.#settle(0, args, (call, options?: { delayMs?: number }) => {
      checkOptions(options, { delayMs: duration }, 'requeue');
      this.#lease.retry(Math.ceil(options?.delayMs ?? 0), call);
    }) as Promise<Settled>;
  }

  reject(...args: unknown[]): Promise<Settled> {
    return this.#settle(0, args, (call, reason: unknown) =>
      this.#lease.deadLetter(toError(reason ?? 'Rejected by its handler.'), call),
    ) as Promise<Settled>;
  }

  extend(...args: unknown[]): Promise<void> {
    return this.#ask(1, args, (call, ms: number) => {
      positiveDuration(ms, 'The time to extend by');
      this.#lease.extend(Math.ceil(ms), call);
    });
  }

  progress(...args: unknown[]): Promise<void> {
    return this.#feature('progress', args);
  }

  log(...args: unknown[]): Promise<void> {
    return this.#feature('log', args);
  }

  waitForEvent(...args: unknown[]): Promise<never> {
    return this.#feature('waitForEvent', args);
  }

  patched(...args: unknown[]): Promise<boolean> {
    return this.#feature('patched', args);
  }

  // A step's function could not be told from a callback, so these take none.

  step(...args: unknown[]): Promise<never> {
    return this.#feature('step', args, Infinity);
  }

  sleep(...args: unknown[]): Promise<void> {
    return this.#feature('sleep', args, Infinity);
  }

  gather(...args: unknown[]): Promise<never> {
    return this.#feature('gather', args, Infinity);
  }

  #feature(method: FeatureMethod, args: unknown[], required = 1): Promise<never> {
    const lease = this.#lease;
    return promiseOrCallback(lease.manager.runtime.events, required, args, (...given) =>
      lease.callFeature(method, given),
    ) as Promise<never>;
  }

  /** As `#ask`, for what settles the message. */
  #settle(required: number, args: unknown[], action: (call: ReportingPromise<string | undefined>, argument: never) => void): Promise<void> {
    return this.#ask(required, args, (call, argument) => {
      if (!this.#lease.features?.isUndoing) action(call, argument);
      // Success would let the caller commit.
      else if (Object(argument).transaction) call.fail(leaseLost(this.queue));
      else call.succeed(undefined);
    });
  }

  #ask(required: number, args: unknown[], action: (call: ReportingPromise<string | undefined>, argument: never) => void): Promise<void> {
    const { events } = this.#lease.manager.runtime;
    return promiseOrCallback(events, required, args, (argument) => {
      const call = new ReportingPromise<string | undefined>(events);
      action(call, argument);
      return call;
    }) as Promise<void>;
  }
}
