import QuickLRU from 'quick-lru';

const DAY_MS = 86_400_000;

/** A zone's offsets from UTC, in milliseconds, on each side of the moment `at`. They are equal if its clocks do not change. */
export interface ClockChange {
  at: number;
  before: number;
  after: number;
}

// A formatter is slow to make.
const formatters = new QuickLRU<string, Intl.DateTimeFormat>({ maxSize: 500 });

function offsetAt(timeZone: string, time: number): number {
  let formatter = formatters.get(timeZone);
  if (!formatter) formatters.set(timeZone, (formatter = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' })));
  // It ends in `GMT-03:30`, or in `GMT` alone.
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(formatter.format(time)) ?? [];
  return (sign === '-' ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

/** The change within a day of `time`. No zone has two so close together. */
export function clockChangeNear(timeZone: string, time: number): ClockChange {
  let [earlier, later] = [time - DAY_MS, time + DAY_MS];
  const [before, after] = [offsetAt(timeZone, earlier), offsetAt(timeZone, later)];
  if (before === after) return { at: time, before, after };
  while (later - earlier > 1) {
    const middle = Math.floor((earlier + later) / 2);
    if (offsetAt(timeZone, middle) === before) earlier = middle;
    else later = middle;
  }
  return { at: later, before, after };
}
