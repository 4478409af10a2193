import { CALL_BYTES, ENTRY, STEP, WAKE } from './fragments.js';
import { DRAINING, UPGRADING } from './script.js';
import { MOVING } from './storing.js';
import { UPGRADE_KEYS } from './upgrading-keys.js';

// Version 1 of the store, from release 0.2.0, kept each entry at store:KEY as "1|version|value", with a TTL if it expires.
// The set kept:KIND and the sorted set expiring:KIND listed the keys. No index led to a delayed message.

const KINDS = 'record step wait committed gather children queue schedule rate keyrate slots probe';
// Moving this many entries takes about two milliseconds.
const PIECE = 200;

/** Lists a piece of `delayed` in `wakeable`. Returns the stage and cursor that come next. */
const INDEX_DELAYED = `
local function indexDelayed(cursor)
  local read, bytes, page = 0, 0, nil
  repeat
    cursor, page = unpack(call('ZSCAN', stem .. 'delayed', cursor, 'COUNT', 1))
    for index = 1, #page, 2 do
      local member = page[index]
      local id = idOf(entryIn(string.sub(member, 21)))
      if id then call('HSET', stem .. 'wakeable', id, string.format('%.0f ', tonumber(page[index + 1])) .. string.sub(member, 1, 20)) end
      bytes = bytes + #member
    end
    read = read + 1
  until cursor == '0' or read >= ${PIECE} or bytes >= ${CALL_BYTES}
  return cursor == '0' and 'entries 0' or 'delayed ' .. cursor
end`;

/** Returns whether any may be left. */
const MOVE_ENTRIES = `
local function moveEntries()
  local moved, bytes = 0, 0
  for place, index in ipairs(indexes) do
    local kept = place % 2 == 1
    for _, key in ipairs(kept and call('SRANDMEMBER', index, ${PIECE}) or call('ZRANGE', index, 0, ${PIECE - 1})) do
      local name = stem .. 'store:' .. key
      local version, value = string.match(call('GET', name) or '', '^1|([^|]*)|(.*)')
      if version then
        local ttlMs = call('PTTL', name)
        local expiry = ttlMs >= 0 and string.format('%.0f', now() + ttlMs) or ''
        call('HSET', stem .. 'heads', key, expiry .. '|' .. #value .. '|' .. version .. '|')
        call('HSET', stem .. 'values', key, value)
        call('ZADD', stem .. 'keys', '0', key)
        if ttlMs >= 0 then call('ZADD', stem .. 'expiries', expiry, key) end
        call('DEL', name)
        bytes = bytes + #value
      end
      call(kept and 'SREM' or 'ZREM', index, key)
      moved = moved + 1
      if moved == ${PIECE} or bytes >= ${CALL_BYTES} then return true end
    end
  end
  return false
end`;

/** Comes before any use of the store. `upgrade` holds the stage and cursor of one that is under way. Needs CLOCK. */
export const UPGRADE = `
-- EXISTS counts a key each time that it is named, so 1 means that there are entries of version 2, and no upgrade.
local storeState = call('EXISTS', stem .. 'keys', stem .. 'upgrade', stem .. 'upgrade', stem .. 'tails', stem .. 'tails')
if storeState ~= 1 then
  if storeState > 1 then
    ${WAKE}${STEP}${MOVING}${UPGRADE_KEYS}
  end
  local indexes = {}
  for kind in string.gmatch('${KINDS}', '%S+') do
    indexes[#indexes + 1] = stem .. 'kept:' .. kind
    indexes[#indexes + 1] = stem .. 'expiring:' .. kind
  end
  if storeState > 1 or call('EXISTS', unpack(indexes)) > 0 then
    now()
    ${DRAINING}${ENTRY}${INDEX_DELAYED}${MOVE_ENTRIES}
    -- Only a message with a record, a step or a wait is ever woken.
    local progress = call('GET', stem .. 'upgrade') or (call('EXISTS', unpack(indexes, 1, 6)) > 0 and 'delayed 0' or 'entries 0')
    local stage, cursor = string.match(progress, '(%S+) (%S+)')
    if stage ~= 'entries' then progress = indexDelayed(cursor) elseif not moveEntries() then progress = nil end
    if progress then call('SET', stem .. 'upgrade', progress) else call('DEL', stem .. 'upgrade') end
    return '${UPGRADING}'
  end
end`;
