import type { Rate } from '../api/features.js';

// Attempts in the same one of this many parts of a window are counted together, at the time of the last.
const PARTS = 100;

/** When attempts started, by the store's clock, and how many. Earliest first. */
export type RateLog = [at: number, count: number][];

/**
 * How long an attempt counts. The extra allows for the time between our decision and the handler's first line,
 * so that the limit also holds as the handler measures it.
 */
export const windowMs = ({ perMs }: Rate): number => Math.ceil(perMs + Math.min(2 + perMs / 50, 50));

/** How much longer an attempt that started `at` counts. */
export const remainingMs = (at: number, rate: Rate, now: number): number => at + windowMs(rate) - now;

export const current = (log: RateLog, rate: Rate, now: number): RateLog => log.filter(([at]) => remainingMs(at, rate, now) > 0);

export const total = (log: RateLog): number => log.reduce((sum, [, count]) => sum + count, 0);

/** How long until the log counts no more than `most` attempts. */
export function untilAtMost(log: RateLog, most: number, rate: Rate, now: number): number {
  let [left, waitMs] = [total(log), 0];
  for (const [at, count] of log.toSorted((a, b) => a[0] - b[0])) {
    if (left <= most) break;
    left -= count;
    waitMs = remainingMs(at, rate, now);
  }
  return waitMs;
}

export function withAttempts(log: RateLog, rate: Rate, at: number, count: number): RateLog {
  if (count === 0) return log;
  const partOf = (time: number): number => Math.floor((time * PARTS) / rate.perMs);
  const together = log.filter(([time]) => partOf(time) === partOf(at));
  const merged: RateLog[number] = [Math.max(at, ...together.map(([time]) => time)), count + total(together)];
  return [...log.filter((group) => !together.includes(group)), merged].toSorted((a, b) => a[0] - b[0]);
}
