import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { payloadsOf, testIf, type Case } from '../fixture.js';
import { eventually, failure, Log, range } from '../waiting.js';

export const management: Case[] = [
  testIf('admin', 'treats a queue that does not exist as empty', async (t) => {
    const notices = t.open();
    assert.equal(await notices.length('jobs'), 0);
    if (t.features.deadLetters) assert.deepEqual([await notices.deadLetters('jobs'), await notices.redrive('jobs')], [[], 0]);
    await t.assertCounts(notices, 'jobs', {});
    await notices.flushQueue('jobs');
    await notices.deleteQueue('jobs');
  }),

  testIf('admin', 'counts waiting, processing, delayed and dead messages', async (t) => {
    const notices = t.open();
    await notices.queueMany('jobs', range(7));
    await notices.queueMany('jobs', range(3), { delayMs: 60_000 });
    await (await t.take(notices, 'jobs', 3))[0]!.reject('unwanted');
    const counts = { waiting: 4, processing: 2, delayed: 3, dead: 1 };
    if (t.features.exactStats) assert.deepEqual(await notices.stats('jobs'), counts);
    await t.assertCounts(t.open(), 'jobs', counts);
    await eventually(async () => assert.equal(await notices.length('jobs'), 4));
  }),

  testIf('admin', 'flushes one queue, but not its dead letters', async (t) => {
    const notices = t.open();
    await Promise.all([notices.queueMany('jobs', range(4)), notices.queue('other', 'kept')]);
    await (await t.takeOne(notices, 'jobs')).reject('unwanted');
    await notices.flushQueue('jobs');
    await t.assertCounts(notices, 'jobs', { dead: 1 });
    await t.assertHolds(notices, 'jobs', []);
    await t.assertHolds(notices, 'other', ['kept']);
  }),

  testIf(['flushesDelayed', 'admin'], 'flushes delayed messages too', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1, { delayMs: 60_000 });
    await notices.flushQueue('jobs');
    await t.assertCounts(notices, 'jobs', {});
  }),

  testIf('admin', 'deletes a queue with its dead letters and bindings, and lets the name be used again', async (t) => {
    const notices = t.open();
    if (t.features.bindings) await notices.bind('news', 'jobs');
    await notices.queueMany('jobs', range(3));
    await (await t.takeOne(notices, 'jobs')).reject('unwanted');
    await notices.deleteQueue('jobs');
    if (t.features.bindings) await notices.publish('news', 'unbound');
    await t.assertCounts(notices, 'jobs', {});
    await notices.queue('jobs', 'new');
    await t.assertHolds(notices, 'jobs', ['new']);
    if (t.features.deadLetters) assert.deepEqual(await notices.deadLetters('jobs'), []);
  }),

  testIf('admin', 'brings back nothing that it held when it deleted the queue', async (t) => {
    const [notices, started, gate] = [t.open(), new Log<Message>(), t.gate()];
    t.errorsOf(notices);
    await notices.queueMany('jobs', range(3));
    const [requeued, rejected] = await t.take(notices, 'jobs', 2);
    const handler = (message: Message): unknown => (
      started.add(message),
      message.payload() !== 'new' && gate.opened.then(() => assert.fail())
    );
    notices.work('jobs', handler, { backoffMs: 0 });
    const running = await started.first();
    await notices.deleteQueue('jobs');
    assert.match((await failure(requeued!.requeue(), 'LEASE_LOST')).message, /was deleted/);
    await failure(rejected!.reject('unwanted'), 'LEASE_LOST');
    assert.ok(running.signal.aborted);
    gate.open();
    await notices.queue('jobs', 'new');
    assert.deepEqual(payloadsOf((await started.reach(2)).slice(1)), ['new']);
    await t.assertCounts(notices, 'jobs', {});
  }),

  testIf('admin', 'stores a message sent after another instance deleted the queue', async (t) => {
    const [producer, operator] = [t.open(), t.open()];
    t.errorsOf(producer);
    await producer.queue('jobs', 'old');
    await operator.deleteQueue('jobs');
    await producer.queue('jobs', 'new');
    await t.assertHolds(operator, 'jobs', ['new']);
  }),

  testIf('admin', 'goes on working a queue that was deleted under it', async (t) => {
    const [consumer, operator] = [t.open(), t.open()];
    const handled = new Log();
    t.errorsOf(consumer);
    consumer.work('jobs', handled.handler);
    await operator.queue('jobs', 'old');
    await handled.reach(1);
    await t.assertCounts(operator, 'jobs', {});
    await operator.deleteQueue('jobs');
    await operator.queue('jobs', 'new');
    assert.deepEqual(await handled.reach(2), ['old', 'new']);
  }),

  testIf('maxLength', 'refuses sends to a full queue, drops nothing, and takes more once there is room', async (t) => {
    await t.open().configureQueue('jobs', { maxLength: 3 });
    const notices = t.open();
    for (const n of range(3)) await notices.queue('jobs', n);
    const [error] = await Promise.all([failure(notices.queue('jobs', 'refused'), 'QUEUE_FULL'), notices.queue('other', 'neighbour')]);
    assert.ok(!error.mayBeStored);
    await t.assertHolds(notices, 'jobs', range(3));
    await eventually(() => notices.queue('jobs', 'later'));
    await t.assertHolds(notices, 'jobs', ['later']);
  }),

  testIf('maxLength', 'says which payloads of queueMany a full queue refused', async (t) => {
    const notices = t.open();
    await notices.configureQueue('jobs', { maxLength: 3 });
    const { ids, failures } = await failure(notices.queueMany('jobs', range(10)), 'QUEUE_FULL');
    const refused = failures!.map(({ index }) => index);
    assert.deepEqual(
      refused,
      range(10).filter((index) => ids![index] === undefined),
    );
    await t.assertHolds(
      notices,
      'jobs',
      range(10).filter((index) => !refused.includes(index)),
    );
  }),

  testIf('maxLength', 'never drops a retried or handed-back message because the queue is full', async (t) => {
    const notices = t.open();
    await notices.configureQueue('jobs', { maxLength: 2 });
    await notices.queueMany('jobs', ['a', 'b']);
    const [retried] = await t.take(notices, 'jobs', 2);
    // A broker may count held messages against the limit, and refuse these.
    const sent = await Promise.allSettled([notices.queue('jobs', 'c'), notices.queue('jobs', 'd')]);
    await retried!.requeue();
    await notices.close();
    await t.assertHolds(t.open(), 'jobs', ['a', 'b', ...['c', 'd'].filter((_, index) => sent[index]!.status === 'fulfilled')]);
  }),

  testIf('peek', 'peeks at the next messages without taking them or spending an attempt', async (t) => {
    const notices = t.open();
    const ids = await notices.queueMany('jobs', range(5));
    const [next, rest] = [await notices.peek('jobs', { limit: 2 }), await notices.peek('jobs', { offset: 2 })];
    assert.deepEqual([next.length, rest.length], [2, 3]);
    if (t.features.orderedQueues) assert.deepEqual(payloadsOf([...next, ...rest]), range(5));
    const taken = await t.take(notices, 'jobs', 5);
    t.assertSequence(
      taken.map((message) => [message.id, message.attempt]),
      ids.map((id) => [id, 1]),
    );
    assert.deepEqual(await notices.peek('jobs'), []);
  }),

  testIf(['queues', 'admin'], 'lists the queues of its namespace by their own names, and no helper queues', async (t) => {
    const notices = t.open();
    await t.open({ namespace: `${t.namespace}x` }).queue('foreign', 1);
    if (t.features.channels) await notices.subscribe('news', () => {});
    await Promise.all([
      notices.queue('queue:b', 1),
      notices.queue('a.dead', 1),
      notices.queue('later', 1, { delayMs: 60_000 }),
      notices.queue('gone', 1),
    ]);
    await (await t.takeOne(notices, 'queue:b')).reject('unwanted');
    await notices.deleteQueue('gone');
    await eventually(async () => assert.deepEqual(await notices.queues(), ['a.dead', 'later', 'queue:b']));
  }),

  testIf(['flushesDelayed', 'admin'], 'starts nothing that its own worker had read ahead before a flush', async (t) => {
    const [notices, started, gate] = [t.open(), new Log(), t.gate()];
    await notices.queueMany('jobs', range(500));
    notices.work('jobs', (message) => (started.handler(message), message.payload() === 200 && gate.opened));
    await started.reach(201);
    await notices.flushQueue('jobs');
    gate.open();
    await notices.queue('jobs', 'fresh');
    assert.deepEqual((await started.reach(202)).slice(201), ['fresh']);
  }),

  testIf('admin', 'changes nothing by reading, even once a lease has run out', async (t) => {
    const [holder, reader] = [t.open(), t.open()];
    await Promise.all([holder.queue('jobs', 1), reader.length('jobs')]);
    const message = await t.takeOne(holder, 'jobs', t.features.requeueExpired ? { leaseMs: 100 } : {});
    // These calls leave before the holder can renew.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, t.features.requeueExpired ? 150 : 0);
    await Promise.all([reader.stats('jobs'), reader.length('jobs'), t.features.peek && reader.peek('jobs')]);
    await message.ack();
    await t.assertCounts(reader, 'jobs', {});
  }),
];
