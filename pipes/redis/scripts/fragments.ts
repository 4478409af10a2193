// Lua that several scripts share. No fragment looks into a payload.

/** A reply or a move stops growing at this many bytes, so that no script holds Redis up or fills a heap. */
export const CALL_BYTES = 1 << 20;
/** Larger entries are noted in `largest:waiting` or `largest:delayed` until that is empty, so that readers take fewer at a time. */
export const LARGE_BYTES = 8192;

/**
 * Calls up to `count` idle consumers by name, longest idle first: "for STILL_IDLE NAME...". An empty message calls everyone.
 * With nobody known to be idle it says nothing, unless `anyway`.
 */
export const WAKE = `
local function wake(count, anyway)
  local popped, names = redis.pcall('ZPOPMIN', stem .. 'idle', count), {}
  if #popped == 0 and not anyway then return end
  for index = 1, #popped, 2 do names[#names + 1] = popped[index] end
  local left = #popped > 0 and call('ZCARD', stem .. 'idle') or 0
  redis.pcall('PUBLISH', stem .. 'wake', left > 0 and 'for ' .. left .. ' ' .. table.concat(names, ' ') or '')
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

/** The id that users know an entry by, if it has one. A shovelled message has it in its meta. */
export const ID_OF = `
local function idOf(entry, from)
  local id, meta = string.match(entry, '^[^|]*1|([^|]*)|[^|]*|([^|]*)|', from)
  if meta and string.find(meta, '"id":', 1, true) then
    local parsed, fields = pcall(cjson.decode, meta)
    if parsed and type(fields) == 'table' and type(fields.id) == 'string' then return fields.id end
  end
  return id ~= '' and id or nil
end`;

/**
 * Ways into the queue. They collect, and `store` writes each kind with one command. A delayed message that is offered
 * with a `wakeId` is listed in `wakeable`. Needs WAKE and CLOCK.
 */
export const COLLECTING = `${IN_CHUNKS}
local function largestIn(place) return tonumber(call('GET', stem .. 'largest:' .. place)) or 1 end
local function noteLargest(place, values, first, step)
  local largest = 0
  for index = first, #values, step do if #values[index] > largest then largest = #values[index] end end
  if largest > ${LARGE_BYTES} and largest > largestIn(place) then call('SET', stem .. 'largest:' .. place, largest) end
end
local front, back, later, soonest = {}, {}, {}, nil
local function offer(entry, dueAt, wakeId)
  if dueAt == 0 or dueAt <= now() then back[#back + 1] = entry return end
  -- The tag keeps equal entries apart, and those due together in order.
  local place = #later / 2
  local tag = string.format('%016.0f%04.0f', microseconds + math.floor(place / 10000), place % 10000)
  later[#later + 1] = dueAt
  later[#later + 1] = tag .. entry
  if wakeId then call('HSET', stem .. 'wakeable', wakeId, string.format('%.0f ', dueAt) .. tag) end
  soonest = math.min(soonest or dueAt, dueAt)
end
local function store()
  local wasEmpty = #front + #back > 0 and call('EXISTS', main) == 0
  local dueFirst = soonest and call('ZCOUNT', stem .. 'delayed', '-inf', soonest) == 0
  inChunks('ZADD', stem .. 'delayed', later)
  inChunks('LPUSH', main, front)
  inChunks('RPUSH', main, back)
  noteLargest('delayed', later, 2, 2)
  noteLargest('waiting', front, 1, 1)
  noteLargest('waiting', back, 1, 1)
  -- Every idle consumer must learn of a new earliest due time.
  if dueFirst then redis.pcall('PUBLISH', stem .. 'wake', '') elseif wasEmpty then wake(#front + #back, true) end
  -- So that the tags of the next ones differ from these.
  if soonest then microseconds = microseconds + math.ceil(#later / 20000) end
  front, back, later, soonest = {}, {}, {}, nil
end`;

export const STORING = WAKE + CLOCK + STEP + COLLECTING;

/** The messages of a key form a chain: `tails` has each key's last id, and `next` the entry that follows an id. */
export const KEYS = `${ID_OF}
local function join(key, id, entry, dueAt, wakeId)
  local tail = call('HGET', stem .. 'tails', key)
  call('HSET', stem .. 'tails', key, id)
  if not tail then return offer(entry, dueAt, wakeId) end
  call('HSET', stem .. 'next', tail, dueAt .. '|' .. entry)
  if wakeId then call('HSET', stem .. 'wakeable', wakeId, '@' .. tail) end
end
local function add(entry, delayMs, key, wakeable)
  local dueAt, wakeId = delayMs > 0 and now() + delayMs + 1 or 0, wakeable and delayMs > 0 and idOf(entry)
  if key == '' then offer(entry, dueAt, wakeId) else join(key, string.match(entry, '^1|([^|]*)'), entry, dueAt, wakeId) end
end
local function leave(keys, ids)
  if #ids == 0 then return end
  local tails = call('HMGET', stem .. 'tails', unpack(keys))
  local followed, finished = {}, {}
  for index, follower in ipairs(call('HMGET', stem .. 'next', unpack(ids))) do
    if follower then
      local bar = string.find(follower, '|', 1, true)
      local id = bar > 2 and idOf(follower, bar + 1)
      local wakeable = id and call('HGET', stem .. 'wakeable', id) == '@' .. ids[index]
      if wakeable then call('HDEL', stem .. 'wakeable', id) end
      offer(string.sub(follower, bar + 1), tonumber(string.sub(follower, 1, bar - 1)), wakeable and id)
      followed[#followed + 1] = ids[index]
    elseif tails[index] == ids[index] then
      finished[#finished + 1] = keys[index]
    end
  end
  inChunks('HDEL', stem .. 'next', followed)
  inChunks('HDEL', stem .. 'tails', finished)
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

/**
 * A take has a list of its own, a lease, and a record in `takes`: 13 digits of time, then a 0 for each
 * message that is open and a 1 for each that is settled. A lease with no record belongs to a flushed queue.
 */
export const TAKES = `
local function count(change)
  if change ~= 0 and call('INCRBY', stem .. 'processing', change) <= 0 then call('DEL', stem .. 'processing') end
end
local function drop(take)
  call('DEL', stem .. 'processing:' .. take)
  call('ZREM', stem .. 'leases', take)
  call('HDEL', stem .. 'takes', take)
end
local reclaimedBytes = 0
-- As much as one worker reads ahead, so that its messages mostly come back together and in order.
local function reclaimedEnough() return #front >= 1000 or reclaimedBytes >= ${8 * CALL_BYTES} end
local function reclaim(take, crashed)
  local record, returned = call('HGET', stem .. 'takes', take), 0
  local entries = record and call('LRANGE', stem .. 'processing:' .. take, 0, -1) or {}
  for index = #entries, 1, -1 do
    if string.byte(record, 13 + index) == 48 then
      front[#front + 1] = crashed and withCounts(entries[index], nil, 1) or entries[index]
      returned, reclaimedBytes = returned + 1, reclaimedBytes + #entries[index]
    end
  end
  drop(take)
  count(-returned)
  return returned
end`;

/** Brings back a bounded share of due messages, and of lapsed takes that `spare` does not keep. Returns the time until more, or -1. */
export const TIDY = `
local function earliest(key)
  return tonumber(call('ZRANGE', stem .. key, 0, 0, 'WITHSCORES')[2]) or math.huge
end
local function tidy(spare)
  local lapse, due = earliest('leases'), earliest('delayed')
  if lapse <= now() then
    -- Latest first, since each goes to the front.
    for _, take in ipairs(call('ZREVRANGEBYSCORE', stem .. 'leases', now(), '-inf', 'LIMIT', 0, 200)) do
      if not spare(take) then reclaim(take, true) end
      if reclaimedEnough() then break end
    end
    lapse = earliest('leases')
  end
  local moved, bytes, largest = 0, 0, due <= now() and largestIn('delayed') or 1
  local anyWakeable = due <= now() and call('EXISTS', stem .. 'wakeable') == 1
  while due <= now() and moved < 1000 and bytes < ${CALL_BYTES} do
    local members = call('ZRANGEBYSCORE', stem .. 'delayed', '-inf', now(), 'LIMIT', 0, stepAfter(moved, bytes, largest))
    for _, member in ipairs(members) do
      back[#back + 1] = string.sub(member, 21)
      bytes = bytes + #member
    end
    if anyWakeable then
      ${ID_OF}
      for _, member in ipairs(members) do
        local id = idOf(member, 21)
        -- Another message may have the same id, and then the tag differs.
        local place = id and call('HGET', stem .. 'wakeable', id)
        if place and string.sub(place, -20) == string.sub(member, 1, 20) then call('HDEL', stem .. 'wakeable', id) end
      end
    end
    call('ZREMRANGEBYRANK', stem .. 'delayed', 0, #members - 1)
    moved = moved + #members
    due = earliest('delayed')
  end
  if largest > 1 and due == math.huge then call('DEL', stem .. 'largest:delayed') end
  store()
  local soon = math.min(lapse, due)
  return soon == math.huge and -1 or math.max(soon - now(), 0)
end`;

/** The active exclusive consumer, as "name until". Returns how long another still has it, or 0 once it is ours. */
export const OWNER = `
local function own(name, leaseMs)
  local owner, lapse = string.match(call('GET', stem .. 'owner') or '', '^(%S+) (%d+)$')
  if owner and owner ~= name and tonumber(lapse) > now() then return tonumber(lapse) - now() end
  call('SET', stem .. 'owner', string.format('%s %.0f', name, math.max(now() + leaseMs, owner == name and tonumber(lapse) or 0)))
  return 0
end`;
