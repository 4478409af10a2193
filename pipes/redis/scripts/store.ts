import { DUE_IN } from './expiring.js';
import { CALL_BYTES, CLOCK } from './fragments.js';
import { script } from './script.js';
import { UPGRADE } from './upgrading.js';

// `keys` has every entry's key, in order. `heads` has "expiresAt|length|version|owns" for each, and `values` the rest, so that no
// script reads a value that it does not reply with. An entry with an empty value that does not expire is in `keys` alone.

// A range looks at about this many keys in one call, however many of them have expired.
const MOST_SCANNED = 2000;

/** `give` adds an entry to the reply, and says whether there is room for another. `answer` reads their values. */
const READING = `${CLOCK}${UPGRADE}${DUE_IN}
local keys, heads, bytes = {}, {}, 0
local function hasExpired(head)
  return head and string.byte(head) ~= 124 and tonumber(string.match(head, '^%d+')) <= now()
end
local function give(key, head)
  keys[#keys + 1], heads[#keys + 1] = key, head or ''
  if head then bytes = bytes + tonumber(string.match(head, '|(%d+)')) end
  return bytes < ${CALL_BYTES}
end
local function answer(...)
  return {now(), dueIn(), heads, bytes > 0 and call('HMGET', stem .. 'values', unpack(keys)) or {}, ...}
end`;

/** ARGV: keys. Replies with the time, `dueIn`, and the heads and values of the first ones. */
export const STORE_GET = script(
  READING,
  `
local found = #ARGV > 0 and call('HMGET', stem .. 'heads', unpack(ARGV)) or {}
for index = 1, #ARGV do
  -- By its type, since ioredis-mock gives an object where Redis gives false.
  local live = type(found[index]) == 'string' and not hasExpired(found[index])
  -- No entry has the empty key, so an expired value is not read.
  if not give(live and ARGV[index] or '', live and found[index]) then break end
end
return answer()`,
);

/**
 * ARGV: the prefix, the key to start after or '', 1 for reverse, the limit.
 * Replies as STORE_GET does, then with the keys, and the key to go on after, or '' at the end.
 */
export const STORE_RANGE = script(
  READING,
  `
local reverse, limit, after = ARGV[3] == '1', tonumber(ARGV[4]), ARGV[2]
local from, to = '[' .. ARGV[1], '(' .. ARGV[1] .. '\\255'
if reverse then from, to = to, from end
local room, scanned, step = true, 0, limit + 1
while scanned < ${MOST_SCANNED} do
  local page = call(reverse and 'ZREVRANGEBYLEX' or 'ZRANGEBYLEX', stem .. 'keys', after == '' and from or '(' .. after, to, 'LIMIT', 0, step)
  local found = #page > 0 and call('HMGET', stem .. 'heads', unpack(page))
  for index, key in ipairs(page) do
    if not hasExpired(found[index]) then
      if not room then return answer(keys, after) end
      room = give(key, found[index]) and #keys < limit
    end
    after = key
  end
  if #page < step then return answer(keys, '') end
  scanned, step = scanned + step, 250
end
return answer(keys, after)`,
);
