import assert from 'node:assert/strict';
import type { Message, Schedule } from '../../index.js';
import { sleep } from '../../pipe/index.js';
import { test, type Case } from '../fixture.js';
import { failure, Log, range } from '../waiting.js';

const timeOf = (message: Message): number => message.scheduledAt()!.getTime();

export const schedules: Case[] = [
  test('fires each tick of an interval with no drift, however many instances declare it', async (t) => {
    const ticks = new Log<Message>();
    const options = { queue: 'jobs', everyMs: 100, payload: { at: new Date(5) }, headers: { a: 1 }, missed: 'all' } as const;
    const described = await Promise.all(range(3).map(() => t.open().schedule('poll', options)));
    t.open().work('jobs', ticks.add);
    const all = await ticks.reach(8);
    const first = Math.min(...described.map(({ nextAt }) => nextAt!.getTime()));
    for (const message of all)
      assert.deepEqual([(timeOf(message) - first) % 100, message.payload(), message.headers], [0, { at: new Date(5) }, { a: 1 }]);
    assert.equal(new Set(all.map(timeOf)).size, new Set(all.map(({ id }) => id)).size);
    if (t.features.ownStore)
      assert.deepEqual(
        all.slice(0, 8).map(timeOf),
        range(8).map((n) => first + 100 * n),
      );
  }),

  test('describes, replaces, moves and removes schedules, and the same definition changes nothing', async (t) => {
    const [notices, other] = [t.open(), t.open()];
    const hourly = await notices.schedule('b', { queue: 'jobs', everyMs: 3_600_000 });
    await sleep(5);
    assert.deepEqual(await other.schedule('b', { queue: 'jobs', everyMs: 3_600_000 }), hourly);
    await notices.schedule('a', { queue: 'jobs', everyMs: 60_000 });
    const yearly = await other.schedule('a', { queue: 'more', cron: '0 2 1 7 *', timeZone: 'Europe/Berlin' });
    assert.match(yearly.nextAt!.toISOString(), /-07-01T00:00:00.000Z$/);
    assert.deepEqual(await notices.schedules(), [yearly, hourly]);
    assert.deepEqual([await other.unschedule('b'), await other.unschedule('b'), await notices.schedules()], [true, false, [yearly]]);
  }),

  ...(['once', 'skip', 'all'] as const).map((missed) =>
    test(`follows missed: '${missed}' after a time with nobody to fire it`, async (t) => {
      const declarer = t.open();
      const startAt = new Date(Date.now() + 2000);
      await declarer.schedule('poll', { queue: 'jobs', everyMs: 50, startAt, endAt: new Date(+startAt + 200), missed });
      await declarer.close();
      await sleep(+startAt + 300 - Date.now());
      const [notices, ticks] = [t.open(), new Log<Message>()];
      notices.work('jobs', ticks.add);
      const expected = { once: [200], skip: [], all: [0, 50, 100, 150, 200] }[missed];
      while ((await notices.schedules())[0]!.nextAt) await sleep(20);
      await notices.queue('jobs', 'last');
      const all = await ticks.reach(expected.length + 1);
      assert.deepEqual(
        all
          .filter((message) => message.scheduledAt())
          .map((message) => timeOf(message) - +startAt)
          .toSorted((a, b) => a - b),
        expected,
      );
    }),
  ),

  test('skips ticks while the one before is unfinished, and goes on after a dead one', async (t) => {
    const notices = t.open();
    const [ticks, gate] = [new Log<Message>(), t.gate()];
    await notices.schedule('poll', { queue: 'jobs', everyMs: 50, overlap: false });
    notices.work('jobs', (message) => (ticks.add(message), gate.opened.then(() => assert.fail('broken'))), { concurrency: 5, attempts: 1 });
    await ticks.first();
    await sleep(300);
    assert.equal(ticks.items.length, 1);
    gate.open();
    await ticks.reach(3);
  }),

  ...(['a redriven tick', 'a run by hand'] as const).map((kind) =>
    test(`keeps ${kind} and the schedule's own ticks apart under overlap: false`, async (t) => {
      const notices = t.open();
      const [events, dead, tickGate, extraGate] = [new Log<string>(), new Log<unknown>(), t.gate(), t.gate()];
      let firstId: string | undefined;
      notices.on('dead', dead.add);
      await notices.schedule('poll', { queue: 'jobs', everyMs: 50, overlap: false });
      const handle = async (message: Message): Promise<void> => {
        if (firstId === undefined) {
          firstId = message.id;
          return message.reject('broken');
        }
        const isExtra = message.id === (await extraId);
        events.add(isExtra ? 'extra' : 'tick');
        await (isExtra ? extraGate : tickGate).opened;
        events.add('end');
      };
      let extraId: Promise<string> | undefined;
      notices.work('jobs', handle, { concurrency: 5 });
      await Promise.all([events.first(), dead.first()]);
      extraId = kind === 'a run by hand' ? notices.runSchedule('poll') : notices.redrive('jobs').then(() => firstId!);
      await extraId;
      await sleep(300);
      assert.deepEqual(events.items, ['tick']);
      tickGate.open();
      while (!events.items.includes('extra')) await events.reach(events.items.length + 1);
      await sleep(300);
      assert.equal(events.items.at(-1), 'extra');
      extraGate.open();
      const all = await events.reach(events.items.length + 3);
      assert.deepEqual(
        all.map((event) => event === 'end'),
        all.map((_, n) => n % 2 === 1),
      );
    }),
  ),

  test('keeps the next time through a change that leaves the timing alone', async (t) => {
    const notices = t.open();
    const options = { queue: 'jobs', everyMs: 3_600_000 };
    const { nextAt } = await notices.schedule('poll', options);
    await sleep(5);
    for (const change of [{ payload: 2 }, { overlap: false }, { queue: 'more' }])
      assert.deepEqual((await t.open().schedule('poll', { ...options, ...change })).nextAt, nextAt);
  }),

  test('leaves one schedule when instances give one id to different queues at once', async (t) => {
    const queues = ['jobs', 'more', 'others'];
    const startAt = new Date(Date.now() + 1500);
    const instances = queues.map(() => t.open());
    const ticks = new Log<string>();
    await Promise.all(instances.map((notices) => notices.ready()));
    await Promise.all(queues.map((queue, n) => instances[n]!.schedule('poll', { queue, everyMs: 100, startAt })));
    const [{ queue }] = (await instances[0]!.schedules()) as [Schedule];
    const declaredAt = Date.now();
    for (const each of queues) instances[0]!.work(each, (message) => timeOf(message) > declaredAt && ticks.add(each));
    assert.deepEqual(new Set(await ticks.reach(6)), new Set([queue]));
  }),

  test('runs a schedule once by hand, and leaves its next time alone', async (t) => {
    const notices = t.open();
    const described = await notices.schedule('poll', { queue: 'jobs', everyMs: 3_600_000, payload: 7 });
    const id = await notices.runSchedule('poll');
    const message = await t.takeOne(notices, 'jobs');
    assert.deepEqual([message.id, message.payload(), await notices.schedules()], [id, 7, [described]]);
    await failure(notices.runSchedule('unknown'), 'NOT_FOUND');
  }),

  test('refuses a bad schedule at the call, with its cause', async (t) => {
    const notices = t.open();
    for (const [bad, cause] of [
      [{ cron: '* * *' }, /five fields/],
      [{ cron: '61 * * * *' }, /not valid/],
      [{ cron: '0 0 30 2 *' }, /never matches/],
      [{ cron: '* * * * *', timeZone: 'Mars/Olympus' }, /timeZone/],
      [{ cron: '* * * * *', everyMs: 5 }, /either/],
      [{ everyMs: 0 }, /everyMs/],
      [{ everyMs: 1e18 }, /everyMs/],
    ] as const)
      assert.match((await failure(notices.schedule('x', { queue: 'jobs', ...bad } as never), 'INVALID_ARGUMENT')).message, cause);
    if (t.features.encodes) await failure(notices.schedule('x', { queue: 'jobs', everyMs: 5, payload: () => {} }), 'INVALID_PAYLOAD');
    assert.deepEqual(await notices.schedules(), []);
  }),
];
