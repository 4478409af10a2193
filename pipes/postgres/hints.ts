import type pg from 'pg';
import { Condition, newId, retry, sleep, until } from '../../lib/pipe/index.js';
import { ignore } from './clients.js';
import { UNPARSED, type Database } from './database.js';

const POLL_MS = 100;
// With hints, polling only finds what they cannot tell of, such as a rollback.
const POLL_WITH_HINTS_MS = 500;
// So that an instance with many idle queues makes at most a hundred polls a second.
const POLL_MS_PER_WATCHER = 10;
const PING_MS = 5000;
// How long the test's notification may take, and how long a failed test stands.
const TEST_MS = 1000;
const RETEST_MS = 600_000;
// Several times the size of a usual pooler's pool.
const MOST_UNLISTENS = 100;

const PID = 'SELECT pg_backend_pid()::text AS pid';

/** Tells those who poll when it is worth doing so at once, by LISTEN on a connection of its own. Nothing depends on a hint arriving. */
export class Hints {
  readonly #database: Database;
  readonly #watchers = new Map<string, Set<() => void>>();
  #started = false;
  #listening = false;
  #retestAt = 0;

  constructor(database: Database) {
    this.#database = database;
  }

  /** How long to wait before looking again at something that had nothing new. */
  pollMs(many: boolean): number {
    // In case it is time to test again.
    this.#start();
    return Math.max(this.#listening ? POLL_WITH_HINTS_MS : POLL_MS, many ? this.#watchers.size * POLL_MS_PER_WATCHER : 0);
  }

  /** Returns its undo. */
  watch(topic: string, wake: () => void): () => void {
    const all = this.#watchers.get(topic) ?? new Set();
    this.#watchers.set(topic, all.add(wake));
    this.#start();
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

  #start(): void {
    if (!this.#started && this.#wanted) void this.#keepListening();
  }

  get #wanted(): boolean {
    return this.#watchers.size > 0 && performance.now() >= this.#retestAt && !this.#database.closing.signal.aborted;
  }

  async #keepListening(): Promise<void> {
    const { signal } = this.#database.closing;
    this.#started = true;
    while (this.#wanted) {
      await retry(() => this.#listen(), { signal, when: () => this.#wanted }).catch(ignore);
      await sleep(POLL_MS, signal);
    }
    this.#started = false;
  }

  /** Resolves once the connection is lost, or is of no more use. */
  async #listen(): Promise<void> {
    const { clients, schema, closing, failure, timeoutMs } = this.#database;
    if (failure) throw failure;
    const client = clients.separate();
    try {
      await client.connect();
      if (!(await this.#hearsNotifications(client))) {
        this.#retestAt = performance.now() + RETEST_MS;
        return;
      }
      const ended = new Condition();
      client.on('notification', ({ payload }) => this.#wake(payload!)).on('end', () => ended.notify());
      await this.#ask(client, `LISTEN "${schema}"`);
      this.#listening = true;
      for (const topic of this.#watchers.keys()) this.#wake(topic);
      do await ended.wait(PING_MS, closing.signal);
      while (this.#wanted && (await this.#ask(client, PID).catch(ignore)));
    } finally {
      this.#listening = false;
      await until(client.end(), closing.signal, timeoutMs);
    }
  }

  /** Whether a notification from another connection reaches this client. Through a pooler in transaction mode, none does. */
  async #hearsNotifications(client: pg.Client): Promise<boolean> {
    const { signal } = this.#database.closing;
    const channel = `notices test ${newId()}`;
    let heard = false;
    const arrival = new Promise<void>((resolve) => {
      client.on('notification', (notification) => {
        heard ||= notification.channel === channel;
        if (heard) resolve();
      });
    });
    const listener = await this.#ask(client, `LISTEN "${channel}"; ${PID}`);
    await this.#database.query(`SELECT pg_notify($1, '')::text AS reply`, [channel]);
    await until(arrival, signal, TEST_MS);
    // One that came while the event loop was blocked is read before this second timer fires.
    await until(arrival, signal, TEST_MS / 10);
    // Read now, since a pooler may pass it on with the reply to the next statement.
    const arrived = heard;
    // A pooler lends any of its connections, so it can take several tries to reach the one that listens.
    for (let tries = 0; tries < MOST_UNLISTENS; tries++) if ((await this.#ask(client, `UNLISTEN "${channel}"; ${PID}`)) === listener) break;
    return arrived;
  }

  /** Runs statements, and gives the last one's column `pid`. */
  async #ask(client: pg.Client, text: string): Promise<string | undefined> {
    const results = await client.query<{ pid: string }>({
      text,
      types: UNPARSED,
      query_timeout: this.#database.timeoutMs,
    } as pg.QueryConfig);
    return [results].flat().at(-1)!.rows[0]?.pid;
  }
}
