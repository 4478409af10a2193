import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { sleep } from '../../pipe/index.js';
import { test, testIf, type Case } from '../fixture.js';
import { failure, Log, range } from '../waiting.js';

function assertWithinRate(starts: readonly number[], max: number, perMs: number): void {
  const sorted = starts.toSorted((a, b) => a - b);
  for (const [index, start] of sorted.slice(max).entries())
    assert.ok(start - sorted[index]! >= perMs, `${max + 1} attempts started within ${start - sorted[index]!} ms`);
}

export const limits: Case[] = [
  test('starts no more attempts in any window than the rate allows, across workers, and spends none on waiting', async (t) => {
    const notices = t.open();
    const started = new Log<[number, number]>();
    await notices.configureQueue('jobs', { rate: { max: 5, perMs: 500 } });
    await notices.queueMany('jobs', range(18));
    for (const _ of range(3)) t.open().work('jobs', (message) => started.add([performance.now(), message.attempt]), { concurrency: 4 });
    const all = await started.reach(18);
    assertWithinRate(
      all.map(([at]) => at),
      5,
      500,
    );
    assert.deepEqual(new Set(all.map(([, attempt]) => attempt)), new Set([1]));
  }),

  test('keeps the order of messages that wait for a rate', async (t) => {
    const notices = t.open();
    const handled = new Log();
    await notices.configureQueue('jobs', { rate: { max: 2, perMs: 100 } });
    await notices.queueMany('jobs', range(10));
    notices.work('jobs', handled.handler);
    t.assertSequence(await handled.reach(10), range(10));
  }),

  test('counts dequeue against the rate', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    await notices.configureQueue('jobs', { rate: { max: 2, perMs: 60_000 } });
    await notices.queueMany('jobs', range(5));
    await t.take(notices, 'jobs', 2, { autoAck: true });
    assert.deepEqual([await notices.dequeue('jobs'), await other.dequeue('jobs', { waitMs: 100 })], [undefined, undefined]);
  }),

  test('runs at most the concurrency at once across workers, and reaches it', async (t) => {
    const notices = t.open();
    const [started, handled, gate] = [new Log(), new Log(), t.gate()];
    let [running, most] = [0, 0];
    const handler = async (): Promise<void> => {
      started.add((most = Math.max(most, ++running)));
      await gate.opened;
      await sleep(5);
      handled.add(running--);
    };
    await notices.configureQueue('jobs', { concurrency: 3 });
    await notices.queueMany('jobs', range(20));
    for (const _ of range(3)) t.open().work('jobs', handler, { concurrency: 2 });
    await started.reach(3);
    gate.open();
    await handled.reach(20);
    assert.equal(most, 3);
  }),

  test("gives a dead worker's places back with its lease", async (t) => {
    const [notices, doomed] = [t.open(), t.openKillable()];
    const [started, handled] = [new Log(), new Log()];
    await notices.configureQueue('jobs', { concurrency: 1 });
    await notices.queueMany('jobs', range(2));
    doomed.notices.work('jobs', () => (started.add(1), t.gate().opened), { leaseMs: 1000 });
    await started.first();
    await doomed.kill();
    notices.work('jobs', handled.handler);
    await handled.reach(2);
  }),

  test('has running workers follow a change of limits', async (t) => {
    const notices = t.open();
    const handled = new Log();
    await notices.configureQueue('jobs', { rate: { max: 1, perMs: 3_600_000 } });
    await notices.queueMany('jobs', range(3));
    t.open().work('jobs', handled.handler);
    await handled.reach(1);
    await notices.configureQueue('jobs', {});
    await handled.reach(3);
  }),

  testIf('keys', 'limits each key by itself, in order, and holds up no other', async (t) => {
    const notices = t.open();
    const started = new Log<Message>();
    const times: number[] = [];
    await notices.configureQueue(t.keyedQueue, { keyRate: { max: 1, perMs: 1000 } });
    await notices.queueMany(t.keyedQueue, range(3), { key: 'busy' });
    await notices.queue(t.keyedQueue, 'other', { key: 'quiet' });
    notices.work(t.keyedQueue, (message) => (message.key === 'busy' && times.push(performance.now()), started.add(message)));
    const all = await started.reach(4);
    assertWithinRate(times, 1, 1000);
    assert.deepEqual(
      all.filter(({ key }) => key === 'busy').map((message) => [message.payload(), message.attempt]),
      range(3).map((n) => [n, 1]),
    );
    assert.notEqual(all.at(-1)!.key, 'quiet');
  }),

  test('starts nothing while paused, takes sends, and goes on after resumeQueue', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    const handled = new Log();
    await notices.pauseQueue('jobs');
    await notices.configureQueue('jobs', { concurrency: 5 });
    await notices.pauseQueue('jobs', { forMs: 1 });
    await notices.queueMany('jobs', range(3));
    other.work(['jobs', 'more'], (message) => handled.add([message.queue, message.attempt]));
    await notices.queue('more', 1);
    assert.deepEqual(await handled.reach(1), [['more', 1]]);
    assert.equal(await notices.dequeue('jobs', { waitMs: 100 }), undefined);
    assert.deepEqual(await other.queueSettings('jobs'), { concurrency: 5, paused: true });
    await notices.resumeQueue('jobs');
    assert.deepEqual(
      (await handled.reach(4)).slice(1),
      range(3).map(() => ['jobs', 1]),
    );
  }),

  test('ends a pause after forMs', async (t) => {
    const notices = t.open();
    const startedAt = performance.now();
    await notices.pauseQueue('jobs', { forMs: 400 });
    await notices.pauseQueue('jobs', { forMs: 10 });
    await notices.queue('jobs', 1);
    await t.takeOne(notices, 'jobs');
    assert.ok(performance.now() - startedAt >= 400);
  }),

  test('refuses a bad limit by name', async (t) => {
    const notices = t.open();
    for (const [bad, name] of [
      [{ rate: { max: 0, perMs: 1 } }, 'rate.max'],
      [{ keyRate: { max: 1 } }, 'keyRate.perMs'],
      [{ concurrency: 1.5 }, 'concurrency'],
    ] as const)
      assert.ok((await failure(notices.configureQueue('jobs', bad as never), 'INVALID_ARGUMENT')).message.includes(name));
  }),
];
