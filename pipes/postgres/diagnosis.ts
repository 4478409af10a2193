import type { Finding } from '../../lib/pipe/index.js';
import type { Database } from './database.js';
import { VERSION } from './migrations.js';

// By then a busy queue has left enough dead rows behind to slow its takes.
const OLD_TRANSACTION_SECONDS = 300;
const MANY_DEAD_ROWS = 1_000_000;

interface Facts {
  version: string;
  settings: Record<string, string>;
  rows: { dead: number; live: number };
  oldest: { pid: number; seconds: number | null } | null;
  /** Replication slots and prepared transactions that hold back a vacuum. */
  others: string[];
}

const FACTS = `SELECT json_build_object(
  'version', current_setting('server_version'),
  'settings', (SELECT json_object_agg(name, setting) FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit', 'autovacuum')),
  'rows', (SELECT json_build_object('dead', sum(n_dead_tup), 'live', sum(n_live_tup)) FROM pg_stat_user_tables WHERE schemaname = $1),
  'oldest', (
    SELECT json_build_object('pid', pid, 'seconds', floor(date_part('epoch', clock_timestamp() - xact_start))) FROM pg_stat_activity
    WHERE pid <> pg_backend_pid() AND coalesce(backend_xid, backend_xmin) IS NOT NULL AND backend_type IS DISTINCT FROM 'autovacuum worker'
      AND (datname = current_database() OR datname IS NULL)
    ORDER BY greatest(age(backend_xid), age(backend_xmin)) DESC, xact_start LIMIT 1
  ),
  'others', ARRAY(
    SELECT 'replication slot ' || slot_name FROM pg_replication_slots WHERE xmin IS NOT NULL AND NOT active
    UNION ALL SELECT 'prepared transaction ' || gid FROM pg_prepared_xacts WHERE prepared < now() - interval '${OLD_TRANSACTION_SECONDS} s'
  )
)::text AS reply`;

const finding = (check: string, detail: string, problem: false | Finding['level'], remedy: string): Finding =>
  problem ? { check, level: problem, detail, remedy } : { check, level: 'ok', detail };

function oldestTransaction({ oldest, others }: Facts): Finding {
  const check = 'oldest transaction';
  const remedy = 'End it, and set idle_in_transaction_session_timeout: no row deleted since it began can be vacuumed.';
  if (others.length > 0)
    return finding(check, `Vacuuming waits for ${others.join(', ')}.`, 'warning', 'Drop or finish what is not in use.');
  if (!oldest) return finding(check, 'No other transaction is open.', false, remedy);
  const { pid, seconds } = oldest;
  if (seconds === null)
    return finding(
      check,
      `It is in process ${pid}, whose age this role may not see.`,
      'unknown',
      'Run this as a role with pg_read_all_stats.',
    );
  return finding(check, `It has been open for ${seconds} s, in process ${pid}.`, seconds >= OLD_TRANSACTION_SECONDS && 'warning', remedy);
}

export async function diagnose(database: Database): Promise<Finding[]> {
  const facts = JSON.parse(await database.query(FACTS, [database.schema])) as Facts;
  const { version, settings, rows } = facts;
  const setting = (name: string, level: Finding['level'], risk: string): Finding =>
    finding(name, `${name} is ${settings[name]}.`, settings[name] === 'off' && level, `Turn it on, or ${risk}.`);
  return [
    { check: 'version', level: 'ok', detail: `PostgreSQL ${version}, with version ${VERSION} of schema "${database.schema}".` },
    setting('fsync', 'error', 'a power failure can corrupt the database'),
    setting('synchronous_commit', 'warning', 'a crash loses the latest sends'),
    setting('autovacuum', 'warning', 'the tables grow without end'),
    finding(
      'dead rows',
      `About ${rows.dead} dead rows wait for a vacuum, beside ${rows.live} live ones.`,
      rows.dead > Math.max(MANY_DEAD_ROWS, rows.live) && 'warning',
      `End the oldest transaction if it is old, then run VACUUM "${database.schema}".messages.`,
    ),
    oldestTransaction(facts),
  ];
}
