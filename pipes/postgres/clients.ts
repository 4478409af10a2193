import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import pg from 'pg';
import { after, NoticesError, onAbort, until } from '../../lib/pipe/index.js';
import { cancelStatement } from './cancel.js';
import { connectError, isLinkFailure, statementError, stateOf } from './errors.js';
import type { Settings } from './options.js';

// A send, a take and a settle at once, and one to spare.
const POOL_SIZE = 4;
// Time for a request to cancel to arrive. On a mute link, this much is added to the wait for the client's place in the pool.
const CANCEL_MS = 250;

export const ignore = (): void => {};

/** A connection's `pg` clients: its pool, and a time limit on all that they do. */
export class Clients {
  /** The host and port, for errors. */
  readonly address: string;
  readonly #pool: pg.Pool;
  readonly #ownsPool: boolean;
  readonly #config: pg.PoolConfig;
  readonly #sockets = new Set<Duplex>();
  readonly #dropped = new AbortController();
  /** For each client, how many timeouts there had been when it last answered. One that has been idle since may be mute too. */
  readonly #answeredAt = new WeakMap<pg.PoolClient, number>();
  #timeouts = 0;

  constructor({ pool, config }: Settings, timeoutMs: number) {
    const theirs = pool as pg.Pool | undefined;
    // A pool hides its password from a spread.
    const given = theirs ? { ...theirs.options, password: theirs.options.password } : (config as pg.PoolConfig);
    const stream = (): Duplex => {
      const socket = given.stream?.() ?? new Socket();
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
      return socket;
    };
    const defaults = { max: POOL_SIZE, connectionTimeoutMillis: timeoutMs, fallback_application_name: 'notices', keepAlive: true };
    this.#config = { ...defaults, ...given, stream };
    const { host, port } = new pg.Client(given);
    this.address = `${host}:${port}`;
    this.#ownsPool = !theirs;
    // The pool drops an idle client that fails, and the next statement finds out why.
    this.#pool = theirs ?? new pg.Pool(this.#config).on('error', ignore);
  }

  /** A client outside the pool, not yet connected. */
  separate(): pg.Client {
    return new pg.Client(this.#config).on('error', ignore);
  }

  /** Lends a client. Fails with a `NoticesError`, at the latest after `timeoutMs`. */
  use<T>(timeoutMs: number, action: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      let client: pg.PoolClient | undefined;
      let over = false;
      const end = (broken: boolean, running = false): void => {
        if (over) return;
        over = true;
        cancel();
        unwatch();
        if (client && running) void this.#abandon(client, timeoutMs);
        else client?.release(broken);
        if (!broken) client?.off('error', ignore);
      };
      const fail = (thrown: unknown): void => {
        // After an ordinary error the client is as good as new, unless it is left in a transaction or on a standby.
        const broken = isLinkFailure(thrown) || stateOf(thrown) === '25006' || client?.getTransactionStatus?.() !== 'I';
        // With no word from the server, the statement may still be running.
        end(broken, stateOf(thrown) === undefined && !this.#dropped.signal.aborted);
        reject(client ? statementError(thrown) : connectError(thrown, this.address));
      };
      const timeOut = (): void => {
        if (over) return;
        if (client) this.#timeouts++;
        fail(new Error(client ? `no answer in ${timeoutMs} ms` : `no connection in ${timeoutMs} ms`));
      };
      // A reply that came while the event loop was blocked is read before the second timer fires.
      let cancel = after(timeoutMs, () => (cancel = after(timeoutMs / 10, timeOut)));
      const unwatch = onAbort(this.#dropped.signal, () => fail(new NoticesError('CLOSED', 'The connection to PostgreSQL was closed.')));
      const run = async (): Promise<void> => {
        const lent = await this.#checkOut();
        if (over) return lent.release();
        client = lent.on('error', ignore);
        const result = await action(lent);
        this.#answeredAt.set(lent, this.#timeouts);
        end(false);
        resolve(result);
      };
      run().catch(fail);
    });
  }

  async close(deadline: AbortSignal): Promise<void> {
    this.#dropped.abort();
    if (this.#ownsPool) await until(this.#pool.end(), deadline, 100);
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Cancels a client's statement, and then ends the client. A pooler passes the request on only while the client is connected. */
  async #abandon(client: pg.PoolClient, timeoutMs: number): Promise<void> {
    const { signal } = this.#dropped;
    const cancel = async (): Promise<void> => {
      const socket = this.#config.stream!() as Socket;
      await until(cancelStatement(client, socket), signal, timeoutMs);
      socket.destroy();
    };
    await until(cancel(), signal, CANCEL_MS);
    client.release(true);
  }

  async #checkOut(): Promise<pg.PoolClient> {
    for (;;) {
      const client = await this.#pool.connect();
      if ((this.#answeredAt.get(client) ?? this.#timeouts) === this.#timeouts) return client;
      client.release(true);
    }
  }
}
