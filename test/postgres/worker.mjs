// Writes each message's number to the table `effects`, in the transaction that acknowledges it.
import { createNotices } from 'notices';
import pg from 'pg';

const pool = new pg.Pool({ connectionString: process.env.NOTICES_URL, max: 8 });
const notices = createNotices({ namespace: process.argv[2] });
notices.on('error', () => {});

async function handle(message) {
  const transaction = await pool.connect();
  try {
    await transaction.query('BEGIN');
    await transaction.query("INSERT INTO effects SELECT $1 FROM nextval('attempts')", [message.payload()]);
    await message.ack({ transaction });
    await transaction.query('COMMIT');
  } catch (error) {
    await transaction.query('ROLLBACK');
    throw error;
  } finally {
    transaction.release();
  }
}

notices.work('jobs', handle, { concurrency: 8, leaseMs: 500, attempts: 100, backoffMs: 0 });
