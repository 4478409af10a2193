import { CALL_BYTES, STORING } from './fragments.js';
import { DRAINING, script } from './script.js';

const MOST_TAKES = 10_000;

/** ARGV: offset, limit. The reply is the settings, then an entry and any due time for each message. */
const PAGE = `
local reply, bytes, skip, limit = {call('GET', stem .. 'settings') or '0 0'}, 0, tonumber(ARGV[1]), math.min(tonumber(ARGV[2]), 256)
local function full() return bytes > ${CALL_BYTES} or #reply > limit end
local function add(entry, dueAt)
  reply[#reply + 1] = {entry, dueAt}
  bytes = bytes + #entry
end`;

/** Those that are due already count as waiting. */
export const PEEK_DELAYED = script(
  DRAINING,
  STORING,
  PAGE,
  `
local rank = call('ZCOUNT', stem .. 'delayed', '-inf', now()) + skip
while not full() and rank < 2 ^ 32 do
  local found = call('ZRANGE', stem .. 'delayed', rank, rank, 'WITHSCORES')
  if #found == 0 then break end
  add(string.sub(found[1], 21), found[2])
  rank = rank + 1
end
return reply`,
);

/** The open messages of takes whose lease holds, in the order they were taken. */
export const PEEK_RUNNING = script(
  DRAINING,
  STORING,
  PAGE,
  `
local order, records = {}, {}
for _, take in ipairs(call('ZRANGEBYSCORE', stem .. 'leases', now() + 1, '+inf', 'LIMIT', 0, ${MOST_TAKES})) do
  records[take] = call('HGET', stem .. 'takes', take)
  if records[take] then order[#order + 1] = string.sub(records[take], 1, 13) .. take end
end
table.sort(order)
for _, timeAndTake in ipairs(order) do
  local take = string.sub(timeAndTake, 14)
  for place in string.gmatch(string.sub(records[take], 14), '()0') do
    if full() then return reply end
    local entry = skip == 0 and call('LINDEX', stem .. 'processing:' .. take, place - 1)
    if entry then add(entry) end
    skip = math.max(skip - 1, 0)
  end
end
return reply`,
);

/** Replies with the two totals, and how many messages wait for their key. */
export const ACTIVITY = script(`
local totals = call('HMGET', stem .. 'totals', 'finished', 'failed')
return {totals[1] or 0, totals[2] or 0, call('HLEN', stem .. 'next')}`);
