import { NoticesError, retry, realClock } from '../../lib/pipe/index.js';
import { ignore, type AmqpConnection } from './amqp-connection.js';
import { NOT_FOUND, replyCode, RESOURCE_LOCKED } from './errors.js';
import { KeyedMutex } from './keyed-mutex.js';

// After this many tries, about five seconds, the call fails and lib decides whether to go on waiting.
const TRIES = 11;

export const EXCLUSIVE = { exclusive: true, durable: false, arguments: { 'x-queue-type': 'classic' } };

export interface Lock {
  /** False once its connection is lost. */
  readonly held: boolean;
  release(): Promise<void>;
}

/** A lock is an exclusive queue: one connection at most can declare it, and it ends with that connection. */
export class Locks {
  // The broker lets a connection declare its own queue again, so holders in this instance are kept apart here.
  readonly #taken = new Set<string>();
  readonly #mutex = new KeyedMutex();

  /** `undefined` when another has it. */
  async attempt(connection: AmqpConnection, name: string): Promise<Lock | undefined> {
    if (this.#taken.has(name)) return undefined;
    this.#taken.add(name);
    const { model } = connection;
    try {
      await connection.use((channel) => channel.assertQueue(name, EXCLUSIVE));
    } catch (thrown) {
      this.#taken.delete(name);
      // NOT_FOUND is the answer while the last holder's queue is being removed.
      if (replyCode(thrown) === RESOURCE_LOCKED || replyCode(thrown) === NOT_FOUND) return undefined;
      throw thrown;
    }
    return {
      get held(): boolean {
        return connection.model !== undefined && connection.model === model;
      },
      release: async (): Promise<void> => {
        if (connection.model === model) await connection.use((channel) => channel.deleteQueue(name)).catch(ignore);
        this.#taken.delete(name);
      },
    };
  }

  /** Runs `work` while holding the lock. */
  around<T>(connection: AmqpConnection, name: string, work: () => Promise<T>): Promise<T> {
    return this.#mutex.run([name], async () => {
      const lock = await this.#acquire(connection, name);
      return work().finally(() => lock.release());
    });
  }

  #acquire(connection: AmqpConnection, name: string): Promise<Lock> {
    const busy = new NoticesError(
      'UNAVAILABLE',
      `Another process holds the RabbitMQ queue ${JSON.stringify(name)}, which serves as a lock.`,
    );
    const acquire = async (): Promise<Lock> => (await this.attempt(connection, name)) ?? Promise.reject(busy);
    return retry(acquire, { when: (thrown, tries) => thrown === busy && tries < TRIES - 1, wake: connection.changed }, realClock);
  }
}
