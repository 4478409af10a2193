import assert from 'node:assert/strict';
import { shovel, type NoticesError } from '../../index.js';
import { test, testIf, type Case } from '../fixture.js';
import { assertSameItems, failure, Log } from '../waiting.js';

export const bindings: Case[] = [
  test('stores a broadcast once on each bound queue, and still gives it to subscribers', async (t) => {
    const notices = t.open();
    const heard = new Log();
    await Promise.all([notices.bind('order.*', 'billing'), notices.bind('order.#', 'billing'), notices.bind('#.paid', 'audit')]);
    await notices.bind('order.*', 'billing');
    await notices.subscribe('order.paid', heard.subscriber);
    await notices.publish('order.paid', { due: new Date(0) }, { headers: { tenant: 'acme' } });
    for (const queue of ['billing', 'audit']) {
      const copy = await t.takeOne(notices, queue, { autoAck: true });
      assert.deepEqual([copy.queue, copy.channel, copy.attempt], [queue, 'order.paid', 1]);
      assert.deepEqual([copy.payload(), { ...copy.headers }], [{ due: new Date(0) }, { tenant: 'acme' }]);
      assert.match(copy.id, /^[0-9a-f-]{36}$/);
      await t.assertHolds(notices, queue, []);
    }
    assert.deepEqual(await heard.reach(1), [{ due: new Date(0) }]);
  }),

  test('stores just the channels that the pattern matches, each copy with an id of its own', async (t) => {
    const notices = t.open();
    await Promise.all([notices.bind('order.*', 'jobs'), notices.bind('user.#.eu', 'jobs')]);
    const [matching, others] = [
      ['order.paid', 'order.sent', 'user.eu', 'user.a.b.eu'],
      ['order', 'order.paid.eu', 'orders.paid', 'user.eu.x'],
    ];
    await Promise.all([...others, ...matching].map((channel) => notices.publish(channel, channel)));
    const copies = await t.take(notices, 'jobs', matching.length, { autoAck: true });
    assertSameItems(
      copies.map((copy) => copy.channel),
      matching,
    );
    assert.equal(new Set(copies.map((copy) => copy.id)).size, matching.length);
    await t.assertHolds(notices, 'jobs', []);
  }),

  test('holds for a publisher that is already running, and after the binder has closed', async (t) => {
    const [publisher, binder] = [t.open(), t.open()];
    await publisher.publish('news', 'before');
    await binder.bind('news', 'jobs');
    await binder.close();
    await publisher.publish('news', 'bound');
    const other = t.open();
    await other.unbind('news', 'jobs');
    await publisher.publish('news', 'after');
    await t.assertHolds(other, 'jobs', ['bound']);
  }),

  test('removes with unbind just that pattern of that queue', async (t) => {
    const notices = t.open();
    await Promise.all([notices.bind('a', 'jobs'), notices.bind('b', 'jobs'), notices.bind('a', 'other')]);
    await Promise.all([notices.unbind('a', 'jobs'), notices.unbind('never.bound', 'jobs')]);
    await Promise.all([notices.publish('a', 'a'), notices.publish('b', 'b')]);
    await t.assertHolds(notices, 'jobs', ['b']);
    await t.assertHolds(notices, 'other', ['a']);
  }),

  test("retries and dead-letters one queue's copy alone, with its channel", async (t) => {
    const notices = t.open();
    await Promise.all([notices.bind('news', 'failing'), notices.bind('news', 'other')]);
    await notices.publish('news', 1);
    notices.work('failing', () => assert.fail('broken'), { attempts: 2, backoffMs: 0 });
    const [letter] = await t.dead(notices, 'failing', 1);
    assert.deepEqual([letter!.channel, letter!.attempt], ['news', 2]);
    await t.assertHolds(notices, 'other', [1]);
  }),

  test("keeps a copy's channel when a shovel moves it", async (t) => {
    const notices = t.open();
    await notices.bind('order.*', 'old');
    await notices.publish('order.paid', 1);
    shovel({ from: notices, to: notices, queue: 'old', rename: 'new' });
    const moved = await t.takeOne(notices, 'new');
    assert.deepEqual([moved.channel, moved.payload()], ['order.paid', 1]);
  }),

  test('refuses a mandatory broadcast that no bound queue would take, and gives it to no subscriber', async (t) => {
    const [notices, heard] = [t.open(), new Log()];
    await notices.subscribe('#', heard.subscriber);
    await notices.bind('order.*', 'jobs');
    await Promise.all([
      notices.publish('order.paid', 'taken', { mandatory: true }),
      failure(notices.publish('user.new', 'refused', { mandatory: true }), 'REFUSED'),
      notices.publish('user.new', 'optional'),
    ]);
    await t.assertHolds(notices, 'jobs', ['taken']);
    assertSameItems(await heard.reach(2), ['taken', 'optional']);
  }),

  testIf(
    'maxLength',
    'rejects a publish whose copy a full queue refuses, and still gives it to other queues and subscribers',
    async (t) => {
      const [notices, heard] = [t.open(), new Log()];
      await Promise.all([notices.configureQueue('jobs', { maxLength: 1 }), notices.configureQueue('roomy', { maxLength: 2 })]);
      await Promise.all([notices.bind('news', 'jobs'), notices.bind('news', 'roomy'), notices.subscribe('news', heard.subscriber)]);
      await notices.publish('news', 1);
      await Promise.all([t.open().bind('#', 'late'), notices.bind('sport', 'unrelated')]);
      const errors = await Promise.all([
        failure(notices.publish('news', 2, { headers: { tenant: 'acme' } }), 'QUEUE_FULL'),
        failure(notices.publish('news', 3, { mandatory: true }), 'QUEUE_FULL'),
      ]);
      assert.ok(errors.every((error) => error.mayBeStored));
      assert.deepEqual(await heard.reach(3), [1, 2, 3]);
      const copy = await t.takeOne(notices, 'late', { autoAck: true });
      assert.deepEqual([copy.payload(), copy.channel, { ...copy.headers }], [2, 'news', { tenant: 'acme' }]);
      const holds = { jobs: [1], roomy: [1, 2], late: [3], unrelated: [] };
      await Promise.all(Object.entries(holds).map(([queue, payloads]) => t.assertHolds(notices, queue, payloads)));
    },
  ),

  testIf('admin', 'lists the bindings of its namespace, whichever instance made them', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    await Promise.all([other.bind('order.*', 'jobs'), other.bind('#', 'audit'), other.bind('user.#', 'jobs'), other.bind('a', 'gone')]);
    await t.open({ namespace: `${t.namespace}x` }).bind('elsewhere', 'jobs');
    await Promise.all([other.unbind('user.#', 'jobs'), other.deleteQueue('gone')]);
    const expected = [
      { pattern: '#', queue: 'audit' },
      { pattern: 'order.*', queue: 'jobs' },
    ];
    const listed = await notices.bindings().catch((error: NoticesError) => (error.code === 'UNSUPPORTED' ? error : Promise.reject(error)));
    // Listing is optional for a pipe, but one that can list its queues can list these.
    if (Array.isArray(listed) || t.features.queues) assert.deepEqual(listed, expected);
  }),
];
