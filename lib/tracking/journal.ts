import type { Store } from '../store/store.js';
import type { Packed } from '../store/values.js';

// What a message with steps keeps in the store, beside its record. All of it is among the entries of the message's own queue.
// A journal's id is a UUID, and the ids of its gathers and their children are that UUID with other last digits.

const JOURNAL_DIGITS = 24;

/** `journal:JOURNAL:N`: the Nth thing that the message saved. They are only ever added, so a step costs one small write. */
export interface JournalEntry {
  name: string;
  /** What `step` returned. */
  value?: Packed | undefined;
  /** When `sleep` ends, by the store's clock. */
  until?: number;
  /** The id of a `gather`, and how many children it has. */
  gather?: string;
  children?: number;
}

/** `gather:GATHER`. Only the child at `cursor` moves it on, so that each child's end costs the same however many there are. */
export interface Gathering {
  /** The children after this one are done. At -1, all are. */
  cursor: number;
  /** A child that died or was cancelled. */
  failed?: number | undefined;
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

/** `index` is the gather's place in the journal. */
export const gatherId = (journal: string, index: number): string => journal.slice(0, JOURNAL_DIGITS) + hex(index, 4) + hex(0, 8);
export const childId = (gather: string, index: number): string => gather.slice(0, -8) + hex(index, 8);

/** The prefixes of all the keys that belong to a record. */
export function ownedBy({
  journal,
  oldGathers = [],
}: {
  journal?: string | undefined;
  oldGathers?: string[] | undefined;
}): string[] | undefined {
  if (journal === undefined) return undefined;
  const gathers = [journal.slice(0, JOURNAL_DIGITS), ...oldGathers];
  return [`journal:${journal}:`, ...gathers.map(gatherKey), ...gathers.map(childrenKey)];
}

/** An entry whose save failed leaves a gap, so each comes with its place. */
export async function readJournal(store: Store, queue: string, journal: string | undefined): Promise<(JournalEntry & { index: number })[]> {
  const entries: (JournalEntry & { index: number })[] = [];
  if (journal === undefined) return entries;
  for await (const page of store.range<JournalEntry>(queue, { prefix: `journal:${journal}:` }))
    for (const { key, value } of page) entries.push({ ...value!, index: parseInt(key.slice(key.lastIndexOf(':') + 1), 16) });
  return entries;
}
