import { SWEEP_SIZE, SWEEPING } from './expiring.js';
import { KEYS, STORING } from './fragments.js';
import { DRAINING, ONCE, script } from './script.js';
import { UPGRADE } from './upgrading.js';
import { END_DELAY } from './waking.js';

/** Reads the head of every key that the commits name. From then on `heads` has each as the commits so far have left it. */
const LOAD = `
local stored, heads, values, changed, expired = {}, {}, {}, {}, {}
local function change(key, head, value)
  if not values[key] then changed[#changed + 1] = key end
  heads[key], values[key] = head, value
end
local keys, count, time = {}, 0, now()
for _, commit in ipairs(commits) do
  for part = 2, commit == 0 and 0 or 3 do
    local list = commit[part]
    for index = 1, #list, part == 2 and 2 or 4 do
      local key = list[index]
      if stored[key] == nil then count = count + 1 keys[count], stored[key] = key, false end
    end
  end
end
for first = 1, count, 2000 do
  local found = call('HMGET', stem .. 'heads', unpack(keys, first, math.min(first + 1999, count)))
  for index = 1, #found do
    local head = found[index]
    if head then
      local key = keys[first + index - 1]
      stored[key], heads[key] = head, head
      if byte(head) ~= BAR and tonumber(match(head, '^%d+')) <= time then
        expired[#expired + 1] = head
        change(key, false, '')
      end
    end
  end
end
-- A script that fails is not rolled back, so a key of the wrong type must fail it now.
call('LLEN', main)
call('HLEN', stem .. 'values')
call('ZCARD', stem .. 'keys')
call('ZCARD', stem .. 'expiries')`;

/** Writes what has changed, with one command of each kind, and tells the watchers. */
const SAVE = `
local function save()
  local newHeads, newValues, newKeys, expiring, goneKeys, goneHeads, notExpiring, kinds = {}, {}, {}, {}, {}, {}, {}, {}
  local function push(list, first, second)
    local length = #list
    list[length + 1], list[length + 2] = first, second
  end
  for index = 1, #changed do
    local key = changed[index]
    local head, before = heads[key], stored[key]
    local hasHead = head and head ~= ''
    local expires = hasHead and byte(head) ~= BAR
    if not head then push(goneKeys, key) elseif not before then push(newKeys, '0', key) end
    if hasHead then push(newHeads, key, head) elseif before then push(goneHeads, key) end
    if hasHead and (before or values[key] ~= '') then push(newValues, key, values[key]) end
    if expires then push(expiring, match(head, '^%d+'), key) elseif before and byte(before) ~= BAR then push(notExpiring, key) end
    if before or values[key] ~= '' then
      local kind = match(key, '^[^:]*')
      kinds[kind] = kinds[kind] or {}
      push(kinds[kind], key)
    end
  end
  inChunks('HSET', stem .. 'heads', newHeads)
  inChunks('HSET', stem .. 'values', newValues)
  inChunks('ZADD', stem .. 'keys', newKeys)
  inChunks('ZADD', stem .. 'expiries', expiring)
  inChunks('ZREM', stem .. 'keys', goneKeys)
  inChunks('HDEL', stem .. 'heads', goneHeads)
  inChunks('HDEL', stem .. 'values', goneHeads)
  inChunks('ZREM', stem .. 'expiries', notExpiring)
  orphan(expired)
  for kind, written in pairs(kinds) do redis.pcall('PUBLISH', channel .. kind, cjson.encode(written)) end
end`;

/**
 * Lets a script carry commits, if ARGV 6 is not empty. That is JSON: the start of the watchers' channels, and a list with 0 or a
 * `WireCommit` for each item of the call. `commits` is then that list, and the script has these functions:
 *
 * - `admits(commit)` says whether all that it expects holds, and otherwise refuses it as a conflict.
 * - `refuse(commit, reason)` notes a refusal for the reply.
 * - `apply(commit)` makes its changes. Call `store()` afterwards, as for any message.
 * - `finish(text)` writes the entries, and returns the script's reply.
 *
 * A repeat returns here. Until `apply` or `finish`, nothing is written. Needs ONCE, STORING, KEYS, and the marker's value in `last`.
 */
export const COMMITS = `
local commits, admits, refuse, apply, finish = nil, nil, nil, nil, remember
if ARGV[6] and ARGV[6] ~= '' then
  ${UPGRADE}
  local byte, match, BAR, refusals, channel = string.byte, string.match, 124, {}, nil
  channel, commits = unpack(cjson.decode(ARGV[6]))
  ${SWEEPING}${END_DELAY}${LOAD}${SAVE}
  -- Only the refusals are remembered for a repeat. The entries of a conflict are read afresh.
  local function answer(text, dueInMs)
    local conflicts = {}
    if string.find(text, '\\n', 1, true) then
      local inConflict = {}
      for label in string.gmatch(match(text, '\\n.*'), 'conflict:(%d+)') do inConflict[tonumber(label)] = true end
      for _, commit in ipairs(commits) do
        if commit ~= 0 and inConflict[commit[1]] then
          local entries = {}
          for index = 1, #commit[2], 2 do
            local key = commit[2][index]
            entries[index], entries[index + 1] = heads[key] or '', heads[key] and call('HGET', stem .. 'values', key) or ''
          end
          conflicts[#conflicts + 1] = entries
        end
      end
    end
    return {time, dueInMs, text, conflicts}
  end
  local earlier = earlierReply(last)
  if earlier then return answer(earlier, dueIn()) end

  function refuse(commit, reason) refusals[#refusals + 1] = reason .. ':' .. commit[1] end
  function admits(commit)
    local expected = commit[2]
    for index = 1, #expected, 2 do
      local head = heads[expected[index]]
      if (head and match(head, '^%d*|%d+|([^|]*)') or false) ~= expected[index + 1] then return refuse(commit, 'conflict') end
    end
    return true
  end
  -- Redis is slow to turn a number into text, and most writes of a call have the same ttlMs.
  local expiries = {}
  function apply(commit)
    local writes, sends, wakes = commit[3], commit[4], commit[5]
    for index = 1, #writes, 4 do
      local head, ttlMs = writes[index + 1], writes[index + 3]
      if ttlMs > 0 then
        expiries[ttlMs] = expiries[ttlMs] or string.format('%.0f', time + ttlMs)
        head = expiries[ttlMs] .. head
      end
      change(writes[index], head, writes[index + 2])
    end
    for index = 1, sends and #sends or 0, 3 do add(ARGV[sends[index]], sends[index + 1], sends[index + 2], true) end
    for index = 1, wakes and #wakes or 0 do endDelay(wakes[index]) end
  end
  function finish(text)
    save()
    local dueInMs = dueIn()
    if dueInMs == 0 then
      sweep(math.min(100 + #changed, ${SWEEP_SIZE}))
      dueInMs = dueIn()
    end
    return answer(remember(#refusals > 0 and text .. '\\n' .. table.concat(refusals, ' ') or text), dueInMs)
  end
end`;

/**
 * ARGV 4 is "drain" to write even at maxmemory, "send" to do so with messages, or "add" for messages that a full server refuses.
 * ARGV 5 is as in SEND, and 6 as in COMMITS. The text of the reply is "new" for a queue's first use.
 */
export const COMMIT = script(
  ONCE,
  `
local last = call('GET', marker)
if tonumber(last or 0) < tonumber(ARGV[5]) then return 'early' end
if ARGV[4] ~= 'add' then ${DRAINING} end`,
  STORING,
  KEYS,
  COMMITS,
  `
-- For "add" this is the first write, and it needs memory.
local isNew = ARGV[4] ~= 'drain' and call('SET', stem .. 'settings', '0 0', 'NX')
for _, commit in ipairs(commits) do
  if admits(commit) then apply(commit) end
end
store()
return finish(isNew and 'new' or '')`,
);
