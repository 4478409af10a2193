import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { sleep } from '../../pipe/index.js';
import { test, testIf, type Case } from '../fixture.js';
import { assertSameItems, failure, Log, range } from '../waiting.js';

export const closing: Case[] = [
  test('flushes sends that nobody awaited, even before it has connected', async (t) => {
    const other = t.open();
    const heard = new Log();
    if (t.features.channels) await other.subscribe('news', heard.subscriber);
    const notices = t.open();
    for (const n of range(30)) void notices.queue('jobs', n);
    if (t.features.channels) void notices.publish('news', 'last words');
    await notices.close();
    await t.assertHolds(other, 'jobs', range(30));
    if (t.features.channels) assert.deepEqual(await heard.reach(1), ['last words']);
  }),

  test('lets running handlers finish and send, acknowledges them, and starts nothing new', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    const [started, gate] = [new Log(), t.gate()];
    await other.queueMany('jobs', range(8));
    const handler = async (message: Message): Promise<void> => {
      started.handler(message);
      await gate.opened;
      await notices.queue('results', message.payload());
    };
    notices.work('jobs', handler, { concurrency: 5 });
    const running = await started.reach(5);
    const closed = notices.close();
    await t.roundTrip(other);
    gate.open();
    await closed;
    assert.equal(started.items.length, 5);
    await t.assertHolds(other, 'results', running);
    await t.assertHolds(
      other,
      'jobs',
      range(8).filter((n) => !running.includes(n)),
    );
  }),

  test('hands back what it read ahead, with no attempt spent', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    const [handled, closes] = [new Log(), new Log<Promise<void>>()];
    await other.queueMany('jobs', range(60));
    notices.work('jobs', (message) => {
      handled.handler(message);
      if (handled.items.length === 30) closes.add(notices.close());
    });
    await closes.first();
    const rest = await t.take(other, 'jobs', 30);
    assert.deepEqual(new Set(rest.map((message) => message.attempt)), new Set([1]));
    assertSameItems([...handled.items, ...rest.map((message) => message.payload())], range(60));
  }),

  test('hands back what was dequeued and left unsettled, with no attempt spent, and flushes acknowledgements', async (t) => {
    const notices = t.open();
    await notices.queueMany('jobs', range(2));
    const [acked, left] = await t.take(notices, 'jobs', 2);
    void acked!.ack();
    await notices.close();
    const other = t.open();
    const again = await t.takeOne(other, 'jobs');
    assert.deepEqual([again.id, again.attempt], [left!.id, 1]);
    await t.assertHolds(other, 'jobs', []);
  }),

  ...(['close', 'stop'] as const).map((method) =>
    test(`aborts a handler at the timeoutMs of ${method}, and hands its message back`, async (t) => {
      const notices = t.open();
      const [started, gate] = [new Log<Message>(), t.gate()];
      t.errorsOf(notices);
      await notices.queue('jobs', 1);
      const worker = notices.work('jobs', (message) => (started.add(message), gate.opened));
      const held = await started.first();
      await (method === 'close' ? notices.close({ timeoutMs: 50 }) : worker.stop({ timeoutMs: 50 }));
      assert.equal(held.signal.aborted, true);
      const again = await t.takeOne(t.open(), 'jobs');
      assert.deepEqual([again.id, again.attempt], [held.id, 1]);
    }),
  ),

  test('leaves the next message to another worker after an idle one has closed', async (t) => {
    const [idle, other] = [t.open(), t.open()];
    idle.work('jobs', () => assert.fail('closed'));
    await t.roundTrip(idle);
    // Time to begin its wait at the broker, which no call reveals.
    await sleep(50);
    await idle.close();
    await other.queue('jobs', 1);
    assert.equal((await t.takeOne(other, 'jobs')).attempt, 1);
  }),

  test('ends waiting dequeues and listen loops', async (t) => {
    const notices = t.open();
    const next = t.features.channels ? notices.listen('news').next() : undefined;
    const taken = notices.dequeue('jobs', { waitMs: 3_600_000 });
    await t.roundTrip(notices);
    await notices.close();
    assert.equal(await taken, undefined);
    if (next) assert.equal((await next).done, true);
  }),

  test('refuses calls once closed, may be closed twice, and leaves other instances running', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    await Promise.all([notices.close(), notices[Symbol.asyncDispose]()]);
    await failure(notices.queue('jobs', 1), 'CLOSED');
    await failure(notices.publish('news', 1), 'CLOSED');
    await failure(
      notices.subscribe('news', () => {}),
      'CLOSED',
    );
    await failure(notices.dequeue('jobs'), 'CLOSED');
    await failure(notices.length('jobs'), 'CLOSED');
    assert.throws(() => notices.work('jobs', () => {}), { code: 'CLOSED' });
    assert.deepEqual([notices.health().ok, notices.health().state], [false, 'closed']);
    await other.queue('jobs', 2);
    await t.assertHolds(other, 'jobs', [2]);
  }),

  test('lets the callback of an earlier dequeue send and acknowledge', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    await notices.queue('jobs', 1);
    notices.dequeue('jobs', (_error, message) => {
      void notices.queue('results', message!.payload());
      void message!.ack();
    });
    await notices.close();
    await t.assertHolds(other, 'results', [1]);
    await t.assertHolds(other, 'jobs', []);
  }),

  testIf('channels', 'lets a running handler hear the broadcast that it waits for', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    const [started, replies] = [new Log(), new Log()];
    await notices.subscribe('reply', replies.subscriber);
    await other.queue('jobs', 1);
    notices.work('jobs', (message) => (started.handler(message), replies.first()));
    await started.first();
    const closed = notices.close();
    await other.publish('reply', 'done');
    await closed;
    assert.deepEqual(replies.items, ['done']);
    await t.assertHolds(other, 'jobs', []);
  }),
];
