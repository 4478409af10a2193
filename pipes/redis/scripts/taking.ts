import { CALL_BYTES, CLOCK, COUNTS, MARK, OWNER, STEP, WAKE } from './fragments.js';
import { DELAYED, RUNNING, TURN, TURN_PRIORITY } from './keyed.js';
import { DRAINING, script } from './script.js';
import { MOVING, TAKES, TIDY } from './storing.js';

// A take passes over about this many turns that no longer count, and then has its consumer ask again.
const MOST_POPPED = 1200;
// A message with a key takes about 10 µs, so this keeps a take to a few milliseconds.
const MOST_KEYED = 400;
// A turn is the mark, a stamp of 16 digits, a bar and the key.
const STAMP_END = 17;

/** In ARGV 6 of TAKE: the consumer waits by blocking on `arrived`. */
export const BLOCKS = 'blocks';
/** The same, and this take was sent behind the blocking command. So the consumer may have frozen since. */
export const UNBLOCKED = 'unblocked';

/** For a queue with priorities or keys: fills `entries` from each list in turn, and sets `more`. Needs MOVING. */
const TAKE_BY_PRIORITY = `
-- Puts a key's messages in the place of each turn, up to "room" in all.
local function expand(popped, priority, room)
  -- This runs for each message, so it counts for itself: in Lua a "#" is a search.
  local byte, sub, total = string.byte, string.sub, #popped
  local keys, turnKeys, names, places, turnCount, nameCount = {}, {}, {}, {}, 0, 0
  for index = 1, total do
    local key = byte(popped[index]) == 1 and sub(popped[index], ${STAMP_END + 2})
    turnKeys[index] = key
    if key then keys[turnCount + 1], turnCount = key, turnCount + 1 end
  end
  if turnCount > 0 then loadStates(keys) end
  turnsAdded = turnsAdded - turnCount
  local found, size, served = {}, 0, {}
  for index = 1, total do
    local item, key = popped[index], turnKeys[index]
    local state = key and states[key]
    if not key then
      size = size + 1
      found[size] = item
    elseif state[${TURN}] == sub(item, 2, ${STAMP_END}) and state[${TURN_PRIORITY}] == priority then
      state[${TURN}], served[#served + 1] = '', key
      local at, free = nextList(key, state)
      if at and priorityAt(state[at]) == priority then
        local name = listName(key, state[at])
        -- Each later item keeps room for one message.
        for _ = 1, math.min(free, state[at + 3], room - size - (total - index)) do
          local isPlain = state[${DELAYED}] == 0 and state[at + 3] == state[at + 2] - state[at + 1]
          if not isPlain and byte(headOf(key, state, at) or '${MARK}') == 1 then break end
          size, nameCount = size + 1, nameCount + 1
          names[nameCount], places[nameCount], found[size] = name .. string.format('%d', state[at + 1]), size, false
          state[at + 1], state[at + 3], state[${RUNNING}] = state[at + 1] + 1, state[at + 3] - 1, state[${RUNNING}] + 1
        end
        if state[at + 3] == 0 then state[at + 1] = state[at + 2] end
      end
    end
  end
  if nameCount > 0 then
    local stored = call('HMGET', stem .. 'keyed:entries', unpack(names))
    for index = 1, nameCount do found[places[index]] = '${MARK} ' .. names[index] .. '\\n' .. (stored[index] or '') end
    call('HDEL', stem .. 'keyed:entries', unpack(names))
    waitingAdded = waitingAdded - nameCount
  end
  for _, key in ipairs(served) do offerTurn(key, states[key]) end
  return found
end

local passed, perItem, isBare = 0, turns and tonumber(string.match(settings or '', '^%d+ %d+ (%d+)') or 1) or 1, false
local order = levelsIn(levels)
if turns then max = math.min(max, ${MOST_KEYED}) end
while #entries < max and bytes < ${CALL_BYTES} and passed < ${MOST_POPPED} do
  local at = order[1] == 0 and isBare and 2 or 1
  local priority = order[at]
  if not priority then more = false break end
  local room = math.min(stepAfter(#entries, bytes, tonumber(largest) or 1), max - #entries)
  local step = math.ceil(room / perItem)
  local popped = call('LPOP', lineOf(priority), step) or {}
  if #popped < step and priority == 0 then
    isBare = true
  elseif #popped < step then
    table.remove(order, at)
    saveLevels(order)
  end
  local found = turns and expand(popped, priority, room) or popped
  local before = #entries
  for index = 1, #found do entries[before + index], bytes = found[index], bytes + #found[index] end
  passed, perItem = passed + #popped, math.max(#found / math.max(#popped, 1), 1)
  if next(backs) then
    isBare = isBare and not backs[0]
    storeCollected()
    order = levelsIn(call('GET', stem .. 'levels'))
  end
end
store()
if more and #entries == 0 then soon = 0 end`;

/**
 * ARGV: the take's name, the most to take, leaseMs, the consumer's name if it is exclusive, the takes that it has
 * abandoned with spaces between, how it waits, then takes whose reply it never got. ARGV 6 is 0 if it does not wait, BLOCKS,
 * or else how long to count it as idle.
 * Replies "lookAgainMs ttlMs more new", the entries, and its own takes that had lapsed and were renewed.
 */
export const TAKE = script(
  DRAINING,
  CLOCK,
  STEP,
  WAKE,
  `
local take, max, leaseMs = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local soon, spared, leases, idle, holds = -1, {}, stem .. 'leases', stem .. 'idle', stem .. 'keyed:holds'
-- Before any write: a script that fails is not rolled back, and this user may not be allowed TIME.
now()
-- EXISTS counts a key each time that it is named, so one call answers three questions.
local present = call('EXISTS', leases, stem .. 'delayed', holds, holds, holds, idle, idle, idle, idle, idle, idle)
local needsTidying, anyIdle = present % 6 > 0, present >= 6
-- Lua builds a function each time that it passes the definition, so those that few takes need are defined where they are used.
if needsTidying then
  -- A client that repeats commands by itself has not seen this take yet, so all of it is still open.
  if call('HEXISTS', stem .. 'takes', take) == 1 then
    local ttl = string.match(call('GET', stem .. 'settings') or ' 0', ' %d+')
    return {'0' .. ttl .. ' 1 1', call('LRANGE', stem .. 'processing:' .. take, 0, -1)}
  end
  ${MOVING}${COUNTS}${TAKES}${TIDY}
  -- A consumer that is taking is alive, and may be about to settle what it held while it was blocked.
  local function spare(lapsed)
    if string.sub(lapsed, 1, 12) ~= string.sub(take, 1, 12) then return false end
    if ARGV[6] == '${UNBLOCKED}' then return true end
    call('ZADD', leases, now() + leaseMs, lapsed)
    spared[#spared + 1] = lapsed
    return true
  end
  for index = #ARGV, 7, -1 do reclaim(ARGV[index], false) end
  for abandoned in string.gmatch(ARGV[5], '%S+') do reclaim(abandoned, true) end
  soon = tidy(spare, present % 6 >= 3)
end
if ARGV[4] ~= '' then
  ${OWNER}
  local other = own(ARGV[4], leaseMs)
  if other > 0 then return {other .. ' 0 0 0', {}, spared} end
end

local settings, largest, levels, turns = unpack(call('MGET', stem .. 'settings', stem .. 'largest:waiting', stem .. 'levels', stem .. 'turns'))
local entries, bytes, more, isPlain = {}, 0, true, not (levels or turns)
if not isPlain then
  ${MOVING}${TAKE_BY_PRIORITY}
end
while isPlain and more and #entries < max and bytes < ${CALL_BYTES} do
  local step = max == 1 and 1 or math.min(stepAfter(#entries, bytes, tonumber(largest) or 1), max - #entries)
  local popped, before = call('LPOP', main, step == 1 and '1' or step) or {}, #entries
  more = #popped == step
  for index = 1, #popped do
    if bytes >= ${2 * CALL_BYTES} then
      -- Another program pushed large entries without noting their size. The rest go back, which notes it.
      ${MOVING}
      for last = #popped, index, -1 do enqueue(popped[last], 0, true) end
      store()
      more = true
      break
    end
    entries[before + index] = popped[index]
    bytes = bytes + #popped[index]
  end
end
-- A consumer that does not wait asks again whatever is left, so the count may matter to nobody.
local left = not more and 0 or (ARGV[6] ~= '0' or anyIdle or largest or ARGV[4] ~= '') and call('LLEN', main) or 1
if more and not isPlain then left = left + 1 end
if largest and left == 0 and call('EXISTS', stem .. 'keyed:states') == 0 then call('DEL', stem .. 'largest:waiting') end
local idleMs = ARGV[6] ~= '0' and tonumber(ARGV[6])
local function countAsIdle()
  call('ZREMRANGEBYSCORE', idle, '-inf', now())
  call('ZADD', idle, now() + idleMs, string.sub(take, 1, 12))
  if call('PTTL', idle) < idleMs then call('PEXPIRE', idle, ARGV[6]) end
end
if #entries == 0 then
  if idleMs then countAsIdle() end
  return {soon .. ' 0 0 0', {}, spared}
end

-- Other idle consumers are called to what is left, or told that they need not look.
local idleCount = anyIdle and call('ZCARD', idle) or 0
local othersIdle = idleCount > 0 and idleCount > call('ZREM', idle, string.sub(take, 1, 12))
if left > 0 and (othersIdle or ARGV[6] == '${UNBLOCKED}') then wake(left)
elseif othersIdle then redis.pcall('PUBLISH', stem .. 'wake', 'taken') end
-- One that may now be busy, or that others could stand in for, must ask again to be counted as idle.
local asksAgain = left > 0 or (idleMs and (othersIdle or #entries == max))
if idleMs and not asksAgain then countAsIdle() end

call('RPUSH', stem .. 'processing:' .. take, unpack(entries))
call('ZADD', leases, now() + leaseMs, take)
call('HSET', stem .. 'takes', take, string.format('%013.0f', now()) .. string.rep('0', #entries))
call('INCRBY', stem .. 'processing', #entries == 1 and '1' or #entries)
if not settings then call('SET', stem .. 'settings', '0 0') end
local head = (soon < 0 and ARGV[3] or math.min(soon, leaseMs)) .. string.match(settings or ' 0', ' %d+')
  .. (asksAgain and ' 1' or ' 0') .. (settings and ' 0' or ' 1')
return {head, entries, spared}`,
);

/** Ends the block of the consumer in ARGV 1. If that has just ended by itself, the next one ends at once. */
export const UNBLOCK = script(
  DRAINING,
  `
call('ZADD', stem .. 'called:' .. ARGV[1], '0', '')
call('PEXPIRE', stem .. 'called:' .. ARGV[1], '10000')`,
);
