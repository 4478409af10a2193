import type pg from 'pg';
import { asNoticesError, Condition, newId, NoticesError, reasonOf, retry, type Host } from '../../lib/pipe/index.js';
import { Clients } from './clients.js';
import { isLinkFailure, isMissing, stateOf } from './errors.js';
import { migrationWithin, VERSION } from './migrations.js';
import type { Settings } from './options.js';

// How often the server is checked, its clock read and expired rows deleted, while the connection is in use.
const CHECK_MS = 5000;
// While a migration waits for a lock, everybody else waits behind it. So it gives up after this long, and tries again.
const MIGRATION_LOCK_MS = 500;
const OLDEST_SERVER = 14;
const SHORTEST_RECEIPT_MS = 120_000;

/** Names a request in `receipts`, and says until when to keep it. */
export type Receipt = readonly [id: string, keepUntil: number];

interface Server {
  now: number;
  version: number;
  encoding: string;
  isolation: string;
  standby: boolean;
  installed: boolean;
}

const SERVER = `SELECT json_build_object(
  'now', floor(date_part('epoch', clock_timestamp()) * 1000), 'version', current_setting('server_version_num')::int / 10000,
  'encoding', current_setting('server_encoding'), 'isolation', current_setting('default_transaction_isolation'), 'standby', pg_is_in_recovery(),
  'installed', EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = $1 AND tablename = 'migrations')
)::text AS reply`;

/** Keeps the user's type parsers, which may be global, from having a say. */
export const UNPARSED = { getTypeParser: () => String } as pg.CustomTypesConfig;

/** Every statement gives one text. None is named, since a pooler may forget it. */
async function textOf(client: pg.ClientBase, sql: string, values: unknown[] = []): Promise<string> {
  return (await client.query<{ reply: string }>({ text: sql, values, types: UNPARSED })).rows[0]?.reply as string;
}

export const callSql = (schema: string, name: string, count: number): string =>
  `SELECT "${schema}".${name}(${Array.from({ length: count }, (_, index) => `$${index + 1}`).join(', ')})::text AS reply`;

/** The link to the server: migrates the schema, reports the status and the clock, and runs statements. */
export class Database {
  readonly schema: string;
  readonly namespace: string;
  readonly clients: Clients;
  /** Half of what callers wait, so that a statement on a mute connection has time for another. */
  readonly timeoutMs: number;
  readonly closing = new AbortController();
  /** Why statements cannot run now. */
  failure: NoticesError | undefined = new NoticesError('UNAVAILABLE', 'PostgreSQL has not answered yet.');

  readonly #host: Host;
  readonly #suspect = new Condition();
  #clockOffset = 0;
  #readCommitted = true;
  /** A statement has run for a caller since the last check. */
  #used = false;

  constructor(settings: Settings, host: Host) {
    this.schema = settings.schema;
    this.namespace = host.namespace ?? '';
    this.timeoutMs = Math.max(Math.ceil(host.sendTimeoutMs / 2), 500);
    this.clients = new Clients(settings, this.timeoutMs);
    this.#host = host;
    void this.#monitor();
  }

  receipt(): Receipt {
    return [newId(), Math.round(performance.now() + this.#clockOffset + Math.max(SHORTEST_RECEIPT_MS, 8 * this.timeoutMs))];
  }

  /** Calls a function of the schema. `patience` multiplies the time limit. */
  call(name: string, values: unknown[], patience = 1): Promise<string> {
    return this.query(callSql(this.schema, name, values.length), values, patience);
  }

  /** Runs one statement in a transaction of its own, and gives its column `reply`. */
  query(sql: string, values: unknown[], patience = 1): Promise<string> {
    this.#used = true;
    return this.#run(sql, values, patience);
  }

  /** For a statement on the user's own connection. */
  noteUse(): void {
    this.#used = true;
  }

  checkNow(): void {
    this.#used = true;
    this.#suspect.notify();
  }

  close(deadline: AbortSignal): Promise<void> {
    this.closing.abort();
    this.failure = new NoticesError('CLOSED', 'The connection to PostgreSQL was closed.');
    return this.clients.close(deadline);
  }

  async #run(sql: string, values: unknown[], patience = 1): Promise<string> {
    if (this.failure) throw this.failure;
    try {
      return await this.clients.use(this.timeoutMs * patience, async (client) => {
        if (this.#readCommitted) return textOf(client, sql, values);
        // The functions take a lock and then read, which needs a new snapshot for each of their statements.
        await client.query('BEGIN ISOLATION LEVEL READ COMMITTED');
        const reply = await textOf(client, sql, values);
        await client.query('COMMIT');
        return reply;
      });
    } catch (thrown) {
      const { cause } = thrown as NoticesError;
      if (isLinkFailure(cause) || isMissing(cause) || stateOf(cause) === '25006') this.checkNow();
      throw thrown;
    }
  }

  async #monitor(): Promise<void> {
    const { signal } = this.closing;
    const report = (thrown: unknown, tries: number): boolean => {
      const error = asNoticesError(thrown);
      // One broken connection of the pool is no outage.
      if (signal.aborted || (tries === 0 && !this.failure && error.mayBeStored)) return true;
      this.failure = new NoticesError(error.code, error.message, { cause: error.cause });
      this.#host.status({ state: 'disconnected', error: this.failure });
      return true;
    };
    while (!signal.aborted) {
      await retry(() => this.#check(), { signal, when: report }).catch(() => {});
      if (signal.aborted) return;
      this.failure = undefined;
      this.#host.status({ state: 'connected' });
      void this.#sweep();
      // Nothing is sent while nothing is in use, so that a server that suspends when idle can.
      do await this.#suspect.wait(CHECK_MS, signal);
      while (!this.#used && !signal.aborted);
      this.#used = false;
    }
  }

  async #check(): Promise<void> {
    const version = await this.clients.use(this.timeoutMs, async (client) => {
      const askedAt = performance.now();
      const server = JSON.parse(await textOf(client, SERVER, [this.schema])) as Server;
      this.#host.time(server.now, askedAt);
      this.#clockOffset = server.now - askedAt;
      this.#readCommitted = server.isolation === 'read committed';
      this.#assertUsable(server);
      return server.installed ? Number(await textOf(client, `SELECT max(version)::text AS reply FROM "${this.schema}".migrations`)) : 0;
    });
    if (version > VERSION)
      throw new NoticesError(
        'REFUSED',
        `Schema "${this.schema}" has version ${version}, and this release reads ${VERSION}. Upgrade notices.`,
      );
    if (version < VERSION) await this.#migrate();
  }

  #assertUsable({ version, encoding, standby }: Server): void {
    const server = `PostgreSQL at ${this.clients.address}`;
    if (version < OLDEST_SERVER)
      throw new NoticesError('REFUSED', `${server} is version ${version}; notices needs ${OLDEST_SERVER} or later.`);
    if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII')
      throw new NoticesError('REFUSED', `${server} keeps this database in ${encoding}, which cannot hold all text. Use a UTF8 database.`);
    if (standby) throw new NoticesError('UNAVAILABLE', `${server} is a standby. Connect to the primary.`);
  }

  async #migrate(): Promise<void> {
    try {
      await this.clients.use(10 * this.timeoutMs, async (client) => {
        // By itself first. `pg` reports a failure before it hears that a transaction is open, and the client would go back to the pool in it.
        await client.query('BEGIN ISOLATION LEVEL READ COMMITTED');
        await client.query(migrationWithin(this.schema, MIGRATION_LOCK_MS));
      });
    } catch (thrown) {
      const { cause } = thrown as NoticesError;
      if (stateOf(cause) === '55P03')
        throw new NoticesError('UNAVAILABLE', `The migration of schema "${this.schema}" waits for a transaction that uses its tables.`, {
          cause,
        });
      if (stateOf(cause) !== '42501') throw thrown;
      throw new NoticesError(
        'REFUSED',
        `Schema "${this.schema}" is missing or out of date, and this role may not change it (${reasonOf(cause)}). ` +
          'Have one that may run the SQL from "notices migrate --print".',
        { cause },
      );
    }
  }

  async #sweep(): Promise<void> {
    try {
      for (const name of ['sweep', 'sweep_pending']) while ((await this.#run(callSql(this.schema, name, 0), [])) === 'true');
    } catch (thrown) {
      const error = asNoticesError(thrown);
      if (error.code === 'REFUSED' && !this.failure) this.#host.warn(error);
    }
  }
}
