import { randomInt } from 'node:crypto';
import { NoticesError } from '../../lib/pipe/index.js';
import { AmqpConnection } from './amqp-connection.js';
import type { Basics } from './basics.js';
import { ifMissing, replyCode, RESOURCE_LOCKED } from './errors.js';
import type { Lock } from './locks.js';

/**
 * Lets others tell a process that is blocked from one that has ended. It holds an exclusive queue
 * on a connection with no heartbeat, which the broker therefore keeps until the socket closes.
 */
export class Presence {
  readonly #basics: Basics;
  #connection: AmqpConnection | undefined;
  #current: { id: number; lock: Lock } | undefined;
  #starting: Promise<number> | undefined;

  constructor(basics: Basics) {
    this.#basics = basics;
  }

  /** Resolves with the id under which others can find this instance. A lost connection ends that id. */
  async announce(): Promise<number> {
    if (this.#current?.lock.held) return this.#current.id;
    return (this.#starting ??= this.#start().finally(() => (this.#starting = undefined)));
  }

  isOwn(id: number): boolean {
    return this.#current?.id === id && this.#current.lock.held;
  }

  async exists(id: number): Promise<boolean> {
    const { connection, names } = this.#basics;
    try {
      return (await connection.use((channel) => channel.checkQueue(names.helper('presence', id))).catch(ifMissing)) !== undefined;
    } catch (thrown) {
      if (replyCode(thrown) !== RESOURCE_LOCKED) throw thrown;
      return true;
    }
  }

  async close(deadline: AbortSignal): Promise<void> {
    await this.#connection?.close(deadline);
  }

  async #start(): Promise<number> {
    const { config, host, names, locks, closing } = this.#basics;
    if (closing.aborted) throw new NoticesError('CLOSED', 'The instance was closed.');
    // Whatever heartbeat the URL names.
    const nodes = config.nodes.map((node) => ({ ...node, connect: { ...node.connect, heartbeat: 0 } }));
    const connection = (this.#connection ??= new AmqpConnection({ ...config, nodes }, 0, host.sendTimeoutMs));
    await Promise.all([connection.tried(closing), this.#current?.lock.release()]);
    const id = randomInt(2 ** 47);
    const lock = await locks.attempt(connection, names.helper('presence', id));
    if (!lock) throw connection.unavailable;
    this.#current = { id, lock };
    return id;
  }
}
