import assert from 'node:assert/strict';
import type { Message } from '../../index.js';
import { test, type Case } from '../fixture.js';
import { eventually, failure, Log, range } from '../waiting.js';

const HOUR_MS = 3_600_000;

export const status: Case[] = [
  test('has the payload, unless that is over 64 KiB, and when it is due and was started', async (t) => {
    const notices = t.open();
    const id = await notices.queue('later', { at: new Date(0) }, { tags: ['a'], delayMs: HOUR_MS });
    const { createdAt, dueAt, ...status } = (await notices.status('later', id))!;
    const unset = { key: undefined, progress: undefined, result: undefined, error: undefined, startedAt: undefined, finishedAt: undefined };
    const set = { id, state: 'delayed', attempt: 0, tags: ['a'], payload: { at: new Date(0) }, failures: [], cancelling: false };
    assert.deepEqual(status, { ...unset, ...set, parent: undefined, waitingFor: undefined });
    assert.ok(Math.abs(dueAt!.getTime() - createdAt.getTime() - HOUR_MS) < 10_000, 'dueAt is not an hour later');

    const large = await notices.queue('jobs', 'x'.repeat(65_536), { track: true });
    await t.takeOne(notices, 'jobs');
    await notices.cancel('jobs', large);
    const { payload, startedAt, cancelling } = (await notices.status('jobs', large))!;
    assert.deepEqual([payload, startedAt instanceof Date, cancelling], [undefined, true, true]);
  }),

  test('keeps the last 20 failed attempts after a success, each with the step that threw', async (t) => {
    const notices = t.open();
    const handler = async (message: Message): Promise<void> => {
      const fail = (): unknown => message.attempt < 23 && Promise.reject(new RangeError(`try ${message.attempt}`));
      await message.step('first', () => 1);
      await (message.attempt % 2 === 0 ? message.step('charge', fail) : fail());
    };
    notices.work('jobs', handler, { attempts: 23, backoffMs: 0 });
    const id = await notices.queue('jobs', 1, { track: true });
    await notices.result('jobs', id);
    const { failures, error } = (await notices.status('jobs', id))!;
    assert.deepEqual(
      failures.map((each) => [each.attempt, each.error.name, each.error.message, each.step, each.at instanceof Date]),
      range(20).map((n) => [n + 3, 'RangeError', `try ${n + 3}`, n % 2 === 1 ? 'charge' : undefined, true]),
    );
    assert.equal(error, undefined);
  }),

  test('counts an attempt whose worker died as failed', async (t) => {
    const [notices, doomed] = [t.open(), t.openKillable()];
    const id = await notices.queue('jobs', 1, { track: true });
    await t.takeOne(doomed.notices, 'jobs', { leaseMs: 1000 });
    await doomed.kill();
    await t.takeOne(notices, 'jobs', { autoAck: true });
    const { failures } = (await notices.status('jobs', id))!;
    assert.deepEqual(
      failures.map(({ attempt, error }) => [attempt, error.code]),
      [[1, 'LEASE_LOST']],
    );
  }),

  test("shows each step's state while a flow runs, waits and after it has ended", async (t) => {
    const [notices, gate, undone] = [t.open(), t.gate(), new Log()];
    const handler = async (message: Message): Promise<void> => {
      await message.step('reserve', () => 7, { undo: undone.add });
      await message.sleep('rest', 1);
      await message.step('slow', () => gate.opened);
      await message.waitForEvent('approval', { timeoutMs: HOUR_MS });
      await message.step('charge', () => Promise.reject(new Error('declined')));
    };
    notices.work('jobs', handler, { attempts: 1 });
    const id = await notices.queue('jobs', 1, { track: true });
    const shows = (expected: string): Promise<void> =>
      eventually(async () =>
        assert.equal((await notices.steps('jobs', id)).map(({ name, state }) => `${name} ${state}`).join(', '), expected),
      );
    await shows('reserve done, rest done, slow running');
    gate.open();
    await shows('reserve done, rest done, slow done, approval waiting');
    await eventually(async () => {
      const { waitingFor, dueAt } = (await notices.status('jobs', id))!;
      assert.deepEqual([waitingFor, dueAt instanceof Date], [{ kind: 'event', name: 'approval' }, true]);
    });
    await notices.sendEvent('jobs', id, 'approval', true);
    await failure(notices.result('jobs', id), 'FAILED');
    await shows('reserve undone, rest done, slow done, approval done, charge failed');
    assert.equal((await notices.steps('jobs', id)).at(-1)!.error!.message, 'declined');
  }),

  test('names the step that timed out, and has the error of an undo that failed', async (t) => {
    const [notices, gate] = [t.open(), t.gate()];
    const handler = async (message: Message): Promise<void> => {
      await message.step('reserve', () => 1, { undo: () => Promise.reject(new Error('no refund')) });
      await message.step('hang', () => gate.opened);
    };
    t.errorsOf(notices);
    notices.work('jobs', handler, { attempts: 1, timeoutMs: 1500 });
    const id = await notices.queue('jobs', 1, { track: true });
    await failure(notices.result('jobs', id), 'FAILED');
    const [reserve, hang] = await notices.steps('jobs', id);
    assert.deepEqual([reserve!.state, reserve!.error?.message], ['done', 'no refund']);
    assert.deepEqual([hang?.name, hang?.state, hang?.error?.code], ['hang', 'failed', 'TIMED_OUT']);
  }),

  test("counts a gather's children by state, and pages and filters them, after the parent is done", async (t) => {
    const notices = t.open();
    notices.work('parts', (message) => (message.payload() === 0 ? message.reject('no') : undefined), { concurrency: 5 });
    notices.work('jobs', (message) =>
      message
        .gather(
          'all',
          range(5).map((payload) => ({ queue: 'parts', payload })),
        )
        .catch(() => {}),
    );
    const id = await notices.queue('jobs', 1, { track: true });
    await notices.result('jobs', id);
    const gather = async (options: object): Promise<{ counts: object; children: { index: number }[] }> =>
      (await notices.steps('jobs', id, options))[0] as never;
    const counts = { delayed: 0, waiting: 0, running: 0, done: 4, dead: 1, cancelled: 0 };
    await eventually(async () => assert.deepEqual((await gather({})).counts, counts));
    const indexes = async (options: object): Promise<number[]> => (await gather(options)).children.map(({ index }) => index);
    assert.deepEqual([await indexes({ state: 'dead' }), await indexes({ state: 'done', offset: 1, limit: 2 })], [[0], [2, 3]]);
  }),
];
