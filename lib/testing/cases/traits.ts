import assert from 'node:assert/strict';
import type { Notices } from '../../index.js';
import type { Features } from '../features.js';
import { test, type Case, type TestFixture } from '../fixture.js';
import { failure } from '../waiting.js';

const FEATURES: [name: string, declared: (features: Features) => unknown, use: (notices: Notices, t: TestFixture) => Promise<unknown>][] = [
  ['key', (features) => features.keys, (notices, t) => notices.queue(t.keyedQueue, 1, { key: 'a' })],
  ['dedupeId', (features) => features.keys, (notices, t) => notices.queue(t.keyedQueue, 1, { dedupeId: 'a' })],
  ['key on any queue', (features) => features.keys === true, (notices) => notices.queue('plain', 1, { key: 'a' })],
  ['dedupeId on any queue', (features) => features.keys === true, (notices) => notices.queue('plain', 1, { dedupeId: 'a' })],
  [
    'mandatory',
    (features) => features.bindings,
    (notices) => notices.bind('news', 'jobs').then(() => notices.publish('news', 1, { mandatory: true })),
  ],
  ['maxLength', (features) => features.maxLength, (notices) => notices.configureQueue('jobs', { maxLength: 5 })],
  ["a queue's ttlMs", (features) => features.queueTtl, (notices) => notices.configureQueue('jobs', { ttlMs: 60_000 })],
  ['exclusive', (features) => features.exclusive, async (notices) => notices.work('jobs', () => {}, { exclusive: true }).stop()],
  ['peek', (features) => features.peek, (notices) => notices.peek('jobs')],
  ['queues', (features) => features.queues, (notices) => notices.queues()],
  ['requeueExpired', (features) => features.requeueExpired, (notices) => notices.requeueExpired('jobs', 1000)],
];

export const traits: Case[] = [
  ...FEATURES.map(([name, declared, use]) =>
    test(`accepts ${name} if declared, and refuses it as UNSUPPORTED if not`, async (t) => {
      const call = use(t.open(), t);
      await (declared(t.features) ? assert.doesNotReject(call) : failure(call, 'UNSUPPORTED'));
    }),
  ),

  test('becomes ready and healthy, and can say how the broker is set up', async (t) => {
    const notices = t.open();
    await notices.ready();
    const { ok, state } = notices.health();
    assert.deepEqual({ ok, state }, { ok: true, state: 'connected' });
    const findings = await notices.diagnose();
    assert.ok(findings.length > 0);
    for (const { check, level, detail } of findings) assert.ok(check && detail && ['ok', 'unknown', 'warning', 'error'].includes(level));
  }),
];
