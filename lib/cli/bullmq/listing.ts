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
  finished: boolean;
}

// The low bits of a delayed job's score order the jobs of one millisecond.
const SCORES_PER_MS = 0x1000;

const PAGE = 1000;

// The page of a sorted set that follows a score and an id, which need not be there any more: its length, JSON, last score and last id.
const SORTED_PAGE = `
local key, score, id = KEYS[1], ARGV[1], ARGV[2]
-- Redis orders the ids of one score by their bytes, where Lua's own comparison follows the locale.
local function follows(other)
  for i = 1, math.min(#other, #id) do
    if other:byte(i) ~= id:byte(i) then return other:byte(i) > id:byte(i) end
  end
  return #other > #id
end
local low, high = redis.call('ZCOUNT', key, '-inf', '(' .. score), redis.call('ZCOUNT', key, '-inf', score)
while low < high do
  local middle = math.floor((low + high) / 2)
  if follows(redis.call('ZRANGE', key, middle, middle)[1]) then high = middle else low = middle + 1 end
end
local items = redis.call('ZRANGE', key, low, low + ${PAGE - 1}, unpack(ARGV, 3))
if #items == 0 then return { 0 } end
local width = #ARGV - 1
local last = items[#items - width + 1]
return { #items / width, cjson.encode(items), redis.call('ZSCORE', key, last), last }`;
// A list has no score to go on from, so it is read whole: its length, then its ids as JSON pages. New jobs join at the head.
const LISTS = `
local function pagesOf(key)
  local found = { redis.call('LLEN', key) }
  for start = 0, found[1] - 1, ${PAGE} do
    found[#found + 1] = cjson.encode(redis.call('LRANGE', key, -start - ${PAGE}, -start - 1))
  end
  return found
end
return {
  pagesOf(KEYS[1]), pagesOf(KEYS[2]), { redis.call('LLEN', KEYS[3]) }, { redis.call('ZCARD', KEYS[4]) }, { redis.call('ZCARD', KEYS[5]) }
}`;
const LISTED = ['paused', 'wait', 'active', 'completed', 'waiting-children'];
const OUTLINES = `
local found = {}
for i, key in ipairs(KEYS) do
  local ok, fields = pcall(redis.call, 'HMGET', key, 'timestamp', 'priority')
  found[i] = ok and {
    fields[1] or 0, fields[2] or 0, redis.call('HSTRLEN', key, 'data'), redis.call('EXISTS', key .. ':lock'),
    redis.call('EXISTS', key .. ':dependencies', key .. ':processed', key .. ':failed', key .. ':unsuccessful'),
    redis.call('HEXISTS', key, 'finishedOn')
  } or { 1, 0, 0, 0, 0, 0 }
end
return found`;

async function listSorted({ queue, redis }: SourceQueue, state: Exclude<State, 'waiting'>, signal: AbortSignal): Promise<JobList> {
  const list: JobList = { state, count: 0, pages: [] };
  const withScores = state === 'delayed' ? ['WITHSCORES'] : [];
  for (let after = ['-inf', '']; ;) {
    signal.throwIfAborted();
    const reply = await redis.callBuffer('EVAL', SORTED_PAGE, 1, queue.toKey(state), ...after, ...withScores);
    const [count, page, ...last] = reply as [number, ...Buffer[]];
    list.count += count;
    if (page) list.pages.push(page);
    if (count < PAGE) return list;
    after = last.map(String);
  }
}

/** States are read in the order in which a job passes them. So one that is retried or promoted meanwhile may be listed twice, but is not missed. */
export async function listJobs(from: SourceQueue, signal: AbortSignal): Promise<Listing> {
  const failed = await listSorted(from, 'failed', signal);
  const delayed = await listSorted(from, 'delayed', signal);
  const prioritized = await listSorted(from, 'prioritized', signal);
  const replies = await from.redis.callBuffer('EVAL', LISTS, LISTED.length, ...LISTED.map((name) => from.queue.toKey(name)));
  const [paused, wait, active, completed, parents] = (replies as [number, ...Buffer[]][]).map(([count, ...pages]) => ({ count, pages }));
  return {
    lists: [failed, { state: 'waiting', ...paused! }, { state: 'waiting', ...wait! }, prioritized, delayed],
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
  return rows.map(([timestamp, priority, bytes, locked, children, finished]) => ({
    timestamp: Number(timestamp),
    priority: Number(priority),
    bytes: bytes!,
    locked: locked! > 0,
    hasChildren: children! > 0,
    finished: finished! > 0,
  }));
}

export const schedulerIds = ({ queue, redis }: SourceQueue): Promise<string[]> =>
  redis.call('ZRANGE', queue.toKey('repeat'), 0, -1) as Promise<string[]>;
