import { parse, stringify } from 'devalue';
import type { Codec } from '../api/options.js';
import { BYTES_TYPE, JSON_TYPE, NoticesError, reasonOf, show, toBytes, type Body, type Content } from '../pipe/index.js';
import { decompressed, isSameType, mediaType, readForeign } from './foreign.js';
import { toText } from './media-types.js';
import { copyBytes, isBuffer, isBytes, plainBudget, PayloadNormalizer, tagOf } from './normalizer.js';

const RICH_TYPE = 'application/vnd.notices.devalue.v1+json';
export const REFERENCE_TYPE = 'application/vnd.notices.reference';

// `plainBudget` counts a number as one unit, and JSON may write 26 characters for it, of two bytes each.
const MOST_BYTES_PER_UNIT = 52;

// Bytes come back as a Buffer, unless the content type ends with this.
const PLAIN_BYTES = '; type=Uint8Array';
// devalue writes bytes as their ArrayBuffer.
const AS_BUFFERS = { Uint8Array: (buffer: ArrayBuffer): Uint8Array => copyBytes(new Uint8Array(asArrayBuffer(buffer))) };

/** Given a number, `Uint8Array` would allocate that many bytes. */
function asArrayBuffer(value: unknown): ArrayBuffer {
  if (tagOf(Object(value)) !== 'ArrayBuffer') throw new Error('its bytes are damaged');
  return value as ArrayBuffer;
}

const isFor = (codec: Codec, contentType: string | undefined): boolean =>
  contentType === undefined ||
  contentType === codec.contentType ||
  (contentType !== BYTES_TYPE + PLAIN_BYTES && isSameType(codec.contentType, contentType));

/** A payload that is sent as the bytes it came in, since decoding and encoding could change it. */
export class RawPayload {
  readonly contentType: string;
  readonly body: Body;
  /** Only RabbitMQ carries one. */
  readonly contentEncoding: string | undefined;

  constructor(contentType: string, body: Body, contentEncoding?: string) {
    this.contentType = contentType;
    this.body = body;
    this.contentEncoding = contentEncoding;
  }
}

/** Writes payloads into envelopes and reads them back. The content type alone says how. */
export class PayloadCodec {
  readonly #custom: Codec | undefined;
  readonly #maxBytes: number;
  readonly #byReference: boolean;

  constructor(custom?: Codec, maxBytes = Infinity, byReference = false) {
    this.#custom = custom;
    this.#maxBytes = maxBytes;
    this.#byReference = byReference;
  }

  /** Whether payloads are written in the default way. */
  get standard(): boolean {
    return !this.#custom && !this.#byReference;
  }

  /** A quick upper bound on the memory that the encoded payload takes, or `Infinity` if only encoding it would tell. */
  sizeBound(payload: unknown): number {
    if (payload instanceof RawPayload) return payload.body.length * 2;
    if (isBytes(payload) && this.standard) return payload.length;
    const left = this.standard ? plainBudget(payload, this.#maxBytes) : -1;
    return left >= 0 ? (this.#maxBytes - left) * MOST_BYTES_PER_UNIT : Infinity;
  }

  encode(payload: unknown, into: Content): void {
    try {
      if (payload instanceof RawPayload) {
        into.contentType = payload.contentType;
        into.body = payload.body;
        if (payload.contentEncoding) into.contentEncoding = payload.contentEncoding;
      } else if (this.#byReference) {
        into.contentType = REFERENCE_TYPE;
        into.value = payload;
      } else if (this.#custom) {
        const body = this.#custom.encode(payload);
        if (typeof body !== 'string' && !isBytes(body)) throw new Error(`the codec returned ${show(body)}, not a string or a Uint8Array`);
        into.contentType = this.#custom.contentType;
        // Pipes take a string for one line of JSON.
        if (typeof body !== 'string') into.body = new Uint8Array(body);
        else into.body = into.contentType === JSON_TYPE && !/[\n\p{Cs}]/u.test(body) ? body : toBytes(body);
      } else if (plainBudget(payload, this.#maxBytes) >= 0) {
        into.contentType = JSON_TYPE;
        into.body = JSON.stringify(payload);
      } else if (isBytes(payload)) {
        into.contentType = isBuffer(payload) ? BYTES_TYPE : BYTES_TYPE + PLAIN_BYTES;
        into.body = new Uint8Array(payload);
      } else {
        const { rich, bytes, value } = new PayloadNormalizer(payload, this.#maxBytes);
        into.contentType = rich ? RICH_TYPE + (bytes === 'Uint8Array' ? PLAIN_BYTES : '') : JSON_TYPE;
        // devalue leaves half of a surrogate pair as it is, which UTF-8 cannot carry.
        into.body = rich ? stringify(value).replace(/\p{Cs}/gu, (half) => JSON.stringify(half).slice(1, -1)) : JSON.stringify(value);
      }
    } catch (thrown) {
      if (thrown instanceof NoticesError) throw thrown;
      throw new NoticesError('INVALID_PAYLOAD', `The payload cannot be encoded: ${reasonOf(thrown)}`, { cause: thrown, path: 'payload' });
    }
  }

  decode(content: Content): unknown {
    try {
      if (content.unreadable !== undefined) throw new Error(content.unreadable);
      const { contentType, contentEncoding } = content;
      if (contentType === JSON_TYPE && contentEncoding === undefined && !this.#custom) return JSON.parse(toText(content.body));
      if (contentType === REFERENCE_TYPE && 'value' in content) return content.value;
      const body = decompressed(content, this.#maxBytes);
      if (this.#custom && isFor(this.#custom, contentType)) {
        // A copy, since the memory pipe gives the same bytes to every attempt and subscriber.
        return this.#custom.decode(new Uint8Array(toBytes(body)));
      }
      if (contentType === BYTES_TYPE + PLAIN_BYTES) return new Uint8Array(toBytes(body));
      if (contentType === RICH_TYPE + PLAIN_BYTES) return parse(toText(body));
      return contentType === RICH_TYPE || mediaType(contentType) === RICH_TYPE
        ? parse(toText(body), AS_BUFFERS)
        : readForeign(content, body);
    } catch (thrown) {
      throw new NoticesError('UNDECODABLE', `The message cannot be decoded: ${reasonOf(thrown)}. Check its sender's format and codec.`, {
        cause: thrown,
      });
    }
  }

  /** The same content with a body, if its payload was passed by reference. */
  static encoded<C extends Content>(content: C): C {
    if (content.contentType !== REFERENCE_TYPE) return content;
    const copy = { ...content, value: undefined };
    new PayloadCodec().encode(content.value, copy);
    return copy;
  }
}
