import { setMaxListeners } from 'node:events';
import type { ConsumeOptions, Connection, Consumer, Facets, Host } from '../../lib/pipe/index.js';
import { activity, adminFacet } from './admin.js';
import { AmqpConnection } from './amqp-connection.js';
import { Bindings } from './bindings.js';
import { Browser } from './browser.js';
import { RabbitMQConsumer } from './consumer.js';
import { Delays } from './delays.js';
import type { Dependencies } from './dependencies.js';
import { listQueues } from './diagnose.js';
import { Locks } from './locks.js';
import { Names } from './names.js';
import type { Config } from './options.js';
import { Presence } from './presence.js';
import { Publisher } from './publisher.js';
import { Registry } from './registry.js';
import { Sender } from './sender.js';
import { DEFAULT_HEARTBEAT, SessionPool } from './session-pool.js';
import { Settings } from './settings.js';
import { Subscriber } from './subscriber.js';
import { Topology } from './topology.js';

/** Wires the parts of the pipe together, and reports the state of its AMQP connections. */
export class RabbitMQConnection implements Connection {
  readonly send: Connection['send'];
  readonly channels: Required<Facets>['channels'];
  readonly bindings: Bindings;
  readonly admin: Required<Facets>['admin'];
  readonly deadLetters: Browser;
  readonly settings: Settings;
  readonly peek: Facets['peek'];
  readonly queues: Facets['queues'];
  readonly activity: Facets['activity'];
  readonly verify: Required<Facets>['verify'];
  readonly #deps: Dependencies;
  readonly #sending: AmqpConnection;
  readonly #sessions: SessionPool;
  readonly #closing = new AbortController();
  readonly #delays: Delays;

  constructor(config: Config, host: Host) {
    // Every consumer may be waiting on it.
    setMaxListeners(0, this.#closing.signal);
    const connection = new AmqpConnection(config, DEFAULT_HEARTBEAT, host.sendTimeoutMs, () => this.#report());
    this.#sending = new AmqpConnection(config, DEFAULT_HEARTBEAT, host.sendTimeoutMs, () => this.#report());
    const names = new Names(host.namespace);
    const locks = new Locks();
    const topology = new Topology(connection, names, config, locks);
    this.#delays = new Delays(connection, names, topology);
    const publisher = new Publisher(this.#sending, topology, this.#delays);
    const basics = { config, host, names, connection, locks, closing: this.#closing.signal };
    this.#deps = { ...basics, topology, publisher, presence: new Presence(basics), abortedDequeues: new Map() };
    this.#sessions = new SessionPool(this.#deps);
    const registry = new Registry(this.#deps);
    this.settings = new Settings(this.#deps, registry);
    this.bindings = new Bindings(this.#deps, registry, this.settings);
    this.channels = new Subscriber(this.#deps);
    this.admin = adminFacet(this.#deps, this.bindings);
    this.deadLetters = new Browser(this.#deps, this.settings);
    const sender = new Sender(this.#deps, this.settings);
    this.send = (batch) => sender.send(batch);
    this.peek = (queue, page) => this.deadLetters.peek(queue, page);
    this.verify = (declarations) => this.bindings.verify(declarations);
    this.activity = (queue) => activity(this.#deps, queue);
    this.queues = config.management && (() => this.#listQueues());
  }

  consume(queue: string, options: ConsumeOptions): Consumer {
    return new RabbitMQConsumer(this.#deps, this.settings, this.#sessions.acquire(queue, options), options.leaseMs);
  }

  async #listQueues(): Promise<string[]> {
    const listed = await listQueues(this.#deps);
    return listed.flatMap(({ name, exclusive }) => (exclusive ? [] : (this.#deps.names.owned(name) ?? [])));
  }

  async close(deadline: AbortSignal): Promise<void> {
    this.#closing.abort();
    await Promise.all([this.#sending, this.#deps.presence, this.#deps.connection, this.#sessions].map((each) => each.close(deadline)));
  }

  #report(): void {
    const { host, connection, topology } = this.#deps;
    const sending = this.#sending;
    const error = connection.error ?? sending.error;
    // It may be another broker that answers next, or one that has lost its data.
    if (error) topology.forgetAll();
    else if (connection.model) this.#delays.restore();
    if (error) host.status({ state: 'disconnected', error });
    else if (!connection.model || !sending.model) host.status({ state: 'connecting' });
    else host.status(sending.blocked === undefined ? { state: 'connected' } : { state: 'blocked', reason: sending.blocked });
  }
}
