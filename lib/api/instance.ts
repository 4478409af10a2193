import type { Binding, Finding, KeyCounts, Stats } from '../pipe/index.js';
import type * as Features from './features.js';
import type {
  Callback,
  ChannelNotice,
  DeadLetter,
  Dequeued,
  Message,
  OneShot,
  QueueMessage,
  Subscriber,
  Subscription,
} from './messages.js';
import type { AnySchema, SchemaWith } from './mongoose.js';
import type {
  AnyPattern,
  BindableQueue,
  ChannelName,
  ChannelPayload,
  EventName,
  EventPayload,
  HandlerResult,
  KnownPattern,
  Pattern,
  PatternPayload,
  QueueName,
  QueuePayload,
  QueueProgress,
  QueueResult,
  Settled,
  TypeMap,
} from './names.js';
import type * as Operations from './operations.js';
import type * as Options from './options.js';
import type { Plain } from './plain.js';
import type { Events, Health, Middleware, Worker } from './running.js';

// Where a promise's overload comes twice, it is for readable errors, as in `OneShot`.
interface Publish<M> {
  <C extends ChannelName<M>>(channel: C, payload: ChannelPayload<M, C>, options?: Options.PublishOptions): Promise<void>;
  <C extends ChannelName<M>>(channel: C, payload: ChannelPayload<M, C>, callback: Callback<void>): void;
  <C extends ChannelName<M>>(channel: C, payload: ChannelPayload<M, C>, options?: Options.PublishOptions): Promise<void>;
  <C extends ChannelName<M>>(
    channel: C,
    payload: ChannelPayload<M, C>,
    options: Options.PublishOptions | undefined,
    callback: Callback<void>,
  ): void;
}

type SubscriberOf<M, P, This> = Subscriber<PatternPayload<M, P>, This, ChannelNotice<M, P>>;

interface Subscribe<M> {
  <P extends AnyPattern<M>>(
    pattern: KnownPattern<M, P>,
    handler: SubscriberOf<M, P, void>,
    options?: Options.SubscribeOptions,
  ): Promise<Subscription>;
  <P extends AnyPattern<M>>(pattern: KnownPattern<M, P>, handler: SubscriberOf<M, P, void>, callback: Callback<Subscription>): void;
  <P extends AnyPattern<M>>(
    pattern: KnownPattern<M, P>,
    handler: SubscriberOf<M, P, void>,
    options?: Options.SubscribeOptions,
  ): Promise<Subscription>;
  <P extends AnyPattern<M>>(
    pattern: KnownPattern<M, P>,
    handler: SubscriberOf<M, P, void>,
    options: Options.SubscribeOptions | undefined,
    callback: Callback<Subscription>,
  ): void;
}

interface Bind<M> {
  <P extends AnyPattern<M>, Q extends QueueName<M>>(pattern: KnownPattern<M, P>, queue: BindableQueue<M, P, Q>): Promise<void>;
  <P extends AnyPattern<M>, Q extends QueueName<M>>(
    pattern: KnownPattern<M, P>,
    queue: BindableQueue<M, P, Q>,
    callback: Callback<void>,
  ): void;
}

interface Queue<M> {
  <Q extends QueueName<M>>(name: Q, payload: QueuePayload<M, Q>, options?: Options.QueueOptions): Promise<string>;
  <Q extends QueueName<M>>(name: Q, payload: QueuePayload<M, Q>, callback: Callback<string>): void;
  <Q extends QueueName<M>>(name: Q, payload: QueuePayload<M, Q>, options?: Options.QueueOptions): Promise<string>;
  <Q extends QueueName<M>>(
    name: Q,
    payload: QueuePayload<M, Q>,
    options: Options.QueueOptions | undefined,
    callback: Callback<string>,
  ): void;
}

type ManyOptions = Omit<Options.QueueOptions, 'id' | 'dedupeId' | 'dedupeMs' | 'debounce'>;

interface QueueMany<M> {
  <Q extends QueueName<M>>(name: Q, payloads: readonly QueuePayload<M, Q>[], options?: ManyOptions): Promise<string[]>;
  <Q extends QueueName<M>>(name: Q, payloads: readonly QueuePayload<M, Q>[], callback: Callback<string[]>): void;
  <Q extends QueueName<M>>(name: Q, payloads: readonly QueuePayload<M, Q>[], options?: ManyOptions): Promise<string[]>;
  <Q extends QueueName<M>>(
    name: Q,
    payloads: readonly QueuePayload<M, Q>[],
    options: ManyOptions | undefined,
    callback: Callback<string[]>,
  ): void;
}

type One = Options.DequeueOptions & { count?: undefined };
type Several = Options.DequeueOptions & { count: number };

interface Dequeue<M> {
  <Q extends QueueName<M>>(name: Q, options: Several): Promise<Dequeued<M, Q>[]>;
  <Q extends QueueName<M>>(name: Q, callback: Callback<Dequeued<M, Q> | undefined>): void;
  <Q extends QueueName<M>>(name: Q, options?: One): Promise<Dequeued<M, Q> | undefined>;
  <Q extends QueueName<M>>(name: Q, options: Several, callback: Callback<Dequeued<M, Q>[]>): void;
  <Q extends QueueName<M>>(name: Q, options: One | undefined, callback: Callback<Dequeued<M, Q> | undefined>): void;
}

interface Read<M, Kind extends 'waiting' | 'dead', O> {
  <Q extends QueueName<M>>(name: Q, options?: O): Promise<Found<QueuePayload<M, Q>>[Kind][]>;
  <Q extends QueueName<M>>(name: Q, ...rest: Last<O, Found<QueuePayload<M, Q>>[Kind][]>): void;
}

type StatusOf<M, Q> = Features.MessageStatus<QueueResult<M, Q>, QueuePayload<M, Q>, Plain<QueueProgress<M, Q>>>;

interface Status<M> {
  <Q extends QueueName<M>>(name: Q, id: string): Promise<StatusOf<M, Q> | undefined>;
  <Q extends QueueName<M>>(name: Q, id: string, callback: Callback<StatusOf<M, Q> | undefined>): void;
}

interface Result<M> {
  <Q extends QueueName<M>>(name: Q, id: string, options?: Features.WaitOptions): Promise<QueueResult<M, Q>>;
  <Q extends QueueName<M>>(name: Q, id: string, ...rest: Last<Features.WaitOptions, QueueResult<M, Q>>): void;
}

interface Request<M> {
  <Q extends QueueName<M>>(name: Q, payload: QueuePayload<M, Q>, options?: Features.RequestOptions): Promise<QueueResult<M, Q>>;
  <Q extends QueueName<M>>(name: Q, payload: QueuePayload<M, Q>, ...rest: Last<Features.RequestOptions, QueueResult<M, Q>>): void;
}

interface SendEvent<M> {
  <E extends EventName<M>>(
    name: QueueName<M>,
    id: string,
    event: E,
    payload: EventPayload<M, E>,
    options?: Features.EventOptions,
  ): Promise<boolean>;
  <E extends EventName<M>>(name: QueueName<M>, id: string, event: E, payload: EventPayload<M, E>, callback: Callback<boolean>): void;
  <E extends EventName<M>>(
    name: QueueName<M>,
    id: string,
    event: E,
    payload: EventPayload<M, E>,
    options?: Features.EventOptions,
  ): Promise<boolean>;
  <E extends EventName<M>>(
    name: QueueName<M>,
    id: string,
    event: E,
    payload: EventPayload<M, E>,
    options: Features.EventOptions | undefined,
    callback: Callback<boolean>,
  ): void;
}

// The compiler's errors show this name.
type ScheduleWithEitherCronOrEveryMs<Q, P> = Features.ScheduleOptions<Q, P>;

interface Schedule<M> {
  <Q extends QueueName<M>>(id: string, options: ScheduleWithEitherCronOrEveryMs<Q, QueuePayload<M, Q>>): Promise<Features.Schedule>;
  <Q extends QueueName<M>>(
    id: string,
    options: ScheduleWithEitherCronOrEveryMs<Q, QueuePayload<M, Q>>,
    callback: Callback<Features.Schedule>,
  ): void;
}

type Found<P> = { waiting: Operations.PeekedMessage<P>; dead: DeadLetter<P> };
type Last<O, Result> = [callback: Callback<Result>] | [options: O | undefined, callback: Callback<Result>];
type Work<In, M> = <Q extends QueueName<M>>(
  name: Q | readonly Q[],
  /** A URL names a module whose default export runs in a thread. */
  handler: ((this: void, message: QueueMessage<M, Q, In>) => HandlerResult<M, Q>) | URL,
  options?: Options.WorkOptions,
) => Worker;

/** `In` types what is sent and `Out` what is received. They differ only under schemas that transform. */
export interface Notices<In extends TypeMap = TypeMap, Out extends TypeMap = In> extends AsyncDisposable {
  /** Adds the `notify…` methods to an object, a class or a Mongoose schema, and returns it. */
  notify<T extends object>(target: T): Notified<T, In, Out>;

  /** Broadcasts a payload to a channel's subscribers and bound queues. Options: `headers`, `mandatory`, `transaction`. */
  publish: Publish<In>;
  /** Calls the handler for each matching broadcast: `*` is one word, `#` zero or more. Options: `once`, `signal`, `priority`, `raw`. */
  subscribe: Subscribe<Out>;
  /** Ends the subscription of this handler to this pattern. */
  unsubscribe: OneShot<[pattern: Pattern<Out>, handler: Subscriber<never, never, never>], void>;
  /**
   * Iterates over matching broadcasts. A gap goes to the `error` event and never ends the loop; after a full buffer,
   * the next notice has `missed`, the number dropped. Option: `signal`.
   */
  listen<P extends AnyPattern<Out>>(
    pattern: KnownPattern<Out, P>,
    options?: Options.ListenOptions,
  ): AsyncIterableIterator<ChannelNotice<Out, P> & { readonly missed?: number }>;
  /** Stores a copy of each matching broadcast on the queue. */
  bind: Bind<In>;
  /** Undoes `bind`. */
  unbind: OneShot<[pattern: Pattern<In>, queue: QueueName<In>], void>;
  /** The bindings of this namespace, sorted by queue and then pattern. */
  bindings: OneShot<[], Binding[]>;

  /**
   * Sends a message, and resolves with its id once it is stored. Options: `delayMs`, `ttlMs`, `headers`, `key`, `priority`,
   * `debounce`, `dedupeId`, `dedupeMs`, `track`, `tags`, `id`, `transaction`, `amqp`.
   */
  queue: Queue<In>;
  /**
   * Sends a message for each payload, and resolves with their ids.
   * Options: `delayMs`, `ttlMs`, `headers`, `key`, `priority`, `track`, `tags`, `transaction`, `amqp`.
   */
  queueMany: QueueMany<In>;
  /**
   * Takes a message for you to acknowledge, or gives `undefined` if none comes.
   * Options: `waitMs`, `count`, `autoAck`, `signal`, `leaseMs`, `timeoutMs`, `attempts`.
   */
  dequeue: Dequeue<Out>;
  /**
   * Runs the handler for each message: returning acknowledges, and throwing retries. Of several queues, earlier ones are served first.
   * Options: `concurrency`, `attempts`, `backoffMs`, `timeoutMs`, `leaseMs`, `autoAck`, `exclusive`, `untilEmpty`, `amqp`.
   */
  work: Work<In, Out>;
  /** As `work`, but the handler gets an array of one queue's messages. Options: `size`, `waitMs`, and those of `work`. */
  workBatch<Q extends QueueName<Out>>(
    name: Q | readonly Q[],
    handler: (messages: QueueMessage<Out, Q, In>[]) => unknown,
    options?: Options.WorkBatchOptions,
  ): Worker;
  /** Acknowledges a message, which deletes it. Option: `transaction`. */
  ack: OneShot<[message: Message], void, Options.TransactionOptions>;
  /** Puts a message at the back of its queue, as its next attempt. Option: `delayMs`. */
  requeue: OneShot<
    [message: Message],
    Settled,
    {
      /** The message waits this long first. Default 0. */
      delayMs?: number | undefined;
    }
  >;
  /** Returns to the queue the messages taken more than `olderThanMs` ago, and gives their count. */
  requeueExpired: OneShot<[name: QueueName<In>, olderThanMs: number], number>;

  /** How many messages wait. Option: `key`. */
  length: OneShot<[name: QueueName<In>], number, Options.KeyOptions>;
  /** How many messages are `waiting`, `processing`, `delayed` and `dead`. Option: `key`. */
  stats: OneShot<[name: QueueName<In>], Stats, Options.KeyOptions>;
  /** The keys with the most messages that wait or run, largest first. Option: `limit`. */
  keys: OneShot<[name: QueueName<In>], KeyCounts[], Operations.KeysOptions>;
  /** Totals of what finished and failed, and the age of the oldest waiting message. */
  activity: OneShot<[name: QueueName<In>], Operations.Activity>;
  /** What keeps more handlers from starting now. */
  blockers: OneShot<[name: QueueName<In>], Operations.Blocker[]>;
  /** Lists the next messages, and leaves them where they are. Options: `state`, `key`, `limit`, `offset`, `maxBytes`. */
  peek: Read<In, 'waiting', Operations.PeekOptions>;
  /** Lists the messages that failed for good, oldest first. Options: `limit`, `offset`, `maxBytes`. */
  deadLetters: Read<In, 'dead', Options.PageOptions>;
  /** Counts the dead letters by their error. Option: `limit`. */
  deadLetterGroups: OneShot<[name: QueueName<In>], Operations.DeadLetterGroups, Operations.GroupOptions>;
  /** Queues dead letters again with fresh attempts, and gives their count. Options: `limit`, `ids`, `group`, `diedBefore`. */
  redrive: OneShot<[name: QueueName<In>], number, Options.SelectOptions>;
  /** Deletes dead letters, and gives their count. Options: `limit`, `ids`, `group`, `diedBefore`. */
  purgeDeadLetters: OneShot<[name: QueueName<In>], number, Options.SelectOptions>;
  /** Deletes a queue's messages, but not its dead letters. Option: `key`. */
  flushQueue: OneShot<[name: QueueName<In>], void, Options.KeyOptions>;
  /** Replaces all of a queue's settings: `maxLength`, `ttlMs`, `rate`, `concurrency`, `keyRate`, `keyConcurrency`. `{}` removes them. */
  configureQueue: OneShot<[name: QueueName<In>, settings: Features.QueueConfiguration], void>;
  /** Gives one key its own `concurrency` and `rate`, in place of `keyConcurrency` and `keyRate`. `{}` removes them. */
  configureKey: OneShot<[name: QueueName<In>, key: string, settings: Features.KeyConfiguration], void>;
  /** What `configureQueue` set, or with `key` what `configureKey` set; and whether it is paused. */
  queueSettings: OneShot<[name: QueueName<In>], Features.QueueConfiguration & { paused: boolean }, Options.KeyOptions>;
  /** Within a second, stops the queue's handlers from starting in any process. Sends go on. Options: `key`, `forMs`. */
  pauseQueue: OneShot<[name: QueueName<In>], void, Features.PauseOptions>;
  /** Ends a pause. Option: `key`. */
  resumeQueue: OneShot<[name: QueueName<In>], void, Options.KeyOptions>;
  /** Deletes a queue with its messages, dead letters, records, settings, schedules and bindings. */
  deleteQueue: OneShot<[name: QueueName<In>], void>;
  /** The queues of this namespace, sorted. */
  queues: OneShot<[], string[]>;
  /** The broker's version, and the settings and permissions that bear on losing messages. */
  diagnose: OneShot<[], Finding[]>;

  /** Which features this broker and store allow. */
  capabilities: OneShot<[], Features.Capabilities>;

  /**
   * Creates or replaces a schedule. The same definition again changes nothing. Options: `queue`, `cron` or `everyMs`, `timeZone`,
   * `payload`, `headers`, `ttlMs`, `key`, `priority`, `track`, `tags`, `startAt`, `endAt`, `missed`, `overlap`.
   */
  schedule: Schedule<In>;
  /** Removes a schedule, and tells whether it existed. Messages that it has already queued stay. */
  unschedule: OneShot<[id: string], boolean>;
  /** Queues a schedule's message now, and resolves with that message's id. */
  runSchedule: OneShot<[id: string], string>;
  /** Lists the schedules. Options: `queue`, `prefix`. */
  schedules: OneShot<[], Features.Schedule[], Features.ScheduleFilter>;

  /** A tracked message's state, progress and result, or `undefined` if it has no record. */
  status: Status<Out>;
  /** Waits for a tracked message to end, and gives what its handler returned. Options: `timeoutMs` (default 15 minutes), `signal`. */
  result: Result<Out>;
  /** Iterates over a tracked message's statuses until it ends. Option: `signal`. */
  watch<Q extends QueueName<Out>>(name: Q, id: string, options?: Options.ListenOptions): AsyncIterableIterator<StatusOf<Out, Q>>;
  /** A page of a queue's tracked messages, newest first. Options: `state`, `key`, `tag`, `since`, `until`, `limit`, `cursor`. */
  find: OneShot<[name: QueueName<In>], Features.FoundPage, Features.FindOptions>;
  /** What a tracked message's handlers gave to `message.log`, in order. Options: `after`, `follow`, `signal`. */
  logs(name: QueueName<In>, id: string, options?: Features.LogOptions): AsyncIterableIterator<Features.LogEntry>;
  /** A message's steps and waits, in order. Options, for the children of each `gather`: `limit`, `offset`, `state`. */
  steps: OneShot<[name: QueueName<In>, id: string], Operations.Step[], Operations.StepsOptions>;
  /** Cancels a tracked message; if it is running, its `signal` aborts. Resolves with true if it had not ended. */
  cancel: OneShot<[name: QueueName<In>, id: string], boolean>;
  /** Makes a waiting or delayed tracked message run `delayMs` from now. Resolves with whether it could. */
  reschedule: OneShot<
    [
      name: QueueName<In>,
      id: string,
      options: {
        /** How long from now it runs. */
        delayMs: number;
      },
    ],
    boolean
  >;
  /** Stores an event for `message.waitForEvent`. Resolves with false if the message has ended. Options: `dedupeId`, `transaction`. */
  sendEvent: SendEvent<In>;
  /** Sends a message, and resolves with what its `work` handler returns. Options: `timeoutMs` (default 30,000), `signal`, `headers`. */
  request: Request<In>;

  /** Adds middleware with any of `send`, `handle`, `handleBatch` and `hear`. Returns a function that removes it. */
  use(middleware: Middleware): () => void;
  /** Listens for `error`, `status`, `retry`, `dead` or `closing`. Returns a function that removes the listener. */
  on<E extends keyof Events>(event: E, listener: (detail: Events[E]) => unknown): () => void;
  /** Removes a listener that `on` added. */
  off<E extends keyof Events>(event: E, listener: (detail: Events[E]) => unknown): void;
  /** Resolves once connected. Other calls need not wait for it. */
  ready: OneShot<[], void>;
  /** The present state of the connection and of each worker. */
  health(): Health;
  /** Lets running handlers finish, flushes sends, and disconnects. Option: `timeoutMs`. */
  close: OneShot<[], void, Options.StopOptions>;
}

// `Self` is what the method is called on, which may be a subclass or a document that `notify` never saw.
interface NotifySubscribe<M, This> {
  <P extends AnyPattern<M>, Self = This>(
    this: Self,
    pattern: KnownPattern<M, P>,
    handler: SubscriberOf<M, P, Self>,
    options?: Options.SubscribeOptions,
  ): Promise<Subscription>;
  <P extends AnyPattern<M>, Self = This>(
    this: Self,
    pattern: KnownPattern<M, P>,
    handler: SubscriberOf<M, P, Self>,
    callback: Callback<Subscription>,
  ): void;
  <P extends AnyPattern<M>, Self = This>(
    this: Self,
    pattern: KnownPattern<M, P>,
    handler: SubscriberOf<M, P, Self>,
    options?: Options.SubscribeOptions,
  ): Promise<Subscription>;
  <P extends AnyPattern<M>, Self = This>(
    this: Self,
    pattern: KnownPattern<M, P>,
    handler: SubscriberOf<M, P, Self>,
    options: Options.SubscribeOptions | undefined,
    callback: Callback<Subscription>,
  ): void;
}

type NotifyWork<In, M, This> = <Q extends QueueName<M>, Self = This>(
  this: Self,
  name: Q | readonly Q[],
  handler: ((this: Self, message: QueueMessage<M, Q, In>) => HandlerResult<M, Q>) | URL,
  options?: Options.WorkOptions,
) => Worker;

/** The methods that `notify` adds. */
export interface Notifier<This, In extends TypeMap = TypeMap, Out extends TypeMap = In> {
  /** Broadcasts a payload, as `publish` does. Options: `headers`, `mandatory`, `transaction`. */
  notifyPublish: Publish<In>;
  /** As `subscribe`, with this object as the handler's `this`. Options: `once`, `signal`, `priority`, `raw`. */
  notifySubscribe: NotifySubscribe<Out, This>;
  /** Ends the subscription of this handler to this pattern. */
  notifyUnsubscribe: Notices<In, Out>['unsubscribe'];
  /**
   * Sends a message, as `queue` does. Options: `delayMs`, `ttlMs`, `headers`, `key`, `priority`, `debounce`, `dedupeId`,
   * `dedupeMs`, `track`, `tags`, `id`, `transaction`, `amqp`.
   */
  notifyQueue: Queue<In>;
  /** Takes a message, as `dequeue` does. Options: `waitMs`, `count`, `autoAck`, `signal`, `leaseMs`, `timeoutMs`, `attempts`. */
  notifyDequeue: Dequeue<Out>;
  /**
   * Starts a worker, as `work` does, with this object as the handler's `this`.
   * Options: `concurrency`, `attempts`, `backoffMs`, `timeoutMs`, `leaseMs`, `autoAck`, `exclusive`, `untilEmpty`, `amqp`.
   */
  notifyWork: NotifyWork<In, Out, This>;
  /** Acknowledges a message, which deletes it. Option: `transaction`. */
  notifyAck: Notices<In, Out>['ack'];
  /** Puts a message at the back of its queue, as its next attempt. Option: `delayMs`. */
  notifyRequeue: Notices<In, Out>['requeue'];
  /** Returns to the queue the messages taken more than `olderThanMs` ago, and gives their count. */
  notifyRequeueExpired: Notices<In, Out>['requeueExpired'];
  /** How many messages wait. Option: `key`. */
  notifyLength: Notices<In, Out>['length'];
  /** Deletes a queue's messages, but not its dead letters. Option: `key`. */
  notifyFlushQueue: Notices<In, Out>['flushQueue'];
}

// TypeScript merges a constructor with exactly these parameters into the others of an intersection, which keep their own.
// oxlint-disable-next-line typescript/no-explicit-any
type Adds<Methods> = new (...args: any[]) => Methods;

/** A class has the methods as statics and on its instances, and a Mongoose schema gives them to its models and documents. */
export type Notified<T, In extends TypeMap = TypeMap, Out extends TypeMap = In> = T extends abstract new (...args: never) => infer Instance
  ? T & Adds<Notifier<Instance, In, Out>> & Notifier<T, In, Out>
  : T extends AnySchema
    ? SchemaWith<T, Notifier<unknown, In, Out>>
    : T & Notifier<T, In, Out>;
