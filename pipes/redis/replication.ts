import type { Redis } from 'ioredis';
import { NoticesError } from '../../lib/pipe/index.js';
import type { Line } from './line.js';
import type { Client } from './options.js';
import { nodeFor } from './topology.js';

// WAIT holds up the connection, so it gives up soon and the call is repeated.
const REPLICA_WAIT_MS = 1000;

/** Waits for replicas to have a write. */
export class Replication {
  readonly #line: Line<Client>;
  /** Each connection's latest WAIT, which any write may share until it is sent. */
  readonly #waits = new WeakMap<Redis, { sent: boolean; copies: Promise<number> }>();

  constructor(line: Line<Client>) {
    this.#line = line;
  }

  /** `write` must change the slot of `key` each time it runs, also as a repeat. */
  async confirm<T>(replicas: number, key: string, write: () => Promise<T>): Promise<T> {
    const primary = (): Redis | undefined => this.#line.client && nodeFor(this.#line.client, key);
    const node = primary();
    const stream = node?.stream;
    const result = await write();
    // WAIT covers only the writes of its own connection, so that must be the one that wrote.
    const same = (): boolean => primary() === node && node?.stream === stream;
    const copies = node && same() ? await this.#wait(node, replicas) : 0;
    if (copies >= replicas && same()) return result;
    const count = `${same() ? copies : 0} of ${replicas}`;
    throw new NoticesError('UNAVAILABLE', `Only ${count} Redis replicas confirmed the write. Restore them, and allow this user WAIT.`, {
      mayBeStored: true,
    });
  }

  #wait(node: Redis, replicas: number): Promise<number> {
    const last = this.#waits.get(node);
    if (last && !last.sent) return last.copies;
    const send = (): Promise<number> => {
      next.sent = true;
      return node.wait(replicas, REPLICA_WAIT_MS).then(Number, () => 0);
    };
    const next = { sent: false, copies: Promise.resolve(last?.copies).then(send) };
    this.#waits.set(node, next);
    return next.copies;
  }
}
