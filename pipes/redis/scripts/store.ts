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
 * ARGV 1 is JSON with [key, version, condition, ttlMs, sends] for each write. The condition is a version, '' for no entry or
 * * for any. ttlMs is 0 to keep the entry and -1 to delete it. sends, if any, has [delayMs, key] for each message.
 * ARGV 2 starts the channel of each kind's watchers, and 3 is 1 to write even at maxmemory. Each write's entry and messages follow.
 * Replies with the time, an index and an entry for each conflict, and 1 if this was the queue's first use.
 */
export const STORE_WRITE = script(
  `if ARGV[3] == '1' then ${DRAINING} end`,
  STORING,
  KEYS,
  `
local writes, names, conflicts, kinds, at, sent = cjson.decode(ARGV[1]), {}, {}, {}, 4, false
for index, write in ipairs(writes) do names[index] = stem .. 'store:' .. write[1] end
local found, time = #names > 0 and call('MGET', unpack(names)) or {}, now()
local function append(list, value) list[#list + 1] = value end

-- Redis is slow to turn a number into text, and most writes of a call have the same ttlMs.
local lasting, lastTtlMs, ttlText, expiryText = {}, nil, nil, nil
local function apply(name, key, entry, ttlMs, existed)
  local kindName = string.match(key, '^[^:]*')
  local kind = kinds[kindName] or {written = {}, kept = {}, expiring = {}, notKept = {}, notExpiring = {}}
  kinds[kindName] = kind
  append(kind.written, key)
  if ttlMs < 0 then
    call('DEL', name)
  elseif ttlMs == 0 then
    append(lasting, name)
    append(lasting, entry)
    append(kind.kept, key)
  else
    if ttlMs ~= lastTtlMs then lastTtlMs, ttlText, expiryText = ttlMs, string.format('%.0f', ttlMs), string.format('%.0f', time + ttlMs) end
    call('SET', name, entry, 'PX', ttlText)
    append(kind.expiring, expiryText)
    append(kind.expiring, key)
  end
  if existed and ttlMs ~= 0 then append(kind.notKept, key) end
  if existed and ttlMs <= 0 then append(kind.notExpiring, key) end
end

for index, write in ipairs(writes) do
  local condition, sends, current = write[3], write[5], found[index]
  local version = current and string.match(current, '^1|([^|]*)|') or ''
  if current and version == write[2] then
    -- A repeat. It still writes, so that a WAIT after this call also covers the first.
    if sends then redis.pcall('SET', names[index], current, 'KEEPTTL') end
  elseif condition ~= '*' and condition ~= version then
    append(conflicts, {index - 1, current})
  else
    apply(names[index], write[1], ARGV[at], write[4], current)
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
  inChunks('SADD', kept, kind.kept)
  inChunks('ZREM', expiring, kind.notExpiring)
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
