import { createHash } from 'node:crypto';
import type { Channel, Options } from 'amqplib';
import { newId } from '../../lib/pipe/index.js';
import { ACCESS_REFUSED, ifForbidden, ifMissing, replyCode } from './faults.js';
import { ignore, type Link } from './link.js';
import type { Locks } from './locks.js';
import type { Names } from './names.js';

// Never reached, on any version: 4.x defaults to 20, and before it -1 drops a message at its first return.
// With no limit at all, a returned message would go to the back of the queue.
export const QUORUM = { 'x-queue-type': 'quorum', 'x-delivery-limit': Number.MAX_SAFE_INTEGER };

export interface Queue {
  /** In the broker. */
  readonly name: string;
  readonly options: Options.AssertQueue;
}

/** Declares queues so that a new quorum queue is running, and on disk, before anyone uses it. */
export class Founder {
  readonly #link: Link;
  readonly #names: Names;
  readonly #locks: Locks;
  readonly #scratch: string;
  #lastFlush: Promise<void> = Promise.resolve();
  #nextFlush: Promise<void> | undefined;

  constructor(link: Link, names: Names, locks: Locks) {
    this.#link = link;
    this.#names = names;
    this.#locks = locks;
    this.#scratch = names.helper('scratch', newId());
  }

  /** `familiar` says that this instance has used the queue lately. */
  async assert({ name, options }: Queue, familiar: boolean): Promise<void> {
    const link = this.#link;
    const declare = (): Promise<void> => link.use((channel) => channel.assertQueue(name, options)).then(ignore);
    if (options.arguments?.['x-queue-type'] !== 'quorum') return declare();
    const found = await link.use((channel) => channel.checkQueue(name)).catch(ifMissing);
    if (found && (familiar || found.messageCount + found.consumerCount > 0)) return declare();

    // A quorum queue that another is creating seems to exist before it runs, and consuming from it then ends the connection.
    const lock = this.#names.helper('create-lock', createHash('sha256').update(name).digest('hex').slice(0, 24));
    const create = async (): Promise<void> => {
      await declare();
      if (!found && link.version.startsWith('3.')) await this.#flushDirectory();
    };
    await this.#locks.around(link, lock, create).catch((thrown: unknown) => {
      // The user may have rights to the queue and none to the lock.
      if (replyCode(thrown) === ACCESS_REFUSED) return declare();
      throw thrown;
    });
  }

  /**
   * RabbitMQ 3.10 keeps its record of the newest quorum queue in memory for a moment. Killed then, it loses that
   * queue's confirmed messages and never runs it again. Creating another writes the record out.
   */
  #flushDirectory(): Promise<void> {
    const flush = async (channel: Channel): Promise<void> => {
      await channel.assertQueue(this.#scratch, { expires: 60_000, arguments: QUORUM });
      await channel.deleteQueue(this.#scratch);
    };
    // Queues created while one flush runs share the next.
    return (this.#nextFlush ??= this.#lastFlush.then(() => {
      this.#nextFlush = undefined;
      const flushed = this.#link.use(flush).catch(ifForbidden);
      this.#lastFlush = flushed.catch(ignore);
      return flushed;
    }));
  }
}
