import assert from 'node:assert/strict';
import type { Message, Notices, Stats } from '../../index.js';
import { sleep } from '../../pipe/index.js';
import { payloadsOf, test, testIf, type Case } from '../fixture.js';
import { assertSameItems, eventually, failure, Log, range } from '../waiting.js';
import { drain } from './priority.js';

const HOUR_MS = 3_600_000;
const [A, B] = [{ key: 'a' }, { key: 'b|ü {1}' }];

const takeAll = (notices: Notices): Promise<Message[]> => notices.dequeue('jobs', { count: 100 });

async function assertKeyCounts(notices: Notices, key: string, counts: Partial<Stats>): Promise<void> {
  assert.deepEqual(await notices.stats('jobs', { key }), { waiting: 0, processing: 0, delayed: 0, dead: 0, ...counts });
}

export const tenants: Case[] = [
  test('lets keys take turns, however many messages one has', async (t) => {
    const notices = t.open();
    await notices.queueMany('jobs', range(50), A);
    await notices.queueMany('jobs', ['x', 'y'], B);
    assert.deepEqual(payloadsOf(await drain(t, notices, 'jobs', 6)), [0, 'x', 1, 'y', 2, 3]);
  }),

  test('gives a key keyConcurrency places across consumers, in order', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    await notices.configureQueue('jobs', { keyConcurrency: 3 });
    assert.equal((await other.queueSettings('jobs')).keyConcurrency, 3);
    await notices.queueMany('jobs', range(6), A);
    const first = await t.take(notices, 'jobs', 2);
    assert.deepEqual(payloadsOf([...first, ...(await takeAll(other))]), [0, 1, 2]);
    assert.deepEqual(await takeAll(other), []);
    await first[1]!.ack();
    assert.deepEqual(payloadsOf(await takeAll(other)), [3]);
    // One that waits for its next attempt keeps its place.
    await first[0]!.requeue({ delayMs: HOUR_MS });
    assert.deepEqual(await takeAll(other), []);
    await assertKeyCounts(notices, 'a', { waiting: 2, processing: 2, delayed: 1 });
  }),

  testIf('store', "starts a key's messages in order, though only some are tracked", async (t) => {
    const [notices, started] = [t.open(), new Log()];
    await notices.configureQueue('jobs', { keyConcurrency: 6 });
    for (const n of range(6)) await notices.queue('jobs', n, { ...A, track: n % 3 === 0 });
    notices.work('jobs', started.handler, { concurrency: 6 });
    assert.deepEqual(await started.reach(6), range(6));
  }),

  test('follows a change of keyConcurrency, and of one key', async (t) => {
    const notices = t.open();
    await Promise.all([A, B].map((options) => notices.queueMany('jobs', range(9), options)));
    const keysTaken = async (): Promise<string> =>
      (await takeAll(notices))
        .map(({ key }) => key![0]!)
        .toSorted()
        .join('');
    assert.equal(await keysTaken(), 'ab');
    await notices.configureQueue('jobs', { keyConcurrency: 2 });
    assert.equal(await keysTaken(), 'ab');
    await notices.configureKey('jobs', 'a', { concurrency: 4 });
    assert.deepEqual(await notices.queueSettings('jobs', A), { concurrency: 4, paused: false });
    assert.equal(await keysTaken(), 'aa');
    await notices.configureKey('jobs', 'a', { concurrency: 6 });
    await notices.peek('jobs');
    await notices.configureKey('jobs', 'a', {});
    assert.equal(await keysTaken(), '');
  }),

  test('gives up the places of messages that are handed back unstarted, and keeps their order', async (t) => {
    const notices = t.open();
    await notices.configureQueue('jobs', { keyConcurrency: 3 });
    await notices.queueMany('jobs', range(6), A);
    // A batch that is not full waits, and so holds its messages unstarted.
    const worker = t.open().workBatch('jobs', () => assert.fail('It must not start'), { size: 5, waitMs: HOUR_MS });
    await eventually(() => assertKeyCounts(notices, 'a', { waiting: 3, processing: 3 }));
    await worker.stop();
    const urgent = t.features.priority ? ['urgent'] : [];
    await notices.queueMany('jobs', urgent, { ...A, priority: urgent.length });
    assert.deepEqual(payloadsOf(await drain(t, notices, 'jobs', 6 + urgent.length)), [...urgent, ...range(6)]);
  }),

  test('starts no more of a key than its concurrency, through retries and across workers', async (t) => {
    const notices = t.open();
    const [done, running, most] = [new Log(), new Map<unknown, number>(), new Map<unknown, number>()];
    await notices.configureQueue('jobs', { keyConcurrency: 3 });
    await notices.configureKey('jobs', B.key, { concurrency: 1 });
    await Promise.all([A, B].map((options) => notices.queueMany('jobs', range(20), options)));
    const handler = async (message: Message<number>): Promise<void> => {
      const { key } = message;
      running.set(key, (running.get(key) ?? 0) + 1);
      most.set(key, Math.max(most.get(key) ?? 0, running.get(key)!));
      await sleep(10);
      running.set(key, running.get(key)! - 1);
      if (message.payload() % 7 === 6 && message.attempt === 1) throw new Error('once');
      done.add(`${key} ${message.payload()}`);
    };
    for (const worker of [t.open(), t.open()]) worker.work('jobs', handler, { concurrency: 8, backoffMs: 5 });
    assert.equal(new Set(await done.reach(40)).size, 40);
    assert.deepEqual([most.get(A.key), most.get(B.key)], [3, 1]);
    await eventually(async () => assert.deepEqual(await notices.keys('jobs'), []));
  }),

  test('pauses one key, also what comes back, and serves the others', async (t) => {
    const notices = t.open();
    await notices.configureQueue('jobs', { keyConcurrency: 2 });
    await notices.queueMany('jobs', range(3), A);
    const started = await t.takeOne(notices, 'jobs');
    await notices.pauseQueue('jobs', A);
    await notices.pauseQueue('jobs', { ...A, forMs: 1 });
    await started.requeue();
    await notices.queue('jobs', 'other', B);
    await t.assertHolds(notices, 'jobs', ['other']);
    assert.deepEqual([(await notices.queueSettings('jobs', A)).paused, (await notices.queueSettings('jobs')).paused], [true, false]);
    await t.assertCounts(notices, 'jobs', { waiting: 3 });

    const handled = new Log();
    t.open().work('jobs', handled.handler);
    await notices.resumeQueue('jobs', A);
    assert.deepEqual(await handled.reach(3), range(3));
  }),

  testIf('store', 'has other instances hand back what they have read ahead of a key that is paused or flushed', async (t) => {
    const notices = t.open();
    await notices.configureQueue('jobs', { keyConcurrency: 2 });
    await notices.queueMany('jobs', range(2), A);
    t.open().workBatch('jobs', () => assert.fail('It must not start'), { size: 5, waitMs: HOUR_MS });
    await eventually(() => assertKeyCounts(notices, 'a', { processing: 2 }));
    await notices.pauseQueue('jobs', A);
    await eventually(() => assertKeyCounts(notices, 'a', { waiting: 2 }));
    await notices.resumeQueue('jobs', A);
    await eventually(() => assertKeyCounts(notices, 'a', { processing: 2 }));
    await notices.flushQueue('jobs', A);
    await eventually(() => assertKeyCounts(notices, 'a', {}));
  }),

  test('ends the pause of a key by itself, and wakes a waiting worker then', async (t) => {
    const notices = t.open();
    const times = new Log<number>();
    const pausedAt = performance.now();
    await notices.pauseQueue('jobs', { ...A, forMs: 300 });
    notices.work('jobs', () => times.add(performance.now()));
    await notices.queue('jobs', 1, A);
    assert.ok((await times.first()) >= pausedAt + 299, 'It started early');
  }),

  test('counts and lists the messages of one key in each state', async (t) => {
    const notices = t.open();
    await notices.configureQueue('jobs', { keyConcurrency: 2 });
    await notices.queueMany('jobs', ['dead', 'retried', 'running', 'w1', 'w2', 'w3'], B);
    await (await t.takeOne(notices, 'jobs')).reject('no');
    await (await t.takeOne(notices, 'jobs')).requeue({ delayMs: 2 * HOUR_MS });
    await t.takeOne(notices, 'jobs');
    await notices.queue('jobs', 'delayed', { ...B, delayMs: HOUR_MS });
    await notices.queue('jobs', 'other', A);
    await notices.queue('jobs', 'no key');
    await assertKeyCounts(notices, B.key, { waiting: 3, processing: 1, delayed: 2, dead: 1 });
    await assertKeyCounts(notices, 'unknown', {});
    await t.assertCounts(notices, 'jobs', { waiting: 5, processing: 1, delayed: 2, dead: 1 });
    assert.equal(await notices.length('jobs', B), 3);
    assert.deepEqual(payloadsOf(await notices.peek('jobs', B)), ['w1', 'w2', 'w3']);
    assert.deepEqual(payloadsOf(await notices.peek('jobs', { ...B, offset: 1, limit: 1 })), ['w2']);
    assert.deepEqual(payloadsOf(await notices.peek('jobs', { ...B, state: 'running' })), ['running']);
    for (const options of [B, {}]) {
      const delayed = await notices.peek('jobs', { ...options, state: 'delayed' });
      assert.deepEqual(payloadsOf(delayed), ['delayed', 'retried']);
      assert.equal(Math.round((delayed[0]!.dueAt()!.getTime() - Date.now()) / HOUR_MS), 1);
    }
    await notices.purgeDeadLetters('jobs');
    assert.equal((await notices.stats('jobs', B)).dead, 0);
  }),

  test('lists the largest keys as they are now', async (t) => {
    const notices = t.open();
    await notices.configureKey('jobs', 'a', { concurrency: 9 });
    await notices.queueMany('jobs', range(9), A);
    const held = await t.take(notices, 'jobs', 8);
    await Promise.all(held.slice(1).map((message) => message.ack()));
    await Promise.all([5, 1, 3].map((count) => notices.queueMany('jobs', range(count), { key: `has ${count}` })));
    const expected = [
      { key: 'has 5', waiting: 5, processing: 0 },
      { key: 'has 3', waiting: 3, processing: 0 },
      { key: 'a', waiting: 1, processing: 1 },
      { key: 'has 1', waiting: 1, processing: 0 },
    ];
    assert.deepEqual(await notices.keys('jobs', { limit: 2 }), expected.slice(0, 2));
    assert.deepEqual(await notices.keys('jobs'), expected);
  }),

  test('flushes one key in every state, and leaves it and the others usable', async (t) => {
    const notices = t.open();
    await notices.configureQueue('jobs', { keyConcurrency: 3 });
    await notices.queueMany('jobs', range(600), A);
    const [retried, acknowledged, failing] = await t.take(notices, 'jobs', 3);
    await retried!.requeue({ delayMs: HOUR_MS });
    await notices.queue('jobs', 'delayed', { ...A, delayMs: HOUR_MS });
    await notices.queueMany('jobs', ['x', 'y'], B);
    await t.open().flushQueue('jobs', A);
    await assertKeyCounts(notices, 'a', { processing: 2 });
    await Promise.all([acknowledged!.ack(), failing!.requeue()]);
    await t.assertCounts(notices, 'jobs', { waiting: 2 });
    await notices.queue('jobs', 'new', A);
    await t.assertHolds(notices, 'jobs', ['x', 'y', 'new']);
  }),

  test('goes on with a key once two flushes of it have both ended', async (t) => {
    const notices = t.open();
    await notices.queueMany('jobs', range(3), A);
    await Promise.all([notices.flushQueue('jobs', A), t.open().flushQueue('jobs', A)]);
    await notices.queue('jobs', 'new', A);
    await t.assertHolds(notices, 'jobs', ['new']);
  }),

  test('keeps a message that is sent right after a flush of its key', async (t) => {
    const notices = t.open();
    await Promise.all([notices.queue('jobs', 'old', A), notices.flushQueue('jobs', A), notices.queue('jobs', 'new', A)]);
    await t.assertHolds(notices, 'jobs', ['new']);
  }),

  testIf('store', 'cancels the records of a flushed key, and no others', async (t) => {
    const notices = t.open();
    const ids = await notices.queueMany('jobs', range(3), { ...A, track: true });
    const running = await t.takeOne(notices, 'jobs');
    const other = await notices.queue('jobs', 1, { ...B, track: true });
    await notices.flushQueue('jobs', A);
    await running.requeue();
    const states = await Promise.all([...ids, other].map(async (id) => (await notices.status('jobs', id))!.state));
    assert.deepEqual(states, ['cancelled', 'cancelled', 'cancelled', 'waiting']);
    await t.assertCounts(notices, 'jobs', { waiting: 1 });
  }),

  test('refuses a missing key, so that it never means everybody', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1, A);
    for (const method of ['flushQueue', 'pauseQueue', 'resumeQueue', 'stats', 'length', 'peek', 'queueSettings'] as const)
      for (const options of [{ key: undefined }, { key: '' }, { key: null }, { key: 7 }, { tenant: 'a' }, 'a'])
        await failure((notices[method] as (name: string, options: unknown) => Promise<unknown>)('jobs', options), 'INVALID_ARGUMENT');
    await failure(notices.configureKey('jobs', undefined as never, {}), 'INVALID_ARGUMENT');
    await t.assertHolds(notices, 'jobs', [1]);
  }),

  test("keeps a key's settings and pause through a flush, and forgets them with its queue", async (t) => {
    const notices = t.open();
    const settings = { concurrency: 2, ...(t.features.store && { rate: { max: 5, perMs: 1000 } }) };
    await notices.configureKey('jobs', 'a', settings);
    await notices.pauseQueue('jobs', A);
    await Promise.all([notices.flushQueue('jobs'), notices.flushQueue('jobs', A)]);
    assert.deepEqual(await notices.queueSettings('jobs', A), { ...settings, paused: true });
    await notices.deleteQueue('jobs');
    assert.deepEqual(await notices.queueSettings('jobs', A), { paused: false });
  }),

  testIf('activity', 'counts a message that waits behind its key as the oldest', async (t) => {
    const notices = t.open();
    await notices.queueMany('jobs', range(2), A);
    await t.takeOne(notices, 'jobs');
    await eventually(async () => assert.ok((await notices.activity('jobs')).oldestWaitingMs! >= 200, 'The oldest is too young'));
    await notices.queue('jobs', 'young', { priority: t.features.priority ? 1 : 0 });
    assert.ok((await notices.activity('jobs')).oldestWaitingMs! >= 200, 'The oldest is too young');
    await notices.flushQueue('jobs', A);
    await drain(t, notices, 'jobs', 1);
    assert.equal((await notices.activity('jobs')).oldestWaitingMs, 0);
  }),

  testIf('store', 'holds a key to a rate of its own, says so, and follows a change at once', async (t) => {
    const notices = t.open();
    const handled = new Log();
    await notices.configureQueue('jobs', { keyConcurrency: 4 });
    await notices.configureKey('jobs', 'a', { rate: { max: 2, perMs: HOUR_MS } });
    await notices.queueMany('jobs', range(8), A);
    await notices.queueMany('jobs', ['x', 'y', 'z'], B);
    t.open().work('jobs', handled.handler, { concurrency: 8 });
    assertSameItems(await handled.reach(5), [0, 1, 'x', 'y', 'z']);
    await eventually(() => assertKeyCounts(notices, 'a', { waiting: 6 }));
    const [blocker] = await notices.blockers('jobs');
    assert.deepEqual({ ...blocker, until: 0 }, { reason: 'keyRate', max: 2, perMs: HOUR_MS, keys: ['a'], until: 0 });

    const urgent = t.features.priority ? ['urgent'] : [];
    await notices.queueMany('jobs', urgent, { ...A, priority: urgent.length });
    await notices.configureKey('jobs', 'a', {});
    assert.deepEqual((await handled.reach(11 + urgent.length)).slice(5), [...urgent, 2, 3, 4, 5, 6, 7]);
    assert.deepEqual(await notices.blockers('jobs'), []);
  }),

  testIf('store', "spends a key's rate on its first message, though that has been handed back and the next has not", async (t) => {
    const [notices, handled] = [t.open(), new Log()];
    await notices.configureQueue('jobs', { keyConcurrency: 2, keyRate: { max: 1, perMs: HOUR_MS } });
    await notices.queue('jobs', 'first', A);
    const waiting = notices.workBatch('jobs', () => {}, { size: 2, waitMs: HOUR_MS });
    await eventually(() => assertKeyCounts(notices, 'a', { processing: 1 }));
    await waiting.stop();
    await notices.queue('jobs', 'second', A);
    notices.work('jobs', handled.handler, { concurrency: 2 });
    assert.equal(await handled.first(), 'first');
  }),

  testIf('store', "keeps a keyed schedule's runs apart under overlap: false, though its key has more places", async (t) => {
    const notices = t.open();
    await notices.configureQueue('jobs', { keyConcurrency: 3 });
    await notices.schedule('report', { queue: 'jobs', everyMs: HOUR_MS, overlap: false, ...A });
    const ids = [await notices.runSchedule('report'), await notices.runSchedule('report')];
    const first = await t.takeOne(notices, 'jobs');
    assert.equal(await notices.dequeue('jobs'), undefined);
    await first.ack();
    assert.deepEqual([first.id, (await t.takeOne(notices, 'jobs')).id], ids);
  }),
];
