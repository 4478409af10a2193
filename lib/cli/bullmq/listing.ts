// BullMQ's getters cannot give these. They page by offset, so they skip jobs when a list shifts. They give no due time or size, and some write.
import type { SourceQueue } from './source.js';

export type State = 'failed' | 'waiting' | 'prioritized' | 'delayed';

/** The jobs of one state, in the order in which BullMQ would run them. */
export interface JobList {
  state: State;
  count: number;
  /** For `idsIn`. As bytes they stay off the heap, which a million strings could fill. */
  pages: Buffer[];
}

export interface Listing {
  lists: JobList[];
  /** How many jobs are in the states that are not copied. */
  others: Record<'active' | 'completed' | 'parents', number>;
}

/** What can be known of a job without reading its data. */
export interface Outline {
  /** 0 if the job is gone. */
  timestamp: number;
  bytes: number;
  priority: number;
  locked: boolean;
  hasChildren: boolean;
}

// The low bits of a delayed job's score order the jobs of one millisecond.
const SCORES_PER_MS = 0x1000;

// For each key its length, then its ids as JSON, 1,000 to a page. New jobs join a list at its head, so lists are read from the tail.
const LISTS = `
local function pagesOf(key, isList, ...)
  local found = { redis.call(isList and 'LLEN' or 'ZCARD', key) }
  for start = 0, found[1] - 1, 1000 do
    found[#found + 1] = cjson.encode(
      isList and redis.call('LRANGE', key, -start - 1000, -start - 1) or redis.call('ZRANGE', key, start, start + 999, ...))
  end
  return found
end
return {
  pagesOf(KEYS[1]), pagesOf(KEYS[2], true), pagesOf(KEYS[3], true), pagesOf(KEYS[4]), pagesOf(KEYS[5], false, 'WITHSCORES'),
  { redis.call('LLEN', KEYS[6]) }, { redis.call('ZCARD', KEYS[7]) }, { redis.call('ZCARD', KEYS[8]) }
}`;
const LISTED = ['failed', 'paused', 'wait', 'prioritized', 'delayed', 'active', 'completed', 'waiting-children'];
const OUTLINES = `
local found = {}
for i, key in ipairs(KEYS) do
  local ok, fields = pcall(redis.call, 'HMGET', key, 'timestamp', 'priority')
  found[i] = ok and {
    fields[1] or 0, fields[2] or 0, redis.call('HSTRLEN', key, 'data'), redis.call('EXISTS', key .. ':lock'),
    redis.call('EXISTS', key .. ':dependencies', key .. ':processed', key .. ':failed', key .. ':unsuccessful')
  } or { 1, 0, 0, 0, 0 }
end
return found`;

/** The ids of all states at one moment, so that a job which changes state meanwhile is neither missed nor listed twice. */
export async function listJobs({ queue, redis }: SourceQueue): Promise<Listing> {
  const replies = await redis.callBuffer('EVAL', LISTS, LISTED.length, ...LISTED.map((name) => queue.toKey(name)));
  const [failed, paused, wait, prioritized, delayed, active, completed, parents] = (replies as [number, ...Buffer[]][]).map(
    ([count, ...pages]) => ({ count, pages }),
  );
  return {
    lists: [
      { state: 'failed', ...failed! },
      { state: 'waiting', ...paused! },
      { state: 'waiting', ...wait! },
      { state: 'prioritized', ...prioritized! },
      { state: 'delayed', ...delayed! },
    ],
    others: { active: active!.count, completed: completed!.count, parents: parents!.count },
  };
}

export function idsIn(state: State, page: Buffer): { ids: string[]; dueAt?: number[] } {
  const items = JSON.parse(page.toString()) as string[];
  // An id that starts with "0:" is an old version's marker.
  if (state === 'waiting') return { ids: items.filter((id) => !id.startsWith('0:')).toReversed() };
  if (state !== 'delayed') return { ids: items };
  const ids = items.filter((_, index) => index % 2 === 0);
  return { ids, dueAt: ids.map((_, index) => Math.floor(Number(items[2 * index + 1]) / SCORES_PER_MS)) };
}

export async function outlinesOf({ queue, redis }: SourceQueue, ids: string[]): Promise<Outline[]> {
  const rows = (await redis.call('EVAL', OUTLINES, ids.length, ...ids.map((id) => queue.toKey(id)))) as [string, string, ...number[]][];
  return rows.map(([timestamp, priority, bytes, locked, children]) => ({
    timestamp: Number(timestamp),
    priority: Number(priority),
    bytes: bytes!,
    locked: locked! > 0,
    hasChildren: children! > 0,
  }));
}

export const schedulerIds = ({ queue, redis }: SourceQueue): Promise<string[]> =>
  redis.call('ZRANGE', queue.toKey('repeat'), 0, -1) as Promise<string[]>;
