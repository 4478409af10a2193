import QuickLRU from 'quick-lru';
import { ZonedCron } from './zoned-cron.js';

/** When a schedule's ticks fall. Times are milliseconds since 1970. */
export interface Timing {
  cron?: string | undefined;
  everyMs?: number | undefined;
  timeZone: string;
  startAt?: number | undefined;
  endAt?: number | undefined;
}

// Many schedules share a few patterns, so each is parsed once, and remembers the last time that it found.
const patterns = new QuickLRU<string, { parsed: ZonedCron; from: number; next: number | undefined }>({ maxSize: 1000 });

/** Throws for a pattern that is not valid. */
function matchAfter({ cron, timeZone }: Timing, from: number): number | undefined {
  const key = `${timeZone} ${cron}`;
  const known = patterns.get(key);
  if (known?.next !== undefined && known.from <= from && from < known.next) return known.next;
  const parsed = known?.parsed ?? new ZonedCron(cron!, timeZone);
  const next = parsed.after(from);
  patterns.set(key, { parsed, from, next });
  return next;
}

const untilEnd = ({ endAt = Infinity }: Timing, time: number | undefined): number | undefined =>
  time !== undefined && time <= endAt ? time : undefined;

/** The first tick later than `time`. An interval counts from `anchor`, which is any one of its ticks. */
export function tickAfter(timing: Timing, time: number, anchor: number): number | undefined {
  const { everyMs, startAt = -Infinity } = timing;
  const from = Math.max(time, startAt - 1);
  if (everyMs === undefined) return untilEnd(timing, matchAfter(timing, from));
  return untilEnd(timing, anchor + (Math.floor((from - anchor) / everyMs) + 1) * everyMs);
}

/** The latest `count` ticks from `first`, which is one, up to `now`. Earliest first. */
export function latestTicks(timing: Timing, first: number, now: number, count: number): number[] {
  const last = Math.min(now, timing.endAt ?? now);
  // Looks back further and further, so that a long outage costs no more than a short one.
  for (let backMs = (timing.everyMs ?? 1000) * count; ; backMs *= 4) {
    const ticks: number[] = [];
    const whole = last - backMs <= first;
    let tick = whole ? first : tickAfter(timing, last - backMs, first);
    for (; tick !== undefined && tick <= last; tick = tickAfter(timing, tick, first)) ticks.push(tick);
    if (whole || ticks.length >= count) return ticks.slice(-count);
  }
}
