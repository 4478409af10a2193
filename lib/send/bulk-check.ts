import { RawPayload, type PayloadCodec } from '../message/codec.js';
import { memoryOf } from '../message/size.js';
import { NoticesError, type Content } from '../pipe/index.js';

/**
 * Throws unless all the payloads of a `queueMany` fit in `room` bytes, each with `overhead` more.
 * Most calls plainly fit. Others are encoded to find out, and the results are returned so that none is encoded twice.
 */
export function checkBulkFits(
  payloads: readonly unknown[],
  codec: PayloadCodec,
  overhead: number,
  room: number,
): (RawPayload | undefined)[] {
  const encoded: (RawPayload | undefined)[] = [];
  // One payload is an ordinary send, which an empty buffer takes at any size.
  if (room === Infinity || payloads.length < 2 || plainlyFits(payloads, codec, room - overhead * payloads.length)) return encoded;
  let left = room;
  for (const payload of payloads) {
    const raw = tryEncoding(payload, codec);
    encoded.push(raw);
    left -= overhead + (raw ? memoryOf(raw.body) : 0);
    if (left >= 0) continue;
    const problem = `Only ${encoded.length - 1} of these ${payloads.length} payloads fit in the send buffer (maxPendingBytes)`;
    throw new NoticesError('BACKPRESSURE', `${problem}, so none was sent. Split them into smaller calls, and await each.`);
  }
  return encoded;
}

function plainlyFits(payloads: readonly unknown[], codec: PayloadCodec, room: number): boolean {
  let left = room;
  try {
    return payloads.every((payload) => (left -= codec.sizeBound(payload)) >= 0);
  } catch {
    // A payload's getter threw.
    return false;
  }
}

/** A payload that cannot be encoded fails by itself, when it is sent. */
function tryEncoding(payload: unknown, codec: PayloadCodec): RawPayload | undefined {
  const content: Content = { contentType: '', body: '', headers: undefined };
  try {
    codec.encode(payload, content);
  } catch {
    return undefined;
  }
  return 'value' in content ? undefined : new RawPayload(content.contentType!, content.body, content.contentEncoding);
}
