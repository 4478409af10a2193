import type { MessageState, WaitingFor } from '../api/features.js';
import type { Extra, ParentLink } from '../message/extra.js';
import type { Envelope, StoredError } from '../pipe/index.js';
import type { Draft } from '../store/draft.js';
import type { Packed } from '../store/values.js';
import { historyPrefix, payloadKey } from './history.js';
import { reindex, type Indexed } from './indexes.js';
import { eventsPrefix, journalPrefixes } from './journal.js';

// A record stays at least this long after its end, so that those who wait for it can read it.
const SHORTEST_KEEP_MS = 2000;
/** How long a record stays to turn away a copy of its message that may still be on its way. */
export const LATE_COPY_MS = 86_400_000;

/** What a postponed message waits for, so that its handler need not run to find out. */
export interface Wait {
  until?: number | undefined;
  gathers?: string[] | undefined;
  events?: string[] | undefined;
  /** The inbox's `mark` when none of those events was there. */
  mark?: string | undefined;
  since: number;
  /** For users: the wait to name, and when one ends by itself. */
  for?: WaitingFor | undefined;
  dueAt?: number | undefined;
}

/** The message has failed or was cancelled, and ends once its steps are undone. */
export interface Undoing {
  /** What it dies of. With none, it is cancelled. */
  error?: StoredError | undefined;
  attempt: number;
  /** How often the next undo has been started. */
  tries: number;
}

/** What the record of a debounced message adds. */
export interface Debounced {
  id: string;
  /** When the first call was made. It is there until the message starts, and so for as long as later calls may join it. */
  openedAt?: number | undefined;
  /** The version of the entry `call:ID`, if a later call has replaced the message's content. */
  call?: string | undefined;
}

/** How many lines a log has had, and their size. */
export interface LogEnd {
  lines: number;
  bytes: number;
}

/** The lines that an attempt has logged since its handler was told the outcome before `position`. See lib/history/message-log.ts. */
export interface LogMark {
  position: number;
  attempt: number;
  count: number;
  hashes: readonly number[];
}

/** The entry `record:ID`. Times are by the store's clock, except `createdAt`. */
export interface MessageRecord {
  state: MessageState;
  attempt: number;
  createdAt: number;
  keepMs: number;
  /** The message is not tracked. It has a record because it has steps, or is a tick, and users do not see that. */
  hidden?: true | undefined;
  /** For an id that the library did not make: tells this message from earlier and later ones with that id. */
  uid?: string | undefined;
  key?: string | undefined;
  tags?: readonly string[] | undefined;
  startedAt?: number | undefined;
  finishedAt?: number | undefined;
  /** How many failed attempts it has saved. See history.ts. */
  failures?: number | undefined;
  log?: (LogEnd & { mark: LogMark }) | undefined;
  /** The steps that have been running for a while. */
  slowSteps?: readonly string[] | undefined;
  /** Its `parent`, once that has ended. */
  formerParent?: Pick<ParentLink, 'queue' | 'id'> | undefined;
  progress?: Packed | undefined;
  result?: Packed | undefined;
  /** On a `done` record, why its result could not be kept. */
  error?: StoredError | undefined;
  /** While delayed, one of these says for how long. */
  dueAt?: number | undefined;
  wait?: Wait | undefined;
  /** While a handler runs, its worker moves this on. It gives no right to the message: past it, readers only stop saying `running`. */
  aliveUntil?: number | undefined;
  cancelling?: true | undefined;
  /** A transaction has acknowledged it, and the handler that this names has yet to return. */
  resultDueFrom?: string | undefined;
  /** Nobody knows when that transaction will commit, so the first to read the record sets `aliveUntil` this far ahead. */
  aliveForMs?: number | undefined;
  /** That handler's worker died. */
  resultLost?: true | undefined;
  /** A shovel has it, or has taken it elsewhere, so that it counts as cancelled here. */
  moved?: true | undefined;
  /** With a separate store: the broker has not confirmed that it has the message, to its sender or, if `hidden`, to its worker. */
  unsent?: true | undefined;
  debounce?: Debounced | undefined;
  /** It has started, and until it leaves the queue this entry keeps others of its kind from doing so. See one-at-a-time.ts. */
  excludes?: string | undefined;
  /** The id of what it has saved. */
  journal?: string | undefined;
  /** One of its finished steps has an undo. */
  undoable?: true | undefined;
  undoing?: Undoing | undefined;
  hasEvents?: true | undefined;
  eventsReceived?: number | undefined;
  /** See lib/flows/suspension.ts. */
  lingerMs?: number | undefined;
  /** On a `dead` record: a redrive has begun, so its message may be back on the queue. */
  redriving?: true | undefined;
  /** On a `dead` record in a separate store: the broker has not confirmed the dead letter, so its message may still be on the queue. */
  unconfirmed?: true | undefined;
  /** It was a dead letter, and so no longer expires. */
  redriven?: true | undefined;
  /** It has children, whose records it keeps from expiring. */
  hasChildren?: true | undefined;
  /** Gathers that release 0.2.0 began. Their ids do not start with the journal's. */
  oldGathers?: string[] | undefined;

  // Each of these keeps a record that has ended from expiring.
  /** The broker still has the message: as a dead letter, or until a worker throws it away. */
  inBroker?: true | undefined;
  /** Its parent has yet to end. */
  parent?: ParentLink | undefined;
  staysUntil?: number | undefined;
}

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
