import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { payloadsOf, test, type Case } from '../fixture.js';
import { assertSameItems, Log, PATIENCE_MS, range } from '../waiting.js';

export const batches: Case[] = [
  test('fills batches to their size, and acknowledges on return', async (t) => {
    const notices = t.open();
    const seen = new Log<unknown[]>();
    await notices.queueMany('rows', range(45));
    notices.workBatch('rows', (messages) => seen.add(payloadsOf(messages)), { size: 15, waitMs: 2 * PATIENCE_MS });
    assert.deepEqual(
      (await seen.reach(3)).map((batch) => batch.length),
      [15, 15, 15],
    );
    t.assertSequence(seen.items.flat(), range(45));
    await t.assertCounts(notices, 'rows', {});
  }),

  test('runs a batch that is not full once waitMs has passed', async (t) => {
    const notices = t.open();
    const seen = new Log<[unknown[], number]>();
    notices.workBatch('rows', (messages) => seen.add([payloadsOf(messages), performance.now()]), { size: 100, waitMs: 150 });
    const start = performance.now();
    await notices.queue('rows', 1);
    const [payloads, ranAt] = await seen.first();
    assert.deepEqual(payloads, [1]);
    assert.ok(ranAt - start >= 140, 'ran before waitMs');
  }),

  test('retries, after a throw, just the messages that the handler did not settle', async (t) => {
    const notices = t.open();
    const retried = new Log();
    await notices.queueMany('rows', ['acked', 'rejected', 'left', 'also left']);
    const handler = (messages: Message[]): void => {
      if (messages[0]!.attempt > 1) return messages.forEach((message) => retried.add([message.payload(), message.attempt]));
      void messages.find((message) => message.payload() === 'acked')!.ack();
      void messages.find((message) => message.payload() === 'rejected')!.reject('no such table');
      throw new Error('deadlock');
    };
    const worker = notices.workBatch('rows', handler, { size: 4, waitMs: 2 * PATIENCE_MS, backoffMs: 0 });
    await t.dead(notices, 'rows', 1);
    await worker.stop();
    notices.workBatch('rows', handler, { size: 2, waitMs: 2 * PATIENCE_MS });
    assertSameItems(await retried.reach(2), [
      ['left', 2],
      ['also left', 2],
    ]);
    await t.assertCounts(notices, 'rows', { dead: 1 });
  }),

  test('acknowledges, on return, just the messages that the handler did not settle', async (t) => {
    const notices = t.open();
    await notices.queueMany('rows', ['good', 'bad']);
    const handler = (messages: Message[]): unknown => messages.find((message) => message.payload() === 'bad')!.reject('bad row');
    notices.workBatch('rows', handler, { size: 2, waitMs: 2 * PATIENCE_MS });
    assert.deepEqual(payloadsOf(await t.dead(notices, 'rows', 1)), ['bad']);
    await t.assertCounts(notices, 'rows', { dead: 1 });
  }),
];
