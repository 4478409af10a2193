import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import pg from 'pg';
import { usePostgres } from '../servers/postgres.js';
import { errorsOf, useInstances } from '../support/instances.js';
import { finishesWork } from './finishes-work.js';

// Rows of `events` name the transactions that wrote them, which a database that was upgraded in place has behind it.
const PASS_OLD_TRANSACTIONS = `DO $$ BEGIN
  WHILE pg_current_xact_id() <= (SELECT xid FROM notices.events ORDER BY xid DESC LIMIT 1) LOOP COMMIT; END LOOP;
END $$`;

describe('What 0.2.0 stored in PostgreSQL', () => {
  const server = usePostgres({ args: ['-c', 'fsync=off'] });
  const open = useInstances();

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

  it('is migrated once a reader has ended, and holds up nobody else meanwhile', async () => {
    const [reader, other] = [new pg.Client(server.url), new pg.Client(server.url)];
    await Promise.all([reader.connect(), other.connect()]);
    try {
      await other.query('DROP SCHEMA IF EXISTS notices CASCADE');
      await other.query(readFileSync(new URL('v2/postgres-schema.sql', import.meta.url), 'utf8'));
      await other.query('INSERT INTO notices.migrations (version) VALUES (1)');
      await reader.query('BEGIN READ ONLY; SELECT FROM notices.messages, notices.events, notices.store');
      const notices = open({ url: server.url });
      expect((await errorsOf(notices).first()).message).to.include('waits for a transaction');
      await other.query('SELECT FROM notices.messages, notices.events, notices.store');
      await reader.query('COMMIT');
      await notices.ready();
      expect((await other.query('SELECT max(version) FROM notices.migrations')).rows).to.deep.equal([{ max: 2 }]);
    } finally {
      await Promise.all([reader.end(), other.end()]);
    }
  });
});
