import { DRAINING, script } from './script.js';

// Each change to a binding or to a queue's settings has a stamp: microseconds on Redis's clock. The later one wins.
// Its subject is "pattern\nqueue" for a binding, "\nqueue" for settings, and "queue" for a whole queue.

/** How many removals Redis remembers. `forgotten` in `history` is the stamp of the last that it dropped. */
const REMOVALS = 1000;

/** Needs ARGV 1 and 2: a new version of the bindings, and the channel that tells of changes. */
const HISTORY = `
local function digits(number) return string.format('%.0f', number) end
local function score(key, subject) return tonumber(call('ZSCORE', stem .. key, subject)) or 0 end
local function history(field) return tonumber(call('HGET', stem .. 'history', field)) or 0 end
local function stamp(atLeast)
  local time = call('TIME')
  local now = time[1] * 1000000 + time[2]
  local at = math.max(now, history('last') + 1, atLeast)
  call('HSETNX', stem .. 'history', 'since', digits(now))
  call('HSET', stem .. 'history', 'last', digits(at))
  call('SET', stem .. 'version', ARGV[1])
  return at
end
local function bind(subject, at)
  call('SADD', main, subject)
  call('ZADD', stem .. 'bound', digits(at), subject)
end
local function remove(subject, at)
  local whole = not string.find(subject, '\\n', 1, true)
  for _, binding in ipairs(whole and call('SMEMBERS', main) or {subject}) do
    if (not whole or string.match(binding, '\\n(.*)') == subject) and score('bound', binding) < at then
      call('SREM', main, binding)
      call('ZREM', stem .. 'bound', binding)
    end
  end
  call('ZADD', stem .. 'removed', digits(at), subject)
  if call('ZCARD', stem .. 'removed') > ${REMOVALS} then
    call('HSET', stem .. 'history', 'forgotten', digits(tonumber(call('ZRANGE', stem .. 'removed', 0, 0, 'WITHSCORES')[2])))
    call('ZREMRANGEBYRANK', stem .. 'removed', 0, 0)
  end
  redis.pcall('PUBLISH', ARGV[2], digits(at) .. '\\t' .. subject)
end`;

/** Replies with a new stamp. */
export const STAMP = script(HISTORY, 'return stamp(0)');

/** ARGV 3 is the subject. Replies with its stamp. */
export const BIND = script(
  HISTORY,
  `
-- First, so that a key of the wrong type fails the call before anything is written.
call('SCARD', main)
local at = stamp(0)
bind(ARGV[3], at)
return at`,
);

/** ARGV 3 is the subject. Replies with its stamp. */
export const REMOVE = script(
  DRAINING,
  HISTORY,
  `
local at = stamp(0)
remove(ARGV[3], at)
return at`,
);

/** It fails on a replica, so an instance whose only traffic is this still learns of a demotion. */
export const VERSION = script(DRAINING, `return call('GET', stem .. 'version') or ''`);

/**
 * Makes again the removals and bindings that Redis has lost. ARGV 3 is the last stamp that the caller has checked
 * against, and 4 how long publishers are to wait after a loss. 5 and 6 are JSON lists of [subject, stamp]: removals, and
 * what the caller has declared. Replies with Redis's last stamp, the removals made again, and each declaration's
 * stamp, or 0 if it was removed on purpose.
 */
export const RESTORE = script(
  DRAINING,
  HISTORY,
  `
local forgotten, repeated, stamps = history('forgotten'), {}, {}
for _, removal in ipairs(cjson.decode(ARGV[5])) do
  local subject, at = unpack(removal)
  if at > forgotten and at > score('removed', subject) then
    stamp(at)
    remove(subject, at)
    repeated[#repeated + 1] = subject
  end
end
for index, declaration in ipairs(cjson.decode(ARGV[6])) do
  local subject, at = unpack(declaration)
  local pattern, queue = string.match(subject, '^(.-)\\n(.*)')
  local boundAt, removedAt = score('bound', subject), math.max(score('removed', subject), score('removed', queue))
  if call('SISMEMBER', main, subject) == 1 then
    at = math.max(at, boundAt)
    if at > boundAt then bind(subject, at) end
  -- A binding that is gone while its stamp is not was removed by hand, or by a release that records no removals.
  elseif removedAt > at or boundAt >= at or forgotten > math.max(at, tonumber(ARGV[3])) then
    at = 0
  elseif pattern ~= '' then
    stamp(at)
    bind(subject, at)
    call('SADD', stem .. 'queues', queue)
    call('SET', stem .. 'restoring', '', 'NX', 'PX', ARGV[4])
  end
  stamps[index] = at
end
if call('EXISTS', stem .. 'version') == 0 then stamp(0) end
return {history('last'), repeated, stamps}`,
);

/**
 * ARGV: the version that the caller has, the channel for changes, how long to wait after a loss, and the `since` and `last`
 * of the history that it saw before. Replies with the version and, unless that is the same, each binding, how long other
 * instances still have to restore theirs, `since` and `last`.
 */
export const ROUTES = script(
  DRAINING,
  `
local version = call('GET', stem .. 'version') or ''
if version ~= '' and version == ARGV[1] then return {version} end
local since, last = call('HGET', stem .. 'history', 'since') or '0', call('HGET', stem .. 'history', 'last') or '0'
local lost = tonumber(last) < tonumber(ARGV[5])
if since ~= '0' and ARGV[4] ~= '0' and since ~= ARGV[4] then
  lost = (call('TIME')[1] - tonumber(since) / 1000000) * 1000 < tonumber(ARGV[3])
elseif version == '' and not lost then
  -- Only an instance that has declared something listens there.
  lost = (redis.pcall('PUBSUB', 'NUMSUB', ARGV[2])[2] or 0) > 0
end
if lost and call('SET', stem .. 'restoring', '', 'NX', 'PX', ARGV[3]) then redis.pcall('PUBLISH', ARGV[2], '') end
return {version, call('SMEMBERS', main), call('PTTL', stem .. 'restoring'), since, last}`,
);

// The rest run on a queue's own keys, where `configured` holds the stamp of `settings`.

/** ARGV: "maxLength ttlMs" with 0 for none, a stamp, the channel for changes, the subject. Replies with the stamp it got. */
export const CONFIGURE = script(`
local at = string.format('%.0f', math.max(tonumber(ARGV[2]), (tonumber(call('GET', stem .. 'configured')) or 0) + 1))
call('MSET', stem .. 'settings', ARGV[1], stem .. 'configured', at)
redis.pcall('PUBLISH', ARGV[3], at .. '\\t' .. ARGV[4] .. '\\t' .. ARGV[1])
return at`);

/** ARGV: settings and their stamp. Replies with their stamp now, or 0 if they were replaced, and 1 if they had been lost. */
export const RESTORE_SETTINGS = script(
  DRAINING,
  `
local at = tonumber(call('GET', stem .. 'configured')) or 0
if at >= tonumber(ARGV[2]) then return {call('GET', stem .. 'settings') == ARGV[1] and at or 0, 0} end
call('MSET', stem .. 'settings', ARGV[1], stem .. 'configured', ARGV[2])
return {ARGV[2], 1}`,
);

/** Clears settings older than the stamp in ARGV 1. That stays for ARGV 2 ms, to stop a restoration that is under way. */
export const UNCONFIGURE = script(
  DRAINING,
  `
local at = tonumber(call('GET', stem .. 'configured'))
if at and at >= tonumber(ARGV[1]) then return end
if at then call('SET', stem .. 'settings', '0 0', 'XX') end
call('SET', stem .. 'configured', ARGV[1], 'PX', ARGV[2])`,
);
