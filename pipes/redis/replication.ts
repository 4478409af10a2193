import type { Redis } from 'ioredis';
import { NoticesError } from '../../lib/pipe/index.js';
import { socketOf } from './driver-internals.js';
import type { Client } from './options.js';
import type { ReconnectingClient } from './reconnecting-client.js';
import { nodeFor } from './topology.js';

// WAIT holds up the connection, so it gives up soon and the call is repeated.
const REPLICA_WAIT_MS = 1000;

/** Waits for replicas to have a write. */
export class Replication {
  readonly #connection: ReconnectingClient<Client>;
  readonly #replicas: number;
  /** Each connection's latest WAIT, which any write may share until it is sent. */
  readonly #waits = new WeakMap<Redis, { sent: boolean; copies: Promise<number> }>();

  constructor(connection: ReconnectingClient<Client>, replicas: number) {
    this.#replicas = replicas;
    this.#connection = connection;
  }

  /** `write` must change the slot of `key` each time it runs, also as a repeat. */
  async confirm<T>(key: string, write: () => Promise<T>): Promise<T> {
    const primary = (): Redis | undefined => this.#connection.client && nodeFor(this.#connection.client, key);
    const node = primary();
    const stream = socketOf(node);
    const result = await write();
    // WAIT covers only the writes of its own connection, so that must be the one that wrote.
    const same = (): boolean => primary() === node && socketOf(node) === stream;
    const copies = node && same() ? await this.#wait(node) : 0;
    if (copies >= this.#replicas && same()) return result;
    const count = `${same() ? copies : 0} of ${this.#replicas}`;
    throw new NoticesError('UNAVAILABLE', `Only ${count} Redis replicas confirmed the write. Restore them, and allow this user WAIT.`, {
      mayBeStored: true,
    });
  }

  #wait(node: Redis): Promise<number> {
    const last = this.#waits.get(node);
    if (last && !last.sent) return last.copies;
    const send = (): Promise<number> => {
      next.sent = true;
      return node.wait(this.#replicas, REPLICA_WAIT_MS).then(Number, () => 0);
    };
    const next = { sent: false, copies: Promise.resolve(last?.copies).then(send) };
    this.#waits.set(node, next);
    return next.copies;
  }
}
