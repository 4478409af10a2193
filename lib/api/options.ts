import type { ClockOption } from '../async/clock.js';
import type { Headers, Pipe } from '../pipe/index.js';
import type { Schemas } from './names.js';

export interface Codec {
  /** The media type that `encode` writes and `decode` reads. */
  contentType: string;
  /** Turns a payload into a body. A string travels as UTF-8. */
  encode(payload: unknown): Uint8Array | string;
  /** Turns a body back into a payload. */
  decode(body: Uint8Array): unknown;
}

/** pino, winston or `console`. Any other is called with a line of text, and then an object of fields. */
export interface Logger {
  warn(...args: never[]): unknown;
  error(...args: never[]): unknown;
}

export interface NoticesOptions extends ClockOption {
  /** The broker: `memory://`, `redis://`, `postgres://`, `amqp://` or `sqs://`. Default: `NOTICES_URL`, else `redis://localhost:6379`. */
  url?: string | undefined;
  /** A broker's adapter, such as a `RedisPipe` with options of its own. Default: one made from `url`. */
  pipe?: Pipe | undefined;
  /** For RabbitMQ and SQS: where schedules, limits, pauses, records and steps are kept. Default: `NOTICES_STORE_URL`. */
  store?: string | Pipe | undefined;
  /** Keeps applications on one broker apart. Default: none. */
  namespace?: string | undefined;
  /** Replaces the built-in encoding of payloads. */
  codec?: Codec | undefined;
  /** Standard Schemas that check payloads, as `{ queues, channels }`, each by name. Default: none. */
  schemas?: Schemas | undefined;
  /** How long a call waits on a broker that makes no progress. Default 30,000. */
  sendTimeoutMs?: number | undefined;
  /** The largest payload. Default 8 MiB, or the broker's limit if that is lower. */
  maxMessageBytes?: number | undefined;
  /** The memory that pending sends may take. Default: 40% of the heap limit, and 1 GiB at most. */
  maxPendingBytes?: number | undefined;
  /** Gets each failed attempt, and what would be a process warning, with `queue`, `id` and `attempt` as fields. */
  logger?: Logger | undefined;
}

/** A `pg` client, or what `fromKnex` and its like return. Known by shape, since `pg` is no dependency. */
export type PgClientOrAdaptedTransaction =
  | { query(...args: never): unknown; escapeLiteral(text: string): string }
  | { readonly adapted: true };

export interface TransactionOptions {
  /** PostgreSQL only: a `pg` client inside a transaction, or what `fromKnex` and its like make of one. */
  transaction?: PgClientOrAdaptedTransaction | undefined;
}

export interface PublishOptions extends TransactionOptions {
  /** Strings, numbers and booleans that travel beside the payload. */
  headers?: Headers | undefined;
  /** Reject with `REFUSED` when no bound queue would take it. Default false. */
  mandatory?: boolean | undefined;
}

export interface TrackOptions {
  /** Keeps a record of the message, for `status`, `result` and `cancel`, until `keepMs` (default a day) after it ends. Default false. */
  track?:
    | boolean
    | {
        /** How long the record stays after the message ends. Default a day. */
        keepMs?: number | undefined;
      }
    | undefined;
  /** Up to 8 strings of 128 bytes, by which `find` finds the message. They imply `track`, and its children inherit them. */
  tags?: readonly string[] | undefined;
}

export interface QueueOptions extends TransactionOptions, TrackOptions {
  /** Your own id for the message, of up to 128 bytes. It implies `track`. While it has a record, another send with it stores nothing. */
  id?: string | undefined;
  /** The message waits this long before it can run. Default 0. */
  delayMs?: number | undefined;
  /** Not started this long after the call, the message becomes a dead letter. Default: no limit. */
  ttlMs?: number | undefined;
  /** Strings, numbers and booleans that travel beside the payload. */
  headers?: Headers | undefined;
  /** Messages with one key start in order, and run one at a time unless `keyConcurrency` allows more. Keys take turns. */
  key?: string | undefined;
  /** An integer from -10 to 10. Higher runs first. Default 0. Memory, Redis and PostgreSQL only. */
  priority?: number | undefined;
  /** Calls with one debounce id share one message, which runs with the last call's payload. */
  debounce?: DebounceOptions | undefined;
  /** A repeat within `dedupeMs` stores nothing and resolves with the first id. */
  dedupeId?: string | undefined;
  /** How long a `dedupeId` is remembered. Default: until 5 minutes after the message is due. */
  dedupeMs?: number | undefined;
  /** RabbitMQ only: the message's AMQP properties. */
  amqp?: AmqpSendOptions | undefined;
}

export interface DebounceOptions {
  /** Up to 128 bytes. For one id, at most one message runs and one waits. */
  id: string;
  /** The message runs this long after the last call. */
  ms: number;
  /** It runs at most this long after the first call. Default: no limit. */
  maxMs?: number | undefined;
}

export interface KeyOptions {
  /** For this key alone. `undefined` is refused, so that a missing tenant never means everybody. */
  key?: string;
}

export interface AmqpSendOptions {
  /** The AMQP priority, from 0 to 255. Its effect depends on the type of queue. */
  priority?: number | undefined;
  /** Ties a reply to its request. */
  correlationId?: string | undefined;
  /** The queue that a reply should go to. */
  replyTo?: string | undefined;
  /** Your own name for this kind of message. */
  type?: string | undefined;
  /** The name of the application that sends it. */
  appId?: string | undefined;
}

export interface AmqpWorkOptions {
  /** As the `declare` option of `RabbitMQPipe`, for this worker's queues. */
  declare?: object | undefined;
  /** As the `consume` option of `RabbitMQPipe`, for this worker. */
  consume?: object | undefined;
}

export interface ListenOptions {
  /** Stops listening when it aborts. */
  signal?: AbortSignal | undefined;
}

export interface SubscribeOptions extends ListenOptions {
  /** Ends the subscription after the first broadcast. Default false. */
  once?: boolean | undefined;
  /** Gives each notice `stored`, which has the body as it was written. Default false. */
  raw?: boolean | undefined;
  /** Higher runs first within an instance. Default 0. */
  priority?: number | undefined;
}

export interface LeaseOptions {
  /** How soon a dead process's messages return. Default 30,000. */
  leaseMs?: number | undefined;
  /** How long an attempt may take. Then the message's `signal` aborts, and the attempt fails with `TIMED_OUT`. Default 15 minutes. */
  timeoutMs?: number | undefined;
}

export interface DequeueOptions extends LeaseOptions {
  /** How long to wait for a message. Default 0. */
  waitMs?: number | undefined;
  /** Takes up to this many, and always gives an array. Default: one message, with no array. */
  count?: number | undefined;
  /** A message that times out or is left by a dead process this often becomes a dead letter. Default 10. */
  attempts?: number | undefined;
  /** Acknowledges before returning, so the message runs at most once. Default false. */
  autoAck?: boolean | undefined;
  /** Ends the wait when it aborts. */
  signal?: AbortSignal | undefined;
}

export interface WorkOptions extends LeaseOptions {
  /** Handlers running at once. Default 1. */
  concurrency?: number | undefined;
  /** Default true: returning acknowledges. Throwing always fails the attempt. */
  autoAck?: boolean | undefined;
  /** How often a message is tried before it becomes a dead letter. Default 10. */
  attempts?: number | undefined;
  /** The wait before a retry, or a function of the attempt that failed. Default: 1 s, doubling to 5 minutes, with jitter. */
  backoffMs?: number | ((attempt: number, error: Error) => number) | undefined;
  /** Only one exclusive worker of a queue is active; the others stand by. Default false. */
  exclusive?: boolean | undefined;
  /**
   * Fires the schedules that are due, works, and stops once nothing is waiting and its handlers have ended. Await `worker.stopped`.
   * Messages that a limit holds back count as waiting; delayed ones, and those of a paused queue or key, do not. Default false.
   */
  untilEmpty?: boolean | undefined;
  /** RabbitMQ only: `declare` and `consume` options for this worker. */
  amqp?: AmqpWorkOptions | undefined;
}

export interface WorkBatchOptions extends WorkOptions {
  /** The most messages in a batch. Default 100. */
  size?: number | undefined;
  /** How long a batch that is not full waits for more. Default 0. */
  waitMs?: number | undefined;
}

export interface StopOptions {
  /** How long running handlers may take. Then their signals abort and their messages are handed back. Default 25,000. */
  timeoutMs?: number | undefined;
}

export interface PageOptions {
  /** The most messages to list. Default: 100, or fewer once they come to 32 MiB. */
  limit?: number | undefined;
  /** How many messages to pass over. Default 0. */
  offset?: number | undefined;
  /** The page ends once its messages come to this. Default: 32 MiB with no `limit`, and otherwise no bound. */
  maxBytes?: number | undefined;
}

export interface SelectOptions {
  /** The most dead letters to act on. Default: all. */
  limit?: number | undefined;
  /** Only these dead letters, each named by its `id` or `ref`. */
  ids?: readonly string[] | undefined;
  /** Only this group of `deadLetterGroups`. */
  group?: string | undefined;
  /** Spares those that are known to have died at this time or later. */
  diedBefore?: Date | undefined;
}
