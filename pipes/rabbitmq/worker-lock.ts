import type { Channel } from 'amqplib';
import { ignore, type AmqpConnection } from './amqp-connection.js';
import type { Dependencies } from './dependencies.js';
import { queueDepth } from './queue-depth.js';
import { every, realNow } from './time.js';
import { QUORUM, type Queue } from './topology.js';

export const STANDBY_POLL_MS = 250;
const CHECK_MS = 1000;
// A contender is a second consumer only for an instant. One that stays for this many checks also believes that it has the lock.
const RIVAL_CHECKS = 3;
// The broker deletes the queue after this long without a consumer.
const UNUSED_MS = 3_600_000;

/**
 * The lock of an exclusive worker, which belongs to the only consumer of an empty quorum queue. A contender subscribes and then counts
 * the consumers, so of two that try together, at least one sees the other. A quorum queue stops counting the consumers of a dead node,
 * whereas an exclusive queue can outlive its node. The lock is on the worker's own connection, so both are lost together.
 */
export class WorkerLock {
  readonly #deps: Dependencies;
  readonly #connection: AmqpConnection;
  readonly #queue: Queue;
  readonly #onLost: () => void;
  #channel: Channel | undefined;
  #nextTryAt = 0;

  constructor(deps: Dependencies, connection: AmqpConnection, name: string, onLost: () => void) {
    this.#deps = deps;
    this.#connection = connection;
    this.#queue = { name: deps.names.helper('exclusive', name), options: { expires: UNUSED_MS, arguments: QUORUM } };
    this.#onLost = onLost;
  }

  get held(): boolean {
    return this.#channel !== undefined;
  }

  /** Resolves with whether this worker has the lock. */
  async attempt(): Promise<boolean> {
    if (this.held || realNow() < this.#nextTryAt) return this.held;
    const { topology } = this.#deps;
    this.#nextTryAt = realNow() + STANDBY_POLL_MS / 2;
    await topology.declare(this.#queue);
    const found = await queueDepth(this.#connection, this.#queue.name);
    if (!found) topology.forget(this.#queue);
    if (found?.consumers !== 0 || found.timedOut) return false;

    const channel = await this.#connection.channel();
    const close = (): Promise<void> => channel.close().catch(ignore);
    try {
      await channel.consume(this.#queue.name, (message) => void (message ?? close()), { noAck: true });
      if ((await channel.checkQueue(this.#queue.name)).consumerCount === 1) this.#hold(channel);
      // Both contenders may have backed off, and must not meet again.
      else this.#nextTryAt = realNow() + Math.random() * 4 * STANDBY_POLL_MS;
    } finally {
      if (!this.held) await close();
    }
    return this.held;
  }

  async release(): Promise<void> {
    const channel = this.#channel;
    this.#channel = undefined;
    await channel?.close().catch(ignore);
  }

  #hold(channel: Channel): void {
    this.#channel = channel;
    let rivalChecks = 0;
    // When a network partition heals, the holder that was cut off counts as a consumer again, beside its successor.
    const check = async (): Promise<void> => {
      rivalChecks = (await channel.checkQueue(this.#queue.name)).consumerCount > 1 ? rivalChecks + 1 : 0;
      if (rivalChecks === RIVAL_CHECKS) await channel.close();
    };
    const stopChecking = every(CHECK_MS, () => void check().catch(ignore));
    channel.once('close', () => {
      stopChecking();
      if (this.#channel !== channel) return;
      this.#channel = undefined;
      this.#onLost();
    });
  }
}
