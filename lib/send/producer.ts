import type { QueueOptions } from '../api/options.js';
import type { Sending } from '../api/running.js';
import type { RawPayload } from '../message/codec.js';
import { addExtra } from '../message/extra.js';
import { copyHeaders } from '../message/headers.js';
import { validate } from '../message/schemas.js';
import { asNoticesError, exceeds, NoticesError, show, type Outgoing } from '../pipe/index.js';
import { Latch } from '../runtime/latch.js';
import { ReportingPromise, type Answer, type ResultSink } from '../runtime/reporting-promise.js';
import type { Runtime } from '../runtime/runtime.js';
import { explain, SEND_OVERHEAD_BYTES, tooLarge } from '../runtime/send-buffer.js';
import { checkBulkFits } from './bulk-check.js';
import { BulkItem, BulkResult } from './bulk-result.js';
import { noteSend } from './handler-sends.js';
import { checkMany, checkSend, ROUTE, SHOVELLED, type Encoded, type Kind, type Options, type Route } from './options.js';
import type { TransactionalSender } from './transactional-sender.js';

const DEDUPE_MS = 5 * 60_000;
// The promises and closures that middleware, or an asynchronous schema, adds to a pending send.
const LAYER_BYTES = 1500;

/** A new UUID is a chain of small strings, some 400 bytes in all. Reading a character joins them, as sending it would anyway. */
function flatten(id: string): string {
  id.charCodeAt(0);
  return id;
}

/** Another program's id may be more than every broker can carry. */
const portableId = (id: string): string | undefined => (exceeds(id, 200) || /[\p{Cc}\p{Cs}]/u.test(id) ? undefined : id);

/** What a send asks of the features above this folder. */
interface SendFeatures {
  /** Makes the route of a tracked or debounced message. */
  route(options: QueueOptions): Route;
  readonly transactional: TransactionalSender;
}

/** Turns calls into outgoing messages: checks, middleware, schemas and encoding. */
export class Producer {
  readonly #features: (what: string) => SendFeatures;
  readonly #runtime: Runtime;
  readonly #wrapped: () => ((sending: Sending) => Promise<string | undefined>) | undefined;
  #transactional: TransactionalSender | undefined;

  constructor(runtime: Runtime, features: (what: string) => SendFeatures) {
    this.#features = features;
    this.#runtime = runtime;
    this.#wrapped = runtime.middleware.around('send', (sending) => {
      const { kind, name, payload, ...options } = sending;
      const sent = new Promise((succeed, fail) => {
        checkSend(kind, name, options);
        this.#submit(kind, name, payload, options, runtime.brokerClock.now(), { succeed, fail });
        this.#transactional?.flush();
      });
      runtime.passedOn.track(sent);
      return sent;
    });
  }

  send(kind: Kind, name: string, payload: unknown, options: Options | undefined): ReportingPromise<string | undefined> {
    const call = this.#newCall<string | undefined>();
    try {
      this.#runtime.assertOpen();
      checkSend(kind, name, options);
      this.#route(kind, name, payload, options, this.#runtime.brokerClock.now(), call);
      this.#transactional?.flush();
    } catch (thrown) {
      call.fail(explain(asNoticesError(thrown), false));
    }
    return call;
  }

  queueMany(name: string, payloads: readonly unknown[], options: QueueOptions | undefined): ReportingPromise<string[]> {
    const call = this.#newCall<string[]>();
    let encoded: (RawPayload | undefined)[];
    try {
      this.#runtime.assertOpen();
      checkMany(name, payloads, options);
      const room = options?.transaction ? Infinity : this.#runtime.sends.roomForBulk;
      encoded = checkBulkFits(payloads, this.#runtime.codec, this.#bulkOverhead(name, options), room);
    } catch (thrown) {
      call.fail(explain(asNoticesError(thrown), false));
      return call;
    }
    const result = new BulkResult(call, payloads.length);
    const now = this.#runtime.brokerClock.now();
    for (let index = 0; index < payloads.length; index++)
      this.#route('queue', name, payloads[index], options, now, new BulkItem(result, index), encoded[index]);
    this.#transactional?.flush();
    return call;
  }

  /** Checks and encodes a message as `queue` does, with no middleware, and does not send it. */
  encode(queue: string, payload: unknown, options: QueueOptions): Promise<Outgoing> {
    return new Promise((resolve, fail) => {
      const route: Route = async ({ message, checked }) => {
        await checked;
        resolve(message);
        return message.id;
      };
      this.#submit('queue', queue, payload, { ...options, [ROUTE]: route }, this.#runtime.brokerClock.now(), { succeed: () => {}, fail });
    });
  }

  /** Sends a message that the library itself has encoded. */
  post(message: Outgoing, ready?: Promise<unknown>): Promise<Answer> {
    const { maxMessageBytes } = this.#runtime.limits;
    if (exceeds(message.body, maxMessageBytes)) throw tooLarge(maxMessageBytes, 'the maxMessageBytes of this instance');
    return new Promise((succeed, fail) => this.#post(message, SEND_OVERHEAD_BYTES + LAYER_BYTES, { succeed, fail }, ready, undefined));
  }

  get #inTransaction(): TransactionalSender {
    return (this.#transactional ??= this.#features('transaction').transactional);
  }

  #post(item: Outgoing, overhead: number, sink: ResultSink<Answer>, ready: Promise<unknown> | undefined, within: object | undefined): void {
    if (within) return this.#inTransaction.add(within, { item, sink, checked: ready });
    const { sequencer } = this.#runtime;
    const latch = item.queue === undefined ? sequencer.broadcastLatch(item.channel!) : sequencer.queueLatch(item.queue);
    // A message that is not ready keeps its place in the order.
    this.#runtime.sends.post(item, overhead, sink, ready ? new Latch(Promise.all([ready, latch?.opened])) : latch);
  }

  /** A schema may await a call about its own queue or channel, while that call waits for this send. The timeout ends that deadlock. */
  #withTimeout(checked: Promise<unknown>, name: string): Promise<unknown> {
    const { timeoutMs } = this.#runtime.broker;
    return new Promise((resolve, reject) => {
      const text = `The schema for ${show(name)} took over sendTimeoutMs (${timeoutMs}). It must not await a call about that same name`;
      const cancel = this.#runtime.clock.after(timeoutMs, () => reject(new NoticesError('TIMED_OUT', text)));
      void checked.then(resolve, reject).finally(cancel);
    });
  }

  #newCall<T>(): ReportingPromise<T> {
    const call = new ReportingPromise<T>(this.#runtime.events);
    noteSend(call as ReportingPromise<unknown>);
    return call;
  }

  /** The memory that a pending send takes beside its body. */
  #overhead(options: Options | undefined, headerBytes = 0, asyncSchema = false): number {
    const labels = options ? 2 * ((options.key?.length ?? 0) + (options.dedupeId?.length ?? 0)) : 0;
    const layers = (this.#wrapped() ? 1 : 0) + (asyncSchema ? 1 : 0);
    return SEND_OVERHEAD_BYTES + headerBytes + labels + layers * LAYER_BYTES;
  }

  /** Whether a schema is asynchronous shows only when it runs, so any schema counts as that. */
  #bulkOverhead(name: string, options: Options | undefined): number {
    const headerBytes = options?.headers && copyHeaders(options.headers, false)?.memory;
    return this.#overhead(options, headerBytes, this.#runtime.schemas.queues?.has(name));
  }

  #route(
    kind: Kind,
    name: string,
    payload: unknown,
    options: Options | undefined,
    now: number,
    sink: ResultSink,
    encoded?: RawPayload,
  ): void {
    const wrapped = this.#wrapped();
    if (!wrapped) return this.#submit(kind, name, payload, options, now, sink, encoded);
    const sending = Object.assign({}, options, { kind, name, payload, headers: { ...options?.headers } });
    const sent = (options?.transaction ? this.#inTransaction.through(wrapped, sending) : wrapped(sending)).then(
      (id) => sink.succeed(id),
      (thrown: unknown) => sink.fail(asNoticesError(thrown)),
    );
    this.#runtime.sending.track(sent);
  }

  #submit(
    kind: Kind,
    name: string,
    payload: unknown,
    options: Options | undefined,
    now: number,
    sink: ResultSink,
    encoded?: RawPayload,
  ): void {
    const { codec, schemas, limits } = this.#runtime;
    const queue = kind === 'queue' ? name : undefined;
    try {
      const source = options?.[SHOVELLED];
      const copied = options?.headers && copyHeaders(options.headers, source !== undefined);
      const delayMs = Math.ceil(options?.delayMs ?? 0);
      const item: Outgoing = {
        id: queue === undefined ? '' : flatten(this.#runtime.clock.newId()),
        keptId: source?.id === undefined ? options?.id : portableId(source.id),
        createdAt: now,
        expiresAt: options?.ttlMs === undefined ? undefined : now + Math.ceil(options.ttlMs),
        contentType: '',
        body: '',
        value: undefined,
        headers: copied?.headers,
        key: options?.key,
        priority: options?.priority || undefined,
        channel: queue === undefined ? name : source?.channel,
        queue,
        delayMs,
        dedupe:
          options?.dedupeId === undefined ? undefined : { id: options.dedupeId, ms: Math.ceil(options.dedupeMs ?? delayMs + DEDUPE_MS) },
        mandatory: options?.mandatory === true,
        amqp: options?.amqp && { ...options.amqp },
      };
      if (source?.extra) addExtra(item, source.extra);
      codec.encode(encoded ?? payload, item);
      if (exceeds(item.body, limits.maxMessageBytes)) throw tooLarge(limits.maxMessageBytes, 'the maxMessageBytes of this instance');

      const schema = (queue === undefined ? schemas.channels : schemas.queues)?.get(name);
      const result = schema && validate(schema, payload);
      const checked = result instanceof Promise ? this.#withTimeout(result, name) : undefined;
      const overhead = this.#overhead(options, copied?.memory, checked !== undefined);
      const within = options?.transaction && this.#inTransaction.target(options);
      const feature = options?.debounce ? 'debounce' : (options?.tags !== undefined || (options?.track ?? options?.id)) && 'track';
      const route = options?.[ROUTE] ?? (feature && this.#features(feature).route(options!));
      if (!route) return this.#post(item, overhead, sink, checked, within);

      const post: Encoded['post'] = (ready) =>
        new Promise((succeed, fail) => {
          try {
            this.#post(
              item,
              overhead + LAYER_BYTES,
              { succeed, fail },
              ready && checked ? Promise.all([ready, checked]) : (ready ?? checked),
              within,
            );
          } catch (thrown) {
            fail(explain(asNoticesError(thrown), false));
          }
        });
      route({ message: item, checked, transaction: within, post }).then(
        (id) => sink.succeed(id),
        (thrown: unknown) => sink.fail(asNoticesError(thrown)),
      );
    } catch (thrown) {
      sink.fail(explain(asNoticesError(thrown), false));
    }
  }
}
