import { MAX_DEPTH, type Reading } from '../dashboard/payloads.js';
import type { Codec } from '../index.js';
import { reasonOf } from '../pipe/index.js';

/** Sends JSON as it was written, so no digit, key or escape is changed by a trip through JavaScript. */
export const verbatim: Codec = {
  contentType: 'application/json',
  encode: (json) => json as string,
  decode: (body) => new TextDecoder().decode(body),
};

const MAY_HOLD_BIG_NUMBER = /\d{16}|\d[eE][+-]?\d{3}/;
// Escapes are dropped first: a pattern for whole strings overflows the stack on a long one.
const STRING_OR_NUMBER = /"[^"]*"|-?(\d+)(?:\.\d+)?([eE][+-]?\d+)?/g;

function bigNumberIn(json: string): string | undefined {
  if (!MAY_HOLD_BIG_NUMBER.test(json)) return undefined;
  for (const [token, whole, exponent] of json.replace(/\\./g, '').matchAll(STRING_OR_NUMBER)) {
    if (whole === undefined) continue;
    const value = Number(token);
    const outOfRange = !Number.isFinite(value) || (value === 0 && /^[^eE]*[1-9]/.test(token));
    if (outOfRange || (!exponent && String(Number(whole)) !== whole)) return token;
  }
  return undefined;
}

/** What is wrong with a payload, as the rest of a sentence about it. */
export function problemWith(json: string, allowBigNumbers: boolean | undefined): string | undefined {
  try {
    JSON.parse(json);
  } catch (error) {
    return `is not JSON (${reasonOf(error)}).`;
  }
  const big = allowBigNumbers ? undefined : bigNumberIn(json);
  if (big === undefined) return undefined;
  return (
    `holds ${big.length > 40 ? `${big.slice(0, 40)}…` : big}, which a JavaScript worker would read as ${Number(big)}. ` +
    'Write it as a string, or pass --big-numbers to send it as it stands.'
  );
}

const base64 = (bytes: Uint8Array): string => Buffer.from(bytes).toString('base64');

/** Marks what JSON cannot hold, as in `{ "$date": … }`. */
export function tagged(value: unknown, above: unknown[] = []): unknown {
  if (typeof value === 'bigint') return { $bigint: String(value) };
  if (typeof value === 'number' && !Number.isFinite(value)) return { $number: String(value) };
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof Date) return { $date: value.toJSON() };
  if (value instanceof Uint8Array) return { $bytes: base64(value) };
  if (above.includes(value)) return { $omitted: 'circular' };
  if (above.length > MAX_DEPTH) return { $omitted: 'too deep' };
  const inner = (item: unknown): unknown => tagged(item, [...above, value]);
  if (value instanceof Map) return { $map: [...value].map((pair) => pair.map(inner)) };
  if (value instanceof Set) return { $set: [...value].map(inner) };
  if (Array.isArray(value)) return value.map(inner);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item)]));
}

/** One line of JSON: `facts`, which is not empty, and the payload. */
export function jsonLine(facts: object, reading: Reading): string {
  if (reading.form === 'json') return `${JSON.stringify(facts).slice(0, -1)},"payload":${reading.json}}`;
  if (reading.form === 'value') return JSON.stringify({ ...facts, payload: tagged(reading.value) });
  return JSON.stringify({ ...facts, undecodable: reading.problem, base64: base64(reading.bytes) });
}
