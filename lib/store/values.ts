import { parse, stringify } from 'devalue';
import { PayloadCodec } from '../message/codec.js';
import { exceeds, NoticesError, type Content } from '../pipe/index.js';

// Every entry is the format's version, a bar, then JSON. lib/tracking/upgrade.ts converts what differs in version 1.
export const writeValue = (value: unknown): string => `2|${JSON.stringify(value)}`;

export function readValue<T>(text: string): T {
  if (text.startsWith('2|') || text.startsWith('1|')) return JSON.parse(text.slice(2)) as T;
  throw new NoticesError('UNSUPPORTED', 'The store has an entry that a later release of notices wrote. Upgrade this process.');
}

/** An encoded payload inside an entry: its content type and text, or its content type, bytes as devalue writes them, and `true`. */
export type Packed = [contentType: string, body: string, binary?: true];

export function packContent({ contentType, body }: Content): Packed {
  return typeof body === 'string' ? [contentType!, body] : [contentType!, stringify(new Uint8Array(body)), true];
}

export function unpackContent([contentType, body, binary]: Packed): Content & { contentType: string } {
  return { contentType, body: binary ? (parse(body) as Uint8Array) : body, headers: undefined };
}

/** Encodes a result, a step's value or a progress report as a payload. `what` names it in the error. */
export function pack(codec: PayloadCodec, value: unknown, what: string, maxBytes: number): Packed | undefined {
  if (value === undefined) return undefined;
  const content: Content = { contentType: undefined, body: '', headers: undefined };
  codec.encode(value, content);
  const encoded = PayloadCodec.encoded(content);
  if (!exceeds(encoded.body, maxBytes)) return packContent(encoded);
  throw new NoticesError('TOO_LARGE', `${what} is over ${maxBytes} bytes. Store it elsewhere and give a reference.`);
}

export const unpack = (codec: PayloadCodec, packed: Packed | undefined): unknown => packed && codec.decode(unpackContent(packed));
