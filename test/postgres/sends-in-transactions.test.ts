import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import pg from 'pg';
import { z } from 'zod';
import { shovel } from '../../lib/index.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';
import { errorsOf, failure, Gate, Log, range, useInstances } from '../support/instances.js';
import { mostQueriesAtOnce } from './overlap.js';
import { commit, drained, emptied, useDatabase } from './rig.js';

for (const pooled of [false, true]) {
  describe(`a send in a PostgreSQL transaction${pooled ? ', behind PgBouncer' : ''}`, () => {
    const db = useDatabase({ pooled });
    const openElsewhere = useInstances();

    it('is seen only after the commit, as are its broadcasts and their copies, and leaves nothing after a rollback', async () => {
      const [notices, heard] = [db.open(), new Log()];
      await notices.bind('order.*', 'copies');
      await notices.subscribe('order.*', heard.subscriber);
      for (const end of ['ROLLBACK', 'COMMIT']) {
        const transaction = await db.begin();
        await notices.notify({}).notifyQueue('jobs', end, { transaction, dedupeId: 'a' });
        await notices.queueMany('jobs', [1, 2], { transaction });
        await notices.publish('order.paid', end, { transaction });
        expect([await drained(notices), await drained(notices, 'copies'), heard.items]).to.deep.equal([[], [], []]);
        await transaction.query(end);
      }
      expect(await notices.queues()).to.deep.equal(['copies', 'jobs']);
      expect([await drained(notices), await drained(notices, 'copies')]).to.deep.equal([['COMMIT', 1, 2], ['COMMIT']]);
      expect(await heard.reach(1)).to.deep.equal(['COMMIT']);
    });

    it('is not skipped when it commits late, and holds up no sender, key, limit or subscriber', async () => {
      const [notices, handled, heard] = [db.open(), new Log(), new Log()];
      await notices.configureQueue('jobs', { maxLength: 10_000 });
      await notices.subscribe('news', heard.subscriber);
      const transaction = await db.begin();
      await notices.queue('jobs', 'late', { transaction });
      await notices.queue('jobs', 'late with a key', { transaction, key: 'k' });
      await notices.queue('new', 'late', { transaction });
      await notices.publish('news', 'late', { transaction });
      notices.work('jobs', handled.handler, { concurrency: 50 });
      await Promise.all([notices.queueMany('jobs', range(5000)), notices.queue('new', 1), notices.publish('news', 'early')]);
      await sleep(1200);
      await notices.queue('jobs', 'early with a key', { key: 'k' });
      await Promise.all([handled.reach(5001), heard.reach(1)]);
      await commit(transaction);
      expect((await handled.reach(5003)).slice(5001)).to.have.members(['late', 'late with a key']);
      expect(await heard.reach(2)).to.deep.equal(['early', 'late']);
    });

    it('stays inside the transaction unawaited, also before the schema exists', async () => {
      for (const end of ['ROLLBACK', 'COMMIT']) {
        const transaction = await db.begin();
        const notices = db.open({}, { schema: `first_use_${end}` });
        await Promise.all([notices.queue('jobs', 'first', { transaction }), transaction.query(end)]);
        await transaction.query('BEGIN');
        await Promise.all([notices.queue('jobs', 'second', { transaction }), transaction.query(end)]);
        expect(await drained(notices)).to.deep.equal(end === 'COMMIT' ? ['first', 'second'] : []);
      }
    });

    it('refuses a pool, and a client that is not in a transaction or has asked to end it', async () => {
      const [notices, client, pool] = [db.open(), await db.connect(), new pg.Pool({ connectionString: db.server.url })];
      const refusal = async (transaction: object) => (await failure(notices.queue('jobs', 1, { transaction }), 'INVALID_ARGUMENT')).message;
      expect(await refusal(client)).to.include('not in a transaction');
      await notices.ready();
      expect(await refusal(pool)).to.include('not a pool');
      expect(await refusal(client)).to.include('not in a transaction');
      await client.query('BEGIN');
      expect((await Promise.all([client.query('ROLLBACK'), refusal(client)]))[1]).to.include('not in a transaction');
      expect(await drained(notices)).to.deep.equal([]);
    });

    if (pooled) return;

    it('runs one query at a time on the client, from any number of instances, on first use too', async () => {
      const transaction = await db.begin();
      const most = await mostQueriesAtOnce(async () => {
        const all = range(2).map(() => db.open({}, { schema: 'one_at_a_time' }));
        const send = (n: number) => all[n % 2]!.queue('jobs', `${n} ' \\ $1`, { transaction, track: n > 3 });
        for (const _ of range(2)) await Promise.all(range(6).map(send));
      });
      await commit(transaction);
      expect([most, (await drained(db.open({}, { schema: 'one_at_a_time' }))).length]).to.deep.equal([1, 12]);
    });

    for (const end of ['COMMIT', 'ROLLBACK', 'ROLLBACK; BEGIN']) {
      it(`refuses a send that was still waiting for its turn at ${end}, and takes the next transaction's`, async () => {
        const [notices, transaction] = [db.open(), await db.begin()];
        await notices.ready();
        const first = notices.queue('jobs', 'first', { transaction });
        const late = range(3).map(() => failure(notices.queue('jobs', 'late', { transaction }), 'INVALID_ARGUMENT'));
        await transaction.query(end);
        await transaction.query('BEGIN');
        await Promise.all([first, ...late, notices.queue('jobs', 'next', { transaction })]);
        await commit(transaction);
        expect(await drained(notices)).to.deep.equal(end === 'COMMIT' ? ['first', 'next'] : ['next']);
      });
    }

    it("is not upset by the client's parser for text", async () => {
      const [notices, transaction] = [db.open(), await db.begin()];
      transaction.setTypeParser(pg.types.builtins.TEXT, (text) => ({ text }));
      await notices.queue('jobs', 1, { transaction });
      await commit(transaction);
      expect(await drained(notices)).to.deep.equal([1]);
    });

    it("gives a deadlock its SQLSTATE as the code, and the driver's error as the cause", async () => {
      const [notices, one, other] = [db.open(), await db.begin(), await db.begin()];
      const send = (transaction: pg.Client, dedupeId: string) => notices.queue('jobs', 1, { transaction, dedupeId });
      for (const client of [one, other]) await client.query(`SET LOCAL deadlock_timeout = '50ms'`);
      await Promise.all([send(one, 'a'), send(other, 'b')]);
      const results = await Promise.allSettled([send(one, 'b'), send(other, 'a')]);
      const errors = results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
      expect(errors.map(({ code, cause }) => [code, cause.code])).to.deep.equal([['40P01', '40P01']]);
    });

    it('gives a conflict its SQLSTATE as the code of queueMany, and of the sends behind it', async () => {
      const notices = db.open({}, { schema: 'conflict' });
      await notices.ready();
      await db.rows(`CREATE FUNCTION conflict.conflict() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE serialization_failure; END';
        CREATE TRIGGER conflict BEFORE INSERT ON conflict.messages EXECUTE FUNCTION conflict.conflict()`);
      const transaction = await db.begin();
      const sends = [notices.queueMany('jobs', [1, 2], { transaction }), notices.queue('jobs', 3, { transaction, track: true })];
      await Promise.all(sends.map((sent) => failure(sent, '40001' as never)));
    });

    for (const delayer of ['middleware', 'schema']) {
      it(`never lands in the client's next transaction when slow ${delayer} holds it`, async () => {
        const gate = new Gate();
        const slow = z.number().refine(async () => (await gate.opened, true));
        const notices = db.open(delayer === 'schema' ? { schemas: { queues: { jobs: slow } } } : {});
        if (delayer === 'middleware') notices.use({ send: (next) => async (sending) => (await gate.opened, next(sending)) });
        await notices.ready();
        const [transaction, patient] = [await db.begin(), await db.begin()];
        const refused = failure(notices.queue('jobs', 1, { transaction }), 'INVALID_ARGUMENT');
        const awaited = notices.queueMany('jobs', [2], { transaction: patient });
        await transaction.query('ROLLBACK; BEGIN');
        gate.open();
        await Promise.all([refused, awaited]);
        await Promise.all([commit(transaction), commit(patient)]);
        expect(await drained(notices)).to.deep.equal([2]);
      });
    }

    it('is one statement, ahead of the COMMIT, through middleware that does not wait', async () => {
      const notices = db.open();
      notices.use({ send: (next) => (sending) => next(sending) });
      await notices.ready();
      const transaction = await db.begin();
      await Promise.all([notices.queueMany('jobs', range(20), { transaction }), commit(transaction)]);
      const sql = 'SELECT count(DISTINCT cmin::text)::int AS statements FROM notices.messages WHERE starts_with(queue, $1)';
      expect([await db.rows(sql, db.namespace), await drained(notices)]).to.deep.equal([[{ statements: 1 }], range(20)]);
    });

    for (const level of ['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE']) {
      it(`leaves a ${level} transaction usable after a full queue, a duplicate and an unrouted broadcast`, async () => {
        const notices = db.open();
        await notices.configureQueue('full', { maxLength: 1 });
        await notices.queue('full', 1);
        const transaction = await db.begin(`ISOLATION LEVEL ${level}`);
        await transaction.query('INSERT INTO effects VALUES (1)');
        const first = await notices.queue('jobs', 'first', { dedupeId: 'a' });
        expect(await notices.queue('jobs', 'second', { dedupeId: 'a', transaction })).to.equal(first);
        expect(await notices.queue('jobs', 'third', { dedupeId: 'a' })).to.equal(first);
        await failure(notices.queue('full', 2, { transaction }), 'QUEUE_FULL');
        await failure(notices.publish('nobody', 1, { transaction, mandatory: true }), 'REFUSED');
        await commit(transaction);
        expect([await db.effects(), await drained(notices)]).to.deep.equal([[1], ['first']]);
      });
    }

    for (const end of ['COMMIT', 'ROLLBACK']) {
      it(`makes only a send with its dedupeId wait for its ${end}`, async () => {
        const [notices, other, transaction] = [db.open(), db.open(), await db.begin()];
        const first = await notices.queue('jobs', 'first', { dedupeId: 'a', transaction });
        const second = notices.queue('jobs', 'second', { dedupeId: 'a' });
        await Promise.all([notices.queue('elsewhere', 1), other.queue('jobs', 'other', { dedupeId: 'b' })]);
        await notices.queue('elsewhere', 2);
        await transaction.query(end);
        expect((await second) === first).to.equal(end === 'COMMIT');
        expect(await drained(notices)).to.have.members([end === 'COMMIT' ? 'first' : 'second', 'other']);
        expect(await drained(notices, 'elsewhere')).to.deep.equal([1, 2]);
      });
    }

    it('reports a failure that nobody awaited', async () => {
      const notices = db.open();
      const errors = errorsOf(notices);
      void notices.queue('jobs', 1, { transaction: await db.connect() });
      expect((await errors.first()).message).to.include('not in a transaction');
    });

    describe('with a shovel', () => {
      const rabbit = useVirtualHost();

      it('serves as an outbox for RabbitMQ, where each message has the id that its sender was given', async function () {
        this.timeout(120_000);
        const [from, to] = [db.open(), openElsewhere({ url: rabbit.url })];
        try {
          shovel({ from, to, queue: 'invoices' });
          const [kept, dropped] = [await db.begin(), await db.begin()];
          await from.queue('invoices', 'dropped', { transaction: dropped });
          const id = await from.queue('invoices', 'kept', { transaction: kept });
          await Promise.all([dropped.query('ROLLBACK'), commit(kept)]);
          const message = (await to.dequeue('invoices', { waitMs: 30_000, autoAck: true }))!;
          await emptied(from, 'invoices');
          expect([message.id, message.payload(), await to.dequeue('invoices')]).to.deep.equal([id, 'kept', undefined]);
        } finally {
          await to.close();
        }
      });
    });
  });
}
