import { KEYS, STORING } from './fragments.js';
import { DRAINING, script } from './script.js';

// An entry is a string, "1|version|value", at store:KEY, and Redis expires it. Two indexes list the keys of a kind:
// the set kept:KIND for entries that stay, and the sorted set expiring:KIND, which itself expires with its last entry.

/** ARGV: keys. Replies with the time and their entries. */
export const STORE_GET = script(
  STORING,
  `
local names = {}
for index = 1, #ARGV do names[index] = stem .. 'store:' .. ARGV[index] end
return {now(), #names > 0 and call('MGET', unpack(names)) or {}}`,
);

/**
 * ARGV 1 is a flat JSON list of key, version, condition, ttlMs and sends for each write. The condition is a version, '' for no entry or
 * * for any. ttlMs is 0 to keep the entry and -1 to delete it. sends is 0, or has [delayMs, key] for each message.
 * ARGV 2 starts the channel of each kind's watchers, and 3 is 1 to write even at maxmemory. Each write's entry and messages follow.
 * Replies with the time, an index and an entry for each conflict, and 1 if this was the queue's first use.
 */
export const STORE_WRITE = script(
  `if ARGV[3] == '1' then ${DRAINING} end`,
  STORING,
  KEYS,
  `
local terms, names, conflicts, kinds, at, sent = cjson.decode(ARGV[1]), {}, {}, {}, 4, false
local prefix, match = stem .. 'store:', string.match
for index = 1, #terms / 5 do names[index] = prefix .. terms[index * 5 - 4] end
local found, time = #names > 0 and call('MGET', unpack(names)) or {}, now()

-- Redis is slow to turn a number into text, and most writes of a call have the same ttlMs.
local lasting, lastTtlMs, ttlText, expiryText = {}, nil, nil, nil
local function apply(name, key, entry, ttlMs, existed)
  local kindName = match(key, '^[^:]*')
  local kind = kinds[kindName]
  if not kind then
    kind = {written = {}, kept = {}, expiring = {}, notKept = {}, notExpiring = {}}
    kinds[kindName] = kind
  end
  kind.written[#kind.written + 1] = key
  if ttlMs < 0 then
    call('DEL', name)
    kind.deletes = true
  elseif ttlMs == 0 then
    local count = #lasting
    lasting[count + 1], lasting[count + 2], kind.kept[#kind.kept + 1] = name, entry, key
  else
    if ttlMs ~= lastTtlMs then lastTtlMs, ttlText, expiryText = ttlMs, string.format('%.0f', ttlMs), string.format('%.0f', time + ttlMs) end
    call('SET', name, entry, 'PX', ttlText)
    local count = #kind.expiring
    kind.expiring[count + 1], kind.expiring[count + 2] = expiryText, key
  end
  if existed and ttlMs ~= 0 then kind.notKept[#kind.notKept + 1] = key end
  if existed and ttlMs <= 0 then kind.notExpiring[#kind.notExpiring + 1] = key end
end

for index = 1, #names do
  local last, current = index * 5, found[index]
  local condition, sends = terms[last - 2], terms[last] ~= 0 and terms[last]
  local version = current and match(current, '^1|([^|]*)|') or ''
  if current and version == terms[last - 3] then
    -- A repeat. It still writes, so that a WAIT after this call also covers the first.
    if sends then redis.pcall('SET', names[index], current, 'KEEPTTL') end
  elseif condition ~= '*' and condition ~= version then
    conflicts[#conflicts + 1] = {index - 1, current}
  else
    apply(names[index], terms[last - 4], ARGV[at], terms[last - 1], current)
    for place = 1, sends and #sends or 0 do
      add(ARGV[at + place], sends[place][1], sends[place][2])
      sent = true
    end
  end
  at = at + 1 + (sends and #sends or 0)
end
if #lasting > 0 then call('MSET', unpack(lasting)) end
store()

for name, kind in pairs(kinds) do
  local kept, expiring = stem .. 'kept:' .. name, stem .. 'expiring:' .. name
  inChunks('SREM', kept, kind.notKept)
  -- Keys that were all among the kept already cannot be among the expiring.
  local added = #kind.kept > 0 and call('SADD', kept, unpack(kind.kept)) or 0
  if added > 0 or kind.deletes then inChunks('ZREM', expiring, kind.notExpiring) end
  inChunks('ZADD', expiring, kind.expiring)
  local last = tonumber(call('ZRANGE', expiring, -1, -1, 'WITHSCORES')[2])
  if last then
    -- More than one call can add, so that the index keeps up.
    local expired = math.min(call('ZCOUNT', expiring, '-inf', time), 2000)
    if expired > 0 then call('ZREMRANGEBYRANK', expiring, 0, expired - 1) end
    call('PEXPIRE', expiring, math.max(last - time, 1))
  end
  redis.pcall('PUBLISH', ARGV[2] .. name, cjson.encode(kind.written))
end
return {time, conflicts, sent and call('SET', stem .. 'settings', '0 0', 'NX') and 1 or 0}`,
);

/** ARGV: a kind, the index to read, and its cursor. Replies with the time, keys, and the index and cursor that come next. */
export const STORE_LIST = script(
  STORING,
  `
local keys, cursor = {}, ARGV[3]
if ARGV[2] == 'kept' then
  cursor, keys = unpack(call('SSCAN', stem .. 'kept:' .. ARGV[1], cursor, 'COUNT', 1000))
  if cursor ~= '0' then return {now(), keys, 'kept ' .. cursor} end
end
local following, page = unpack(call('ZSCAN', stem .. 'expiring:' .. ARGV[1], cursor, 'COUNT', 1000))
for index = 1, #page, 2 do
  if tonumber(page[index + 1]) > now() then keys[#keys + 1] = page[index] end
end
return {now(), keys, following ~= '0' and 'expiring ' .. following or ''}`,
);
