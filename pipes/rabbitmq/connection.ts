import { setMaxListeners } from 'node:events';
import type { Buried, Connection, ConsumeOptions, Consumer, Finding, Host, Outcome, Outgoing } from '../../lib/pipe/index.js';
import type { Page, QueueSettings, Selection, Stats, Stored } from '../../lib/pipe/index.js';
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
import { Publisher } from './publisher.js';
import { Sender } from './sender.js';
import { Settings } from './settings.js';
import { Subscriber } from './subscriber.js';
import { Topology, type Queue } from './topology.js';

const DEFAULT_LEASE_MS = 30_000;

/** The broker gives up on a silent client after two or three heartbeats. By default it allows none longer than a minute. */
const heartbeatFor = (leaseMs: number): number => Math.min(Math.max(Math.floor(leaseMs / 3000), 1), 60);

export class RabbitMQConnection implements Connection {
  readonly #broker: Broker;
  readonly #sending: Link;
  /** By heartbeat, which is what a lease comes to here. One of them is `broker.link`. */
  readonly #taking = new Map<number, Link>();
  readonly #closing = new AbortController();
  readonly #delays: Delays;
  readonly #settings: Settings;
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
    const names = new Names(host.namespace);
    const locks = new Locks();
    const topology = new Topology(link, names, config, locks);
    this.#delays = new Delays(link, names, topology);
    const publisher = new Publisher(this.#sending, topology, this.#delays);
    this.#broker = { config, host, names, link, topology, publisher, locks, closing: this.#closing.signal };
    this.#settings = new Settings(this.#broker);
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

  deadLetters(queue: string, page: Page): Promise<Buried[]> {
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
    await remove(topology.queue(name));
    await Promise.all([remove(topology.helper('dead', name)), remove(topology.helper('returns', name)), this.#settings.remove(name)]).catch(
      ifForbidden,
    );
    await topology.flush();
  }

  async configureQueue(name: string, settings: QueueSettings): Promise<void> {
    const { topology } = this.#broker;
    await topology.declare(topology.queue(name));
    await this.#settings.configure(name, settings);
  }

  async queues(): Promise<string[]> {
    const listed = await listQueues(this.#broker);
    return listed.flatMap(({ name, exclusive }) => (exclusive ? [] : (this.#broker.names.owned(name) ?? [])));
  }

  async bind(pattern: string, name: string): Promise<void> {
    const { link, topology } = this.#broker;
    const queue = topology.queue(name);
    // Whatever was declared earlier may have been deleted since.
    topology.forget(queue);
    await Promise.all([topology.declare(queue), topology.declareChannels(true)]);
    await link.use((channel) => channel.bindQueue(queue.name, topology.exchanges[1], pattern));
    await Promise.all([topology.flush(), this.#settings.noteBinding(name, pattern, true)]);
  }

  async unbind(pattern: string, name: string): Promise<void> {
    const { link, topology } = this.#broker;
    await link.use((channel) => channel.unbindQueue(topology.queue(name).name, topology.exchanges[1], pattern)).catch(ifMissing);
    await Promise.all([topology.flush(), this.#settings.noteBinding(name, pattern, false)]);
  }

  diagnose(): Promise<Finding[]> {
    return diagnose(this.#broker, this.#sending.blocked);
  }

  async close(deadline: AbortSignal): Promise<void> {
    this.#closing.abort();
    await Promise.all([this.#sending, ...this.#taking.values()].map((link) => link.close(deadline)));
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
