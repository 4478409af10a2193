import type { Rate } from '../../../lib/index.js';
import type { Call } from '../history.js';
import type { World } from '../world.js';

/** Whether `a` had certainly taken effect before `b` was made. One that failed may still be on its way. */
export const precedes = (a: Call, b: Call): boolean => !a.error && a.answeredAt < b.calledAt;

/** The settings that may have been in force at some time from `from` to `to`. Each call replaces the last, and the first replaces `initial`. */
function inForce<T>(initial: T, calls: Call[], from: number, to: number): T[] {
  const applied = calls.filter(({ error, answeredAt }) => !error && answeredAt < from);
  const possible = calls.filter((call) => call.calledAt <= to && !applied.some((later) => precedes(call, later)));
  return [...(applied.length > 0 ? [] : [initial]), ...possible.map(({ options }) => options as T)];
}

/** The loosest limits that a key may have had at some time from `from` to `to`. `starts` is the `max` of its rate. */
export function loosestLimits({ history, queues }: World, queue: string, key: string, from: number, to: number) {
  const ofQueue = inForce(queues.get(queue)!, history.callsOf('configureQueue', queue), from, to);
  const ofKey = inForce<{ concurrency?: number; rate?: Rate }>({}, history.callsOfKey('configureKey', queue, key), from, to);
  return {
    places: Math.max(...ofKey.flatMap(({ concurrency }) => concurrency ?? ofQueue.map(({ keyConcurrency = 1 }) => keyConcurrency))),
    starts: Math.max(...ofKey.flatMap(({ rate }) => rate?.max ?? ofQueue.map(({ keyRate }) => keyRate?.max ?? Infinity))),
  };
}
