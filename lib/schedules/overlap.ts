// The rules of `overlap: false`. The schedule's latest tick may always start. Any other message of it,
// such as a redriven tick or one from `runSchedule`, is an extra run, and waits for its turn.
import type { ScheduleEntry } from './definition.js';
import { dueTicks, tickId } from './ticks.js';

const hasOpenTick = ({ lastAt = 0, finishedAt = 0 }: ScheduleEntry): boolean => lastAt > finishedAt;

/** With a separate store, a tick can reach a worker before `lastAt` names it. */
function isOpenTick({ lastAt, finishedAt = 0, nextAt = Infinity, claimedUntil }: ScheduleEntry, scheduledAt: number): boolean {
  return scheduledAt > finishedAt && (scheduledAt === lastAt || (claimedUntil !== undefined && scheduledAt >= nextAt));
}

/** Since when ticks have had to be skipped, if they have. */
export function busySince(entry: ScheduleEntry): number | undefined {
  if (entry.definition.overlap) return undefined;
  return hasOpenTick(entry) ? entry.lastAt : entry.extraRun?.since;
}

/** Whether the run that makes it skip is gone. A message that was deleted unhandled never reports its end. */
export const hasLostRun = async (entry: ScheduleEntry, isQueueEmpty: () => Promise<boolean>): Promise<boolean> =>
  busySince(entry) !== undefined && isQueueEmpty();

/** The due ticks that become messages. Without overlap that is only the latest, and none while a run is open. */
export function ticksToSend(entry: ScheduleEntry, now: number, watchedSince: number): number[] {
  if (busySince(entry) !== undefined) return [];
  const due = dueTicks(entry, now, watchedSince);
  return entry.definition.overlap ? due : due.slice(-1);
}

/** One of a schedule's messages. */
export interface Run {
  schedule: string;
  id: string;
  scheduledAt: number;
  key?: string | undefined;
}

const needsTurn = (entry: ScheduleEntry, { schedule, id, scheduledAt }: Run): boolean =>
  !entry.definition.overlap && !(isOpenTick(entry, scheduledAt) && id === tickId(schedule, scheduledAt));

/** An extra run takes its turn even while a tick is open, or frequent ticks could keep it waiting for ever. */
export function withTurn(entry: ScheduleEntry, run: Run, now: number): ScheduleEntry | undefined {
  if (entry.extraRun || run.key !== undefined || !needsTurn(entry, run)) return undefined;
  return { ...entry, extraRun: { id: run.id, scheduledAt: run.scheduledAt, since: now } };
}

export function mayStart(entry: ScheduleEntry, run: Run, now: number): boolean {
  if (!needsTurn(entry, run)) return true;
  // Runs with a key are kept apart by lib/tracking/one-at-a-time.ts: one that waited here would hold up the tick behind it.
  // So it waits only for a run without that key.
  if (run.key !== undefined) return hasOpenTick(entry) ? entry.lastKey === run.key : !entry.extraRun;
  return entry.extraRun?.id === run.id && !hasOpenTick(entry) && (entry.claimedUntil ?? 0) <= now;
}

/** The entry once the message for `scheduledAt` has ended, if that changes it. */
export function afterRun(entry: ScheduleEntry, scheduledAt: number): ScheduleEntry | undefined {
  const tickEnded = !entry.definition.overlap && isOpenTick(entry, scheduledAt);
  const extraEnded = entry.extraRun?.scheduledAt === scheduledAt;
  if (!tickEnded && !extraEnded) return undefined;
  return { ...entry, ...(tickEnded && { finishedAt: scheduledAt }), ...(extraEnded && { extraRun: undefined }) };
}

/** The entry once none of its messages is left. */
export const withNoRuns = (entry: ScheduleEntry): ScheduleEntry => ({
  ...entry,
  finishedAt: hasOpenTick(entry) ? entry.lastAt : entry.finishedAt,
  extraRun: undefined,
});
