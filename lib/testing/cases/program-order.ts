import assert from 'node:assert/strict';
import { test, testIf, type Case } from '../fixture.js';
import { assertSameItems, Log, range } from '../waiting.js';

// Each case starts on an instance that has not connected yet, and awaits only its last call.
export const programOrder: Case[] = [
  testIf('channels', 'runs a program of callbacks on a notified object', async (t) => {
    const order = t.open().notify({});
    const printed = new Log();
    void order.notifySubscribe('channel:order', (error, payload) => printed.add(['heard', error, payload]));
    void order.notifyPublish('channel:order', { id: 1 });
    void order.notifyQueue('queue:invoices', { id: 2 });
    order.notifyDequeue('queue:invoices', (error, message) => {
      printed.add(['took', error, message?.payload()]);
      void message?.ack();
    });
    assertSameItems(await printed.reach(2), [
      ['heard', null, { id: 1 }],
      ['took', null, { id: 2 }],
    ]);
  }),

  testIf('channels', 'hears what is published after subscribe, and not what was published before', async (t) => {
    const notices = t.open();
    const heard = new Log();
    void notices.publish('news', 'before');
    void notices.subscribe('news', heard.subscriber);
    void notices.publish('news', 'after');
    assert.deepEqual(await heard.reach(1), ['after']);
  }),

  testIf('orderedChannels', 'hears what it published before unsubscribe, and nothing after', async (t) => {
    const notices = t.open();
    const [leaving, staying] = [new Log(), new Log()];
    void notices.subscribe('news', leaving.subscriber);
    void notices.subscribe('news', staying.subscriber);
    void notices.publish('news', 1);
    void notices.unsubscribe('news', leaving.subscriber);
    void notices.publish('news', 2);
    assert.deepEqual([await staying.reach(2), leaving.items], [[1, 2], [1]]);
  }),

  testIf('channels', 'is live after subscribe, unsubscribe and subscribe again', async (t) => {
    const notices = t.open();
    const [dropped, kept] = [new Log(), new Log()];
    void notices.subscribe('news', dropped.subscriber);
    void notices.unsubscribe('news', dropped.subscriber);
    void notices.subscribe('news', kept.subscriber);
    void notices.publish('news', 1);
    assert.deepEqual([await kept.reach(1), dropped.items], [[1], []]);
  }),

  test('finds with each dequeue the message queued just before it', async (t) => {
    const notices = t.open();
    const taken = range(5).map((n) => {
      void notices.queue('jobs', n);
      return notices.dequeue('jobs', { autoAck: true });
    });
    t.assertSequence(
      (await Promise.all(taken)).map((message) => message?.payload()),
      range(5),
    );
  }),

  test('does not find with a dequeue the message queued just after it', async (t) => {
    const notices = t.open();
    const taken = notices.dequeue('jobs');
    void notices.queue('jobs', 1);
    assert.equal(await taken, undefined);
    await t.assertHolds(notices, 'jobs', [1]);
  }),

  test('holds up no later call behind a dequeue that waits', async (t) => {
    const notices = t.open();
    const taken = t.takeOne(notices, 'jobs');
    void notices.queue('jobs', 1);
    assert.equal((await taken).payload(), 1);
  }),

  test('finds a message again straight after requeue', async (t) => {
    const notices = t.open();
    void notices.queue('jobs', 1);
    const message = await t.takeOne(notices, 'jobs');
    void message.requeue();
    assert.equal((await notices.dequeue('jobs'))?.id, message.id);
  }),

  testIf('admin', 'flushes what was queued before, and not what is queued after', async (t) => {
    const notices = t.open();
    void notices.queue('jobs', 'before');
    void notices.flushQueue('jobs');
    void notices.queue('jobs', 'after');
    await t.assertHolds(notices, 'jobs', ['after']);
  }),

  testIf('exactStats', 'counts just the calls made so far', async (t) => {
    const notices = t.open();
    const lengths = range(3).map((n) => {
      void notices.queue('jobs', n);
      return notices.length('jobs');
    });
    assert.deepEqual(await Promise.all(lengths), [1, 2, 3]);
    void (await t.takeOne(notices, 'jobs')).ack();
    assert.deepEqual(await notices.stats('jobs'), { waiting: 2, processing: 0, delayed: 0, dead: 0 });
  }),

  testIf('bindings', 'stores just the broadcasts published between bind and unbind', async (t) => {
    const notices = t.open();
    void notices.publish('news', 'before');
    void notices.bind('news', 'jobs');
    void notices.publish('news', 'between');
    void notices.unbind('news', 'jobs');
    void notices.publish('news', 'after');
    await t.assertHolds(notices, 'jobs', ['between']);
  }),
];
