import assert from 'node:assert/strict';
import type { Notices, WorkOptions } from '../../index.js';
import { test, testIf, type Case, type TestFixture } from '../fixture.js';
import { assertSameItems, eventually, Log, range } from '../waiting.js';

const HOUR_MS = 3_600_000;

/** Resolves with the payloads that one run handled. */
async function runOnce(notices: Notices, queue = 'jobs', options?: WorkOptions): Promise<unknown[]> {
  const log = new Log();
  await notices.work(queue, log.handler, { ...options, untilEmpty: true }).stopped;
  return log.items;
}

const assertDemand = (notices: Notices, expected: number, queue = 'jobs'): Promise<void> =>
  eventually(async () => assert.equal((await notices.activity(queue)).demand, expected));

/** Declares schedules that start after `leadMs`, closes the instance, and gives their queue. If that took too long, it tries a longer lead. */
async function declareAhead(t: TestFixture, leadMs: number): Promise<string> {
  const [declaring, queue] = [t.open(), `jobs${leadMs}`];
  await declaring.schedule('later', { queue, everyMs: HOUR_MS });
  const start = Date.now() + leadMs;
  const between = (first: number, last: number): object => ({ startAt: new Date(start + first), endAt: new Date(start + last) });
  // The ticks of "once" come first. So when three of "all" are due, both of them have been missed.
  await Promise.all([
    declaring.schedule(`once${leadMs}`, { queue, everyMs: 50, payload: 'once', missed: 'once', ...between(0, 50) }),
    declaring.schedule(`all${leadMs}`, { queue, everyMs: 50, payload: 'all', missed: 'all', ...between(100, 200) }),
  ]);
  await declaring.close();
  return Date.now() < start ? queue : declareAhead(t, 3 * leadMs);
}

export const running: Case[] = [
  test('works through what handlers send and retry at once, on several queues, and leaves what is delayed', async (t) => {
    const [notices, log] = [t.open(), new Log()];
    await notices.queue('jobs', 'later', { delayMs: 600_000 });
    await notices.queueMany('jobs', ['sends', 'fails']);
    await assertDemand(notices, 2);
    const worker = notices.work(
      ['first', 'jobs'],
      (message) => {
        log.handler(message);
        if (message.payload() === 'sends') void notices.queue('first', 'sent');
        if (message.payload() === 'fails' && message.attempt === 1) throw new Error('once');
      },
      { untilEmpty: true, backoffMs: 0 },
    );
    await worker.stopped;
    assertSameItems(log.items, ['sends', 'sent', 'fails', 'fails']);
    assert.deepEqual(notices.health().workers, []);
    await assertDemand(notices, 0);
  }),

  testIf('exactStats', 'counts running and due messages, and those of a worker that died', async (t) => {
    const [{ notices: dying, kill }, notices] = [t.openKillable(), t.open()];
    await notices.queue('jobs', 'held');
    await t.takeOne(dying, 'jobs', { leaseMs: 200 });
    await notices.queue('jobs', 'due', { delayMs: 20 });
    await assertDemand(notices, 2);
    await kill();
    await t.assertCounts(notices, 'jobs', { waiting: 2 });
    await assertDemand(notices, 2);
    assertSameItems(await runOnce(notices), ['held', 'due']);
  }),
];

export const runningWithStore: Case[] = [
  test('waits for messages that a rate holds back, but not for those of a paused queue', async (t) => {
    const notices = t.open();
    await notices.configureQueue('jobs', { rate: { max: 2, perMs: 300 } });
    await notices.queueMany('jobs', range(6));
    await notices.pauseQueue('jobs');
    assert.deepEqual(await runOnce(notices), []);
    await assertDemand(notices, 0);
    await notices.resumeQueue('jobs');
    await notices.pauseQueue('jobs', { forMs: 50 });
    await assertDemand(notices, 6);
    assertSameItems(await runOnce(t.open()), range(6));
  }),

  test('counts and fires the ticks that fell due with no instance alive', async (t) => {
    const queue = await declareAhead(t, 200);
    const notices = t.open();
    await assertDemand(notices, 4, queue);
    assertSameItems(await runOnce(notices, queue), ['all', 'all', 'all', 'once']);
    await assertDemand(notices, 0, queue);
  }),

  test('finishes a flow whose children are on its queues, and leaves one that sleeps', async (t) => {
    const notices = t.open();
    const id = await notices.queue('jobs', 'parent', { track: true });
    await notices.queue('jobs', 'sleeps', { track: true });
    await notices.queue('jobs', 'later', { track: true, delayMs: HOUR_MS });
    const worker = notices.work(
      ['jobs', 'parts'],
      (message) => {
        if (message.payload() === 'sleeps') return message.sleep('nap', HOUR_MS);
        return message.queue === 'parts' ? 1 : message.gather('parts', [{ queue: 'parts', payload: 1 }]);
      },
      { untilEmpty: true },
    );
    await worker.stopped;
    assert.deepEqual((await notices.status('jobs', id))?.result, [1]);
  }),

  testIf('tenants', 'waits for a key’s rate, but not for a paused key or one that is behind a delay', async (t) => {
    const notices = t.open();
    await notices.configureQueue('jobs', { keyRate: { max: 1, perMs: 150 } });
    await notices.pauseQueue('jobs', { key: 'paused' });
    await notices.queue('jobs', 'paused', { key: 'paused' });
    await notices.queueMany('jobs', range(3), { key: 'limited' });
    await assertDemand(notices, 3);
    await notices.queue('jobs', 'delayed', { key: 'slow', delayMs: HOUR_MS });
    await notices.queue('jobs', 'behind', { key: 'slow' });
    assert.deepEqual(await runOnce(notices), range(3));
    await assertDemand(notices, 0);
  }),
];
