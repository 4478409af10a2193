import { v5 } from 'uuid';
import type { Ask, DeadSelection } from '../admin/admin.js';
import type { DeadLetterGroup, DeadLetterGroups } from '../api/operations.js';
import type { DeadLetterRecord, StoredError } from '../pipe/index.js';

// Any fixed UUID would do.
const GROUP_IDS = '9d1f6c0e-5b7a-4c2d-8e43-7a0b2f6d1c58';

// These tell one failure from another, though they have digits.
const HTTP_STATUS =
  /(?:^|\b(?:status|code|http|error|returned|answered|replied|responded|response|received|got|with)\W{1,3})[1-5]\d\d\b(?! ?(?:ms|bytes)\b)/;
const HOST = /\b(?:ECONN\w+|ENOTFOUND|ETIMEDOUT|E(?:HOST|NET)UNREACH|EAI_AGAIN) \S+|:\/\/[^\s/]+|\b\d{1,3}(?:\.\d{1,3}){3}:\d+/;
// A long word, which is an id if it has a digit, or a number.
const ID = /[\w-]{8,}|(?<![a-z\d])\d+/;
const PARTS = new RegExp(`(${HTTP_STATUS.source}|${HOST.source})|${ID.source}`, 'gi');

/** Splits a message at its ids and numbers, which are the pieces at odd places. */
function piecesOf(message: string): string[] {
  const pieces: string[] = [];
  let end = 0;
  for (const { 0: part, 1: kept, index } of message.matchAll(PARTS)) {
    if (kept || !/\d/.test(part)) continue;
    pieces.push(message.slice(end, index), part);
    end = index + part.length;
  }
  return [...pieces, message.slice(end)];
}

/** One failure that hit many messages names each one's own id or number, so those are left out. */
export function groupOf({ name, code, message }: StoredError): string {
  const shape = piecesOf(String(message)).filter((_, place) => place % 2 === 0);
  return v5(JSON.stringify([name, code, shape]), GROUP_IDS).slice(-12);
}

// A pipe cuts a page short to bound its size.
const readPage = (ask: Ask, queue: string, offset: number, limit: number): Promise<DeadLetterRecord[]> =>
  ask('deadLetters', (dead) => dead.list(queue, { offset, limit: Math.min(limit, Number.MAX_SAFE_INTEGER) }));

export async function readGroups(ask: Ask, queue: string, limit: number): Promise<DeadLetterGroups> {
  const groups = new Map<string, DeadLetterGroup>();
  const shared = new Map<string, string[]>();
  let read = 0;
  while (read <= limit) {
    // One more than the limit shows whether any are left.
    const page = await readPage(ask, queue, read, limit + 1 - read);
    if (page.length === 0) break;
    for (const { error, diedAt } of page.slice(0, limit - read)) {
      const [group, died] = [groupOf(error), new Date(diedAt)];
      const found = groups.get(group) ?? { group, error: structuredClone(error), count: 0, firstDiedAt: died, lastDiedAt: died };
      // A group's message says only what is true of all its members.
      const pieces = piecesOf(String(error.message)).map((piece, place) => ((shared.get(group)?.[place] ?? piece) === piece ? piece : '…'));
      shared.set(group, pieces);
      found.error = { ...found.error, message: pieces.join('') };
      found.count++;
      if (died < found.firstDiedAt) found.firstDiedAt = died;
      if (died > found.lastDiedAt) found.lastDiedAt = died;
      groups.set(group, found);
    }
    read += page.length;
  }
  return { groups: [...groups.values()].toSorted((a, b) => b.count - a.count), complete: read <= limit };
}

/** Passes the dead letters of a selection to `clear`, a page at a time and oldest first, and adds up its counts. */
export async function clearSelected(
  ask: Ask,
  queue: string,
  { ids, limit, group, diedBefore }: DeadSelection,
  dead: number,
  clear: (letters: DeadLetterRecord[]) => Promise<number>,
): Promise<number> {
  const wanted = ids && new Set(ids);
  const matches = ({ id, ref = id, error, diedAt, deathUntimed }: DeadLetterRecord): boolean =>
    (!wanted || wanted.has(id) || wanted.has(ref)) &&
    (group === undefined || groupOf(error) === group) &&
    (deathUntimed || diedAt < (diedBefore?.getTime() ?? Infinity));
  let [read, cleared] = [0, 0];
  // It stops at those that are `dead` now, or a worker that fails them again would keep it going.
  while (read < dead && cleared < limit) {
    const page = await readPage(ask, queue, read - cleared, dead - read);
    if (page.length === 0) break;
    const letters = page.filter(matches).slice(0, limit - cleared);
    read += page.length;
    if (letters.length > 0) cleared += await clear(letters);
  }
  return cleared;
}
