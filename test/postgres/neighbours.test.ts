import { expect } from 'chai';
import type pg from 'pg';
import { errorsOf, eventually, failure, range } from '../support/instances.js';
import { commit, drained, useDatabase } from './rig.js';

describe("the PostgreSQL pipe, beside a user's transactions", () => {
  const db = useDatabase();

  it('notifies after their commit, and never from within it', async () => {
    const [notices, listener] = [db.open(), await db.connect()];
    await notices.queueMany('keyed', [1, 2], { key: 'k' });
    const message = (await notices.dequeue('keyed'))!;
    const notifications: pg.Notification[] = [];
    await listener.on('notification', (each) => notifications.push(each)).query('LISTEN notices');

    const transaction = await db.begin();
    await notices.queue('jobs', 1, { transaction, track: true });
    await notices.publish('news', 1, { transaction });
    await message.ack({ transaction });
    const [{ pid }] = (await transaction.query('SELECT pg_backend_pid() AS pid')).rows;
    const topics = [`${db.namespace}\tjobs`, db.namespace, `${db.namespace}\tkeyed`];
    const woken = (): unknown[] => notifications.map(({ payload }) => payload);
    // Once a later transaction has been announced, the open one has been looked at too.
    const later = await db.begin();
    await notices.queue('later', 1, { transaction: later });
    await commit(later);
    await eventually(() => expect(woken()).to.include(`${db.namespace}\tlater`));
    expect(woken()).to.not.include(topics[0]);

    await commit(transaction);
    await eventually(() => expect(woken()).to.include.members(topics));
    expect(notifications.map(({ processId }) => processId)).to.not.include(pid);
  });

  it('causes no conflict among serializable ones that acknowledge and send at once', async () => {
    const notices = db.open();
    await notices.queueMany('jobs', range(8));
    const messages = await notices.dequeue('jobs', { count: 8 });
    const transactions = await Promise.all(messages.map(() => db.begin('ISOLATION LEVEL SERIALIZABLE')));
    for (const [n, transaction] of transactions.entries()) await messages[n]!.ack({ transaction });
    for (const [n, transaction] of transactions.entries()) {
      await notices.queue('next', n, { transaction, dedupeId: `${n}`, key: `${n}`, track: true });
      await notices.publish('news', n, { transaction });
    }
    for (const transaction of transactions) await commit(transaction);
    expect([await drained(notices), await drained(notices, 'next')]).to.deep.equal([[], range(8)]);
  });

  it('acknowledges in one a message whose row has moved', async () => {
    const notices = db.open();
    await notices.queueMany('jobs', range(3));
    const [first, second] = await notices.dequeue('jobs', { count: 2 });
    await first!.ack();
    await db.rows('VACUUM FULL notices.messages');
    const transaction = await db.begin();
    await second!.ack({ transaction });
    await commit(transaction);
    expect([await drained(notices), (await notices.stats('jobs')).processing]).to.deep.equal([[2], 0]);
  });
});

for (const pooled of [false, true]) {
  describe(`a PostgreSQL statement that timed out${pooled ? ', behind PgBouncer' : ''}`, () => {
    const db = useDatabase({ pooled });

    it('does not go on running', async () => {
      const notices = db.open({ sendTimeoutMs: 1000 });
      errorsOf(notices);
      await eventually(() => notices.ready());
      const blocker = await db.begin();
      await blocker.query('LOCK notices.messages');
      await failure(notices.stats('jobs'), 'UNAVAILABLE');
      await eventually(async () => expect(await db.rows('SELECT FROM pg_locks WHERE NOT granted')).to.deep.equal([]));
    });
  });
}

describe('a PostgreSQL send whose wait for a synchronous standby was cancelled', () => {
  const db = useDatabase({ args: ['-c', 'synchronous_standby_names=absent', '-c', 'synchronous_commit=local'] });

  it('is not confirmed by its repeat', async () => {
    await db.open().ready();
    const notices = db.open({ sendTimeoutMs: 2000 }, { options: '-c synchronous_commit=on' });
    errorsOf(notices);
    await failure(notices.queue('jobs', 1), 'UNAVAILABLE');
  });
});

describe('a peek at a PostgreSQL queue with a keyed backlog', () => {
  const db = useDatabase();

  it('looks at no more keys than one take does, and still pages through them all in order', async () => {
    const [notices, COUNT] = [db.open(), 3500];
    await Promise.all(range(COUNT).map((n) => notices.queue('jobs', n, { key: `${n}` })));
    const page = async (offset: number, limit: number) => (await notices.peek('jobs', { offset, limit })).map((each) => each.payload());
    expect(await page(0, 1)).to.deep.equal([0]);
    expect(await db.rows('SELECT count(*)::int FROM notices.changed_keys')).to.deep.equal([{ count: COUNT - 1000 }]);
    expect(await page(COUNT - 2, 5)).to.deep.equal([COUNT - 2, COUNT - 1]);
  });

  it("finds a key that comes after many changes to another's", async () => {
    const notices = db.open();
    await notices.queue('jobs', 'busy', { key: 'busy' });
    await db.rows(`INSERT INTO notices.changed_keys (queue, key) SELECT $1, 'busy' FROM generate_series(1, 2500)`, `${db.namespace}\tjobs`);
    await notices.queue('jobs', 'other', { key: 'other' });
    expect((await notices.peek('jobs')).map((each) => each.payload())).to.deep.equal(['busy', 'other']);
  });
});
