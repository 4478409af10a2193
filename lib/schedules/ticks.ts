import { v5 } from 'uuid';
import { addExtra } from '../message/extra.js';
import type { Outgoing } from '../pipe/index.js';
import { unpackContent } from '../store/values.js';
import type { Definition, ScheduleEntry } from './definition.js';
import { latestTicks } from './timetable.js';

const MOST_MISSED = 1000;
// A tick that is later than this was missed, even if an instance was open: it was frozen, or the store was away.
const LATE_MS = 1000;
// Even with `missed: 'skip'`, an instance that was open at the latest tick fires it this late, as after a failover.
const GRACE_MS = 60_000;
// Any fixed UUID would do.
const TICK_IDS = 'b7f0f3c2-5f0e-4d0b-9d55-6c1f6f1a7e21';

/** The ticks to fire now, by the schedule's `missed` rule. This instance has been able to fire it since `watchedSince`. */
export function dueTicks({ definition, nextAt }: ScheduleEntry, now: number, watchedSince: number): number[] {
  if (nextAt === undefined || nextAt > now) return [];
  if (definition.missed === 'all') return latestTicks(definition, nextAt, now, MOST_MISSED);
  const missedBefore = Math.max(watchedSince, now - LATE_MS);
  const recent = latestTicks(definition, nextAt, now, Math.ceil(LATE_MS / (definition.everyMs ?? 1000)) + 2);
  const onTime = recent.filter((tick) => tick >= missedBefore);
  const late = recent.findLast((tick) => tick < missedBefore);
  if (late === undefined) return onTime;
  const excused = onTime.length === 0 && late >= Math.max(watchedSince, now - GRACE_MS);
  return definition.missed === 'once' || excused ? [late, ...onTime] : onTime;
}

/** It is the same in every process. */
export const tickId = (schedule: string, tick: number): string => v5(`${schedule}\n${tick}`, TICK_IDS);

export function messageFor(id: string, queue: string, definition: Definition, tick: number, now: number): Outgoing {
  const { content, headers, ttlMs, key, priority, overlap, keepMs, tags } = definition;
  const message: Outgoing = {
    ...unpackContent(content),
    id: tickId(id, tick),
    createdAt: now,
    expiresAt: ttlMs && now + ttlMs,
    headers,
    key,
    priority,
    channel: undefined,
    queue,
    delayMs: 0,
    dedupe: undefined,
    mandatory: false,
  };
  addExtra(message, { scheduledAt: tick, keepMs, tags, ...(!overlap && { schedule: id }) });
  return message;
}
