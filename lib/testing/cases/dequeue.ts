import assert from 'node:assert/strict';
import { payloadsOf, test, testIf, type Case } from '../fixture.js';
import { assertSameItems, failure, PATIENCE_MS, range } from '../waiting.js';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export const dequeue: Case[] = [
  test('carries id, headers and time of creation to another instance', async (t) => {
    const headers = { tenant: 'acme', version: 2, ratio: 0.5, urgent: false, digits: '007', empty: '', 'x-line': 'a\nb é' };
    const before = Date.now();
    const id = await t.open().queue('jobs', { n: 1 }, { headers });
    const after = Date.now();
    const message = await t.takeOne(t.open(), 'jobs');
    assert.match(id, UUID);
    assert.deepEqual([message.id, message.queue, message.attempt, message.channel], [id, 'jobs', 1, undefined]);
    assert.deepEqual([message.payload(), { ...message.headers }], [{ n: 1 }, headers]);
    assert.ok(before <= message.createdAt().getTime() && message.createdAt().getTime() <= after);
    assert.equal(message.signal.aborted, false);
  }),

  test('gives undefined for an empty queue, or an empty array with count', async (t) => {
    const notices = t.open();
    assert.equal(await notices.dequeue('jobs'), undefined);
    assert.deepEqual(await notices.dequeue('jobs', { count: 3 }), []);
    const start = performance.now();
    assert.equal(await notices.dequeue('jobs', { waitMs: 100 }), undefined);
    assert.ok(performance.now() - start >= 90, 'gave up before waitMs');
  }),

  test('wakes a waiting dequeue when another instance queues', async (t) => {
    const [producer, consumer] = [t.open(), t.open()];
    await consumer.dequeue('jobs');
    const taken = consumer.dequeue('jobs', { waitMs: PATIENCE_MS });
    await t.roundTrip(producer);
    await producer.queue('jobs', 1);
    assert.equal((await taken)?.payload(), 1);
  }),

  test('ends a wait when its signal aborts, and takes nothing afterwards', async (t) => {
    const notices = t.open();
    const controller = new AbortController();
    const taken = notices.dequeue('jobs', { waitMs: 3_600_000, signal: controller.signal });
    await t.roundTrip(notices);
    controller.abort();
    assert.equal(await taken, undefined);
    await notices.queue('jobs', 1);
    assert.equal((await t.takeOne(t.open(), 'jobs')).attempt, 1);
  }),

  test('returns the ids of queueMany in order, and takes no more than count', async (t) => {
    const notices = t.open();
    const ids = await notices.queueMany('jobs', range(25));
    const some = await notices.dequeue('jobs', { count: 4 });
    assert.ok(some.length >= 1 && some.length <= 4);
    const all = [...some, ...(await t.take(notices, 'jobs', 25 - some.length))];
    t.assertSequence(
      all.map((message) => [message.id, message.payload()]),
      ids.map((id, n) => [id, n]),
    );
    assert.deepEqual(await notices.queueMany('jobs', []), []);
  }),

  test('never reads ahead', async (t) => {
    const [first, second] = [t.open(), t.open()];
    await first.queueMany('jobs', range(4));
    const held = await first.dequeue('jobs', { waitMs: PATIENCE_MS });
    assertSameItems(payloadsOf([held!, ...(await t.take(second, 'jobs', 3))]), range(4));
  }),

  test('hides a held message, and removes it on ack', async (t) => {
    const [holder, other] = [t.open(), t.open()];
    await holder.queue('jobs', 1);
    await t.assertCounts(other, 'jobs', { waiting: 1 });
    const message = await t.takeOne(holder, 'jobs');
    assert.equal(await other.dequeue('jobs'), undefined);
    await t.assertCounts(other, 'jobs', { processing: 1 });
    await holder.ack(message);
    await holder.close();
    await t.assertCounts(other, 'jobs', {});
    assert.equal(await other.dequeue('jobs'), undefined);
  }),

  test('removes a message at once with autoAck', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1);
    assert.equal((await t.takeOne(notices, 'jobs', { autoAck: true })).payload(), 1);
    await notices.close();
    await t.assertHolds(t.open(), 'jobs', []);
  }),

  test('settles just the messages named, in any order', async (t) => {
    const notices = t.open();
    await notices.queueMany('jobs', range(12));
    const held = await t.take(notices, 'jobs', 12);
    const kept = [0, 5, 6];
    await Promise.all(held.toReversed().flatMap((message) => (kept.includes(message.payload() as number) ? [] : message.ack())));
    await notices.close();
    await t.assertHolds(t.open(), 'jobs', kept);
  }),

  test('brings a requeued message back as its next attempt, otherwise unchanged', async (t) => {
    const notices = t.open();
    const id = await notices.queue('jobs', { n: 1 }, { headers: { tenant: 'acme' } });
    const first = await t.takeOne(notices, 'jobs');
    await notices.requeue(first);
    await (await t.takeOne(notices, 'jobs')).requeue();
    const third = await t.takeOne(notices, 'jobs');
    assert.deepEqual([third.id, third.attempt, third.payload(), { ...third.headers }], [id, 3, { n: 1 }, { tenant: 'acme' }]);
    assert.deepEqual(third.createdAt(), first.createdAt());
  }),

  test('lets the first disposition stand when a message is settled twice', async (t) => {
    const notices = t.open();
    await notices.queueMany('jobs', ['one', 'two']);
    const [acked, requeued] = await t.take(notices, 'jobs', 2);
    await Promise.all([acked!.ack(), acked!.ack(), acked!.requeue(), requeued!.requeue(), requeued!.requeue()]);
    await Promise.all([acked!.reject('late'), requeued!.ack()]);
    await t.assertHolds(notices, 'jobs', [requeued!.payload()]);
    await t.assertCounts(notices, 'jobs', {});
  }),

  test('keeps apart the queues of two namespaces', async (t) => {
    const [ours, theirs] = [t.open(), t.open({ namespace: `${t.namespace}x` })];
    await Promise.all([ours.queue('jobs', 'ours'), theirs.queue('jobs', 'theirs')]);
    await t.assertHolds(ours, 'jobs', ['ours']);
    await t.assertHolds(theirs, 'jobs', ['theirs']);
  }),

  test('keeps apart queues whose names differ in any way', async (t) => {
    const notices = t.open();
    const names = ['a:b', 'a.b', 'a_b', 'a-b', 'A-b', 'a b', '{a}b', 'a-b:dead', 'a-b.dead', 'a-b-dead', 'счёт'];
    await Promise.all(names.map((name) => notices.queue(name, name)));
    await Promise.all(names.map((name) => t.assertHolds(notices, name, [name])));
    await t.dead(notices, 'a-b', 0);
  }),

  testIf('requeueExpired', 'returns what was dequeued too long ago, and tells its late holder', async (t) => {
    const [holder, monitor] = [t.open(), t.open()];
    t.errorsOf(holder);
    await holder.queue('jobs', 1);
    const stale = await t.takeOne(holder, 'jobs');
    assert.equal(await monitor.requeueExpired('jobs', 60_000), 0);
    await monitor.dequeue('jobs', { waitMs: 30 });
    assert.equal(await monitor.requeueExpired('jobs', 10), 1);
    const fresh = await t.takeOne(monitor, 'jobs');
    await failure(stale.ack(), 'LEASE_LOST');
    await t.assertCounts(monitor, 'jobs', { processing: 1 });
    await fresh.ack();
    await t.assertCounts(monitor, 'jobs', {});
  }),
];
