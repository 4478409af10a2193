import { HIGHEST_PRIORITY } from '../../pipe/index.js';
import { format } from '../terminal.js';

/**
 * BullMQ runs jobs with no priority first, then 1, 2 and so on. So none becomes our default of 0, and the others take the levels from
 * -1 down. This has the first BullMQ priority of each level.
 */
export type Levels = readonly number[];

const upTo = (count: number): number[] => Array.from({ length: count }, (_, index) => index + 1);

/** For priorities in ascending order. Levels that an `earlier` run gave stay as they are. */
export function levelsFor(priorities: readonly number[], earlier: Levels): Levels {
  if (earlier.length === 0) {
    // Each of 1 to 10 has its own number, and larger ones take the last levels, if those are free.
    const large = priorities.filter((priority) => priority > HIGHEST_PRIORITY);
    const room = HIGHEST_PRIORITY - large.length;
    if (room >= (priorities.findLast((priority) => priority <= HIGHEST_PRIORITY) ?? 0)) return [...upTo(room), ...large];
  }
  const fresh = priorities.filter((priority) => priority > (earlier.at(-1) ?? 0));
  const count = Math.min(HIGHEST_PRIORITY - earlier.length, fresh.length);
  return [...earlier, ...Array.from({ length: count }, (_, level) => fresh[Math.floor((level * fresh.length) / count)]!)];
}

/** One that comes before the first level joins it, since it must still run after the jobs that have none. */
export const priorityFor = (priority: number, levels: Levels): number =>
  priority === 0 || levels.length === 0 ? 0 : -Math.max(1, levels.filter((first) => first <= priority).length);

/** Whether 1 becomes -1, 2 becomes -2 and so on, for all of these. */
export const keepsNumbers = (priorities: readonly number[], levels: Levels): boolean =>
  priorities.every((priority) => priorityFor(priority, levels) === -priority);

export function describePriorities(priorities: readonly { from: number; to: number }[]): string[] {
  if (priorities.length === 0) return [];
  const lines = upTo(HIGHEST_PRIORITY).flatMap((level) => {
    const all = priorities.filter(({ to }) => to === -level).map(({ from }) => from);
    if (all.length <= 1) return all.map((from) => `${from} becomes ${-level}`);
    // A program that computes its priorities may have thousands.
    const names = all.length > 20 ? `${format(all.length)} priorities from ${all[0]} to ${all.at(-1)}` : all.join(', ');
    return `${names} share ${-level}`;
  });
  return ['no priority becomes 0', ...lines];
}
