import type { MessageStatus } from '../api/features.js';
import { dateOf } from '../async/time.js';
import { exceeds } from '../pipe/index.js';
import { unpack, unpackContent, type Packed } from '../store/values.js';
import type { LastCall } from './debounced.js';
import { PAYLOAD_BYTES, payloadKey, readFailures } from './history.js';
import { callKey, type MessageRecord } from './record.js';
import type { Records } from './records.js';

async function readPayload({ store, runtime }: Records, queue: string, id: string, record: MessageRecord): Promise<unknown> {
  const packed = record.debounce?.call
    ? (await store.get<LastCall>(queue, callKey(id))).value?.content
    : (await store.get<Packed>(queue, payloadKey(id, record))).value;
  const content = packed && unpackContent(packed);
  try {
    return content && !exceeds(content.body, PAYLOAD_BYTES) ? runtime.codec.decode(content) : undefined;
  } catch {
    // A message that cannot be decoded still has a status, which says that it died of that.
    return undefined;
  }
}

/** What users see of a record, with its payload and failures. */
export async function readStatus(records: Records, queue: string, id: string, record: MessageRecord): Promise<MessageStatus> {
  const { codec } = records.runtime;
  const { state, attempt, key, tags = [], progress, result, error, wait } = record;
  const parent = record.parent ?? record.formerParent;
  const [payload, failures] = await Promise.all([readPayload(records, queue, id, record), readFailures(records.store, queue, id, record)]);
  return {
    id,
    state,
    attempt,
    key,
    tags: [...tags],
    payload,
    progress: unpack(codec, progress),
    result: unpack(codec, result),
    error,
    failures: failures.map((failure) => ({ ...failure, at: new Date(failure.at) })),
    createdAt: new Date(record.createdAt),
    startedAt: dateOf(record.startedAt),
    dueAt: dateOf(state === 'delayed' ? (record.dueAt ?? wait?.dueAt) : undefined),
    finishedAt: dateOf(record.finishedAt),
    parent: parent && { queue: parent.queue, id: parent.id },
    // A flow that undoes its steps with no error to die of was cancelled.
    cancelling: record.finishedAt === undefined && (record.cancelling ?? (record.undoing !== undefined && !record.undoing.error)),
    waitingFor: state === 'delayed' ? wait?.for : undefined,
  };
}
