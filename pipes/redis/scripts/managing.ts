import { CALL_BYTES, KEYS, LAST_ERROR, STORING, TAKES, COUNTS } from './fragments.js';
import { DRAINING, script } from './script.js';

// Each of these does a bounded share of its work, so that none holds Redis up.

/** Takes whose lease has lapsed, oldest first. Reading counts their messages as waiting, but only a take moves them. */
const LAPSED = `local lapsed = call('ZRANGEBYSCORE', stem .. 'leases', '-inf', now(), 'LIMIT', 0, 1000)`;

export const STATS = script(
  DRAINING,
  STORING,
  LAPSED,
  `
local due, returning = call('ZCOUNT', stem .. 'delayed', '-inf', now()), 0
for _, take in ipairs(lapsed) do
  returning = returning + #string.gsub(string.sub(call('HGET', stem .. 'takes', take) or '', 14), '1+', '')
end
return {
  call('LLEN', main) + call('HLEN', stem .. 'next') + due + returning,
  (tonumber(call('GET', stem .. 'processing')) or 0) - returning,
  call('ZCARD', stem .. 'delayed') - due,
  call('ZCARD', stem .. 'dead'),
}`,
);

/** ARGV: offset, limit. Replies with the settings, then entries in the order that takes would give them. */
export const PEEK = script(
  DRAINING,
  STORING,
  COUNTS,
  LAPSED,
  `
local reply, bytes, skip, limit = {call('GET', stem .. 'settings') or '0 0'}, 0, tonumber(ARGV[1]), math.min(tonumber(ARGV[2]), 256)
local function room() return bytes > ${CALL_BYTES} and 0 or limit + 1 - #reply end
local function add(entry)
  reply[#reply + 1] = entry
  bytes = bytes + #entry
end
for _, take in ipairs(lapsed) do
  for place in string.gmatch(string.sub(call('HGET', stem .. 'takes', take) or '', 14), '()0') do
    if room() == 0 then return reply end
    local entry = skip == 0 and call('LINDEX', stem .. 'processing:' .. take, place - 1)
    if entry then add(withCounts(entry, nil, 1)) end
    skip = math.max(skip - 1, 0)
  end
end
local function read(command, key, length, from, largest)
  while skip < length and room() > 0 do
    local step = math.min(room(), 16, stepAfter(#reply - 1, bytes, largest))
    local entries = call(command, key, skip, math.min(skip + step, length) - 1)
    for _, entry in ipairs(entries) do if room() > 0 then add(string.sub(entry, from)) end end
    skip = skip + #entries
  end
  skip = math.max(skip - length, 0)
end
read('LRANGE', main, call('LLEN', main), 1, largestIn('waiting'))
read('ZRANGE', stem .. 'delayed', call('ZCOUNT', stem .. 'delayed', '-inf', now()), 21, largestIn('delayed'))
return reply`,
);

/** ARGV: offset, limit. Replies with each one's id, letter and failure. */
export const DEAD_LETTERS = script(`
local reply, bytes, first = {}, 0, tonumber(ARGV[1])
for _, id in ipairs(call('ZRANGE', stem .. 'dead', first, first + math.min(tonumber(ARGV[2]), 256) - 1)) do
  local letter = call('HGET', stem .. 'letters', id) or ''
  reply[#reply + 1] = {id, letter, call('HGET', stem .. 'obituaries', id) or '{}'}
  bytes = bytes + #letter
  if bytes > ${CALL_BYTES} then break end
end
return reply`);

/** ARGV: redrive or purge, a limit, then any ids. Replies with the count, and how many of the ids it got through. */
export const CLEAR_DEAD = script(
  DRAINING,
  STORING,
  KEYS,
  COUNTS,
  LAST_ERROR,
  `
local limit, cleared, bytes, read = tonumber(ARGV[2]), {}, 0, 0
local ids = #ARGV > 2 and {unpack(ARGV, 3)} or call('ZRANGE', stem .. 'dead', 0, math.min(limit, 500) - 1)
for _, id in ipairs(ids) do
  if #cleared == limit or bytes > ${CALL_BYTES} then break end
  read = read + 1
  local letter = ARGV[1] == 'redrive' and call('HGET', stem .. 'letters', id)
  if letter then
    local afterKey = string.find(letter, '\\n', 1, true)
    local key, entry = string.sub(letter, 3, afterKey - 1), withError(splitCounts(string.sub(letter, afterKey + 1)), '')
    if key == '' then offer('~0,0,r~' .. entry, 0) else join(key, string.match(entry, '^1|([^|]*)'), '~0,0,r~' .. entry, 0) end
    bytes = bytes + #letter
  end
  if letter or #ARGV == 2 or call('ZSCORE', stem .. 'dead', id) then cleared[#cleared + 1] = id end
end
store()
inChunks('HDEL', stem .. 'letters', cleared)
inChunks('HDEL', stem .. 'obituaries', cleared)
if #ARGV > 2 then inChunks('ZREM', stem .. 'dead', cleared)
elseif #cleared > 0 then call('ZREMRANGEBYRANK', stem .. 'dead', 0, #cleared - 1) end
return {#cleared, read}`,
);

/** ARGV: olderThanMs, a cursor. Replies with the next cursor and the count. */
export const REQUEUE_EXPIRED = script(
  DRAINING,
  STORING,
  COUNTS,
  TAKES,
  `
local page, old, total = call('HSCAN', stem .. 'takes', ARGV[2], 'COUNT', 100), {}, 0
for index = 1, #page[2], 2 do
  local takenAt = string.sub(page[2][index + 1], 1, 13)
  if tonumber(takenAt) + tonumber(ARGV[1]) <= now() then old[#old + 1] = takenAt .. page[2][index] end
end
table.sort(old)
for index = #old, 1, -1 do
  total = total + reclaim(string.sub(old[index], 14), true)
  if reclaimedEnough() and index > 1 then page[1] = 'again' break end
end
store()
return {page[1], total}`,
);

/** ARGV: an offset into the leases. The leases stay, so that their holders' dispositions are harmless. Replies with the next offset, or 0. */
export const FLUSH = script(`
local offset = tonumber(ARGV[1])
if offset == 0 then
  call('UNLINK', main, stem .. 'delayed', stem .. 'tails', stem .. 'next', stem .. 'takes', stem .. 'processing', stem .. 'wakeable')
  call('UNLINK', stem .. 'seen', stem .. 'seen:expiries', stem .. 'dedupe')
  call('DEL', stem .. 'largest:waiting', stem .. 'largest:delayed')
end
local takes = call('ZRANGE', stem .. 'leases', offset, offset + 499)
for _, take in ipairs(takes) do
  if call('HEXISTS', stem .. 'takes', take) == 0 then call('UNLINK', stem .. 'processing:' .. take) end
end
return #takes == 500 and offset + 500 or 0`);

/** Follows FLUSH. Takes made since then keep their leases. */
export const DELETE = script(`
call('UNLINK', stem .. 'dead', stem .. 'letters', stem .. 'obituaries', stem .. 'settings', stem .. 'owner', stem .. 'idle', stem .. 'totals')
if call('EXISTS', stem .. 'takes') == 0 then call('UNLINK', stem .. 'leases') end`);
