import { CALL_BYTES, CLOCK, COUNTS, LINES, MARK } from './fragments.js';
import { TURN, TURN_PRIORITY } from './keyed.js';
import { DRAINING, script } from './script.js';
import { PROMOTE, STORING } from './storing.js';

const MOST_TAKES = 10_000;
// Where keys have turns, a peek looks at this many items in one call.
const MOST_LOOKED = 1000;

/** Takes whose lease has lapsed, oldest first. Reading counts their messages as waiting, but only a take moves them. */
const LAPSED = `local lapsed = call('ZRANGEBYSCORE', stem .. 'leases', '-inf', now(), 'LIMIT', 0, 1000)`;

/** Replies with the waiting, running, delayed and dead messages, and then 0 if no message has a key. */
export const STATS = script(
  DRAINING,
  CLOCK,
  LINES,
  LAPSED,
  `
local due, returning = call('ZCOUNT', stem .. 'delayed', '-inf', now()), 0
for _, take in ipairs(lapsed) do
  returning = returning + #string.gsub(string.sub(call('HGET', stem .. 'takes', take) or '', 14), '1+', '')
end
return {
  countWaiting() + due + returning,
  (tonumber(call('GET', stem .. 'processing')) or 0) - returning,
  call('ZCARD', stem .. 'delayed') - due,
  call('ZCARD', stem .. 'dead'),
  call('EXISTS', stem .. 'keyed:states', stem .. 'next'),
}`,
);

/**
 * ARGV: how many to skip, a limit, and a cursor or 0. The reply is the settings; a cursor to go on from or 0, and how many
 * are then still to skip; and an item and any due time for each message.
 */
const PAGE = `
local reply, bytes, skip, limit = {call('GET', stem .. 'settings') or '0 0', 0, 0}, 0, tonumber(ARGV[1]), math.min(tonumber(ARGV[2]), 256)
local function room() return bytes > ${CALL_BYTES} and 0 or limit + 3 - #reply end
local function full() return room() == 0 end
local function add(item, dueAt)
  reply[#reply + 1] = {item, dueAt}
  bytes = bytes + #item
end`;

/** Messages in the order that takes would give them, with only the first of each key. The cursor counts the items of all lists. */
export const PEEK = script(
  DRAINING,
  STORING,
  COUNTS,
  PROMOTE,
  LAPSED,
  PAGE,
  `
local cursor, position, looked = tonumber(ARGV[3]), 0, 0
if cursor == 0 then promote(true) end
for _, take in ipairs(cursor == 0 and lapsed or {}) do
  for place in string.gmatch(string.sub(call('HGET', stem .. 'takes', take) or '', 14), '()0') do
    if full() then return reply end
    local item = skip == 0 and call('LINDEX', stem .. 'processing:' .. take, place - 1)
    if item then add(withCounts(entryIn(item), nil, 1)) end
    skip = math.max(skip - 1, 0)
  end
end
local anyTurns = call('EXISTS', stem .. 'turns') == 1
local function messageAt(item, priority)
  local turnStamp, key = string.match(item, '^${MARK}(%d+)|(.*)')
  if not key then return item end
  local state = stateOf(key)
  local at = state[${TURN}] == turnStamp and state[${TURN_PRIORITY}] == priority and nextList(key, state)
  return at and headOf(key, state, at)
end
local function read(command, key, length, priority, largest)
  local index = math.min(math.max(cursor - position, 0), length)
  if not anyTurns or not priority then
    local passed = math.min(skip, length - index)
    index, skip = index + passed, skip - passed
  end
  while index < length and not full() and looked < ${MOST_LOOKED} do
    local step = math.min(room() + skip, 16, stepAfter(looked, bytes, largest))
    for _, item in ipairs(call(command, key, index, math.min(index + step, length) - 1)) do
      local entry = not full() and (priority and messageAt(item, priority) or not priority and string.sub(item, 21))
      if entry and skip > 0 then skip = skip - 1 elseif entry then add(entry) end
      index, looked = index + 1, looked + 1 + (entry and #entry / 10000 or 0)
    end
  end
  if looked >= ${MOST_LOOKED} and reply[2] == 0 then reply[2], reply[3] = position + index, skip end
  position = position + length
end
for _, level in ipairs(levelsIn(call('GET', stem .. 'levels'))) do
  read('LRANGE', lineOf(level), call('LLEN', lineOf(level)), level, largestIn('waiting'))
end
read('ZRANGE', stem .. 'delayed', call('ZCOUNT', stem .. 'delayed', '-inf', now()), nil, largestIn('delayed'))
return reply`,
);

/** Those that are due already count as waiting. */
export const PEEK_DELAYED = script(
  DRAINING,
  STORING,
  PAGE,
  `
local rank = call('ZCOUNT', stem .. 'delayed', '-inf', now()) + skip
while not full() and rank < 2 ^ 32 do
  local found = call('ZRANGE', stem .. 'delayed', rank, rank, 'WITHSCORES')
  if #found == 0 then break end
  add(string.sub(found[1], 21), found[2])
  rank = rank + 1
end
return reply`,
);

/** The open messages of takes whose lease holds, in the order they were taken. */
export const PEEK_RUNNING = script(
  DRAINING,
  STORING,
  PAGE,
  `
local order, records = {}, {}
for _, take in ipairs(call('ZRANGEBYSCORE', stem .. 'leases', now() + 1, '+inf', 'LIMIT', 0, ${MOST_TAKES})) do
  records[take] = call('HGET', stem .. 'takes', take)
  if records[take] then order[#order + 1] = string.sub(records[take], 1, 13) .. take end
end
table.sort(order)
for _, timeAndTake in ipairs(order) do
  local take = string.sub(timeAndTake, 14)
  for place in string.gmatch(string.sub(records[take], 14), '()0') do
    if full() then return reply end
    local entry = skip == 0 and call('LINDEX', stem .. 'processing:' .. take, place - 1)
    if entry then add(entry) end
    skip = math.max(skip - 1, 0)
  end
end
return reply`,
);

/**
 * Replies with the two totals; how many delays and leases have ended, whose messages wait outside the lists; 0 unless a message with
 * a key waits; and the time of the first message in each priority's list, or -1 if it has none or is behind many turns.
 */
export const ACTIVITY = script(`${CLOCK}${LINES}
local totals = call('HMGET', stem .. 'totals', 'finished', 'failed')
local ended = call('ZCOUNT', stem .. 'delayed', '-inf', now()) + call('ZCOUNT', stem .. 'leases', '-inf', now())
local reply = {totals[1] or 0, totals[2] or 0, ended, call('EXISTS', stem .. 'keyed:waiting', stem .. 'next')}
for _, level in ipairs(levelsIn(call('GET', stem .. 'levels'))) do
  -- Behind many turns, a message is no older than those of their keys, unless those were flushed.
  for index = 0, 99 do
    local item = call('LINDEX', lineOf(level), index) or ''
    if string.byte(item) ~= 1 then
      if item ~= '' then reply[#reply + 1] = string.match(item, '^[^|]*1|[^|]*|(%d+)') or -1 end
      break
    end
    if index == 99 then reply[#reply + 1] = -1 end
  end
end
return reply`);
