import type { Definition, ScheduleEntry } from './definition.js';
import { withNoRuns } from './overlap.js';
import { tickAfter } from './timetable.js';

// Two timings that never meet, such as odd and even seconds, would otherwise be compared through the whole of a long outage.
const MOST_STEPS = 1000;

/** The entry for a schedule that is new, or whose definition has changed. */
export function replaceDefinition(before: ScheduleEntry | undefined, definition: Definition, now: number): ScheduleEntry {
  // Ticks that could overlap did not report their end.
  const kept = before?.definition.overlap ? withNoRuns(before) : before;
  const nextAt = (before && keptTick(before, definition, now)) ?? firstTick(definition, now, before?.lastAt);
  return { ...kept, definition, nextAt, claimedUntil: nextAt === before?.nextAt ? before?.claimedUntil : undefined };
}

/** The next tick stands if the timing is the same. Otherwise the first tick that is due by both timings does. */
function keptTick({ definition: old, nextAt }: ScheduleEntry, definition: Definition, now: number): number | undefined {
  const { cron, everyMs, timeZone, startAt, endAt = Infinity } = definition;
  if (nextAt === undefined || nextAt > endAt) return undefined;
  const samePace = cron === undefined ? everyMs === old.everyMs : cron === old.cron && timeZone === old.timeZone;
  if (samePace && startAt === old.startAt) return nextAt;
  // Each timing in turn skips to the other's next tick. An interval with no start of its own counts from the tick that is due.
  let due: number | undefined = nextAt;
  for (let step = 0; step < MOST_STEPS && due !== undefined && due <= now; step++) {
    const tick = tickAfter(definition, due - 1, startAt ?? nextAt);
    if (tick === undefined || tick === due) return tick;
    due = tickAfter(old, tick - 1, nextAt);
  }
  return undefined;
}

function firstTick(definition: Definition, now: number, lastAt = 0): number | undefined {
  const { startAt = now, everyMs } = definition;
  // `startAt: new Date()` means now, though that moment has just passed.
  const justStarted = everyMs !== undefined && definition.startAt !== undefined && now - startAt < Math.min(everyMs, 1000);
  return tickAfter(definition, Math.max(justStarted ? startAt - 1 : now, lastAt), startAt);
}
