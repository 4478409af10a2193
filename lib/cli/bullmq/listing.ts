// BullMQ's getters cannot give these. They page by offset, so they skip jobs when a list shifts. They give no due time or size, and some write.
import type { SourceQueue } from './source.js';

export type State = 'failed' | 'waiting' | 'prioritized' | 'delayed';

/** The jobs of one state, in the order in which BullMQ would run them. */
export interface JobList {
  state: State;
  ids: string[];
  /** For delayed jobs. */
  dueAt?: Float64Array;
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

export const PAGE_JOBS = 1000;
// The low bits of a delayed job's score order the jobs of one millisecond.
const SCORES_PER_MS = 0x1000;

// A script's reply has one form in every version of the protocol.
const SCORES = `return redis.call('ZRANGE', KEYS[1], 0, -1, 'WITHSCORES')`;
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
  const replies = await redis
    .multi([
      ['zrange', queue.toKey('failed'), 0, -1],
      ['lrange', queue.toKey('wait'), 0, -1],
      ['lrange', queue.toKey('paused'), 0, -1],
      ['zrange', queue.toKey('prioritized'), 0, -1],
      ['eval', SCORES, 1, queue.toKey('delayed')],
      ['llen', queue.toKey('active')],
      ['zcard', queue.toKey('completed')],
      ['zcard', queue.toKey('waiting-children')],
    ])
    .exec();
  for (const [error] of replies) if (error) throw error;
  const values = replies.map(([, value]) => value);
  const [failed, wait, paused, prioritized, scored] = values as string[][];
  const [active, completed, parents] = values.slice(5) as number[];
  // New jobs join a list at its head. An id that starts with "0:" is an old version's marker.
  const waiting = wait!.concat(paused!).filter((id) => !id.startsWith('0:'));
  const delayed = scored!.filter((_, index) => index % 2 === 0);
  const dueAt = Float64Array.from(delayed, (_, index) => Math.floor(Number(scored![2 * index + 1]) / SCORES_PER_MS));
  return {
    lists: [
      // First, while the queue holds nothing else: see `settleFailed`.
      { state: 'failed', ids: failed! },
      { state: 'waiting', ids: waiting.toReversed() },
      { state: 'prioritized', ids: prioritized! },
      { state: 'delayed', ids: delayed, dueAt },
    ],
    others: { active: active!, completed: completed!, parents: parents! },
  };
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
