import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { test, testIf, type Case } from '../fixture.js';
import { eventually, failure, Log } from '../waiting.js';

const track = true;

/** A step that logs its run and its undo. */
const undoable = (message: Message, name: string, log: Log): Promise<unknown> =>
  message.step(name, () => (log.add(name), `${name}'s value`), { undo: (value) => log.add(`undo ${value}`) });

export const undo: Case[] = [
  ...Object.entries({
    rejected: (message: Message): unknown => message.reject('never shipped'),
    'out of attempts': (): unknown => assert.fail('never shipped'),
  }).map(([how, end]) =>
    test(`undoes the finished steps of a message that is ${how}, the latest first, before it dies`, async (t) => {
      const notices = t.open();
      const log = new Log();
      const handler = async (message: Message): Promise<unknown> => {
        await undoable(message, 'reserve', log);
        await message.step('note', () => {});
        await undoable(message, 'charge', log);
        return end(message);
      };
      notices.work('jobs', handler, { attempts: 2, backoffMs: 0 });
      const error = await failure(notices.result('jobs', await notices.queue('jobs', 1, { track })), 'FAILED');
      assert.deepEqual(log.items, ['reserve', 'charge', "undo charge's value", "undo reserve's value"]);
      assert.match(error.message, /never shipped/);
      assert.equal((await t.dead(notices, 'jobs', 1))[0]!.error.message, 'never shipped');
    }),
  ),

  test('undoes a message that is cancelled while it waits with no worker, and runs no new step', async (t) => {
    const notices = t.open();
    const log = new Log();
    const handler = async (message: Message): Promise<void> => {
      await undoable(message, 'charge', log);
      await message.waitForEvent('shipped').catch(() => {});
      await message.step('mail', () => log.add('mail'));
    };
    const first = notices.work('jobs', handler);
    const id = await notices.queue('jobs', 1, { track });
    await eventually(async () => assert.equal((await notices.status('jobs', id))!.state, 'delayed'));
    await first.stop();
    assert.equal(await notices.cancel('jobs', id), true);
    assert.equal((await notices.status('jobs', id))!.finishedAt, undefined);
    t.open().work('jobs', handler);
    await failure(notices.result('jobs', id), 'CANCELLED');
    assert.deepEqual(log.items, ['charge', "undo charge's value"]);
    await t.assertCounts(notices, 'jobs', {});
  }),

  test('undoes a step that was running when its message was cancelled', async (t) => {
    const notices = t.open();
    const undone = new Log();
    notices.work('jobs', async (message) => {
      await message.step('charge', () => notices.cancel('jobs', message.id), { undo: undone.add });
      await message.step('ship', () => undone.add('shipped'));
    });
    await failure(notices.result('jobs', await notices.queue('jobs', 1, { track })), 'CANCELLED');
    assert.deepEqual(undone.items, [true]);
  }),

  test("tries an undo as often as the worker's attempts, goes on to the others, and names it in the dead letter", async (t) => {
    const notices = t.open();
    const log = new Log();
    const handler = async (message: Message): Promise<void> => {
      await undoable(message, 'reserve', log);
      await message.step('charge', () => {}, { undo: () => (log.add('refund'), assert.fail('bank is down')) });
      await message.reject('never shipped');
    };
    notices.work('jobs', handler, { attempts: 3, backoffMs: 0 });
    await notices.queue('jobs', 1);
    assert.match((await t.dead(notices, 'jobs', 1))[0]!.error.message, /undo of step "charge" failed: bank is down.*never shipped/);
    assert.deepEqual(log.items, ['reserve', 'refund', 'refund', 'refund', "undo reserve's value"]);
  }),

  testIf('deadLetters', 'starts a redriven message again from the earliest step that was undone', async (t) => {
    const notices = t.open();
    const log = new Log();
    let isFixed = false;
    notices.work('jobs', async (message) => {
      await message.step('quote', () => log.add('quote'));
      await undoable(message, 'charge', log);
      await message.step('label', () => log.add('label'));
      return isFixed ? 'shipped' : message.reject('no stock');
    });
    const id = await notices.queue('jobs', 1, { track });
    await t.dead(notices, 'jobs', 1);
    isFixed = true;
    await notices.redrive('jobs');
    assert.equal(await notices.result('jobs', id), 'shipped');
    assert.deepEqual(log.items, ['quote', 'charge', 'label', "undo charge's value", 'charge', 'label']);
  }),

  testIf('deadLetters', 'only undoes again when a cancelled message is redriven after its undo failed', async (t) => {
    const notices = t.open();
    const log = new Log();
    const refund = (): void => (log.add('refund'), assert.ok(log.items.length > 1, 'bank is down'));
    const handler = async (message: Message): Promise<void> => {
      await message.step('charge', () => notices.cancel('jobs', message.id), { undo: refund });
      await message.step('ship', () => log.add('ship'));
    };
    notices.work('jobs', handler, { attempts: 1 });
    const id = await notices.queue('jobs', 1, { track });
    await t.dead(notices, 'jobs', 1);
    await notices.redrive('jobs');
    await failure(notices.result('jobs', id), 'CANCELLED');
    assert.deepEqual(log.items, ['refund', 'refund']);
  }),

  testIf('deadLetters', 'takes an event again, with the same dedupeId, once its wait has been undone', async (t) => {
    const notices = t.open();
    const log = new Log();
    notices.work('jobs', async (message) => {
      await undoable(message, 'charge', log);
      const paid = await message.waitForEvent('paid');
      return log.items.length > 1 ? paid : message.reject('no stock');
    });
    const id = await notices.queue('jobs', 1, { track });
    await notices.sendEvent('jobs', id, 'paid', 'first', { dedupeId: 'webhook' });
    await t.dead(notices, 'jobs', 1);
    await notices.redrive('jobs');
    await log.reach(3);
    await notices.sendEvent('jobs', id, 'paid', 'again', { dedupeId: 'webhook' });
    assert.equal(await notices.result('jobs', id), 'again');
  }),

  test('cancels the children that a failed parent had queued after a step that it undoes', async (t) => {
    const notices = t.open();
    const children = new Log<Message>();
    notices.work('parts', (message) => (children.add(message), message.postpone(3_600_000)));
    notices.work('jobs', async (message) => {
      await undoable(message, 'charge', new Log());
      await Promise.race([message.gather('parts', [{ queue: 'parts', payload: 1 }]), message.waitForEvent('stop')]);
      await message.reject('stopped');
    });
    const id = await notices.queue('jobs', 1, { track });
    const child = await children.first();
    await notices.sendEvent('jobs', id, 'stop', 1);
    await failure(notices.result('parts', child.id), 'CANCELLED');
  }),

  test('refuses a step inside an undo', async (t) => {
    const notices = t.open();
    const handler = (message: Message): unknown =>
      message.step('reserve', () => {}, { undo: () => message.step('release', () => {}) }).then(() => message.reject('no stock'));
    notices.work('jobs', handler, { attempts: 1 });
    await notices.queue('jobs', 1);
    assert.match((await t.dead(notices, 'jobs', 1))[0]!.error.message, /undo of "reserve" may not start the step "release"/);
  }),

  test('names what the handler threw on its way to an undo', async (t) => {
    const notices = t.open();
    const log = new Log();
    const handler = async (message: Message): Promise<void> => {
      if (log.items.length > 0) throw new Error('config is down');
      await undoable(message, 'charge', log);
      await message.reject('no stock');
    };
    notices.work('jobs', handler, { attempts: 1 });
    await notices.queue('jobs', 1);
    assert.match((await t.dead(notices, 'jobs', 1))[0]!.error.message, /threw before it reached this step: config is down/);
  }),

  ...Object.entries({ queue: undefined, key: { key: 'acme' } }).map(([what, key]) =>
    testIf(key ? ['admin', 'tenants'] : 'admin', `says in the record that a flush of its ${what} ran no undo`, async (t) => {
      const notices = t.open();
      const log = new Log();
      notices.work('jobs', async (message) => {
        await (message.payload() === 'owes' ? undoable(message, 'charge', log) : message.step('note', () => {}));
        await message.waitForEvent('never');
      });
      const errorAfterFlush = async (id: string): Promise<unknown> => {
        await notices.queue('jobs', id, { id, ...key });
        await eventually(async () => assert.equal((await notices.status('jobs', id))?.waitingFor?.name, 'never'));
        await notices.flushQueue('jobs', key);
        await failure(notices.result('jobs', id), 'CANCELLED');
        return (await notices.status('jobs', id))!.error?.message;
      };
      assert.match(String(await errorAfterFlush('owes')), /a flush runs no undo/);
      assert.deepEqual([await errorAfterFlush('owes nothing'), log.items], [undefined, ['charge']]);
    }),
  ),

  test('undoes a message that is not tracked', async (t) => {
    const notices = t.open();
    const log = new Log();
    notices.work('jobs', (message) => undoable(message, 'charge', log).then(() => assert.fail('no stock')), { attempts: 1 });
    await notices.queue('jobs', 1);
    await t.dead(notices, 'jobs', 1);
    assert.deepEqual(log.items, ['charge', "undo charge's value"]);
  }),

  test('undoes nothing of a message that succeeds, or that only retries', async (t) => {
    const notices = t.open();
    const log = new Log();
    const handler = (message: Message): unknown => undoable(message, 'charge', log).then(() => assert.equal(message.attempt, 2));
    notices.work('jobs', handler, { backoffMs: 0 });
    await notices.result('jobs', await notices.queue('jobs', 1, { track }));
    await t.assertCounts(notices, 'jobs', {});
    assert.deepEqual(log.items, ['charge']);
  }),
];
