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

  publish: Publish<In>;
  subscribe: Subscribe<Out>;
  unsubscribe: OneShot<[pattern: Pattern<Out>, handler: Subscriber<never, never, never>], void>;
  /** A gap never ends the loop: it goes to the `error` event, and the next notice has `missed`, the number that a full buffer dropped. */
  listen<P extends AnyPattern<Out>>(
    pattern: KnownPattern<Out, P>,
    options?: Options.ListenOptions,
  ): AsyncIterableIterator<ChannelNotice<Out, P> & { readonly missed?: number }>;
  bind: Bind<In>;
  unbind: OneShot<[pattern: Pattern<In>, queue: QueueName<In>], void>;
  /** The bindings of this namespace, sorted by queue and then pattern. */
  bindings: OneShot<[], Binding[]>;

  queue: Queue<In>;
  queueMany: QueueMany<In>;
  dequeue: Dequeue<Out>;
  /** With several queues, earlier ones are served first. */
  work: Work<In, Out>;
  workBatch<Q extends QueueName<Out>>(
    name: Q | readonly Q[],
    handler: (messages: QueueMessage<Out, Q, In>[]) => unknown,
    options?: Options.WorkBatchOptions,
  ): Worker;
  ack: OneShot<[message: Message], void, Options.TransactionOptions>;
  requeue: OneShot<[message: Message], Settled, { delayMs?: number | undefined }>;
  requeueExpired: OneShot<[name: QueueName<In>, olderThanMs: number], number>;

  length: OneShot<[name: QueueName<In>], number, Options.KeyOptions>;
  stats: OneShot<[name: QueueName<In>], Stats, Options.KeyOptions>;
  /** The keys with the most messages that wait or run, largest first. */
  keys: OneShot<[name: QueueName<In>], KeyCounts[], Operations.KeysOptions>;
  /** Totals of what finished and failed, and the age of the oldest waiting message. */
  activity: OneShot<[name: QueueName<In>], Operations.Activity>;
  /** What keeps more handlers from starting now. */
  blockers: OneShot<[name: QueueName<In>], Operations.Blocker[]>;
  peek: Read<In, 'waiting', Operations.PeekOptions>;
  deadLetters: Read<In, 'dead', Options.PageOptions>;
  deadLetterGroups: OneShot<[name: QueueName<In>], Operations.DeadLetterGroups, Operations.GroupOptions>;
  redrive: OneShot<[name: QueueName<In>], number, Options.SelectOptions>;
  purgeDeadLetters: OneShot<[name: QueueName<In>], number, Options.SelectOptions>;
  flushQueue: OneShot<[name: QueueName<In>], void, Options.KeyOptions>;
  configureQueue: OneShot<[name: QueueName<In>, settings: Features.QueueConfiguration], void>;
  /** Overrides `keyConcurrency` and `keyRate` for one key. `{}` removes the override. */
  configureKey: OneShot<[name: QueueName<In>, key: string, settings: Features.KeyConfiguration], void>;
  /** What `configureQueue` set, or with `key` what `configureKey` set; and whether it is paused. */
  queueSettings: OneShot<[name: QueueName<In>], Features.QueueConfiguration & { paused: boolean }, Options.KeyOptions>;
  /** Within a second no handler starts anywhere. Sends go on. */
  pauseQueue: OneShot<[name: QueueName<In>], void, Features.PauseOptions>;
  resumeQueue: OneShot<[name: QueueName<In>], void, Options.KeyOptions>;
  deleteQueue: OneShot<[name: QueueName<In>], void>;
  /** The queues of this namespace, sorted. */
  queues: OneShot<[], string[]>;
  /** The broker's version, and the settings and permissions that bear on losing messages. */
  diagnose: OneShot<[], Finding[]>;

  /** Which features this broker and store allow. */
  capabilities: OneShot<[], Features.Capabilities>;

  /** Creates or replaces a schedule. The same definition again changes nothing. */
  schedule: Schedule<In>;
  unschedule: OneShot<[id: string], boolean>;
  /** Queues one of its messages now, and resolves with that message's id. */
  runSchedule: OneShot<[id: string], string>;
  schedules: OneShot<[], Features.Schedule[], Features.ScheduleFilter>;

  status: Status<Out>;
  /** Waits for a tracked message to end. `timeoutMs` defaults to 15 minutes. */
  result: Result<Out>;
  watch<Q extends QueueName<Out>>(name: Q, id: string, options?: Options.ListenOptions): AsyncIterableIterator<StatusOf<Out, Q>>;
  /** A page of a queue's tracked messages, newest first. */
  find: OneShot<[name: QueueName<In>], Features.FoundPage, Features.FindOptions>;
  /** What a tracked message's handlers gave to `message.log`, in order. */
  logs(name: QueueName<In>, id: string, options?: Features.LogOptions): AsyncIterableIterator<Features.LogEntry>;
  /** A message's steps and waits, in order. */
  steps: OneShot<[name: QueueName<In>, id: string], Operations.Step[], Operations.StepsOptions>;
  cancel: OneShot<[name: QueueName<In>, id: string], boolean>;
  reschedule: OneShot<[name: QueueName<In>, id: string, options: { delayMs: number }], boolean>;
  /** Stores an event for `message.waitForEvent`. Resolves with false if the message has ended. */
  sendEvent: SendEvent<In>;
  /** Resolves with what a `work` handler returns. `timeoutMs` defaults to 30,000. */
  request: Request<In>;

  /** Returns its undo, as `on` does. */
  use(middleware: Middleware): () => void;
  on<E extends keyof Events>(event: E, listener: (detail: Events[E]) => unknown): () => void;
  off<E extends keyof Events>(event: E, listener: (detail: Events[E]) => unknown): void;
  ready: OneShot<[], void>;
  health(): Health;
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
  notifyPublish: Publish<In>;
  notifySubscribe: NotifySubscribe<Out, This>;
  notifyUnsubscribe: Notices<In, Out>['unsubscribe'];
  notifyQueue: Queue<In>;
  notifyDequeue: Dequeue<Out>;
  notifyWork: NotifyWork<In, Out, This>;
  notifyAck: Notices<In, Out>['ack'];
  notifyRequeue: Notices<In, Out>['requeue'];
  notifyRequeueExpired: Notices<In, Out>['requeueExpired'];
  notifyLength: Notices<In, Out>['length'];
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
