import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import pg from 'pg';
import type { Message, Notices } from '../../lib/index.js';
import { aborted, errorsOf, eventually, failure, Gate, Log, range } from '../support/instances.js';
import { killPrograms, startNode } from '../support/programs.js';
import { commit, drained, emptied, useDatabase } from './rig.js';

describe('an acknowledgement in a PostgreSQL transaction', () => {
  const db = useDatabase();
  let notices: Notices;
  let errors: Log<Error>;
  let events: string[];

  beforeEach(async () => {
    [notices, events] = [db.open(), []];
    errors = errorsOf(notices);
    notices.on('retry', () => events.push('retry'));
    notices.on('dead', () => events.push('dead'));
    await notices.queue('jobs', 7);
  });
  afterEach(killPrograms);

  /** Begins a transaction with the message's effect and its acknowledgement. */
  async function apply(message: Message, mode?: string): Promise<pg.Client> {
    const transaction = await db.begin(mode);
    await transaction.query('INSERT INTO effects VALUES ($1)', [message.payload()]);
    await message.ack({ transaction });
    return transaction;
  }

  async function expectOnce(expectedEvents: string[] = []): Promise<void> {
    await eventually(async () => expect(await db.effects()).to.deep.equal([7]));
    await emptied(notices);
    await notices.close();
    expect([await db.effects(), events]).to.deep.equal([[7], expectedEvents]);
  }

  for (const options of [{}, { attempts: 1 }, { autoAck: false }]) {
    it(`removes the message at the commit, with no retry, dead letter, error or lease left, given ${JSON.stringify(options)}`, async () => {
      notices.work('jobs', async (message) => commit(await apply(message)), options);
      await expectOnce();
      expect([errors.items, await db.rows('SELECT id FROM notices.leases WHERE starts_with(queue, $1)', db.namespace)]).to.deep.equal([
        [],
        [],
      ]);
    });
  }

  it('retries after a rollback, whether the handler returns or throws', async () => {
    const handler = async (message: Message): Promise<void> => {
      await (await apply(message)).query(message.attempt < 3 ? 'ROLLBACK' : 'COMMIT');
      if (message.attempt === 2) throw new Error('rolled back');
    };
    notices.work('jobs', handler, { backoffMs: 0 });
    await expectOnce(['retry', 'retry']);
    expect(errors.items).to.deep.equal([]);
  });

  it('makes a dead letter after the last rollback', async () => {
    notices.work('jobs', async (message) => (await apply(message)).query('ROLLBACK'), { attempts: 1 });
    await eventually(async () => expect((await notices.deadLetters('jobs'))[0]!.error.message).to.include('rolled back'));
  });

  for (const leaseMs of [30_000, 300]) {
    it(`runs nothing again when the handler throws after the commit, and reports the error, with leaseMs ${leaseMs}`, async () => {
      const handler = async (message: Message): Promise<void> => {
        await commit(await apply(message));
        await sleep(400);
        throw new Error('afterwards');
      };
      notices.work('jobs', handler, { backoffMs: 0, leaseMs });
      expect((await errors.first()).message).to.include('afterwards');
      await expectOnce();
    });
  }

  for (const how of ['returned', 'timed out', 'was closed', 'was a dequeue']) {
    for (const end of ['COMMIT', 'ROLLBACK']) {
      it(`hides the message until a ${end} that comes after its holder ${how}`, async () => {
        const [holder, open, rivalRuns] = [db.open(), new Log<pg.Client>(), new Log()];
        errorsOf(holder);
        const handler = async (message: Message): Promise<void> => {
          open.add(await apply(message));
          if (how !== 'returned') await aborted(message.signal);
        };
        if (how === 'was a dequeue') open.add(await apply((await holder.dequeue('jobs'))!));
        else holder.work('jobs', handler, { backoffMs: 0, timeoutMs: how === 'timed out' ? 1000 : undefined });
        const transaction = await open.first();
        if (how === 'timed out') await sleep(1000);
        await holder.close({ timeoutMs: how === 'was closed' ? 100 : 5000 }).catch(() => {});
        notices.work('jobs', async (message) => (rivalRuns.add(1), commit(await apply(message))));
        await sleep(200);
        await notices.requeueExpired('jobs', 0);
        expect(rivalRuns.items).to.deep.equal([]);
        await transaction.query(end);
        await expectOnce();
        expect(rivalRuns.items.length).to.equal(end === 'COMMIT' ? 0 : 1);
      });
    }
  }

  for (const level of ['READ COMMITTED', 'REPEATABLE READ']) {
    it(`rejects with LEASE_LOST once another holds the message, and leaves a ${level} transaction usable`, async () => {
      const [message, transaction] = [(await notices.dequeue('jobs'))!, await db.begin(`ISOLATION LEVEL ${level}`)];
      await transaction.query('SELECT FROM effects');
      const rival = db.open();
      await rival.requeueExpired('jobs', 0);
      const again = (await rival.dequeue('jobs'))!;
      await failure(message.ack({ transaction }), 'LEASE_LOST');
      await commit(transaction);
      await commit(await apply(again));
      await expectOnce();
    });
  }

  it('rejects with the code 40001 when a SERIALIZABLE transaction must be run again', async () => {
    const [message, transaction] = [(await notices.dequeue('jobs'))!, await db.begin('ISOLATION LEVEL SERIALIZABLE')];
    await transaction.query('SELECT FROM effects');
    await db.rows('UPDATE notices.messages SET id = id WHERE starts_with(queue, $1)', db.namespace);
    await failure(message.ack({ transaction }), '40001' as never);
  });

  it('lets a handler run its transaction again after a conflict, with no attempt spent', async () => {
    notices.work('jobs', async (message) => {
      const transaction = await db.begin('ISOLATION LEVEL SERIALIZABLE');
      await transaction.query('INSERT INTO effects VALUES (7)');
      await db.rows('UPDATE notices.messages SET id = id WHERE starts_with(queue, $1)', db.namespace);
      await failure(message.ack({ transaction }), '40001' as never);
      await transaction.query('ROLLBACK');
      await commit(await apply(message, 'ISOLATION LEVEL SERIALIZABLE'));
    });
    await expectOnce();
  });

  it('is ahead of the COMMIT when it was not awaited, for a tracked message too', async () => {
    await notices.flushQueue('jobs');
    await notices.queue('jobs', 7, { track: true });
    notices.work('jobs', async (message) => {
      const transaction = await db.begin();
      await transaction.query('INSERT INTO effects VALUES (7)');
      await Promise.all([message.ack({ transaction }), commit(transaction)]);
    });
    await expectOnce();
  });

  it('is not upset by renewals since its snapshot, and holds up no renewal, take or flush while it is open', async () => {
    await notices.queue('jobs', 'neighbour');
    const [message, neighbour] = await notices.dequeue('jobs', { count: 2 });
    const transaction = await db.begin('ISOLATION LEVEL REPEATABLE READ');
    await transaction.query('INSERT INTO effects VALUES (7)');
    await message!.extend(60_000);
    await message!.ack({ transaction });
    await neighbour!.extend(60_000);
    await neighbour!.ack();
    await notices.queue('jobs', 'later');
    expect(await drained(notices)).to.deep.equal(['later']);
    await notices.flushQueue('jobs');
    await commit(transaction);
    await expectOnce();
  });

  it("frees the message's key at the commit, and no sooner", async () => {
    await notices.queueMany('keyed', [1, 2], { key: 'k' });
    const transaction = await apply((await notices.dequeue('keyed'))!);
    await notices.queue('keyed', 3, { key: 'k' });
    expect(await notices.dequeue('keyed')).to.equal(undefined);
    await commit(transaction);
    expect((await db.open().dequeue('keyed'))!.payload()).to.equal(2);
  });

  it('may be repeated in one transaction, and in the next after a rollback', async () => {
    notices.work('jobs', async (message) => {
      await (await apply(message)).query('ROLLBACK');
      const transaction = await apply(message);
      await message.ack({ transaction });
      await commit(transaction);
    });
    await expectOnce();
  });

  it('lets no second transaction through, once the message is acknowledged or handed back', async () => {
    await notices.queueMany('jobs', [8, 9]);
    const [committed, acked, requeued] = await notices.dequeue('jobs', { count: 3 });
    await commit(await apply(committed!));
    await Promise.all([acked!.ack(), requeued!.requeue()]);
    for (const message of [committed, acked, requeued]) await failure(apply(message!), 'LEASE_LOST');
  });

  it('refuses a pool or a client outside a transaction, and leaves a dequeued message with its holder', async () => {
    const message = (await notices.dequeue('jobs'))!;
    await failure(message.ack({ transaction: new pg.Pool({ connectionString: db.server.url }) }), 'INVALID_ARGUMENT');
    await failure(message.ack({ transaction: await db.connect() }), 'INVALID_ARGUMENT');
    await commit(await apply(message));
    await expectOnce();
  });

  it('loses nothing to a rollback when it was not awaited, and waited for a send of its handler', async () => {
    const gate = new Gate();
    notices.use({ send: (next) => async (sending) => (await gate.opened, next(sending)) });
    const handler = async (message: Message): Promise<void> => {
      if (message.attempt > 1) return commit(await apply(message));
      const transaction = await db.begin();
      void notices.queue('other', 1);
      message.ack({ transaction }).catch(() => {});
      await transaction.query('ROLLBACK; BEGIN');
      setTimeout(() => (gate.open(), setTimeout(() => void commit(transaction), 200)), 100);
    };
    notices.work('jobs', handler, { backoffMs: 0 });
    await expectOnce(['retry']);
  });

  it('takes effect once when neither it nor the COMMIT was awaited, behind a slow statement', async () => {
    const handler = async (message: Message): Promise<void> => {
      const transaction = await db.begin();
      void transaction.query('INSERT INTO effects SELECT 7 FROM pg_sleep(0.3)');
      void message.ack({ transaction });
      void transaction.query('COMMIT');
    };
    notices.work('jobs', handler, { backoffMs: 0 });
    await expectOnce();
  });

  it('gives each message its effect exactly once while workers are killed', async function () {
    this.timeout(120_000);
    const COUNT = 3000;
    await notices.flushQueue('jobs');
    await notices.queueMany('jobs', range(COUNT));
    const startWorker = () => startNode(['test/postgres/worker.mjs', db.namespace], { env: { NOTICES_URL: db.server.url } });
    const done = async (): Promise<number> => (await db.rows('SELECT count(*)::int FROM effects'))[0].count;
    const workers = [startWorker(), startWorker()];
    for (const kill of range(6)) {
      while ((await done()) < 300 * (kill + 1)) await sleep(5);
      workers.shift()!.child.kill('SIGKILL');
      workers.push(startWorker());
    }
    while ((await done()) < COUNT) await sleep(50);
    await emptied(notices);
    expect(await db.effects()).to.deep.equal(range(COUNT));
    expect((await db.rows('SELECT last_value::int FROM attempts'))[0].last_value, 'attempts begun').to.be.above(COUNT);
  });
  before(async () => void (await (await db.connect()).query('CREATE SEQUENCE attempts')));
});
