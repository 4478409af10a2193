import type { AmqpSendOptions, QueueOptions, WorkOptions } from '../api/options.js';
import { boolean, checkOptions, invalid, positiveDuration, record, rule, wholeNumber } from '../pipe/index.js';

// QueueWorker takes options under amqplib's names. This file turns them into ours.

export interface SendMessageOptions extends QueueOptions, AmqpSendOptions {
  /** amqplib's name for `ttlMs`. */
  expiration?: number | string | undefined;
  /** Changes nothing: messages are persistent unless the pipe says otherwise. */
  persistent?: boolean | undefined;
}

export interface ConsumeOptions {
  /** RabbitMQ only: the consumer's priority. */
  priority?: number | undefined;
  /** RabbitMQ only: the consumer's AMQP arguments. */
  arguments?: object | undefined;
  /** As the worker option. */
  exclusive?: boolean | undefined;
  /** True sets `autoAck`, so that the handler need not acknowledge. */
  noAck?: boolean | undefined;
}

const string = rule('a string', (value) => typeof value === 'string');

// The pipe checks these too, but only once the worker has started, which is too late for `listen` to reject.
const ASSERT_OPTIONS = {
  arguments: record,
  autoDelete: boolean,
  deadLetterExchange: string,
  deadLetterRoutingKey: string,
  durable: boolean,
  expires: wholeNumber,
  maxLength: wholeNumber,
  maxPriority: wholeNumber,
  messageTtl: wholeNumber,
  overflow: string,
  queueMode: string,
};
const CONSUME_OPTIONS = { priority: rule('an integer', Number.isSafeInteger), arguments: record, exclusive: boolean, noAck: boolean };

/** `undefined` when nothing is set, since only RabbitMQ takes the `amqp` option. */
function merged<T extends object>(base: T | undefined, over: T | undefined): T | undefined {
  const entries = [base, over].flatMap((options) => Object.entries(options ?? {})).filter(([, value]) => value !== undefined);
  return entries.length > 0 ? (Object.fromEntries(entries) as T) : undefined;
}

/** `declare` and `consume` may each be a function of the queue's name. */
function layered(base: object | undefined, over: object | undefined): object | undefined {
  if (!merged(over, undefined)) return base;
  return typeof base === 'function' ? (queue: string): object | undefined => merged(base(queue), over) : merged(base, over);
}

export function toQueueOptions(options: SendMessageOptions | undefined): QueueOptions | undefined {
  if (options === undefined) return undefined;
  record(options, 'The options of sendMessage');
  const { priority, correlationId, replyTo, type, appId, expiration, persistent, ...own } = options;
  if (persistent !== undefined) boolean(persistent, 'persistent');
  if (own.amqp !== undefined) record(own.amqp, 'amqp');
  if (expiration !== undefined) {
    if (own.ttlMs !== undefined) throw invalid('expiration', 'left out when ttlMs is given', expiration);
    own.ttlMs = (typeof expiration === 'string' && /^\d+$/.test(expiration) ? Number(expiration) : expiration) as number;
    positiveDuration(own.ttlMs, 'expiration');
  }
  return { ...own, amqp: merged(own.amqp, { priority, correlationId, replyTo, type, appId }) };
}

/** What `listen` is given goes over the constructor's options. */
export function toWorkOptions(base: WorkOptions | undefined, declare: object | undefined, given: ConsumeOptions | undefined): WorkOptions {
  if (base !== undefined) record(base, 'The worker options');
  if (base?.amqp !== undefined) record(base.amqp, 'amqp');
  checkOptions(declare, ASSERT_OPTIONS, "listen's assertOpts");
  checkOptions(given, CONSUME_OPTIONS, "listen's consumeOpts");
  const { exclusive = base?.exclusive, noAck, ...consume } = given ?? {};
  const amqp = merged(base?.amqp, { declare: layered(base?.amqp?.declare, declare), consume: layered(base?.amqp?.consume, consume) });
  return { ...base, exclusive, amqp, ...(noAck && { autoAck: true }) };
}
