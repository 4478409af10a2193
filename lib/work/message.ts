import type { Message } from '../api/messages.js';
import { ReportingPromise, promiseOrCallback } from '../runtime/reporting-promise.js';
import { MessageView } from '../message/stored.js';
import { checkOptions, duration, leaseLost, positiveDuration } from '../pipe/index.js';
import type { Lease } from './lease.js';
import { attemptOf, toError } from './retry-policy.js';

/** What a handler, or the caller of `dequeue`, sees of a lease. */
export class LeasedMessage extends MessageView implements Message {
  readonly #lease: Lease;

  constructor(lease: Lease) {
    super(lease.manager.queue, lease.delivery, attemptOf(lease.delivery), lease.manager.runtime.codec);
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

  get signal(): AbortSignal {
    return this.#lease.signal;
  }

  override payload(): unknown {
    return this.#lease.payload === undefined ? super.payload() : this.#lease.payload;
  }

  ack(...args: unknown[]): Promise<void> {
    return this.#ask(0, args, (call) => this.#lease.ack(call));
  }

  requeue(...args: unknown[]): Promise<void> {
    return this.#ask(0, args, (call, options?: { delayMs?: number }) => {
      checkOptions(options, { delayMs: duration }, 'requeue');
      this.#lease.retry(Math.ceil(options?.delayMs ?? 0), call);
    });
  }

  reject(...args: unknown[]): Promise<void> {
    return this.#ask(0, args, (call, reason: unknown) => this.#lease.deadLetter(toError(reason ?? 'Rejected by its handler.'), call));
  }

  extend(...args: unknown[]): Promise<void> {
    return this.#ask(1, args, (call, ms: number) => {
      positiveDuration(ms, 'The time to extend by');
      const lease = this.#lease;
      if (lease.state === 'lost') throw leaseLost(this.queue);
      if (lease.state === 'held') lease.manager.extend(lease, Math.ceil(ms), call);
      else call.succeed(undefined);
    });
  }

  #ask(required: number, args: unknown[], action: (call: ReportingPromise<string | undefined>, argument: never) => void): Promise<void> {
    const { report } = this.#lease.manager.runtime.events;
    return promiseOrCallback(report, required, args, (argument) => {
      const call = new ReportingPromise<string | undefined>(report);
      action(call, argument);
      return call;
    }) as Promise<void>;
  }
}
