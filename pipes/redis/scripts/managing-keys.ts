import { CALL_BYTES, MARK } from './fragments.js';
import { DELAYED, LISTS, RUNNING, SLEEPING } from './keyed.js';
import { DRAINING, script, type Script } from './script.js';
import { PROMOTE, STORING } from './storing.js';
import { INDEX_DEAD_KEYS, UPGRADE_KEYS } from './upgrading-keys.js';

// The scripts of the `keys` facet. ARGV 1 is the key, unless it says otherwise. Each does a bounded share of its work.

const PIECE = 500;

const keyScript = (...fragments: string[]): Script => script(DRAINING, STORING, UPGRADE_KEYS, PROMOTE, 'promote(true)', ...fragments);

/** The start and end of a key's members in a sorted set whose members are a key, a newline and more. */
const OF_KEY = `'[' .. ARGV[1] .. '\\n', '(' .. ARGV[1] .. '\\11'`;

export const KEY_STATS = keyScript(
  INDEX_DEAD_KEYS,
  `
local state = stateOf(ARGV[1])
local due = call('ZLEXCOUNT', stem .. 'keyed:delayed', '[' .. ARGV[1] .. '\\n', '(' .. ARGV[1] .. string.format('\\n%016.0f', now() + 1))
return {waitingIn(state) + due, state[${RUNNING}], state[${SLEEPING}] + state[${DELAYED}] - due, call('ZLEXCOUNT', stem .. 'keyed:dead', ${OF_KEY})}`,
);

/**
 * ARGV 2 to 5: a state, how many to skip, a limit, and a cursor or 0. Replies as PAGE in inspecting.ts does.
 * Waiting and running messages may have to be searched for, so a page can be empty and have a cursor to go on from.
 */
export const KEY_PEEK = keyScript(`
local key, skip, limit, cursor = ARGV[1], tonumber(ARGV[3]), math.min(tonumber(ARGV[4]), 256), tonumber(ARGV[5])
local state, items, bytes, position, looked = stateOf(key), {}, 0, 0, 0
local function isFull() return #items == limit or bytes > ${CALL_BYTES} or looked >= ${4 * PIECE} end
local function offer(item, dueAt)
  bytes = bytes + #item
  if skip > 0 then skip = skip - 1 else items[#items + 1] = {item, dueAt} end
end
if ARGV[2] == 'delayed' then
  local first = skip < 2 ^ 32 and skip or 2 ^ 32
  skip = 0
  for _, member in ipairs(call('ZRANGEBYLEX', stem .. 'keyed:delayed', ${OF_KEY}, 'LIMIT', first, limit)) do
    local dueAt = string.sub(member, -36, -21)
    if not isFull() then offer(findDelayed(dueAt, string.sub(member, -20)) or '', dueAt) end
  end
elseif ARGV[2] == 'waiting' then
  for at = ${LISTS}, #state, 4 do
    local length = state[at + 2] - state[at + 1]
    local offset = math.max(cursor - position, 0)
    if state[${DELAYED}] == 0 and state[at + 3] == length and offset < length then
      local passed = math.min(skip, length - offset)
      offset, skip = offset + passed, skip - passed
    end
    while offset < length and not isFull() do
      local entry = call('HGET', stem .. 'keyed:entries', listName(key, state[at]) .. state[at + 1] + offset)
      if entry and string.byte(entry) ~= 1 then offer(entry) end
      offset, looked = offset + 1, looked + 1
    end
    position = position + math.min(offset, length)
    if isFull() then break end
  end
elseif state[${RUNNING}] > 0 then
  -- By name, since renewals change their order in "leases".
  local takes = call('HKEYS', stem .. 'takes')
  table.sort(takes)
  position = cursor
  while position < #takes and not isFull() do
    position = position + 1
    local record = call('HGET', stem .. 'takes', takes[position])
    for index, item in ipairs(call('LRANGE', stem .. 'processing:' .. takes[position], 0, -1)) do
      looked = looked + 1 + #item / 1000
      if string.byte(record, 13 + index) == 48 and partsOf(item) == key and #items < limit then offer(item) end
    end
  end
end
return {call('GET', stem .. 'settings') or '0 0', isFull() and position or 0, skip, unpack(items)}`);

/** ARGV 2 is a JSON list of ids. */
export const KEY_FLUSH = keyScript(`
local key, named, bytes, looked = ARGV[1], {}, 0, 0
local state, ids = stateOf(key), cjson.decode(ARGV[2])
for _, id in ipairs(ids) do named[id] = true end
-- Nobody can name an entry that has lost its id.
local function isNamed(entry)
  local id = idOf(entry)
  return not id or named[id]
end
local function emptySlot(at, slot)
  call('HDEL', stem .. 'keyed:entries', listName(key, state[at]) .. slot)
  state[at + 3] = state[at + 3] - 1
end
for _, member in ipairs(call('ZRANGEBYLEX', stem .. 'keyed:delayed', ${OF_KEY}, 'LIMIT', 0, #ids)) do
  if bytes > ${CALL_BYTES} then break end
  local dueAt, tag = string.sub(member, -36, -21), string.sub(member, -20)
  local item = findDelayed(dueAt, tag) or ''
  local _, rank, slot, _, entry = partsOf(item)
  bytes = bytes + #item
  if isNamed(entry or '') then
    findDelayed(dueAt, tag, true)
    unlistWakeable(item, tag)
    call('ZREM', stem .. 'keyed:delayed', member)
    local count = slot and ${DELAYED} or ${SLEEPING}
    state[count] = state[count] - 1
    if slot then emptySlot(listOf(state, rank), slot) end
  end
end
for at = ${LISTS}, #state, 4 do
  headOf(key, state, at)
  for slot = state[at + 1], state[at + 2] - 1 do
    if bytes > ${CALL_BYTES} or looked >= ${2 * PIECE} then break end
    local entry = call('HGET', stem .. 'keyed:entries', listName(key, state[at]) .. slot)
    looked, bytes = looked + 1, bytes + #(entry or '')
    if entry and string.byte(entry) ~= 1 and isNamed(entry) then
      emptySlot(at, slot)
      waitingAdded = waitingAdded - 1
    end
  end
  headOf(key, state, at)
end
for _, take in ipairs(state[${RUNNING}] > 0 and call('HKEYS', stem .. 'takes') or {}) do
  for index, item in ipairs(call('LRANGE', stem .. 'processing:' .. take, 0, -1)) do
    local itsKey, _, _, flushed, entry = partsOf(item)
    if itsKey == key and flushed == 0 and isNamed(entry) then
      call('LSET', stem .. 'processing:' .. take, index - 1, '${MARK}' .. '1' .. string.sub(item, 2))
    end
  end
end
offerTurn(key, state)
store()`);

/**
 * ARGV: "sizes" or "ages", and a count. Corrects that many of the index's highest scores.
 * Replies with the highest score that it did not read, if any, and [key, score, waiting, running] for each that it did.
 */
export const HIGHEST_KEYS = keyScript(`
local index, most, found, bytes = stem .. 'keyed:' .. ARGV[1], tonumber(ARGV[2]), {}, 0
local scored = call('ZREVRANGE', index, 0, most, 'WITHSCORES')
while #found < most and scored[2 * #found + 1] and bytes < ${CALL_BYTES} do
  local key = scored[2 * #found + 1]
  local state = stateOf(key)
  local score = state[${RUNNING}] + waitingIn(state)
  if ARGV[1] == 'ages' then
    score = -2 ^ 53
    for at = ${LISTS}, #state, 4 do
      local head = state[at + 3] > 0 and headOf(key, state, at) or ''
      score, bytes = math.max(score, -(tonumber(string.match(head, '^[^|]*1|[^|]*|(%d+)') or '') or 2 ^ 53)), bytes + #head
    end
  end
  call('ZADD', index, string.format('%.0f', score), key)
  found[#found + 1] = {key, score, waitingIn(state), state[${RUNNING}]}
end
return {scored[2 * #found + 2] or '', found}`);

/** Replies with its concurrency or 0, and 1 if it is paused. */
export const KEY_SETTINGS = keyScript(`
return {call('HGET', stem .. 'keyed:concurrency', ARGV[1]) or 0, call('ZSCORE', stem .. 'keyed:holds', 'paused ' .. ARGV[1]) and 1 or 0}`);

/** ARGV 2 is a concurrency, or 0 for none. */
export const CONFIGURE_KEY = keyScript(`
local state = stateOf(ARGV[1])
if ARGV[2] == '0' then call('HDEL', stem .. 'keyed:concurrency', ARGV[1]) else call('HSET', stem .. 'keyed:concurrency', ARGV[1], ARGV[2]) end
anyOverride = true
offerTurn(ARGV[1], state)
store()`);

/** ARGV 2 and 3 are a reason, and milliseconds or "Infinity". */
export const HOLD = keyScript(`
hold(ARGV[1], ARGV[2], ARGV[3] == 'Infinity' and '+inf' or now() + ARGV[3] + 1)
store()`);

/** ARGV 2 is a reason. */
export const END_HOLD = keyScript(`
endHold(ARGV[2] .. ' ' .. ARGV[1])
store()`);

/** ARGV: a cursor, and a reason or ''. Ends the holds for that reason, or with none looks at every key afresh. Replies with the next cursor. */
export const REVIEW_KEYS = keyScript(`
local cursor, page
if ARGV[2] == '' then
  cursor, page = unpack(call('HSCAN', stem .. 'keyed:states', ARGV[1], 'COUNT', ${PIECE}))
else
  cursor, page = unpack(call('ZSCAN', stem .. 'keyed:holds', ARGV[1], 'MATCH', ARGV[2] .. ' *', 'COUNT', ${PIECE}))
end
for index = 1, #page, 2 do
  if ARGV[2] == '' then offerTurn(page[index], stateOf(page[index])) else endHold(page[index]) end
end
store()
return cursor`);

/** Replies with the holds that end soonest, and their times. */
export const SOONEST_HOLDS = keyScript(
  `return call('ZRANGEBYSCORE', stem .. 'keyed:holds', '-inf', '(+inf', 'WITHSCORES', 'LIMIT', 0, ${4 * PIECE})`,
);

/** ARGV: a cursor. Replies with the next cursor, and [key, waiting] for some of the paused keys. */
export const PAUSED_KEYS = keyScript(`
local cursor, page = unpack(call('ZSCAN', stem .. 'keyed:holds', ARGV[1], 'MATCH', 'paused *', 'COUNT', ${PIECE}))
local found = {}
for index = 1, #page, 2 do
  local key = string.sub(page[index], 8)
  if page[index + 1] == 'inf' or tonumber(page[index + 1]) > now() then found[#found + 1] = {key, waitingIn(stateOf(key))} end
end
return {cursor, found}`);
