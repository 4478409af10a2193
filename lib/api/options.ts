import type { ClockOption } from '../async/clock.js';
import type { Headers, Pipe } from '../pipe/index.js';
import type { Schemas } from './names.js';

export interface Codec {
  contentType: string;
  /** A string travels as UTF-8. */
  encode(payload: unknown): Uint8Array | string;
  decode(body: Uint8Array): unknown;
}

/** pino, winston or `console`. Any other is called with a line of text, and then an object of fields. */
export interface Logger {
  warn(...args: never[]): unknown;
  error(...args: never[]): unknown;
}

export interface NoticesOptions extends ClockOption {
  /** Default: `NOTICES_URL`, else `redis://localhost:6379`. */
  url?: string | undefined;
  pipe?: Pipe | undefined;
  /** For RabbitMQ and SQS: where schedules, limits, pauses, records and steps are kept. Default: `NOTICES_STORE_URL`. */
  store?: string | Pipe | undefined;
  /** Keeps applications on one broker apart. */
  namespace?: string | undefined;
  codec?: Codec | undefined;
  schemas?: Schemas | undefined;
  /** How long a call waits on a broker that makes no progress. Default 30,000. */
  sendTimeoutMs?: number | undefined;
  /** Default 8 MiB, or the broker's limit if that is lower. */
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
  headers?: Headers | undefined;
  /** Reject with `REFUSED` when no bound queue would take it. */
  mandatory?: boolean | undefined;
}

export interface TrackOptions {
  /** Keeps a record of the message until `keepMs` after it ends. Default a day. */
  track?: boolean | { keepMs?: number | undefined } | undefined;
  /** Up to 8 strings of 128 bytes, by which `find` finds the message. They imply `track`, and its children inherit them. */
  tags?: readonly string[] | undefined;
}

export interface QueueOptions extends TransactionOptions, TrackOptions {
  /** Your own id for the message, of up to 128 bytes. It implies `track`. While it has a record, another send with it stores nothing. */
  id?: string | undefined;
  delayMs?: number | undefined;
  /** Not started this long after the call, the message becomes a dead letter. */
  ttlMs?: number | undefined;
  headers?: Headers | undefined;
  /** Messages with one key start in order, and run one at a time unless `keyConcurrency` allows more. Keys take turns. */
  key?: string | undefined;
  /** An integer from -10 to 10. Higher runs first. Default 0. Memory, Redis and PostgreSQL only. */
  priority?: number | undefined;
  /** Calls with one debounce id share one message, which runs with the last call's payload. */
  debounce?: DebounceOptions | undefined;
  /** A repeat within `dedupeMs` stores nothing and resolves with the first id. */
  dedupeId?: string | undefined;
  /** Default: until 5 minutes after the message is due. */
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
  priority?: number | undefined;
  correlationId?: string | undefined;
  replyTo?: string | undefined;
  type?: string | undefined;
  appId?: string | undefined;
}

export interface AmqpWorkOptions {
  /** As the `declare` option of `RabbitMQPipe`, for this worker's queues. */
  declare?: object | undefined;
  /** As the `consume` option of `RabbitMQPipe`, for this worker. */
  consume?: object | undefined;
}

export interface ListenOptions {
  signal?: AbortSignal | undefined;
}

export interface SubscribeOptions extends ListenOptions {
  once?: boolean | undefined;
  /** Gives each notice `stored`, which has the body as it was written. */
  raw?: boolean | undefined;
  /** Higher runs first within an instance. Default 0. */
  priority?: number | undefined;
}

export interface LeaseOptions {
  /** How soon a dead process's messages return. Default 30,000. */
  leaseMs?: number | undefined;
  /** Then `signal` aborts and the attempt fails with `TIMED_OUT`. Default 15 minutes. */
  timeoutMs?: number | undefined;
}

export interface DequeueOptions extends LeaseOptions {
  /** Default 0. */
  waitMs?: number | undefined;
  /** With it, the result is always an array. */
  count?: number | undefined;
  /** A message that times out or is left by a dead process this often becomes a dead letter. Default 10. */
  attempts?: number | undefined;
  /** Acknowledge before returning: at most once. */
  autoAck?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

export interface WorkOptions extends LeaseOptions {
  /** Handlers running at once. Default 1. */
  concurrency?: number | undefined;
  /** Default true: returning acknowledges. Throwing always fails the attempt. */
  autoAck?: boolean | undefined;
  /** Then the message becomes a dead letter. Default 10. */
  attempts?: number | undefined;
  /** Default: 1 s, doubling to 5 minutes, jittered. */
  backoffMs?: number | ((attempt: number, error: Error) => number) | undefined;
  /** Only one exclusive worker of a queue is active; the others stand by. */
  exclusive?: boolean | undefined;
  /**
   * Fires the schedules that are due, works, and stops once nothing is waiting and its handlers have ended. Await `worker.stopped`.
   * Messages that a limit holds back count as waiting; delayed ones, and those of a paused queue or key, do not.
   */
  untilEmpty?: boolean | undefined;
  /** RabbitMQ only. */
  amqp?: AmqpWorkOptions | undefined;
}

export interface WorkBatchOptions extends WorkOptions {
  /** The most messages in a batch. Default 100. */
  size?: number | undefined;
  /** How long a batch that is not full waits for more. Default 0. */
  waitMs?: number | undefined;
}

export interface StopOptions {
  /** Then handlers' signals abort and their messages are handed back. Default 25,000. */
  timeoutMs?: number | undefined;
}

export interface PageOptions {
  /** Default: 100, or fewer once they come to 32 MiB. */
  limit?: number | undefined;
  offset?: number | undefined;
  /** The page ends once its messages come to this. Default: 32 MiB with no `limit`, and otherwise no bound. */
  maxBytes?: number | undefined;
}

export interface SelectOptions {
  /** Default: all. */
  limit?: number | undefined;
  /** Each is a dead letter's `id` or `ref`. */
  ids?: readonly string[] | undefined;
  /** Only this group of `deadLetterGroups`. */
  group?: string | undefined;
  /** Spares those that are known to have died at this time or later. */
  diedBefore?: Date | undefined;
}
