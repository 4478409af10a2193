import { COMMITS } from './committing.js';
import { SWEEP_SEEN } from './expiring.js';
import { WAKE } from './fragments.js';
import { DRAINING, ONCE, script } from './script.js';
import { STORING } from './storing.js';
import { UPGRADE_KEYS } from './upgrading-keys.js';

/** `seen` has "expiresAt|id" of the first message with each de-duplication id. */
const DEDUPLICATING = `
local era, noted = nil, 0
local function firstWith(dedupeId)
  local expiresAt, id = string.match(call('HGET', stem .. 'seen', dedupeId) or '', '^(%d+)|(.*)')
  if id then return tonumber(expiresAt) > now() and id end
  -- Release 0.2.0 gave each id a key with a TTL, which counts while it starts with the token in "dedupe". No index lists those keys.
  if era == nil then era = call('GET', stem .. 'dedupe') end
  local old = era and call('GET', stem .. 'dedupe:' .. dedupeId)
  return old and string.sub(old, 1, 36) == era and string.sub(old, 37)
end
local function noteFirst(dedupeId, id, ms)
  local expiresAt = string.format('%.0f', now() + ms)
  call('HSET', stem .. 'seen', dedupeId, expiresAt .. '|' .. id)
  call('ZADD', stem .. 'seen:expiries', expiresAt, dedupeId)
  noted = noted + 1
end`;

/**
 * ARGV 4 is empty if all are plain and small, or JSON with [delayMs, key, priority, dedupeId, dedupeMs, keptId] for each entry. ARGV 5 is the number of a call that
 * must have been stored first, or 0; if it was not, the reply is "early" and nothing is done. ARGV 6 is as in COMMITS.
 * The entries follow.
 * Otherwise the reply is empty, or JSON: `new` for a queue's first use, `full` and `repeats` by message id.
 * The first write needs memory, so a full server refuses the whole call.
 */
export const SEND = script(
  `
local marker = stem .. 'last:' .. ARGV[1]
local found = call('MGET', marker, stem .. 'settings')
local last = tonumber(found[1] or 0)
if ARGV[5] ~= '0' and last < tonumber(ARGV[5]) then return 'early' end
local plain = ARGV[4] == ''
-- The usual call comes before any definition, since Lua builds a function each time that it passes one.
if plain and ARGV[6] == '' and last < tonumber(ARGV[2]) and found[2] and string.byte(found[2]) == 48 then
  local count = #ARGV - 6
  if call('RPUSH', main, unpack(ARGV, 7)) == count then
    ${WAKE}
    wake(count)
  end
  redis.pcall('SET', marker, ARGV[2], 'PX', ARGV[3])
  return ''
end`,
  ONCE,
  `
local earlier = ARGV[6] == '' and earlierReply(found[1])
if earlier then return earlier end`,
  STORING,
  `if not plain and ARGV[6] == '' then ${UPGRADE_KEYS} end`,
  COMMITS,
  DEDUPLICATING,
  `
-- A list of the wrong type must fail before anything is written.
call('LLEN', main)
isNewQueue = not found[2]
local maxLength = tonumber(string.match(found[2] or '0', '^%d+'))
local room = maxLength == 0 and math.huge or maxLength - countWaiting() - call('ZCARD', stem .. 'delayed')
local terms = plain and {} or cjson.decode(ARGV[4])
local reply, none, keys = {}, {0, '', 0}, {}
for _, term in ipairs(terms) do if term[2] ~= '' then keys[#keys + 1] = term[2] end end
if #keys > 0 then loadStates(keys) end
local function note(kind, id, value)
  reply[kind] = reply[kind] or {}
  reply[kind][id] = value
end
for index = 7, #ARGV do
  local entry, term, commit = ARGV[index], terms[index - 6] or none, commits and commits[index - 6]
  if not commit or admits(commit) then
    local first = term[4] and firstWith(term[4])
    if first then
      note('repeats', string.sub(entry, 3, 38), first)
    elseif room <= 0 then
      note('full', string.sub(entry, 3, 38), true)
    else
      room = room - 1
      if term[4] then noteFirst(term[4], term[6] or string.sub(entry, 3, 38), term[5]) end
      add(entry, term[1], term[2], term[3], commit)
      if commit then apply(commit) end
    end
  end
end
store()
if noted > 0 then
  ${SWEEP_SEEN}
  sweepSeen(100 + noted)
end
if not found[2] then
  call('SET', stem .. 'settings', '0 0')
  -- Not worth remembering: a connection also lists each queue on its own first use.
  if not commits and not next(reply) then return remember('') .. '{"new":true}' end
  reply.new = true
end
return finish(next(reply) and cjson.encode(reply) or '')`,
);

/**
 * ARGV 4 is the version of the bindings that the sender went by, or * for any; if Redis has another, the reply is "stale".
 * ARGV 5 is as in SEND, and 6 the channel for changes. Channels and frames follow.
 */
export const PUBLISH = script(
  DRAINING,
  ONCE,
  `
local last = call('GET', marker)
if earlierReply(last) then return '' end
if tonumber(last or 0) < tonumber(ARGV[5]) then return 'early' end
if ARGV[4] ~= '*' and ARGV[4] ~= (call('GET', stem .. 'version') or '') then return 'stale' end
-- Redis may have been emptied if it has no trace of this sender or of a binding, yet an instance listens for changes.
if not last and ARGV[4] == '' then
  local asked, listeners = pcall(call, 'PUBSUB', 'NUMSUB', ARGV[6])
  if asked and (listeners[2] or 0) > 0 then return 'stale' end
end
for index = 7, #ARGV, 2 do call('PUBLISH', ARGV[index], ARGV[index + 1]) end
return remember('')`,
);
