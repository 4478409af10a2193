import { CALL_BYTES, CLOCK, COLLECTING, ENTRY, LINES, STEP, WAKE } from './fragments.js';
import { KEYED } from './keyed.js';

/** All that moves messages. Needs WAKE, CLOCK and STEP. */
export const MOVING = ENTRY + LINES + COLLECTING + KEYED;

export const STORING = WAKE + CLOCK + STEP + MOVING;

/**
 * A take has a list of its own, a lease, and a record in `takes`: 13 digits of time, then a 0 for each
 * message that is open and a 1 for each that is settled. A lease with no record belongs to a flushed queue. Needs STORING and COUNTS.
 */
export const TAKES = `
local function drop(take)
  call('DEL', stem .. 'processing:' .. take)
  call('ZREM', stem .. 'leases', take)
  call('HDEL', stem .. 'takes', take)
end
local reclaimed, reclaimedBytes = 0, 0
-- As much as one worker reads ahead, so that its messages mostly come back together and in order.
local function reclaimedEnough() return reclaimed >= 1000 or reclaimedBytes >= ${8 * CALL_BYTES} end
local function reclaim(take, crashed)
  local record, returned = call('HGET', stem .. 'takes', take), 0
  local items = record and call('LRANGE', stem .. 'processing:' .. take, 0, -1) or {}
  local function counted(entry) return crashed and withCounts(entry, nil, 1) or entry end
  for index = #items, 1, -1 do
    if string.byte(record, 13 + index) == 48 then
      giveBack(items[index], counted, true, 0, false, not crashed)
      returned, reclaimedBytes = returned + 1, reclaimedBytes + #items[index]
    end
  end
  drop(take)
  count('processing', -returned)
  reclaimed = reclaimed + returned
  return returned
end`;

/** `promote` ends a bounded share of the delays and holds that are due, and returns when the next ends. Needs STORING. */
export const PROMOTE = `
local function earliest(key)
  return tonumber(call('ZRANGE', stem .. key, 0, 0, 'WITHSCORES')[2]) or math.huge
end
local function promote(mayHaveHolds)
  if #later > 0 then storeCollected() end
  local due, holdEnds = earliest('delayed'), mayHaveHolds and earliest('keyed:holds') or math.huge
  local moved, bytes, largest = 0, 0, due <= now() and largestIn('delayed') or 1
  local anyWakeable = due <= now() and call('EXISTS', stem .. 'wakeable') == 1
  while due <= now() and moved < 1000 and bytes < ${CALL_BYTES} do
    local members = call('ZRANGEBYSCORE', stem .. 'delayed', '-inf', now(), 'LIMIT', 0, stepAfter(moved, bytes, largest))
    for _, member in ipairs(members) do
      local tag, item = string.sub(member, 1, 20), string.sub(member, 21)
      makeDue(item, tag)
      if anyWakeable then unlistWakeable(item, tag) end
      bytes = bytes + #member
    end
    call('ZREMRANGEBYRANK', stem .. 'delayed', 0, #members - 1)
    moved = moved + #members
    due = earliest('delayed')
  end
  if largest > 1 and due == math.huge then call('DEL', stem .. 'largest:delayed') end
  if holdEnds <= now() then
    for _, name in ipairs(call('ZRANGEBYSCORE', stem .. 'keyed:holds', '-inf', now(), 'LIMIT', 0, 500)) do endHold(name) end
    holdEnds = earliest('keyed:holds')
  end
  store()
  return math.min(due, holdEnds)
end`;

/** Also brings back a bounded share of the lapsed takes that `spare` does not keep. Returns the time until more, or -1. Needs TAKES. */
export const TIDY = `${PROMOTE}
local function tidy(spare, mayHaveHolds)
  local lapse = earliest('leases')
  if lapse <= now() then
    -- Latest first, since each goes to the front.
    for _, take in ipairs(call('ZREVRANGEBYSCORE', stem .. 'leases', now(), '-inf', 'LIMIT', 0, 200)) do
      if not spare(take) then reclaim(take, true) end
      if reclaimedEnough() then break end
    end
    lapse = earliest('leases')
  end
  local soon = math.min(lapse, promote(mayHaveHolds))
  return soon == math.huge and -1 or math.max(soon - now(), 0)
end`;
