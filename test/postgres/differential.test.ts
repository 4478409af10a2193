import { expect } from 'chai';
import pg from 'pg';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { usePostgres } from '../servers/postgres.js';
import { differential } from '../support/differential.js';
import { keysDifferential } from '../support/keys-differential.js';

describe('the PostgreSQL pipe, beside the memory pipe,', () => {
  const server = usePostgres({ args: ['-c', 'fsync=off'] });
  differential(() => new PostgresPipe(server.url));
  keysDifferential(
    () => new PostgresPipe(server.url),
    async (namespace) => {
      const client = new pg.Client(server.url);
      await client.connect();
      const rowsOf = async (table: string) =>
        (await client.query(`SELECT $1 || t::text AS line FROM notices.${table} t WHERE strpos(queue, $2) > 0`, [table, namespace])).rows;
      try {
        expect(await rowsOf('queues'), 'the queue keeps its settings').to.have.length(1);
        const rows: { line: string }[] = [];
        for (const table of ['messages', 'leases', 'changed_keys', 'key_settings', 'key_holds']) rows.push(...(await rowsOf(table)));
        return rows.map(({ line }) => line);
      } finally {
        await client.end();
      }
    },
  );
});
