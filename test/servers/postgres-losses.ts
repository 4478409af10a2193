import assert from 'node:assert/strict';
import pg from 'pg';
import { eventually } from '../../lib/testing/waiting.js';
import { startReplica, type PostgresServer } from './postgres.js';

/** A server whose latest commits are not safe. */
export interface Loss {
  /** Ends it, and resolves with a server that lacks those commits. Rejects if nothing was lost. */
  strike(): Promise<PostgresServer>;
}

/** Runs a statement on a connection of its own, and gives its first value. */
async function ask({ url }: PostgresServer, sql: string): Promise<unknown> {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  const { rows } = await client.query({ text: sql, rowMode: 'array' }).finally(() => client.end());
  return rows[0]?.[0];
}

/** Commits a table that the server which takes over must not have. Resolves with the check for that. */
async function plantWitness(server: PostgresServer): Promise<(successor: PostgresServer) => Promise<void>> {
  await ask(server, 'CREATE TABLE to_be_lost ()');
  return async (successor) => assert.equal(await ask(successor, `SELECT to_regclass('to_be_lost')`), null, 'No commit was lost');
}

/** Gives it a streaming replica, which then stops receiving. All that was committed before `onBegin` is safe. */
export async function beginLagging(primary: PostgresServer, onBegin: () => void): Promise<Loss> {
  const replica = await startReplica(primary);
  onBegin();
  const position = String(await ask(primary, 'SELECT pg_current_wal_flush_lsn()'));
  await eventually(async () => assert.ok(await ask(replica, `SELECT pg_last_wal_receive_lsn() >= '${position}'`)));
  await ask(replica, `ALTER SYSTEM SET primary_conninfo = ''`);
  await ask(replica, 'SELECT pg_reload_conf()');
  await eventually(async () => assert.equal(await ask(replica, 'SELECT pid FROM pg_stat_wal_receiver'), undefined));
  return {
    async strike() {
      const assertLost = await plantWitness(primary);
      await primary.stop();
      await ask(replica, 'SELECT pg_promote()');
      await assertLost(replica);
      return replica;
    },
  };
}

/** Has commits stay in its memory: they stop waiting for the disk, and the WAL writer is frozen. Those before `onBegin` are safe. */
export async function beginUnflushed(server: PostgresServer, onBegin: () => void): Promise<Loss> {
  const walWriter = Number(await ask(server, `SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'`));
  onBegin();
  await ask(server, 'ALTER SYSTEM SET synchronous_commit = off');
  await ask(server, 'SELECT pg_reload_conf()');
  // Frozen with a lock in hand, it would stop the whole server. It has none while it waits for work.
  await eventually(async () => {
    process.kill(walWriter, 'SIGSTOP');
    if ((await ask(server, `SELECT wait_event_type FROM pg_stat_activity WHERE pid = ${walWriter}`)) === 'Activity') return;
    process.kill(walWriter, 'SIGCONT');
    assert.fail('The WAL writer is busy');
  });
  return {
    async strike() {
      // This takes effect only at the next start.
      await ask(server, 'ALTER SYSTEM RESET synchronous_commit');
      const assertLost = await plantWitness(server);
      const killed = server.kill();
      process.kill(walWriter, 'SIGKILL');
      await killed;
      await server.start();
      await assertLost(server);
      return server;
    },
  };
}
