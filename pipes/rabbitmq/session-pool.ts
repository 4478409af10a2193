import type { ConsumeOptions } from '../../lib/pipe/index.js';
import { AmqpConnection } from './amqp-connection.js';
import { ConsumerSession, type Receiver } from './consumer-session.js';
import type { Dependencies } from './dependencies.js';
import { PullConsumer } from './pull-consumer.js';
import { PushConsumer } from './push-consumer.js';

/** In seconds. It suits the default lease. */
export const DEFAULT_HEARTBEAT = 10;
// Each `dequeue` call may name its own lease, so its heartbeat is rounded up to one of these.
const DEQUEUE_HEARTBEATS = [1, 3, DEFAULT_HEARTBEAT, 60];

/** The broker gives up on a silent client after two or three heartbeats. By default it allows none longer than a minute. */
function heartbeatFor({ leaseMs, streaming }: ConsumeOptions): number {
  const exact = Math.min(Math.max(Math.floor(leaseMs / 3000), 1), 60);
  return streaming ? exact : DEQUEUE_HEARTBEATS.find((heartbeat) => heartbeat >= exact)!;
}

export interface PooledSession {
  readonly session: ConsumerSession;
  readonly receiver: Receiver;
  /** Call it once for each `acquire`. */
  readonly release: () => Promise<void>;
}

/**
 * Gives each worker a session of its own, and all `dequeue` calls on a queue a shared one. The heartbeat is what ends a lease,
 * so there is a connection for each heartbeat, which closes with its last session.
 */
export class SessionPool {
  readonly #deps: Dependencies;
  readonly #connections = new Map<number, AmqpConnection>();
  readonly #shared = new Map<string, PooledSession>();
  readonly #users = new Map<PooledSession | AmqpConnection, number>();

  constructor(deps: Dependencies) {
    this.#deps = deps;
  }

  acquire(queue: string, options: ConsumeOptions): PooledSession {
    const heartbeat = heartbeatFor(options);
    const key = `${heartbeat} ${queue}`;
    const pooled = (!options.streaming && this.#shared.get(key)) || this.#create(queue, options, heartbeat, key);
    if (!options.streaming) this.#shared.set(key, pooled);
    this.#addUsers(pooled, 1);
    return pooled;
  }

  async close(deadline: AbortSignal): Promise<void> {
    await Promise.all([...this.#connections.values()].map((connection) => connection.close(deadline)));
  }

  #create(queue: string, options: ConsumeOptions, heartbeat: number, key: string): PooledSession {
    const connection = this.#connect(heartbeat);
    this.#addUsers(connection, 1);
    const session = new ConsumerSession(this.#deps, connection, queue, options);
    const receiver = options.streaming ? new PushConsumer(this.#deps, session, options.exclusive) : new PullConsumer(this.#deps, session);
    const release = async (): Promise<void> => {
      if (this.#addUsers(pooled, -1) > 0) return;
      if (!options.streaming) this.#shared.delete(key);
      await receiver.close();
      await session.close();
      if (this.#addUsers(connection, -1) > 0 || connection === this.#deps.connection) return;
      this.#connections.delete(heartbeat);
      await connection.close(this.#deps.closing);
    };
    const pooled = { session, receiver, release };
    return pooled;
  }

  #connect(heartbeat: number): AmqpConnection {
    const { config, host, connection, closing } = this.#deps;
    if (heartbeat === DEFAULT_HEARTBEAT || closing.aborted) return connection;
    if (!this.#connections.has(heartbeat)) this.#connections.set(heartbeat, new AmqpConnection(config, heartbeat, host.sendTimeoutMs));
    return this.#connections.get(heartbeat)!;
  }

  /** Returns how many there are then. */
  #addUsers(used: PooledSession | AmqpConnection, change: number): number {
    const users = (this.#users.get(used) ?? 0) + change;
    if (users > 0) this.#users.set(used, users);
    else this.#users.delete(used);
    return users;
  }
}
