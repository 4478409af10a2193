import type { Schedule, ScheduleOptions } from '../api/features.js';
import { dateOf } from '../async/time.js';
import type { PayloadCodec } from '../message/codec.js';
import { headers } from '../message/headers.js';
import { usersHeaders } from '../message/stored.js';
import {
  boolean,
  checkOptions,
  date,
  invalid,
  label,
  NoticesError,
  positiveDuration,
  queueName,
  reasonOf,
  record,
  rule,
  show,
  text,
} from '../pipe/index.js';
import type { Check, Headers } from '../pipe/index.js';
import { unpack, type Packed } from '../store/values.js';
import { expandCron, hasCronShape } from './cron-pattern.js';
import { tickAfter, type Timing } from './timetable.js';

/** A schedule as its user gave it. Two that are equal as JSON are the same. */
export interface Definition extends Timing {
  /** The pattern before `expandCron`, if that changed it. */
  cronAsGiven?: string | undefined;
  missed: 'once' | 'skip' | 'all';
  overlap: boolean;
  content: Packed;
  headers?: Headers | undefined;
  ttlMs?: number | undefined;
  key?: string | undefined;
  priority?: number | undefined;
  keepMs?: number | undefined;
  tags?: readonly string[] | undefined;
}

/** The entry `schedule:ID`, among those of the schedule's queue. */
export interface ScheduleEntry {
  definition: Definition;
  nextAt?: number | undefined;
  /** The time under which due-index.ts has it. */
  indexedAt?: number | undefined;
  lastAt?: number | undefined;
  /** With `overlap: false`, the key of the latest tick's message. The definition may have another by now. */
  lastKey?: string | undefined;
  /** With `overlap: false`, the time of the latest tick whose message has ended. */
  finishedAt?: number | undefined;
  /** With `overlap: false`, the message other than the latest tick that has its turn. Ticks are skipped until it ends. */
  extraRun?: { id: string; scheduledAt: number; since: number } | undefined;
  /** An instance has reported that the latest tick is taking long to end. */
  reported?: true | undefined;
  /** With a separate store, an instance is sending the next tick, and others leave it alone until then. */
  claimedUntil?: number | undefined;
}

export const scheduleKey = (id: string): string => `schedule:${id}`;

// A longer one would soon lead past the last time that a Date can hold.
const LONGEST_INTERVAL_MS = 1e14;
const interval: Check = (value, name) => {
  positiveDuration(value, name);
  if ((value as number) > LONGEST_INTERVAL_MS) throw invalid(name, `at most ${LONGEST_INTERVAL_MS}`, value);
};
const OPTIONS = {
  queue: queueName,
  cron: text,
  everyMs: interval,
  timeZone: text,
  // These are checked as for `queue`.
  track: (): void => {},
  tags: (): void => {},
  payload: (): void => {},
  priority: (): void => {},
  headers,
  ttlMs: positiveDuration,
  key: label,
  startAt: date,
  endAt: date,
  missed: rule("'once', 'skip' or 'all'", (value) => value === 'once' || value === 'skip' || value === 'all'),
  overlap: boolean,
};

const refuse = (problem: string, cause?: unknown): NoticesError => new NoticesError('INVALID_ARGUMENT', problem, { cause });

/** Checks a pattern, and returns it expanded. */
function readCron(cron: string, timeZone: string, id: string, now: number): string {
  if (!hasCronShape(cron)) throw invalid('cron', 'five fields, six with seconds first, or a nickname such as "@daily"', cron);
  let expanded, next;
  try {
    // The library would take a pattern with a colon for a single date.
    if (cron.includes(':')) throw new Error('it has a colon');
    expanded = expandCron(cron, id);
    next = tickAfter({ cron: expanded, timeZone }, now, 0);
  } catch (cause) {
    throw refuse(`The cron pattern ${show(cron)} is not valid: ${reasonOf(cause).replace(/^CronPattern: /, '')}`, cause);
  }
  if (next === undefined) throw refuse(`The cron pattern ${show(cron)} never matches a date`);
  return expanded;
}

/** Checks the options of `schedule`, and returns all of the definition but its message. */
export function readTiming(
  id: string,
  options: ScheduleOptions,
  now: number,
): Timing & Pick<Definition, 'cronAsGiven' | 'missed' | 'overlap'> {
  record(options, 'The options of schedule');
  checkOptions(options, OPTIONS, 'schedule');
  queueName(options.queue, 'queue');
  const { timeZone = 'UTC', missed = 'once', overlap = true } = options;
  const [cron, everyMs] = [options.cron?.trim().replace(/\s+/g, ' '), options.everyMs && Math.ceil(options.everyMs)];
  const [startAt, endAt] = [options.startAt?.getTime(), options.endAt?.getTime()];
  if ((cron === undefined) === (everyMs === undefined)) throw refuse('Give a schedule either cron or everyMs');
  if ((endAt ?? Infinity) < (startAt ?? -Infinity)) throw refuse('endAt must not be before startAt');
  try {
    Intl.DateTimeFormat('en', { timeZone });
  } catch {
    throw invalid('timeZone', 'an IANA name such as "Europe/Berlin"', timeZone);
  }
  const expanded = cron === undefined ? undefined : readCron(cron, timeZone, id, now);
  return { cron: expanded, cronAsGiven: cron === expanded ? undefined : cron, everyMs, timeZone, startAt, endAt, missed, overlap };
}

export const isSame = (a: Definition | undefined, b: Definition): boolean => JSON.stringify(a) === JSON.stringify(b);

/** Another instance, with another codec, may have declared the schedule. That must not keep it from being listed. */
function payloadOf({ content }: Definition, codec: PayloadCodec): unknown {
  try {
    return unpack(codec, content);
  } catch {
    return undefined;
  }
}

export function describe(id: string, queue: string, { definition, nextAt, lastAt }: ScheduleEntry, codec: PayloadCodec): Schedule {
  const { everyMs, timeZone, headers: given, priority, startAt, endAt } = definition;
  const cron = definition.cronAsGiven ?? definition.cron;
  return {
    id,
    queue,
    ...(cron === undefined ? { everyMs: everyMs! } : { cron }),
    timeZone,
    payload: payloadOf(definition, codec),
    ...(given && { headers: usersHeaders(given) }),
    ...(priority && { priority }),
    ...(startAt !== undefined && { startAt: new Date(startAt) }),
    ...(endAt !== undefined && { endAt: new Date(endAt) }),
    nextAt: dateOf(nextAt),
    lastAt: dateOf(lastAt),
  };
}
