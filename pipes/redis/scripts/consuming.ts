import { COMMITS } from './committing.js';
import { CALL_BYTES, CLOCK, COLLECTING, COUNTS, KEYS, LAST_ERROR, OWNER, STEP, STORING, TAKES, TIDY, WAKE } from './fragments.js';
import { DRAINING, ONCE, script } from './script.js';

/**
 * ARGV: the take's name, the most to take, leaseMs, the consumer's name if it is exclusive, the takes that it has
 * abandoned with spaces between, how long to count it as idle if there is nothing, then takes whose reply it never got.
 * Replies "lookAgainMs ttlMs more new", the entries, and its own takes that had lapsed and were renewed.
 */
export const TAKE = script(
  DRAINING,
  CLOCK,
  STEP,
  WAKE,
  `
local take, max, leaseMs = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local soon, spared, leases, idle = -1, {}, stem .. 'leases', stem .. 'idle'
-- Before any write: a script that fails is not rolled back, and this user may not be allowed TIME.
now()
-- EXISTS counts a key each time that it is named, so one call answers two questions.
local present = call('EXISTS', leases, stem .. 'delayed', idle, idle, idle)
local needsTidying, anyIdle = present % 3 > 0, present >= 3
-- Lua builds a function each time that it passes the definition, so those that few takes need are defined where they are used.
if needsTidying then
  -- A client that repeats commands by itself has not seen this take yet, so all of it is still open.
  if call('HEXISTS', stem .. 'takes', take) == 1 then
    local ttl = string.match(call('GET', stem .. 'settings') or ' 0', ' %d+')
    return {'0' .. ttl .. ' 1 1', call('LRANGE', stem .. 'processing:' .. take, 0, -1)}
  end
  ${COLLECTING}${COUNTS}${TAKES}${TIDY}
  -- A consumer that is taking is alive, and may be about to settle what it held while it was blocked.
  local function spare(lapsed)
    if string.sub(lapsed, 1, 12) ~= string.sub(take, 1, 12) then return false end
    call('ZADD', leases, now() + leaseMs, lapsed)
    spared[#spared + 1] = lapsed
    return true
  end
  for index = #ARGV, 7, -1 do reclaim(ARGV[index], false) end
  for abandoned in string.gmatch(ARGV[5], '%S+') do reclaim(abandoned, true) end
  soon = tidy(spare)
end
if ARGV[4] ~= '' then
  ${OWNER}
  local other = own(ARGV[4], leaseMs)
  if other > 0 then return {other .. ' 0 0 0', {}, spared} end
end

local settings, largest = unpack(call('MGET', stem .. 'settings', stem .. 'largest:waiting'))
local entries, bytes, more = {}, 0, true
while more and #entries < max and bytes < ${CALL_BYTES} do
  local step = max == 1 and 1 or math.min(stepAfter(#entries, bytes, tonumber(largest) or 1), max - #entries)
  local popped, before = call('LPOP', main, step == 1 and '1' or step) or {}, #entries
  more = #popped == step
  for index = 1, #popped do
    if bytes >= ${2 * CALL_BYTES} then
      -- Another program pushed large entries without noting their size. The rest go back, which notes it.
      ${COLLECTING}
      for last = #popped, index, -1 do front[#front + 1] = popped[last] end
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
if largest and left == 0 then call('DEL', stem .. 'largest:waiting') end
if #entries == 0 then
  if ARGV[6] ~= '0' then
    call('ZREMRANGEBYSCORE', idle, '-inf', now())
    call('ZADD', idle, now() + ARGV[6], string.sub(take, 1, 12))
    if call('PTTL', idle) < tonumber(ARGV[6]) then call('PEXPIRE', idle, ARGV[6]) end
  end
  return {soon .. ' 0 0 0', {}, spared}
end

-- Other idle consumers are called to what is left, or told that they need not look.
local idleCount = anyIdle and call('ZCARD', idle) or 0
local othersIdle = idleCount > 0 and idleCount > call('ZREM', idle, string.sub(take, 1, 12))
if othersIdle and left > 0 then wake(left) elseif othersIdle then redis.pcall('PUBLISH', stem .. 'wake', 'taken') end

call('RPUSH', stem .. 'processing:' .. take, unpack(entries))
call('ZADD', leases, now() + leaseMs, take)
call('HSET', stem .. 'takes', take, string.format('%013.0f', now()) .. string.rep('0', #entries))
call('INCRBY', stem .. 'processing', #entries == 1 and '1' or #entries)
if not settings then call('SET', stem .. 'settings', '0 0') end
-- Among others, it must ask again to be counted as idle.
local head = (soon < 0 and ARGV[3] or math.min(soon, leaseMs)) .. string.match(settings or ' 0', ' %d+')
  .. ((left > 0 or othersIdle) and ' 1' or ' 0') .. (settings and ' 0' or ' 1')
return {head, entries, spared}`,
);

/** The usual call of SETTLE, which needs none of its functions: a take, a position and a length for each run of acknowledgements. */
const ONLY_ACKS = `
if ARGV[4] == '' then
  local takes, lost, settled, finished = stem .. 'takes', '', 0, 0
  for index = 6, #ARGV, 3 do
    local name, before, length = ARGV[index], 13 + ARGV[index + 1], tonumber(ARGV[index + 2])
    local record = call('HGET', takes, name)
    if record then
      local run = string.sub(record, before + 1, before + length)
      settled = settled + (string.find(run, '1', 1, true) and #string.gsub(run, '1+', '') or #run)
      finished = finished + length
      record = string.sub(record, 1, before) .. string.rep('1', length) .. string.sub(record, before + length + 1)
      if string.find(record, '0', 14, true) then
        call('HSET', takes, name, record)
      else
        call('DEL', stem .. 'processing:' .. name)
        call('ZREM', stem .. 'leases', name)
        call('HDEL', takes, name)
      end
    elseif not call('ZSCORE', stem .. 'leases', name) then
      lost = lost == '' and name or lost .. ' ' .. name
    end
  end
  if settled > 0 and settled >= tonumber(found[2] or 0) then
    call('DEL', stem .. 'processing')
  elseif settled > 0 then
    call('DECRBY', stem .. 'processing', settled)
  end
  if finished > 0 then redis.pcall('HINCRBY', stem .. 'totals', 'finished', finished == 1 and '1' or finished) end
  return remember(lost)
end`;

/**
 * ARGV 4 is JSON with one [kind, take, position, argument, key, id, failures, error, letter id] for each disposition, or run of acknowledgements.
 * It is empty for ONLY_ACKS. ARGV 5 is the consumer's name if it is exclusive. Replies with the takes that are no longer ours.
 * Unless ARGV 4 is empty, 6 is as in COMMITS. With commits, each disposition has a step at its own index.
 * The step `true` is the one before it again, for the next position.
 */
export const SETTLE = script(
  DRAINING,
  ONCE,
  `
local found = call('MGET', marker, stem .. 'processing')
local last = found[1]
local earlier = (ARGV[4] == '' or not ARGV[6]) and earlierReply(last)
if earlier then return earlier end`,
  ONLY_ACKS,
  STORING,
  KEYS,
  COUNTS,
  LAST_ERROR,
  TAKES,
  OWNER,
  COMMITS,
  `
now()
local takes, lost, keys, ids, deadCount, finished, failed = {}, {}, {}, {}, 0, 0, 0
local function load(name)
  local record = call('HGET', stem .. 'takes', name)
  local take = {before = record, record = record, leased = record or call('ZSCORE', stem .. 'leases', name)}
  if not take.leased then lost[#lost + 1] = name end
  takes[name] = take
  return take
end
local function mark(take, position, length)
  take.record = string.sub(take.record, 1, 13 + position) .. string.rep('1', length) .. string.sub(take.record, 14 + position + length)
end
local function deadLetter(entry, failure, key, entryId, id)
  deadCount = deadCount + 1
  -- Another program's entry may name a key that it never joined, and must not join it on a redrive.
  local chained = key ~= '' and (call('HGET', stem .. 'tails', key) == entryId or call('HEXISTS', stem .. 'next', entryId) == 1)
  local letter, score = '1|' .. (chained and key or '') .. '\\n' .. entry, microseconds + deadCount
  if call('HSETNX', stem .. 'letters', id, letter) == 0 then
    id = id .. string.format('-%.0f', score)
    call('HSET', stem .. 'letters', id, letter)
  end
  call('HSET', stem .. 'obituaries', id, failure)
  call('ZADD', stem .. 'dead', score, id)
end

-- The fence: a commit applies only while its message is open in its take.
local function mayCommit(commit, take, position)
  if not take.record then return refuse(commit, take.leased and 'flushed' or 'lost') end
  if string.byte(take.record, 14 + position) ~= 48 then return refuse(commit, 'lost') end
  return admits(commit)
end

local kind, name, position, argument, key, id, failures, lastError, letterId
for index, step in ipairs(cjson.decode(ARGV[4])) do
  if step == true then position = position + 1 else kind, name, position, argument, key, id, failures, lastError, letterId = unpack(step) end
  local take = takes[name] or load(name)
  local commit = commits and commits[index]
  local refused = commit and not mayCommit(commit, take, position)
  if commit and not refused then apply(commit) end
  if refused or kind == 'hold' then
    -- The message stays as it is.
  elseif kind == 'renew' then
    if take.leased then call('ZADD', stem .. 'leases', 'GT', now() + argument, name) end
    if take.leased and ARGV[5] ~= '' then own(ARGV[5], argument) end
  elseif kind == 'split' then
    -- A longer lease is for one message, so it moves to a take of its own.
    local alone = name .. '/' .. position
    local entry = take.record and string.byte(take.record, 14 + position) == 48 and call('LINDEX', stem .. 'processing:' .. name, position)
    if entry then
      call('RPUSH', stem .. 'processing:' .. alone, entry)
      call('HSET', stem .. 'takes', alone, string.sub(take.record, 1, 13) .. '0')
      mark(take, position, 1)
      count(1)
    end
    if entry or (take.leased and not take.record) then call('ZADD', stem .. 'leases', now() + argument, alone) end
  elseif take.record and kind == 'acks' then
    mark(take, position, argument)
    finished = finished + argument
  elseif take.record and string.byte(take.record, 14 + position) == 48 then
    -- The run that covers a keyed acknowledgement comes after it.
    if kind == 'ack' then
      mark(take, position, 1)
      finished = finished + 1
    elseif kind ~= 'leave' then
      local entry = call('LINDEX', stem .. 'processing:' .. name, position)
      if entry and kind == 'retry' and failures > tonumber(string.match(entry, '^~(%d+),') or 0) then failed = failed + 1 end
      if not entry then
      elseif kind == 'release' then front[#front + 1] = withCounts(entry, nil, 0)
      elseif kind == 'retry' then
        offer(withCounts(withError(entry, lastError), failures, 0), argument > 0 and now() + argument + 1 or 0, commit and idOf(entry))
      else deadLetter(entry, argument, key, id, letterId) end
      mark(take, position, 1)
    end
    if key and key ~= '' then keys[#keys + 1], ids[#ids + 1] = key, id end
  end
end
leave(keys, ids)
store()

local settled = 0
local function open(record)
  if not string.find(record, '1', 14, true) then return #record - 13 end
  if not string.find(record, '0', 14, true) then return 0 end
  return #string.gsub(string.sub(record, 14), '1+', '')
end
for name, take in pairs(takes) do
  if take.record ~= take.before then
    local left = open(take.record)
    settled = settled + open(take.before) - left
    if left == 0 then drop(name) else call('HSET', stem .. 'takes', name, take.record) end
  end
end
count(-settled)
if finished > 0 then redis.pcall('HINCRBY', stem .. 'totals', 'finished', finished) end
if failed + deadCount > 0 then redis.pcall('HINCRBY', stem .. 'totals', 'failed', failed + deadCount) end
return finish(table.concat(lost, ' '))`,
);

/** ARGV: the consumer's name, then the takes whose reply it never got. */
export const CLOSE_CONSUMER = script(
  DRAINING,
  STORING,
  COUNTS,
  TAKES,
  `
for index = #ARGV, 2, -1 do reclaim(ARGV[index], false) end
store()
call('DEL', stem .. 'last:' .. ARGV[1])
call('ZREM', stem .. 'idle', ARGV[1])
if string.match(call('GET', stem .. 'owner') or '', '^%S+') == ARGV[1] then
  call('DEL', stem .. 'owner')
  redis.pcall('PUBLISH', stem .. 'wake', '')
end`,
);
