import { inspect } from 'node:util';
import { unzipSync } from 'node:zlib';
import { parse as parseContentType } from 'content-type';
import type { DeadLetter, Notice, StoredMessage } from '../index.js';
import { reasonOf } from '../pipe/index.js';
import type { MessageView, PayloadView } from './views.js';

/** A payload, ready to be shown. JSON is kept as it was written, since parsing rounds another program's long numbers. */
export type Reading =
  | { form: 'json'; json: string }
  | { form: 'value'; value: unknown }
  | { form: 'undecodable'; problem: string; bytes: Uint8Array };

// Keeps a page of 8 MiB messages under a megabyte. The command line prints them whole.
export const LONGEST_PAYLOAD = 20_000;

const decoder = new TextDecoder();

/** Call it only once the payload has been decoded, which shows that the body is not too large to decompress. */
function writtenText(message: NonNullable<Notice['stored']>): string {
  const compressed = /^\s*((x-)?gzip|deflate)\s*$/i.test(message.raw?.properties?.contentEncoding ?? '');
  const { charset } = parseContentType(message.contentType ?? '').parameters;
  return new TextDecoder(charset).decode(compressed ? unzipSync(message.bytes()) : message.bytes());
}

export function readStored(message: NonNullable<Notice['stored']>): Reading {
  let value: unknown;
  try {
    value = message.payload();
  } catch (error) {
    return { form: 'undecodable', problem: reasonOf(error), bytes: message.bytes() };
  }
  const reading = readValue(value);
  if (reading.form !== 'json') return reading;
  try {
    const written = writtenText(message);
    // In valid JSON these three occur only between tokens.
    if (JSON.stringify(JSON.parse(written)) === reading.json) return { form: 'json', json: written.replace(/[\t\r\n]+/g, ' ').trim() };
  } catch {
    // The codec does not write JSON.
  }
  return reading;
}

export function readValue(value: unknown): Reading {
  return isPlain(value, new Set()) ? { form: 'json', json: JSON.stringify(value) } : { form: 'value', value };
}

// Deeper than any real payload, and well short of the stack's end.
export const MAX_DEPTH = 200;

function isPlain(value: unknown, seen: Set<object>, depth = 0): boolean {
  if (typeof value !== 'object') return typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value);
  if (value === null) return true;
  if (depth > MAX_DEPTH || seen.has(value)) return false;
  seen.add(value);
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== Object.prototype && prototype !== Array.prototype && prototype !== null) return false;
  return Object.values(value).every((item) => isPlain(item, seen, depth + 1));
}

export function textOf(reading: Reading, breakLength = Infinity): string {
  if (reading.form === 'json') return reading.json;
  if (reading.form === 'undecodable') return decoder.decode(reading.bytes);
  const compact = breakLength === Infinity ? true : 3;
  // A Buffer's own way of printing stops at 50 bytes.
  return inspect(reading.value, { depth: 20, maxArrayLength: 1000, maxStringLength: null, breakLength, compact, customInspect: false });
}

export function viewOfPayload(reading: Reading, longest: number): PayloadView {
  const text = textOf(reading, 100);
  // A slice alone would keep the whole text in memory.
  const view = { form: reading.form, text: structuredClone(text.slice(0, longest)), cut: Math.max(0, text.length - longest) };
  return reading.form === 'undecodable' ? { ...view, problem: reading.problem } : view;
}

/** All but the payload. A time is null if it is unknown or impossible, for which `toISOString` would throw. */
export function factsOf(message: StoredMessage | DeadLetter): Omit<MessageView, 'payload'> {
  const { id, attempt, key, priority, channel, contentType, headers } = message;
  const createdAt = message.timestamped ? message.createdAt().toJSON() : null;
  const facts = { id, attempt, createdAt, expiresAt: message.expiresAt()?.toJSON(), key, priority, channel, contentType, headers };
  return 'error' in message
    ? { ...facts, diedAt: message.deathTimestamped ? message.diedAt().toJSON() : null, error: message.error }
    : facts;
}
