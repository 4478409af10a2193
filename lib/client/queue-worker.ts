import type { Notices } from '../api/instance.js';
import type { Message } from '../api/messages.js';
import type { NoticesOptions, StopOptions, WorkOptions } from '../api/options.js';
import type { Worker } from '../api/running.js';
import { copyBytes, isBytes } from '../message/normalizer.js';
import { isThenable, NoticesError, reasonOf, show, toBytes } from '../pipe/index.js';
import { closedError } from '../runtime/connection-manager.js';
import { attempt, type ReportingPromise } from '../runtime/reporting-promise.js';
import { noteSend } from '../send/handler-sends.js';
import { toError } from '../work/retry-policy.js';
import { toQueueOptions, toWorkOptions, type ConsumeOptions, type SendMessageOptions } from './amqp-options.js';
import { runtimeOf, createNotices } from './create-notices.js';

function notSerialized(cause: unknown): never {
  throw new NoticesError('INVALID_PAYLOAD', `serializeMessage threw: ${reasonOf(cause)}`, { cause, mayBeStored: false });
}

/** As a Buffer, since a string payload would be quoted as JSON. */
function bodyOf(serialized: unknown): Uint8Array {
  if (typeof serialized === 'string') return copyBytes(toBytes(serialized));
  if (isBytes(serialized)) return copyBytes(serialized);
  const message = `serializeMessage must return a Buffer, a Uint8Array or a string; it returned ${show(serialized)}`;
  throw new NoticesError('INVALID_PAYLOAD', message, { mayBeStored: false });
}

/** A base class over `work` and `queue`. A subclass sets `queue` and implements `messageHandler`. */
export abstract class QueueWorker<Payload = unknown> {
  /** The name of the queue to work on and send to. */
  abstract readonly queue: string;
  /** The instance that this worker uses. */
  readonly notices: Notices;
  readonly #owned: boolean;
  readonly #options: WorkOptions | undefined;
  #stopHearingErrors: (() => void) | undefined;
  #worker: Worker | undefined;
  /** The arguments of the first `listen`, as JSON. */
  #listeningWith: string | undefined;
  #disconnected: Promise<void> | undefined;

  /** An instance that is passed in stays open at `disconnect`; one made here is closed. */
  constructor(source?: Pick<Notices, 'close' | 'health'> | string | NoticesOptions, options?: WorkOptions) {
    this.#owned = !runtimeOf(source);
    this.notices = this.#owned ? createNotices(source as NoticesOptions) : (source as Notices);
    this.#options = options;
    this.#hearErrors();
    // A subclass's fields are set only after this constructor returns.
    void Promise.resolve().then(() => this.#hearErrors());
  }

  /** Handles one message. Returning acknowledges; throwing retries. */
  abstract messageHandler(message: Message<Payload>): unknown;
  /** Hears what `messageHandler` throws, and the instance's `error` events. */
  handleError?(error: Error): unknown;
  /** Runs after the last handler, while messages can still be sent. */
  beforeDisconnect?(): unknown;
  /** Turns what `sendMessage` is given into the message's body, which then travels as bytes. */
  serializeMessage?(payload: Payload): Uint8Array | string | PromiseLike<Uint8Array | string>;

  /** Resolves once connected. `listen` and `sendMessage` do not need it. */
  initialize(): Promise<void> {
    return this.#call(() => {
      if (this.#disconnected) throw closedError();
      return this.notices.ready();
    });
  }

  /**
   * Starts the worker, and resolves once connected. `assertOpts` is as the `declare` option of `RabbitMQPipe`.
   * `consumeOpts` takes `priority`, `arguments`, `exclusive` and `noAck`.
   */
  listen(assertOpts?: object, consumeOpts?: ConsumeOptions): Promise<void> {
    return this.#call(() => {
      if (this.#disconnected) throw closedError();
      if (typeof this.messageHandler !== 'function') throw this.#missing('implement messageHandler(message)');
      const options = toWorkOptions(this.#options, assertOpts, consumeOpts);
      const given = JSON.stringify([assertOpts ?? {}, consumeOpts ?? {}]);
      if (!this.#worker) {
        this.#worker = this.notices.work(this.#queueName(), (message) => this.#handle(message), options);
        this.#listeningWith = given;
      } else if ((assertOpts ?? consumeOpts) && given !== this.#listeningWith) {
        throw new NoticesError('INVALID_ARGUMENT', 'This worker is already listening, with other options. Make a second worker.');
      }
      return this.notices.ready();
    });
  }

  /** Queues a message, and resolves with its id. It takes the options of `queue`, and AMQP properties such as `correlationId`. */
  sendMessage(payload: Payload, sendOpts?: SendMessageOptions): Promise<string> {
    let direct: Promise<string> | undefined;
    const call = this.#call(() => (direct = this.#send(payload, sendOpts)));
    // A send that has not reached `queue` must also hold back, or fail, the acknowledgement of the handler that made it.
    if (call !== direct) noteSend(call as ReportingPromise<unknown>);
    return call;
  }

  /** Stops the worker, runs `beforeDisconnect`, and closes an instance that it made. Option: `timeoutMs`. */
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

  #send(payload: Payload, sendOpts: SendMessageOptions | undefined): Promise<string> {
    const [queue, options] = [this.#queueName(), toQueueOptions(sendOpts)];
    if (!this.serializeMessage) return this.notices.queue(queue, payload, options);
    const send = (serialized: unknown): Promise<string> => this.notices.queue(queue, bodyOf(serialized), options);
    let serialized;
    try {
      serialized = this.serializeMessage(payload);
    } catch (thrown) {
      notSerialized(thrown);
    }
    if (!isThenable(serialized)) return send(serialized);
    // Counted as a handler, so that closing waits for it.
    const sent = Promise.resolve(serialized).then(send, notSerialized);
    runtimeOf(this.notices)!.handlers.track(sent);
    return sent;
  }

  async #handle(message: Message<Payload>): Promise<unknown> {
    try {
      return await this.messageHandler(message);
    } catch (thrown) {
      await this.#call(async () => this.handleError?.(toError(thrown))).catch(runtimeOf(this.notices)!.events.report);
      throw thrown;
    }
  }

  /** Only with a `handleError`: any listener turns off the warning that an unheard error gives. */
  #hearErrors(): void {
    if (!this.handleError || this.#disconnected) return;
    this.#stopHearingErrors ??= this.notices.on('error', (error) => this.handleError!(error));
  }

  #call<T>(action: () => Promise<T>): Promise<T> {
    this.#hearErrors();
    return attempt(runtimeOf(this.notices)!.events, action);
  }

  #queueName(): string {
    if (this.queue === undefined) throw this.#missing("set queue, as in queue = 'invoices'");
    return this.queue;
  }

  #missing(what: string): NoticesError {
    return new NoticesError('INVALID_ARGUMENT', `${this.constructor.name || 'A QueueWorker'} must ${what}`);
  }
}
