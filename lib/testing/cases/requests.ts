import assert from 'node:assert/strict';
import { test, testIf, type Case } from '../fixture.js';
import { failure, Log, range } from '../waiting.js';

export const requests: Case[] = [
  test('answers each request with what the handler returned, through middleware that drops it', async (t) => {
    const [caller, server] = [t.open(), t.open()];
    server.use({ handle: (next) => (message) => next(message).then(() => {}) });
    server.work('jobs', async (message) => (message.payload() === 0 ? undefined : new Date(message.payload())), { concurrency: 4 });
    assert.deepEqual(await Promise.all(range(10).map((n) => caller.request('jobs', n))), [
      undefined,
      ...range(9).map((n) => new Date(n + 1)),
    ]);
  }),

  test('rejects a request at once when its handler throws, with no retry and no dead letter', async (t) => {
    const notices = t.open();
    const runs = new Log();
    notices.work('jobs', () => (runs.add(1), assert.fail('no card')), { backoffMs: 0 });
    assert.equal(((await failure(notices.request('jobs', 1), 'FAILED')).cause as Error).message, 'no card');
    await t.assertCounts(notices, 'jobs', {});
    assert.equal(runs.items.length, 1);
  }),

  test('never starts a request that timed out', async (t) => {
    const notices = t.open();
    const handled = new Log();
    await failure(notices.request('jobs', 'late', { timeoutMs: 50 }), 'TIMED_OUT');
    notices.work('jobs', handled.handler);
    await notices.request('jobs', 'next');
    await t.assertCounts(notices, 'jobs', {});
    assert.deepEqual(handled.items, ['next']);
  }),

  testIf('bindings', 'keeps replies from subscribers and queues that want every broadcast', async (t) => {
    const notices = t.open();
    const heard = new Log();
    await Promise.all([notices.subscribe('#', heard.subscriber), notices.bind('#', 'audit')]);
    notices.work('jobs', () => 'secret');
    await notices.request('jobs', 1);
    await notices.publish('news', 'public');
    assert.deepEqual(await heard.reach(1), ['public']);
    await t.assertHolds(notices, 'audit', ['public']);
  }),
];
