import { HIGHEST_PRIORITY } from '../../../lib/pipe/index.js';
import { MARK } from './fragments.js';

// Messages with a key. docs/internals/redis-format.md describes what Redis holds, and lib/pipe/keys.ts has the rules.
//
// Each key has a list for each rank: one for each priority, and ahead of it one for that priority's messages that have started.
// The lists are slots in the one hash `keyed:entries`, so that a command can serve many keys, and a flush deletes them at once.
// While a key can start a message, it has a turn in the queue's list for that message's priority.

/** Places in a key's state. From `LISTS` on, each list has four: its rank, first slot, end, and how many messages it has. */
export const [TURN, TURN_PRIORITY, RUNNING, SLEEPING, DELAYED, LISTS] = [1, 2, 3, 4, 5, 6];
// A message that is handed back returns to its own slot, unless so many have been taken since that passing their slots would be slow.
const WIDEST_GAP = 1000;

/** Reads and writes the states of keys. Needs CLOCK, LINES and COLLECTING. */
const STATES = `
local states, grown, slots, turnsAdded, waitingAdded = {}, {}, {}, 0, 0
local concurrency, anyOverride, anyHold, stamp
local function loadStates(keys)
  if not concurrency then
    concurrency = tonumber(string.match(call('GET', stem .. 'settings') or '', '^%d+ %d+ (%d+)') or 1)
    -- EXISTS counts a key each time that it is named, so one call answers two questions.
    local present = call('EXISTS', stem .. 'keyed:concurrency', stem .. 'keyed:holds', stem .. 'keyed:holds')
    anyOverride, anyHold = present % 2 == 1, present > 1
    now()
    stamp = string.format('%016.0f', microseconds)
  end
  for first = 1, #keys, 2000 do
    for index, packed in ipairs(call('HMGET', stem .. 'keyed:states', unpack(keys, first, math.min(first + 1999, #keys)))) do
      local key = keys[first + index - 1]
      states[key] = states[key] or packed and cmsgpack.unpack(packed) or {'', 0, 0, 0, 0}
    end
  end
end
local function stateOf(key)
  if not states[key] then loadStates({key}) end
  return states[key]
end
local function waitingIn(state)
  local total = -state[${DELAYED}]
  for at = ${LISTS}, #state, 4 do total = total + state[at + 3] end
  return total
end
local function listName(key, rank) return key .. '\\n' .. string.char(65 + rank) end
local function saveSlots()
  inChunks('HSET', stem .. 'keyed:entries', slots)
  noteLargest('waiting', slots, 2, 2)
  slots = {}
end
local function saveStates()
  if not concurrency then return end
  local packed, ended, sizes, ages, last = {}, {}, {}, {}, 0
  for key, state in pairs(states) do
    if state[${RUNNING}] + state[${SLEEPING}] + (state[${LISTS + 3}] or 0) == 0 and waitingIn(state) + state[${DELAYED}] == 0 then
      ended[#ended + 1] = key
    else
      packed[last + 1], packed[last + 2], last = key, cmsgpack.pack(state), last + 2
      if grown[key] then
        sizes[#sizes + 1], sizes[#sizes + 2] = state[${RUNNING}] + waitingIn(state), key
        ages[#ages + 1], ages[#ages + 2] = '-' .. grown[key], key
      end
    end
  end
  saveSlots()
  inChunks('HSET', stem .. 'keyed:states', packed)
  -- Both are upper bounds. Taking and settling leave them alone, and whoever reads them corrects them.
  inChunks('ZADD', stem .. 'keyed:sizes', sizes)
  for first = 1, #ages, 2000 do call('ZADD', stem .. 'keyed:ages', 'GT', unpack(ages, first, math.min(first + 1999, #ages))) end
  inChunks('HDEL', stem .. 'keyed:states', ended)
  inChunks('ZREM', stem .. 'keyed:sizes', ended)
  inChunks('ZREM', stem .. 'keyed:ages', ended)
  count('turns', turnsAdded)
  count('keyed:waiting', waitingAdded)
  states, grown, turnsAdded, waitingAdded = {}, {}, 0, 0
end`;

/** Decides which message of a key is next. */
const TURNS = `
local function rankOf(priority, started) return 2 * (${HIGHEST_PRIORITY} - priority) + (started and 0 or 1) end
local function priorityAt(rank) return ${HIGHEST_PRIORITY} - math.floor(rank / 2) end
-- What the first slot of a list has. It moves the list past the slots of messages that are out.
local function headOf(key, state, at)
  saveSlots()
  while state[at + 1] < state[at + 2] do
    local head = call('HGET', stem .. 'keyed:entries', listName(key, state[at]) .. state[at + 1])
    if head then return head end
    state[at + 1] = state[at + 1] + 1
  end
end
-- The place in the state of the list that may start messages now, and how many.
local function nextList(key, state)
  local places = anyOverride and tonumber(call('HGET', stem .. 'keyed:concurrency', key)) or concurrency
  if state[${RUNNING}] >= places then return end
  local taken = state[${RUNNING}] + state[${SLEEPING}]
  for at = ${LISTS}, #state, 4 do if state[at] % 2 == 0 then taken = taken + state[at + 3] end end
  for at = ${LISTS}, #state, 4 do
    local free = places - (state[at] % 2 == 0 and state[${RUNNING}] or taken)
    if state[at + 3] > 0 and free > 0 and (state[${DELAYED}] == 0 or string.byte(headOf(key, state, at) or '') ~= 1) then
      if anyHold and call('HEXISTS', stem .. 'keyed:held', key) == 1 then return end
      return at, free
    end
  end
end
-- Call it after any change to a key. A turn counts only while the state has its stamp and priority, so none is ever searched for.
local function offerTurn(key, state, toFront)
  local at = nextList(key, state)
  if not at then state[${TURN}] = '' return end
  local priority, turn = priorityAt(state[at]), state[${TURN}]
  if turn ~= '' and state[${TURN_PRIORITY}] == priority and (turn == stamp or not toFront) then return end
  state[${TURN}], state[${TURN_PRIORITY}], turnsAdded = stamp, priority, turnsAdded + 1
  enqueue('${MARK}' .. stamp .. '|' .. key, priority, toFront)
end
local function hold(key, reason, untilMs)
  local state = stateOf(key)
  anyHold, state[${TURN}] = true, ''
  if call('ZADD', stem .. 'keyed:holds', 'GT', untilMs, reason .. ' ' .. key) == 1 then call('HINCRBY', stem .. 'keyed:held', key, 1) end
  -- Every idle consumer must learn of a new earliest end.
  if call('ZRANK', stem .. 'keyed:holds', reason .. ' ' .. key) == 0 then redis.pcall('PUBLISH', stem .. 'wake', '') end
end
-- "name" is a reason, a space and a key.
local function endHold(name)
  local key = string.match(name, ' (.*)')
  if call('ZREM', stem .. 'keyed:holds', name) == 1 and call('HINCRBY', stem .. 'keyed:held', key, -1) <= 0 then
    call('HDEL', stem .. 'keyed:held', key)
  end
  offerTurn(key, stateOf(key))
end`;

/**
 * Ways into a key's lists. An item in a take or in `delayed` is the mark, a number, a space, the name of its slot, a newline and
 * the entry. In `delayed` the number is the due time. In a take it is empty, or 1 once the message has been flushed.
 */
const LISTING = `
local function partsOf(item)
  if string.byte(item) ~= 1 then return end
  local _, last, number, key, rank, slot = string.find(item, '^${MARK}(%d*) ([^\\n]*)\\n(.)(%-?%d*)\\n')
  if last then return key, string.byte(rank) - 65, tonumber(slot), tonumber(number) or 0, string.sub(item, last + 1) end
end
local function listOf(state, rank)
  local at = ${LISTS}
  while state[at] and state[at] < rank do at = at + 4 end
  if state[at] ~= rank then for index = 0, 3 do table.insert(state, at + index, index == 0 and rank or 0) end end
  return at
end
local function fill(key, slot, entry)
  slots[#slots + 1], slots[#slots + 2], waitingAdded = slot, entry, waitingAdded + 1
  local createdAt = string.match(entry, '^[^|]*1|[^|]*|(%d+)') or string.format('%.0f', now())
  if not grown[key] or createdAt < grown[key] then grown[key] = createdAt end
end
-- Returns what a slot has in place of its message meanwhile.
local function delayInKey(key, slot, entry, dueAt, wakeId)
  local time = string.format('%016.0f', dueAt)
  local pointer = time .. delay('${MARK}' .. time .. ' ' .. slot .. '\\n' .. entry, dueAt, wakeId)
  call('ZADD', stem .. 'keyed:delayed', 0, key .. '\\n' .. pointer)
  call('ZADD', stem .. 'keyed:sizes', 'NX', 0, key)
  return '${MARK}' .. pointer
end
-- Adds a message at the back of a list, or with "toFront" at the front or in its "former" slot.
local function addToList(key, state, rank, entry, dueAt, wakeId, toFront, former)
  local at, name, slot = listOf(state, rank), listName(key, rank), nil
  local first = state[at + 1]
  if not toFront then
    slot, state[at + 2] = state[at + 2], state[at + 2] + 1
  else
    saveSlots()
    local isFree = former and former >= first - ${WIDEST_GAP} and call('HEXISTS', stem .. 'keyed:entries', name .. former) == 0
    slot = isFree and former or first - 1
    state[at + 1] = math.min(first, slot)
  end
  state[at + 3] = state[at + 3] + 1
  if dueAt == 0 then return fill(key, name .. slot, entry) end
  state[${DELAYED}] = state[${DELAYED}] + 1
  slots[#slots + 1], slots[#slots + 2] = name .. slot, delayInKey(key, name .. slot, entry, dueAt, wakeId)
end
local function freePlace(key)
  local state = stateOf(key)
  state[${RUNNING}] = math.max(state[${RUNNING}] - 1, 0)
  return state
end`;

/** The ways into a queue, with a key or without. Call `store` afterwards. */
const ROUTING = `
-- A new message.
local function add(entry, delayMs, key, priority, wakeable)
  local dueAt, wakeId = delayMs > 0 and now() + delayMs + 1 or 0, wakeable and delayMs > 0 and idOf(entry)
  if key ~= '' then
    local state = stateOf(key)
    addToList(key, state, rankOf(priority, false), entry, dueAt, wakeId)
    if state[${TURN}] == '' or state[${TURN_PRIORITY}] < priority then offerTurn(key, state) end
  elseif dueAt > 0 then delay(entry, dueAt, wakeId)
  else enqueue(entry, priority) end
end
-- An item from a take, with its entry as "change" makes it. An "unstarted" one that had no place before gives its place up.
local function giveBack(item, change, toFront, dueAt, wakeable, unstarted)
  local key, rank, slot, flushed, entry = partsOf(item)
  entry = change(entry or item)
  local wakeId = wakeable and dueAt > 0 and idOf(entry)
  if not key then
    if dueAt > 0 then delay(entry, dueAt, wakeId) else enqueue(entry, priorityOf(entry), toFront) end
    return
  end
  local state, started = freePlace(key), rank - rank % 2
  if flushed == 1 then
    -- Its key was flushed meanwhile.
  elseif unstarted and (dueAt == 0 or rank ~= started) then
    addToList(key, state, rank, entry, dueAt, wakeId, true, slot)
  elseif dueAt == 0 then
    addToList(key, state, started, entry, 0, nil, toFront)
  else
    state[${SLEEPING}] = state[${SLEEPING}] + 1
    delayInKey(key, listName(key, started), entry, dueAt, wakeId)
  end
  offerTurn(key, state, toFront)
end
-- An item that has been taken out of "delayed".
local function makeDue(item, tag)
  local key, rank, slot, dueAt, entry = partsOf(item)
  if not key then return enqueue(item, priorityOf(item)) end
  local state = stateOf(key)
  call('ZREM', stem .. 'keyed:delayed', key .. string.format('\\n%016.0f', dueAt) .. tag)
  if slot then
    state[${DELAYED}] = state[${DELAYED}] - 1
    fill(key, listName(key, rank) .. slot, entry)
  else
    state[${SLEEPING}] = state[${SLEEPING}] - 1
    addToList(key, state, rank, entry, 0)
  end
  offerTurn(key, state)
end
local function store()
  saveStates()
  storeCollected()
end`;

export const KEYED = STATES + TURNS + LISTING + ROUTING;
