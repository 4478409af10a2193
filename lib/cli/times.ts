import { InvalidArgumentError } from 'commander';

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const AGE = /^(\d+)([smhd])$/;
// A time needs its zone, so that a command means the same on every machine.
const ISO = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

function millisecondsOf(text: string): number {
  const [, count, unit] = AGE.exec(text) ?? [];
  if (unit) return Date.now() - Number(count) * UNIT_MS[unit]!;
  const [, day] = ISO.exec(text) ?? [];
  // JavaScript would read 30 February as a day in March.
  return day && new Date(day).toJSON()?.startsWith(day) ? Date.parse(text) : Number.NaN;
}

/** Reads an option that is a time, or how long ago that was. */
export function pointInTime(text: string): Date {
  const time = new Date(millisecondsOf(text));
  if (!Number.isNaN(time.getTime())) return time;
  throw new InvalidArgumentError('It must be a date (2027-01-31), a time with its zone (2027-01-31T09:00Z), or an age (90s, 15m, 2h, 7d).');
}
