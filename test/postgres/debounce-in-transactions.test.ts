import { expect } from 'chai';
import type { Message, Notices } from '../../lib/index.js';
import { errorsOf, eventually, failure, Log } from '../support/instances.js';
import { commit, drained, emptied, useDatabase } from './rig.js';

const HOUR_MS = 3_600_000;
const after = (ms: number, id = 'doc 7') => ({ debounce: { id, ms } });

describe('debounce in a PostgreSQL transaction', () => {
  const db = useDatabase();
  let notices: Notices;
  beforeEach(() => (notices = db.open()).ready());

  const next = async () => (await notices.dequeue('jobs', { waitMs: 10_000, autoAck: true }))!;

  it('sends one message with the last payload at the commit, and nothing after a rollback', async () => {
    const [dropped, transaction] = [await db.begin(), await db.begin()];
    await notices.queue('jobs', 'dropped', { ...after(0), transaction: dropped });
    await dropped.query('ROLLBACK');
    const ids = [await notices.queue('jobs', 1, { ...after(0), transaction })];
    ids.push(...(await Promise.all([2, 3].map((n) => notices.queue('jobs', n, { ...after(0), transaction })))));
    expect(await drained(notices)).to.deep.equal([]);
    await commit(transaction);
    const message = await next();
    expect([message.payload(), ids]).to.deep.equal([3, [message.id, message.id, message.id]]);
    await emptied(notices);
  });

  for (const [end, expected] of Object.entries({ COMMIT: 'inside', ROLLBACK: 'outside' })) {
    it(`keeps the message that it joins from starting until its ${end}, and holds up no other`, async () => {
      const [errors, handled] = [errorsOf(notices), new Log()];
      const id = await notices.queue('jobs', 'outside', after(0));
      const transaction = await db.begin();
      expect(await notices.queue('jobs', 'inside', { ...after(0), transaction })).to.equal(id);
      notices.work('jobs', handled.handler, { concurrency: 2 });
      await notices.queue('jobs', 'another id', after(0, 'doc 8'));
      await handled.reach(1);
      await notices.queue('jobs', 'tracked', { track: true });
      expect(await handled.reach(2)).to.deep.equal(['another id', 'tracked']);
      await transaction.query(end);
      await emptied(notices);
      expect([handled.items.slice(2), errors.items]).to.deep.equal([[expected], []]);
    });

    it(`makes another call with its id wait for its ${end}, and that call is the last`, async () => {
      const transaction = await db.begin();
      await notices.queue('jobs', 'inside', { ...after(HOUR_MS), transaction });
      const later = notices.queue('jobs', 'later', after(0));
      await transaction.query(end);
      const [id, message] = [await later, await next()];
      expect([message.id, message.payload()]).to.deep.equal([id, 'later']);
      await emptied(notices);
    });
  }

  it('brings a message forward at the commit', async () => {
    await notices.queue('jobs', 'first', after(HOUR_MS));
    const transaction = await db.begin();
    await notices.queue('jobs', 'now', { ...after(0), transaction });
    await commit(transaction);
    expect((await next()).payload()).to.equal('now');
  });

  it('takes the calls of two transactions in the order of their commits', async () => {
    const [first, second] = [await db.begin(), await db.begin()];
    const id = await notices.queue('jobs', 'first', { ...after(HOUR_MS), transaction: first });
    const waiting = notices.queue('jobs', 'second', { ...after(0), transaction: second });
    await commit(first);
    expect(await waiting).to.equal(id);
    await commit(second);
    expect((await next()).payload()).to.equal('second');
    await emptied(notices);
  });

  it('asks a REPEATABLE READ transaction to run again if another call came after its snapshot', async () => {
    await notices.queue('jobs', 'first', after(HOUR_MS));
    const transaction = await db.begin('ISOLATION LEVEL REPEATABLE READ');
    await transaction.query('SELECT 1');
    await notices.queue('jobs', 'second', after(HOUR_MS));
    await failure(notices.queue('jobs', 'third', { ...after(0), transaction }), '40001');
    await transaction.query('ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ');
    await notices.queue('jobs', 'third', { ...after(0), transaction });
    await commit(transaction);
    expect((await next()).payload()).to.equal('third');
  });

  it('lets a handler call again and acknowledge in one transaction, with each effect once', async () => {
    const handler = async (message: Message<number>) => {
      const transaction = await db.begin();
      await transaction.query('INSERT INTO effects VALUES ($1)', [message.payload()]);
      if (message.payload() < 3) await notices.queue('jobs', message.payload() + 1, { ...after(0), transaction });
      await message.ack({ transaction });
      await transaction.query(message.attempt === 1 ? 'ROLLBACK' : 'COMMIT');
    };
    notices.work('jobs', handler as never, { backoffMs: 0, concurrency: 2 });
    await notices.queue('jobs', 1, after(0));
    await eventually(async () => expect(await db.effects()).to.deep.equal([1, 2, 3]));
    await emptied(notices);
  });
});

describe('flushing a key on PostgreSQL', () => {
  const db = useDatabase();

  for (const [end, state] of Object.entries({ COMMIT: 'done', ROLLBACK: 'cancelled' }))
    it(`does not wait for an open acknowledgement, whose message is ${state} after a ${end}`, async () => {
      const notices = db.open();
      const [id] = await notices.queueMany('jobs', ['held', 'waiting'], { key: 'a', track: true });
      const [message, transaction] = [(await notices.dequeue('jobs'))!, await db.begin()];
      await message.ack({ transaction });
      await db.open().flushQueue('jobs', { key: 'a' });
      await notices.queue('jobs', 'later', { key: 'a' });
      await transaction.query(end);
      const handled = new Log();
      notices.work('jobs', handled.handler);
      expect(await handled.reach(1)).to.deep.equal(['later']);
      await eventually(async () => expect((await notices.status('jobs', id!))!.state).to.equal(state));
      await emptied(notices);
    });
});
