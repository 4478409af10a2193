import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { useInstances } from '../support/instances.js';

const [MINUTE, HOUR] = [60_000, 3_600_000];

// Each has the moment of the change, and the ticks of the day before, that day and the day after, in minutes from it.
const CHANGES = [
  ['America/New_York', 'skipped', '30 2 * * *', '2027-03-14T07:00Z', [-1410, 0, 1410]],
  ['America/New_York', 'repeated', '30 1 * * *', '2027-11-07T06:00Z', [-1470, -30, 1470]],
  ['Europe/Berlin', 'skipped', '30 2 * * *', '2027-03-28T01:00Z', [-1410, 0, 1410]],
  ['Europe/Berlin', 'repeated', '0 2 * * *', '2027-10-31T01:00Z', [-1500, -60, 1440]],
  ['Australia/Lord_Howe', 'skipped', '15 2 * * *', '2027-10-02T15:30Z', [-1425, 0, 1425]],
  ['Australia/Lord_Howe', 'repeated', '45 1 * * *', '2027-04-03T15:00Z', [-1455, -15, 1455]],
  ['America/Santiago', 'skipped', '0 0 * * *', '2027-09-05T04:00Z', [-1440, 0, 1380]],
  ['America/Santiago', 'repeated', '30 23 * * *', '2027-04-04T03:00Z', [-1470, -30, 1470]],
  ['America/Nuuk', 'skipped', '30 23 * * *', '2027-03-28T01:00Z', [-1410, 0, 1410]],
  ['America/New_York', 'skipped, in a list', '30 2,14 * * *', '2027-03-14T07:00Z', [-1410, -690, 0, 690, 1410]],
  ['America/New_York', 'repeated, in a list', '30 1,14 * * *', '2027-11-07T06:00Z', [-1470, -690, -30, 810, 1470]],
] as const;

describe('a daily schedule at a clock change', () => {
  let clock;
  const open = useInstances();
  afterEach(() => clock.uninstall());

  for (const [timeZone, kind, cron, moment, expected] of CHANGES) {
    describe(`${timeZone}, at a time that is ${kind}`, () => {
      const changeAt = Date.parse(moment);
      const options = { queue: 'reports', cron, timeZone };
      const runTo = (ms: number) => clock.tickAsync(changeAt + ms - clock.now);
      const ticksOf = async (notices) =>
        (await notices.dequeue('reports', { count: 10 })).map((message) => (message.scheduledAt() - changeAt) / MINUTE);
      beforeEach(
        () => (clock = FakeTimers.install({ now: changeAt - 26 * HOUR, toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] })),
      );

      it('fires once that day, though it is replaced again and again around the change', async () => {
        const notices = open();
        await notices.schedule('daily', options);
        for (let minutes = -70; minutes <= 70; minutes += 10) {
          await runTo(minutes * MINUTE + 1000);
          await notices.schedule('daily', { ...options, payload: minutes });
        }
        await runTo(25 * HOUR);
        expect(await ticksOf(notices)).to.deep.equal(expected);
      });

      it('fires once that day when it is caught up just after the change', async () => {
        const pipe = new MemoryPipe();
        const first = open({ pipe });
        await first.schedule('daily', { ...options, missed: 'all' });
        await first.close();
        clock.jump(26 * HOUR + 5 * MINUTE);
        const notices = open({ pipe });
        await notices.schedule('daily', { ...options, missed: 'all' });
        await runTo(25 * HOUR);
        expect(await ticksOf(notices)).to.deep.equal(expected);
      });
    });
  }
});
