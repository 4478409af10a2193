import assert from 'node:assert/strict';
import type { FindOptions, Message, Notices } from '../../index.js';
import { sleep } from '../../pipe/index.js';
import { test, testIf, type Case } from '../fixture.js';
import { assertSameItems, eventually, failure, range } from '../waiting.js';

const HOUR_MS = 3_600_000;

/** The ids on all pages. */
async function idsOf(notices: Notices, options: FindOptions = {}, queue = 'jobs'): Promise<string[]> {
  const ids: string[] = [];
  for (let cursor: string | undefined; ;) {
    const page = await notices.find(queue, { ...options, cursor });
    assert.ok(page.records.length <= (options.limit ?? 100), 'A page is over its limit');
    ids.push(...page.records.map(({ id }) => id));
    if (!(cursor = page.cursor)) return ids;
  }
}

export const finding: Case[] = [
  test('lists tracked messages newest first, a page at a time, and gives the last page no cursor', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 'not tracked');
    const ids = await notices.queueMany('jobs', range(6), { tags: ['a'] });
    ids.push(...(await notices.queueMany('jobs', range(3), { track: true })));
    await t.take(notices, 'jobs', 4, { autoAck: true });
    for (const limit of [1, 4, 9, 100]) assert.deepEqual(await idsOf(notices, { limit }), ids.toReversed());
    assert.equal((await notices.find('jobs', { limit: 9 })).cursor, undefined);
    assert.deepEqual(await notices.find('other'), { records: [] });
  }),

  test('finds each state, also when a delay has ended or a dead letter was redriven', async (t) => {
    const notices = t.open();
    const send = (id: string, delayMs = 0): Promise<string> => notices.queue('jobs', 1, { id, delayMs });
    const next = (id: string): Promise<Message> => send(id).then(() => t.takeOne(notices, 'jobs'));
    await (await next('done')).ack();
    await (await next('dead')).reject('no');
    await next('running');
    await Promise.all([send('delayed', HOUR_MS), send('due', 1), send('waiting'), send('cancelled'), notices.cancel('jobs', 'cancelled')]);
    await eventually(async () => assertSameItems(await idsOf(notices, { state: 'waiting' }), ['waiting', 'due']));
    for (const state of ['delayed', 'running', 'done', 'dead', 'cancelled'] as const)
      assert.deepEqual(await idsOf(notices, { state }), [state]);
    if (!t.features.deadLetters) return;
    await t.dead(notices, 'jobs', 1);
    await notices.redrive('jobs');
    assert.deepEqual(await idsOf(notices, { state: 'dead' }), []);
    assertSameItems(await idsOf(notices, { state: 'waiting', limit: 1 }), ['waiting', 'due', 'dead']);
  }),

  test('finds by tag and time, alone and together, with any text as a tag or an id', async (t) => {
    const notices = t.open();
    const odd = ['a', 'a:', '1:a', 'é "x" \\', '%_*', 'ü'.repeat(64)];
    for (const tag of odd) await notices.queue('jobs', 1, { id: tag, tags: [tag, 'all', tag] });
    for (const tag of odd) assert.deepEqual(await idsOf(notices, { tag }), [tag]);
    assert.deepEqual(await idsOf(notices, { tag: 'all', limit: 2 }), odd.toReversed());
    const [newest] = (await notices.find('jobs', { limit: 1 })).records;
    const expected = { id: odd[5], state: 'waiting', key: undefined, tags: [odd[5], 'all'], attempt: 0, finishedAt: undefined };
    assert.deepEqual(newest, { ...expected, createdAt: newest!.createdAt });

    await sleep(3);
    const later = await notices.queue('jobs', 1, { tags: ['all'] });
    const { createdAt } = (await notices.status('jobs', later))!;
    assert.deepEqual(await idsOf(notices, { since: createdAt }), [later]);
    assert.deepEqual(await idsOf(notices, { tag: 'all', until: createdAt, limit: 4 }), odd.toReversed());
    await notices.cancel('jobs', 'a');
    assert.deepEqual(await idsOf(notices, { tag: 'all', state: 'cancelled', limit: 1 }), ['a']);
  }),

  testIf('keys', 'finds by key', async (t) => {
    const [notices, queue] = [t.open(), t.keyedQueue];
    const id = await notices.queue(queue, 1, { key: 'a', tags: ['x'] });
    await notices.queue(queue, 2, { key: 'ab', tags: ['x'] });
    await t.take(notices, queue, 2, { autoAck: true });
    for (const options of [{ key: 'a' }, { key: 'a', tag: 'x' }]) assert.deepEqual(await idsOf(notices, options, queue), [id]);
  }),

  test('no longer lists a message after its keepMs, and lists the next one with its id once', async (t) => {
    const notices = t.open();
    await notices.queue('jobs', 1, { id: 'x', tags: ['old'], track: { keepMs: 0 } });
    await t.takeOne(notices, 'jobs', { autoAck: true });
    await eventually(async () => assert.deepEqual([await idsOf(notices), await notices.status('jobs', 'x')], [[], undefined]));
    await notices.queue('jobs', 2, { id: 'x', tags: ['new'] });
    assert.deepEqual([await idsOf(notices), await idsOf(notices, { tag: 'old' })], [['x'], []]);
    assert.equal((await notices.status('jobs', 'x'))!.payload, 2);
  }),

  test("gives children their parent's tags beside their own, and a link to it that outlasts it", async (t) => {
    const notices = t.open();
    notices.work('parts', () => {});
    notices.work('jobs', (message) =>
      message.gather('all', [
        { queue: 'parts', payload: 1, tags: ['own'] },
        { queue: 'parts', payload: 2 },
      ]),
    );
    const id = await notices.queue('jobs', 1, { tags: ['acme'] });
    await notices.result('jobs', id);
    await t.assertCounts(notices, 'jobs', {});
    const { records } = await notices.find('parts', { tag: 'acme' });
    const statuses = await Promise.all(records.map((child) => notices.status('parts', child.id)));
    assertSameItems(
      statuses.map((status) => [status!.payload, status!.tags, status!.parent]),
      [
        [1, ['acme', 'own'], { queue: 'jobs', id }],
        [2, ['acme'], { queue: 'jobs', id }],
      ],
    );
  }),

  test("tracks a schedule's ticks from when they are sent, and filters schedules", async (t) => {
    const notices = t.open();
    await notices.schedule('acme:sync', {
      queue: 'jobs',
      everyMs: HOUR_MS,
      startAt: new Date(Date.now() + 100),
      payload: new Date(1),
      tags: ['acme'],
    });
    await notices.schedule('acme:mail', { queue: 'mail', everyMs: HOUR_MS, track: true });
    await notices.schedule('globex', { queue: 'mail', everyMs: HOUR_MS });
    await notices.runSchedule('acme:sync');
    await eventually(async () => assert.equal((await idsOf(notices, { tag: 'acme' })).length, 2));
    notices.work('jobs', (message) => message.payload());
    for (const id of await idsOf(notices, { tag: 'acme' })) {
      assert.deepEqual(await notices.result('jobs', id), new Date(1));
      assert.deepEqual((await notices.status('jobs', id))!.payload, new Date(1));
    }
    const listed = async (filter: object): Promise<unknown> => (await notices.schedules(filter)).map(({ id, payload }) => [id, payload]);
    assert.deepEqual(await listed({ prefix: 'acme:' }), [
      ['acme:mail', null],
      ['acme:sync', new Date(1)],
    ]);
    assert.deepEqual(await listed({ queue: 'mail', prefix: 'a' }), [['acme:mail', null]]);
  }),

  test("gives a debounced message its last call's tags and payload", async (t) => {
    const notices = t.open();
    const debounce = { id: 'doc', ms: HOUR_MS };
    const id = await notices.queue('jobs', 1, { debounce });
    for (const tag of ['first', 'last']) await notices.queue('jobs', tag, { debounce, tags: [tag] });
    assert.deepEqual([await idsOf(notices, { tag: 'first' }), await idsOf(notices, { tag: 'last' })], [[], [id]]);
    assert.equal((await notices.status('jobs', id))!.payload, 'last');
  }),

  test('refuses bad tags and filters by name', async (t) => {
    const notices = t.open();
    for (const tags of ['a', '', null, [1], [''], ['x'.repeat(129)], range(9).map(String)])
      assert.match((await failure(notices.queue('jobs', 1, { tags } as never), 'INVALID_ARGUMENT')).message, /tag/);
    await failure(notices.queue('jobs', 1, { tags: ['a'], track: false }), 'INVALID_ARGUMENT');
    for (const options of [{ state: 'failed' }, { key: undefined }, { tag: undefined }, { since: 5 }, { limit: 1001 }, { cursor: 'x' }]) {
      const { message } = await failure(notices.find('jobs', options as never), 'INVALID_ARGUMENT');
      assert.ok(message.includes(Object.keys(options)[0]!), message);
    }
    await t.assertHolds(notices, 'jobs', []);
  }),
];
