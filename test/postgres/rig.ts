import { expect } from 'chai';
import pg from 'pg';
import type { Notices, NoticesOptions } from '../../lib/index.js';
import { newId } from '../../lib/pipe/index.js';
import { PostgresPipe, type PostgresPipeOptions } from '../../pipes/postgres/index.js';
import { usePostgres } from '../servers/postgres.js';
import { eventually, useInstances } from '../support/instances.js';

/** Call it in a `describe`: a server, and for each test a namespace, an empty table `effects`, and clients that are ended afterwards. */
export function useDatabase(options?: Parameters<typeof usePostgres>[0]) {
  const server = usePostgres(options);
  const clients: pg.Client[] = [];
  afterEach(() => Promise.all(clients.splice(0).map((client) => client.end())));
  const instance = useInstances();
  let admin: pg.Client;

  const db = {
    server,
    namespace: '',
    open: (more: NoticesOptions = {}, pipe: PostgresPipeOptions = {}): Notices =>
      instance({ pipe: new PostgresPipe(pipe.pool ? pipe : { url: server.url, ...pipe }), namespace: db.namespace, ...more }),
    async connect(): Promise<pg.Client> {
      const client = new pg.Client(server.url).on('error', () => {});
      clients.push(client);
      await client.connect();
      return client;
    },
    async begin(mode = ''): Promise<pg.Client> {
      const client = await db.connect();
      await client.query(`BEGIN ${mode}`);
      return client;
    },
    rows: async (sql: string, ...values: unknown[]): Promise<any[]> => (await admin.query(sql, values)).rows,
    effects: async (): Promise<number[]> => (await db.rows('SELECT n FROM effects ORDER BY n')).map(({ n }) => n),
  };
  beforeEach(async () => {
    db.namespace = newId().slice(0, 8);
    admin = await db.connect();
    await admin.query('CREATE TABLE IF NOT EXISTS effects (n int); DELETE FROM effects');
  });
  return db;
}

/** Takes and acknowledges all that waits. */
export const drained = async (notices: Notices, queue = 'jobs'): Promise<unknown[]> =>
  (await notices.dequeue(queue, { count: 1000, autoAck: true })).map((message) => message.payload());

export const emptied = (notices: Notices, queue = 'jobs'): Promise<void> =>
  eventually(async () => void expect(await notices.stats(queue)).to.deep.equal({ waiting: 0, processing: 0, delayed: 0, dead: 0 }));

/** Commits, and fails if the transaction had been aborted. */
export async function commit(client: pg.ClientBase): Promise<void> {
  expect((await client.query('COMMIT')).command).to.equal('COMMIT');
}
