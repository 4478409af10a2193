import { RawPayload, type PayloadCodec } from '../message/codec.js';
import { hasUnknownEncoding, mediaType } from '../message/foreign.js';
import { isJson, toText } from '../message/media-types.js';
import { BYTES_TYPE, JSON_TYPE, toBytes, type Body, type Content } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';

// Decoding a body and encoding it again would round long numbers, and turn XML into a JSON string.

const TEXT_TYPE = 'text/plain';

/** Decodes it as if it had another media type, with the same charset and compression. */
const readAs = (type: string, content: Content, codec: PayloadCodec): unknown =>
  codec.decode({ ...content, contentType: (content.contentType ?? '').replace(/^[^;]*/, type) });

/** What a worker would take a body with no content type for. */
function guessType(content: Content, codec: PayloadCodec): string {
  const payload = codec.decode(content);
  if (ArrayBuffer.isView(payload)) return BYTES_TYPE;
  return typeof payload === 'string' && payload === readAs(TEXT_TYPE, content, codec) ? TEXT_TYPE : JSON_TYPE;
}

/** The same body in a form that every broker carries: labelled, not compressed and, if JSON, a string. Throws if it is damaged. */
function plainBody(content: Content, codec: PayloadCodec): RawPayload {
  const { contentEncoding, body } = content;
  // Workers get such a body as bytes, whatever its content type.
  if (contentEncoding && hasUnknownEncoding(content)) return new RawPayload(BYTES_TYPE, toBytes(body));
  const type = mediaType(content.contentType);
  const label = type ? content.contentType! : guessType(content, codec);
  const inUtf8 = label.replace(/;\s*charset=("[^"]*"|[^;]*)/i, '; charset=utf-8');
  if (isJson(type || label)) {
    const json = content.contentType === JSON_TYPE && !contentEncoding ? toText(body) : (readAs(TEXT_TYPE, content, codec) as string);
    JSON.parse(json);
    return new RawPayload(inUtf8, json);
  }
  // A string has been decoded by its broker already.
  if (!contentEncoding) return new RawPayload(typeof body === 'string' ? inUtf8 : label, toBytes(body));
  const payload = readAs(type || label, content, codec) as Body;
  return new RawPayload(typeof payload === 'string' ? inUtf8 : label, toBytes(payload));
}

/** What a shovel sends for `content`, or `undefined` if a codec or middleware needs the payload itself. */
export function verbatim(content: Content, source: Runtime, destination: Runtime): RawPayload | undefined {
  if (!source.codec.standard || !destination.codec.standard || destination.middleware.has('send')) return undefined;
  const plain = plainBody(content, source.codec);
  if (!destination.broker.traits?.amqp || !source.broker.traits?.amqp) return plain;
  return new RawPayload(content.contentType || plain.contentType, content.body, content.contentEncoding);
}
