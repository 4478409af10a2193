import assert from 'node:assert/strict';
import { sleep } from '../../pipe/index.js';
import { payloadsOf, test, testIf, type Case } from '../fixture.js';
import { assertSameItems, Log } from '../waiting.js';

// A broker may round a delay up to whole seconds, so these check "not early" and "arrives", never "how late".
const DELAY_MS = 200;
const HOUR_MS = 3_600_000;
// The broker's clock and ours round differently.
const SLACK_MS = 10;

export const timing: Case[] = [
  test('holds each message for its own delay, a short one never behind a long one', async (t) => {
    const [producer, consumer] = [t.open(), t.open()];
    const arrivals = new Log<[unknown, number, number]>();
    consumer.work('jobs', (message) => arrivals.add([message.payload(), message.attempt, Date.now() - message.createdAt().getTime()]));
    for (const delayMs of [HOUR_MS, 60_000, 2 * DELAY_MS, DELAY_MS, 0]) await producer.queue('jobs', delayMs, { delayMs });
    await arrivals.reach(3);
    assertSameItems(
      arrivals.items.map(([delayMs, attempt]) => [delayMs, attempt]),
      [
        [0, 1],
        [DELAY_MS, 1],
        [2 * DELAY_MS, 1],
      ],
    );
    for (const [delayMs, , tookMs] of arrivals.items) assert.ok(tookMs >= Number(delayMs) - SLACK_MS, `came after only ${tookMs} ms`);
    await t.assertCounts(producer, 'jobs', { delayed: 2 });
  }),

  test('keeps delays in the broker, after the instance that set them has closed', async (t) => {
    const first = t.open();
    await first.queue('jobs', 'requeued');
    const message = await t.takeOne(first, 'jobs');
    const start = Date.now();
    await Promise.all([message.requeue({ delayMs: DELAY_MS }), first.queue('jobs', 'delayed', { delayMs: DELAY_MS })]);
    await first.close();
    const second = t.open();
    const earliest = await t.takeOne(second, 'jobs');
    assert.ok(Date.now() - start >= DELAY_MS - SLACK_MS, 'came early');
    const both = [earliest, await t.takeOne(second, 'jobs')];
    assertSameItems(
      both.map((each) => [each.payload(), each.attempt]),
      [
        ['requeued', 2],
        ['delayed', 1],
      ],
    );
  }),

  testIf('admin', 'does not count a delayed message as waiting', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1, { delayMs: 60_000 });
    assert.equal(await notices.dequeue('jobs'), undefined);
    assert.equal(await notices.length('jobs'), 0);
  }),

  test('makes an expired message a dead letter instead of handling it, and redrives it without expiry', async (t) => {
    const notices = t.open();
    const handled = new Log();
    const id = await notices.queue('jobs', 'stale', { ttlMs: 20 });
    await notices.queue('jobs', 'fresh', { ttlMs: HOUR_MS });
    await sleep(20 + SLACK_MS);
    notices.work('jobs', handled.handler);
    const [letter] = await t.dead(notices, 'jobs', 1);
    assert.deepEqual([letter!.id, letter!.payload()], [id, 'stale']);
    assert.match(letter!.error.message, /expire/i);
    assert.deepEqual(await handled.reach(1), ['fresh']);
    if (!t.features.deadLetters) return;
    await notices.redrive('jobs');
    assert.deepEqual(await handled.reach(2), ['fresh', 'stale']);
  }),

  test('passes over expired messages in a dequeue', async (t) => {
    const notices = t.open();
    await notices.queueMany('jobs', ['stale', 'stale'], { ttlMs: 20 });
    await notices.queue('jobs', 'fresh');
    await sleep(20 + SLACK_MS);
    assert.equal((await notices.dequeue('jobs'))?.payload(), 'fresh');
    assert.equal(await notices.dequeue('jobs'), undefined);
    assert.deepEqual(payloadsOf(await t.dead(notices, 'jobs', 2)), ['stale', 'stale']);
  }),

  testIf('queueTtl', "applies a queue's ttlMs to what other instances send and take", async (t) => {
    await t.open().configureQueue('jobs', { ttlMs: 20 });
    const notices = t.open();
    await notices.queue('jobs', 'stale');
    await sleep(20 + SLACK_MS);
    assert.equal(await notices.dequeue('jobs'), undefined);
    assert.deepEqual(payloadsOf(await t.dead(notices, 'jobs', 1)), ['stale']);
  }),
];
