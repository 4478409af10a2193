import pg from 'pg';
import { usePostgres } from '../servers/postgres.js';
import { finishesWork } from './finishes-work.js';

// Rows of `events` name the transactions that wrote them, which a database that was upgraded in place has behind it.
const PASS_OLD_TRANSACTIONS = `DO $$ BEGIN
  WHILE pg_current_xact_id() <= (SELECT xid FROM notices.events ORDER BY xid DESC LIMIT 1) LOOP COMMIT; END LOOP;
END $$`;

describe('What 0.2.0 stored in PostgreSQL', () => {
  const server = usePostgres({ args: ['-c', 'fsync=off'] });

  finishesWork('postgres', async ({ name, read }) => {
    const client = new pg.Client(server.url);
    await client.connect();
    try {
      await client.query('DROP SCHEMA IF EXISTS notices CASCADE');
      for (const sql of [read('postgres-schema.sql'), read(`${name}.sql`), PASS_OLD_TRANSACTIONS]) await client.query(sql);
    } finally {
      await client.end();
    }
    return { url: server.url };
  });
});
