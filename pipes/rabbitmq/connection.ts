import { setMaxListeners } from 'node:events';
import type { AdminFacet, BindingsFacet, ChannelsFacet, DeadLettersFacet, SettingsFacet } from '../../lib/pipe/index.js';
import type { DeadLetterRecord, Connection, ConsumeOptions, Consumer, Finding, Host, Outcome, Outgoing } from '../../lib/pipe/index.js';
import type { Binding, Declaration, DeclarationState, Page, QueueSettings, Selection, Stats, Stored } from '../../lib/pipe/index.js';
import { Bindings } from './bindings.js';
import type { Broker } from './broker.js';
import { Browser } from './browser.js';
import { RabbitMQConsumer } from './consumer.js';
import { Delays } from './delays.js';
import { diagnose, listQueues } from './diagnose.js';
import { ifForbidden, ifMissing } from './faults.js';
import { Link } from './link.js';
import { Locks } from './locks.js';
import { Names } from './names.js';
import type { Config } from './options.js';
import { Presence } from './presence.js';
import { Publisher } from './publisher.js';
import { Registry } from './registry.js';
import { Sender } from './sender.js';
import { Settings } from './settings.js';
import { Subscriber } from './subscriber.js';
import { Topology, type Queue } from './topology.js';

const DEFAULT_LEASE_MS = 30_000;

/** The broker gives up on a silent client after two or three heartbeats. By default it allows none longer than a minute. */
const heartbeatFor = (leaseMs: number): number => Math.min(Math.max(Math.floor(leaseMs / 3000), 1), 60);

export class RabbitMQConnection implements Connection {
  readonly channels: ChannelsFacet = this;
  readonly admin: AdminFacet = this;
  readonly bindings: BindingsFacet = {
    bind: (...args) => this.bind(...args),
    unbind: (...args) => this.unbind(...args),
    list: () => this.listBindings(),
  };
  readonly deadLetters: DeadLettersFacet = {
    list: (...args) => this.listDeadLetters(...args),
    redrive: (...args) => this.redrive(...args),
    purge: (...args) => this.purgeDeadLetters(...args),
  };
  readonly settings: SettingsFacet = { supported: ['maxLength', 'ttlMs'], configure: (...args) => this.configureQueue(...args) };
  readonly queues: Connection['queues'];
  readonly #broker: Broker;
  readonly #sending: Link;
  /** By heartbeat, which is what a lease comes to here. One of them is `broker.link`. */
  readonly #taking = new Map<number, Link>();
  readonly #closing = new AbortController();
  readonly #delays: Delays;
  readonly #settings: Settings;
  readonly #bindings: Bindings;
  readonly #sender: Sender;
  readonly #subscriber: Subscriber;
  readonly #browser: Browser;

  constructor(config: Config, host: Host) {
    // Every consumer may be waiting on it.
    setMaxListeners(0, this.#closing.signal);
    const heartbeat = heartbeatFor(DEFAULT_LEASE_MS);
    const link = new Link(config, heartbeat, host.sendTimeoutMs, () => this.#report());
    this.#sending = new Link(config, heartbeat, host.sendTimeoutMs, () => this.#report());
    this.#taking.set(heartbeat, link);
    this.queues = config.management === undefined ? undefined : () => this.#listQueues();
    const names = new Names(host.namespace);
    const locks = new Locks();
    const topology = new Topology(link, names, config, locks);
    this.#delays = new Delays(link, names, topology);
    const publisher = new Publisher(this.#sending, topology, this.#delays);
    const parts = { config, host, names, link, locks, closing: this.#closing.signal };
    this.#broker = { ...parts, topology, publisher, presence: new Presence(parts) };
    const registry = new Registry(this.#broker);
    this.#settings = new Settings(this.#broker, registry);
    this.#bindings = new Bindings(this.#broker, registry, this.#settings);
    this.#sender = new Sender(this.#broker, this.#settings);
    this.#subscriber = new Subscriber(this.#broker);
    this.#browser = new Browser(this.#broker, this.#settings);
  }

  send(batch: readonly Outgoing[]): Promise<readonly Outcome[]> {
    return this.#sender.send(batch);
  }

  subscribe(pattern: string): Promise<void> {
    return this.#subscriber.subscribe(pattern);
  }

  unsubscribe(pattern: string): Promise<void> {
    return this.#subscriber.unsubscribe(pattern);
  }

  consume(queue: string, options: ConsumeOptions): Consumer {
    const { config, host } = this.#broker;
    const heartbeat = heartbeatFor(options.leaseMs);
    if (!this.#taking.has(heartbeat) && !this.#closing.signal.aborted)
      this.#taking.set(heartbeat, new Link(config, heartbeat, host.sendTimeoutMs));
    return new RabbitMQConsumer(this.#broker, this.#settings, this.#taking.get(heartbeat) ?? this.#broker.link, queue, options);
  }

  async stats(name: string): Promise<Stats> {
    const { topology } = this.#broker;
    const counting = topology.count(topology.helper('dead', name)).then((count) => count ?? 0, ifForbidden);
    const [waiting = 0, dead] = await Promise.all([topology.count(topology.queue(name)), counting]);
    return { waiting, processing: undefined, delayed: undefined, dead };
  }

  async flush(name: string): Promise<void> {
    const { link, topology } = this.#broker;
    await link.use((channel) => channel.purgeQueue(topology.queue(name).name)).catch(ifMissing);
  }

  peek(queue: string, page: Page): Promise<Stored[]> {
    return this.#browser.peek(queue, page);
  }

  listDeadLetters(queue: string, page: Page): Promise<DeadLetterRecord[]> {
    return this.#browser.deadLetters(queue, page);
  }

  redrive(queue: string, selection: Selection): Promise<number> {
    return this.#browser.clear(queue, selection, true);
  }

  purgeDeadLetters(queue: string, selection: Selection): Promise<number> {
    return this.#browser.clear(queue, selection, false);
  }

  async deleteQueue(name: string): Promise<void> {
    const { link, topology } = this.#broker;
    const remove = async (queue: Queue): Promise<void> => {
      await link.use((channel) => channel.deleteQueue(queue.name)).catch(ifMissing);
      topology.forget(queue);
    };
    // The registry first, or another instance could take this for a loss. If that fails, as in an alarm, space is still freed.
    try {
      await this.#bindings.removeQueue(name).catch(ifForbidden);
    } finally {
      await remove(topology.queue(name));
      await Promise.all([remove(topology.helper('dead', name)), remove(topology.helper('returns', name))]).catch(ifForbidden);
    }
    await topology.flush();
  }

  async configureQueue(name: string, settings: QueueSettings): Promise<void> {
    const { topology } = this.#broker;
    await topology.declare(topology.queue(name));
    await this.#settings.configure(name, settings);
  }

  async #listQueues(): Promise<string[]> {
    const listed = await listQueues(this.#broker);
    return listed.flatMap(({ name, exclusive }) => (exclusive ? [] : (this.#broker.names.owned(name) ?? [])));
  }

  bind(pattern: string, queue: string): Promise<void> {
    return this.#bindings.bind(pattern, queue);
  }

  unbind(pattern: string, queue: string): Promise<void> {
    return this.#bindings.unbind(pattern, queue);
  }

  listBindings(): Promise<Binding[]> {
    return this.#bindings.list();
  }

  verify(declarations: readonly Declaration[]): Promise<DeclarationState[]> {
    return this.#bindings.verify(declarations);
  }

  diagnose(): Promise<Finding[]> {
    return diagnose(this.#broker, this.#sending.blocked);
  }

  async close(deadline: AbortSignal): Promise<void> {
    this.#closing.abort();
    await Promise.all([this.#sending, this.#broker.presence, ...this.#taking.values()].map((each) => each.close(deadline)));
  }

  #report(): void {
    const { host, link, topology } = this.#broker;
    const sending = this.#sending;
    const error = link.error ?? sending.error;
    // It may be another broker that answers next, or one that has lost its data.
    if (error) topology.forgetAll();
    else if (link.model) this.#delays.restore();
    if (error) host.status({ state: 'disconnected', error });
    else if (!link.model || !sending.model) host.status({ state: 'connecting' });
    else host.status(sending.blocked === undefined ? { state: 'connected' } : { state: 'blocked', reason: sending.blocked });
  }
}
