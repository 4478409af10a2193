/** Ends a message's delay. `wakeable` has "dueAt tag" for each delayed message that came with a commit, by its id. Needs STORING. */
export const END_DELAY = `
local function endDelay(id)
  -- It may have been delayed by this very call.
  if #later > 0 then store() end
  local dueAt, tag = string.match(call('HGET', stem .. 'wakeable', id) or '', '^(%d+) (%d+)$')
  if not dueAt then return end
  call('HDEL', stem .. 'wakeable', id)
  local item = findDelayed(dueAt, tag, true)
  if item then makeDue(item, tag) end
end`;
