import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { withConnections } from '../../lib/testing/overrides.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { failure, Gate, range, useInstances } from '../support/instances.js';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
// A Tuesday.
const START = Date.UTC(2030, 0, 1);

describe('schedules, on a simulated clock', () => {
  let clock;
  const open = useInstances();
  beforeEach(() => (clock = FakeTimers.install({ now: START, toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] })));
  afterEach(() => clock.uninstall());

  describe('patterns', () => {
    const firstOf = async (notices, cron: string, id = 'a', from = START + 1): Promise<Date> =>
      (await notices.schedule(id, { queue: 'jobs', cron, startAt: new Date(from) })).nextAt;

    for (const [cron, expected] of [
      ['0/5 * * * *', '2030-01-01T00:05:00'],
      ['6/23 * * * *', '2030-01-01T00:06:00'],
      ['0 0 0/8 * * ?', '2030-01-01T08:00:00'],
      ['0 0 1 FEB/3 *', '2030-02-01T00:00:00'],
      ['0 0 * * 5/2', '2030-01-04T00:00:00'],
      ['0 0 * * THU', '2030-01-03T00:00:00'],
      ['@yearly', '2031-01-01T00:00:00'],
      ['@monthly', '2030-02-01T00:00:00'],
      ['@weekly', '2030-01-06T00:00:00'],
      ['@weekends', '2030-01-05T00:00:00'],
      ['@weekdays', '2030-01-02T00:00:00'],
      ['@daily', '2030-01-02T00:00:00'],
      ['@hourly', '2030-01-01T01:00:00'],
      ['@minutely', '2030-01-01T00:01:00'],
      ['@secondly', '2030-01-01T00:00:01'],
    ] as const) {
      it(`take ${cron}, and list it as given`, async () => {
        const notices = open();
        expect((await firstOf(notices, cron)).toISOString()).to.equal(`${expected}.000Z`);
        expect((await notices.schedules())[0]!.cron).to.equal(cron);
      });
    }

    it('spread H over all of its range and no further, by the id alone', async () => {
      const [notices, other] = [open(), open()];
      for (const [cron, read, expected] of [
        ['H(10-14) 5 * * *', 'getUTCMinutes', [10, 11, 12, 13, 14]],
        ['H/4 5 * * *', 'getUTCMinutes', [0, 1, 2, 3]],
        ['H(20-40)/3 5 * * *', 'getUTCMinutes', [20, 21, 22]],
        ['H(57-99)/10 5 * * *', 'getUTCMinutes', [57, 58, 59]],
        ['0 5 H * *', 'getUTCDate', range(28).map((n) => n + 1)],
        ['0 5 * * H#3', 'getUTCDay', range(7)],
      ] as const) {
        const times = await Promise.all(range(200).map((n) => firstOf(notices, cron, `${cron} ${n}`)));
        expect(new Set(times.map((time) => time[read]())), cron).to.deep.equal(new Set<number>(expected));
        expect(await firstOf(other, cron, `${cron} 7`)).to.deep.equal(times[7]);
      }
    });

    it('refuse an H or a nickname that means nothing', async () => {
      for (const cron of [
        'H(9-3) * * * *',
        'H/0 * * * *',
        'H(70-80) * * * *',
        '5H * * * *',
        '@reboot',
        '61/5 * * * *',
        'H/90 * * * *',
        '0 H/48 * * *',
        '0 0 * * H/8',
      ])
        expect((await failure(firstOf(open(), cron), 'INVALID_ARGUMENT')).message).to.include(cron);
    });
  });

  describe('a tick that falls due during a deploy', () => {
    async function ticksAfter(before, change): Promise<number[]> {
      const pipe = new MemoryPipe();
      const old = open({ pipe });
      await old.schedule('a', { queue: 'jobs', ...before });
      await old.close();
      clock.jump(2 * HOUR + 10_000);
      const options = { queue: 'jobs', ...before, payload: 'new', ...change };
      const instances = [open({ pipe }), open({ pipe })];
      await Promise.all(instances.map((notices) => notices.schedule('a', options)));
      await clock.tickAsync(1000);
      const ticks = await instances[0]!.dequeue(options.queue, { count: 10 });
      for (const tick of ticks) expect(tick.payload()).to.equal('new');
      return ticks.map((tick) => (+tick.scheduledAt()! - START) / HOUR);
    }

    const changes = { payload: {}, queue: { queue: 'more' }, overlap: { overlap: false }, endAt: { endAt: new Date(START + DAY) } };
    for (const timing of [{ cron: '0 2 * * *' }, { everyMs: 2 * HOUR }])
      for (const [name, change] of Object.entries(changes))
        it(`fires once, with ${Object.keys(timing)[0]} and a new ${name}`, async () =>
          expect(await ticksAfter(timing, change)).to.deep.equal([2]));

    for (const [what, change, expected] of [
      ['fires if the new pattern has it too', { cron: '0 2,14 * * *' }, [2]],
      ['is dropped if the new pattern lacks it', { cron: '0 3 * * *' }, []],
      ['is dropped if it is past the new end', { endAt: new Date(START + HOUR) }, []],
      ["is dropped under missed: 'skip'", { missed: 'skip' }, []],
    ] as const)
      it(what, async () => expect(await ticksAfter({ cron: '0 2 * * *' }, change)).to.deep.equal(expected));

    for (const [what, before, change, expected] of [
      ['fires if the new pattern has it, but not an earlier one', { cron: '0 1,2 * * *' }, { cron: '0 2 * * *' }, [2]],
      ['fires under a shorter interval', { everyMs: 2 * HOUR }, { everyMs: HOUR }, [2]],
      ['fires under a longer interval', { everyMs: 2 * HOUR }, { everyMs: 3 * HOUR }, [2]],
      ['is dropped if the two patterns never meet', { cron: '0/2 * * * *' }, { cron: '1/2 0,1 * * *' }, []],
    ] as const)
      it(what, async () => expect(await ticksAfter(before, change)).to.deep.equal(expected));
  });

  describe('overlap: false', () => {
    for (const state of ['waiting', 'running', 'delayed']) {
      it(`counts nothing to skip ticks while the ones before are ${state}`, async () => {
        const calls = { stats: 0, activity: 0 };
        const pipe = withConnections(new MemoryPipe(), ({ admin, activity }) => ({
          admin: { ...admin!, stats: (queue) => (calls.stats++, admin!.stats(queue)) },
          activity: (queue) => (calls.activity++, activity!(queue)),
        }));
        const notices = open({ pipe });
        await Promise.all(range(50).map((n) => notices.schedule(`s${n}`, { queue: 'jobs', cron: '* * * * *', overlap: false })));
        await clock.tickAsync(MINUTE + 1000);
        const taken = state === 'waiting' ? [] : await notices.dequeue('jobs', { count: 50 });
        if (state === 'delayed') await Promise.all(taken.map((message) => message.postpone(HOUR)));
        await clock.tickAsync(3 * MINUTE);
        expect(calls.stats).to.equal(0);
        expect(calls.activity).to.be.at.most(3);
        for (const { lastAt } of await notices.schedules()) expect(+lastAt!).to.equal(START + MINUTE);
      });
    }

    it('goes on once the queue is empty, if a tick never reported its end', async () => {
      const pipe = new MemoryPipe();
      let flush;
      const notices = open({ pipe: withConnections(pipe, ({ admin }) => ((flush = () => admin!.flush('jobs')), {})) });
      await notices.schedule('a', { queue: 'jobs', everyMs: MINUTE, overlap: false });
      await clock.tickAsync(MINUTE + 1000);
      await flush();
      await clock.tickAsync(MINUTE);
      expect(await notices.length('jobs')).to.equal(1);
    });

    for (const key of [undefined, 'k']) {
      it(`runs each of many runs by hand alone, at its first attempt, ${key ? 'with' : 'without'} a key`, async () => {
        const notices = open();
        const runs: { id: string; attempt: number; beside: number }[] = [];
        let running = 0;
        await notices.schedule('a', { queue: 'jobs', everyMs: 100, overlap: false, key });
        const handle = async ({ id, attempt }) => {
          runs.push({ id, attempt, beside: running++ });
          await new Promise((resolve) => setTimeout(resolve, 450));
          running--;
        };
        const worker = notices.work('jobs', handle, { concurrency: 10 });
        await clock.tickAsync(100);
        const ids = await Promise.all(range(4).map(() => notices.runSchedule('a')));
        await clock.tickAsync(15_000);
        await Promise.all([worker.stop(), clock.tickAsync(1000)]);
        expect(runs.map(({ id }) => id)).to.include.members(ids);
        expect(ids).not.to.include(runs.at(-1)!.id);
        expect(runs.filter(({ attempt, beside }) => attempt !== 1 || beside > 0)).to.deep.equal([]);
      });
    }

    for (const before of [undefined, 'old']) {
      it(`keeps a run by hand waiting after a deploy ${before ? 'changed' : 'added'} the key`, async () => {
        const [notices, gate] = [open(), new Gate()];
        const options = { queue: 'jobs', everyMs: MINUTE, overlap: false };
        let runs = 0;
        await notices.schedule('a', { ...options, key: before });
        notices.work('jobs', () => (runs++, gate.opened), { concurrency: 2 });
        await clock.tickAsync(MINUTE + 1000);
        await notices.schedule('a', { ...options, key: 'new' });
        await notices.runSchedule('a');
        await clock.tickAsync(3000);
        const whileRunning = runs;
        gate.open();
        await clock.tickAsync(3000);
        expect([whileRunning, runs]).to.deep.equal([1, 2]);
      });
    }

    it('goes on after a flush took a run that waited for its turn', async () => {
      const [notices, gate] = [open(), new Gate()];
      let runs = 0;
      await notices.schedule('a', { queue: 'jobs', everyMs: MINUTE, overlap: false });
      notices.work('jobs', () => (runs++, gate.opened), { concurrency: 2 });
      await clock.tickAsync(MINUTE + 1000);
      await notices.runSchedule('a');
      await clock.tickAsync(1500);
      await notices.flushQueue('jobs');
      await notices.queue('jobs', 'keeps the queue from being empty', { delayMs: DAY });
      gate.open();
      await clock.tickAsync(MINUTE);
      expect(runs).to.equal(2);
    });
  });
});
