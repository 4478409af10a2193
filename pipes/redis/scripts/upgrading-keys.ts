import { CALL_BYTES } from './fragments.js';
import { RUNNING } from './keyed.js';
import { UPGRADING } from './script.js';

// Up to release 0.2.0, a key's messages formed a chain. Its first message was an ordinary entry, `tails` had the id of its last,
// and `next` had "dueAt|entry" for the message behind each id. The first message stays where it is, and has the key's place.
// `keyed:chained` has its id, until it leaves the queue or comes back to its key's list.

const PIECE = 500;

/** Does a piece of the upgrade and returns, while there are chains. It comes before any write. Needs STORING. */
export const UPGRADE_KEYS = `
if call('EXISTS', stem .. 'tails') == 1 then
  call('DEL', stem)
  now()
  local cursor, moved, bytes = call('GET', stem .. 'next:scan') or '0', 0, 0
  local function isFull() return moved >= ${PIECE} or bytes >= ${CALL_BYTES} end
  -- Only its end is known, so first "previous" gets the links that lead back.
  while cursor ~= 'done' and not isFull() do
    local after, page = unpack(call('HSCAN', stem .. 'next', cursor, 'COUNT', 1))
    for index = 1, #page, 2 do
      call('HSET', stem .. 'previous', string.match(page[index + 1], '^[%d.e+]+|[^|]*1|([^|]*)') or '', page[index])
      bytes = bytes + #page[index + 1]
    end
    cursor, moved = after == '0' and 'done' or after, moved + 1
  end
  call('SET', stem .. 'next:scan', cursor)
  while cursor == 'done' and not isFull() do
    local key, id = unpack(call('HRANDFIELD', stem .. 'tails', 1, 'WITHVALUES'))
    if not key then break end
    local state, before = stateOf(key), call('HGET', stem .. 'previous', id)
    local dueAt, entry = string.match(before and call('HGET', stem .. 'next', before) or '', '^([^|]+)|(.*)')
    state[${RUNNING}], moved = 1, moved + 1
    if entry then
      addToList(key, state, rankOf(0, false), entry, tonumber(dueAt) > now() and tonumber(dueAt) or 0, idOf(entry), true)
      call('HDEL', stem .. 'next', before)
      call('HSET', stem .. 'tails', key, before)
      bytes = bytes + #entry
    else
      call('HSET', stem .. 'keyed:chained', key, id)
      call('ZADD', stem .. 'keyed:sizes', 'NX', 1, key)
      call('HDEL', stem .. 'tails', key)
    end
  end
  store()
  if call('EXISTS', stem .. 'tails') == 0 then call('UNLINK', stem .. 'next', stem .. 'previous', stem .. 'next:scan') end
  return '${UPGRADING}'
end`;

/** Those releases did not list dead letters by key either. This does a piece of that and returns, until each has been looked at. */
export const INDEX_DEAD_KEYS = `
local cursor = call('GET', stem .. 'keyed:dead:scan') or '0'
if cursor ~= 'done' and call('EXISTS', stem .. 'letters') == 1 then
  local read, bytes, page = 0, 0, nil
  repeat
    cursor, page = unpack(call('HSCAN', stem .. 'letters', cursor, 'COUNT', 1))
    for index = 1, #page, 2 do
      local key = string.match(page[index + 1], '^1|([^\\n]+)\\n')
      if key then call('ZADD', stem .. 'keyed:dead', 0, key .. '\\n' .. page[index]) end
      bytes = bytes + #page[index + 1]
    end
    read = read + 1
  until cursor == '0' or read >= ${PIECE} or bytes >= ${CALL_BYTES}
  call('SET', stem .. 'keyed:dead:scan', cursor == '0' and 'done' or cursor)
  return '${UPGRADING}'
end`;
