import { HIGHEST_PRIORITY } from '../../../lib/pipe/index.js';

// Lua that several scripts share. No fragment looks into a payload.

/** A reply or a move stops growing at this many bytes, so that no script holds Redis up or fills a heap. */
export const CALL_BYTES = 1 << 20;
/** Larger entries are noted in `largest:waiting` or `largest:delayed` until that is empty, so that readers take fewer at a time. */
export const LARGE_BYTES = 8192;

/**
 * Tells consumers that `count` messages wait. Redis gives the token in `arrived` to one that is blocked on it, whose take passes it on
 * if any are left. Up to `count` of those in `idle` are called by name, longest idle first: "for STILL_IDLE NAME...". An empty message calls everyone.
 */
export const WAKE = `
-- A queue that was deleted or lost may have idle consumers that "idle" no longer lists.
local isNewQueue = false
local function wake(count)
  local popped, names = redis.pcall('ZPOPMIN', stem .. 'idle', count), {}
  if #popped == 0 and isNewQueue then return redis.pcall('PUBLISH', stem .. 'wake', '') end
  redis.pcall('ZADD', stem .. 'arrived', '0', '')
  if #popped == 0 then return end
  for index = 1, #popped, 2 do names[#names + 1] = popped[index] end
  redis.pcall('PUBLISH', stem .. 'wake', 'for ' .. call('ZCARD', stem .. 'idle') .. ' ' .. table.concat(names, ' '))
end`;

export const CLOCK = `
local microseconds, milliseconds
local function now()
  if not microseconds then
    local time = call('TIME')
    microseconds = time[1] * 1000000 + time[2]
    milliseconds = math.floor(microseconds / 1000)
  end
  return milliseconds
end`;

/** How many entries to read next. Their sizes are unknown until then, so it goes by those read so far and the largest noted. */
export const STEP = `
local function stepAfter(count, bytes, largest)
  local byAverage = count == 0 and 2 or math.ceil(${CALL_BYTES / 2} * count / (bytes + 1))
  return math.min(125, byAverage, math.ceil(${CALL_BYTES} / largest))
end`;

/** Lua can pass only so many arguments at once. */
export const IN_CHUNKS = `
local function inChunks(command, key, values)
  for first = 1, #values, 2000 do call(command, key, unpack(values, first, math.min(first + 1999, #values))) end
end`;

/** What `keyed.ts` puts first in a turn, or before an entry that belongs to a key. No entry starts with it. */
export const MARK = '\\1';

/** Reads an entry without parsing it. */
export const ENTRY = `
-- The entry of an item that may have its key's part in front.
local function entryIn(item)
  if string.byte(item) ~= 1 then return item end
  return string.sub(item, (select(2, string.find(item, '^${MARK}%d* [^\\n]*\\n[^\\n]*\\n')) or 0) + 1)
end
-- The id that users know it by, if it has one. A shovelled message has it in its meta.
local function idOf(entry)
  local id, meta = string.match(entry, '^[^|]*1|([^|]*)|[^|]*|([^|]*)|')
  if meta and string.find(meta, '"id":', 1, true) then
    local parsed, fields = pcall(cjson.decode, meta)
    if parsed and type(fields) == 'table' and type(fields.id) == 'string' then return fields.id end
  end
  return id ~= '' and id or nil
end
-- It is the last field of the meta.
local function priorityOf(entry)
  local meta = string.match(entry, '^[^|]*1|[^|]*|[^|]*|([^|]+)|')
  local priority = meta and tonumber(string.match(string.sub(meta, -16), '[{,]"priority":(-?%d+)}$') or 0) or 0
  return math.abs(priority) <= ${HIGHEST_PRIORITY} and priority or 0
end`;

/** Each priority has a list, and 0 has `waiting`. The string `levels` names the other priorities whose lists may have something. */
export const LINES = `
local function lineOf(priority) return priority == 0 and main or main .. ':' .. priority end
-- The priorities in use, highest first.
local function levelsIn(text)
  local levels = {0}
  for level in string.gmatch(text or '', '%S+') do levels[#levels + 1] = tonumber(level) end
  table.sort(levels, function(a, b) return a > b end)
  return levels
end
local function saveLevels(levels)
  local others = {}
  for _, level in ipairs(levels) do if level ~= 0 then others[#others + 1] = level end end
  if #others > 0 then call('SET', stem .. 'levels', table.concat(others, ' ')) else call('DEL', stem .. 'levels') end
end
-- All the waiting messages that are not in "delayed" or in a lapsed take. "next" is from before an upgrade.
local function countWaiting()
  local levels, turns, keyed = unpack(call('MGET', stem .. 'levels', stem .. 'turns', stem .. 'keyed:waiting'))
  local total = call('HLEN', stem .. 'next') + (tonumber(keyed) or 0) - (tonumber(turns) or 0)
  for _, level in ipairs(levelsIn(type(levels) == 'string' and levels)) do total = total + call('LLEN', lineOf(level)) end
  return total
end
local function count(counter, change)
  if change ~= 0 and call('INCRBY', stem .. counter, change) <= 0 then call('DEL', stem .. counter) end
end`;

/** Ways into the lists and into `delayed`. They collect, and `storeCollected` writes each kind with one command. Needs WAKE, CLOCK and LINES. */
export const COLLECTING = `${IN_CHUNKS}
local function largestIn(place) return tonumber(call('GET', stem .. 'largest:' .. place)) or 1 end
local function noteLargest(place, values, first, step)
  local largest = 0
  for index = first, #values, step do if #values[index] > largest then largest = #values[index] end end
  if largest > ${LARGE_BYTES} and largest > largestIn(place) then call('SET', stem .. 'largest:' .. place, largest) end
end
local fronts, backs, later, soonest = {}, {}, {}, nil
local function enqueue(item, priority, toFront)
  local lists = toFront and fronts or backs
  local list = lists[priority]
  if list then list[#list + 1] = item else lists[priority] = {item} end
end
-- With a "wakeId" it is listed in "wakeable". Returns its tag, which keeps equal items apart, and those due together in order.
local function delay(item, dueAt, wakeId)
  local place = #later / 2
  local tag = string.format('%016.0f%04.0f', microseconds + math.floor(place / 10000), place % 10000)
  later[#later + 1] = dueAt
  later[#later + 1] = tag .. item
  if wakeId then call('HSET', stem .. 'wakeable', wakeId, string.format('%.0f ', dueAt) .. tag) end
  soonest = math.min(soonest or dueAt, dueAt)
  return tag
end
local function storeCollected()
  local dueFirst, arrived = soonest and call('ZCOUNT', stem .. 'delayed', '-inf', soonest) == 0, 0
  local function push(command, lists)
    for priority, items in pairs(lists) do
      if call('EXISTS', lineOf(priority)) == 0 then
        arrived = arrived + #items
        local text = priority ~= 0 and (call('GET', stem .. 'levels') or '')
        if text and not string.find(' ' .. text .. ' ', ' ' .. priority .. ' ', 1, true) then saveLevels(levelsIn(text .. ' ' .. priority)) end
      end
      inChunks(command, lineOf(priority), items)
      noteLargest('waiting', items, 1, 1)
    end
  end
  inChunks('ZADD', stem .. 'delayed', later)
  noteLargest('delayed', later, 2, 2)
  push('LPUSH', fronts)
  push('RPUSH', backs)
  -- Every idle consumer must learn of a new earliest due time.
  if dueFirst then redis.pcall('PUBLISH', stem .. 'wake', '') end
  if arrived > 0 then wake(arrived) end
  -- So that the tags of the next ones differ from these.
  if soonest then microseconds = microseconds + math.ceil(#later / 20000) end
  fronts, backs, later, soonest = {}, {}, {}, nil
end
-- The item in "delayed" with this time and tag, if there is one. With "remove" it takes it out.
local function findDelayed(dueAt, tag, remove)
  -- A tag alone sorts just before its member, so adding it for a moment finds the member without a search.
  local delayed = stem .. 'delayed'
  call('ZADD', delayed, dueAt, tag)
  local rank = call('ZRANK', delayed, tag)
  local member = call('ZRANGE', delayed, rank + 1, rank + 1)[1] or ''
  local found = string.sub(member, 1, 20) == tag
  call('ZREMRANGEBYRANK', delayed, rank, found and remove and rank + 1 or rank)
  if rank == 0 and call('EXISTS', delayed) == 0 then call('DEL', stem .. 'largest:delayed') end
  return found and string.sub(member, 21)
end
-- For an item that leaves "delayed". Another message may have the same id, and then the tag differs.
local function unlistWakeable(item, tag)
  local id = idOf(entryIn(item))
  local place = id and call('HGET', stem .. 'wakeable', id)
  if place and string.sub(place, -20) == tag then call('HDEL', stem .. 'wakeable', id) end
end`;

/** An entry that has come back carries its counts in front: ~failures,crashes,redriven~ */
export const COUNTS = `
local function splitCounts(entry)
  local _, last, failures, crashes, redriven = string.find(entry, '^~(%d+),(%d+),(r?)~')
  if not last or #failures > 9 or #crashes > 9 then return entry, 0, 0, '' end
  return string.sub(entry, last + 1), tonumber(failures), tonumber(crashes), redriven
end
local function withCounts(entry, newFailures, crashed)
  local bare, failures, crashes, redriven = splitCounts(entry)
  return string.format('~%.0f,%.0f,%s~', math.min(newFailures or failures, 999999999), math.min(crashes + crashed, 999999999), redriven) .. bare
end`;

/** Sets `lastError`, the first field of an entry's meta, or with '' clears it. `json` has no brace inside a string. */
export const LAST_ERROR = `
local function withError(entry, json)
  local _, last, head, meta = string.find(entry, '^([^|]*1|[^|]*|[^|]*|)([^|]*)|')
  if not last or (json == '' and string.sub(meta, 1, 13) ~= '{"lastError":') then return entry end
  local fields = string.gsub(string.match(meta, '^%s*{%s*(.-)}%s*$') or '', '^"lastError":%b{},?', '')
  if json ~= '' then fields = '"lastError":' .. json .. (fields == '' and '' or ',') .. fields end
  return head .. (fields == '' and '' or '{' .. fields .. '}') .. string.sub(entry, last)
end`;

/** The active exclusive consumer, as "name until". Returns how long another still has it, or 0 once it is ours. */
export const OWNER = `
local function own(name, leaseMs)
  local owner, lapse = string.match(call('GET', stem .. 'owner') or '', '^(%S+) (%d+)$')
  if owner and owner ~= name and tonumber(lapse) > now() then return tonumber(lapse) - now() end
  call('SET', stem .. 'owner', string.format('%s %.0f', name, math.max(now() + leaseMs, owner == name and tonumber(lapse) or 0)))
  return 0
end`;
