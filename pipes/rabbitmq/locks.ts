import { NoticesError, retryDelayMs } from '../../lib/pipe/index.js';
import { NOT_FOUND, replyCode, RESOURCE_LOCKED } from './faults.js';
import { ignore, type Link } from './link.js';
import { realWait } from './time.js';

// After this many tries, about five seconds, the wait goes back to lib, which knows the caller's patience.
const TRIES = 16;

export interface Lock {
  /** False once its connection is lost. */
  readonly held: boolean;
  release(): Promise<void>;
}

/** A lock is an exclusive queue: one connection at most can declare it, and it ends with that connection. */
export class Locks {
  // The broker lets a connection declare its own queue again, so holders in this instance are kept apart here.
  readonly #taken = new Set<string>();
  readonly #turns = new Map<string, Promise<void>>();

  /** `undefined` when another has it. */
  async attempt(link: Link, name: string): Promise<Lock | undefined> {
    if (this.#taken.has(name)) return undefined;
    this.#taken.add(name);
    const { model } = link;
    try {
      await link.use((channel) => channel.assertQueue(name, { exclusive: true, durable: false, arguments: { 'x-queue-type': 'classic' } }));
    } catch (thrown) {
      this.#taken.delete(name);
      // NOT_FOUND is the answer while the last holder's queue is being removed.
      if (replyCode(thrown) === RESOURCE_LOCKED || replyCode(thrown) === NOT_FOUND) return undefined;
      throw thrown;
    }
    return {
      get held(): boolean {
        return link.model !== undefined && link.model === model;
      },
      release: async (): Promise<void> => {
        if (link.model === model) await link.use((channel) => channel.deleteQueue(name)).catch(ignore);
        this.#taken.delete(name);
      },
    };
  }

  around<T>(link: Link, name: string, work: () => Promise<T>): Promise<T> {
    const result = (this.#turns.get(name) ?? Promise.resolve()).then(async () => {
      const lock = await this.#acquire(link, name);
      try {
        return await work();
      } finally {
        await lock.release();
      }
    });
    const turn: Promise<void> = result.then(ignore, ignore).then(() => {
      if (this.#turns.get(name) === turn) this.#turns.delete(name);
    });
    this.#turns.set(name, turn);
    return result;
  }

  async #acquire(link: Link, name: string): Promise<Lock> {
    for (let tries = 0; tries < TRIES; tries++) {
      const lock = await this.attempt(link, name);
      if (lock) return lock;
      await realWait(link.changed, retryDelayMs(tries - 2) / 2);
    }
    throw new NoticesError('UNAVAILABLE', `Another process holds the RabbitMQ queue ${JSON.stringify(name)}, which serves as a lock.`);
  }
}
