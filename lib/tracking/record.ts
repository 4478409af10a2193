import type { MessageState } from '../api/features.js';
import type { Extra } from '../message/extra.js';
import type { Envelope } from '../pipe/index.js';
import type { Draft } from '../store/draft.js';
import { historyPrefix, payloadKey } from './history.js';
import { reindex, type Indexed } from './indexes.js';
import { eventsPrefix, journalPrefixes } from './journal.js';
import type { MessageRecord } from './record-fields.js';

export type * from './record-fields.js';

// A record stays at least this long after its end, so that those who wait for it can read it.
const SHORTEST_KEEP_MS = 2000;
/** How long a record stays to turn away a copy of its message that may still be on its way. */
export const LATE_COPY_MS = 86_400_000;

export const recordKey = (id: string): string => `record:${id}`;

export const callKey = (id: string): string => `call:${id}`;

export const hasEnded = ({ state }: MessageRecord): boolean => state === 'done' || state === 'dead' || state === 'cancelled';

/** The record as its sender makes it. A worker can work out the same from the message, and so start with a write and no read. */
export const firstRecord = (
  { createdAt, key }: Pick<Envelope, 'createdAt' | 'key'>,
  { keepMs, tags, parent, uid, debounce }: Extra,
): MessageRecord => ({
  state: 'waiting',
  attempt: 0,
  createdAt,
  keepMs: keepMs ?? 0,
  hidden: keepMs === undefined || undefined,
  uid,
  key,
  tags,
  parent,
  debounce: debounce === undefined ? undefined : { id: debounce },
});

export const firstVersion = ({ uid }: Extra): string => uid ?? 'new';

/** The record in another state, without what belonged to the last. */
export function inState(record: MessageRecord, state: MessageState, more?: Partial<MessageRecord>): MessageRecord {
  const { attempt, createdAt, keepMs, hidden, uid, key, tags, startedAt, progress, error, parent, staysUntil } = record;
  const next = { state, attempt, createdAt, keepMs, hidden, uid, key, tags, startedAt, progress, error, parent, staysUntil };
  const { failures, log, formerParent } = record;
  if (failures ?? log ?? formerParent) Object.assign(next, { failures, log, formerParent });
  if (hidden && record.unsent) more = { unsent: true, ...more };
  if (record.debounce ?? record.excludes) more = { debounce: record.debounce, excludes: record.excludes, ...more };
  if (!record.journal && !record.hasEvents) return Object.assign(next, more);
  const { journal, hasChildren, oldGathers, undoable, hasEvents, eventsReceived, lingerMs } = record;
  const undoing = hasEnded(next) ? undefined : record.undoing;
  return Object.assign(next, { journal, hasChildren, oldGathers, undoable, undoing, hasEvents, eventsReceived, lingerMs }, more);
}

/** The record of a dead letter that is redriven. One that was cancelled, and died of an undo, has still only to undo. */
export const revived = (record: MessageRecord): MessageRecord =>
  inState(record, 'waiting', { attempt: 0, error: undefined, redriven: true, cancelling: record.cancelling });

export const cancelled = (record: MessageRecord, now: number): MessageRecord =>
  inState(record, 'cancelled', { finishedAt: now, inBroker: true, unsent: record.unsent });

/**
 * Adds the record's write to a draft that knows it as it is, with the changes to the indexes. What the message saved expires with it.
 * A `key` that was used before is quicker to hash.
 */
export function saveRecord(draft: Draft, id: string, record: MessageRecord, now: number, key = recordKey(id)): void {
  const [ttlMs, after] = [expiryOf(record, now), inSight(record, now)];
  draft.set(key, { value: record, ttlMs, owns: ttlMs === undefined ? undefined : ownedBy(id, record) });
  reindex(draft, id, inSight(draft.peek(key), now), after && after.ms > 0 ? after : undefined);
}

/** For a message that was never stored. */
export function deleteRecord(draft: Draft, id: string, record: MessageRecord, now: number): void {
  draft.set(recordKey(id), { value: undefined });
  draft.set(payloadKey(id, record), { value: undefined });
  reindex(draft, id, inSight(record, now), undefined);
}

function inSight(record: MessageRecord | undefined, now: number): Indexed | undefined {
  if (!record || record.hidden) return undefined;
  const ms = record.resultDueFrom ? Infinity : forgottenAfter(record) + 1 - now;
  return { record, ms: Math.min(ms, expiryOf(record, now) ?? Infinity) };
}

/** Adds to a draft in which a new message takes this record's id: what the last one saved can no longer expire with its record. */
export function expireSaved(draft: Draft, id: string, record: MessageRecord): void {
  const owns = ownedBy(id, record);
  if (owns) draft.set(`former:${record.uid ?? id}`, { value: true, ttlMs: SHORTEST_KEEP_MS, owns });
}

function ownedBy(id: string, record: MessageRecord): string[] | undefined {
  const { journal, oldGathers, hasEvents, uid, debounce, hidden } = record;
  if (hidden && !journal && !hasEvents && !debounce?.call) return undefined;
  const owned = journal ? journalPrefixes(journal, oldGathers) : [];
  if (!hidden) owned.push(historyPrefix(id, record));
  if (hasEvents) owned.push(eventsPrefix(uid ?? id));
  if (debounce?.call) owned.push(callKey(id));
  return owned;
}

function expiryOf(record: MessageRecord, now: number): number | undefined {
  if (record.parent) return undefined;
  // Its sender may die before the broker has the message, and then no worker ends the record.
  if (record.inBroker || !hasEnded(record)) return record.unsent && LATE_COPY_MS;
  const until = Math.max((record.aliveUntil ?? record.finishedAt!) + record.keepMs, record.staysUntil ?? 0);
  return Math.max(until - now, SHORTEST_KEEP_MS);
}

export const isAlive = ({ aliveUntil = 0 }: MessageRecord, now: number): boolean => aliveUntil >= now;

/** The record as users see it at `now`. Nobody writes when a delay ends or a worker dies. */
export function recordAt(record: MessageRecord, now: number): MessageRecord {
  if (record.resultDueFrom) return { ...record, state: 'running', finishedAt: undefined };
  const isOver = record.state === 'delayed' ? record.dueAt! <= now : record.state === 'running' && !isAlive(record, now);
  return isOver ? { ...record, state: 'waiting' } : record;
}

/** An id of the user's stays taken, and so its record stays in sight, while its message is a dead letter or has yet to release its children. */
function forgottenAfter(record: MessageRecord): number {
  const { parent, uid, inBroker, state, hasChildren, finishedAt = Infinity, keepMs } = record;
  return !hasEnded(record) || parent || (uid && inBroker && (state === 'dead' || hasChildren)) ? Infinity : finishedAt + keepMs;
}

/** Whether it is in the store only for the library's sake. */
export const isForgotten = (record: MessageRecord, now: number): boolean => record.hidden ?? forgottenAfter(record) < now;
