import { PayloadCodec } from '../message/codec.js';
import { exceeds, type Content, type StoredError } from '../pipe/index.js';
import type { Draft } from '../store/draft.js';
import { merged } from '../store/merged.js';
import type { Store } from '../store/store.js';
import { packContent } from '../store/values.js';
import type { MessageRecord } from './record-fields.js';

// What a tracked message keeps beside its record, so that the record stays small: its payload, its failures and its log.
// The keys start with `history:RUN:`, where `RUN` is the record's `uid` or else the message's id. All expire with the record.

export const PAYLOAD_BYTES = 64 * 1024;
const MOST_FAILURES = 20;

/** The entry `history:RUN:failure:N`. */
export interface Failure {
  attempt: number;
  at: number;
  error: StoredError;
  step?: string | undefined;
}

export const historyPrefix = (id: string, { uid }: MessageRecord): string => `history:${uid ?? id}:`;
export const payloadKey = (id: string, record: MessageRecord): string => `${historyPrefix(id, record)}payload`;
export const logPrefix = (id: string, record: MessageRecord): string => `${historyPrefix(id, record)}log:`;
const failurePrefix = (id: string, record: MessageRecord): string => `${historyPrefix(id, record)}failure:`;

/** The end of a key, for entries that are read in the order of their numbers. */
export const numbered = (number: number): string => number.toString(16).padStart(12, '0');

/** Adds the payload to the draft that makes a message's record. */
export function savePayload(draft: Draft, id: string, record: MessageRecord, message: Content): void {
  if (record.hidden || message.contentEncoding) return;
  try {
    const content = PayloadCodec.encoded(message);
    if (!exceeds(content.body, PAYLOAD_BYTES)) draft.set(payloadKey(id, record), { value: packContent(content) });
  } catch {
    // A memory pipe that passes payloads by reference also takes those that cannot be encoded.
  }
}

/** Adds a failure to a draft, and returns the record to write with it. */
export function saveFailure(draft: Draft, id: string, record: MessageRecord, failure: Failure): MessageRecord {
  if (record.hidden) return record;
  const { failures = 0 } = record;
  draft.set(failurePrefix(id, record) + numbered(failures), { value: failure });
  if (failures >= MOST_FAILURES) draft.set(failurePrefix(id, record) + numbered(failures - MOST_FAILURES), { value: undefined });
  return merged(record, { failures: failures + 1 });
}

/** Those that the record counts, oldest first. */
export async function readFailures(store: Store, queue: string, id: string, record: MessageRecord): Promise<Failure[]> {
  const failures: Failure[] = [];
  if (!record.failures) return failures;
  const prefix = failurePrefix(id, record);
  for await (const page of store.range<Failure>(queue, { prefix }))
    for (const { key, value } of page) if (key < prefix + numbered(record.failures)) failures.push(value!);
  return failures;
}
