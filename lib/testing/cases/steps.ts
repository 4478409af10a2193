import assert from 'node:assert/strict';
import type { Message, NoticesError } from '../../index.js';
import { test, testIf, type Case } from '../fixture.js';
import { failure, Log, range } from '../waiting.js';

const track = true;

export const steps: Case[] = [
  test('runs each step once, through retries, and refuses a name used twice', async (t) => {
    const notices = t.open();
    const [ran, results] = [new Log(), new Log()];
    const handler = async (message: Message): Promise<void> => {
      const charge = await message.step('charge', () => (ran.add('charge'), { at: new Date(5) }));
      await message.step('mail', () => (ran.add('mail'), message.attempt < 3 ? assert.fail('down') : undefined));
      await failure(
        message.step('charge', () => {}),
        'INVALID_ARGUMENT',
      );
      results.add(charge);
    };
    notices.work('jobs', handler, { backoffMs: 0 });
    await notices.queue('jobs', 1);
    assert.deepEqual([await results.first(), ran.items], [{ at: new Date(5) }, ['charge', 'mail', 'mail', 'mail']]);
  }),

  testIf('requeueExpired', 'lets a holder whose lease was lost change nothing, while another runs or after it has ended', async (t) => {
    const [stale, holder] = [t.open(), t.open()];
    t.errorsOf(stale);
    const lateCalls = [
      (message: Message): Promise<unknown> => message.step('charge', () => 'stale'),
      (message: Message): Promise<unknown> => message.progress('stale'),
      (message: Message): Promise<unknown> => message.ack(),
      (message: Message): Promise<unknown> => message.reject('stale'),
      (message: Message): Promise<unknown> => message.requeue({ delayMs: 60_000 }),
    ];
    const id = await holder.queue('jobs', 1, { track });
    const lost: Message[] = [];
    while (lost.length < 2 * lateCalls.length) {
      lost.push(await t.takeOne(stale, 'jobs', { attempts: Infinity }));
      await holder.requeueExpired('jobs', 0);
    }
    const held = await t.takeOne(holder, 'jobs', { attempts: Infinity });
    const assertUnchanged = async (): Promise<void> => {
      const state = (): Promise<unknown> => Promise.all([holder.status('jobs', id), holder.steps('jobs', id), holder.stats('jobs')]);
      const before = await state();
      for (const call of lateCalls) await failure(call(lost.pop()!), 'LEASE_LOST');
      assert.deepEqual(await state(), before);
    };
    await assertUnchanged();
    assert.equal(await held.step('charge', () => 'holder'), 'holder');
    await held.ack();
    await assertUnchanged();
    assert.equal((await holder.status('jobs', id))!.state, 'done');
  }),

  test('sleeps with no slot held and no attempt spent, unseen by catch and finally', async (t) => {
    const notices = t.open();
    const events = new Log();
    const handler = async (message: Message): Promise<void> => {
      try {
        if (message.payload() === 'sleeper') await message.sleep('rest', 1500);
      } finally {
        events.add([message.payload(), message.attempt]);
      }
    };
    await notices.queueMany('jobs', ['sleeper', 'other']);
    const startedAt = performance.now();
    notices.work('jobs', handler);
    assert.deepEqual(await events.reach(2), [
      ['other', 1],
      ['sleeper', 1],
    ]);
    assert.ok(performance.now() - startedAt >= 1500);
  }),

  test('gathers children and grandchildren on one slot, each once, with results in order', async (t) => {
    const notices = t.open();
    const leaves = new Log();
    const handler = async (message: Message<number[]>): Promise<unknown> => {
      const path = message.payload();
      if (path.length === 2) return (leaves.add(1), path.join(''));
      return message.gather(
        'parts',
        range(3).map((n) => ({ queue: 'jobs', payload: [...path, n] })),
      );
    };
    notices.work('jobs', handler, { attempts: 1 });
    const id = await notices.queue('jobs', [], { track });
    assert.deepEqual(
      await notices.result('jobs', id),
      range(3).map((a) => range(3).map((b) => `${a}${b}`)),
    );
    await t.assertCounts(notices, 'jobs', {});
    assert.equal(leaves.items.length, 9);
  }),

  test('throws FAILED from gather when a child dies, which the handler may catch', async (t) => {
    const notices = t.open();
    const children = ['parts', 'nobody works this'].map((queue) => ({ queue, payload: 1 }));
    notices.work('parts', () => assert.fail('no stock'), { attempts: 1 });
    notices.work('jobs', (message) =>
      message.gather('parts', children).catch((error: NoticesError) => [error.code, (error.cause as Error).message]),
    );
    assert.deepEqual(await notices.result('jobs', await notices.queue('jobs', 1, { track })), ['FAILED', 'no stock']);
  }),

  test('cancels the children of a cancelled parent', async (t) => {
    const notices = t.open();
    const children = new Log<Message>();
    notices.work('jobs', (message) => message.gather('parts', [{ queue: 'parts', payload: 1 }]));
    notices.work('parts', (message) => (children.add(message), message.postpone(3_600_000)));
    const id = await notices.queue('jobs', 1, { track });
    const child = await children.first();
    assert.equal(await notices.cancel('jobs', id), true);
    await Promise.all([failure(notices.result('jobs', id), 'CANCELLED'), failure(notices.result('parts', child.id), 'CANCELLED')]);
    await t.assertCounts(notices, 'jobs', {});
  }),
];
