import type { Options } from 'amqplib';
import { ignore, type AmqpConnection } from './amqp-connection.js';
import { CreationGuard } from './creation-guard.js';
import { ACCESS_REFUSED, replyCode } from './errors.js';
import { assertArgumentsFit } from './frames.js';
import type { Locks } from './locks.js';
import type { Names } from './names.js';
import { queueDepth } from './queue-depth.js';
import type { Sync } from './sync-metadata.js';

// The delivery limit must never be met: 4.x defaults to 20, and on 3.x, -1 drops a message at its first requeue. With no limit at all, a
// requeued message would go to the back of the queue.
export const QUORUM = { 'x-queue-type': 'quorum', 'x-delivery-limit': Number.MAX_SAFE_INTEGER };

export interface Queue {
  /** In the broker. */
  readonly name: string;
  readonly options: Options.AssertQueue;
}

/** The options of a queue in which each message waits `ms`, and then goes to `exchange`. */
export const waitingFor = (ms: number, exchange: string): Queue['options'] => ({
  messageTtl: ms,
  deadLetterExchange: exchange,
  // Without this overflow mode, the broker quietly falls back to at-most-once.
  overflow: 'reject-publish',
  arguments: { ...QUORUM, 'x-dead-letter-strategy': 'at-least-once' },
});

/** Declares queues so that a new one is running, and on disk, before anyone uses it. */
export class QueueDeclarer {
  readonly #connection: AmqpConnection;
  readonly #names: Names;
  readonly #locks: Locks;
  readonly #guard: CreationGuard;
  readonly #syncMetadata: Sync;

  constructor(connection: AmqpConnection, names: Names, locks: Locks, syncMetadata: Sync) {
    this.#connection = connection;
    this.#names = names;
    this.#locks = locks;
    this.#syncMetadata = syncMetadata;
    this.#guard = new CreationGuard(connection, names);
  }

  /** `familiar` means that this instance has used the queue lately, so it is known to be running. */
  async assert({ name, options }: Queue, familiar: boolean): Promise<void> {
    const connection = this.#connection;
    assertArgumentsFit(options, connection.frameMax, 'declare');
    // A broker that denies transient queues, as 4.3 does by default, ends the connection that asks for one.
    if (options.durable === false)
      return connection.useSeparately((channel) => channel.assertQueue(name, options)).then(this.#syncMetadata);
    const declare = (): Promise<void> => connection.use((channel) => channel.assertQueue(name, options)).then(ignore);
    if (options.arguments?.['x-queue-type'] !== 'quorum') return declare().then(this.#syncMetadata);
    const found = await queueDepth(connection, name);
    if (found && familiar) return declare();
    if (found && !found.idle) return Promise.all([declare(), this.#guard.remove(name)]).then(ignore);

    // A quorum queue that another is creating seems to exist before it runs, and consuming from it then ends the connection.
    const create = (): Promise<void> => this.#guard.around(name, declare);
    await this.#locks.around(connection, this.#names.hashed('create-lock', name), create).catch((thrown: unknown) => {
      // The user may have rights to the queue and none to the lock.
      if (replyCode(thrown) === ACCESS_REFUSED) return declare();
      throw thrown;
    });
  }
}
