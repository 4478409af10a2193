import assert from 'node:assert/strict';
import { shovel, type Message, type Notices } from '../../index.js';
import { payloadsOf, test, testIf, type Case, type TestFixture } from '../fixture.js';
import { eventually, failure, Log, range } from '../waiting.js';

/** Removes `count` messages one at a time. */
export async function drain(t: TestFixture, notices: Notices, queue: string, count: number): Promise<Message[]> {
  const messages: Message[] = [];
  while (messages.length < count) messages.push(await t.takeOne(notices, queue, { autoAck: true }));
  return messages;
}

type WayBack = (t: TestFixture, notices: Notices, options: { priority: number; key?: string }) => Promise<unknown>;

/** Each leaves the message `urgent` waiting on `jobs`, after it has been somewhere else. */
const WAYS_BACK: Record<string, WayBack> = {
  'a delay': (_, notices, options) => notices.queue('jobs', 'urgent', { ...options, delayMs: 20 }),
  async 'a retry'(t, notices, options) {
    await notices.queue('jobs', 'urgent', options);
    await (await t.takeOne(notices, 'jobs')).requeue();
  },
  async 'a delayed retry'(t, notices, options) {
    await notices.queue('jobs', 'urgent', options);
    await (await t.takeOne(notices, 'jobs')).requeue({ delayMs: 20 });
  },
  async 'a hand-back'(t, notices, options) {
    const other = t.open();
    await notices.queue('jobs', 'urgent', options);
    await t.takeOne(other, 'jobs');
    await other.close({ timeoutMs: 0 });
  },
  async 'a lost lease'(t, notices, options) {
    const { notices: doomed, kill } = t.openKillable();
    await notices.queue('jobs', 'urgent', options);
    await t.takeOne(doomed, 'jobs', { leaseMs: 300 });
    await kill();
  },
  async 'a reschedule'(_, notices, options) {
    const id = await notices.queue('jobs', 'urgent', { ...options, delayMs: 3_600_000, track: true });
    await notices.reschedule('jobs', id, { delayMs: 0 });
  },
  async 'a redrive'(t, notices, options) {
    await notices.queue('jobs', 'urgent', options);
    await (await t.takeOne(notices, 'jobs')).reject('no');
    assert.equal((await t.dead(notices, 'jobs', 1))[0]!.priority, options.priority);
    await notices.redrive('jobs');
  },
  async 'a shovel'(_, notices, options) {
    await notices.queue('outbox', 'urgent', options);
    const moving = shovel({ from: notices, to: notices, queue: 'outbox', rename: 'jobs' });
    await eventually(() => assert.equal(moving.moved, 1));
  },
};

const cases: Case[] = [
  test('runs higher priorities first, and equal ones in order', async (t) => {
    const notices = t.open();
    const priorities = [0, -10, 3, 10, 0, 3, -1, 10, -10];
    await Promise.all(priorities.map((priority, n) => notices.queue('jobs', n, { priority })));
    const expected = [3, 7, 2, 5, 0, 4, 6, 1, 8];
    assert.deepEqual(payloadsOf(await notices.peek('jobs')), expected);
    assert.deepEqual(payloadsOf(await notices.peek('jobs', { offset: 3, limit: 4 })), expected.slice(3, 7));
    await t.assertCounts(notices, 'jobs', { waiting: 9 });
    const messages = [...(await t.take(notices, 'jobs', 5)), ...(await t.take(notices, 'jobs', 4))];
    assert.deepEqual(
      messages.map((message) => [message.payload(), message.priority]),
      expected.map((n) => [n, priorities[n]]),
    );
  }),

  test('starts an urgent message ahead of a backlog that a worker is draining', async (t) => {
    const notices = t.open();
    const [handled, gate] = [new Log(), t.gate()];
    await notices.queueMany('jobs', range(50), { priority: -1 });
    notices.work('jobs', (message) => (handled.handler(message), gate.opened));
    await handled.reach(1);
    await notices.queue('jobs', 'urgent');
    gate.open();
    assert.deepEqual((await handled.reach(3)).slice(0, 3), [0, 'urgent', 1]);
  }),

  ...Object.entries(WAYS_BACK).flatMap(([way, comeBack]) =>
    [undefined, 'a'].map((key) =>
      test(`keeps a priority through ${way}${key ? ', with a key' : ''}`, async (t) => {
        const notices = t.open();
        await notices.queueMany('jobs', range(2), { priority: 4 });
        await comeBack(t, notices, { priority: 5, ...(key && { key }) });
        await t.assertCounts(notices, 'jobs', { waiting: 3 });
        const [first] = await drain(t, notices, 'jobs', 1);
        assert.deepEqual([first!.payload(), first!.priority], ['urgent', 5]);
      }),
    ),
  ),

  test("passes a key's messages that have not started, but none that has", async (t) => {
    const notices = t.open();
    await notices.queueMany('jobs', ['other']);
    await notices.queueMany('jobs', range(3), { key: 'a' });
    await notices.peek('jobs');
    await notices.queue('jobs', 'first', { key: 'a', priority: 1 });
    assert.deepEqual(payloadsOf(await drain(t, notices, 'jobs', 2)), ['first', 'other']);
    const started = await t.takeOne(notices, 'jobs');
    await notices.queue('jobs', 'second', { key: 'a', priority: 2 });
    assert.equal(await notices.dequeue('jobs'), undefined);
    await started.requeue();
    assert.deepEqual(payloadsOf(await drain(t, notices, 'jobs', 4)), [0, 'second', 1, 2]);
  }),

  test("lets a key's delayed message hold up only those of its own priority", async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 'later', { key: 'a', priority: 1, delayMs: 3_600_000 });
    await notices.queue('jobs', 'behind it', { key: 'a', priority: 1 });
    await notices.queue('jobs', 'lower', { key: 'a' });
    await t.assertHolds(notices, 'jobs', ['lower']);
    await t.assertCounts(notices, 'jobs', { waiting: 1, delayed: 1 });
  }),

  testIf('store', "keeps a priority through a wait, and gives it to a flow's children", async (t) => {
    const notices = t.open();
    notices.work('children', (message) => message.priority);
    notices.work('jobs', async (message) => {
      await message.sleep('pause', 10);
      const given = [undefined, 0, -3].map((priority) => ({ queue: 'children', payload: null, priority }));
      return [message.priority, ...(await message.gather('all', given))];
    });
    assert.deepEqual(await notices.result('jobs', await notices.queue('jobs', 1, { priority: 7, track: true })), [7, 7, 0, -3]);
  }),

  testIf('store', "gives a schedule's priority to its ticks", async (t) => {
    const notices = t.open();
    await notices.schedule('poll', { queue: 'jobs', everyMs: 3_600_000, startAt: new Date(), priority: -2 });
    await notices.runSchedule('poll');
    assert.equal((await t.takeOne(notices, 'jobs')).priority, -2);
  }),

  testIf('maxLength', 'counts and flushes every priority', async (t) => {
    const notices = t.open();
    await notices.configureQueue('jobs', { maxLength: 3 });
    await Promise.all([-1, 1].map((priority) => notices.queue('jobs', 1, { priority })));
    await notices.queue('jobs', 1, { priority: 2, key: 'a' });
    await failure(notices.queue('jobs', 1, { priority: 3 }), 'QUEUE_FULL');
    await notices.flushQueue('jobs');
    await t.assertCounts(notices, 'jobs', {});
    await t.assertHolds(notices, 'jobs', []);
  }),
];

export const priority: Case[] = [
  ...cases.map((each): Case => ({ ...each, needs: ['priority', 'peek', ...each.needs] })),

  test('takes the default priority on every pipe, and refuses one that is not an integer from -10 to 10', async (t) => {
    const notices = t.open();
    for (const bad of [11, -11, 0.5, Number.NaN, '1'])
      assert.match((await failure(notices.queue('jobs', 1, { priority: bad as number }), 'INVALID_ARGUMENT')).message, /^priority must/);
    await notices.queue('jobs', 1, { priority: 0 });
    assert.equal((await t.takeOne(notices, 'jobs')).priority, 0);
  }),
];
