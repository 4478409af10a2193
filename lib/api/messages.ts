import type { Headers, NoticesError, StoredError } from '../pipe/index.js';
import type { Child, EventWaitOptions, StepOptions } from './features.js';
import type {
  ChannelName,
  ChannelPayload,
  EventName,
  EventPayload,
  MatchedChannel,
  QueueName,
  QueuePayload,
  QueueProgress,
  QueueResult,
  Settled,
  TypeMap,
} from './names.js';
import type { TransactionOptions } from './options.js';
import type { Plain } from './plain.js';

export interface Notice<P = unknown, C extends string = string> {
  readonly channel: C;
  readonly headers: Headers;
  readonly payload: P;
  /** With the `raw` option of `subscribe`: the broadcast as it was sent. */
  readonly stored?: Pick<StoredMessage<P>, 'contentType' | 'raw' | 'payload' | 'bytes'>;
}

type NoticeOn<M, C> = C extends string ? Notice<ChannelPayload<M, C>, C> : never;
/** A notice of any channel that the pattern matches. A test of `channel` narrows `payload`. */
export type ChannelNotice<M, P = ChannelName<M>> = NoticeOn<M, MatchedChannel<M, P>>;

/** When `error` is set there is no payload, and after `MISSED` the notice's channel is the pattern. */
export type Subscriber<P = unknown, This = void, N = Notice<P>> = (
  this: This,
  error: NoticesError | null,
  payload: P,
  notice: N,
) => unknown;

export interface Subscription {
  /** Ends this subscription. */
  unsubscribe(): Promise<void>;
}

/** A message as it lies in the broker. */
export interface StoredMessage<P = unknown> {
  /** The id that `queue` resolved with. */
  readonly id: string;
  /** The name of its queue. */
  readonly queue: string;
  /** Where it came from, if a binding stored it. */
  readonly channel: string | undefined;
  /** The key that it was sent with, if any. */
  readonly key: string | undefined;
  /** The priority that it was sent with, or 0. */
  readonly priority: number;
  /** The headers that it was sent with. */
  readonly headers: Headers;
  /** Which attempt this is, from 1. */
  readonly attempt: number;
  /** The media type of `bytes()`. */
  readonly contentType: string | undefined;
  /** A frozen copy of the broker's own message: amqplib's on RabbitMQ, and the SDK's on SQS. Otherwise `undefined`. */
  // oxlint-disable-next-line typescript/no-explicit-any
  readonly raw: Readonly<Record<string, any>> | undefined;
  /** The decoded payload. Throws `UNDECODABLE` if it cannot be decoded; `bytes()` still has it. */
  payload(): P;
  /** The body as it is stored. */
  bytes(): Uint8Array;
  /** False for another program's RabbitMQ message that has no time. `createdAt()` is then when it was first read. */
  readonly timestamped: boolean;
  /** When it was sent. */
  createdAt(): Date;
  /** When its `ttlMs` runs out, if it has one. */
  expiresAt(): Date | undefined;
  /** The time of the tick, if a schedule sent it. */
  scheduledAt(): Date | undefined;
}

export interface DeadLetter<P = unknown> extends StoredMessage<P> {
  /** Tells it from other dead letters with the same id. The `ids` option takes it in the id's place. */
  readonly ref: string;
  /** Why it became a dead letter. */
  readonly error: StoredError;
  /** False if another program put it among the dead letters. `diedAt()` is then `createdAt()`. */
  readonly deathTimestamped: boolean;
  /** When it became a dead letter. */
  diedAt(): Date;
}

export type Callback<T> = (error: NoticesError | null, result: T) => unknown;

/** A call that returns a promise, or takes a Node-style callback last, with or without its options. */
export interface OneShot<Args extends unknown[], Result, Options = never> {
  (...args: [...Args, options?: Options]): Promise<Result>;
  (...args: [...Args, callback: Callback<Result>]): void;
  // Again, because TypeScript 7 explains a wrong call by the last overload with that many parameters.
  (...args: [...Args, options?: Options]): Promise<Result>;
  (...args: [...Args, options: Options | undefined, callback: Callback<Result>]): void;
}

// So that a message of any instance is a `Message<P>`.
// oxlint-disable-next-line typescript/no-explicit-any
type Any = any;
type MapOf<M> = 0 extends 1 & M ? TypeMap : M;
type ChildOf<M> = { [Q in QueueName<M>]: Child<Q, QueuePayload<M, Q>> }[QueueName<M>];
type Received<M, E> = Plain<EventPayload<MapOf<M>, E>>;
type ResultsOf<M, C extends readonly { queue: string }[]> = { -readonly [I in keyof C]: QueueResult<M, C[I]['queue']> };

/** A leased message. `M` types the children of `gather`. Settling it twice is harmless; settling it after the lease was lost is `LEASE_LOST`. */
export interface Message<P = unknown, M = Any, Q extends string = string, Progress = Any> extends StoredMessage<P> {
  /** The name of its queue. */
  readonly queue: Q;
  /** Aborts on a timeout, a cancel, a lost lease, or the deadline of `close` or `stop`. */
  readonly signal: AbortSignal;
  /** Acknowledges it, which deletes it. Option: `transaction`. */
  ack: OneShot<[], void, TransactionOptions>;
  /** Puts it back after `ms`, as the same attempt. It keeps its key's place. */
  postpone: OneShot<[ms: number], Settled>;
  /** Puts it at the back of its queue, as its next attempt. Option: `delayMs`. */
  requeue: OneShot<
    [],
    Settled,
    {
      /** The message waits this long first. Default 0. */
      delayMs?: number | undefined;
    }
  >;
  /** Makes it a dead letter, with an optional reason. */
  reject: OneShot<[], Settled, string | Error>;
  /** Allows at least this much more time from now. */
  extend: OneShot<[ms: number], void>;
  /** Saves any payload in a tracked message's record. Frequent calls are merged. */
  progress: OneShot<[value: Progress], void>;
  /** Appends any payload to a tracked message's log. It need not be awaited. */
  log: OneShot<[value: unknown], void>;
  /**
   * Saves what `run` returns, and gives it back as plain data. A later attempt gets that, and does not run it.
   * Options: `attempts`, `backoffMs`, `undo`.
   */
  step<T>(name: string, run: () => T, options?: StepOptions<Plain<Awaited<T>>>): Promise<Plain<Awaited<T>>>;
  /** Waits with no slot held and no attempt spent. The handler then runs again from the top. */
  sleep(name: string, ms: number): Promise<void>;
  /** Queues each child once, waits as `sleep` does, and gives their results in order. */
  gather<const C extends readonly ChildOf<MapOf<M>>[]>(name: string, children: C): Promise<ResultsOf<MapOf<M>, C>>;
  /** Waits as `sleep` does for the next event of this name, and gives its payload. The message must be tracked. */
  waitForEvent<E extends EventName<MapOf<M>>>(name: E): Promise<Received<M, E>>;
  /** Waits for the next event of this name, and gives its payload, or `undefined` after `timeoutMs`. */
  waitForEvent<E extends EventName<MapOf<M>>>(name: E, options: EventWaitOptions | undefined): Promise<Received<M, E> | undefined>;
  /** The same, with a callback. Option: `timeoutMs`. */
  waitForEvent<E extends EventName<MapOf<M>>>(
    name: E,
    ...rest: [Callback<Received<M, E>>] | [EventWaitOptions | undefined, Callback<Received<M, E> | undefined>]
  ): void;
  /** False for a message that had already passed this point under older code, and otherwise true. */
  patched: OneShot<[name: string], boolean>;
}

/** A message of any of the queues `Q`. A test of `queue` narrows `payload()`. `In` is the map of what is sent, as in `Notices`. */
export type QueueMessage<M, Q extends string = QueueName<M>, In = M> =
  string extends QueueName<M>
    ? Message<QueuePayload<M, string>, In, string, QueueProgress<M, Q>>
    : { [N in Q]: Message<QueuePayload<M, N>, In, N, QueueProgress<M, N>> }[Q];
/** What `dequeue` gives. */
export type Dequeued<M, Q> = Message<QueuePayload<M, Q>, Any, string, QueueProgress<M, Q>>;

export type Handler<P = unknown, This = void, M = Any, R = unknown> = (this: This, message: Message<P, M>) => R;
export type BatchHandler<P = unknown> = (messages: Message<P>[]) => unknown;
