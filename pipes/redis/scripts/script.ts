import { createHash } from 'node:crypto';

export interface Script {
  source: string;
  sha: string;
}

/** The reply of a script that did a piece of an upgrade, and nothing else. `Commands` calls it again. */
export const UPGRADING = 'upgrading';

// A comment to Redis. Dragonfly otherwise refuses keys that a script works out for itself.
const DRAGONFLY = '--!df flags=allow-undeclared-keys';

/** Joins fragments of Lua. Every script gets a `Slot` as its keys, and works out the rest from the stem. */
export function script(...fragments: string[]): Script {
  const source = [DRAGONFLY, 'local stem, main, call = KEYS[1], KEYS[2], redis.call', ...fragments].join('\n');
  return { source, sha: createHash('sha1').update(source).digest('hex') };
}

/**
 * Makes a repeat of a call return the first reply. Needs ARGV 1 to 3: the caller's name, the call's number, and how long
 * to remember it. A call whose number is not above the caller's last is a repeat.
 */
export const ONCE = `
local marker = stem .. 'last:' .. ARGV[1]
local function earlierReply(last)
  if not last or tonumber(last) < tonumber(ARGV[2]) then return end
  -- A write, so that a WAIT after this call also covers the first.
  call('PEXPIRE', marker, ARGV[3])
  return call('GET', marker .. ':' .. ARGV[2]) or ''
end
local function remember(reply)
  if reply ~= '' then redis.pcall('SET', marker .. ':' .. ARGV[2], reply, 'PX', ARGV[3]) end
  redis.pcall('SET', marker, ARGV[2], 'PX', ARGV[3])
  return reply
end`;

/**
 * Over maxmemory, Redis refuses a script only if its first write needs memory.
 * Deleting nothing first lets workers drain a full server, and fails at once on a replica, where a publish would go unheard.
 */
export const DRAINING = `call('DEL', stem)`;
