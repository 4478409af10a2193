import { COMMITS } from './committing.js';
import { COUNTS, LAST_ERROR, MARK, OWNER } from './fragments.js';
import { LISTS, TURN } from './keyed.js';
import { DRAINING, ONCE, script } from './script.js';
import { STORING, TAKES } from './storing.js';
import { UPGRADE_KEYS } from './upgrading-keys.js';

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
 * ARGV 4 is JSON with one [kind, take, position, argument, key, chain id, failures, error, letter id] for each disposition, or run of acknowledgements.
 * Only an entry that has a key and did not come from its key's list has a chain id: see upgrading-keys.ts.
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
  `if not ARGV[6] then ${UPGRADE_KEYS} end`,
  COUNTS,
  LAST_ERROR,
  TAKES,
  OWNER,
  COMMITS,
  `
now()
local takes, lost, deadCount, finished, failed = {}, {}, 0, 0, 0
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
-- Whether an entry that is in no key's list has its key's place. Another program's may name a key that it never joined.
local function unchain(key, chainId)
  return call('HGET', stem .. 'keyed:chained', key) == chainId and call('HDEL', stem .. 'keyed:chained', key)
end
-- Frees the place of a message that leaves the queue, and returns its key if it had one.
local function leave(key, chainId)
  if not key or key == '' or (chainId and not unchain(key, chainId)) then return end
  local state = freePlace(key)
  if state[${TURN}] == '' or state[${LISTS + 4}] then offerTurn(key, state) end
  return key
end
local function deadLetter(entry, failure, key, id)
  deadCount = deadCount + 1
  local letter, score = '1|' .. (key or '') .. '\\n' .. entry, microseconds + deadCount
  if call('HSETNX', stem .. 'letters', id, letter) == 0 then
    id = id .. string.format('-%.0f', score)
    call('HSET', stem .. 'letters', id, letter)
  end
  call('HSET', stem .. 'obituaries', id, failure)
  call('ZADD', stem .. 'dead', score, id)
  if key then call('ZADD', stem .. 'keyed:dead', 0, key .. '\\n' .. id) end
end

-- The fence: a commit applies only while its message is open in its take.
local function mayCommit(commit, take, position)
  if not take.record then return refuse(commit, take.leased and 'flushed' or 'lost') end
  if string.byte(take.record, 14 + position) ~= 48 then return refuse(commit, 'lost') end
  return admits(commit)
end

local steps, keys = cjson.decode(ARGV[4]), {}
for _, step in ipairs(steps) do if step ~= true and step[5] and step[5] ~= '' then keys[#keys + 1] = step[5] end end
if #keys > 0 then loadStates(keys) end

local kind, name, position, argument, key, chainId, failures, lastError, letterId
local function released(entry) return withCounts(entry, nil, 0) end
local function retried(entry)
  if failures > tonumber(string.match(entry, '^~(%d+),') or 0) then failed = failed + 1 end
  return withCounts(withError(entry, lastError), failures, 0)
end
for index, step in ipairs(steps) do
  if step == true then position = position + 1 else kind, name, position, argument, key, chainId, failures, lastError, letterId = unpack(step) end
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
      count('processing', 1)
    end
    if entry or (take.leased and not take.record) then call('ZADD', stem .. 'leases', now() + argument, alone) end
  elseif take.record and kind == 'acks' then
    mark(take, position, argument)
    finished = finished + argument
  elseif take.record and string.byte(take.record, 14 + position) == 48 then
    -- The run that covers a keyed acknowledgement comes after it.
    if kind == 'ack' or kind == 'leave' then
      leave(key, chainId)
      if kind == 'ack' then
        mark(take, position, 1)
        finished = finished + 1
      end
    else
      local item = call('LINDEX', stem .. 'processing:' .. name, position)
      if item and chainId and kind ~= 'deadLetter' and unchain(key, chainId) then
        item, chainId = '${MARK} ' .. listName(key, rankOf(0, true)) .. '\\n' .. item, false
      end
      if not item then
      elseif kind == 'retry' or kind == 'early' then
        giveBack(item, retried, false, argument > 0 and now() + argument + 1 or 0, commit, kind == 'early')
      elseif kind == 'deadLetter' then
        deadLetter(entryIn(item), argument, leave(key, chainId), letterId)
      elseif argument > 0 and chainId then
        -- It is not in its key's list, so it has to wait by itself.
        giveBack(item, released, true, now() + argument + 1)
      else
        if argument > 0 then hold(key, 'limited', now() + argument + 1) end
        giveBack(item, released, true, 0, false, kind == 'unstarted')
      end
      mark(take, position, 1)
    end
  end
end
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
count('processing', -settled)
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
