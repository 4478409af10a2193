import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { withConsumers } from '../../lib/testing/overrides.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { errorsOf, Gate, range, useInstances } from '../support/instances.js';
import { sleep } from '../support/simulated-time.js';

const [HOUR, DAY] = [3_600_000, 86_400_000];

for (const alsoFaked of [[], ['performance']] as const) {
  describe(`schedules and limits under fake timers that ${alsoFaked.length > 0 ? 'replace' : 'leave'} performance.now`, () => {
    let clock;
    const open = useInstances();
    beforeEach(
      () => (clock = FakeTimers.install({ now: Date.UTC(2030, 0), toFake: ['setTimeout', 'clearTimeout', 'Date', ...alsoFaked] })),
    );
    afterEach(() => clock.uninstall());

    it('fires each tick as time is advanced', async () => {
      const notices = open();
      await notices.schedule('hourly', { queue: 'jobs', cron: '0 * * * *' });
      await clock.tickAsync(HOUR - 100);
      expect(await notices.length('jobs')).to.equal(0);
      await clock.tickAsync(2 * HOUR + 200);
      const ticks = await notices.dequeue('jobs', { count: 10 });
      expect(ticks.map((message) => message.scheduledAt()!.getUTCHours())).to.deep.equal([1, 2, 3]);
    });

    it('starts what the rate allows in each window, and ends a timed pause', async () => {
      const notices = open();
      let count = 0;
      await notices.configureQueue('jobs', { rate: { max: 2, perMs: 60_000 } });
      await notices.pauseQueue('jobs', { forMs: HOUR });
      await notices.queueMany('jobs', range(5));
      notices.work('jobs', () => void count++);
      const counts: number[] = [];
      for (const ms of [HOUR - 1000, 2000, 58_000, 2000, 61_000]) counts.push((await clock.tickAsync(ms), count));
      expect(counts).to.deep.equal([0, 2, 2, 4, 5]);
    });

    it('counts a tracked message from when it starts, however long its record took', async () => {
      const pipe = new MemoryPipe();
      const starts: number[] = [];
      const notices = open({ pipe });
      await notices.configureQueue('jobs', { rate: { max: 1, perMs: 1000 } });
      await notices.queueMany('jobs', range(2), { track: true });
      let slowWrites = 1;
      const slowAtFirst = withConsumers(pipe, (consumer) => ({
        async settle(dispositions, request) {
          const outcomes = await consumer.settle(dispositions, request);
          const writesRecord = dispositions.some(({ commit }) => commit?.writes.some(({ key }) => key.startsWith('record:')));
          if (writesRecord && slowWrites-- > 0) await sleep(400);
          return outcomes;
        },
      }));
      const startedAt = Date.now();
      open({ pipe: slowAtFirst }).work('jobs', () => void starts.push(Date.now()));
      await clock.tickAsync(3000);
      expect(starts[0]! - startedAt).to.be.at.least(400);
      expect(starts[1]! - starts[0]!).to.be.at.least(1000);
    });

    it('leaves no timer after close', async () => {
      const notices = open();
      await notices.configureQueue('jobs', { rate: { max: 1, perMs: HOUR }, concurrency: 2 });
      await notices.pauseQueue('paused', { forMs: HOUR });
      await notices.schedule('poll', { queue: 'jobs', everyMs: 1000 });
      notices.work(['paused', 'jobs'], () => {});
      await clock.tickAsync(3500);
      await Promise.all([notices.dequeue('jobs'), notices.dequeue('paused')]);
      await notices.close();
      expect(clock.countTimers()).to.equal(0);
    });

    it('keeps schedules, limits and pauses in a snapshot', async () => {
      const [pipe, copy] = [new MemoryPipe(), new MemoryPipe()];
      const [first, second] = [open({ pipe }), open({ pipe: copy })];
      const described = await first.schedule('poll', { queue: 'polls', everyMs: 1000 });
      await first.configureQueue('jobs', { concurrency: 2 });
      await first.pauseQueue('jobs');
      let ticks = 0;
      second.work('polls', () => void ticks++);
      await clock.tickAsync(100);
      copy.recover(JSON.parse(JSON.stringify(pipe.getState())));
      expect(await second.schedules()).to.deep.equal([described]);
      expect(await second.queueSettings('jobs')).to.deep.equal({ concurrency: 2, paused: true });
      await clock.tickAsync(2000);
      expect(ticks).to.equal(2);
    });

    it('keeps nothing of removed schedules, ended pauses and deleted queues', async () => {
      const pipe = new MemoryPipe();
      const notices = open({ pipe });
      for (const n of range(3)) {
        await notices.configureQueue(`gone-${n}`, { rate: { max: 5, perMs: 1000 }, keyRate: { max: 5, perMs: 1000 }, concurrency: 2 });
        await Promise.all(['a', 'b'].map((id) => notices.schedule(`gone-${id}${n}`, { queue: `gone-${n}`, everyMs: 100, key: 'k' })));
        await notices.pauseQueue(`gone-paused-${n}`, { forMs: 100 });
        const worker = notices.work(`gone-${n}`, () => {});
        await clock.tickAsync(250);
        await worker.stop();
        await notices.unschedule(`gone-a${n}`);
        await notices.deleteQueue(`gone-${n}`);
      }
      expect(JSON.stringify(pipe.getState())).to.include('gone-');
      await clock.tickAsync(DAY + 1000);
      expect(JSON.stringify(pipe.getState())).not.to.include('gone-');
      expect(clock.countTimers()).to.equal(0);
    });

    it('says once that a schedule is held up by a tick that does not end', async () => {
      const notices = open();
      const [errors, gate] = [errorsOf(notices), new Gate()];
      await notices.schedule('poll', { queue: 'jobs', everyMs: HOUR / 4, overlap: false });
      notices.work('jobs', () => gate.opened, { timeoutMs: DAY, leaseMs: DAY });
      await clock.tickAsync(3 * HOUR);
      gate.open();
      expect(errors.items.map(({ message }) => message.split(',')[0])).to.deep.equal(['Schedule "poll" is skipping ticks']);
    });

    it("fires a tick that a short freeze made late, even with missed: 'skip'", async () => {
      const notices = open();
      await notices.schedule('hourly', { queue: 'jobs', cron: '0 * * * *', missed: 'skip' });
      await clock.tickAsync(HOUR - 1000);
      clock.jump(5000);
      await clock.tickAsync(100);
      expect(await notices.length('jobs')).to.equal(1);
    });
  });
}
