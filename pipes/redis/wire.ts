import { isAscii, isUtf8 } from 'node:buffer';
import { isPriority, isRecord, JSON_TYPE, newId, reasonOf } from '../../lib/pipe/index.js';
import type { Body, Broadcast, Content, Headers, Outgoing, Stored, StoredError } from '../../lib/pipe/index.js';

// The formats are in docs/internals/redis-format.md.
const BAR = 0x7c;
const MARK = 0x01;
const NEWLINE = 0x0a;
const TILDE = 0x7e;
const SHORT_BYTES = 512;
// Longer text is written straight into bytes. As a string it would be copied once for the entry and again for the command.
const LONG_TEXT = 4096;
const LATEST_DATE = 8.64e15;

interface Meta {
  id?: string | undefined;
  contentType?: string | undefined;
  headers?: Headers | undefined;
  expiresAt?: number | undefined;
  key?: string | undefined;
  channel?: string | undefined;
  base64?: boolean | undefined;
  lastError?: unknown;
  /** Last, so that Lua can find it. */
  priority?: number | undefined;
}

const NO_META: Meta = {};

function writeMeta(meta: Meta): string {
  if (meta.contentType === JSON_TYPE) meta.contentType = undefined;
  const text = JSON.stringify(meta);
  return text === '{}' ? '' : text.replaceAll('|', '\\u007c');
}

/** JSON for an entry's meta. With no brace inside a string, Lua can find its end without parsing it. */
export function writeError(error: StoredError): string {
  const escape = (mark: string): string => `\\u00${mark.charCodeAt(0).toString(16)}`;
  return JSON.stringify(error).replace(/"(?:[^"\\]|\\.)*"/gs, (text) => text.replace(/[{|}]/g, escape));
}

const isError = (value: unknown): value is StoredError => isRecord(value) && typeof value.message === 'string';

const optional = (value: unknown, type: string): boolean => value === undefined || typeof value === type;

function readMeta(text: string): Meta {
  if (text === '') return NO_META;
  const meta: unknown = JSON.parse(text);
  if (
    isRecord(meta) &&
    [meta.id, meta.contentType, meta.key, meta.channel].every(
      (field) => optional(field, 'string') && !/[\p{Cc}\p{Cs}]/u.test((field as string) ?? ''),
    ) &&
    optional(meta.expiresAt, 'number') &&
    isPriority(meta.priority ?? 0) &&
    (meta.headers === undefined || (isRecord(meta.headers) && Object.values(meta.headers).every((value) => typeof value !== 'object')))
  ) {
    return meta;
  }
  throw new Error('its meta field has a part of the wrong type');
}

export function writeEntry(item: Outgoing): string | Buffer {
  const { id, keptId, contentType, headers, expiresAt, key, channel, priority, body } = item;
  const bare =
    contentType === JSON_TYPE && !headers && !keptId && !priority && expiresAt === undefined && key === undefined && channel === undefined;
  const head = `1|${id}|${item.createdAt}|${bare ? '' : writeMeta({ id: keptId, contentType, headers, expiresAt, key, channel, priority })}|`;
  if (typeof body !== 'string') return Buffer.concat([Buffer.from(head), body]);
  if (body.length <= LONG_TEXT) return head + body;
  const headBytes = Buffer.byteLength(head);
  const entry = Buffer.allocUnsafe(headBytes + Buffer.byteLength(body));
  entry.write(head);
  entry.write(body, headBytes);
  return entry;
}

/** An entry as text if it is text, which is far quicker to take apart. */
export function textOrBytes(raw: Buffer): string | Buffer {
  // Short entries are nearly always text, and bad bytes show in it as U+FFFD: that saves a call into Node.
  if (raw.length > SHORT_BYTES) return isAscii(raw) ? raw.toString('latin1') : isUtf8(raw) ? raw.toString() : raw;
  const text = raw.toString();
  return text.includes('\uFFFD') ? raw : text;
}

const find = (raw: string | Buffer, from: number): number => (typeof raw === 'string' ? raw.indexOf('|', from) : raw.indexOf(BAR, from));
const textOf = (raw: string | Buffer, from: number, to: number): string =>
  typeof raw === 'string' ? raw.slice(from, to) : raw.toString('utf8', from, to);
const rest = (raw: string | Buffer, from: number): Body => (typeof raw === 'string' ? raw.slice(from) : raw.subarray(from));

const codeAt = (raw: string | Buffer, index: number): number | undefined => (typeof raw === 'string' ? raw.charCodeAt(index) : raw[index]);

/** Where the entry starts in an item that has its key's two lines in front, as scripts/keyed.ts makes it. */
const afterKeyPart = (raw: string | Buffer): number => raw.indexOf('\n', raw.indexOf('\n') + 1) + 1;

/** A stored message, parsed. */
export class Entry implements Stored {
  id = '';
  /** It differs from `id` for a shovelled message, whose id may be on the queue twice. */
  entryId = '';
  /** It came from its key's list, and so has one of the key's places. */
  isInKey = false;
  createdAt = 0;
  expiresAt: number | undefined;
  queueTtlMs: number | undefined;
  redriven = false;
  redelivered = false;
  contentType: string | undefined;
  body: Body = '';
  headers: Headers | undefined;
  key: string | undefined;
  priority: number | undefined;
  channel: string | undefined;
  unreadable: string | undefined;
  lastError: StoredError | undefined;
  failures = 0;
  crashes = 0;

  /** Never throws: what cannot be read is marked so, and kept whole. */
  constructor(raw: string | Buffer, queueTtlMs = 0) {
    let start = codeAt(raw, 0) === MARK ? afterKeyPart(raw) : 0;
    this.isInKey = start > 0;
    const counts = codeAt(raw, start) === TILDE && /^~(\d{1,9}),(\d{1,9}),(r?)~/.exec(textOf(raw, start, start + 24));
    if (counts) {
      start += counts[0].length;
      this.failures = Number(counts[1]);
      this.crashes = Number(counts[2]);
      this.redelivered = true;
      this.redriven = counts[3] === 'r';
    }
    try {
      this.#read(raw, start, queueTtlMs);
    } catch (thrown) {
      this.id = this.entryId = newId();
      this.createdAt = Date.now();
      this.body = rest(raw, start);
      this.unreadable = reasonOf(thrown);
    }
  }

  #read(raw: string | Buffer, start: number, queueTtlMs: number): void {
    const afterId = find(raw, start + 2);
    const afterTime = find(raw, afterId + 1);
    const afterMeta = find(raw, afterTime + 1);
    if (textOf(raw, start, start + 2) !== '1|' || afterId < 0 || afterTime < 0 || afterMeta < 0) {
      throw new Error('it does not start with 1|id|createdAt|meta|, as version 1 of the wire format does');
    }
    const id = textOf(raw, start + 2, afterId);
    const dated = afterTime > afterId + 1;
    const createdAt = !dated ? Date.now() : Number(textOf(raw, afterId + 1, afterTime));
    if (!(createdAt >= 0 && createdAt <= LATEST_DATE) || id.length > 200)
      throw new Error('its id is too long, or its time is not milliseconds since 1970');
    const meta = readMeta(textOf(raw, afterTime + 1, afterMeta));
    this.entryId = id || newId();
    this.id = meta.id || this.entryId;
    this.createdAt = createdAt;
    this.contentType = meta.contentType ?? JSON_TYPE;
    this.headers = meta.headers;
    this.expiresAt = meta.expiresAt;
    // An entry with no time has no age.
    if (dated && queueTtlMs > 0) this.queueTtlMs = queueTtlMs;
    if (isError(meta.lastError)) this.lastError = meta.lastError;
    this.key = meta.key;
    this.priority = meta.priority;
    this.channel = meta.channel;
    this.body = rest(raw, afterMeta + 1);
  }
}

/** One line of a frame. Our own text bodies are JSON, which has no raw newline. */
export function writeLine({ contentType, headers, body }: Content): string {
  if (typeof body !== 'string') {
    const text = Buffer.from(body.buffer, body.byteOffset, body.length).toString('base64');
    return `1|${writeMeta({ contentType, headers, base64: true })}|${text}`;
  }
  return `1|${contentType === JSON_TYPE && !headers ? '' : writeMeta({ contentType, headers })}|${body}`;
}

function readLine(channel: string, line: string | Buffer): Broadcast {
  try {
    const afterMeta = find(line, 2);
    if (textOf(line, 0, 2) !== '1|' || afterMeta < 0)
      throw new Error('it does not start with 1|meta|, as version 1 of the wire format does');
    const { contentType = JSON_TYPE, headers, base64 } = readMeta(textOf(line, 2, afterMeta));
    return {
      channel,
      contentType,
      headers,
      body: base64 ? Buffer.from(textOf(line, afterMeta + 1, line.length), 'base64') : rest(line, afterMeta + 1),
    };
  } catch (thrown) {
    return { channel, contentType: undefined, headers: undefined, body: line, unreadable: reasonOf(thrown) };
  }
}

/** Splits at newlines, in one piece of text where the bytes allow. */
function linesOf(raw: Buffer): (string | Buffer)[] {
  if (isUtf8(raw)) return raw.toString().split('\n');
  const lines = [];
  for (let start = 0, end; start <= raw.length; start = end + 1) {
    end = raw.indexOf(NEWLINE, start);
    lines.push(textOrBytes(raw.subarray(start, end < 0 ? (end = raw.length) : end)));
  }
  return lines;
}

export function readFrame(channel: string, frame: Buffer): Broadcast[] {
  const broadcasts: Broadcast[] = [];
  for (const line of linesOf(frame)) if (line.length > 0 && line !== '\r') broadcasts.push(readLine(channel, line));
  return broadcasts;
}
