import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { sleep } from '../../pipe/index.js';
import { test, testIf, type Case } from '../fixture.js';
import { aborted, failure, Log, range } from '../waiting.js';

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

  test('keeps the place of a handler that timed out until it ends', async (t) => {
    const notices = t.open();
    const events = new Log();
    await notices.configureQueue('jobs', { concurrency: 1 });
    await notices.queueMany('jobs', range(2));
    const handler = async (message: Message): Promise<void> => {
      events.add('started');
      await aborted(message.signal);
      await sleep(300);
      events.add('ended');
    };
    notices.work('jobs', handler, { timeoutMs: 20, attempts: 1, concurrency: 2 });
    assert.deepEqual(await events.reach(4), ['started', 'ended', 'started', 'ended']);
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

  test('follows a shorter window at once, whatever started under the longer one', async (t) => {
    const notices = t.open();
    const handled = new Log();
    await notices.configureQueue('jobs', { rate: { max: 1, perMs: 3_600_000 } });
    await notices.queueMany('jobs', range(3));
    t.open().work('jobs', handled.handler);
    await handled.reach(1);
    await sleep(200);
    await notices.configureQueue('jobs', { rate: { max: 1, perMs: 50 } });
    await handled.reach(3);
  }),

  test('counts handlers that were running before there was a concurrency', async (t) => {
    const notices = t.open();
    const [started, gate] = [new Log(), t.gate()];
    notices.work('jobs', () => (started.add(1), gate.opened), { concurrency: 5 });
    await notices.queueMany('jobs', range(2));
    await started.reach(2);
    await notices.configureQueue('jobs', { concurrency: 2 });
    await notices.queue('jobs', 2);
    await sleep(500);
    assert.equal(started.items.length, 2);
    gate.open();
    await started.reach(3);
  }),

  test('counts each message of a batch, and starts a batch that its limit keeps from filling', async (t) => {
    const notices = t.open();
    const sizes = new Log<number>();
    await notices.configureQueue('jobs', { rate: { max: 6, perMs: 3_600_000 }, concurrency: 3 });
    await notices.queueMany('jobs', range(10));
    notices.workBatch('jobs', (messages) => sizes.add(messages.length), { size: 5, waitMs: 3_600_000 });
    await sizes.reach(2);
    await sleep(200);
    assert.deepEqual(sizes.items, [3, 3]);
  }),

  test("serves a worker's later queue while its first is at its limit", async (t) => {
    const notices = t.open();
    const handled = new Log();
    await notices.configureQueue('jobs', { rate: { max: 2, perMs: 3_600_000 } });
    await Promise.all([notices.queueMany('jobs', range(4)), notices.queueMany('more', range(3))]);
    notices.work(['jobs', 'more'], (message) => handled.add(message.queue));
    t.assertSequence(await handled.reach(5), ['jobs', 'jobs', 'more', 'more', 'more']);
  }),

  testIf('exclusive', 'lets the active exclusive worker have the whole limit, and the next take over', async (t) => {
    const notices = t.open();
    const handled = new Log<number>();
    await notices.configureQueue('jobs', { concurrency: 1, rate: { max: 2, perMs: 100 } });
    const workers = range(2).map((n) => t.open().work('jobs', () => handled.add(n), { exclusive: true }));
    await notices.queueMany('jobs', range(6));
    const [active] = await handled.reach(6);
    assert.deepEqual(new Set(handled.items), new Set([active]));
    await workers[active!]!.stop();
    await notices.queueMany('jobs', range(2));
    await handled.reach(8);
  }),

  test('has dequeue wait for a place under the concurrency', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    await notices.configureQueue('jobs', { concurrency: 1 });
    await notices.queueMany('jobs', range(2));
    const first = await t.takeOne(notices, 'jobs');
    assert.equal(await other.dequeue('jobs'), undefined);
    const second = t.takeOne(other, 'jobs');
    await first.ack();
    assert.equal((await second).attempt, 1);
  }),

  testIf('keys', 'lets a waiting key go once its limit is lifted', async (t) => {
    const notices = t.open();
    const handled = new Log();
    await notices.configureQueue(t.keyedQueue, { keyRate: { max: 1, perMs: 3_600_000 } });
    await notices.queueMany(t.keyedQueue, range(2), { key: 'a' });
    notices.work(t.keyedQueue, (message) => handled.add([message.payload(), message.attempt]));
    await handled.reach(1);
    await sleep(300);
    assert.equal(handled.items.length, 1);
    await notices.configureQueue(t.keyedQueue, {});
    assert.deepEqual((await handled.reach(2))[1], [1, 1]);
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

  test('has a running worker start nothing that it read ahead once another instance pauses the queue', async (t) => {
    const notices = t.open();
    const handled = new Log();
    await notices.queueMany('jobs', range(200));
    t.open().work('jobs', (message) => (handled.add(message.attempt), sleep(handled.items.length > 20 ? 50 : 0)));
    await handled.reach(20);
    await notices.pauseQueue('jobs');
    await sleep(1500);
    const count = handled.items.length;
    await sleep(300);
    assert.equal(handled.items.length, count);
    await notices.resumeQueue('jobs');
    assert.deepEqual(new Set(await handled.reach(count + 3)), new Set([1]));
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
