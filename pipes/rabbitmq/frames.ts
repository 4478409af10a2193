// A message's properties, and a request's arguments, travel in one frame. The broker ends a connection that sends a larger one.
import { NoticesError, type StoredError } from '../../lib/pipe/index.js';
import { DEATH, LAST_ERROR, STAMP, WAIT, type Properties, type Table } from './wire.js';

// amqplib encodes a table in a buffer of this size.
const MOST_TABLE_BYTES = 64 * 1024;
// A frame's own fields, with a queue's name and a consumer's tag.
const REQUEST_BYTES = 600;
/** What a send leaves free, for the headers that a retry or a dead letter adds. */
export const COPY_BYTES = 1024;
const SHORT_ERROR_CHARACTERS = 100;

/** No less than the bytes that AMQP takes for this value. */
export function sizeOf(value: unknown): number {
  if (typeof value === 'string') return 5 + Buffer.byteLength(value);
  if (typeof value !== 'object' || value === null) return typeof value === 'boolean' ? 2 : 9;
  if (Buffer.isBuffer(value)) return 5 + value.length;
  if (Array.isArray(value)) return value.reduce((size: number, item) => size + sizeOf(item), 5);
  let size = 5;
  for (const [name, item] of Object.entries(value)) if (item !== undefined) size += 1 + Buffer.byteLength(name) + sizeOf(item);
  return size;
}

export function assertArgumentsFit(options: object, frameMax: number, owner: string): void {
  const [size, most] = [sizeOf(options) + REQUEST_BYTES, Math.min(frameMax, MOST_TABLE_BYTES)];
  if (size <= most) return;
  const message = `The ${owner} options take about ${size} bytes, and an AMQP frame has room for ${most}. Shorten them.`;
  throw new NoticesError('TOO_LARGE', message);
}

/** The first fallback for a copy whose headers are too large: shorten the errors that we added. */
export function withShortErrors(properties: Properties): Properties {
  const headers = { ...properties.headers };
  for (const name of [DEATH, LAST_ERROR]) {
    const error = headers[name] as StoredError | undefined;
    const message = error?.message.slice(0, SHORT_ERROR_CHARACTERS);
    if (error) headers[name] = { ...error, message, stack: undefined, cause: undefined };
  }
  return { ...properties, headers };
}

/** For a copy that still cannot be sent: our own headers, and as many of the other plain ones as fit. */
export function slimmed(properties: Properties, frameMax: number): Properties {
  // Bytes that were not UTF-8 have grown in decoding.
  const encodable = Object.entries(properties).filter(([, value]) => typeof value !== 'string' || Buffer.byteLength(value) < 256);
  const headers: Table = {};
  const slim = { ...Object.fromEntries(encodable), headers };
  let room = Math.min(frameMax, MOST_TABLE_BYTES) - sizeOf(slim);
  const rank = (name: string): number => (name.startsWith(WAIT) ? 0 : name === DEATH ? 1 : name.startsWith(STAMP) ? 2 : 3);
  for (const [name, value] of Object.entries(properties.headers).toSorted(([a], [b]) => rank(a) - rank(b))) {
    const plain = typeof value !== 'object' || name === DEATH || name === LAST_ERROR;
    if (!plain || Buffer.byteLength(name) > 255 || (typeof value === 'number' && !Number.isFinite(value))) continue;
    const size = sizeOf({ [name]: value });
    if (size > room) continue;
    room -= size;
    headers[name] = value;
  }
  return slim;
}
