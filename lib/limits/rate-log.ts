import type { Rate } from '../api/features.js';

// A longer log is halved by counting neighbours together, at the later time of the two.
const MOST_GROUPS = 128;

/** The attempts that still count against a rate: how many, and until when by the store's clock. Earliest first. */
export type RateLog = [until: number, count: number][];

/**
 * How long an attempt counts. The extra allows for the time between our decision and the handler's first line,
 * so that the limit also holds as the handler measures it.
 */
export const windowMs = ({ perMs }: Rate): number => Math.ceil(perMs + Math.min(2 + perMs / 50, 50));

export const current = (log: RateLog, now: number): RateLog => log.filter(([until]) => until > now);

export const total = (log: RateLog): number => log.reduce((sum, [, count]) => sum + count, 0);

export function withAttempts(log: RateLog, until: number, count: number): RateLog {
  if (count === 0) return log;
  const longer = [...log, [until, count] as RateLog[number]].toSorted((a, b) => a[0] - b[0]);
  if (longer.length <= MOST_GROUPS) return longer;
  const halved: RateLog = [];
  for (let index = 0; index < longer.length; index += 2) {
    const pair = longer.slice(index, index + 2);
    halved.push([pair.at(-1)![0], total(pair)]);
  }
  return halved;
}
