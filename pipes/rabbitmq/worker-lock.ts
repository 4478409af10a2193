import type { Channel, Message } from 'amqplib';
import { ignore, type AmqpConnection } from './amqp-connection.js';
import type { Dependencies } from './dependencies.js';
import { every } from './every.js';
import { QUORUM, type Queue } from './topology.js';

const CHECK_MS = 1000;
// A holder that has stored this many tokens and received none is no longer the active consumer.
const MISSED_TOKENS = 3;
// A standby stores a token only once in this many checks, in case the queue has lost its own.
const STANDBY_CHECKS = 10;
// The broker deletes the queue after this long without a consumer.
const UNUSED_MS = 3_600_000;
const TOKEN = Buffer.alloc(0);

/**
 * The lock of an exclusive worker. Contenders consume from a quorum queue that has a single active consumer, which the broker replaces
 * when its node dies. AMQP does not say who is active, so the queue holds an empty message, the token, and whoever receives one has the lock.
 * The holder keeps the newest unacknowledged, for its successor. The lock is on the worker's own connection, so both are lost together.
 */
export class WorkerLock {
  held = false;
  readonly #deps: Dependencies;
  readonly #connection: AmqpConnection;
  readonly #queue: Queue;
  readonly #onChange: () => void;
  #channel: Channel | undefined;

  constructor(deps: Dependencies, connection: AmqpConnection, name: string, onChange: () => void) {
    this.#deps = deps;
    this.#connection = connection;
    const options = { expires: UNUSED_MS, arguments: { ...QUORUM, 'x-single-active-consumer': true } };
    this.#queue = { name: deps.names.helper('exclusive', name), options };
    this.#onChange = onChange;
  }

  /** Joins the contenders, unless it has, and resolves with whether this worker has the lock. */
  async attempt(): Promise<boolean> {
    if (this.#channel) return this.held;
    const { topology } = this.#deps;
    await topology.declare(this.#queue);
    try {
      await this.#contend(await this.#connection.channel());
    } catch (thrown) {
      topology.forget(this.#queue);
      await this.release();
      throw thrown;
    }
    return this.held;
  }

  async release(): Promise<void> {
    const channel = this.#channel;
    this.#channel = undefined;
    this.held = false;
    await channel?.close().catch(ignore);
  }

  async #contend(channel: Channel): Promise<void> {
    const close = (): void => void channel.close().catch(ignore);
    let token: Message | undefined;
    let [checks, missed, storing] = [0, 0, false];
    const receive = (message: Message | null): void => {
      if (!message) return close();
      if (this.#channel !== channel) return;
      if (token) channel.ack(token);
      [token, missed] = [message, 0];
      if (this.held) return;
      this.held = true;
      this.#onChange();
    };
    // New tokens keep the broker's consumer timeout away, and show a holder that was replaced during a network partition.
    const storeToken = async (): Promise<void> => {
      if (this.held && missed >= MISSED_TOKENS) return close();
      storing = true;
      await this.#deps.publisher.append(this.#queue, TOKEN).then(() => missed++, ignore);
      storing = false;
    };
    const stopChecking = every(CHECK_MS, () => {
      if (!storing && (this.held || ++checks % STANDBY_CHECKS === 0)) void storeToken();
    });
    this.#channel = channel;
    channel.once('close', () => {
      stopChecking();
      if (this.#channel !== channel) return;
      this.#channel = undefined;
      this.held = false;
      this.#onChange();
    });
    await channel.consume(this.#queue.name, receive);
    void storeToken();
  }
}
