import type pg from 'pg';
import { Condition, retry, sleep, until } from '../../lib/pipe/index.js';
import { ignore } from './clients.js';
import type { Database } from './database.js';

const POLL_MS = 100;
// With hints, polling only finds what they cannot tell of, such as a rollback.
const POLL_WITH_HINTS_MS = 500;
// So that an instance with many idle queues makes at most a hundred polls a second.
const POLL_MS_PER_WATCHER = 10;
const PING_MS = 5000;

/** Tells those who poll when it is worth doing so at once, by LISTEN on a connection of its own. Nothing depends on a hint arriving. */
export class Hints {
  readonly #database: Database;
  readonly #watchers = new Map<string, Set<() => void>>();
  #started = false;
  #listening = false;

  constructor(database: Database) {
    this.#database = database;
  }

  /** How long to wait before looking again at something that had nothing new. */
  pollMs(many: boolean): number {
    return Math.max(this.#listening ? POLL_WITH_HINTS_MS : POLL_MS, many ? this.#watchers.size * POLL_MS_PER_WATCHER : 0);
  }

  /** Returns its undo. */
  watch(topic: string, wake: () => void): () => void {
    const all = this.#watchers.get(topic) ?? new Set();
    this.#watchers.set(topic, all.add(wake));
    if (!this.#started) void this.#keepListening();
    this.#started = true;
    return () => {
      if (all.delete(wake) && all.size === 0) this.#watchers.delete(topic);
    };
  }

  /** For this instance's own writes, of which the server would not tell it through a pooler. */
  wrote(topic: string): void {
    if (!this.#listening) this.#wake(topic);
  }

  #wake(topic: string): void {
    for (const wake of this.#watchers.get(topic) ?? []) wake();
  }

  async #keepListening(): Promise<void> {
    const { signal } = this.#database.closing;
    while (!signal.aborted && (await retry(() => this.#listen(), { signal }).catch(() => false))) await sleep(POLL_MS, signal);
  }

  /** Resolves once the connection is lost, or with false if this server cannot be listened to. */
  async #listen(): Promise<boolean> {
    const { clients, schema, closing, failure, timeoutMs } = this.#database;
    if (failure) throw failure;
    const client = clients.separate();
    const ask = (text: string): Promise<pg.QueryResult> => client.query({ text, query_timeout: timeoutMs } as pg.QueryConfig);
    try {
      await client.connect();
      // A pooler makes up the process id that it gives its clients. Through one, LISTEN would stay on a connection that others get.
      const { rows } = await ask('SELECT pg_backend_pid()::text AS pid');
      if ((rows[0] as { pid: string }).pid !== String((client as { processID?: number }).processID)) return false;
      const ended = new Condition();
      client.on('notification', ({ payload }) => this.#wake(payload!)).on('end', () => ended.notify());
      await ask(`LISTEN "${schema}"`);
      this.#listening = true;
      for (const topic of this.#watchers.keys()) this.#wake(topic);
      do await ended.wait(PING_MS, closing.signal);
      while (!closing.signal.aborted && (await ask('SELECT').catch(ignore)));
      return true;
    } finally {
      this.#listening = false;
      await until(client.end(), closing.signal, timeoutMs);
    }
  }
}
