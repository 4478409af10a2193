import type { Notices } from '../api/instance.js';
import type { Inferred, Schemas, TypeMap } from '../api/names.js';
import type { NoticesOptions } from '../api/options.js';
import { invalid, NoticesError, type Stats } from '../pipe/index.js';
import { promiseOrCallback } from '../runtime/reporting-promise.js';
import type { Runtime } from '../runtime/runtime.js';
import { LeasedMessage } from '../work/message.js';
import { Client } from './client.js';
import { notify, type Methods, type Mixin } from './mixin.js';
import { readOptions } from './options.js';

type KeyMethod = 'stats' | 'peek' | 'flush' | 'queueSettings' | 'pause' | 'resume';
type Method = (...args: never[]) => unknown;

const clients = new WeakMap<object, Client>();

/** For what is built on instances inside this package; `undefined` for anything that is not one. */
export const clientOf = (instance: unknown): Client | undefined => clients.get(instance as object);
export const runtimeOf = (instance: unknown): Runtime | undefined => clientOf(instance)?.runtime;

function leased(message: unknown): LeasedMessage {
  if (message instanceof LeasedMessage) return message;
  throw invalid('message', 'a message from dequeue() or work()', message);
}

/** Returns at once, and connects in the background. */
export function createNotices<const S extends Schemas, M extends TypeMap = {}>(
  options: NoticesOptions & { schemas: S },
): Notices<Inferred<S, 'input', M>, Inferred<S, 'output', M>>;
export function createNotices<M extends TypeMap = TypeMap>(urlOrOptions?: string | NoticesOptions): Notices<M>;
export function createNotices(urlOrOptions?: string | NoticesOptions): unknown {
  const client = new Client(readOptions(urlOrOptions));
  const { runtime, producer, subscriptions, dequeuer, admin } = client;
  const { events } = runtime;

  /** A method that answers by promise or callback. No method needs its `this`, so all can be passed around. */
  const call =
    (required: number, method: Method): Method =>
    (...args) =>
      promiseOrCallback(events, required, args, method);

  /** Most sends have neither options nor a callback, and go straight to the producer. */
  const sending = (kind: 'queue' | 'publish'): Method => {
    const general = call(2, (name, payload, options) => producer.send(kind, name, payload, options));
    return (...args) => (args.length === 2 ? producer.send(kind, args[0]!, args[1], undefined) : general(...args));
  };

  /** A call about a queue, which with the option `key` is about that key alone. */
  const byKey =
    (method: KeyMethod) =>
    (name: string, options: never): Promise<unknown> =>
      'key' in Object(options) ? client.features('key').keys(admin)[method](name, options) : admin[method](name, options);

  const instance = {
    notify: (target: object) => notify(target, mixin),
    publish: sending('publish'),
    subscribe: call(2, (pattern, handler, options) => subscriptions.subscribe(pattern, handler, options)),
    unsubscribe: call(2, (pattern, handler) => subscriptions.unsubscribe(pattern, handler)),
    listen: client.listen.bind(client),
    bind: call(2, (pattern, name) => admin.bind(pattern, name)),
    unbind: call(2, (pattern, name) => admin.unbind(pattern, name)),
    bindings: call(0, () => admin.bindings()),
    queue: sending('queue'),
    queueMany: call(2, (name, payloads, options) => producer.queueMany(name, payloads, options)),
    dequeue: call(1, (name, options) => dequeuer.dequeue(name, options)),
    work: (name: never, handler: never, options: never) => client.work(name, handler, options, false),
    workBatch: (name: never, handler: never, options: never) => client.work(name, handler, options, true),
    ack: call(1, (message, options) => leased(message).ack(options)),
    requeue: call(1, (message, options) => leased(message).requeue(options)),
    requeueExpired: call(2, (name, olderThanMs) => admin.requeueExpired(name, olderThanMs)),
    length: call(1, async (name, options: unknown) => {
      // In notices 0.x this asked for the processing list, so the waiting count would be a wrong answer.
      if (options === true) throw new NoticesError('INVALID_ARGUMENT', 'length counts waiting messages; use stats(name) for processing');
      return ((await byKey('stats')(name, (options || undefined) as never)) as Stats).waiting;
    }),
    stats: call(1, byKey('stats')),
    keys: call(1, (name, options) => client.features('keys').keys(admin).largest(name, options)),
    activity: call(1, (name) => client.features('activity').inspect(admin).activity(name)),
    blockers: call(1, (name) => client.features('blockers').inspect(admin).blockers(name)),
    steps: call(2, (name, id, options) => client.features('steps').steps(name, id, options)),
    deadLetterGroups: call(1, (name, options) => client.features('deadLetterGroups').inspect(admin).deadLetterGroups(name, options)),
    peek: call(1, byKey('peek')),
    deadLetters: call(1, (name, options) => admin.deadLetters(name, options)),
    redrive: call(1, (name, options) => admin.clearDead('redrive', name, options)),
    purgeDeadLetters: call(1, (name, options) => admin.clearDead('purge', name, options)),
    flushQueue: call(1, byKey('flush')),
    configureQueue: call(2, (name, settings) => admin.configureQueue(name, settings)),
    configureKey: call(3, (name, key, settings) => client.features('configureKey').keys(admin).configure(name, key, settings)),
    deleteQueue: call(1, (name) => admin.deleteQueue(name)),
    queues: call(0, () => admin.queues()),
    diagnose: call(0, () => admin.diagnose()),
    queueSettings: call(1, byKey('queueSettings')),
    pauseQueue: call(1, byKey('pause')),
    resumeQueue: call(1, byKey('resume')),
    capabilities: call(0, () => client.features('capabilities').capabilities()),
    schedule: call(2, (id, options) => client.features('schedule').schedules.schedule(id, options)),
    unschedule: call(1, (id) => client.features('unschedule').schedules.unschedule(id)),
    runSchedule: call(1, (id) => client.features('runSchedule').schedules.run(id)),
    schedules: call(0, (filter) => client.features('schedules').schedules.list(filter)),
    status: call(2, (name, id) => client.features('status').status(name, id)),
    result: call(2, (name, id, options) => client.features('result').result(name, id, options)),
    watch: (name: never, id: never, options: never) => client.features('watch').watch(name, id, options),
    find: call(1, (name, options) => client.features('find').find(name, options)),
    logs: (name: never, id: never, options: never) => client.features('logs').logs(name, id, options),
    cancel: call(2, (name, id) => client.features('cancel').cancel(name, id)),
    reschedule: call(3, (name, id, options) => client.features('reschedule').reschedule(name, id, options)),
    sendEvent: call(4, (name, id, event, payload, options) => client.features('sendEvent').sendEvent(name, id, event, payload, options)),
    request: call(2, (name, payload, options) => client.features('request').request(name, payload, options)),
    use: runtime.middleware.use.bind(runtime.middleware),
    on: events.on.bind(events),
    off: events.off.bind(events),
    ready: call(0, () => runtime.broker.ready()),
    health: () => client.health(),
    // As a signal's listener it is given the signal's name.
    close: call(0, (options: unknown) =>
      client.close(typeof options === 'string' && options.startsWith('SIG') ? undefined : (options as never)),
    ),
    [Symbol.asyncDispose]: () => client.close(undefined),
  } satisfies Record<keyof Notices, Method>;

  const methods: Methods = {
    notifyPublish: instance.publish,
    notifySubscribe(this: object, ...args) {
      return promiseOrCallback(events, 2, args, (pattern, handler, options) => subscriptions.subscribe(pattern, handler, options, this));
    },
    notifyUnsubscribe(this: object, ...args) {
      return promiseOrCallback(events, 2, args, (pattern, handler) => subscriptions.unsubscribe(pattern, handler, this));
    },
    notifyQueue: instance.queue,
    notifyDequeue(this: object, ...args) {
      return instance.dequeue(...(args.map((arg: unknown) => (typeof arg === 'function' ? arg.bind(this) : arg)) as never[]));
    },
    notifyWork(this: object, name, handler, options) {
      return client.work(name, handler, options, false, this);
    },
    notifyAck: instance.ack,
    notifyRequeue: instance.requeue,
    notifyRequeueExpired: instance.requeueExpired,
    notifyLength: instance.length,
    notifyFlushQueue: instance.flushQueue,
  };
  const mixin: Mixin = { methods, isClosed: () => runtime.phase === 'closed' };

  clients.set(instance, client);
  return instance;
}
