import assert from 'node:assert/strict';
import type { Codec } from '../../index.js';
import { test, testIf, type Case, type TestFixture } from '../fixture.js';
import { assertSameItems, failure, Log, range } from '../waiting.js';

/** Sends each payload over a queue, and a channel if the pipe has them, to another instance, and checks what arrives. */
async function assertTravels(t: TestFixture, payloads: unknown[], expected = payloads, codec?: Codec): Promise<void> {
  const [sender, receiver] = [t.open({ codec }), t.open({ codec })];
  const heard = new Log<[unknown, unknown]>();
  const { channels } = t.features;
  if (channels) await receiver.subscribe('things', (error, payload, { headers }) => heard.add([headers['index'], error ?? payload]));
  await Promise.all(
    payloads.flatMap((payload, index) => [
      sender.queue('things', payload, { headers: { index } }),
      ...(channels ? [sender.publish('things', payload, { headers: { index } })] : []),
    ]),
  );
  const taken = await t.take(receiver, 'things', payloads.length, { autoAck: true });
  const wanted = new Map(expected.entries());
  assert.deepEqual(new Map(taken.map((message) => [message.headers['index'], message.payload()])), wanted);
  if (channels) assert.deepEqual(new Map(await heard.reach(payloads.length)), wanted);
}

export const payloads: Case[] = [
  test('carries plain data, and text of any characters', (t) =>
    assertTravels(t, [
      null,
      0,
      -1.5e300,
      2 ** 53 - 1,
      false,
      '',
      '{"a":1}',
      [],
      {},
      { a: [1, { b: null }], c: [] },
      'a\n\r\t\0"\\ é 語 🙂 \u2028 \uffff \ud800',
    ])),

  test('carries bytes', (t) =>
    assertTravels(t, [Uint8Array.from(range(256)), new Uint8Array(), Uint8Array.of(0x31), Uint8Array.of(9, 10, 13, 9).subarray(1, 3)])),

  test('brings a Buffer back as a Buffer, also inside other data', (t) =>
    assertTravels(t, [Buffer.from('hé'), { files: [Buffer.from('hé')], at: new Date(0) }])),

  test('brings back dates, big integers, maps, sets, nested bytes, NaN and Infinity equal', (t) =>
    assertTravels(t, [
      new Date(1e12),
      10n ** 30n,
      NaN,
      { due: new Date(0), limits: [Infinity, -Infinity], scan: Uint8Array.of(0, 255) },
      new Map<unknown, unknown>([
        [1, new Set(['a'])],
        ['b', { at: new Date(5) }],
      ]),
    ])),

  test('never guesses at a type', (t) =>
    assertTravels(t, ['2020-01-01T00:00:00.000Z', [['Date', '2020-01-01T00:00:00.000Z']], { type: 'Buffer', data: [1] }])),

  testIf('encodes', 'carries a class instance as its toJSON, or its own fields', (t) => {
    class Money {
      cents = 5;
      toJSON(): string {
        return `$${this.cents / 100}`;
      }
    }
    class Order {
      total = new Money();
      placed = new Date(7);
    }
    return assertTravels(t, [new Money(), new Order()], ['$0.05', { total: '$0.05', placed: new Date(7) }]);
  }),

  testIf('encodes', "uses the instance's codec", (t) => {
    const codec: Codec = {
      contentType: 'text/x-shout',
      encode: (payload) => `${String(payload).toUpperCase()}\n`,
      decode: (body) => `${new TextDecoder().decode(body)}!`,
    };
    return assertTravels(t, ['héllo'], ['HÉLLO\n!'], codec);
  }),

  test('carries a batch of large messages', async (t) => {
    const large = range(8).map((n) => String(n).repeat(Math.min(150_000, Math.floor(t.features.maxMessageBytes / 2))));
    await assertTravels(t, large);
  }),

  testIf('encodes', 'sends plain data as plain JSON', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', { id: 1, tags: ['a'] });
    const message = await t.takeOne(notices, 'jobs');
    assert.deepEqual([message.contentType, new TextDecoder().decode(message.bytes())], ['application/json', '{"id":1,"tags":["a"]}']);
  }),

  testIf('encodes', 'captures payload and headers at the call', async (t) => {
    const notices = t.open();
    const [order, bytes, headers] = [{ items: ['a'] }, Uint8Array.of(1), { step: 1 }];
    void notices.queue('jobs', order, { headers });
    void notices.queue('jobs', bytes, { headers });
    order.items.push('b');
    bytes[0] = headers.step = 2;
    const taken = await t.take(notices, 'jobs', 2);
    assertSameItems(
      taken.map((message) => [message.payload(), message.headers['step']]),
      [
        [{ items: ['a'] }, 1],
        [Uint8Array.of(1), 1],
      ],
    );
  }),

  testIf('encodes', "does not let a handler's changes reach the next attempt", async (t) => {
    const notices = t.open();
    await notices.queueMany('jobs', [[1], Uint8Array.of(1)]);
    for (const message of await t.take(notices, 'jobs', 2)) {
      (message.payload() as number[])[0] = 2;
      await message.requeue();
    }
    await t.assertHolds(notices, 'jobs', [[1], Uint8Array.of(1)]);
  }),

  testIf('encodes', 'refuses what cannot travel or is too large, and sends its neighbours', async (t) => {
    const notices = t.open({ maxMessageBytes: 1000 });
    const [before, unfit, huge, after] = ['before', { items: [1, { run() {} }] }, 'é'.repeat(600), 'after'].map((each) =>
      notices.queue('jobs', each),
    );
    const [error] = await Promise.all([failure(unfit!, 'INVALID_PAYLOAD'), failure(huge!, 'TOO_LARGE'), before, after]);
    assert.equal(error.path, 'payload.items[1].run');
    assert.ok(error.message.includes(error.path));
    await t.assertHolds(notices, 'jobs', ['before', 'after']);
  }),

  testIf('encodes', 'says which payloads of queueMany failed, and stores the rest', async (t) => {
    const notices = t.open();
    const error = await failure(notices.queueMany('jobs', ['a', Symbol('unfit'), 'c']), 'INVALID_PAYLOAD');
    assert.deepEqual(
      error.failures!.map(({ index, error: { code } }) => [index, code]),
      [[1, 'INVALID_PAYLOAD']],
    );
    assert.equal(error.ids![1], undefined);
    const taken = await t.take(notices, 'jobs', 2);
    assertSameItems(
      taken.map((message) => [message.id, message.payload()]),
      [
        [error.ids![0], 'a'],
        [error.ids![2], 'c'],
      ],
    );
  }),
];
