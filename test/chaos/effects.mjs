// A handler that writes a row to the table `effects`, in the transaction that acknowledges its message.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';

// Longer than a worker is frozen. Past it, both ends give up a link that has gone silent.
const SILENT_MS = 3000;
// Long enough for the handler's end to reach the server first.
const LATE_MS = 100;
const ignore = () => {};

/** `note` writes a line in the ledger. */
export function effectHandler(url, note) {
  const timeouts = { connectionTimeoutMillis: SILENT_MS, query_timeout: SILENT_MS, idle_in_transaction_session_timeout: SILENT_MS };
  const pool = new pg.Pool({ connectionString: url, max: 12, ...timeouts });
  pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));

  return async (message) => {
    const { id, fate } = message.payload();
    const plan = message.attempt === 1 ? fate : 'commit';
    note(`begun ${id}`);
    const transaction = await pool.connect();
    const drop = (error) => {
      transaction.release(true);
      throw error;
    };
    const begin = async () => {
      await transaction.query('BEGIN');
      await transaction.query('INSERT INTO effects VALUES ($1)', [id]);
      if (plan === 'commit slowly') await sleep(300);
      await message.ack({ transaction });
    };
    const end = async () => {
      const { command } = await transaction.query(plan.startsWith('commit') ? 'COMMIT' : 'ROLLBACK').catch(drop);
      transaction.release();
      if (command === 'COMMIT') note(`committed ${id}`);
    };
    await begin().catch(drop);
    if (plan.endsWith('after returning')) return void sleep(LATE_MS).then(end).catch(ignore);
    await end();
    if (plan === 'roll back and throw') throw new Error('planned');
  };
}
