import { newId, NoticesError } from '../../lib/pipe/index.js';
import { ACCESS_REFUSED, ifForbidden, PRECONDITION_FAILED, replyCode } from './faults.js';
import { flusher, type Flush } from './flush.js';
import type { Link } from './link.js';
import { measure } from './measure.js';
import type { Names } from './names.js';

// Many times what a running queue takes on a busy disk.
const PROBE_MS = 2000;

/**
 * RabbitMQ 3 keeps its record of the newest quorum queue in memory for a moment. Killed then, it brings that
 * queue back with no leader, for good, and whatever touches it hangs. So a durable mark stands while a queue
 * is created, and until it is gone no instance sends there. That makes a marked queue with no leader safe to delete.
 */
export class Scaffold {
  readonly #link: Link;
  readonly #names: Names;
  /** Creating another queue writes the record out. */
  readonly #flushDirectory: Flush;

  constructor(link: Link, names: Names) {
    this.#link = link;
    this.#names = names;
    let scratch: string | undefined;
    this.#flushDirectory = flusher(link, async (channel) => {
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
    const mark = this.#names.hashed('creating', queue);
    const found = await measure(this.#link, queue);
    // A user who may not bind goes without the mark, and still needs the flush.
    if (!found) await this.#raise(mark).catch(ifForbidden);
    else if (await this.#stands(mark)) await this.#deleteIfLeaderless(queue);
    else return declare();
    await declare().catch(async (thrown: unknown) => {
      if (replyCode(thrown) !== ACCESS_REFUSED && replyCode(thrown) !== PRECONDITION_FAILED) throw thrown;
      // Left standing, the mark would pass to a queue that is in use, or that another program makes later.
      if (found) await this.#flushDirectory();
      await this.remove(queue);
      throw thrown;
    });
    await this.#flushDirectory();
    await this.remove(queue);
  }

  /** Call it too for a queue that is in use: one that another program has filled must never pass for unfinished. */
  async remove(queue: string): Promise<void> {
    await this.#link.use((channel) => channel.deleteExchange(this.#names.hashed('creating', queue))).catch(ifForbidden);
  }

  #raise(mark: string): Promise<void> {
    return this.#link.use(async (channel) => {
      await channel.assertExchange(mark, 'fanout', { internal: true });
      await channel.bindExchange(mark, mark, '');
    });
  }

  /** The mark is bound to itself, so this is refused just when it exists. Asking outright would log an error for each sound queue. */
  async #stands(mark: string): Promise<boolean> {
    try {
      await this.#link.use((channel) => channel.deleteExchange(mark, { ifUnused: true }));
      return false;
    } catch (thrown) {
      if (replyCode(thrown) !== PRECONDITION_FAILED) throw thrown;
      return true;
    }
  }

  /** AMQP shows a queue with no leader only as one that looks empty and never answers a take. */
  async #deleteIfLeaderless(queue: string): Promise<void> {
    const link = this.#link;
    if (!(await measure(link, queue))?.idle || (await link.answers((channel) => channel.get(queue), PROBE_MS))) return;
    const found = await measure(link, queue);
    if (found?.doubtful) throw new NoticesError('UNAVAILABLE', `RabbitMQ's queue ${JSON.stringify(queue)} is slow to answer.`);
    if (found?.idle) await link.use((channel) => channel.deleteQueue(queue));
  }
}
