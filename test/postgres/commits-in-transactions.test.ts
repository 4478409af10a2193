import { expect } from 'chai';
import { NEVER, type Commit, type Outgoing } from '../../lib/pipe/index.js';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { eventually, failure, Log, range } from '../support/instances.js';
import { messageFor, openStore, put, request, type Opened } from '../support/store-contract.js';
import { commit, drained, useDatabase } from './rig.js';

const HOUR_MS = 3_600_000;
const LEVELS = ['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'];
const entry = (version: string) => ({ version, value: `=${version}` });

describe('a commit in a PostgreSQL transaction', () => {
  const db = useDatabase({ args: ['-c', 'fsync=off'] });
  let [ours, other] = [] as unknown as [Opened, Opened];

  beforeEach(async () => {
    [ours, other] = [
      await openStore(new PostgresPipe(db.server.url), db.namespace),
      await openStore(new PostgresPipe(db.server.url), db.namespace),
    ];
  });
  afterEach(() => Promise.all([ours, other].map(({ notices }) => notices.close({ timeoutMs: 200 }))));

  const transactions = () => ours.connection.transactions!;
  const read = async (...keys: string[]) => (await other.store.get('jobs', keys)).entries;
  const write = async (...commits: Commit[]) => (await other.store.commit('jobs', commits, request())).conflicts;
  const creating = (key: string, version: string, more?: Partial<Outgoing>) =>
    messageFor('jobs', version, { commit: put(key, version, { ifVersion: null }), ...more });
  async function take() {
    await ours.connection.send([messageFor('jobs', 'held')], request());
    const consumer = ours.connection.consume('jobs', { leaseMs: 60_000, exclusive: false, streaming: false });
    const [delivery] = await consumer.take(1, 0, NEVER);
    return {
      delivery: delivery!,
      settle: (...all: any[]) =>
        consumer.settle(
          all.map((each) => ({ ...each, delivery })),
          request(),
        ),
    };
  }

  for (const level of LEVELS) {
    const begin = async () => {
      const transaction = await db.begin(`ISOLATION LEVEL ${level}`);
      await transaction.query('SELECT 1');
      return transaction;
    };

    it(`goes with an acknowledgement, and leaves its entries free for others until then, at ${level}`, async () => {
      const [{ delivery, settle }, transaction] = [await take(), await begin()];
      const renewal = (version: string) => ({ kind: 'renew', leaseMs: 60_000, commit: put('a:1', version) });
      await settle(renewal('before'));
      await transactions().ack(delivery, transaction, put('a:1', 'done', { send: [messageFor('jobs', 'next')] }));
      expect([await settle(renewal('after')), await write(put('a:1', 'other', { ifVersion: 'after' }))]).to.deep.equal([[], []]);
      await commit(transaction);
      expect([await read('a:1'), await drained(other.notices)]).to.deep.equal([[entry('done')], ['next']]);
    });

    it(`on a send, conflicts with an entry that is there, even one newer than its snapshot, at ${level}`, async () => {
      await write(put('a:old', 'old'), put('a:expired', 'expired', { ttlMs: 1 }));
      await eventually(async () => expect(await read('a:expired')).to.deep.equal([undefined]));
      const transaction = await begin();
      await write(put('a:late', 'late'));
      const batch = ['a:old', 'a:late', 'a:expired', 'a:new', 'a:new'].map((key, n) => creating(key, `v${n}`));
      expect(await transactions().send(batch, transaction)).to.deep.equal([
        { index: 0, conflict: [entry('old')] },
        { index: 1, conflict: [entry('late')] },
        { index: 4, conflict: [entry('v3')] },
      ]);
      expect([await transactions().get('jobs', ['a:new', 'a:none', 'a:old'], transaction), await read('a:new')]).to.deep.equal([
        [entry('v3'), undefined, entry('old')],
        [undefined],
      ]);
      await commit(transaction);
      expect([await read('a:expired', 'a:new'), await drained(other.notices)]).to.deep.equal([
        [entry('v2'), entry('v3')],
        ['v2', 'v3'],
      ]);
    });
  }

  it('does not make serializable transactions conflict', async () => {
    const all = await Promise.all(range(4).map(() => db.begin('ISOLATION LEVEL SERIALIZABLE')));
    for (const [n, transaction] of [...all, ...all].entries()) {
      await transactions().send([creating(`a:${n}`, 'v1')], transaction);
      await transactions().commit('jobs', put('b:1', `v${n}`), transaction);
    }
    for (const transaction of all) await commit(transaction);
    expect(await read('b:1')).to.deep.equal([entry('v7')]);
  });

  it('on a send, holds up only sends of the same key', async () => {
    const transaction = await db.begin();
    await transactions().send([creating('a:1', 'first')], transaction);
    expect([await other.connection.send([creating('a:2', 'v1')], request()), await write(put('a:3', 'v1'))]).to.deep.equal([[], []]);
    const [same, again] = [[creating('a:1', 'second')], request()];
    await failure(other.connection.send(same, again), 'UNAVAILABLE');
    await commit(transaction);
    expect(await other.connection.send(same, again)).to.deep.equal([{ index: 0, conflict: [entry('first')] }]);
  });

  it('keeps a retry and its commit from applying while the acknowledgement is undecided, and leaves nothing after a rollback', async () => {
    const [{ delivery, settle }, transaction] = [await take(), await db.begin()];
    await transactions().ack(delivery, transaction, put('a:1', 'done'));
    await transactions().commit('jobs', put('a:2', 'v1'), transaction);
    const [outcome] = await settle({ kind: 'retry', delayMs: 0, failures: 1, commit: put('a:1', 'retried') });
    await transaction.query('ROLLBACK');
    expect([(outcome as any).error.code, await read('a:1', 'a:2'), await drained(other.notices)]).to.deep.equal([
      'LEASE_LOST',
      [undefined, undefined],
      ['held'],
    ]);
  });

  it('is judged when it is applied, in order, and is dropped whole after a conflict', async () => {
    const transaction = await db.begin();
    await transactions().commit('jobs', put('a:1', 'lost', { ifVersion: null, send: [messageFor('jobs', 'lost')] }), transaction);
    await transactions().commit('jobs', put('a:1', 'v2', { ifVersion: 'v1', send: [messageFor('jobs', 'kept')] }), transaction);
    await transactions().commit('jobs', put('a:1', 'v3', { ifVersion: 'v2' }), transaction);
    await write(put('a:1', 'v1'));
    await commit(transaction);
    expect([await drained(other.notices), await read('a:1')]).to.deep.equal([['kept'], [entry('v3')]]);
  });

  it('waits for a transaction that has sent the same key, and holds up nothing else meanwhile', async () => {
    const [sending, committing] = [await db.begin(), await db.begin()];
    await transactions().send([creating('a:1', 'sent')], sending);
    await transactions().commit('jobs', put('a:1', 'later'), committing);
    await transactions().commit('jobs', put('a:2', 'v1'), committing);
    await commit(committing);
    expect(await read('a:1', 'a:2')).to.deep.equal([undefined, entry('v1')]);
    await commit(sending);
    expect(await read('a:1')).to.deep.equal([entry('later')]);
  });

  it("notifies workers and watchers after the COMMIT, from the pipe's own connection", async () => {
    const [listener, transaction, notified, told] = [await db.connect(), await db.begin(), new Log<any>(), new Log()];
    const delayed = creating('b:1', 'woken', { delayMs: HOUR_MS });
    await ours.connection.send([delayed], request());
    await other.store.watch('jobs', 'a', (keys) => keys?.forEach((key) => told.add(key)));
    await listener.on('notification', notified.add).query('LISTEN notices');
    const next = other.notices.dequeue('jobs', { waitMs: 20_000 });
    await transactions().commit('jobs', put('a:1', 'v1', { wake: [delayed.id] }), transaction);
    await commit(transaction);
    expect([(await next)?.id, await told.first()]).to.deep.equal([delayed.id, 'a:1']);
    await eventually(() => expect(notified.items.map(({ payload }) => payload)).to.include(`${db.namespace}\tjobs`));
    const [{ pid }] = (await transaction.query('SELECT pg_backend_pid() AS pid')).rows;
    expect(notified.items.map(({ processId }) => processId)).not.to.include(pid);
  });

  it('reaches a watcher when its sender is gone and the queue has no worker', async () => {
    const [transaction, told] = [await db.begin(), new Log()];
    await other.store.watch('jobs', 'a', (keys) => keys?.forEach((key) => told.add(key)));
    await transactions().commit('jobs', put('a:1', 'v1'), transaction);
    await ours.notices.close();
    await commit(transaction);
    expect(await told.first()).to.equal('a:1');
  });

  it('is refused outside a transaction', async () => {
    const client = await db.connect();
    await failure(transactions().commit('jobs', put('a:1', 'v1'), client), 'INVALID_ARGUMENT');
    await failure(transactions().get('jobs', ['a:1'], client), 'INVALID_ARGUMENT');
    expect(await read('a:1')).to.deep.equal([undefined]);
  });
});
