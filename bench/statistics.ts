export function quantile(values: readonly number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * share;
  return sorted[Math.floor(at)]! + (sorted[Math.ceil(at)]! - sorted[Math.floor(at)]!) * (at % 1);
}

export const median = (values: readonly number[]): number => quantile(values, 0.5);

/** How many messages fill `seconds`, going by a run of `count` that took `took`. */
export const countFor = (seconds: number, count: number, took: number, least: number, most: number): number =>
  Math.round(Math.min(most, Math.max(least, (count * seconds) / took)));
