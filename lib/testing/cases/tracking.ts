import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { sleep } from '../../pipe/index.js';
import { test, testIf, type Case } from '../fixture.js';
import { aborted, eventually, failure, Log, range } from '../waiting.js';

const track = true;
const HOUR_MS = 3_600_000;

export const tracking: Case[] = [
  test('follows a message from waiting to its result, from another instance', async (t) => {
    const [sender, observer] = [t.open(), t.open()];
    const gate = t.gate();
    const id = await sender.queue('jobs', 2, { track, headers: { a: 1 } });
    const seen: unknown[] = [];
    const result = observer.result('jobs', id);
    const handler = async (message: Message<number>): Promise<unknown> => {
      for (const n of range(100)) void message.progress(n);
      await gate.opened;
      return { twice: message.payload() * 2, at: new Date(5), headers: message.headers };
    };
    for await (const { state, progress } of observer.watch('jobs', id)) {
      if (seen.at(-1) !== state) seen.push(state);
      if (state === 'waiting') t.open().work('jobs', handler);
      if (progress === 99) gate.open();
    }
    const expected = { twice: 4, at: new Date(5), headers: { a: 1 } };
    assert.deepEqual([seen, await result, await sender.result('jobs', id)], [['waiting', 'running', 'done'], expected, expected]);
    const { createdAt, startedAt, finishedAt, ...status } = (await sender.status('jobs', id))!;
    const unset = { key: undefined, error: undefined, dueAt: undefined, parent: undefined, waitingFor: undefined };
    const empty = { ...unset, tags: [], failures: [], cancelling: false };
    assert.deepEqual(status, { ...empty, id, state: 'done', attempt: 1, payload: 2, progress: 99, result: expected });
    assert.ok(finishedAt! >= createdAt && startedAt instanceof Date, 'Its times are wrong');
  }),

  test('knows nothing of an untracked message, or of one past its keepMs', async (t) => {
    const notices = t.open();
    const [plain, brief] = [await notices.queue('jobs', 1), await notices.queue('jobs', 2, { track: { keepMs: 1 } })];
    assert.equal(await notices.status('jobs', plain), undefined);
    await failure(notices.result('jobs', plain), 'NOT_FOUND');
    await failure(notices.result('jobs', brief, { timeoutMs: 20 }), 'TIMED_OUT');
    notices.work('jobs', () => {});
    await eventually(async () => assert.equal(await notices.status('jobs', brief), undefined));
  }),

  testIf('deadLetters', "rejects with the handler's error, and waits again after a redrive", async (t) => {
    const notices = t.open();
    const id = await notices.queue('jobs', 1, { track });
    const broken = notices.work('jobs', () => Promise.reject(new RangeError('no card')), { attempts: 2, backoffMs: 10 });
    const { cause } = await failure(notices.result('jobs', id), 'FAILED');
    assert.deepEqual([(cause as Error).name, (cause as Error).message], ['RangeError', 'no card']);
    await broken.stop();
    await t.dead(notices, 'jobs', 1);
    await notices.redrive('jobs');
    assert.equal((await notices.status('jobs', id))!.state, 'waiting');
    notices.work('jobs', () => 'mended');
    assert.equal(await notices.result('jobs', id), 'mended');
  }),

  testIf('encodes', 'does not run a handler again for a result that cannot be encoded', async (t) => {
    const notices = t.open();
    const runs = new Log();
    const id = await notices.queue('jobs', 1, { track });
    notices.work('jobs', () => (runs.add(1), () => {}));
    await failure(notices.result('jobs', id), 'INVALID_PAYLOAD');
    await t.assertCounts(notices, 'jobs', {});
    assert.deepEqual([(await notices.status('jobs', id))!.state, runs.items], ['done', [1]]);
  }),

  test('never starts a cancelled message, waiting or delayed', async (t) => {
    const notices = t.open();
    const handled = new Log();
    const ids = [await notices.queue('jobs', 1, { track }), await notices.queue('jobs', 2, { track, delayMs: HOUR_MS })];
    for (const id of ids) assert.deepEqual([await notices.cancel('jobs', id), await notices.cancel('jobs', id)], [true, false]);
    await failure(notices.result('jobs', ids[0]!), 'CANCELLED');
    await notices.queue('jobs', 'last');
    notices.work('jobs', handled.handler);
    await handled.first();
    await t.assertCounts(notices, 'jobs', {});
    assert.deepEqual(handled.items, ['last']);
  }),

  test('aborts a running message that is cancelled, does not retry it, and keeps a result that it returns all the same', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    const started = new Log();
    const [throws, returns] = await notices.queueMany('jobs', ['throws', 'returns'], { track });
    const handler = async (message: Message): Promise<string> => {
      started.add(1);
      await aborted(message.signal);
      if (message.payload() === 'throws') throw message.signal.reason;
      return 'finished';
    };
    notices.work('jobs', handler, { concurrency: 2, backoffMs: 0 });
    await started.reach(2);
    assert.deepEqual([await other.cancel('jobs', throws!), await other.cancel('jobs', returns!)], [true, true]);
    await failure(other.result('jobs', throws!), 'CANCELLED');
    assert.equal(await other.result('jobs', returns!), 'finished');
    await t.assertCounts(notices, 'jobs', {});
    assert.equal(started.items.length, 2);
  }),

  test('runs a rescheduled message once, at its new time', async (t) => {
    const notices = t.open();
    const ran = new Log<[unknown, number, number]>();
    const [sooner, later] = [
      await notices.queue('jobs', 'sooner', { track, delayMs: HOUR_MS }),
      await notices.queue('jobs', 'later', { track }),
    ];
    const startedAt = performance.now();
    assert.deepEqual(
      [await notices.reschedule('jobs', sooner, { delayMs: 0 }), await notices.reschedule('jobs', later, { delayMs: 400 })],
      [true, true],
    );
    notices.work('jobs', (message) => ran.add([message.payload(), message.attempt, performance.now() - startedAt]));
    await Promise.all([notices.result('jobs', sooner), notices.result('jobs', later)]);
    await t.assertCounts(notices, 'jobs', {});
    assert.deepEqual(
      ran.items.map(([, attempt]) => attempt),
      [1, 1],
    );
    assert.ok(ran.items.find(([name]) => name === 'later')![2] >= 390);
    assert.equal(await notices.reschedule('jobs', later, { delayMs: 0 }), false);
  }),

  testIf('admin', 'leaves no waiter hanging after an expiry, a flush or a deletion', async (t) => {
    const notices = t.open();
    for (const empty of [notices.flushQueue, notices.deleteQueue]) {
      const result = failure(notices.result('jobs', await notices.queue('jobs', 1, { track })), 'CANCELLED');
      await empty('jobs');
      await result;
    }
    const id = await notices.queue('more', 1, { track, ttlMs: 1 });
    await sleep(20);
    notices.work('more', () => {});
    assert.match((await failure(notices.result('more', id), 'FAILED')).message, /expired/);
  }),
];
