import { Cron } from 'croner';
import QuickLRU from 'quick-lru';

/** When a schedule's ticks fall. Times are milliseconds since 1970. */
export interface Timing {
  cron?: string | undefined;
  everyMs?: number | undefined;
  timeZone: string;
  startAt?: number | undefined;
  endAt?: number | undefined;
}

// Parsing a pattern costs more than finding its next time, and many schedules share a few patterns.
const parsed = new QuickLRU<string, Cron>({ maxSize: 1000 });

/** Throws for a pattern that is not valid. */
function cronOf({ cron, timeZone }: Timing): Cron {
  const key = `${timeZone} ${cron}`;
  if (!parsed.has(key)) parsed.set(key, new Cron(cron!, { timezone: timeZone }));
  return parsed.get(key)!;
}

const untilEnd = ({ endAt = Infinity }: Timing, time: number | undefined): number | undefined =>
  time !== undefined && time <= endAt ? time : undefined;

/** The first tick later than `time`. An interval counts from `anchor`, which is any one of its ticks. */
export function tickAfter(timing: Timing, time: number, anchor: number): number | undefined {
  const { everyMs, startAt = -Infinity } = timing;
  const from = Math.max(time, startAt - 1);
  if (everyMs === undefined) return untilEnd(timing, cronOf(timing).nextRun(new Date(from))?.getTime());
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
