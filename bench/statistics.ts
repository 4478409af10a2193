export function quantile(values: readonly number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * share;
  return sorted[Math.floor(at)]! + (sorted[Math.ceil(at)]! - sorted[Math.floor(at)]!) * (at % 1);
}

export const median = (values: readonly number[]): number => quantile(values, 0.5);

/** How many messages fill `seconds`, going by a run of `count` that took `took`. */
export const countFor = (seconds: number, count: number, took: number, least: number, most: number): number =>
  Math.round(Math.min(most, Math.max(least, (count * seconds) / took)));

/** Half the range of the values, as a share of their median. */
export const spreadOf = (values: readonly number[]): number => (Math.max(...values) - Math.min(...values)) / 2 / median(values) || 0;

/** With fewer runs than this, chance alone too often puts all of one side below the other. */
export const LEAST_RUNS_TO_JUDGE = 4;

/**
 * Whether `now` is worse than `before` beyond the noise: its median is over 5% worse, and it loses nine in ten of all pairings
 * of runs. By chance the second happens under twice in a hundred, as in the Mann-Whitney test.
 */
export function isWorse(now: readonly number[], before: readonly number[], moreIsBetter: boolean): boolean {
  if (Math.min(now.length, before.length) < LEAST_RUNS_TO_JUDGE) return false;
  const [low, high] = moreIsBetter ? [now, before] : [before, now];
  const lost = low.flatMap((value) => high.filter((other) => value < other)).length;
  return median(low) < median(high) * 0.95 && lost >= 0.9 * now.length * before.length;
}
