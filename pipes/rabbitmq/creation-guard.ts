import { newId, NoticesError } from '../../lib/pipe/index.js';
import type { AmqpConnection } from './amqp-connection.js';
import { ACCESS_REFUSED, ifForbidden, PRECONDITION_FAILED, replyCode } from './errors.js';
import type { Names } from './names.js';
import { queueDepth } from './queue-depth.js';
import { sharedSync, type Sync } from './sync-metadata.js';

// Many times what a running queue takes on a busy disk.
const PROBE_MS = 2000;

/**
 * RabbitMQ keeps its record of the newest quorum queue only in memory for a moment. If it is killed then, 3.10 brings that queue back
 * with no leader, so that every request to it hangs, and 4.0 brings it back empty. So a durable exchange, the flag, exists while a queue
 * is being created, and no instance sends to a flagged queue. That makes a flagged queue with no leader safe to delete.
 */
export class CreationGuard {
  readonly #connection: AmqpConnection;
  readonly #names: Names;
  /** Creating another queue writes the record out. */
  readonly #syncDirectory: Sync;

  constructor(connection: AmqpConnection, names: Names) {
    this.#connection = connection;
    this.#names = names;
    let scratch: string | undefined;
    this.#syncDirectory = sharedSync(connection, async (channel) => {
      if (scratch) await channel.deleteQueue(scratch);
      // A new name each time: the broker writes only when it must look one up on disk.
      scratch = names.helper('scratch', newId());
      await channel.assertQueue(scratch, { expires: 60_000, arguments: { 'x-queue-type': 'quorum' } });
      await channel.deleteQueue(scratch);
      scratch = undefined;
    });
  }

  /** Runs `declare`, and finishes what an earlier creator left. Call it under the queue's lock. */
  async around(queue: string, declare: () => Promise<void>): Promise<void> {
    const flag = this.#names.hashed('creating', queue);
    const found = await queueDepth(this.#connection, queue);
    // A user who may not bind goes without the flag, and still needs the sync.
    if (!found) await this.#setFlag(flag).catch(ifForbidden);
    else if (await this.#isFlagged(flag)) await this.#deleteIfLeaderless(queue);
    else return declare();
    await declare().catch(async (thrown: unknown) => {
      if (replyCode(thrown) !== ACCESS_REFUSED && replyCode(thrown) !== PRECONDITION_FAILED) throw thrown;
      // If it stayed, the flag would pass to a queue that is in use, or that another program makes later.
      if (found) await this.#syncDirectory();
      await this.remove(queue);
      throw thrown;
    });
    await this.#syncDirectory();
    await this.remove(queue);
  }

  /** Call it too for a queue that is in use: one that another program has filled must never pass for unfinished. */
  async remove(queue: string): Promise<void> {
    await this.#connection.use((channel) => channel.deleteExchange(this.#names.hashed('creating', queue))).catch(ifForbidden);
  }

  #setFlag(flag: string): Promise<void> {
    return this.#connection.use(async (channel) => {
      await channel.assertExchange(flag, 'fanout', { internal: true });
      await channel.bindExchange(flag, flag, '');
    });
  }

  /** The flag is bound to itself, so this is refused just when it exists. Asking outright would log an error for each sound queue. */
  async #isFlagged(flag: string): Promise<boolean> {
    try {
      await this.#connection.use((channel) => channel.deleteExchange(flag, { ifUnused: true }));
      return false;
    } catch (thrown) {
      if (replyCode(thrown) !== PRECONDITION_FAILED) throw thrown;
      return true;
    }
  }

  /** AMQP shows a queue with no leader only as one that looks empty and never answers a take. */
  async #deleteIfLeaderless(queue: string): Promise<void> {
    const connection = this.#connection;
    if (!(await queueDepth(connection, queue))?.idle || (await connection.answers((channel) => channel.get(queue), PROBE_MS))) return;
    const found = await queueDepth(connection, queue);
    if (found?.timedOut) throw new NoticesError('UNAVAILABLE', `RabbitMQ's queue ${JSON.stringify(queue)} is slow to answer.`);
    if (found?.idle) await connection.use((channel) => channel.deleteQueue(queue));
  }
}
