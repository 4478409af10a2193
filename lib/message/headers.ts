import { exceeds, invalid, isRecord, NoticesError, show, toBytes, type Check, type Headers } from '../pipe/index.js';
import { EXTRA_HEADER } from './extra.js';
import { memoryOf } from './size.js';

// AMQP allows 64 KiB for all headers, ours and a dead letter's error among them, and 255 bytes for a name.
const HEADER_BYTES = 32 * 1024;
const NAME_BYTES = 255;
// The memory that an object's property and its string take beside their text.
const HEADER_OVERHEAD_BYTES = 48;

export const NO_HEADERS: Headers = Object.freeze({});

/** The header that lists the shovels a message has passed through. */
export const HOPS_HEADER = 'notices-shovels';

const isText = (value: unknown): boolean => typeof value === 'string' && !/\p{Cs}/u.test(value);

export const headers: Check = (value, name) => {
  if (!isRecord(value) || Symbol.iterator in value) throw invalid(name, 'a plain object', value);
  for (const [key, entry] of Object.entries(value)) {
    if (key === '' || key === '__proto__' || !isText(key) || exceeds(key, NAME_BYTES)) {
      throw invalid('A header name', `text of 1 to ${NAME_BYTES} bytes, other than __proto__`, key);
    }
    if (!isText(entry) && typeof entry !== 'boolean' && !Number.isFinite(entry) && entry !== undefined) {
      throw invalid(`Header ${show(key)}`, 'a string, a finite number or a boolean', entry);
    }
  }
};

/** Copies checked headers. Only a shovel may set `HOPS_HEADER`, so a reply that repeats a message's headers does not inherit it. */
export function copyHeaders(given: Headers, shovelled: boolean): { headers: Headers; memory: number } | undefined {
  const copy: Record<string, Headers[string]> = {};
  let count = 0;
  let text = '';
  for (const [key, value] of Object.entries(given)) {
    if (value === undefined || key === EXTRA_HEADER || (key === HOPS_HEADER && !shovelled)) continue;
    copy[key] = value;
    text += key + value;
    count++;
  }
  if (count === 0) return undefined;
  // What AMQP spends on each header's type and lengths.
  const bytes = count * 10;
  if (exceeds(text, HEADER_BYTES - bytes)) {
    throw new NoticesError(
      'TOO_LARGE',
      `Headers take ${toBytes(text).length + bytes} bytes, and the limit is ${HEADER_BYTES}. Move data into the payload.`,
    );
  }
  return { headers: copy, memory: (count + 1) * HEADER_OVERHEAD_BYTES + memoryOf(text) };
}
