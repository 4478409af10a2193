import type { JobSchedulerJson } from 'bullmq';
import type { ScheduleOptions } from '../../index.js';
import { nthTick } from '../../intake/index.js';
import { reasonOf } from '../../pipe/index.js';
import { quoted } from '../terminal.js';
import { schedulerIds } from './listing.js';
import { priorityFor, type Levels } from './priorities.js';
import { isOwnFault, readEach, sourceOf, type Run } from './run.js';
import { callFor, type ScheduleCall } from './schedule-call.js';
import type { SourceQueue } from './source.js';

export interface Scheduler {
  id: string;
  /** Left out for a legacy repeatable job, and for what cannot be read. */
  settings?: JobSchedulerJson;
  error?: unknown;
}

/** For each scheduler, the time from which its ticks are our schedule's to fire; `undefined` if it stays in BullMQ. */
export type Handovers = Map<string, number | undefined>;

/** What the store remembers of a scheduler. */
interface Remembered {
  startAt: number;
  done: boolean;
  call: ScheduleCall;
}

// A pattern's limit becomes an end time, which is found by going through its ticks.
const LARGEST_LIMIT = 100_000;
// No zone moves its clocks by more than this for the summer.
const CLOCK_CHANGE_MS = 2 * 3_600_000;

export async function readSchedulers(from: SourceQueue): Promise<Scheduler[]> {
  const ids = await schedulerIds(from);
  // Not getJobSchedulers, which deletes entries that have no settings.
  const results = await readEach(
    from,
    ids.map((id) => from.queue.getJobScheduler(id)),
  );
  return results.flatMap((result, index): Scheduler[] => {
    const id = ids[index]!;
    if (result.status === 'rejected') return [reasonOf(result.reason).startsWith('Legacy') ? { id } : { id, error: result.reason }];
    // Only job schedulers count their runs.
    return result.value ? [result.value.iterationCount ? { id, settings: result.value } : { id }] : [];
  });
}

/** The schedule that fires what is left from `startAt` on, or `undefined` if nothing is. */
function scheduleFor(run: Run, id: string, settings: JobSchedulerJson, startAt: number, priority: number): ScheduleOptions | undefined {
  const { name, pattern, every, tz, next, endDate, limit, iterationCount, template } = settings;
  // The count of runs includes the pending one.
  const left = limit === undefined ? Infinity : limit - iterationCount! + (startAt > next! ? 0 : 1);
  if (left <= 0 || (endDate ?? Infinity) < startAt) return undefined;
  const options: ScheduleOptions = {
    queue: run.tally.queue,
    ...(pattern ? { cron: pattern, timeZone: tz ?? run.timeZone } : { everyMs: every! }),
    startAt: new Date(startAt),
    endAt: endDate ? new Date(endDate) : undefined,
    payload: JSON.stringify(template?.data === undefined ? {} : template.data),
    headers: { name },
    priority,
  };
  const limited = left <= (pattern ? LARGEST_LIMIT : Number.MAX_SAFE_INTEGER);
  if (!limited && limit !== undefined) run.tally.notes.push(`Scheduler ${quoted(id)} loses its limit, which is too far off.`);
  const last = nthTick(id, options, Math.max(Date.now(), startAt - 1), limited ? left : 1);
  return limited && last !== undefined ? { ...options, endAt: new Date(last) } : options;
}

/** Just after the clocks change, our tick for the same time of day can be earlier than BullMQ's, and so before the schedule's start. */
function followsClockChange({ pattern, tz, next }: JobSchedulerJson, timeZone: string | undefined): boolean {
  if (!pattern) return false;
  try {
    const format = Intl.DateTimeFormat('en', { timeZone: tz ?? timeZone, timeZoneName: 'longOffset' });
    const offsetAt = (time: number): string | undefined => format.formatToParts(time).find(({ type }) => type === 'timeZoneName')?.value;
    return offsetAt(next! - CLOCK_CHANGE_MS) !== offsetAt(next!);
  } catch {
    // The schedule refuses such a zone, and says why.
    return false;
  }
}

/** A scheduler's id is its queue's own, and a schedule's is the namespace's. */
async function idFor({ notices, tally }: Run, wanted: string): Promise<{ id: string; exists: boolean }> {
  const queueOf = async (id: string): Promise<string | undefined> =>
    (await notices.schedules({ prefix: id })).find((schedule) => schedule.id === id)?.queue;
  const owner = await queueOf(wanted);
  if (owner === undefined || owner === tally.queue) return { id: wanted, exists: owner !== undefined };
  const id = `${tally.queue}:${wanted}`;
  tally.notes.push(`Scheduler ${quoted(wanted)} is the schedule ${quoted(id)}, since another queue has that id.`);
  return { id, exists: (await queueOf(id)) !== undefined };
}

async function copyScheduler(run: Run, key: string, settings: JobSchedulerJson, levels: Levels): Promise<number> {
  const { notices, intake, tally } = run;
  const source = sourceOf(run, 'scheduler', key);
  const [earlier, { id, exists }] = await Promise.all([intake.recall<Remembered>(source), idFor(run, key)]);
  const next = settings.next!;
  // A tick that is due, or may not be one of ours, is copied as the job that it is, and the schedule starts after it.
  const afterNext = next + (settings.every ?? 1);
  let startAt = next > Date.now() && !followsClockChange(settings, run.timeZone) ? next : afterNext;
  if (earlier?.done || exists) {
    tally.alreadyCopied++;
    if (earlier) tally.schedules.push(earlier.call);
    else tally.notes.push(`The schedule ${quoted(id)} exists already, and is left as it is.`);
    // That run may have ended just after it made the schedule.
    if (earlier && !earlier.done && !tally.dryRun) await intake.dropStart(id, earlier.startAt);
    return earlier?.startAt ?? startAt;
  }
  const options = scheduleFor(run, id, settings, startAt, priorityFor(settings.template?.opts?.priority ?? 0, levels));
  if (!options) return Infinity;
  const call = callFor(id, options);
  if (!tally.dryRun) {
    await intake.remember(source, { startAt, done: false, call });
    const { nextAt, lastAt } = await notices.schedule(id, options);
    await intake.dropStart(id, startAt);
    if (startAt === next && !lastAt && nextAt?.getTime() !== next) {
      if (next <= Date.now()) startAt = afterNext;
      else
        tally.notes.push(`Schedule ${quoted(id)} next runs at ${nextAt?.toJSON()}, not ${new Date(next).toJSON()}. Check its time zone.`);
    }
    await intake.remember(source, { startAt, done: true, call });
  }
  const first = nthTick(id, options, Math.max(Date.now(), startAt - 1), 1);
  tally.schedules.push(first === undefined ? call : { ...call, nextAt: new Date(first) });
  tally.copied.schedulers++;
  if (settings.template?.opts?.backoff || (settings.template?.opts?.attempts ?? 1) > 1) tally.leave('attempts');
  return startAt;
}

export async function copySchedulers(run: Run, schedulers: Scheduler[], levels: Levels): Promise<Handovers> {
  const handovers: Handovers = new Map();
  for (const { id, settings, error } of schedulers) {
    run.signal.throwIfAborted();
    handovers.set(id, undefined);
    if (error) run.tally.fail('Scheduler', id, error);
    else if (!settings) run.tally.leave('legacyRepeatables');
    else {
      try {
        handovers.set(id, await copyScheduler(run, id, settings, levels));
      } catch (thrown) {
        if (!isOwnFault(thrown)) throw thrown;
        run.tally.fail('Scheduler', id, thrown);
      }
    }
  }
  return handovers;
}
