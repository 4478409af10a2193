import assert from 'node:assert/strict';
import type { Notices } from '../../index.js';
import type { Features } from '../features.js';
import { test, testIf, type Case, type TestFixture } from '../fixture.js';
import { failure } from '../waiting.js';

type Use = [name: string, feature: keyof Features, call: (notices: Notices, t: TestFixture) => Promise<unknown>];

const USES: Use[] = [
  ['publish', 'channels', (notices) => notices.publish('news', 1)],
  ['subscribe', 'channels', (notices) => notices.subscribe('news', () => {})],
  ['listen', 'channels', (notices) => Promise.all([notices.listen('news').next(), notices.publish('news', 1).catch(() => {})])],
  ['bind', 'bindings', (notices) => notices.bind('news', 'jobs')],
  ['unbind', 'bindings', (notices) => notices.unbind('news', 'jobs')],
  [
    'mandatory',
    'bindings',
    async (notices, t) => {
      if (t.features.bindings) await notices.bind('news', 'jobs');
      await notices.publish('news', 1, { mandatory: true });
    },
  ],
  ['stats', 'admin', (notices) => notices.stats('jobs')],
  ['length', 'admin', (notices) => notices.length('jobs')],
  ['flushQueue', 'admin', (notices) => notices.flushQueue('jobs')],
  ['deleteQueue', 'admin', (notices) => notices.deleteQueue('jobs')],
  ['diagnose', 'admin', (notices) => notices.diagnose()],
  ['deadLetters', 'deadLetters', (notices) => notices.deadLetters('jobs')],
  ['redrive', 'deadLetters', (notices) => notices.redrive('jobs')],
  ['purgeDeadLetters', 'deadLetters', (notices) => notices.purgeDeadLetters('jobs')],
  ['maxLength', 'maxLength', (notices) => notices.configureQueue('jobs', { maxLength: 5 })],
  ["a queue's ttlMs", 'queueTtl', (notices) => notices.configureQueue('jobs', { ttlMs: 60_000 })],
  ['peek', 'peek', (notices) => notices.peek('jobs')],
  ['peek at delayed messages', 'peekState', (notices) => notices.peek('jobs', { state: 'delayed' })],
  ['deadLetterGroups', 'deadLetters', (notices) => notices.deadLetterGroups('jobs')],
  ['queues', 'queues', (notices) => notices.queues()],
  ['requeueExpired', 'requeueExpired', (notices) => notices.requeueExpired('jobs', 1000)],
  ['key', 'keys', (notices, t) => notices.queue(t.keyedQueue, 1, { key: 'a' })],
  ['dedupeId', 'keys', (notices, t) => notices.queue(t.keyedQueue, 1, { dedupeId: 'a' })],
  ['key on any queue', 'keysOnAnyQueue', (notices) => notices.queue('plain', 1, { key: 'a' })],
  ['dedupeId on any queue', 'keysOnAnyQueue', (notices) => notices.queue('plain', 1, { dedupeId: 'a' })],
  ['priority', 'priority', (notices) => notices.queue('jobs', 1, { priority: 1 })],
  ['keyConcurrency', 'tenants', (notices) => notices.configureQueue('jobs', { keyConcurrency: 2 })],
  ['configureKey', 'tenants', (notices) => notices.configureKey('jobs', 'a', { concurrency: 2 })],
  ['keys', 'tenants', (notices) => notices.keys('jobs')],
  ...(['stats', 'peek', 'flushQueue', 'pauseQueue', 'resumeQueue'] as const).map((method): Use => [
    `${method} for one key`,
    'tenants',
    (notices) => (notices[method] as Notices['flushQueue'])('jobs', { key: 'a' }),
  ]),
  ['exclusive', 'exclusive', async (notices) => notices.work('jobs', () => {}, { exclusive: true }).stop()],
  ["a send's amqp option", 'amqp', (notices) => notices.queue('jobs', 1, { amqp: {} })],
  ["a worker's amqp option", 'amqp', async (notices) => notices.work('jobs', () => {}, { amqp: {} }).stop()],
];

const STORE_USES: [name: string, call: (notices: Notices) => Promise<unknown>][] = [
  ['schedule', (notices) => notices.schedule('poll', { queue: 'jobs', everyMs: 60_000 })],
  ['unschedule', (notices) => notices.unschedule('poll')],
  ['schedules', (notices) => notices.schedules()],
  ['rate', (notices) => notices.configureQueue('jobs', { rate: { max: 1, perMs: 1000 } })],
  ['concurrency', (notices) => notices.configureQueue('jobs', { concurrency: 1 })],
  ['pauseQueue', (notices) => notices.pauseQueue('jobs')],
  ['resumeQueue', (notices) => notices.resumeQueue('jobs')],
  ['track', (notices) => notices.queue('jobs', 1, { track: true })],
  ['debounce', (notices) => notices.queue('jobs', 1, { debounce: { id: 'a', ms: 1 } })],
  ['status', (notices) => notices.status('jobs', 'unknown')],
  ['cancel', (notices) => notices.cancel('jobs', 'unknown')],
];

/** The suite cannot make a real one, so a pipe that has transactions must refuse this object as something else. */
const NO_TRANSACTION = { transaction: {} as never };
const transactionRefusal = (t: TestFixture) => (t.features.transactions ? 'INVALID_ARGUMENT' : 'UNSUPPORTED');

export const traits: Case[] = [
  ...USES.map(([name, feature, use]) =>
    test(`accepts ${name} if declared, and refuses it as UNSUPPORTED if not`, async (t) => {
      const call = use(t.open(), t);
      await (t.features[feature] ? assert.doesNotReject(call) : failure(call, 'UNSUPPORTED'));
    }),
  ),

  ...STORE_USES.map(([name, use]) =>
    test(`accepts ${name} with a store, and otherwise names the store option`, async (t) => {
      const call = use(t.open());
      if (t.features.store) await assert.doesNotReject(call);
      else assert.match((await failure(call, 'UNSUPPORTED')).message, /store option/);
    }),
  ),

  test('tells its capabilities', async (t) => {
    const { store, transactions, tenants, priority = false } = t.features;
    const keys = Boolean(t.features.keys);
    const stored = { debounce: store, schedules: store, limits: store, pause: store, tracking: store, steps: store };
    assert.deepEqual(await t.open().capabilities(), { keys, tenants, priority, dedupe: keys, transactions, ...stored });
  }),

  test('refuses a send in a transaction that it cannot join, and stores nothing', async (t) => {
    const notices = t.open();
    await failure(notices.queue('jobs', 1, NO_TRANSACTION), transactionRefusal(t));
    await failure(notices.queueMany('jobs', [1], NO_TRANSACTION), transactionRefusal(t));
    await failure(notices.publish('news', 1, NO_TRANSACTION), t.features.channels ? transactionRefusal(t) : 'UNSUPPORTED');
    await t.assertHolds(notices, 'jobs', []);
  }),

  test('refuses an acknowledgement in a transaction that it cannot join, and keeps the message', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1);
    await failure((await t.takeOne(notices, 'jobs')).ack(NO_TRANSACTION), transactionRefusal(t));
    await notices.close();
    await t.assertHolds(t.open(), 'jobs', [1]);
  }),

  test('becomes ready and healthy', async (t) => {
    const notices = t.open();
    await notices.ready();
    const { ok, state } = notices.health();
    assert.deepEqual({ ok, state }, { ok: true, state: 'connected' });
  }),

  testIf('admin', 'says how the broker is set up', async (t) => {
    const findings = await t.open().diagnose();
    assert.ok(findings.length > 0);
    for (const { check, level, detail } of findings) assert.ok(check && detail && ['ok', 'unknown', 'warning', 'error'].includes(level));
  }),
];
