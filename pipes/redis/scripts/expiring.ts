import { CLOCK, IN_CHUNKS } from './fragments.js';
import { DRAINING, script } from './script.js';

// A volatile-* policy evicts any key that has a TTL, so store entries and de-duplication ids expire from indexes instead.

/** Removing this many takes a millisecond or two. */
export const SWEEP_SIZE = 500;

/** The time until there is something to remove, or -1 for never. Needs CLOCK. */
export const DUE_IN = `
local function dueIn()
  if call('EXISTS', stem .. 'orphans') == 1 then return 0 end
  local entry = call('ZRANGE', stem .. 'expiries', 0, 0, 'WITHSCORES')[2]
  local id = call('ZRANGE', stem .. 'seen:expiries', 0, 0, 'WITHSCORES')[2]
  if not entry and not id then return -1 end
  return math.max(math.min(tonumber(entry or id), tonumber(id or entry)) - now(), 0)
end`;

/** Removes up to `most` expired de-duplication ids. Needs CLOCK. */
export const SWEEP_SEEN = `
local function sweepSeen(most)
  local ids = call('ZRANGEBYSCORE', stem .. 'seen:expiries', '-inf', now(), 'LIMIT', 0, most)
  if #ids == 0 then return end
  call('HDEL', stem .. 'seen', unpack(ids))
  call('ZREMRANGEBYRANK', stem .. 'seen:expiries', 0, #ids - 1)
end`;

/** `sweep` removes up to `most` each of expired entries, what those owned, and de-duplication ids. Needs CLOCK and IN_CHUNKS. */
export const SWEEPING = `${DUE_IN}${SWEEP_SEEN}
local function removeEntries(keys)
  inChunks('ZREM', stem .. 'keys', keys)
  inChunks('ZREM', stem .. 'expiries', keys)
  inChunks('HDEL', stem .. 'heads', keys)
  inChunks('HDEL', stem .. 'values', keys)
end
-- Queues for removal the prefixes that these expired entries own.
local function orphan(heads)
  local prefixes = {}
  for _, head in ipairs(heads) do
    local owns = head and string.match(head, '^%d+|%d+|[^|]*|(.+)')
    if owns then for _, prefix in ipairs(cjson.decode(owns)) do prefixes[#prefixes + 1] = prefix end end
  end
  inChunks('RPUSH', stem .. 'orphans', prefixes)
end
local function sweep(most)
  sweepSeen(most)
  local expired = call('ZRANGEBYSCORE', stem .. 'expiries', '-inf', now(), 'LIMIT', 0, most)
  if #expired > 0 then orphan(call('HMGET', stem .. 'heads', unpack(expired))) end
  removeEntries(expired)
  local owned, emptied = {}, 0
  for _, prefix in ipairs(call('LRANGE', stem .. 'orphans', 0, most - 1)) do
    local keys = call('ZRANGEBYLEX', stem .. 'keys', '[' .. prefix, '(' .. prefix .. '\\255', 'LIMIT', 0, most - #owned)
    for _, key in ipairs(keys) do owned[#owned + 1] = key end
    if #owned == most then break end
    emptied = emptied + 1
  end
  removeEntries(owned)
  if emptied > 0 then call('LTRIM', stem .. 'orphans', emptied, -1) end
end`;

/** Replies as `dueIn` does. */
export const SWEEP = script(DRAINING, CLOCK, IN_CHUNKS, SWEEPING, `sweep(${SWEEP_SIZE})`, 'return dueIn()');
