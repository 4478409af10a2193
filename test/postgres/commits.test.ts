import { expect } from 'chai';
import pg from 'pg';
import { NEVER } from '../../lib/pipe/index.js';
import { indexed } from '../../pipes/postgres/changes.js';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { TABLE_CHANGES } from '../../pipes/postgres/sql/tables.js';
import { range } from '../support/instances.js';
import { messageFor, openStore, put, request, type Opened } from '../support/store-contract.js';
import { drained, useDatabase } from './rig.js';

describe('commits on PostgreSQL', () => {
  const db = useDatabase({ args: ['-c', 'fsync=off'] });
  const opened: Opened[] = [];
  const open = async (schema?: string) =>
    opened[opened.push(await openStore(new PostgresPipe({ url: db.server.url, schema }), db.namespace)) - 1]!;
  afterEach(() => Promise.all(opened.splice(0).map(({ notices }) => notices.close({ timeoutMs: 200 }))));

  async function take({ connection }: Opened, count: number) {
    await connection.send(
      range(count).map((n) => messageFor('jobs', n)),
      request(),
    );
    const consumer = connection.consume('jobs', { leaseMs: 60_000, exclusive: false, streaming: false });
    return { consumer, deliveries: await consumer.take(count, 0, NEVER) };
  }

  it('applies exactly those whose disposition wins a race with a reclaim or a flush', async () => {
    const [ours, rival] = [await open(), await open()];
    for (const round of range(20)) {
      const { consumer, deliveries } = await take(ours, 50);
      const retries = deliveries.map((delivery, n) => ({
        kind: 'retry' as const,
        delivery,
        delayMs: 600_000,
        failures: 1,
        commit: put(`a:${round}:${n}`, 'v1'),
      }));
      const flushes = round % 2 === 0;
      const disturb = () => (flushes ? rival.connection.admin!.flush('jobs') : rival.connection.requeueExpired!('jobs', 0));
      const [refused] = await Promise.all([
        consumer.settle(retries, request()),
        round % 4 < 2 ? disturb() : rival.store.get('jobs', []).then(disturb),
      ]);
      const { entries } = await ours.store.range('jobs', { prefix: `a:${round}:`, limit: 100 });
      expect([entries.length, await ours.notices.stats('jobs')]).to.deep.equal([
        50 - refused.length,
        { waiting: flushes ? 0 : refused.length, delayed: flushes ? 0 : entries.length, processing: 0, dead: 0 },
      ]);
      await rival.connection.admin!.flush('jobs');
    }
  });

  it('settles a delivery whose renewal meets a conflict in the same call, and answers a repeat alike', async () => {
    const ours = await open();
    const { consumer, deliveries } = await take(ours, 1);
    const [delivery, again] = [deliveries[0]!, request()];
    const dispositions = [
      { kind: 'renew' as const, delivery, leaseMs: 60_000, commit: put('a:1', 'v1', { ifVersion: 'other' }) },
      { kind: 'release' as const, delivery },
    ];
    for (const _ of range(2)) expect(await consumer.settle(dispositions, again)).to.deep.equal([{ index: 0, conflict: [undefined] }]);
    expect(await drained(ours.notices)).to.deep.equal([0]);
  });

  it("writes no event for an index's entries, and no row of the index for wakes for a plain message", async () => {
    const { store, connection } = await open();
    await store.commit('jobs', [put('i:1', 'v1', { value: '' }), put('i:1', 'v2', { value: undefined })], request());
    const delayMs = 600_000;
    await connection.send(
      [messageFor('jobs', 1, { delayMs, commit: put('i:2', 'v1', { value: '' }) }), messageFor('jobs', 2, { delayMs })],
      request(),
    );
    expect(await db.rows('SELECT FROM notices.events WHERE namespace = $1', db.namespace)).to.deep.equal([]);
    const rows = await db.rows('SELECT wakeable FROM notices.messages WHERE starts_with(queue, $1) ORDER BY seq', db.namespace);
    expect(rows).to.deep.equal([{ wakeable: true }, { wakeable: false }]);
  });

  it('wakes the delayed messages of version 1, finds its long keys, and extends its grants', async () => {
    const [schema, queue, key] = [`old_${db.namespace}`, `${db.namespace}\tjobs`, `a:${'é💡'.repeat(400)}`];
    const client = await db.connect();
    await client.query(`CREATE SCHEMA ${schema}; SET search_path = ${schema}; ${TABLE_CHANGES[0]};
      CREATE TABLE migrations (version int); INSERT INTO migrations VALUES (1); CREATE ROLE ${schema}; GRANT INSERT ON store TO ${schema}`);
    await client.query(`INSERT INTO messages (queue, due, seq, id, content) VALUES ($1, 1e15, nextval('seq'), 'old', E'{"at":1}\\n7')`, [
      queue,
    ]);
    await client.query(`INSERT INTO store VALUES ($1, $2, $3, 'kept', 'v1')`, [queue, `a:\t${indexed(key).split('\t')[1]}`, key]);
    const { store, notices } = await open(schema);
    expect(
      await store.commit('jobs', [{ version: 'w', expect: [{ key, version: 'v1' }], writes: [], wake: ['old'] }], request()),
    ).to.deep.include({ conflicts: [] });
    expect((await store.range('jobs', { prefix: 'a:é', limit: 5 })).entries).to.deep.equal([{ key, value: 'kept', version: 'v1' }]);
    expect(await drained(notices)).to.deep.equal([7]);
    const { rows } = await client.query(`SELECT has_table_privilege($1, 'pending_commits', 'INSERT') AS may`, [schema]);
    expect(rows).to.deep.equal([{ may: true }]);
  });

  it("is not affected by the user's global parser for text", async () => {
    const before = pg.types.getTypeParser(pg.types.builtins.TEXT);
    pg.types.setTypeParser(pg.types.builtins.TEXT, (text) => ({ text }));
    try {
      const { notices } = await open();
      const id = await notices.queue('jobs', 2, { track: true });
      notices.work('jobs', (message) => message.payload() * 2);
      expect(await notices.result('jobs', id)).to.equal(4);
    } finally {
      pg.types.setTypeParser(pg.types.builtins.TEXT, before);
    }
  });
});
