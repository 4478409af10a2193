// An index of a queue's schedules by their next time, so that finding the due ones does not read them all.
import type { Draft, Known } from '../store/draft.js';
import type { Store, Update } from '../store/store.js';
import { scheduleKey, type ScheduleEntry } from './definition.js';
import { hasLostRun, ticksToSend, withNoRuns } from './overlap.js';

const PREFIX = 'tick:';
const TIME_DIGITS = 16;
const MOST_COUNTED = 1000;
// Only this many due schedules are read. Each further one counts as one tick.
const MOST_READ = 20;

const indexKey = (at: number, id: string): string => `${PREFIX}${String(Math.ceil(at)).padStart(TIME_DIGITS, '0')}:${id}`;

/** Every change to a schedule's times goes through here. It also indexes an entry that an earlier release wrote. */
export function updateSchedule(
  store: Store,
  queue: string,
  id: string,
  change: (entry: ScheduleEntry | undefined) => Update<ScheduleEntry> | undefined,
  guess?: Known<ScheduleEntry>,
): Promise<Known<ScheduleEntry>> {
  const withIndex = (found: ScheduleEntry | undefined): Update<ScheduleEntry> | undefined => {
    const update = change(found) ?? (found?.indexedAt === found?.nextAt ? undefined : { value: found });
    if (!update) return undefined;
    const [before, after] = [found?.indexedAt, update.value?.nextAt];
    const more = (draft: Draft): void => {
      update.more?.(draft);
      if (before === after) return;
      if (before !== undefined) draft.set(indexKey(before, id), { value: undefined });
      if (after !== undefined) draft.mark(indexKey(after, id), Infinity);
    };
    return { ...update, value: update.value && { ...update.value, indexedAt: after }, more };
  };
  return store.update(queue, scheduleKey(id), withIndex, guess);
}

/** The ids of the schedules whose time has come, earliest first. */
export async function dueSchedules(store: Store, queue: string, limit: number): Promise<string[]> {
  const ids: string[] = [];
  // Mostly none is due, which a short page shows.
  for await (const page of store.range(queue, { prefix: PREFIX, limit: Math.min(limit, 100) })) {
    for (const { key } of page) {
      if (Number(key.slice(PREFIX.length, PREFIX.length + TIME_DIGITS)) > store.clock.now()) return ids;
      if (ids.push(key.slice(PREFIX.length + TIME_DIGITS + 1)) === limit) return ids;
    }
  }
  return ids;
}

/** How many messages the queue's schedules would send if a worker started now. */
export async function countDueTicks(store: Store, queue: string, isQueueEmpty: () => Promise<boolean>): Promise<number> {
  const ids = await dueSchedules(store, queue, MOST_COUNTED);
  let isEmpty: Promise<boolean> | undefined;
  const count = async (id: string): Promise<number> => {
    const { value: entry } = await store.get<ScheduleEntry>(queue, scheduleKey(id));
    if (!entry) return 0;
    const isLost = await hasLostRun(entry, () => (isEmpty ??= isQueueEmpty()));
    const now = store.clock.now();
    return ticksToSend(isLost ? withNoRuns(entry) : entry, now, now).length;
  };
  const counts = await Promise.all(ids.slice(0, MOST_READ).map(count));
  return counts.reduce((sum, each) => sum + each, ids.length - counts.length);
}
