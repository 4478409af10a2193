import { CALL_BYTES, COUNTS, LAST_ERROR, LINES } from './fragments.js';
import { DRAINING, script } from './script.js';
import { STORING, TAKES } from './storing.js';
import { UPGRADE_KEYS } from './upgrading-keys.js';

// Each of these does a bounded share of its work, so that none holds Redis up.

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
  UPGRADE_KEYS,
  COUNTS,
  LAST_ERROR,
  `
local limit, cleared, keyed, bytes, read = tonumber(ARGV[2]), {}, {}, 0, 0
local readsLetters = ARGV[1] == 'redrive' or call('EXISTS', stem .. 'keyed:dead') == 1
local ids = #ARGV > 2 and {unpack(ARGV, 3)} or call('ZRANGE', stem .. 'dead', 0, math.min(limit, 500) - 1)
for _, id in ipairs(ids) do
  if #cleared == limit or bytes > ${CALL_BYTES} then break end
  read = read + 1
  local letter = readsLetters and call('HGET', stem .. 'letters', id)
  if letter then
    local afterKey = string.find(letter, '\\n', 1, true)
    local key = string.sub(letter, 3, afterKey - 1)
    if key ~= '' then keyed[#keyed + 1] = key .. '\\n' .. id end
    if ARGV[1] == 'redrive' then
      local entry = splitCounts(string.sub(letter, afterKey + 1))
      -- A plain search is far quicker than reading the meta, and most have no error in it.
      if string.find(entry, '"lastError":', 1, true) then entry = withError(entry, '') end
      add('~0,0,r~' .. entry, 0, key, priorityOf(entry))
    end
    bytes = bytes + #letter
  end
  if letter or #ARGV == 2 or call('ZSCORE', stem .. 'dead', id) then cleared[#cleared + 1] = id end
end
store()
inChunks('ZREM', stem .. 'keyed:dead', keyed)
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

const FLUSHED = `levels arrived delayed takes processing wakeable seen seen:expiries largest:waiting largest:delayed
  turns keyed:states keyed:entries keyed:waiting keyed:delayed keyed:sizes keyed:ages keyed:chained dedupe tails next previous next:scan`;

const keysNamed = (names: string): string => names.replace(/\S+/g, `stem .. '$&'`).replace(/'\s+stem/g, `', stem`);

/** ARGV: an offset into the leases. The leases stay, so that their holders' dispositions are harmless. Replies with the next offset, or 0. */
export const FLUSH = script(`${LINES}
local offset = tonumber(ARGV[1])
if offset == 0 then
  for _, level in ipairs(levelsIn(call('GET', stem .. 'levels'))) do call('UNLINK', lineOf(level)) end
  call('UNLINK', ${keysNamed(FLUSHED)})
end
local takes = call('ZRANGE', stem .. 'leases', offset, offset + 499)
for _, take in ipairs(takes) do
  if call('HEXISTS', stem .. 'takes', take) == 0 then call('UNLINK', stem .. 'processing:' .. take) end
end
return #takes == 500 and offset + 500 or 0`);

/** Follows FLUSH. Takes made since then keep their leases. */
export const DELETE = script(`
call('UNLINK', ${keysNamed('dead letters obituaries settings owner totals keyed:concurrency keyed:holds keyed:held keyed:dead keyed:dead:scan')})
if call('EXISTS', stem .. 'takes') == 0 then call('UNLINK', stem .. 'leases') end`);
