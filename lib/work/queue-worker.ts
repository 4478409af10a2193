import type { Notices } from '../api/instance.js';
import type { Message } from '../api/messages.js';
import type { NoticesOptions, QueueOptions, StopOptions, WorkOptions } from '../api/options.js';
import type { Worker } from '../api/running.js';
import { attempt } from '../calls/call.js';
import { closedError } from '../calls/link.js';
import { contextOf, createNotices } from '../notices.js';
import { NoticesError } from '../pipe/index.js';
import { toError } from './retry.js';

/** A base class over `work` and `queue`. A subclass sets `queue` and implements `messageHandler`. */
export abstract class QueueWorker<Payload = unknown> {
  abstract readonly queue: string;
  readonly notices: Notices;
  readonly #owned: boolean;
  readonly #options: WorkOptions | undefined;
  readonly #stopHearingErrors: (() => void) | undefined;
  #worker: Worker | undefined;
  #disconnected: Promise<void> | undefined;

  /** An instance that is passed in stays open at `disconnect`; one made here is closed. */
  constructor(source?: Pick<Notices, 'close' | 'health'> | string | NoticesOptions, options?: WorkOptions) {
    this.#owned = !contextOf(source);
    this.notices = this.#owned ? createNotices(source as NoticesOptions) : (source as Notices);
    this.#options = options;
    if (this.handleError) this.#stopHearingErrors = this.notices.on('error', (error) => this.handleError!(error));
  }

  /** Returning acknowledges; throwing retries. */
  abstract messageHandler(message: Message<Payload>): unknown;
  /** Hears what `messageHandler` throws, and the instance's `error` events. */
  handleError?(error: Error): unknown;
  /** Runs after the last handler, while messages can still be sent. */
  beforeDisconnect?(): unknown;

  /** Starts the worker, and resolves once connected. */
  listen(): Promise<void> {
    return this.#call(() => {
      if (this.#disconnected) throw closedError();
      if (typeof this.messageHandler !== 'function') throw this.#missing('implement messageHandler(message)');
      this.#worker ??= this.notices.work(this.#queueName(), (message) => this.#handle(message), this.#options);
      return this.notices.ready();
    });
  }

  sendMessage(payload: Payload, options?: QueueOptions): Promise<string> {
    return this.#call(() => this.notices.queue(this.#queueName(), payload, options));
  }

  disconnect(options?: StopOptions): Promise<void> {
    this.#disconnected ??= this.#call(async () => {
      try {
        await this.#worker?.stop(options);
        await this.beforeDisconnect?.();
      } finally {
        if (this.#owned) await this.notices.close(options);
        this.#stopHearingErrors?.();
      }
    });
    return this.#disconnected;
  }

  async #handle(message: Message<Payload>): Promise<void> {
    try {
      await this.messageHandler(message);
    } catch (thrown) {
      await this.#call(async () => this.handleError?.(toError(thrown))).catch(contextOf(this.notices)!.events.report);
      throw thrown;
    }
  }

  #call<T>(action: () => Promise<T>): Promise<T> {
    return attempt(contextOf(this.notices)!.events.report, action);
  }

  #queueName(): string {
    if (this.queue === undefined) throw this.#missing("set queue, as in queue = 'invoices'");
    return this.queue;
  }

  #missing(what: string): NoticesError {
    return new NoticesError('INVALID_ARGUMENT', `${this.constructor.name || 'A QueueWorker'} must ${what}`);
  }
}
