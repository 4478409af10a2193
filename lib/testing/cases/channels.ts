import assert from 'node:assert/strict';
import type { Notices } from '../../index.js';
import { NoticesError } from '../../pipe/index.js';
import { test, testIf, type Case } from '../fixture.js';
import { assertSameItems, failure, Log, range } from '../waiting.js';

async function record(notices: Notices, pattern: string): Promise<Log> {
  const heard = new Log();
  await notices.subscribe(pattern, heard.subscriber);
  return heard;
}

export const channels: Case[] = [
  test('gives a broadcast to every instance, with its channel and headers', async (t) => {
    const [publisher, other] = [t.open(), t.open()];
    const heard = new Log();
    for (const notices of [publisher, other]) {
      await notices.subscribe('order.*', (error, payload, { channel, headers }) => heard.add([error, payload, channel, { ...headers }]));
    }
    const headers = { tenant: 'acme', version: 2, urgent: true };
    await publisher.publish('order.paid', { id: 1 }, { headers });
    const expected = [null, { id: 1 }, 'order.paid', headers];
    assert.deepEqual(await heard.reach(2), [expected, expected]);
  }),

  test('matches * to one word and # to any number, once for each subscription', async (t) => {
    const [publisher, subscriber] = [t.open(), t.open()];
    const all = ['order', 'order.paid', 'order.paid.eu', 'order.eu', 'orders.paid', 'user.paid', 'paid'];
    const matches = {
      '#': all,
      '*': ['order', 'paid'],
      'order.paid': ['order.paid'],
      'order.*': ['order.paid', 'order.eu'],
      'order.#': ['order', 'order.paid', 'order.paid.eu', 'order.eu'],
      '*.paid': ['order.paid', 'orders.paid', 'user.paid'],
      '#.paid': ['order.paid', 'orders.paid', 'user.paid', 'paid'],
      'order.#.eu': ['order.paid.eu', 'order.eu'],
      '*.*.*': ['order.paid.eu'],
    };
    const logs = await Promise.all(Object.keys(matches).map((pattern) => record(subscriber, pattern)));
    await Promise.all(all.map((channel) => publisher.publish(channel, channel)));
    const expected = Object.values(matches);
    await Promise.all(logs.map((log, index) => log.reach(expected[index]!.length)));
    await publisher.publish('a.last.marker.word', 'marker');
    await logs[0]!.reach(all.length + 1);
    for (const [index, log] of logs.entries()) assertSameItems(log.items, index === 0 ? [...all, 'marker'] : expected[index]!);
  }),

  test('lets # match no word when it is the only subscription', async (t) => {
    const notices = t.open();
    const heard = await record(notices, '#.order.#');
    await notices.publish('order', 1);
    assert.deepEqual(await heard.reach(1), [1]);
  }),

  test("takes other brokers' special characters literally", async (t) => {
    const notices = t.open();
    const names = ['a?c', 'abc', 'a[b]c', 'a\\bc', 'channel:order', '{a} b/c', 'заказ'];
    const logs = await Promise.all(names.map((name) => record(notices, `${name}.*`)));
    await Promise.all(names.map((name) => notices.publish(`${name}.x`, name)));
    await Promise.all(logs.map((log) => log.reach(1)));
    assert.deepEqual(
      logs.map((log) => log.items),
      names.map((name) => [name]),
    );
  }),

  test('refuses a wildcard inside a word, and any wildcard in a publish', async (t) => {
    const notices = t.open();
    const error = await failure(
      notices.subscribe('order:*', () => {}),
      'INVALID_ARGUMENT',
    );
    assert.match(error.message, /word/);
    await failure(notices.publish('order.*', 1), 'INVALID_ARGUMENT');
  }),

  testIf('orderedChannels', 'keeps the order of one publisher on one channel', async (t) => {
    const publisher = t.open();
    const heard = await record(t.open(), 'ticks');
    for (const n of range(1500)) {
      const sent = publisher.publish('ticks', n);
      if (n % 400 === 0) await sent;
    }
    assert.deepEqual(await heard.reach(1500), range(1500));
  }),

  test('keeps nothing for a subscriber who comes later', async (t) => {
    const [publisher, subscriber] = [t.open(), t.open()];
    await publisher.publish('news', 'early');
    const heard = await record(subscriber, 'news');
    await publisher.publish('news', 'late');
    assert.deepEqual(await heard.reach(1), ['late']);
  }),

  test('ends a subscription by handle, handler, signal or once, and keeps its neighbour', async (t) => {
    const notices = t.open();
    const [byHandle, byHandler, bySignal, once] = [new Log(), new Log(), new Log(), new Log()];
    const controller = new AbortController();
    const subscription = await notices.subscribe('news', byHandle.subscriber);
    await notices.subscribe('news', byHandler.subscriber);
    await notices.subscribe('news', bySignal.subscriber, { signal: controller.signal });
    await notices.subscribe('news', once.subscriber, { once: true });
    const neighbour = await record(notices, 'news');
    await notices.publish('news', 1);
    await neighbour.reach(1);

    void subscription.unsubscribe();
    void notices.unsubscribe('news', byHandler.subscriber);
    controller.abort();
    await notices.publish('news', 2);
    assert.deepEqual(await neighbour.reach(2), [1, 2]);
    assert.deepEqual(
      [byHandle, byHandler, bySignal, once].map((log) => log.items),
      [[1], [1], [1], [1]],
    );
  }),

  test('runs a once subscriber for just one of a burst', async (t) => {
    const notices = t.open();
    const once = new Log();
    await notices.subscribe('news', once.subscriber, { once: true });
    const all = await record(notices, 'news');
    await Promise.all(range(5).map((n) => notices.publish('news', n)));
    await all.reach(5);
    assert.deepEqual(once.items, all.items.slice(0, 1));
  }),

  test('keeps a pattern live when an overlapping one ends', async (t) => {
    const notices = t.open();
    const wide = await notices.subscribe('order.#', () => {});
    const narrow = await record(notices, 'order.*');
    await wide.unsubscribe();
    await notices.publish('order.paid', 1);
    assert.deepEqual(await narrow.reach(1), [1]);
  }),

  test('runs subscribers by priority, then in the order they came', async (t) => {
    const notices = t.open();
    const ran = new Log();
    await notices.subscribe('order.paid', () => ran.add('low'), { priority: -1 });
    await notices.subscribe('order.*', () => ran.add('first default'));
    await notices.subscribe('order.paid', () => ran.add('second default'));
    await notices.subscribe('#', () => ran.add('high'), { priority: 5 });
    await notices.publish('order.paid', 1);
    assert.deepEqual(await ran.reach(4), ['high', 'first default', 'second default', 'low']);
  }),

  test('shields a subscriber from slow and throwing ones, and reports the throws', async (t) => {
    const notices = t.open();
    const errors = t.errorsOf(notices);
    const gate = t.gate();
    await notices.subscribe('news', () => gate.opened);
    await notices.subscribe('news', () => assert.fail('thrown'));
    await notices.subscribe('news', () => Promise.reject(new Error('rejected')));
    const heard = await record(notices, 'news');
    await Promise.all([notices.publish('news', 1), notices.publish('news', 2)]);
    assertSameItems(await heard.reach(2), [1, 2]);
    const causes = (await errors.reach(4)).map((error) => (error.cause as Error).message);
    assertSameItems(causes, ['thrown', 'thrown', 'rejected', 'rejected']);
  }),

  testIf('encodes', 'gives each subscriber its own copy of the payload', async (t) => {
    const notices = t.open();
    await notices.subscribe('news', (_, payload: { tags: string[] }) => payload.tags.push('spoiled'), { priority: 1 });
    const heard = await record(notices, 'news');
    await notices.publish('news', { tags: [] });
    assert.deepEqual(await heard.first(), { tags: [] });
  }),

  testIf('encodes', 'tells a subscriber of a broadcast that it cannot decode, and goes on', async (t) => {
    const garbler = t.open({ codec: { contentType: 'application/json', encode: () => '{not json', decode: () => null } });
    const subscriber = t.open();
    const calls = new Log<[NoticesError | null, unknown]>();
    await subscriber.subscribe('news', (error, payload) => calls.add([error, payload]));
    await garbler.publish('news', 1);
    const [error, payload] = await calls.first();
    assert.ok(error instanceof NoticesError);
    assert.deepEqual([error.code, payload], ['UNDECODABLE', undefined]);
    await subscriber.publish('news', 2);
    assert.deepEqual((await calls.reach(2))[1], [null, 2]);
  }),

  test('yields notices from listen until its signal aborts', async (t) => {
    const notices = t.open();
    const controller = new AbortController();
    const stream = notices.listen('order.*', { signal: controller.signal });
    void notices.publish('order.paid', 1, { headers: { by: 'card' } });
    void notices.publish('order.sent', 2);
    const heard: unknown[] = [];
    for await (const { channel, payload, headers } of stream) {
      if (heard.push([channel, payload, { ...headers }]) === 2) controller.abort();
    }
    assertSameItems(heard, [
      ['order.paid', 1, { by: 'card' }],
      ['order.sent', 2, {}],
    ]);
  }),

  test('keeps namespaces apart, and a channel apart from the queue of its name', async (t) => {
    const [ours, theirs] = [t.open(), t.open({ namespace: `${t.namespace}x` })];
    const heard = await record(ours, '#');
    await Promise.all([
      theirs.publish('jobs', 'their broadcast'),
      theirs.queue('jobs', 'their message'),
      ours.queue('jobs', 'our message'),
    ]);
    await ours.publish('jobs', 'our broadcast');
    await heard.reach(1);
    await t.assertHolds(ours, 'jobs', ['our message']);
    await t.assertHolds(theirs, 'jobs', ['their message']);
    assert.deepEqual(heard.items, ['our broadcast']);
  }),

  testIf('orderedChannels', 'has heard an awaited publish by the end of unsubscribe', async (t) => {
    const [notices, heard] = [t.open(), new Log<string>()];
    const subscription = await notices.subscribe('news', heard.subscriber);
    await notices.publish('news', 'x'.repeat(200_000));
    await subscription.unsubscribe();
    assert.equal(heard.items.length, 1);
  }),

  testIf('orderedChannels', 'keeps the order of one publisher across the channels of a pattern', async (t) => {
    const notices = t.open();
    const heard = await record(notices, 'door.*');
    for (const n of range(6)) void notices.publish(n % 2 ? 'door.shut' : 'door.open', n);
    assert.deepEqual(await heard.reach(6), range(6));
  }),
];
