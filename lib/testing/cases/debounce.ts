import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { sleep } from '../../pipe/index.js';
import { payloadsOf, test, testIf, type Case } from '../fixture.js';
import { assertSameItems, failure, Log, range } from '../waiting.js';

const HOUR_MS = 3_600_000;
const after = (ms: number, id = 'doc 7'): { debounce: { id: string; ms: number } } => ({ debounce: { id, ms } });

export const debounce: Case[] = [
  test('runs once with the last payload and headers, and gives every caller its id', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    const ids = await Promise.all(range(5).map((n) => notices.queue('jobs', n, { ...after(HOUR_MS), headers: { first: n } })));
    ids.push(await other.queue('jobs', 5, after(HOUR_MS)));
    ids.push(await notices.queue('jobs', new Date(6), { ...after(0), headers: { last: true } }));
    const message = await t.takeOne(notices, 'jobs', { autoAck: true });
    assert.deepEqual([message.payload(), message.headers, new Set(ids)], [new Date(6), { last: true }, new Set([message.id])]);
    await t.assertHolds(notices, 'jobs', []);
  }),

  test('waits ms after the last call, and keeps ids and queues apart', async (t) => {
    const notices = t.open();
    const runs = new Log<[unknown, number]>();
    await notices.queue('jobs', 'first', after(300));
    await Promise.all([notices.queue('jobs', 'other id', after(0, 'doc 8')), notices.queue('more', 'other queue', after(0))]);
    const calledAt = performance.now();
    await notices.queue('jobs', 'last', after(1200));
    notices.work(['jobs', 'more'], (message) => runs.add([message.payload(), performance.now()]));
    const all = new Map(await runs.reach(3));
    assertSameItems([...all.keys()], ['last', 'other id', 'other queue']);
    assert.ok(all.get('last')! >= calledAt + 1199, 'It started early');
  }),

  test('runs at most maxMs after the first call, however many follow', async (t) => {
    const notices = t.open();
    const handled = new Log<number>();
    notices.work('jobs', handled.handler);
    let last = 0;
    while (handled.items.length === 0)
      await notices.queue('jobs', ++last, { debounce: { id: 'a', ms: HOUR_MS, maxMs: 200 } }).then(() => sleep(20));
    while (handled.items.at(-1) !== last) await handled.reach(handled.items.length + 1);
    assert.ok(handled.items.length <= 2, `It ran ${handled.items.length} times`);
  }),

  test('makes calls during a run or its retries the next message, which waits for it', async (t) => {
    const notices = t.open();
    const first = await notices.queue('jobs', 'first', after(0));
    await notices.queue('jobs', 'second', after(0));
    const running = await t.takeOne(notices, 'jobs');
    const next = await notices.queue('jobs', 'during the run', after(0));
    assert.equal(await notices.dequeue('jobs', { waitMs: 300 }), undefined);
    await running.requeue();
    assert.equal(await notices.queue('jobs', 'during the retry', after(0)), next);
    const again = await t.takeOne(notices, 'jobs');
    assert.deepEqual([again.id, again.payload(), again.attempt], [first, 'second', 2]);
    await again.ack();
    const last = await t.takeOne(notices, 'jobs', { autoAck: true });
    assert.deepEqual([last.id, last.payload(), last.attempt], [next, 'during the retry', 1]);
    await t.assertHolds(notices, 'jobs', []);
  }),

  test('loses no last call of racing senders and workers, and runs one message of an id at a time', async (t) => {
    const [handled, overlaps, running] = [new Log<{ id: string; payload: unknown }>(), new Log(), new Set<unknown>()];
    const handler = async (message: Message<[string, number]>): Promise<void> => {
      const [doc] = message.payload();
      if (running.has(doc)) overlaps.add(doc);
      running.add(doc);
      await sleep(3);
      running.delete(doc);
      handled.add({ id: message.id, payload: message.payload() });
    };
    for (const worker of [t.open(), t.open()]) worker.work('jobs', handler, { concurrency: 4 });
    const senders = [t.open(), t.open()];
    const lastCalls = await Promise.all(
      ['x', 'y'].map(async (doc) => {
        const carried = new Map<string, unknown>();
        for (const n of range(20)) carried.set(await senders[n % 2]!.queue('jobs', [doc, n], after(1, doc)), [doc, n]);
        return [...carried].map(([id, payload]) => ({ id, payload }));
      }),
    );
    assertSameItems(await handled.reach(lastCalls.flat().length), lastCalls.flat());
    assert.deepEqual(overlaps.items, []);
  }),

  testIf('deadLetters', 'keeps the last payload in a dead letter and through a redrive, and goes on with the next', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 'first', after(HOUR_MS));
    await notices.queue('jobs', 'last', after(0));
    const message = await t.takeOne(notices, 'jobs');
    await notices.queue('jobs', 'next', after(0));
    await message.reject('no');
    assert.deepEqual(payloadsOf(await t.dead(notices, 'jobs', 1)), ['last']);
    await t.assertHolds(notices, 'jobs', ['next']);
    await notices.redrive('jobs');
    await t.assertHolds(notices, 'jobs', ['last']);
  }),

  test('can be followed, rescheduled and cancelled, and a call after a cancel starts afresh', async (t) => {
    const notices = t.open();
    const options = { ...after(HOUR_MS), track: true };
    const cancelled = await notices.queue('jobs', 1, options);
    assert.equal(await notices.cancel('jobs', cancelled), true);
    const id = await notices.queue('jobs', 2, after(HOUR_MS));
    assert.notEqual(id, cancelled);
    assert.equal(await notices.queue('jobs', 3, options), id);
    assert.equal((await notices.status('jobs', id))!.state, 'delayed');
    await notices.reschedule('jobs', id, { delayMs: 0 });
    notices.work('jobs', (message) => message.payload());
    assert.equal(await notices.result('jobs', id), 3);
  }),

  testIf('admin', 'does not lose a call that follows a flush', async (t) => {
    const notices = t.open();
    const flushed = await notices.queue('jobs', 'flushed', after(HOUR_MS));
    const [, id] = await Promise.all([notices.flushQueue('jobs'), notices.queue('jobs', 'kept', after(0))]);
    assert.notEqual(id, flushed);
    await t.assertHolds(notices, 'jobs', ['kept']);
  }),

  testIf(['tenants', 'priority'], 'has the key and priority of its first call, and shows its last payload', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 'first', { ...after(HOUR_MS), key: 'a', priority: 2 });
    await notices.queue('jobs', 'last', { ...after(HOUR_MS), key: 'a' });
    const [peeked] = await notices.peek('jobs', { key: 'a', state: 'delayed' });
    assert.deepEqual([peeked!.payload(), peeked!.key, peeked!.priority], ['last', 'a', 2]);
    await notices.flushQueue('jobs', { key: 'a' });
    await notices.queue('jobs', 'after the flush', { ...after(0), key: 'a' });
    await t.assertHolds(notices, 'jobs', ['after the flush']);
  }),

  testIf(['tenants', 'priority'], 'lets an urgent message of its key pass while later calls put it off', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 'first', { ...after(0), key: 'a' });
    await notices.queue('jobs', 'last', { ...after(HOUR_MS), key: 'a' });
    await notices.queue('jobs', 'behind it', { key: 'a' });
    assert.equal(await notices.dequeue('jobs', { waitMs: 100 }), undefined);
    await notices.queue('jobs', 'urgent', { key: 'a', priority: 1 });
    assert.equal((await t.takeOne(notices, 'jobs', { autoAck: true })).payload(), 'urgent');
    await notices.queue('jobs', 'now', { ...after(0), key: 'a' });
    await t.assertHolds(notices, 'jobs', ['now', 'behind it']);
  }),

  testIf('tenants', "waits for the run before it, though that message's key was flushed", async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 'flushed', { ...after(0), key: 'a' });
    const running = await t.takeOne(notices, 'jobs');
    await notices.flushQueue('jobs', { key: 'a' });
    await notices.queue('jobs', 'next', after(0));
    assert.equal(await notices.dequeue('jobs', { waitMs: 100 }), undefined);
    await running.requeue();
    await t.assertHolds(notices, 'jobs', ['next']);
  }),

  test('counts ttlMs from the last call', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 'expired', { ...after(0), ttlMs: 1 });
    await notices.queue('jobs', 'fresh', { ...after(20), ttlMs: HOUR_MS });
    await t.assertHolds(notices, 'jobs', ['fresh']);
  }),

  test('refuses bad options by name, and stores nothing', async (t) => {
    const notices = t.open();
    for (const [options, name] of [
      [{ debounce: { ms: 1 } }, 'debounce.id'],
      [{ debounce: { id: 'a' } }, 'debounce.ms'],
      [{ debounce: { id: 'a', ms: 1, maxMs: -1 } }, 'maxMs'],
      [{ debounce: { id: 'a', ms: 1, wait: 1 } }, 'wait'],
      [{ ...after(1), delayMs: 1 }, 'delayMs'],
      [{ ...after(1), id: 'a' }, 'id'],
      [{ ...after(5), ttlMs: 5 }, 'ttlMs'],
    ] as const)
      assert.ok((await failure(notices.queue('jobs', 1, options as never), 'INVALID_ARGUMENT')).message.includes(name), name);
    await failure(notices.queueMany('jobs', [1], after(1) as never), 'INVALID_ARGUMENT');
    await t.assertHolds(notices, 'jobs', []);
  }),
];
