import type { Store } from '../store/store.js';
import type { Packed } from '../store/values.js';

// What a message with steps keeps in the store, beside its record. All of it is among the entries of the message's own queue.
// A journal's id is a UUID, and the ids of its gathers and their children are that UUID with other last digits.

const JOURNAL_DIGITS = 24;

/** `journal:JOURNAL:N`. Entries are only ever added. Those that tell the handler something are in the order in which it was told. */
export interface JournalEntry {
  /**
   * What the handler is told: a `step`'s value, a `failure`, that a wait has `ended`, or a `patch`'s answer.
   * The start of a wait: `sleep`, `gather`, `wait` for an event, or a step's `retry`.
   * Afterwards: a step's `undo`; that a last failure went `uncaught`; that the flow `gaveUp` on undos, which it may try again after
   * a redrive; and the `restart` of a flow that was undone and redriven.
   */
  kind: 'step' | 'failure' | 'ended' | 'patch' | 'sleep' | 'gather' | 'wait' | 'retry' | 'undo' | 'uncaught' | 'gaveUp' | 'restart';
  name: string;
  /** Counts the waits for one event. */
  nth?: number | undefined;
  /** Orders the handler's calls by when they were started. */
  started?: number;
  /** What a step returned, or an event's payload. */
  value?: Packed | undefined;
  undoable?: true | undefined;
  /** What was thrown, and for a `failure` by what. */
  error?: string | undefined;
  of?: 'step' | 'gather';
  /** How often a step with `attempts` has failed. */
  tries?: number;
  /** When a wait ends at the latest, by the store's clock. */
  until?: number | undefined;
  /** The id of a `gather`, how many children it has, and a hash of them. */
  gather?: string;
  children?: number;
  digest?: string;
  patched?: boolean;
  /** That of the event that ended a wait. */
  dedupeId?: string | undefined;
}

export type NumberedEntry = JournalEntry & { index: number };

/** `event:RUN:inbox`, where `RUN` is the record's `uid` or else the message's id. */
export interface Inbox {
  sent: number;
  /** That of the latest event. */
  position: number;
  /** New with each event. */
  mark: string;
}

/** `gather:GATHER`. Only the child at `cursor` moves it on, so that each child's end costs the same however many there are. */
export interface Gathering {
  /** The children after this one are done. At -1, all are. */
  cursor: number;
  /** A child that died or was cancelled. */
  failed?: number | undefined;
  endedAt?: number | undefined;
  /** When a child can next have expired. */
  checkAt?: number | undefined;
  /** Every child has been queued. */
  sent?: true;
  /** A worker was cut off while it queued them, and may yet come back and queue some again. */
  interrupted?: true;
}

/** `children:GATHER`: the children's queues, each as a place in `queues`. */
export interface ChildQueues {
  queues: string[];
  places: number[];
}

const hex = (number: number, digits: number): string => number.toString(16).padStart(digits, '0');

export const entryKey = (journal: string, index: number): string => `journal:${journal}:${hex(index, 6)}`;
export const gatherKey = (gather: string): string => `gather:${gather}`;
export const childrenKey = (gather: string): string => `children:${gather}`;
export const eventsPrefix = (run: string): string => `event:${run}:`;
export const inboxKey = (run: string): string => `${eventsPrefix(run)}inbox`;

/** `ordinal` counts the journal's gathers. */
export const gatherId = (journal: string, ordinal: number): string => journal.slice(0, JOURNAL_DIGITS) + hex(ordinal, 4) + hex(0, 8);
export const childId = (gather: string, index: number): string => gather.slice(0, -8) + hex(index, 8);

/** The prefixes of a journal's keys, with those of its gathers. */
export function journalPrefixes(journal: string, oldGathers: readonly string[] = []): string[] {
  const gathers = [journal.slice(0, JOURNAL_DIGITS), ...oldGathers];
  return [`journal:${journal}:`, ...gathers.map(gatherKey), ...gathers.map(childrenKey)];
}

export async function readJournal(store: Store, queue: string, journal: string | undefined): Promise<NumberedEntry[]> {
  const entries: NumberedEntry[] = [];
  if (journal === undefined) return entries;
  const prefix = `journal:${journal}:`;
  for await (const page of store.range<JournalEntry>(queue, { prefix }))
    for (const { key, value } of page) entries.push(Object.assign(value!, { index: Number.parseInt(key.slice(prefix.length), 16) }));
  return entries;
}
