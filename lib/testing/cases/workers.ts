import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { sleep } from '../../pipe/index.js';
import { test, testIf, type Case } from '../fixture.js';
import { assertSameItems, eventually, Log, range } from '../waiting.js';

export const workers: Case[] = [
  test('handles a backlog and later messages one at a time, and acknowledges on return', async (t) => {
    const [producer, consumer] = [t.open(), t.open()];
    const handled = new Log();
    let [running, most] = [0, 0];
    await producer.queueMany('jobs', range(40));
    consumer.work('jobs', async (message) => {
      most = Math.max(most, ++running);
      await sleep(0);
      running--;
      handled.add(message.payload());
    });
    await handled.reach(40);
    await t.assertCounts(producer, 'jobs', {});
    await producer.queue('jobs', 40);
    t.assertSequence(await handled.reach(41), range(41));
    assert.equal(most, 1);
  }),

  test('runs as many handlers as its concurrency, and no more', async (t) => {
    const notices = t.open();
    const [started, gate] = [new Log(), t.gate()];
    await notices.queueMany('jobs', range(20));
    notices.work('jobs', (message) => (started.handler(message), gate.opened), { concurrency: 12 });
    await started.reach(12);
    await t.assertCounts(notices, 'jobs', { waiting: 8, processing: 12 });
    assert.equal(started.items.length, 12);
    gate.open();
    assertSameItems(await started.reach(20), range(20));
  }),

  test('gives each message to just one of several workers', async (t) => {
    const producer = t.open();
    const consumers = [t.open(), t.open(), t.open()];
    const handled = new Log();
    for (const consumer of consumers) consumer.work('jobs', handled.handler, { concurrency: 5 });
    await Promise.all(range(300).map((n) => producer.queue('jobs', n)));
    await handled.reach(300);
    await t.assertCounts(producer, 'jobs', {});
    assertSameItems(handled.items, range(300));
  }),

  test('starts three slow messages together on three idle workers', async (t) => {
    const [started, gate] = [new Log(), t.gate()];
    for (const notices of [t.open(), t.open(), t.open()]) {
      notices.work('jobs', (message) => (started.handler(message), gate.opened));
      await notices.ready();
    }
    await t.open().queueMany('jobs', range(3));
    assertSameItems(await started.reach(3), range(3));
  }),

  test('finishes a hundred fast messages while a slow one runs', async (t) => {
    const notices = t.open();
    const [finished, gate] = [new Log(), t.gate()];
    await notices.queueMany('jobs', ['slow', ...range(100)]);
    notices.work('jobs', (message) => (message.payload() === 'slow' ? gate.opened : finished.handler(message)), { concurrency: 10 });
    assertSameItems(await finished.reach(100), range(100));
  }),

  test('hands back what it read ahead when its handler turns slow', async (t) => {
    const [stuck, other] = [t.open(), t.open()];
    const [handled, gate] = [new Log(), t.gate()];
    await other.queueMany('jobs', range(80));
    stuck.work('jobs', (message) => {
      handled.add([message.payload(), message.attempt]);
      return handled.items.length === 40 ? gate.opened : undefined;
    });
    await handled.reach(40);
    other.work('jobs', (message) => handled.add([message.payload(), message.attempt]));
    assertSameItems(
      await handled.reach(80),
      range(80).map((n) => [n, 1]),
    );
  }),

  test('leaves settling to the handler when autoAck is false', async (t) => {
    const notices = t.open();
    const held = new Log<Message>();
    await notices.queue('jobs', 1);
    notices.work('jobs', held.add, { autoAck: false });
    const first = await held.first();
    await t.assertCounts(notices, 'jobs', { processing: 1 });
    await first.requeue();
    const second = (await held.reach(2))[1]!;
    assert.deepEqual([second.id, second.attempt], [first.id, 2]);
    await second.ack();
    await t.assertCounts(notices, 'jobs', {});
  }),

  test('starts nothing while paused, and goes on after resume', async (t) => {
    const notices = t.open();
    const handled = new Log();
    const worker = notices.work('jobs', handled.handler);
    await notices.queue('jobs', 'before');
    await handled.reach(1);
    worker.pause();
    await notices.queue('jobs', 'for another');
    await t.assertHolds(t.open(), 'jobs', ['for another']);
    await notices.queue('jobs', 'during');
    await t.assertCounts(notices, 'jobs', { waiting: 1 });
    assert.deepEqual(handled.items, ['before']);
    worker.resume();
    assert.deepEqual(await handled.reach(2), ['before', 'during']);
  }),

  test('loses nothing when workers start and stop under steady sends', async (t) => {
    const [producer, consumer] = [t.open(), t.open()];
    const sends: Promise<string>[] = [];
    const handled = new Log();
    const handler = (message: Message): void => handled.add([message.id, message.attempt]);
    // Brokers differ a hundredfold in the cost of a cycle, so time bounds the count too.
    const deadline = performance.now() + 1500;
    for (let cycle = 0; cycle < 200 && (cycle < 5 || performance.now() < deadline); cycle++) {
      const worker = consumer.work('jobs', handler, { concurrency: 3 });
      sends.push(...range(3).map((n) => producer.queue('jobs', n)));
      if (cycle % 3 > 0) await sends.at(-1);
      await worker.stop();
    }
    const ids = await Promise.all(sends);
    consumer.work('jobs', handler, { concurrency: 10 });
    await handled.reach(ids.length);
    await t.assertCounts(producer, 'jobs', {});
    assertSameItems(
      handled.items,
      ids.map((id) => [id, 1]),
    );
  }),

  test('serves earlier queues first from one pool', async (t) => {
    const notices = t.open();
    const handled = new Log();
    await notices.queueMany('bulk', range(5));
    await notices.queueMany('urgent', range(5));
    notices.work(['urgent', 'bulk'], (message) => handled.add(message.queue));
    assert.deepEqual(await handled.reach(10), [...range(5).map(() => 'urgent'), ...range(5).map(() => 'bulk')]);
    await notices.queue('bulk', 5);
    await handled.reach(11);
    await notices.queue('urgent', 5);
    assert.deepEqual((await handled.reach(12)).slice(10), ['bulk', 'urgent']);
  }),

  test('shares its concurrency among its queues', async (t) => {
    const notices = t.open();
    const [started, gate] = [new Log(), t.gate()];
    await Promise.all([notices.queue('urgent', 1), notices.queueMany('bulk', [2, 3, 4])]);
    notices.work(['urgent', 'bulk'], (message) => (started.handler(message), gate.opened), { concurrency: 2 });
    await started.reach(2);
    await t.assertCounts(notices, 'bulk', { waiting: 2, processing: 1 });
    assert.equal(started.items.length, 2);
    gate.open();
    assertSameItems(await started.reach(4), [1, 2, 3, 4]);
  }),

  testIf('exclusive', 'keeps one exclusive worker active, and a standby takes over', async (t) => {
    const [producer, active, standby] = [t.open(), t.open(), t.open()];
    const handled = new Log();
    const worker = active.work('jobs', () => handled.add('active'), { exclusive: true, leaseMs: 5000 });
    await producer.queue('jobs', 0);
    await handled.reach(1);
    standby.work('jobs', () => handled.add('standby'), { exclusive: true, leaseMs: 5000 });
    await t.roundTrip(standby);
    for (const n of range(10)) await producer.queue('jobs', n);
    assert.deepEqual(new Set(await handled.reach(11)), new Set(['active']));
    await worker.stop();
    await producer.queue('jobs', 11);
    assert.equal((await handled.reach(12)).at(-1), 'standby');
  }),

  testIf('exclusive', 'lets a standby take over from a paused exclusive worker, which stands by in turn when it resumes', async (t) => {
    const [first, second, handled] = [t.open(), t.open(), new Log()];
    const [gate, options] = [t.gate(), { exclusive: true, leaseMs: 60_000 }];
    const note = (who: string, message: { payload(): unknown }): void => handled.add(`${who} ${String(message.payload())}`);
    const paused = first.work('jobs', (message) => (note('first', message), gate.opened), options);
    await first.queue('jobs', 0);
    await handled.reach(1);
    const standby = second.work('jobs', (message) => note('second', message), options);
    paused.pause();
    await second.queue('jobs', 1);
    gate.open();
    await handled.reach(2);
    paused.resume();
    await first.queue('jobs', 2);
    await handled.reach(3);
    await standby.stop();
    await first.queue('jobs', 3);
    assert.deepEqual(await handled.reach(4), ['first 0', 'second 1', 'second 2', 'first 3']);
  }),

  test("shows each worker's progress in health", async (t) => {
    const notices = t.open();
    const gate = t.gate();
    await notices.queueMany('jobs', ['good', 'bad', 'slow']);
    const outcomes = { good: () => {}, bad: () => assert.fail('bad'), slow: () => gate.opened };
    notices.work('jobs', (message) => outcomes[message.payload() as keyof typeof outcomes](), { concurrency: 3, attempts: 1 });
    await eventually(() => {
      const {
        ok,
        workers: [worker],
      } = notices.health();
      const { lastProgressAt, ...progress } = worker!;
      assert.deepEqual(progress, { queues: ['jobs'], state: 'running', active: 1, handled: 1, failed: 1, error: undefined });
      assert.ok(ok && lastProgressAt instanceof Date);
    });
  }),
];
