import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { test, testIf, type Case } from '../fixture.js';
import { eventually, failure, Log, range } from '../waiting.js';

export const events: Case[] = [
  test('wakes a waiting flow from another instance, and says when there is nobody to tell', async (t) => {
    const [notices, sender] = [t.open(), t.open()];
    notices.work('jobs', (message) => message.waitForEvent('shipped'));
    await notices.queue('jobs', 1, { id: 'order-7' });
    await eventually(async () => assert.equal((await sender.status('jobs', 'order-7'))!.state, 'delayed'));
    assert.equal(await sender.sendEvent('jobs', 'order-7', 'shipped', { at: new Date(5) }), true);
    assert.deepEqual(await sender.result('jobs', 'order-7'), { at: new Date(5) });
    assert.equal(await sender.sendEvent('jobs', 'order-7', 'shipped', 2), false);
    await failure(sender.sendEvent('jobs', 'order-8', 'shipped', 3), 'NOT_FOUND');
  }),

  test('keeps early events in order, and gives each once, through retries and duplicates', async (t) => {
    const notices = t.open();
    const id = await notices.queue('jobs', 1, { track: true });
    await Promise.all(['a', 'a', 'b', 'c'].map((item) => notices.sendEvent('jobs', id, 'item', item, { dedupeId: item })));
    await notices.sendEvent('jobs', id, 'other', 'x');
    const handler = async (message: Message): Promise<unknown> => {
      const items = [await message.waitForEvent('item')];
      assert.equal(message.attempt, 2);
      items.push(...(await Promise.all([message.waitForEvent('item'), message.waitForEvent('item')])));
      return [...items, await message.waitForEvent('item', { timeoutMs: 0 })];
    };
    notices.work('jobs', handler, { backoffMs: 0 });
    assert.deepEqual(await notices.result('jobs', id), ['a', 'b', 'c', undefined]);
  }),

  test('keeps a timeout as the outcome, and an event that came later for the next wait', async (t) => {
    const notices = t.open();
    const handler = async (message: Message): Promise<unknown> => {
      const first = await message.waitForEvent('paid', { timeoutMs: 20 });
      await message.step('pay late', () => notices.sendEvent('jobs', message.id, 'paid', 'late'));
      assert.equal(message.attempt, 2);
      return [first, await message.waitForEvent('paid')];
    };
    notices.work('jobs', handler, { backoffMs: 0 });
    assert.deepEqual(await notices.result('jobs', await notices.queue('jobs', 1, { track: true })), [undefined, 'late']);
  }),

  test('lets an event win a race with a running step, which runs once', async (t) => {
    const notices = t.open();
    const [ran, slow] = [new Log(), t.gate()];
    notices.work('jobs', (message) => Promise.race([message.step('slow', () => (ran.add(1), slow.opened)), message.waitForEvent('stop')]));
    const id = await notices.queue('jobs', 1, { track: true });
    await ran.first();
    await notices.sendEvent('jobs', id, 'stop', 'stopped');
    assert.deepEqual([await notices.result('jobs', id), ran.items], ['stopped', [1]]);
  }),

  test('takes a callback for an event and for a patch', async (t) => {
    const notices = t.open();
    const both = (message: Message): Promise<unknown> =>
      new Promise((resolve) =>
        message.patched('new', (_, isNew) => message.waitForEvent('go', (__, payload) => resolve([isNew, payload]))),
      );
    notices.work('jobs', both);
    await Promise.all([notices.queue('jobs', 1, { id: 'a' }), notices.sendEvent('jobs', 'a', 'go', 2)]);
    assert.deepEqual(await notices.result('jobs', 'a'), [true, 2]);
  }),

  test('refuses to wait for an event in a message that nobody could address', async (t) => {
    const notices = t.open();
    notices.work('jobs', (message) => message.waitForEvent('shipped'), { attempts: 1 });
    await notices.queue('jobs', 1);
    assert.match((await t.dead(notices, 'jobs', 1))[0]!.error.message, /"shipped".*not tracked/);
  }),

  test('stores one message for an id of your own, while it has a record', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    const [handled, id] = [new Log(), 'order 7/é:{x}'];
    const ids = await Promise.all(range(6).map((n) => (n % 2 ? notices : other).queue('jobs', 'first', { id })));
    notices.work('jobs', (message) => (handled.add([message.id, message.payload()]), 'done'));
    assert.deepEqual([new Set(ids), await notices.result('jobs', id)], [new Set([id]), 'done']);
    assert.equal(await other.queue('jobs', 'second', { id }), id);
    await t.assertCounts(notices, 'jobs', {});
    assert.deepEqual(handled.items, [[id, 'first']]);
    await failure(notices.queue('jobs', 1, { id: 'é'.repeat(65) }), 'INVALID_ARGUMENT');
  }),

  testIf('keys', "answers a duplicate by dedupeId with the first message's own id", async (t) => {
    const notices = t.open();
    const send = (id: string): Promise<string> => notices.queue(t.keyedQueue, 1, { id, dedupeId: 'same' });
    // Such a broker chooses the id itself.
    if (t.features.keys !== true) return assert.rejects(send('first'), { code: 'UNSUPPORTED' });
    assert.deepEqual(
      [await send('first'), await send('second'), await notices.status(t.keyedQueue, 'second')],
      ['first', 'first', undefined],
    );
  }),

  testIf('channels', 'tells duplicates from new ids on several queues, with a broadcast among the sends', async (t) => {
    const notices = t.open();
    await notices.queue('b', 'first', { id: 'old' });
    const sends = [
      ['a', 'x'],
      ['b', 'y'],
      ['b', 'old'],
      ['b', 'z'],
    ].map(([queue, id]) => notices.queue(queue!, id, { id }));
    await Promise.all([notices.publish('news', 1), ...sends]);
    await t.assertHolds(notices, 'b', ['first', 'y', 'z']);
  }),

  test('takes calls about an id of your own in order, with no need to await its send', async (t) => {
    const notices = t.open();
    const calls = [notices.queue('jobs', 1, { id: 'a' }), notices.sendEvent('jobs', 'a', 'go', 1), notices.cancel('jobs', 'a')];
    assert.deepEqual(await Promise.all(calls), ['a', true, true]);
  }),
];
