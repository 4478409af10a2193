// `wakeable` says where each delayed message that came with a commit is, by its id: "dueAt tag" for a member of `delayed`,
// or "@" and its field in `next` for one that waits for its key.

/** Ends a message's delay. Needs STORING. */
export const END_DELAY = `
local function endDelay(id)
  -- It may have been delayed by this very call.
  if #later > 0 then store() end
  local place = call('HGET', stem .. 'wakeable', id)
  if not place then return end
  call('HDEL', stem .. 'wakeable', id)
  local dueAt, tag = string.match(place, '^(%d+) (%d+)$')
  if not dueAt then
    local field = string.sub(place, 2)
    local follower = call('HGET', stem .. 'next', field)
    if follower then call('HSET', stem .. 'next', field, '0' .. string.sub(follower, (string.find(follower, '|', 1, true)))) end
    return
  end
  -- A tag alone sorts just before its member, so adding it for a moment finds the member without a search.
  local delayed = stem .. 'delayed'
  call('ZADD', delayed, dueAt, tag)
  local rank = call('ZRANK', delayed, tag)
  local member = call('ZRANGE', delayed, rank + 1, rank + 1)[1] or ''
  local found = string.sub(member, 1, 20) == tag
  call('ZREMRANGEBYRANK', delayed, rank, found and rank + 1 or rank)
  if found then offer(string.sub(member, 21), 0) end
  if rank == 0 and call('EXISTS', delayed) == 0 then call('DEL', stem .. 'largest:delayed') end
end`;
