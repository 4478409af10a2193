import { expect } from 'chai';
import pg from 'pg';
import { shovel, type Message, type Notices } from '../../lib/index.js';
import { newId } from '../../lib/pipe/index.js';
import { killablePipe } from '../../lib/testing/killable-pipe.js';
import { withConnections } from '../../lib/testing/overrides.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { usePostgres } from '../servers/postgres.js';
import { errorsOf, eventually, Gate, Log, useInstances } from '../support/instances.js';
import { bare, storedKeys } from './rig.js';

const track = true;

describe('A tracked message in a PostgreSQL transaction', () => {
  const server = usePostgres();
  const open = useInstances();
  let [transaction, notices, namespace] = [] as unknown as [pg.Client, Notices, string];

  beforeEach(async () => {
    namespace = `t${newId().slice(0, 8)}`;
    notices = open({ pipe: new PostgresPipe(server.url), namespace });
    transaction = new pg.Client(server.url);
    await Promise.all([transaction.connect(), notices.ready()]);
  });
  afterEach(() => transaction.end());

  async function within<T>(end: 'COMMIT' | 'ROLLBACK', work: () => Promise<T>): Promise<T> {
    await transaction.query('BEGIN');
    return work().finally(() => transaction.query(end));
  }

  it('has a record from the commit on, and none after a rollback or as a duplicate', async () => {
    await within('ROLLBACK', () => notices.queueMany('jobs', [1, 2], { track, transaction }));
    const ids = await within('COMMIT', async () => {
      const sent = await Promise.all([1, 2].map((payload) => notices.queue('jobs', payload, { track, transaction, dedupeId: 'a' })));
      expect(await storedKeys(notices, 'jobs')).to.deep.equal([]);
      return sent;
    });
    expect([ids[1], await storedKeys(notices, 'jobs')]).to.deep.equal([ids[0], [`record:${ids[0]}`]]);
    notices.work('jobs', (message) => message.payload());
    expect(await notices.result('jobs', ids[0]!)).to.equal(1);
  });

  it('gets an event only if that is committed, and leaves none behind that comes after its record has expired', async () => {
    notices.work('jobs', (message) => message.waitForEvent('go'));
    const id = await within('COMMIT', () => notices.queue('jobs', 1, { id: 'order-7', track: { keepMs: 0 }, transaction }));
    const result = notices.result('jobs', id);
    await within('ROLLBACK', () => notices.sendEvent('jobs', id, 'go', 'dropped', { transaction }));
    await within('COMMIT', async () => {
      await notices.sendEvent('jobs', id, 'go', 'late', { transaction });
      await notices.sendEvent('jobs', id, 'go', 'plain');
      expect(await result).to.equal('plain');
      await eventually(async () => expect(await storedKeys(notices, 'jobs')).to.deep.equal([]));
    });
    await within('COMMIT', async () => {
      await notices.queue('jobs', 2, { id: 'order-8', transaction });
      await notices.sendEvent('jobs', 'order-8', 'go', 'together', { transaction });
    });
    expect(await notices.result('jobs', 'order-8')).to.equal('together');
    expect((await storedKeys(notices, 'jobs')).filter((key) => key.startsWith('event:') && !key.endsWith(':inbox'))).to.deep.equal([]);
  });

  it('keeps the lines that it logs before, during and after its acknowledgement, and is found in its state', async () => {
    const states = async () =>
      Promise.all((['running', 'done'] as const).map(async (state) => (await notices.find('jobs', { state })).records.length));
    const handler = async (message: Message) => {
      await within('COMMIT', async () => {
        void message.log('before');
        await message.ack({ transaction });
        await message.log('during');
      });
      await message.log('after');
      void message.log('last');
      return states();
    };
    const errors = errorsOf(notices);
    await within('ROLLBACK', () => notices.queue('jobs', 0, { tags: ['a'], transaction }));
    const id = await within('COMMIT', () => notices.queue('jobs', 1, { tags: ['a'], transaction }));
    const worker = notices.work('jobs', handler);
    const values: unknown[] = [];
    for await (const { index, value } of notices.logs('jobs', id, { follow: true })) values[index] = value;
    expect([values, await notices.result('jobs', id), await states()]).to.deep.equal([
      ['before', 'during', 'after', 'last'],
      [1, 0],
      [0, 1],
    ]);
    expect((await notices.find('jobs', { tag: 'a' })).records.map((each) => each.id)).to.deep.equal([id]);
    await worker.stop();
    expect(errors.items).to.deep.equal([]);
  });

  it('takes an id whose former record has run out but is still stored', async () => {
    await notices.queue('jobs', 'cancelled', { id: 'x', track: { keepMs: 0 } });
    await notices.cancel('jobs', 'x');
    await eventually(async () => expect(await notices.status('jobs', 'x')).to.equal(undefined));
    expect(await within('COMMIT', () => notices.queue('jobs', 'new', { id: 'x', transaction }))).to.equal('x');
    notices.work('jobs', (message) => message.payload());
    expect(await notices.result('jobs', 'x')).to.equal('new');
  });

  for (const method of ['flushQueue', 'deleteQueue'] as const)
    it(`keeps its record and its id through ${method} while its acknowledgement is open`, async () => {
      await notices.queue('jobs', 1, { id: 'x' });
      const message = (await notices.dequeue('jobs'))!;
      const other = open({ pipe: new PostgresPipe(server.url), namespace });
      await within('COMMIT', async () => {
        await message.ack({ transaction });
        await other[method]('jobs');
        expect(await other.status('jobs', 'x')).to.include({ state: 'running' });
        await other.queue('jobs', 2, { id: 'x' });
      });
      expect([(await other.status('jobs', 'x'))!.state, await other.length('jobs')]).to.deep.equal(['done', 0]);
    });

  it('gets its result though the commit comes leases after its handler has returned', async () => {
    const [returned, reads] = [new Gate(), new Log()];
    const pipe = withConnections(new PostgresPipe(server.url), ({ store }) => ({
      store: { ...store!, get: (...args) => (reads.add(performance.now()), store!.get(...args)) },
    }));
    const handler = async (message: Message) => {
      await transaction.query('BEGIN');
      await message.ack({ transaction });
      return (returned.open(), 'paid');
    };
    open({ pipe, namespace }).work('jobs', handler, { leaseMs: 300 });
    const id = await notices.queue('jobs', 1, { track });
    await returned.opened;
    const since = performance.now();
    await eventually(() => expect(reads.items.at(-1)).to.be.above(since + 1000));
    await transaction.query('COMMIT');
    expect(await notices.result('jobs', id)).to.equal('paid');
  });

  it('is refused a gather or a sleep once its acknowledgement is committed', async () => {
    const codes = new Log();
    notices.work('jobs', async (message) => {
      await within('COMMIT', () => message.ack({ transaction }));
      await message.gather('all', [{ queue: 'children', payload: 1 }]).catch(({ code }) => codes.add(code));
      await message.sleep('pause', 60_000).catch(({ code }) => codes.add(code));
    });
    await notices.queue('jobs', 1, { track });
    expect([await codes.reach(2), await notices.length('children')]).to.deep.equal([['LEASE_LOST', 'LEASE_LOST'], 0]);
  });

  it("never puts its record in the client's next transaction", async () => {
    await transaction.query('BEGIN');
    const sent = notices.queue('jobs', 1, { track, transaction });
    await Promise.all([transaction.query('ROLLBACK'), transaction.query('BEGIN'), sent]);
    await transaction.query('COMMIT');
    expect(await storedKeys(notices, 'jobs')).to.deep.equal([]);
  });

  it('is followed from the outbox to the worker of another broker', async () => {
    const broker = open({ pipe: bare(new MemoryPipe()), store: server.url, namespace });
    const id = await within('COMMIT', () => notices.queue('jobs', 4, { track, transaction }));
    shovel({ from: notices, to: broker, queue: 'jobs' });
    broker.work('jobs', (message) => message.payload() * 2);
    expect(await notices.result('jobs', id)).to.equal(8);
  });

  it("is done, with its handler's result, only once its acknowledgement is committed; and so is a request", async () => {
    errorsOf(notices);
    const handler = async (message: any): Promise<number> => {
      await within(message.attempt === 1 ? 'ROLLBACK' : 'COMMIT', () => message.ack({ transaction }));
      return message.attempt;
    };
    notices.work('jobs', handler, { backoffMs: 0 });
    const id = await notices.queue('jobs', 1, { track });
    expect([await notices.result('jobs', id), await notices.request('jobs', 1)]).to.deep.equal([2, 2]);
    await eventually(async () => expect(await storedKeys(notices, 'jobs')).to.deep.equal([`record:${id}`]));
  });

  it('comes back after a rollback that follows dequeue, and is done only after a commit', async () => {
    const id = await notices.queue('jobs', 1, { track });
    const acknowledge = async (): Promise<void> => {
      const message = await notices.dequeue('jobs', { waitMs: 10_000 });
      await message!.ack({ transaction });
      // This waits for the broker's answer about the message, which the open transaction has locked.
      await notices.stats('jobs');
      expect((await notices.status('jobs', id))!.state).to.equal('running');
    };
    await within('ROLLBACK', acknowledge);
    await within('COMMIT', acknowledge);
    await notices.result('jobs', id, { timeoutMs: 10_000 });
  });

  for (const tracked of [true, false]) {
    it(`comes back with its steps after a rollback that follows the closing of its worker${tracked ? '' : ', also if untracked'}`, async () => {
      const [closing, acknowledged] = [open({ pipe: new PostgresPipe(server.url), namespace }), new Gate()];
      let charges = 0;
      const charge = (message: any) => message.step('charge', () => ++charges);
      await notices.queue('jobs', 1, { track: tracked });
      await within('ROLLBACK', async () => {
        closing.work('jobs', async (message) => {
          await charge(message);
          await message.ack({ transaction });
          acknowledged.open();
          await new Gate().opened;
        });
        await acknowledged.opened;
        await closing.close({ timeoutMs: 100 });
      });
      const charged = new Log();
      notices.work('jobs', async (message) => charged.add(await charge(message)));
      expect(await charged.first()).to.equal(1);
    });
  }

  it('is not done after an acknowledgement that failed because its lease was lost', async () => {
    errorsOf(notices);
    const id = await notices.queue('jobs', 1, { track });
    const stale = (await notices.dequeue('jobs'))!;
    const rival = open({ pipe: new PostgresPipe(server.url), namespace });
    await rival.requeueExpired('jobs', 0);
    await within('ROLLBACK', () => stale.ack({ transaction })).catch(() => {});
    await notices.close();
    rival.work('jobs', () => 'ran again');
    expect(await rival.result('jobs', id)).to.equal('ran again');
  });

  it('runs again if the server has lost the commit, though its result was read', async () => {
    const [id, runs] = [await notices.queue('jobs', 1, { track }), new Log()];
    await transaction.query('CREATE TEMP TABLE saved AS SELECT * FROM notices.messages WHERE id = $1', [id]);
    await transaction.query('CREATE TEMP TABLE record AS SELECT * FROM notices.store WHERE key = $1', [`record:${id}`]);
    notices.work('jobs', (message) => within('COMMIT', () => message.ack({ transaction })).then(() => runs.add(1)));
    await notices.result('jobs', id);
    // The record is written with that commit or after it, so a server cannot lose one and keep the other.
    await transaction.query(`DELETE FROM notices.store WHERE key IN (SELECT key FROM record);
      INSERT INTO notices.store TABLE record; INSERT INTO notices.messages TABLE saved`);
    await runs.reach(2);
  });

  it('lets a schedule with overlap: false go on if its worker dies just after the commit', async () => {
    const life = killablePipe(new PostgresPipe(server.url));
    const [doomed, died, later] = [open({ pipe: life.pipe, namespace }), new Gate(), new Log()];
    errorsOf(doomed);
    doomed.work('jobs', async (message) => {
      await within('COMMIT', () => message.ack({ transaction }).then(() => life.kill()));
      died.open();
      await new Gate().opened;
    });
    // With an empty queue, the schedule would take its tick for lost.
    await notices.queue('jobs', 1, { delayMs: 3_600_000 });
    await notices.schedule('often', { queue: 'jobs', everyMs: 200, overlap: false });
    await died.opened;
    notices.work('jobs', (message) => later.add(message.id));
    expect(new Set(await later.reach(2)).size).to.be.at.least(2);
  });

  it('is done if its worker dies just after the commit', async () => {
    const life = killablePipe(new PostgresPipe(server.url));
    const doomed = open({ pipe: life.pipe, namespace });
    errorsOf(doomed);
    const handler = async (message: any): Promise<void> => {
      await message.step('charge', () => 1);
      await within('COMMIT', () => message.ack({ transaction }).then(() => life.kill()));
      await new Gate().opened;
    };
    doomed.work('jobs', handler, { leaseMs: 2000 });
    const id = await notices.queue('jobs', 1, { track: { keepMs: 2000 } });
    await notices.result('jobs', id, { timeoutMs: 20_000 });
    expect(await storedKeys(notices, 'jobs')).to.include(`record:${id}`);
    await eventually(async () => expect(await storedKeys(notices, 'jobs')).to.deep.equal([]));
  });

  for (const level of ['REPEATABLE READ', 'SERIALIZABLE']) {
    it(`may report progress and run steps before and after its acknowledgement at ${level}, and leaves none behind`, async () => {
      notices.work('jobs', async (message) => {
        await transaction.query(`BEGIN ISOLATION LEVEL ${level}; SELECT 1`);
        await message.progress(1);
        await message.ack({ transaction });
        const value = await message.step('late', () => 7);
        await transaction.query('COMMIT');
        return [value, message.attempt];
      });
      const id = await notices.queue('jobs', 1, { track: { keepMs: 1000 } });
      expect(await notices.result('jobs', id)).to.deep.equal([7, 1]);
      await eventually(async () => expect(await storedKeys(notices, 'jobs')).to.deep.equal([]));
    });
  }

  it('lets cancel answer while its transaction is open', async () => {
    const id = await notices.queue('jobs', 1, { track });
    const message = (await notices.dequeue('jobs'))!;
    await within('COMMIT', async () => {
      await message.ack({ transaction });
      expect(await notices.cancel('jobs', id)).to.equal(true);
    });
    await notices.result('jobs', id);
  });

  it('keeps its result when its transaction stays open for longer than its lease', async () => {
    const [leaseMs, committed, read] = [600, new Gate(), new Gate()];
    const handler = async (message: any): Promise<string> => {
      await within('COMMIT', () => message.ack({ transaction }).then(() => transaction.query('SELECT pg_sleep($1)', [leaseMs / 900])));
      committed.open();
      await read.opened;
      return 'kept';
    };
    notices.work('jobs', handler, { leaseMs });
    const id = await notices.queue('jobs', 1, { track });
    await committed.opened;
    const status = await notices.status('jobs', id);
    read.open();
    expect([status!.state, await notices.result('jobs', id)]).to.deep.equal(['running', 'kept']);
  });

  it('fails the gather of its parent if its worker dies between the commit and its result', async () => {
    const life = killablePipe(new PostgresPipe(server.url));
    const doomed = open({ pipe: life.pipe, namespace });
    errorsOf(doomed);
    const child = async (message: any): Promise<void> => {
      await within('COMMIT', () => message.ack({ transaction }).then(() => life.kill()));
      await new Gate().opened;
    };
    doomed.work('children', child, { leaseMs: 1000 });
    notices.work('jobs', (message) => message.gather('all', [{ queue: 'children', payload: 1 }]).catch((error) => error.message));
    const id = await notices.queue('jobs', 1, { track });
    expect(await notices.result('jobs', id, { timeoutMs: 25_000 })).to.match(/its worker died before giving its result/);
  });

  for (const dies of [false, true]) {
    it(`releases its children${dies ? ', even if its worker dies just after the commit' : ''}`, async () => {
      const life = killablePipe(new PostgresPipe(server.url));
      const [worker, runs] = [open({ pipe: life.pipe, namespace }), new Log()];
      errorsOf(worker);
      const parent = async (message: any): Promise<unknown> => {
        const results = await message.gather(
          'all',
          [1, 2].map((payload) => ({ queue: 'children', payload })),
        );
        await within('COMMIT', () => message.ack({ transaction }).then(() => dies && life.kill()));
        runs.add(results);
        return dies ? new Gate().opened : results;
      };
      worker.work('jobs', parent, { leaseMs: 1000 });
      notices.work('children', (message) => message.payload() * 2);
      const id = await notices.queue('jobs', 1, { track: { keepMs: 1000 } });
      await runs.first();
      notices.work('jobs', parent);
      expect(await notices.result('jobs', id)).to.deep.equal(dies ? undefined : [2, 4]);
      await eventually(async () =>
        expect([await storedKeys(notices, 'children'), await storedKeys(notices, 'jobs')]).to.deep.equal([[], []]),
      );
      expect([runs.items, await notices.length('jobs')]).to.deep.equal([[[2, 4]], 0]);
    });
  }
});
