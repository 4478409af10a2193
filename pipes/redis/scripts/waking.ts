import { CALL_BYTES, STORING } from './fragments.js';
import { DRAINING, script } from './script.js';

// These search for a delayed message by its id, a bounded share at a time, and end its delay.
// They reply "found", "none", or a cursor to go on from.

// A shovelled message has its id in its meta.
const HAS_ID = `
local function hasId(entry, from)
  local id, meta = string.match(entry, '^[^|]*1|([^|]*)|[^|]*|([^|]*)|', from)
  if id == ARGV[1] then return true end
  if not meta or not string.find(meta, '"id":', 1, true) then return false end
  local parsed, fields = pcall(cjson.decode, meta)
  return parsed and type(fields) == 'table' and fields.id == ARGV[1]
end`;

/** ARGV: the id, the cursor, and the latest due time to search. A cursor is a due time and the tag of a member, if any. */
export const WAKE_DELAYED = script(
  DRAINING,
  STORING,
  HAS_ID,
  `
local delayed, dueAt, tag = stem .. 'delayed', string.match(ARGV[2], '^(%S+) ?(.*)')
-- Ranks shift between calls. A tag alone sorts just before its member, so adding it for a moment finds our place.
call('ZADD', delayed, dueAt, tag)
local first = call('ZRANK', delayed, tag)
call('ZREM', delayed, tag)
local total, read, bytes = call('ZCOUNT', delayed, '-inf', ARGV[3]) - first, 0, 0
local largest = largestIn('delayed')
while read < total do
  if read >= 2000 or bytes >= ${CALL_BYTES} then
    local member, score = unpack(call('ZRANGE', delayed, first + read, first + read, 'WITHSCORES'))
    return score .. ' ' .. string.sub(member, 1, 20)
  end
  for _, member in ipairs(call('ZRANGE', delayed, first + read, first + math.min(read + stepAfter(read, bytes, largest), total) - 1)) do
    if hasId(member, 21) then
      call('ZREM', delayed, member)
      if largest > 1 and call('EXISTS', delayed) == 0 then call('DEL', stem .. 'largest:delayed') end
      offer(string.sub(member, 21), 0)
      store()
      return 'found'
    end
    read, bytes = read + 1, bytes + #member
  end
end
return 'none'`,
);

/** For a message behind another of its key, which keeps its turn. ARGV: the id, the cursor. */
export const WAKE_KEYED = script(
  DRAINING,
  HAS_ID,
  `
local cursor, read, bytes, page = ARGV[2], 0, 0, nil
repeat
  cursor, page = unpack(call('HSCAN', stem .. 'next', cursor, 'COUNT', 1))
  for index = 2, #page, 2 do
    local follower = page[index]
    local bar = string.find(follower, '|', 1, true)
    if bar > 2 and hasId(follower, bar + 1) then
      call('HSET', stem .. 'next', page[index - 1], '0' .. string.sub(follower, bar))
      return 'found'
    end
    bytes = bytes + #follower
  end
  read = read + 1
until cursor == '0' or read >= 1000 or bytes >= ${CALL_BYTES}
return cursor == '0' and 'none' or cursor`,
);
