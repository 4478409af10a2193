import { deadLetterRef, hasWildcard, until } from '../../lib/pipe/index.js';
import type { Binding, Connection, FailureInfo, Host, QueueSettings, Selection, Stats } from '../../lib/pipe/index.js';
import { ignore } from './clients.js';
import { Commits } from './commits.js';
import { PostgresConsumer } from './consumer.js';
import { Database } from './database.js';
import { diagnose } from './diagnosis.js';
import { Events } from './events.js';
import { Hints } from './hints.js';
import { inspectionFacets, readPage } from './inspect.js';
import { keysFacet } from './keys.js';
import type { Settings } from './options.js';
import { Sender } from './sender.js';
import { storeOf } from './store.js';
import { Transactions } from './transactions.js';
import { escape, prefixOf, qualified, regexOf, unescape, unqualified } from './wire.js';

// These calls read or delete a whole queue, so they get all the time that their caller waits.
const PATIENCE = 2;
const MOST_ROWS = 1000;
// Hints are not worth holding up a close for longer.
const LAST_HINTS_MS = 100;

export function connect(settings: Settings, host: Host): Connection {
  const database = new Database(settings, host);
  const hints = new Hints(database);
  const sender = new Sender(database, hints);
  const commits = new Commits(database, hints);
  const events = new Events(database, hints, host);
  const { namespace } = database;
  const schema = `"${database.schema}"`;

  const callOn = (queue: string, name: string, ...values: unknown[]): Promise<string> =>
    database.call(name, [qualified(namespace, queue), ...values], PATIENCE);
  const changed = (queue: string): void => hints.wrote(qualified(namespace, queue));
  const run = (sql: string, ...values: unknown[]): Promise<void> => database.query(sql, values).then(ignore);

  const clear = async (queue: string, everything: boolean): Promise<string[]> =>
    (JSON.parse(await callOn(queue, 'clear', everything)) as string[]).map(unescape);
  const clearDead = async (queue: string, redrive: boolean, { limit, ids }: Selection): Promise<number> =>
    Number(await callOn(queue, 'clear_dead', redrive, Math.min(limit, ids ? Number.MAX_SAFE_INTEGER : MOST_ROWS), ids?.map(escape)));

  return {
    send: (batch, request) => sender.send(batch, request),
    consume: (queue, options) => new PostgresConsumer(database, hints, queue, options),
    async close(deadline) {
      await until(commits.flush(), deadline, LAST_HINTS_MS);
      await database.close(deadline);
    },
    channels: events,
    store: storeOf(database, hints, events),
    transactions: new Transactions(database, commits),

    bindings: {
      bind(pattern, queue) {
        const wildcards = hasWildcard(pattern) ? [prefixOf(pattern), regexOf(pattern)] : [null, null];
        const sql = `WITH bound AS (INSERT INTO ${schema}.bindings VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING) SELECT ${schema}.list_queue($3)`;
        return run(sql, namespace, pattern, qualified(namespace, queue), ...wildcards);
      },
      unbind: (pattern, queue) =>
        run(
          `DELETE FROM ${schema}.bindings WHERE (namespace, pattern, queue) = ($1, $2, $3)`,
          namespace,
          pattern,
          qualified(namespace, queue),
        ),
      async list() {
        const sql = `SELECT coalesce(json_agg(b), '[]')::text AS reply FROM ${schema}.bindings b WHERE namespace = $1`;
        const bindings = JSON.parse(await database.query(sql, [namespace])) as Binding[];
        return bindings.map(({ pattern, queue }) => ({ pattern, queue: unqualified(queue) }));
      },
    },

    admin: {
      stats: async (queue) => JSON.parse(await callOn(queue, 'stats')) as Stats,
      flush: (queue) => clear(queue, false),
      deleteQueue: (queue) => clear(queue, true),
      diagnose: () => diagnose(database),
    },

    deadLetters: {
      list: async (queue, range) =>
        (await readPage(callOn, queue, true, range)).map((row) => ({
          ...row,
          ref: deadLetterRef(row.id, `${row.seq}-${row.turn}`),
          lastError: undefined,
          ...(JSON.parse(row.error) as FailureInfo),
        })),
      redrive: (queue, selection) => clearDead(queue, true, selection),
      purge: (queue, selection) => clearDead(queue, false, selection),
    },

    settings: {
      supported: ['maxLength', 'ttlMs', 'keyConcurrency'],
      async read(queue) {
        const sql = `SELECT json_strip_nulls(json_build_object('maxLength', max_length, 'ttlMs', ttl_ms, 'keyConcurrency', key_concurrency))::text AS reply`;
        return JSON.parse(
          (await database.query(`${sql} FROM ${schema}.queues WHERE queue = $1`, [qualified(namespace, queue)])) ?? '{}',
        ) as QueueSettings;
      },
      configure: (queue, { maxLength, ttlMs, keyConcurrency }) =>
        callOn(queue, 'configure_queue', maxLength, ttlMs && Math.ceil(ttlMs), keyConcurrency).then(() => changed(queue)),
    },

    keys: keysFacet(callOn, changed),
    ...inspectionFacets(callOn),
    queues: async () => (JSON.parse(await database.call('queue_names', [namespace], PATIENCE)) as string[]).map(unqualified),
    requeueExpired: async (queue, olderThanMs) => Number(await callOn(queue, 'requeue_expired', Math.ceil(olderThanMs))),
  };
}
