import type { MessageState, MessageStatus } from '../api/features.js';
import type { PayloadCodec } from '../message/codec.js';
import type { Extra, ParentLink } from '../message/extra.js';
import type { StoredError } from '../pipe/index.js';
import type { Change } from '../store/store.js';
import { unpack, type Packed } from '../store/values.js';

// A record stays at least this long after its end, so that those who wait for it can read it.
const SHORTEST_KEEP_MS = 2000;

/** The version of a record as its sender made it. A worker that knows both can start with a write and no read. */
export const FIRST_VERSION = 'new';

/** The entry `record:ID` of a tracked message. Times are by the store's clock, except `createdAt`. */
export interface MessageRecord {
  state: MessageState;
  attempt: number;
  createdAt: number;
  keepMs: number;
  finishedAt?: number | undefined;
  progress?: Packed | undefined;
  result?: Packed | undefined;
  /** On a `done` record, why its result could not be kept. */
  error?: StoredError | undefined;
  /** While delayed: when it may start, and when the broker will deliver it, which may differ. */
  dueAt?: number | undefined;
  deliveryAt?: number | undefined;
  /** It is delayed by `sleep` or `gather`, which decide when it goes on. */
  asleep?: true | undefined;
  /** While running: who runs it, and when that worker counts as dead unless it writes again. */
  runner?: string | undefined;
  leasedUntil?: number | undefined;
  cancelling?: true | undefined;
  /** It was cancelled, and the broker still has the message. The record must stay until a worker has thrown that away. */
  inBroker?: true | undefined;
  /** It counts as cancelled here because a shovel took it elsewhere. */
  moved?: true | undefined;
  /** It is done because a transaction acknowledged it. If the message comes all the same, the server has lost that commit. */
  transactional?: true | undefined;
  /** The record must stay until then, as its message or its sender's write may still come. */
  staysUntil?: number | undefined;
  /** The record must stay until this parent has ended. */
  parent?: ParentLink | undefined;
}

export const recordKey = (id: string): string => `record:${id}`;

/** Made inside the transaction that acknowledges a message, and deleted once the record says so too. */
export const committedKey = (id: string): string => `committed:${id}`;

export const hasEnded = ({ state }: MessageRecord): boolean => state === 'done' || state === 'dead' || state === 'cancelled';

export const firstRecord = (createdAt: number, { keepMs = 0, parent }: Extra): MessageRecord => ({
  state: 'waiting',
  attempt: 0,
  createdAt,
  keepMs,
  parent,
});

/** The record in another state, without what belonged to the last. */
export function inState(record: MessageRecord, state: MessageState, more?: Partial<MessageRecord>): MessageRecord {
  const { attempt, createdAt, keepMs, progress, error, staysUntil, parent } = record;
  return { state, attempt, createdAt, keepMs, progress, error, staysUntil, parent, ...more };
}

/** The write of a record, with its time to live. */
export function toSave(record: MessageRecord, now: number): Change<MessageRecord> {
  if (!hasEnded(record) || record.inBroker || record.parent) return { value: record };
  const until = Math.max(record.finishedAt! + record.keepMs, record.staysUntil ?? 0);
  return { value: record, ttlMs: Math.max(until - now, SHORTEST_KEEP_MS) };
}

export const hasLapsed = ({ state, leasedUntil }: MessageRecord, now: number): boolean => state === 'running' && leasedUntil! < now;

/** The record as it stands at `now`. Time alone ends a delay, or the lease of a worker that has died. */
export function recordAt(record: MessageRecord, now: number): MessageRecord {
  if (record.state === 'delayed' && record.dueAt! <= now) return { ...record, state: 'waiting' };
  if (!hasLapsed(record, now)) return record;
  return record.cancelling ? inState(record, 'cancelled', { finishedAt: record.leasedUntil, inBroker: true }) : inState(record, 'waiting');
}

/** Whether it is in the store only for the library's sake. */
export const isForgotten = (record: MessageRecord, now: number): boolean =>
  hasEnded(record) && !record.parent && record.finishedAt! + record.keepMs < now;

export function statusOf(record: MessageRecord, codec: PayloadCodec): MessageStatus {
  const { state, attempt, progress, result, error, createdAt, finishedAt } = record;
  return {
    state,
    attempt,
    progress: unpack(codec, progress),
    result: unpack(codec, result),
    error,
    createdAt: new Date(createdAt),
    finishedAt: finishedAt === undefined ? undefined : new Date(finishedAt),
  };
}
