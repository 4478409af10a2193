import type { Admin, AdminHooks } from '../admin/admin.js';
import type { Capabilities, EventOptions, MessageStatus, RequestOptions, ScheduleOptions, WaitOptions } from '../api/features.js';
import type { FindOptions, FoundPage, LogEntry, LogOptions } from '../api/features.js';
import type { Step, StepsOptions } from '../api/operations.js';
import type { Logger, QueueOptions } from '../api/options.js';
import { until } from '../async/time.js';
import type { Subscriptions } from '../broadcast/subscriptions.js';
import { EventSender } from '../flows/events.js';
import type { SendChild } from '../flows/gather.js';
import { checkFind, find } from '../history/find.js';
import { checkLogs, readLog } from '../history/log-reader.js';
import { checkSteps, readSteps } from '../history/steps.js';
import { StoreAdmin } from '../hooks/admin-hooks.js';
import { ConsumerHooks } from '../hooks/consumer-hooks.js';
import { KeyAdmin } from '../hooks/key-admin.js';
import { logTo } from '../hooks/logging.js';
import { UntilEmpty } from '../hooks/until-empty.js';
import { Inspection } from '../inspection/inspection.js';
import { addExtra, extraOf } from '../message/extra.js';
import { headers } from '../message/headers.js';
import { trackingOf } from '../message/tracking.js';
import { abortSignal, checkOptions, duration, label, orInfinity, positiveDuration, queueName, record, text } from '../pipe/index.js';
import type { Outgoing, Pipe } from '../pipe/index.js';
import { Requester } from '../requests/requester.js';
import { ConnectionManager } from '../runtime/connection-manager.js';
import type { Runtime } from '../runtime/runtime.js';
import { refusalOf } from '../runtime/send-buffer.js';
import { Schedules } from '../schedules/schedules.js';
import { ROUTE, transaction, type Encoded, type Route } from '../send/options.js';
import type { Producer } from '../send/producer.js';
import { TransactionalSender } from '../send/transactional-sender.js';
import type { Draft } from '../store/draft.js';
import { merged } from '../store/merged.js';
import { QueueStates } from '../store/queue-state.js';
import { Store } from '../store/store.js';
import { checkDebounce, Debouncer } from '../tracking/debouncer.js';
import { Families, reschedule } from '../tracking/families.js';
import { Observer } from '../tracking/observer.js';
import { Records } from '../tracking/records.js';
import { TrackedSender } from '../tracking/tracked-sender.js';
import type { MakeQueueHooks } from '../work/queue-hooks.js';

const WAIT_OPTIONS = { timeoutMs: orInfinity(duration), signal: abortSignal };
const EVENT_OPTIONS = { dedupeId: label, transaction };
const REQUEST_OPTIONS = { timeoutMs: positiveDuration, signal: abortSignal, headers };

/** What the features are built on. */
export interface Core {
  runtime: Runtime;
  producer: Producer;
  subscriptions: Subscriptions;
  /** Made after the features. */
  admin: Admin;
}

const ignore = (): void => {};

/** A connection that serves only as a store. Its outages are reported as errors, but are not the instance's status. */
function connectStore(pipe: Pipe | Promise<Pipe>, { broker, clock, events, namespace }: Runtime): ConnectionManager {
  const local = { replaced: ignore, pending: (): undefined => undefined, encoded: <C>(content: C): C => content };
  const host = {
    clock,
    namespace,
    sendTimeoutMs: broker.timeoutMs,
    hear: ignore,
    missed: ignore,
    time: ignore,
    restore: async (): Promise<void> => {},
    local,
  };
  return new ConnectionManager(pipe, host, { emit: ignore, report: events.report });
}

/** Wires schedules, limits, records, steps, requests and transactions into one instance. */
export class Features {
  readonly store: Store;
  readonly schedules: Schedules;
  readonly families: Families;
  readonly states: QueueStates;
  readonly adminHooks: AdminHooks;
  readonly hooks: MakeQueueHooks;
  readonly transactional: TransactionalSender;
  readonly #core: Core;
  readonly #sender: TrackedSender;
  readonly #debouncer: Debouncer;
  readonly #observer: Observer;
  readonly #requester: Requester;
  readonly #events: EventSender;

  constructor(core: Core, storePipe: Pipe | Promise<Pipe> | undefined) {
    const { runtime, producer, subscriptions } = core;
    const store = storePipe ? new Store(connectStore(storePipe, runtime), false) : new Store(runtime.broker, true);
    const states = new QueueStates(store, runtime.events.report, (queue) => core.admin.discard(queue));
    const records = new Records(runtime, store);
    const families = new Families(records);
    const post = (message: Outgoing): Promise<unknown> => producer.post(message);
    const addRecord = (draft: Draft, message: Outgoing): void => this.#sender.addRecordOf(draft, message);
    const schedules = new Schedules({ runtime, store, states, send: this.#sendTick, addRecord }, (options) => this.#encodeTick(options));
    [this.#core, this.store, this.states, this.families, this.schedules] = [core, store, states, families, schedules];
    this.transactional = new TransactionalSender(runtime);
    this.#sender = new TrackedSender(records);
    this.#debouncer = new Debouncer(records, this.#sender);
    this.#observer = new Observer(records);
    this.#events = new EventSender(records);
    this.#requester = new Requester(runtime, subscriptions);
    this.adminHooks = new StoreAdmin({ families, states, schedules, sender: this.#sender });
    const parts = { store, families, schedules, publish: post, sendChild: this.#sendChild };
    this.hooks = (queue, options, changed): ConsumerHooks => new ConsumerHooks(parts, states, queue, options, changed);
  }

  /** The route of a tracked or debounced message. */
  route(options: QueueOptions): Route {
    const [{ keepMs, tags }, { debounce }] = [trackingOf(options), options];
    if (debounce) return (checkDebounce(options), (encoded) => this.#debouncer.send(encoded, debounce, { keepMs, tags }));
    return (encoded) => {
      this.#sender.orderId(encoded.message);
      return this.#sender.send(encoded, { keepMs, tags, priority: extraOf(encoded.message)?.priority });
    };
  }

  keys(admin: Admin): KeyAdmin {
    return new KeyAdmin(admin, this);
  }

  inspect(admin: Admin): Inspection {
    return new Inspection(admin, this.families, this.states);
  }

  untilEmpty(): UntilEmpty {
    return new UntilEmpty(this.#core.admin, this);
  }

  logTo(logger: Logger): void {
    logTo(logger, this.#core.runtime.events);
  }

  async capabilities(): Promise<Capabilities> {
    const { broker } = this.#core.runtime;
    await Promise.all([broker, this.store.broker].map((each) => each.request(async () => {})));
    const [keys, stored] = [Boolean(broker.traits!.keys), this.store.exists === true];
    const [tenants, transactions] = [broker.connection!.keys !== undefined, broker.connection!.transactions !== undefined];
    const withStore = { debounce: stored, schedules: stored, limits: stored, pause: stored, tracking: stored, steps: stored };
    return { keys, tenants, priority: broker.traits!.priority === true, dedupe: keys, ...withStore, transactions };
  }

  status(queue: string, id: string): Promise<MessageStatus | undefined> {
    return this.#about('status', queue, id, () => this.#observer.status(queue, id));
  }

  result(queue: string, id: string, options?: WaitOptions): Promise<unknown> {
    checkOptions(options, WAIT_OPTIONS, 'result');
    return this.#about('result', queue, id, () => this.#observer.result(queue, id, options ?? {}));
  }

  watch(queue: string, id: string, options?: Pick<WaitOptions, 'signal'>): AsyncIterableIterator<MessageStatus> {
    checkOptions(options, { signal: abortSignal }, 'watch');
    this.#check(queue, id);
    return this.#observer.watch(
      queue,
      id,
      options?.signal,
      this.#sender.inOrder(queue, id, async () => {}, false),
    );
  }

  find(queue: string, options?: FindOptions): Promise<FoundPage> {
    checkFind(options);
    queueName(queue, 'The queue name');
    this.#core.runtime.assertOpen();
    return this.store.require('find').then(() => find(this.families.records, queue, options ?? {}));
  }

  steps(queue: string, id: string, options?: StepsOptions): Promise<Step[]> {
    checkSteps(options);
    return this.#about('steps', queue, id, () => readSteps(this.families, queue, id, options ?? {}));
  }

  logs(queue: string, id: string, options?: LogOptions): AsyncIterableIterator<LogEntry> {
    checkLogs(options);
    this.#check(queue, id);
    const sent = this.#sender.inOrder(queue, id, async () => {}, false);
    return readLog(this.families.records, this.#observer, { queue, id, sent }, options ?? {});
  }

  cancel(queue: string, id: string): Promise<boolean> {
    return this.#change('cancel', queue, id, () => this.families.cancel(queue, id));
  }

  reschedule(queue: string, id: string, options: { delayMs: number }): Promise<boolean> {
    record(options, 'The options of reschedule');
    checkOptions(options, { delayMs: duration }, 'reschedule');
    duration(options.delayMs, 'delayMs');
    return this.#change('reschedule', queue, id, () => reschedule(this.families.records, queue, id, Math.ceil(options.delayMs)));
  }

  sendEvent(queue: string, id: string, name: string, payload: unknown, options?: EventOptions): Promise<boolean> {
    checkOptions(options, EVENT_OPTIONS, 'sendEvent');
    this.#check(queue, id);
    return this.#change('sendEvent', queue, id, this.#events.prepare(queue, id, name, payload, options ?? {}));
  }

  request(queue: string, payload: unknown, options?: RequestOptions): Promise<unknown> {
    checkOptions(options, REQUEST_OPTIONS, 'request');
    queueName(queue, 'The queue name');
    this.#core.runtime.assertOpen();
    return this.#requester.request(queue, options ?? {}, (id, replyTo, ttlMs, ready) => {
      const route: Route = ({ message, post }) => {
        message.id = id;
        addExtra(message, { replyTo });
        return post(ready) as Promise<string>;
      };
      return this.#core.producer.send('queue', queue, payload, { headers: options?.headers, ttlMs, [ROUTE]: route });
    });
  }

  /** The instance has begun to close. */
  closing(): void {
    this.schedules.close();
    this.store.broker.stopWaitingForBroker();
  }

  /** Call it once handlers have ended, and before the broker's connection closes. */
  async close(deadline: AbortSignal): Promise<void> {
    const { store } = this;
    await store.pending.idle(deadline);
    this.#observer.close();
    this.states.close();
    store.close();
    if (!store.holdsQueues) await until(store.broker.close(deadline), deadline);
  }

  readonly #sendChild: SendChild = ({ queue, payload, ...options }, id, extra, measured) => {
    const route: Route = async (encoded) => {
      const { message, checked } = encoded;
      message.id = id;
      measured(message.body.length);
      if (checked) await checked;
      this.#screen(message);
      return this.#sender.send(encoded, extra);
    };
    return this.#core.producer.send('queue', queue, payload, merged(options, { [ROUTE]: route }) as QueueOptions);
  };

  readonly #sendTick = (message: Outgoing): Promise<unknown> => {
    const extra = extraOf(message);
    const post: Encoded['post'] = (ready) => this.#core.producer.post(message, ready);
    return extra?.keepMs === undefined ? post() : this.#sender.send({ message, checked: undefined, transaction: undefined, post }, extra);
  };

  async #encodeTick({ queue, payload = null, headers: given, ttlMs, key, priority, track }: ScheduleOptions): Promise<Outgoing> {
    const message = await this.#core.producer.encode(queue, payload, { headers: given, ttlMs, key, priority, track });
    await this.#core.runtime.broker.request(async () => this.#screen(message));
    return message;
  }

  /** For a message that may reach the broker through the store, and so not pass the send buffer's checks. */
  #screen(message: Outgoing): void {
    const { traits, connection } = this.#core.runtime.broker;
    const refusal = refusalOf(message, traits!, connection!);
    if (refusal) throw refusal;
  }

  #check(queue: string, id: string): void {
    queueName(queue, 'The queue name');
    text(id, "The message's id");
    this.#core.runtime.assertOpen();
  }

  #about<T>(method: string, queue: string, id: string, action: () => Promise<T>, changes = false): Promise<T> {
    this.#check(queue, id);
    return this.#sender.inOrder(queue, id, this.store.exists ? action : () => this.store.require(method).then(action), changes);
  }

  /** Closing waits for it, and so do later calls about the message. */
  #change<T>(method: string, queue: string, id: string, action: () => Promise<T>): Promise<T> {
    const work = this.#about(method, queue, id, action, true);
    this.store.pending.track(work);
    return work;
  }
}
