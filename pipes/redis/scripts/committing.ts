import { SWEEP_SIZE, SWEEPING } from './expiring.js';
import { DRAINING, ONCE, script } from './script.js';
import { STORING } from './storing.js';
import { UPGRADE } from './upgrading.js';
import { END_DELAY } from './waking.js';

// These run once for each key or commit, so they keep to flat lists and counters: in Lua, a table or a `#` costs more than the rest.

/** Reads what `CommitLists` wrote. `given` has the values. */
const READ = `
local lists, find, sub = ARGV[6], string.find, string.sub
local stop = find(lists, '\\0', 1, true)
local channel, starts, terms, keys = unpack(cjson.decode(sub(lists, 1, stop - 1)))
local given, givenEnd, listsEnd = {}, 0, #lists
while stop < listsEnd do
  local start = stop + 1
  stop, givenEnd = find(lists, '\\0', start, true), givenEnd + 1
  given[givenEnd] = sub(lists, start, stop - 1)
end`;

/**
 * Reads the head of each of `keys` into `stored`. `heads` has each as the commits so far have left it, and `values` and `expiries`
 * have something for each that has changed. All go by the key's place in `keys`.
 */
const LOAD = `
local time, expired, values, expiries = now(), {}, {}, {}
local stored, heads = {}, {}
for first = 0, #keys - 1, 2000 do
  local found = call('HMGET', stem .. 'heads', unpack(keys, first + 1, math.min(first + 2000, #keys)))
  for index = 1, #found do
    local head, place = found[index], first + index
    stored[place], heads[place], values[place] = head, head, false
    if head and byte(head) ~= BAR and tonumber(match(head, '^%d+')) <= time then
      expired[#expired + 1], heads[place], values[place] = head, false, ''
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
  local newHeads, newValues, newKeys, expiring, goneKeys, goneHeads, notExpiring, written = {}, {}, {}, {}, {}, {}, {}, {}
  local headsEnd, valuesEnd, keysEnd, expiringEnd = 0, 0, 0, 0
  for place = 1, #keys do
    local key, head, before, value = keys[place], heads[place], stored[place], values[place]
    if value then
      if not head then
        goneKeys[#goneKeys + 1] = key
      elseif not before then
        newKeys[keysEnd + 1], newKeys[keysEnd + 2], keysEnd = '0', key, keysEnd + 2
      end
      if head and head ~= '' then
        newHeads[headsEnd + 1], newHeads[headsEnd + 2], headsEnd = key, head, headsEnd + 2
        if before or value ~= '' then newValues[valuesEnd + 1], newValues[valuesEnd + 2], valuesEnd = key, value, valuesEnd + 2 end
      elseif before then
        goneHeads[#goneHeads + 1] = key
      end
      if expiries[place] then
        expiring[expiringEnd + 1], expiring[expiringEnd + 2], expiringEnd = expiries[place], key, expiringEnd + 2
      elseif before and byte(before) ~= BAR then
        notExpiring[#notExpiring + 1] = key
      end
      if before or value ~= '' then
        local kind = match(key, '^[^:]*')
        local ofKind = written[kind] or {}
        written[kind], ofKind[#ofKind + 1] = ofKind, key
      end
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
  for kind, ofKind in pairs(written) do redis.pcall('PUBLISH', channel .. kind, cjson.encode(ofKind)) end
end`;

/**
 * Lets a script carry commits, if ARGV 6 is not empty. `CommitLists` writes that.
 * `commits` then has a commit or false for each item of the call, and the script has these functions:
 *
 * - `admits(commit)` says whether all that it expects holds, and otherwise refuses it as a conflict.
 * - `refuse(commit, reason)` notes a refusal for the reply.
 * - `apply(commit)` makes its changes. Call `store()` afterwards, as for any message.
 * - `finish(text)` writes the entries, and returns the script's reply.
 *
 * A repeat returns here. Until `apply` or `finish`, nothing is written. Needs ONCE, STORING, and the marker's value in `last`.
 */
export const COMMITS = `
local commits, admits, refuse, apply, finish = nil, nil, nil, nil, remember
if ARGV[6] and ARGV[6] ~= '' then
  ${UPGRADE}
  local byte, match, BAR, refusals = string.byte, string.match, 124, {}
  ${READ}
  commits = starts
  ${SWEEPING}${END_DELAY}${LOAD}${SAVE}
  -- Only the refusals are remembered for a repeat. The entries of a conflict are read afresh.
  local function answer(text, dueInMs)
    local conflicts = {}
    if string.find(text, '\\n', 1, true) then
      local inConflict = {}
      for label in string.gmatch(match(text, '\\n.*'), 'conflict:(%d+)') do inConflict[tonumber(label)] = true end
      for _, commit in ipairs(commits) do
        if commit and inConflict[terms[commit]] then
          local entries = {}
          for at = commit + 4, terms[commit + 1], 2 do
            local head = heads[terms[at]]
            entries[#entries + 1] = head or ''
            entries[#entries + 1] = head and call('HGET', stem .. 'values', keys[terms[at]]) or ''
          end
          conflicts[#conflicts + 1] = entries
        end
      end
    end
    return {time, dueInMs, text, conflicts}
  end
  local earlier = earlierReply(last)
  if earlier then return answer(earlier, dueIn()) end

  function refuse(commit, reason) refusals[#refusals + 1] = reason .. ':' .. terms[commit] end
  function admits(commit)
    for at = commit + 4, terms[commit + 1], 2 do
      local head = heads[terms[at]]
      if (head and match(head, '^%d*|%d+|([^|]*)') or false) ~= terms[at + 1] then return refuse(commit, 'conflict') end
    end
    return true
  end
  -- Redis is slow to turn a number into text, and most writes of a call have the same ttlMs.
  local expiryAfter = {}
  function apply(commit)
    for at = terms[commit + 1] + 1, terms[commit + 2], 4 do
      local place, head, ttlMs = terms[at], terms[at + 1], terms[at + 3]
      if ttlMs then
        expiryAfter[ttlMs] = expiryAfter[ttlMs] or string.format('%.0f', time + ttlMs)
        head = expiryAfter[ttlMs] .. head
      end
      heads[place], values[place], expiries[place] = head, given[terms[at + 2]] or '', ttlMs and expiryAfter[ttlMs]
    end
    if not terms[commit + 3] then return end
    local sends, wakes = unpack(terms[commit + 3])
    for index = 1, #sends, 4 do add(ARGV[sends[index]], sends[index + 1], sends[index + 2], sends[index + 3], true) end
    for index = 1, #wakes do endDelay(wakes[index]) end
  end
  function finish(text)
    save()
    local dueInMs = dueIn()
    if dueInMs == 0 then
      sweep(math.min(100 + #keys, ${SWEEP_SIZE}))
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
