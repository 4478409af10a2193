import { expect } from 'chai';
import fc from 'fast-check';
import { tickAfter } from '../../lib/schedules/timetable.js';
import { range } from '../support/instances.js';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
// Every zone's offset, and every change, falls on a quarter of an hour.
const STEP = 15 * MINUTE;
const seed = Number(process.env.SEED ?? 1);

/** Gives a moment's local time, written as if it were UTC. */
function clockIn(timeZone: string): (time: number) => number {
  const format = new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'medium' });
  return (time) => Date.parse(`${format.format(time).replace(' ', 'T')}Z`);
}

/** The start of each UTC day in the year on which the clocks change. */
function daysOfChange(clock: (time: number) => number, year: number): number[] {
  const changes = (from: number, days: number): boolean => clock(from + days * DAY) - clock(from) !== days * DAY;
  return range(19)
    .map((n) => Date.UTC(year, 0, 1 + 20 * n))
    .filter((from) => changes(from, 20))
    .flatMap((from) => range(20).map((n) => from + n * DAY))
    .filter((day) => changes(day, 1));
}

const some = (values: number[]) => fc.subarray(values, { minLength: 1, maxLength: 3 }).map((list) => ({ text: list.join(), list }));
const stepped = (size: number, step: number) => fc.constant({ text: `*/${step}`, list: range(size / step).map((n) => n * step) });
const patterns = fc.record({
  minutes: fc.oneof({ arbitrary: some([0, 15, 30, 45]), weight: 4 }, stepped(60, 15)),
  hours: fc.oneof({ arbitrary: some([0, 1, 2, 3, 14, 22, 23]), weight: 5 }, stepped(24, 1), stepped(24, 2)),
  weekdays: fc.oneof(stepped(7, 1), some([0, 5, 6])),
});

/** Watches the clock a quarter of an hour at a time, and applies the table in the docs. */
function expectedTicks({ minutes, hours, weekdays }, readings: { time: number; local: number }[]): number[] {
  const matches = (local: number): boolean => {
    const date = new Date(local);
    return (
      minutes.list.includes(date.getUTCMinutes()) && hours.list.includes(date.getUTCHours()) && weekdays.list.includes(date.getUTCDay())
    );
  };
  const hourly = hours.list.length === 24;
  let highest = readings[0]!.local;
  return readings.slice(1).flatMap(({ time, local }) => {
    const reached = range(Math.max(0, (local - highest) / STEP)).map((n) => local - n * STEP);
    highest = Math.max(highest, local);
    const byFrequency = (hourly || minutes.text.includes('/')) && matches(local);
    return byFrequency || (!hourly && reached.some(matches)) ? [time] : [];
  });
}

describe('cron patterns in time zones', () => {
  function check(timeZone: string, day: number, sampled): void {
    const clock = clockIn(timeZone);
    const [from, to] = [day - 6 * HOUR, day + 30 * HOUR];
    const readings = range((to - from) / STEP + 1).map((n) => ({ time: from + n * STEP, local: clock(from + n * STEP) }));
    for (const pattern of sampled) {
      const cron = `${pattern.minutes.text} ${pattern.hours.text} * * ${pattern.weekdays.text}`;
      const expected = expectedTicks(pattern, readings);
      // Latest first, so that no answer comes from the cache. A new schedule may start from any moment.
      for (const { time } of readings.filter((_, n) => n % 3 === 0).toReversed()) {
        const tick = tickAfter({ cron, timeZone }, time, 0)!;
        if ((tick <= to ? tick : undefined) !== expected.find((each) => each > time))
          expect.fail(`${cron} in ${timeZone} after ${new Date(time).toISOString()} gave ${new Date(tick).toISOString()}`);
      }
    }
  }

  it('fire as the docs say at the clock changes of every zone', () => {
    const changes = Intl.supportedValuesOf('timeZone').flatMap((zone) => daysOfChange(clockIn(zone), 2027).map((day) => ({ zone, day })));
    expect(changes.length).to.be.above(200);
    const numRuns = Number(process.env.RUNS ?? 2);
    for (const [n, { zone, day }] of changes.entries()) check(zone, day, fc.sample(patterns, { seed: 1000 * seed + n, numRuns }));
  });

  it('fire at the local time in every zone on an ordinary day', () => {
    for (const timeZone of Intl.supportedValuesOf('timeZone')) {
      const from = Date.UTC(2027, 6, 1);
      const tick = tickAfter({ cron: '30 9 * * *', timeZone }, from, 0)!;
      expect([clockIn(timeZone)(tick) % DAY, tick > from && tick <= from + DAY], timeZone).to.deep.equal([9.5 * HOUR, true]);
    }
  });

  it('make up for a whole day that a zone skipped', () => {
    check('Pacific/Apia', Date.UTC(2011, 11, 30), fc.sample(patterns, { seed, numRuns: 10 }));
  });
});
