import type { MessageState } from '../api/features.js';
import type { Draft } from '../store/draft.js';
import type { MessageRecord } from './record-fields.js';

// `find` reads indexes: empty entries `index:NAME:POSITION`, whose positions sort by when the messages were created.
// They are written in the same commit as their record, and expire when that goes out of sight.

/** Nobody writes when a delay ends or a worker dies, so there is no index of waiting messages. `open` has all that have not ended. */
export type StateIndex = Exclude<MessageState, 'waiting'> | 'open';

const PLAIN_ID = /^[A-Za-z0-9-]+$/;

export const stateIndex = (state: StateIndex): string => `index:${state}:`;
/** With the length, no index is the start of another. */
export const labelIndex = (kind: 'key' | 'tag', label: string): string => `index:${kind}:${label.length}:${label}:`;

const sixDigits = (number: number): string => number.toString(16).padStart(6, '0');

/** All positions of messages that were created at this time or later sort after it. */
export function positionAt(time: number): string {
  const whole = Math.min(Math.max(Math.floor(time), 0), 2 ** 48 - 1);
  // In two halves, since V8 is slow to write a number over 2^31 in hex.
  return sixDigits(Math.floor(whole / 2 ** 24)) + sixDigits(whole % 2 ** 24);
}

/** A store orders only letters, digits, `-` and `:` alike, so any other id is written in hex. */
export function positionOf(id: string, { createdAt, uid }: MessageRecord): string {
  if (uid === undefined && PLAIN_ID.test(id)) return `${positionAt(createdAt)}::${id}`;
  // A `uid` ends in a count, which orders the sends of one millisecond.
  const count = (/[a-z0-9]{0,8}$/.exec(uid ?? '')?.[0] ?? '').padStart(8, '0');
  const hex = Array.from(new TextEncoder().encode(id), (byte) => byte.toString(16).padStart(2, '0')).join('');
  return `${positionAt(createdAt)}:${count}:${hex}`;
}

export function idAt(position: string): string {
  const [, count, id] = position.split(':');
  if (count === '') return id!;
  return new TextDecoder('utf-8', { ignoreBOM: true }).decode(Uint8Array.from(id!.match(/../g) ?? [], (byte) => Number.parseInt(byte, 16)));
}

export const isPosition = (text: unknown): boolean => typeof text === 'string' && /^[0-9a-f]{12}:[a-z0-9]*:[A-Za-z0-9-]+$/.test(text);

const [OPEN, RUNNING] = [stateIndex('open'), stateIndex('running')];
const BY_STATE: Record<MessageState, readonly string[]> = {
  waiting: [OPEN],
  delayed: [OPEN, stateIndex('delayed')],
  running: [OPEN, RUNNING],
  done: [stateIndex('done')],
  dead: [stateIndex('dead')],
  cancelled: [stateIndex('cancelled')],
};
// It shows as running until its handler returns or its worker is found dead, and nobody need write then.
const AWAITING_RESULT = [RUNNING, stateIndex('done')];

function indexesOf({ state, resultDueFrom, key, tags }: MessageRecord): readonly string[] {
  const byState = resultDueFrom ? AWAITING_RESULT : BY_STATE[state];
  if (key === undefined && tags === undefined) return byState;
  return [...byState, ...(key === undefined ? [] : [labelIndex('key', key)]), ...(tags ?? []).map((tag) => labelIndex('tag', tag))];
}

/** A record, and for how much longer it is in sight. */
export interface Indexed {
  record: MessageRecord;
  ms: number;
}

/** Adds to a draft the changes to the indexes. With no `before` it has no entries, and with no `after` it is to have none. */
export function reindex(draft: Draft, id: string, before: Indexed | undefined, after: Indexed | undefined): void {
  const [old, next] = [before && indexesOf(before.record), after && indexesOf(after.record)];
  const isSameMessage = before?.record.createdAt === after?.record.createdAt && before?.record.uid === after?.record.uid;
  const staysPut = isSameMessage && before?.ms === Infinity && after?.ms === Infinity;
  if (staysPut && old === next) return;
  const position = after && positionOf(id, after.record);
  const oldPosition = before && (isSameMessage && after ? position : positionOf(id, before.record));
  for (const index of old ?? [])
    if (oldPosition !== position || !next!.includes(index)) draft.set(index + oldPosition!, { value: undefined });
  for (const index of next ?? []) if (!staysPut || !old!.includes(index)) draft.mark(index + position!, after!.ms);
}

/** For a write that cannot know the record as it is: removes it from the indexes that a change by somebody else can have put it in. */
export function unindexUnseen(draft: Draft, id: string, record: MessageRecord): void {
  for (const state of ['delayed', 'cancelled'] as const)
    if (!record.hidden && record.state !== state) draft.set(stateIndex(state) + positionOf(id, record), { value: undefined });
}
