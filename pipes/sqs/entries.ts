import { newId, NoticesError, type Outgoing } from '../../lib/pipe/index.js';
import { digest } from './names.js';
import { type Entry, LONGEST_DELAY_S, toSeconds } from './queue.js';
import { type Meta, pack, type Packed, packToFit, packWhole, type SqsMessage, sizeOf, SPARE_BYTES, SQS_BYTES, wrap } from './wire.js';

const DEDUPE_MS = 300_000;

/** SQS delays for 15 minutes at most. For longer the envelope holds the time, and whoever receives the message early sends it back with the rest. */
export function delayed(sqsMessage: SqsMessage, changes: Partial<Meta>, delayMs: number, now: number): Entry {
  const dueAt = delayMs > LONGEST_DELAY_S * 1000 ? Math.ceil(now + delayMs) : undefined;
  return { ...packToFit(sqsMessage, { ...changes, dueAt }), DelaySeconds: Math.min(toSeconds(delayMs), LONGEST_DELAY_S) };
}

/** A message with no key is a group of its own. A key that SQS would not take, or that could pass for a digest, goes by its digest. */
function groupOf({ key, id = newId() }: Meta): string {
  if (key === undefined) return `#${digest(id)}#`;
  return /^(?!#)[!-~]{1,128}$/.test(key) ? key : `#${digest(key)}`;
}

export function checkSize<P extends Packed>(packed: P, limit: number, service: string): P {
  const size = sizeOf(packed);
  if (size <= limit) return packed;
  const note = 'Headers count, and bytes grow by a third as base64. Store the data elsewhere and send a reference.';
  throw new NoticesError('TOO_LARGE', `The message takes ${size} bytes on ${service}, where the limit is ${limit}. ${note}`, {
    mayBeStored: false,
  });
}

/** Throws for what the queue cannot take. `now` is SQS's time, and `flushId` names the queue's latest flush. */
export function toEntry(message: Outgoing, fifo: boolean, now: number, flushId?: string): Entry {
  const { delayMs, dedupe } = message;
  const sqsMessage = wrap(message.keptId ? { ...message, id: message.keptId } : message);
  const sized = (entry: Entry): Entry => checkSize(entry, SQS_BYTES - SPARE_BYTES, 'SQS');
  // With no delay of ours, an existing queue's own applies.
  if (!fifo) return sized(delayMs > 0 ? delayed(sqsMessage, {}, delayMs, now) : pack(sqsMessage));
  if (delayMs > 0)
    throw new NoticesError('UNSUPPORTED', 'An SQS FIFO queue cannot delay one message. Leave out delayMs, or use a standard queue.');
  if (dedupe && message.keptId !== undefined)
    throw new NoticesError(
      'UNSUPPORTED',
      'SQS chooses the id of a message with a dedupeId. Give id alone, which also keeps out duplicates.',
    );
  if (dedupe && dedupe.ms !== DEDUPE_MS) {
    throw new NoticesError('UNSUPPORTED', `SQS remembers a dedupeId for exactly ${DEDUPE_MS} ms. Leave out dedupeMs.`);
  }
  // SQS cannot be made to forget a de-duplication id, so each flush changes them all.
  const dedupeId = dedupe && digest(flushId ? `${flushId}\n${dedupe.id}` : dedupe.id);
  return sized({
    // SQS answers a repeat with the MessageId of the first, so that is the id of a message that may be repeated.
    ...pack(sqsMessage, dedupe && { id: undefined }),
    // A high-throughput queue finds repeats only within a group.
    MessageGroupId: groupOf({ ...sqsMessage.meta, id: dedupeId ?? message.id }),
    MessageDeduplicationId: dedupeId ?? message.id,
  });
}

/** A dead letter as a new message. */
export function toRedriveEntry(sqsMessage: SqsMessage, fifo: boolean): Entry {
  const history = { failures: undefined, crashes: undefined, lastError: undefined, obituary: undefined };
  const packed = packWhole(sqsMessage, { ...history, expiresAt: undefined, redriven: true });
  return fifo ? { ...packed, MessageGroupId: groupOf(sqsMessage.meta), MessageDeduplicationId: newId() } : { ...packed, DelaySeconds: 0 };
}
