import { inspect } from 'node:util';
import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import pg from 'pg';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { errorsOf, eventually, failure, Log, range, thrownBy } from '../support/instances.js';
import { startNode, succeeds } from '../support/programs.js';
import { commit, drained, emptied, useDatabase } from './rig.js';

describe("the PostgreSQL pipe, in somebody's database", () => {
  const db = useDatabase();
  const urlOf = (login: string, database = 'postgres'): string => `postgres://${login}@127.0.0.1:${db.server.port}/${database}`;
  const cli = (...args: string[]) => startNode(['dist/lib/cli/main.js', ...args]);

  it('migrates once when twenty start together, and makes nothing outside its schema', async () => {
    const all = range(20).map(() => db.open({ sendTimeoutMs: 60_000 }, { schema: 'Busy-start', max: 1 }));
    const errors = all.map(errorsOf);
    await Promise.all(all.map((notices, n) => notices.queue('jobs', n)));
    expect(await drained(all[0]!)).to.have.members(range(20));
    expect([errors.flatMap(({ items }) => items), await db.rows('SELECT version FROM "Busy-start".migrations')]).to.deep.equal([
      [],
      [{ version: 1 }, { version: 2 }],
    ]);
    const inPublic = `SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace UNION SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace`;
    expect(await db.rows(inPublic)).to.deep.equal([{ relname: 'effects' }]);
  });

  it('makes its schema again for an instance that only sends in transactions', async () => {
    // No check that is made by the clock may help.
    const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout'], shouldClearNativeTimers: true });
    const [notices, transaction] = [db.open({}, { schema: 'only_transactions' }), await db.connect()];
    try {
      errorsOf(notices);
      await notices.ready();
      // Nor may the sweep that follows connecting.
      const swept = `SELECT FROM pg_stat_activity WHERE state = 'idle' AND query LIKE 'SELECT "only_transactions".sweep_pending%'`;
      while ((await db.rows(swept)).length === 0);
      await db.rows('DROP SCHEMA only_transactions CASCADE');
      const send = async () => (
        await transaction.query('BEGIN'),
        notices.queue('jobs', 1, { transaction }).finally(() => transaction.query('COMMIT'))
      );
      await failure(send(), 'REFUSED');
      for (const giveUpAt = Date.now() + 12_000; Date.now() < giveUpAt && !(await send().catch(() => false)););
    } finally {
      clock.uninstall();
    }
    expect(await db.rows('SELECT count(*)::int FROM only_transactions.messages')).to.deep.equal([{ count: 1 }]);
  });

  it('tells a role that may not run DDL what to do, and works with the printed SQL and the documented grants', async () => {
    await db.rows(`CREATE ROLE worker LOGIN PASSWORD 'secret'`);
    const url = `${urlOf('worker:secret')}?notices_schema=granted`;
    const refused = db.open({}, { url });
    errorsOf(refused);
    expect((await failure(refused.queue('jobs', 1), 'REFUSED')).message).to.include('notices migrate --print');
    const transaction = await db.begin();
    await failure(refused.queue('jobs', 1, { transaction }), 'REFUSED');
    await commit(transaction);

    const sql = await succeeds(cli('migrate', '--print', '--url', url));
    const admin = await db.connect();
    for (const _ of range(2)) await admin.query(sql);
    await admin.query(`GRANT USAGE ON SCHEMA granted TO worker;
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA granted TO worker;
      GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA granted TO worker;`);
    await eventually(() => refused.queue('jobs', 1, { key: 'k', dedupeId: 'a' }));
    expect(await drained(refused)).to.deep.equal([1]);
    expect(await succeeds(cli('doctor', '--broadcast', '--url', url))).to.include('Connected to PostgreSQL');
  });

  it('migrates from the command, which refuses another broker', async () => {
    const printed = await succeeds(cli('migrate', '--url', `${db.server.url.replace('postgres:', 'postgresql:')}?notices_schema=by_hand`));
    expect([printed, await db.rows('SELECT version FROM by_hand.migrations')]).to.deep.equal([
      'Schema "by_hand" is at version 2.',
      [{ version: 1 }, { version: 2 }],
    ]);
    expect((await cli('migrate', '--url', 'memory://').ended).code).to.equal(2);
  });

  it('refuses a schema of a later version', async () => {
    await db.open({}, { schema: 'later' }).ready();
    await db.rows('INSERT INTO later.migrations VALUES (3)');
    const notices = db.open({}, { schema: 'later' });
    errorsOf(notices);
    expect((await failure(notices.queue('jobs', 1), 'REFUSED')).message).to.include('Upgrade notices');
  });

  it('names a wrong password, a missing database and a narrow encoding at once, and shows no password', async () => {
    await db.rows(`CREATE DATABASE narrow TEMPLATE template0 ENCODING 'LATIN1'`);
    const cases = {
      'refused the login': urlOf('nobody:hunter2'),
      'does not exist': urlOf('app:hunter2', 'absent'),
      LATIN1: urlOf('app', 'narrow'),
    };
    for (const [cause, url] of Object.entries(cases)) {
      const notices = db.open({}, { url });
      errorsOf(notices);
      expect(inspect(await failure(notices.queue('jobs', 1), 'REFUSED'), { depth: 9 }))
        .to.include(cause)
        .and.not.include('hunter2');
    }
  });

  it('refuses bad options by name', () => {
    const refusal = (options: unknown): string => inspect(thrownBy(() => new PostgresPipe(options as never)));
    expect(refusal({ shema: 'a' })).to.include('no option "shema"');
    expect(refusal({ schema: 'a"; DROP' })).to.include('schema must be');
    expect(refusal('postgres://u:hunter2#@127.0.0.1/db')).to.include('percent-encoded').and.not.include('hunter2');
    expect(refusal({ pool: {} })).to.include('pg.Pool');
    expect(refusal({ pool: new pg.Pool(), max: 2 })).to.include('not both');
  });

  it("uses the user's pool, even of one client with its own type parsers, and leaves it open and unchanged", async () => {
    const types = { getTypeParser: (oid: number) => (oid === 25 ? String : () => 'parsed') };
    const pool = new pg.Pool({ connectionString: db.server.url, max: 1, types: types as never });
    const [notices, handled] = [db.open({}, { pool }), new Log()];
    notices.work('jobs', handled.handler);
    await notices.queue('jobs', 1, { dedupeId: 'a' });
    await handled.reach(1);
    await notices.close();
    const changed = await pool.query(`SELECT name FROM pg_settings WHERE source = 'session' UNION SELECT pg_listening_channels()`);
    await pool.end();
    expect(changed.rows).to.deep.equal([]);
  });

  it('needs five connections for a hundred workers', async () => {
    const [notices, handled] = [db.open({}, { application_name: db.namespace }), new Log()];
    for (const n of range(100)) notices.work(`q${n}`, handled.handler);
    await notices.subscribe('news', () => {});
    await Promise.all(range(100).map((n) => notices.queue(`q${n}`, n)));
    await handled.reach(100);
    expect((await db.rows('SELECT FROM pg_stat_activity WHERE application_name = $1', db.namespace)).length).to.be.within(2, 5);
  });

  it('gives each message to one worker where transactions are serializable by default', async () => {
    const [handled, options] = [new Log(), '-c default_transaction_isolation=serializable'];
    const all = range(3).map(() => db.open({}, { options }));
    const errors = all.map(errorsOf);
    for (const notices of all) notices.work('jobs', handled.handler, { concurrency: 3 });
    for (const n of range(100)) await all[n % 3]!.queue('jobs', n);
    await emptied(all[0]!);
    expect(handled.items).to.have.members(range(100));
    expect(errors.flatMap(({ items }) => items)).to.deep.equal([]);
  });

  it('keeps SQL, and its own separators, as text', async () => {
    const notices = db.open();
    const name = `'); DROP TABLE effects; -- "{a,b}" \\ (c|d) $1 é`;
    const payloads = [name, '\0\x1d\x1e\x1f\ud800', Buffer.from([0, 0x1d, 0x1e, 0x1f])];
    await notices.bind(`${name}.*`, name);
    for (const payload of payloads) await notices.queue(name, payload, { headers: { name }, dedupeId: `${name}${payload.length}` });
    await notices.publish(`${name}.x`, 'copy');
    expect([await drained(notices, name), await notices.queues(), await db.effects()]).to.deep.equal([[...payloads, 'copy'], [name], []]);
  });

  it('deletes what has expired: receipts, broadcasts, de-duplication ids and store entries', async () => {
    const notices = db.open({}, { schema: 'swept' });
    const transaction = await db.begin();
    await notices.publish('news', 1, { transaction });
    await commit(transaction);
    await Promise.all([notices.publish('news', 2), notices.queue('jobs', 1, { dedupeId: 'a', dedupeMs: 1 })]);
    await db.rows(`INSERT INTO swept.store SELECT 'q', 'a:' || n, NULL, '', 'v', nullif(n, 0) FROM generate_series(0, 12000) n`);
    await db.rows('UPDATE swept.receipts SET expires = 1');
    await eventually(async () => {
      // Only an instance that is in use sweeps.
      await notices.queues();
      await db.rows('UPDATE swept.events SET expires = 1 WHERE expires IS NOT NULL');
      const counts = ['receipts', 'events', 'dedupe', 'store'].map((table) => `(SELECT count(*)::int FROM swept.${table})`);
      expect(await db.rows(`SELECT ARRAY[${counts.join()}] AS counts`)).to.deep.equal([{ counts: [0, 0, 0, 1] }]);
    });
  });

  it('works in a database that publishes all its tables', async () => {
    await db.rows('CREATE DATABASE published');
    const url = urlOf('app', 'published');
    const [notices, admin] = [db.open({}, { url }), new pg.Client(url)];
    await admin.connect();
    await admin.query('CREATE PUBLICATION everything FOR ALL TABLES').finally(() => admin.end());
    await notices.queue('jobs', 1, { key: 'k', dedupeId: 'a' });
    expect(await drained(notices)).to.deep.equal([1]);
    await notices.deleteQueue('jobs');
  });

  it('reports dead rows, the oldest transaction and a setting that loses sends', async () => {
    const notices = db.open({}, { options: '-c synchronous_commit=off' });
    await notices.ready();
    const { rows } = await (await db.begin()).query('SELECT pg_backend_pid() AS pid, pg_current_xact_id()');
    const findings = Object.fromEntries((await notices.diagnose()).map((finding) => [finding.check, finding]));
    expect(findings['oldest transaction']!.detail).to.match(new RegExp(`open for \\d+ s, in process ${rows[0].pid}\\.`));
    expect(findings['dead rows']!.detail).to.match(/About \d+ dead rows/);
    expect([findings.synchronous_commit!.level, findings.fsync!.level]).to.deep.equal(['warning', 'ok']);
  });

  it('reads the settings that another instance made', async () => {
    await db.open().configureQueue('jobs', { maxLength: 3 });
    const notices = db.open();
    expect(await notices.queueSettings('jobs')).to.deep.equal({ maxLength: 3, paused: false });
    expect(await notices.queueSettings('other')).to.deep.equal({ paused: false });
  });

  it('reads a few index entries for each message of a backlog, with no statistics', async () => {
    const COUNT = 20_000;
    const [notices, handled] = [db.open({}, { schema: 'planned' }), new Log()];
    await notices.queueMany('jobs', range(COUNT));
    notices.work('jobs', handled.handler, { concurrency: 100 });
    expect(await handled.reach(COUNT)).to.deep.equal(range(COUNT));
    await notices.close();
    const counts = `SELECT n_tup_del::int AS deleted, (idx_tup_fetch + seq_tup_read)::int AS read FROM pg_stat_user_tables WHERE relid = 'planned.messages'::regclass`;
    await eventually(async () => expect((await db.rows(counts))[0].deleted).to.equal(COUNT));
    expect((await db.rows(counts))[0].read).to.be.below(COUNT * 10);
  });
});
