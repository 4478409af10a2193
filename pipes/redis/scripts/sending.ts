import { KEYS, STORING, WAKE } from './fragments.js';
import { DRAINING, ONCE, script } from './script.js';

/** In place of an empty ARGV 4 of SEND: the sender's own consumer is about to take the message, so nobody need be called. */
export const QUIET = 'quiet';

/** Writes the store entries that go with the messages of a send, apart from those that were `refused`. */
const CREATE_ENTRIES = `
local function createEntries(refused)
  local list, values, kinds = cjson.decode(ARGV[6]), {}, {}
  for index = 1, #list, 2 do
    local key = list[index]
    if key ~= '' and not refused[(index + 1) / 2] then
      local kind, count = string.match(key, '^[^:]*'), #values
      local keys = kinds[kind] or {}
      kinds[kind], keys[#keys + 1] = keys, key
      values[count + 1], values[count + 2] = stem .. 'store:' .. key, list[index + 1]
    end
  end
  if #values > 0 then call('MSET', unpack(values)) end
  for kind, keys in pairs(kinds) do call('SADD', stem .. 'kept:' .. kind, unpack(keys)) end
end`;

/**
 * ARGV 4 is empty if all are plain and small, or JSON with [delayMs, key, dedupeId, dedupeMs] for each entry. ARGV 5 is the number of a call that
 * must have been stored first, or 0; if it was not, the reply is "early" and nothing is done. ARGV 6 is empty, or a flat JSON list of the
 * key and the store entry, or two empty strings, that go with each message. The entries follow.
 * Otherwise the reply is empty, or JSON: `new` for a queue's first use, `full` and `repeats` by message id.
 * The first write needs memory, so a full server refuses the whole call.
 */
export const SEND = script(
  `
local marker = stem .. 'last:' .. ARGV[1]
local found = call('MGET', marker, stem .. 'settings')
local last = tonumber(found[1] or 0)
if ARGV[5] ~= '0' and last < tonumber(ARGV[5]) then return 'early' end
local plain = ARGV[4] == '' or ARGV[4] == '${QUIET}'
-- The usual call comes before any definition, since Lua builds a function each time that it passes one.
if plain and last < tonumber(ARGV[2]) and found[2] and string.byte(found[2]) == 48 then
  local count = #ARGV - 6
  if call('RPUSH', main, unpack(ARGV, 7)) == count and ARGV[4] == '' then
    ${WAKE}
    wake(count, true)
  end
  if ARGV[6] ~= '' then
    ${CREATE_ENTRIES}
    createEntries({})
  end
  redis.pcall('SET', marker, ARGV[2], 'PX', ARGV[3])
  return ''
end`,
  ONCE,
  `
local earlier = earlierReply(found[1])
if earlier then return earlier end`,
  CREATE_ENTRIES,
  STORING,
  KEYS,
  `
-- A list of the wrong type must fail before anything is written.
local waiting = call('LLEN', main)
local maxLength = tonumber(string.match(found[2] or '0', '^%d+'))
local room = maxLength == 0 and math.huge or maxLength - waiting - call('HLEN', stem .. 'next') - call('ZCARD', stem .. 'delayed')
local terms = plain and {} or cjson.decode(ARGV[4])
local reply, refused, none = {}, {}, {0, '', ''}
-- Records of de-duplication name their era, so that flushing the queue ends them all at once.
local era, window = nil, 0
local function note(kind, id, value)
  reply[kind] = reply[kind] or {}
  reply[kind][id] = value
end
for index = 7, #ARGV do
  local entry, term = ARGV[index], terms[index - 6] or none
  local id = string.sub(entry, 3, 38)
  if term[3] ~= '' then era = era or call('GET', stem .. 'dedupe') or id end
  local seen = term[3] ~= '' and call('GET', stem .. 'dedupe:' .. term[3])
  local first = seen and string.sub(seen, 1, 36) == era and string.sub(seen, 37)
  refused[index - 6] = first or room <= 0
  if first then
    note('repeats', id, first)
  elseif room <= 0 then
    note('full', id, true)
  else
    room = room - 1
    if term[3] ~= '' then
      call('SET', stem .. 'dedupe:' .. term[3], era .. id, 'PX', term[4])
      window = math.max(window, term[4])
    end
    add(entry, term[1], term[2])
  end
end
store()
if ARGV[6] ~= '' then createEntries(refused) end
if window > 0 and window > call('PTTL', stem .. 'dedupe') then call('SET', stem .. 'dedupe', era, 'PX', window) end
if not found[2] then
  call('SET', stem .. 'settings', '0 0')
  -- Not worth remembering: a connection also lists each queue on its own first use.
  if not next(reply) then return remember('') .. '{"new":true}' end
  reply.new = true
end
return remember(next(reply) and cjson.encode(reply) or '')`,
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
