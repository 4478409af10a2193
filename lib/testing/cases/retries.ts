import assert from 'node:assert/strict';
import type { Message, Worker } from '../../index.js';
import { sleep, type NoticesError } from '../../pipe/index.js';
import { test, testIf, type Case } from '../fixture.js';
import { aborted, assertSameItems, failure, Log } from '../waiting.js';

export const retries: Case[] = [
  test('retries a throw until its attempts are spent, then keeps the last error', async (t) => {
    const notices = t.open();
    const events = new Log();
    notices.on('retry', ({ message, error }) => events.add(['retry', message.attempt, error.message]));
    notices.on('dead', ({ message, error }) => events.add(['dead', message.attempt, error.message]));
    const id = await notices.queue('jobs', { n: 1 }, { headers: { tenant: 'acme' } });
    function chargeCard(message: Message): never {
      throw new Error(`declined ${message.attempt}`);
    }
    notices.work('jobs', chargeCard, { attempts: 3, backoffMs: 0 });
    assertSameItems(await events.reach(3), [
      ['retry', 1, 'declined 1'],
      ['retry', 2, 'declined 2'],
      ['dead', 3, 'declined 3'],
    ]);
    const [letter] = await t.dead(notices, 'jobs', 1);
    assert.deepEqual([letter!.id, letter!.payload(), letter!.attempt, { ...letter!.headers }], [id, { n: 1 }, 3, { tenant: 'acme' }]);
    assert.equal(letter!.error.message, 'declined 3');
    assert.match(letter!.error.stack!, /chargeCard/);
    await t.assertCounts(notices, 'jobs', { dead: 1 });
  }),

  test('waits out the backoff that the function gives, then acknowledges a success', async (t) => {
    const notices = t.open();
    const [runs, asked] = [new Log<number>(), new Log()];
    await notices.queue('jobs', 1);
    const handler = async (message: Message): Promise<void> => {
      runs.add(Date.now());
      if (message.attempt === 1) throw new Error('busy');
    };
    notices.work('jobs', handler, { backoffMs: (attempt, error) => (asked.add([attempt, error.message]), 200) });
    const [first, second] = await runs.reach(2);
    assert.ok(second! - first! >= 190, `retried after only ${second! - first!} ms`);
    assert.deepEqual(asked.items, [[1, 'busy']]);
    await t.assertCounts(notices, 'jobs', {});
  }),

  test('holds no slot during a backoff', async (t) => {
    const notices = t.open();
    const started = new Log();
    notices.work('jobs', (message) => (started.handler(message), assert.equal(message.payload(), 'good')), { backoffMs: 60_000 });
    await notices.queue('jobs', 'bad');
    await started.reach(1);
    await notices.queue('jobs', 'good');
    assert.deepEqual(await started.reach(2), ['bad', 'good']);
  }),

  test('fails the attempt on a throw when autoAck is false, whatever is thrown', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1);
    notices.work('jobs', () => Promise.reject('just a string'), { autoAck: false, attempts: 1 });
    assert.equal((await t.dead(notices, 'jobs', 1))[0]!.error.message, 'just a string');
  }),

  test('aborts a handler at timeoutMs, fails the attempt and frees its slot', async (t) => {
    const notices = t.open();
    const [reasons, handled, gate] = [new Log(), new Log(), t.gate()];
    const handler = async (message: Message): Promise<void> => {
      if (message.payload() === 'next') return handled.handler(message);
      await aborted(message.signal);
      reasons.add((message.signal.reason as NoticesError).code);
      await gate.opened;
    };
    notices.work('jobs', handler, { timeoutMs: 100, attempts: 2, backoffMs: 0 });
    await notices.queue('jobs', 'stuck');
    assert.deepEqual(await reasons.reach(2), ['TIMED_OUT', 'TIMED_OUT']);
    await notices.queue('jobs', 'next');
    await handled.reach(1);
    const [letter] = await t.dead(notices, 'jobs', 1);
    assert.deepEqual([letter!.payload(), letter!.attempt, letter!.error.code], ['stuck', 2, 'TIMED_OUT']);
  }),

  test('allows more time after extend', async (t) => {
    const notices = t.open();
    const ended = new Log();
    await notices.queue('jobs', 1);
    const handler = async (message: Message): Promise<void> => {
      await message.extend(60_000);
      await sleep(300);
      ended.add([message.attempt, message.signal.aborted]);
    };
    notices.work('jobs', handler, { timeoutMs: 100, backoffMs: 0 });
    assert.deepEqual(await ended.first(), [1, false]);
    await t.assertCounts(notices, 'jobs', {});
  }),

  test('takes back a dequeued message that is held past timeoutMs', async (t) => {
    const holder = t.open();
    t.errorsOf(holder);
    await holder.queue('jobs', 1);
    const forgotten = await t.takeOne(holder, 'jobs', { timeoutMs: 100 });
    const again = await t.takeOne(t.open(), 'jobs');
    assert.deepEqual([again.id, again.attempt, forgotten.signal.aborted], [forgotten.id, 2, true]);
  }),

  test("keeps an error's name, numeric code and causes on its dead letter", async (t) => {
    const notices = t.open();
    const root = Object.assign(new RangeError('no such row'), { code: 'E_ROW' });
    const thrown = Object.assign(new TypeError('cannot bill', { cause: new Error('lookup failed', { cause: root }) }), { code: 11000 });
    await notices.queue('jobs', 1);
    notices.work('jobs', () => Promise.reject(thrown), { attempts: 1 });
    const { stack, ...error } = (await t.dead(notices, 'jobs', 1))[0]!.error;
    const cause = { name: 'Error', message: 'lookup failed', cause: { name: 'RangeError', message: 'no such row', code: 'E_ROW' } };
    assert.deepEqual(error, { name: 'TypeError', message: 'cannot bill', code: 11000, cause });
    assert.match(stack!, /cannot bill/);
  }),

  test('refuses a message that would expire before it is due', async (t) => {
    const notices = t.open();
    await failure(notices.queue('jobs', 1, { delayMs: 2000, ttlMs: 1000 }), 'INVALID_ARGUMENT');
    await failure(notices.queueMany('jobs', [1], { delayMs: 2000, ttlMs: 2000 }), 'INVALID_ARGUMENT');
  }),

  test("keeps the handler's error when a message would expire during its backoff", async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1, { ttlMs: 60_000 });
    notices.work('jobs', () => assert.fail('card declined'), { backoffMs: 120_000 });
    const { error } = (await t.dead(notices, 'jobs', 1))[0]!;
    assert.deepEqual([error.code, error.cause?.message], ['TIMED_OUT', 'card declined']);
  }),

  test("keeps the handler's error when a message expires while it waits for its retry", async (t) => {
    const [first, second] = [t.open(), t.open()];
    const retried = new Log<Message>();
    first.on('retry', ({ message }) => retried.add(message));
    const worker: Worker = first.work('jobs', () => (worker.pause(), assert.fail('card declined')), { backoffMs: 0 });
    await first.queue('jobs', 'warm-up');
    await retried.first();
    await t.assertHolds(second, 'jobs', ['warm-up']);
    worker.resume();
    await first.queue('jobs', 'late', { ttlMs: 3000 });
    await sleep((await retried.reach(2))[1]!.expiresAt()!.getTime() - Date.now() + 50);
    second.work('jobs', () => {});
    const { error } = (await t.dead(second, 'jobs', 1))[0]!;
    assert.deepEqual([error.code, error.cause?.message], ['TIMED_OUT', 'card declined']);
  }),

  test('brings a postponed message back after its delay, as the same attempt', async (t) => {
    const notices = t.open();
    const seen = new Log<[string, number]>();
    const id = await notices.queue('jobs', 1);
    const handler = (message: Message): unknown => {
      seen.add([message.id, message.attempt]);
      if (seen.items.length === 1) throw new Error('once');
      return seen.items.length < 4 && message.postpone(20);
    };
    notices.work('jobs', handler, { attempts: 2, backoffMs: 0 });
    assert.deepEqual(
      await seen.reach(4),
      [1, 2, 2, 2].map((attempt) => [id, attempt]),
    );
    await t.assertCounts(notices, 'jobs', {});
  }),

  testIf('keys', "keeps a postponed message's place in its key", async (t) => {
    const notices = t.open();
    const seen = new Log();
    await notices.queueMany(t.keyedQueue, ['first', 'second'], { key: 'a' });
    const handler = (message: Message): unknown => (
      seen.add([message.payload(), message.attempt]),
      seen.items.length === 1 && message.postpone(50)
    );
    notices.work(t.keyedQueue, handler, { concurrency: 2 });
    assert.deepEqual(
      await seen.reach(3),
      ['first', 'first', 'second'].map((payload) => [payload, 1]),
    );
  }),

  test('lets the caller of dequeue set the attempts', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1);
    await aborted((await t.takeOne(notices, 'jobs', { attempts: 1, timeoutMs: 20 })).signal);
    assert.equal((await t.dead(notices, 'jobs', 1))[0]!.error.code, 'TIMED_OUT');
  }),

  testIf('keys', 'holds the key of a handler that timed out until it ends', async (t) => {
    const notices = t.open();
    const events = new Log();
    await notices.queueMany(t.keyedQueue, ['slow', 'next'], { key: 'a' });
    const handler = async (message: Message): Promise<void> => {
      events.add(message.payload());
      if (message.payload() !== 'slow') return;
      await aborted(message.signal);
      await sleep(500);
      events.add('slow ended');
    };
    notices.work(t.keyedQueue, handler, { timeoutMs: 20, attempts: 1, concurrency: 2 });
    assert.deepEqual(await events.reach(3), ['slow', 'slow ended', 'next']);
  }),

  testIf('keys', 'frees the key of a handler that never ends, one lease after its timeout', async (t) => {
    const notices = t.open();
    const [started, gate] = [new Log(), t.gate()];
    await notices.queueMany(t.keyedQueue, ['stuck', 'next'], { key: 'a' });
    const handler = (message: Message): unknown => (started.handler(message), message.payload() === 'stuck' && gate.opened);
    notices.work(t.keyedQueue, handler, { timeoutMs: 20, attempts: 1, leaseMs: 2000 });
    assert.deepEqual(await started.reach(2), ['stuck', 'next']);
  }),
];
