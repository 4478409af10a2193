import { HIGHEST_PRIORITY } from '../../pipe/index.js';

/**
 * BullMQ runs jobs with no priority first, then 1, 2 and so on. So none becomes our default of 0, and the others take the levels from
 * -1 down. The result has the first BullMQ priority of each level. Levels that an `earlier` run gave stay as they are.
 */
export function levelsFor(priorities: Iterable<number>, earlier: readonly number[]): number[] {
  const fresh = [...priorities].filter((priority) => priority > (earlier.at(-1) ?? 0)).toSorted((a, b) => a - b);
  const count = Math.min(HIGHEST_PRIORITY - earlier.length, fresh.length);
  return [...earlier, ...Array.from({ length: count }, (_, level) => fresh[Math.floor((level * fresh.length) / count)]!)];
}

export const priorityFor = (priority: number, levels: readonly number[]): number => 0 - levels.filter((first) => first <= priority).length;
