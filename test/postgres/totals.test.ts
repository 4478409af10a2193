import { expect } from 'chai';
import pg from 'pg';
import { usePostgres } from '../servers/postgres.js';
import { eventually, useInstances } from '../support/instances.js';

describe("PostgreSQL's totals", () => {
  const server = usePostgres();
  const open = useInstances();

  it('count a committed acknowledgement but no rollback, and shrink to one row without changing', async () => {
    const notices = open({ url: server.url });
    const client = new pg.Client(server.url);
    await client.connect();
    try {
      for (const ending of ['COMMIT', 'COMMIT', 'ROLLBACK']) {
        await notices.queueMany('jobs', [1, 2]);
        const [plain, joined] = await notices.dequeue('jobs', { count: 2 });
        await plain!.ack();
        await client.query('BEGIN');
        await joined!.ack({ transaction: client });
        await client.query(ending);
        await eventually(async () => {
          await client.query('SELECT notices.sweep()');
          expect((await client.query('SELECT * FROM notices.totals')).rowCount).to.equal(1);
        });
      }
      expect((await notices.activity('jobs')).finished).to.equal(5);
    } finally {
      await client.end();
    }
  });
});
