import assert from 'node:assert/strict';
import type { Middleware } from '../../index.js';
import { test, testIf, type Case } from '../fixture.js';
import { assertSameItems, Log } from '../waiting.js';

const stamp: Middleware = { send: (next) => (sending) => next({ ...sending, headers: { ...sending.headers, via: sending.kind } }) };

export const middleware: Case[] = [
  testIf('channels', 'carries the headers that send middleware adds, in program order', async (t) => {
    const notices = t.open();
    const heard = new Log();
    notices.use(stamp);
    void notices.subscribe('news', (_error, _payload, { headers }) => heard.add({ ...headers }));
    void notices.publish('news', 1);
    const id = notices.queue('jobs', 1, { headers: { own: true } });
    const message = await notices.dequeue('jobs');
    assert.deepEqual([message?.id, { ...message?.headers }], [await id, { own: true, via: 'queue' }]);
    assert.deepEqual(await heard.first(), { via: 'publish' });
  }),

  test('wraps a handler, the first added outermost', async (t) => {
    const notices = t.open();
    const steps = new Log();
    for (const name of ['outer', 'inner']) {
      notices.use({
        handle: (next) => async (message) => {
          steps.add(`enter ${name}`);
          await next(message);
          steps.add(`leave ${name}`);
        },
      });
    }
    notices.work('jobs', steps.handler);
    await notices.queue('jobs', 'handler');
    assert.deepEqual(await steps.reach(5), ['enter outer', 'enter inner', 'handler', 'leave inner', 'leave outer']);
  }),

  test('settles a message by what the outermost middleware does', async (t) => {
    const notices = t.open();
    notices.use({
      handle: (next) => (message) => (message.payload() === 'forgiven' ? next(message).catch(() => {}) : assert.fail('not allowed')),
    });
    await notices.queueMany('jobs', ['forgiven', 'barred']);
    notices.work('jobs', () => assert.fail('broken'), { attempts: 1 });
    await t.assertCounts(notices, 'jobs', { dead: 1 });
    const [letter] = await t.dead(notices, 'jobs', 1);
    assert.deepEqual([letter!.payload(), letter!.error.message], ['barred', 'not allowed']);
  }),

  testIf('channels', 'wraps batch handlers and subscribers', async (t) => {
    const notices = t.open();
    const steps = new Log();
    notices.use({
      handleBatch: (next) => (messages) => (steps.add(`around ${messages.length}`), next(messages)),
      hear: (next) => (notice) => (steps.add(`around ${notice.channel}`), next(notice)),
    });
    notices.workBatch('jobs', () => steps.add('batch'));
    await notices.subscribe('news', steps.subscriber);
    await Promise.all([notices.queue('jobs', 1), notices.publish('news', 'subscriber')]);
    assertSameItems(await steps.reach(4), ['around 1', 'batch', 'around news', 'subscriber']);
  }),
];
