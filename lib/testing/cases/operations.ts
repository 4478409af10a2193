import assert from 'node:assert/strict';
import type { Notices } from '../../index.js';
import { newId, sleep, type Pipe } from '../../pipe/index.js';
import { payloadsOf, test, testIf, type Case, type TestFixture } from '../fixture.js';
import { withConnections } from '../overrides.js';
import { assertSameItems, eventually, failure, Log, range } from '../waiting.js';

const HOUR_MS = 3_600_000;

/** Makes a dead letter of each text, with the text as its payload and its error. */
async function killAll(t: TestFixture, notices: Notices, errors: readonly string[]): Promise<void> {
  await notices.queueMany('jobs', errors);
  for (const message of await t.take(notices, 'jobs', errors.length)) await message.reject(message.payload() as string);
  await t.dead(notices, 'jobs', errors.length);
}

async function figures(notices: Notices): Promise<unknown[]> {
  const { finished, failed, oldestWaitingMs } = await notices.activity('jobs');
  return [finished, failed, oldestWaitingMs];
}

/** Gives every message the same id, as another program or a shovel may. */
const withOneId = (pipe: Pipe, id = newId()): Pipe =>
  withConnections(pipe, (connection) => ({
    send: (batch, request) =>
      connection.send(
        batch.map((message) => Object.assign(message, { id })),
        request,
      ),
  }));

export const operations: Case[] = [
  testIf(
    'peekState',
    'lists delayed messages soonest first with their due times, and running ones, each under its own state',
    async (t) => {
      const notices = t.open();
      await notices.queueMany('jobs', ['done', 'held', 'also held', 'waits']);
      await (await t.take(notices, 'jobs', 3))[0]!.ack();
      for (const hours of [3, 1, 2]) await notices.queue('jobs', hours, { delayMs: hours * HOUR_MS });
      const other = t.open();
      const delayed = await other.peek('jobs', { state: 'delayed' });
      assert.deepEqual(payloadsOf(delayed), [1, 2, 3]);
      assert.deepEqual(
        delayed.map((message) => Math.round((message.dueAt()!.getTime() - Date.now()) / 600_000)),
        [6, 12, 18],
      );
      assert.deepEqual(payloadsOf(await other.peek('jobs', { state: 'delayed', offset: 1, limit: 1 })), [2]);
      const running = await other.peek('jobs', { state: 'running' });
      assert.deepEqual(
        running.map((message) => [message.payload(), message.attempt, message.dueAt()]),
        [
          ['held', 1, undefined],
          ['also held', 1, undefined],
        ],
      );
      assert.deepEqual(payloadsOf(await other.peek('jobs', { state: 'running', offset: 1 })), ['also held']);
      assert.deepEqual(payloadsOf(await other.peek('jobs', { state: 'waiting' })), ['waits']);
      await t.assertCounts(notices, 'jobs', { waiting: 1, processing: 2, delayed: 3 });
    },
  ),

  testIf('peekState', 'lists neither a message that is due as delayed, nor one whose lease has lapsed as running', async (t) => {
    const [notices, { notices: doomed, kill }] = [t.open(), t.openKillable()];
    await notices.queue('jobs', 'lapses');
    await t.takeOne(doomed, 'jobs', { leaseMs: 1000 });
    await kill();
    await notices.queue('jobs', 'due', { delayMs: 20 });
    await t.assertCounts(notices, 'jobs', { waiting: 2 });
    assert.deepEqual([await notices.peek('jobs', { state: 'delayed' }), await notices.peek('jobs', { state: 'running' })], [[], []]);
  }),

  testIf('deadLetters', 'ends a page at maxBytes, whatever its limit', async (t) => {
    const notices = t.open();
    await killAll(
      t,
      notices,
      range(5).map(() => 'x'.repeat(1000)),
    );
    assert.equal((await notices.deadLetters('jobs', { limit: 100, maxBytes: 1500 })).length, t.features.encodes ? 2 : 5);
  }),

  test('refuses an unknown state or option, and ids together with a group', async (t) => {
    const notices = t.open();
    await failure(notices.peek('jobs', { state: 'dead' as never }), 'INVALID_ARGUMENT');
    await failure(notices.deadLetters('jobs', { state: 'delayed' } as never), 'INVALID_ARGUMENT');
    await failure(notices.deadLetterGroups('jobs', { offset: 1 } as never), 'INVALID_ARGUMENT');
    await failure(notices.steps('jobs', 'id', { cursor: 1 } as never), 'INVALID_ARGUMENT');
    await failure(notices.redrive('jobs', { ids: ['a'], group: 'b' }), 'INVALID_ARGUMENT');
  }),

  testIf(['activity', 'exactStats'], 'totals what finished and failed in every process, and counts no postponement', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    assert.deepEqual(await figures(notices), [0, 0, 0]);
    await notices.queueMany('jobs', range(7));
    const [retried, rejected, postponed, ...acknowledged] = await t.take(notices, 'jobs', 6);
    await t.takeOne(other, 'jobs', { autoAck: true });
    await Promise.all([retried!.requeue(), rejected!.reject(), postponed!.postpone(HOUR_MS), ...acknowledged.map((each) => each.ack())]);
    await (await t.takeOne(other, 'jobs')).postpone(HOUR_MS);
    assert.deepEqual(await figures(t.open()), [4, 2, 0]);
    await notices.flushQueue('jobs');
    assert.equal((await notices.activity('jobs')).finished, 4);
    await notices.deleteQueue('jobs');
    assert.deepEqual(await figures(notices), [0, 0, 0]);
  }),

  testIf(['activity', 'exactStats'], 'gives the age of the oldest waiting message', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 'old');
    await sleep(300);
    await notices.queue('jobs', 'new');
    const { oldestWaitingMs } = await notices.activity('jobs');
    assert.ok(oldestWaitingMs! >= 250 && oldestWaitingMs! < 60_000, `The age is ${oldestWaitingMs}`);
  }),

  test('gives each figure of an idle queue as 0 or unknown, and names nothing that blocks it', async (t) => {
    const notices = t.open();
    const { finished = 0, failed = 0, oldestWaitingMs = 0 } = await notices.activity('jobs');
    assert.deepEqual([finished, failed, oldestWaitingMs, await notices.blockers('jobs')], [0, 0, 0, []]);
  }),

  testIf('store', 'names a pause and a spent rate as what blocks a queue', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    await notices.configureQueue('jobs', { rate: { max: 2, perMs: HOUR_MS } });
    await notices.queueMany('jobs', range(3));
    assert.deepEqual(await other.blockers('jobs'), []);
    await t.take(notices, 'jobs', 2, { autoAck: true });
    await notices.pauseQueue('jobs');
    const [paused, rate] = await other.blockers('jobs');
    assert.deepEqual(paused, { reason: 'paused', until: undefined });
    assert.ok(rate?.reason === 'rate');
    assert.deepEqual([rate.max, Math.round((rate.until.getTime() - Date.now()) / 600_000)], [2, 6]);
  }),

  testIf(['store', 'admin'], 'names the concurrency while it is used up, and not for an idle worker', async (t) => {
    const [notices, gate, started] = [t.open(), t.gate(), new Log()];
    await notices.configureQueue('jobs', { concurrency: 1 });
    await notices.queueMany('jobs', range(5));
    t.open().work('jobs', (message) => (started.handler(message), gate.opened));
    await started.first();
    await eventually(async () => assert.deepEqual(await notices.blockers('jobs'), [{ reason: 'concurrency', max: 1, running: 1 }]));
    gate.open();
    await started.reach(5);
    await eventually(async () => assert.deepEqual(await notices.blockers('jobs'), []));
  }),

  testIf('store', "gives a waiting message's steps, and its children with their states", async (t) => {
    const notices = t.open();
    notices.work('parts', () => {});
    notices.work('jobs', async (message) => {
      await message.step('charge', () => ({ amount: 5 }));
      await message.sleep('pause', 0);
      await message.gather('ship', [
        { queue: 'parts', payload: 1 },
        { queue: 'unworked', payload: 2 },
      ]);
    });
    const id = await notices.queue('jobs', 1);
    await eventually(async () => {
      const [step, pause, gather] = await notices.steps('jobs', id);
      assert.deepEqual([step, pause?.kind], [{ kind: 'step', name: 'charge', state: 'done', value: { amount: 5 } }, 'sleep']);
      assert.ok(gather?.kind === 'gather');
      assert.deepEqual(
        gather.children.map(({ queue, state }) => `${queue} ${state}`),
        ['parts done', 'unworked waiting'],
      );
    });
    const cut = (await notices.steps('jobs', id, { limit: 1 }))[2];
    assert.ok(cut?.kind === 'gather');
    assert.deepEqual([cut.count, cut.children.length, await notices.steps('jobs', 'unknown')], [2, 1, []]);
  }),

  testIf('deadLetters', 'groups dead letters by error, whatever ids they name, and redrives or purges one group alone', async (t) => {
    const notices = t.open();
    const orders = ['No order 7', 'No order 404', `No order ${newId()}`];
    await killAll(t, notices, ['HTTP 503', orders[0]!, 'HTTP 404', orders[1]!, 'HTTP 503', orders[2]!]);
    const { groups, complete } = await notices.deadLetterGroups('jobs');
    assert.deepEqual([groups.map(({ count }) => count), groups[1]!.error.message, complete], [[3, 2, 1], 'HTTP 503', true]);
    const some = await notices.deadLetterGroups('jobs', { limit: 5 });
    assert.deepEqual([some.groups.reduce((sum, { count }) => sum + count, 0), some.complete], [5, false]);

    const other = t.open();
    assert.equal(await other.redrive('jobs', { group: 'unknown' }), 0);
    assert.equal(await other.redrive('jobs', { group: groups[0]!.group }), 3);
    assert.equal(await other.purgeDeadLetters('jobs', { group: groups[1]!.group, limit: 1 }), 1);
    await t.assertHolds(notices, 'jobs', orders);
    assertSameItems(payloadsOf(await t.dead(notices, 'jobs', 2)), ['HTTP 503', 'HTTP 404']);
  }),

  testIf('deadLetters', 'spares the dead letters that died at or after diedBefore', async (t) => {
    const notices = t.open();
    await killAll(t, notices, ['old', 'older']);
    await sleep(20);
    await notices.queue('jobs', 'new');
    await (await t.takeOne(notices, 'jobs')).reject('new');
    const diedBefore = (await t.dead(notices, 'jobs', 3))[2]!.diedAt();
    assert.equal(await notices.purgeDeadLetters('jobs', { diedBefore }), 2);
    assert.deepEqual(payloadsOf(await t.dead(notices, 'jobs', 1)), ['new']);
  }),

  testIf('channels', "gives a subscriber with the raw option each broadcast's body", async (t) => {
    const [notices, bodies] = [t.open(), new Log()];
    await notices.subscribe('news', (_error, _payload, { stored }) => bodies.add(new TextDecoder().decode(stored!.bytes())), { raw: true });
    await notices.publish('news', { id: 7 });
    assert.equal(await bodies.first(), '{"id":7}');
  }),

  testIf('deadLetters', 'removes just the chosen one of several dead letters that were sent with one id', async (t) => {
    const [notices, sender] = [t.open(), t.open({ pipe: withOneId(t.pipe) })];
    for (const text of ['first', 'second', 'third', 'twin', 'twin']) {
      await sender.queue('jobs', text);
      await (await t.takeOne(notices, 'jobs')).reject('Broken');
    }
    const letters = await t.dead(notices, 'jobs', 5);
    const refsOf = (text: string): string[] => letters.filter((letter) => letter.payload() === text).map(({ ref }) => ref);
    assert.equal(await notices.purgeDeadLetters('jobs', { ids: refsOf('third') }), 1);
    assert.equal(await notices.purgeDeadLetters('jobs', { ids: refsOf('third') }), 0);
    assert.equal(await notices.purgeDeadLetters('jobs', { ids: refsOf('twin') }), 2);
    assert.equal(await notices.redrive('jobs', { ids: refsOf('second') }), 1);
    await t.assertHolds(notices, 'jobs', ['second']);
    assert.deepEqual(payloadsOf(await t.dead(notices, 'jobs', 1)), ['first']);
  }),
];
