import assert from 'node:assert/strict';
import { shovel, type Message } from '../../index.js';
import { sleep } from '../../pipe/index.js';
import { payloadsOf, testIf, type Case } from '../fixture.js';
import { assertSameItems, eventually, Log, range } from '../waiting.js';

export const keys: Case[] = [
  testIf('keys', "runs each key's messages one at a time and in order, across workers and through retries", async (t) => {
    const producer = t.open();
    const names = ['a', 'b', 'user:1 é', '{c}'];
    const [done, overlaps] = [new Log<[unknown, unknown]>(), new Log()];
    const running = new Set<unknown>();
    const handler = async (message: Message): Promise<void> => {
      if (running.has(message.key)) overlaps.add(message.key);
      running.add(message.key);
      await sleep(1);
      running.delete(message.key);
      if (message.payload() === 3 && message.attempt === 1) throw new Error('once');
      done.add([message.key, message.payload()]);
    };
    for (const consumer of [t.open(), t.open()]) consumer.work(t.keyedQueue, handler, { concurrency: 4, backoffMs: 20 });
    await Promise.all(range(8).flatMap((n) => names.map((key) => producer.queue(t.keyedQueue, n, { key }))));
    await done.reach(8 * names.length);
    for (const name of names)
      assert.deepEqual(
        done.items.filter(([key]) => key === name).map(([, n]) => n),
        range(8),
      );
    assert.deepEqual(overlaps.items, []);
    await t.assertCounts(producer, t.keyedQueue, {});
  }),

  testIf('keys', 'lets no stuck, failing or backlogged key delay another', async (t) => {
    const notices = t.open();
    const [started, gate] = [new Log(), t.gate()];
    await notices.queueMany(t.keyedQueue, range(60), { key: 'stuck' });
    await notices.queueMany(t.keyedQueue, range(3), { key: 'failing' });
    await notices.queueMany(t.keyedQueue, range(3), { key: 'free' });
    const handler = async (message: Message): Promise<void> => {
      started.add(`${message.key} ${String(message.payload())}`);
      if (message.key === 'failing') throw new Error('broken');
      if (message.key === 'stuck') await gate.opened;
    };
    notices.work(t.keyedQueue, handler, { concurrency: 2, backoffMs: 60_000 });
    assertSameItems(await started.reach(5), ['stuck 0', 'failing 0', 'free 0', 'free 1', 'free 2']);
  }),

  testIf('keys', 'frees a key when its message becomes a dead letter', async (t) => {
    const notices = t.open();
    const handled = new Log();
    await notices.queueMany(t.keyedQueue, ['bad', 'good'], { key: 'a' });
    notices.work(t.keyedQueue, (message) => (assert.equal(message.payload(), 'good'), handled.handler(message)), { attempts: 1 });
    assert.deepEqual(await handled.reach(1), ['good']);
    assert.equal((await t.dead(notices, t.keyedQueue, 1))[0]!.key, 'a');
  }),

  testIf('keys', 'dequeues one message of a key at a time, and keeps its place when it is handed back', async (t) => {
    const [first, second] = [t.open(), t.open()];
    await first.queueMany(t.keyedQueue, range(3), { key: 'a' });
    assert.deepEqual(payloadsOf(await first.dequeue(t.keyedQueue, { count: 3 })), [0]);
    assert.equal(await second.dequeue(t.keyedQueue), undefined);
    await first.close();
    for (const n of range(3)) assert.equal((await t.takeOne(second, t.keyedQueue, { autoAck: true })).payload(), n);
  }),

  testIf(['keys', 'admin'], "flushes a key's backlog, and leaves the key usable", async (t) => {
    const notices = t.open();
    await notices.queueMany(t.keyedQueue, range(3), { key: 'a' });
    await t.assertCounts(notices, t.keyedQueue, { waiting: 3 });
    await notices.flushQueue(t.keyedQueue);
    await notices.queue(t.keyedQueue, 'new', { key: 'a' });
    await t.assertHolds(notices, t.keyedQueue, ['new']);
  }),

  testIf('keys', 'stores one of many racing repeats, and gives them all its id', async (t) => {
    const senders = [t.open(), t.open(), t.open()];
    const ids = await Promise.all([...senders, ...senders].map((sender) => sender.queue(t.keyedQueue, 'once', { dedupeId: 'invoice 7' })));
    const notices = t.open();
    const message = await t.takeOne(notices, t.keyedQueue, { autoAck: true });
    assert.deepEqual(new Set(ids), new Set([message.id]));
    assert.equal(await notices.queue(t.keyedQueue, 'after it was handled', { dedupeId: 'invoice 7' }), message.id);
    await t.assertHolds(notices, t.keyedQueue, []);
  }),

  testIf('keys', 'de-duplicates by id and queue, never by content', async (t) => {
    const notices = t.open();
    const other = `other-${t.keyedQueue}`;
    await Promise.all([{ dedupeId: 'a' }, { dedupeId: 'b' }, {}, {}].map((options) => notices.queue(t.keyedQueue, 'same', options)));
    await notices.queue(other, 'same', { dedupeId: 'a' });
    await t.assertHolds(notices, t.keyedQueue, ['same', 'same', 'same', 'same']);
    await t.assertHolds(notices, other, ['same']);
  }),

  testIf(['keys', 'deadLetters'], 'does not take a retry or a redrive for a repeat', async (t) => {
    const notices = t.open();
    await notices.queue(t.keyedQueue, 1, { dedupeId: 'a' });
    await (await t.takeOne(notices, t.keyedQueue)).requeue();
    for (const _ of range(2)) {
      await (await t.takeOne(notices, t.keyedQueue)).reject('unwanted');
      await t.dead(notices, t.keyedQueue, 1);
      assert.equal(await notices.redrive(t.keyedQueue), 1);
    }
    await t.assertHolds(notices, t.keyedQueue, [1]);
  }),

  testIf('keysOnAnyQueue', 'stores a repeat once dedupeMs has passed', async (t) => {
    const notices = t.open();
    const options = { dedupeId: 'a', dedupeMs: 50 };
    const first = await notices.queue('jobs', 'first', options);
    await eventually(async () => assert.notEqual(await notices.queue('jobs', 'second', options), first));
    await t.assertHolds(notices, 'jobs', ['first', 'second']);
  }),

  testIf('keys', 'loses no message of a key when a shovel brings the same id again', async (t) => {
    const notices = t.open();
    const [from, to] = [`from-${t.keyedQueue}`, t.keyedQueue];
    const ids = await notices.queueMany(from, range(3), { key: 'a' });
    // As after a crash between a send and its acknowledgement.
    notices.use({ send: (next) => (sending) => next(sending).then(() => next(sending)) });
    const moving = shovel({ from: notices, to: notices, queue: from, rename: to });
    await eventually(() => assert.equal(moving.moved, 3));
    const handled = new Log();
    notices.work(to, (message) => handled.add(message.id));
    assert.deepEqual(
      await handled.reach(6),
      ids.flatMap((id) => [id, id]),
    );
  }),

  testIf(['keysOnAnyQueue', 'admin'], 'forgets what a deleted queue has seen', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1, { dedupeId: 'a' });
    await notices.deleteQueue('jobs');
    await notices.queue('jobs', 2, { dedupeId: 'a' });
    await notices.queue('jobs', 3, { dedupeId: 'a' });
    await t.assertHolds(notices, 'jobs', [2]);
  }),

  testIf(['keysOnAnyQueue', 'admin'], 'forgets what a flushed queue has seen', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1, { dedupeId: 'a' });
    await notices.flushQueue('jobs');
    await notices.queue('jobs', 2, { dedupeId: 'a' });
    await notices.queue('jobs', 3, { dedupeId: 'a' });
    await t.assertHolds(notices, 'jobs', [2]);
  }),
];
