import { isUtf8 } from 'node:buffer';
import type { Message, MessageAttributeValue } from '@aws-sdk/client-sqs';
import { BYTES_TYPE, type Body, type Envelope, type Headers, isRecord, JSON_TYPE, toBytes } from '../../lib/pipe/index.js';
import type { FailureInfo, StoredError } from '../../lib/pipe/index.js';

export const SQS_BYTES = 1024 * 1024;
export const SNS_BYTES = 256 * 1024;
/** Kept free in each message we send, for what a retry or a dead letter adds to its envelope. */
export const SPARE_BYTES = 1024;
const ENVELOPE = 'notices.envelope';
// SQS allows ten attributes, and one is the envelope.
const HEADER_SLOTS = 9;

/** The JSON in the envelope attribute. Only `v` is required. */
export interface Meta {
  v: 1;
  id?: string | undefined;
  createdAt?: number | undefined;
  contentType?: string | undefined;
  /** How the body is written, when SQS would not take it as it is. */
  encoding?: 'base64' | 'empty' | undefined;
  expiresAt?: number | undefined;
  /** For a delay longer than SQS's own. */
  dueAt?: number | undefined;
  key?: string | undefined;
  channel?: string | undefined;
  /** Those that cannot be attributes. */
  headers?: Headers | undefined;
  failures?: number | undefined;
  crashes?: number | undefined;
  redriven?: boolean | undefined;
  lastError?: StoredError | undefined;
  /** On a dead letter: how it failed. */
  obituary?: FailureInfo | undefined;
  /** The envelope that the message came with, if that could not be read. */
  damaged?: string | undefined;
}

type Attributes = Record<string, MessageAttributeValue>;

/** A message in the terms of SQS, with its envelope parsed. */
export interface SqsMessage {
  body: string;
  attributes: Attributes;
  meta: Meta;
  /** The message group that another program gave it on a standard queue, where SQS shares receives fairly between groups. */
  tenant?: string | undefined;
}

export interface Packed {
  MessageBody: string;
  MessageAttributes: Attributes;
  MessageGroupId?: string;
}

// SQS allows surrogate pairs, but not all of its emulators do.
// oxlint-disable-next-line no-control-regex
const FORBIDDEN = /[^\t\n\r\u0020-\ud7ff\ue000-\ufffd]/;
const escapeJson = (json: string): string =>
  json.replace(/[\ud800-\udfff\ufffe\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16)}`);

export function parse(json: string | undefined): unknown {
  try {
    return JSON.parse(json ?? '');
  } catch {
    return undefined;
  }
}

function writeBody(body: Body, contentType: string | undefined): [string, Meta['encoding']] {
  if (body.length === 0) return ['-', 'empty'];
  const bytes = (): Buffer => Buffer.from(toBytes(body));
  const text = typeof body === 'string' ? body : !contentType?.startsWith(BYTES_TYPE) && isUtf8(body) ? bytes().toString() : undefined;
  if (text !== undefined && !FORBIDDEN.test(text)) return [text, undefined];
  if (text !== undefined && contentType === JSON_TYPE && parse(text) !== undefined) return [escapeJson(text), undefined];
  return [bytes().toString('base64'), 'base64'];
}

function toAttribute(name: string, value: Headers[string]): MessageAttributeValue | undefined {
  if (!/^(?!aws\.|amazon\.|notices\.|__proto__$)(?=.{1,256}$)[\w-]+(\.[\w-]+)*$/i.test(name)) return undefined;
  if (typeof value === 'string') return value && !FORBIDDEN.test(value) ? { DataType: 'String', StringValue: value } : undefined;
  return /^-?\d+(\.\d+)?$/.test(String(value)) ? { DataType: 'Number', StringValue: String(value) } : undefined;
}

function toHeader({ DataType = '', StringValue, BinaryValue = new Uint8Array() }: MessageAttributeValue): Headers[string] {
  if (StringValue === undefined) return Buffer.from(BinaryValue).toString('base64');
  // SQS keeps 38 digits. A number that JavaScript would round stays text.
  const exact = Number.isFinite(Number(StringValue)) && String(Number(StringValue)) === StringValue.replace(/(\.\d*[1-9])0+$|\.0*$/, '$1');
  return DataType.startsWith('Number') && exact ? Number(StringValue) : StringValue;
}

export function wrap({ id, createdAt, contentType, body, headers = {}, expiresAt, key, channel }: Envelope): SqsMessage {
  const [text, encoding] = writeBody(body, contentType);
  const native: [string, MessageAttributeValue][] = [];
  const others: [string, Headers[string]][] = [];
  for (const [name, value] of Object.entries(headers)) {
    const attribute = native.length < HEADER_SLOTS ? toAttribute(name, value) : undefined;
    if (attribute) native.push([name, attribute]);
    else others.push([name, value]);
  }
  const meta: Meta = { v: 1, id, createdAt, contentType, encoding, expiresAt, key, channel };
  if (others.length > 0) meta.headers = Object.fromEntries(others);
  return { body: text, attributes: Object.fromEntries(native), meta };
}

export function pack({ body, attributes, meta, tenant }: SqsMessage, changes?: Partial<Meta>): Packed {
  const kept = Object.entries(attributes);
  const all = { ...meta, ...changes };
  // Another program's message may use all ten.
  for (const [name, value] of kept.splice(HEADER_SLOTS)) all.headers = { ...all.headers, [name]: toHeader(value) };
  kept.push([ENVELOPE, { DataType: 'String', StringValue: escapeJson(JSON.stringify(all)) }]);
  return { MessageBody: body, MessageAttributes: Object.fromEntries(kept), ...(tenant && { MessageGroupId: tenant }) };
}

/** What SQS and SNS count against their limits. */
export function sizeOf({ MessageBody, MessageAttributes }: Packed): number {
  let size = Buffer.byteLength(MessageBody);
  for (const [name, { DataType, StringValue = '', BinaryValue }] of Object.entries(MessageAttributes)) {
    size += Buffer.byteLength(name + DataType + StringValue) + (BinaryValue?.length ?? 0);
  }
  return size;
}

function shorten({ name, message, code, cause }: StoredError, length: number, causes: number): StoredError {
  const cut = message.slice(0, length).replace(/\p{Cs}$/u, '');
  return { name, message: cut, code, cause: causes > 0 && isError(cause) ? shorten(cause!, length, causes - 1) : undefined };
}

// Each keeps less of an error than the one before.
const CUTS: ((error: StoredError) => StoredError)[] = [
  (error) => shorten(error, Infinity, 5),
  (error) => shorten(error, 100, 5),
  (error) => shorten(error, 100, 0),
  ({ message }) => shorten({ message }, 100, 0),
];

/** Cuts the envelope's errors to the room that is left. The result is too large only if there is no room for an envelope. */
export function packToFit(sqsMessage: SqsMessage, changes: Partial<Meta>): Packed {
  const { obituary: failure, lastError } = { ...sqsMessage.meta, ...changes };
  let packed = pack(sqsMessage, changes);
  for (const cut of failure || lastError ? CUTS : []) {
    if (sizeOf(packed) <= SQS_BYTES) break;
    const errors = { obituary: failure && { ...failure, error: cut(failure.error) }, lastError: lastError && cut(lastError) };
    packed = pack(sqsMessage, { ...changes, ...errors });
  }
  return packed;
}

/** At worst leaves the envelope out: a dead letter's own bytes come first. */
export function packWhole(sqsMessage: SqsMessage, changes: Partial<Meta>): Packed {
  const packed = packToFit(sqsMessage, changes);
  return sizeOf(packed) <= SQS_BYTES ? packed : { ...packed, MessageAttributes: sqsMessage.attributes };
}

const isText = (value: unknown): boolean => typeof value === 'string';
const isTime = (value: unknown): boolean => typeof value === 'number' && Math.abs(value) <= 8.64e15;
const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;
const isError = (value: unknown): boolean => isRecord(value) && isText(value['message']);
const FIELDS: Record<Exclude<keyof Meta, 'v'>, (value: unknown) => boolean> = {
  id: isText,
  createdAt: isTime,
  contentType: isText,
  encoding: (value) => value === 'base64' || value === 'empty',
  expiresAt: isTime,
  dueAt: isTime,
  key: isText,
  channel: isText,
  headers: (value) => isRecord(value) && Object.values(value).every((each) => typeof each !== 'object'),
  damaged: isText,
  failures: isCount,
  crashes: isCount,
  redriven: (value) => typeof value === 'boolean',
  lastError: isError,
  obituary: (value) => isRecord(value) && isCount(value['attempt']) && isTime(value['diedAt']) && isError(value['error']),
};

function envelopeProblem(meta: unknown): string | undefined {
  if (!isRecord(meta)) return `its ${ENVELOPE} attribute is not a JSON object`;
  if (meta['v'] !== 1) return `its ${ENVELOPE} attribute is not of version 1; a newer release of notices may read it`;
  const field = Object.entries(FIELDS).find(([name, passes]) => meta[name] !== undefined && !passes(meta[name]))?.[0];
  return field && `its ${ENVELOPE} attribute has a malformed ${field}`;
}

/** Takes any message. What its envelope lacks comes from SQS's own fields, so that every copy of it keeps them. */
export function unpack({ MessageId, Body = '', MessageAttributes = {}, Attributes = {} }: Message, fifo: boolean): SqsMessage {
  const { [ENVELOPE]: envelope, ...given } = MessageAttributes;
  // SQS gives back list fields that it does not accept.
  const attributes = Object.fromEntries(
    Object.entries(given).map(([name, { DataType, StringValue, BinaryValue }]) => [name, { DataType, StringValue, BinaryValue }]),
  );
  const known: Meta = { v: 1, id: MessageId, createdAt: Number(Attributes.SentTimestamp ?? Date.now()) };
  const tenant = fifo ? undefined : Attributes.MessageGroupId;
  const foreign = { body: Body, attributes, tenant, meta: { ...known, key: fifo ? Attributes.MessageGroupId : undefined } };
  if (!envelope) return foreign;
  const meta = parse(envelope.StringValue);
  if (!envelopeProblem(meta)) return { ...foreign, meta: { ...known, ...(meta as Meta) } };
  return { ...foreign, meta: { ...foreign.meta, damaged: String(toHeader(envelope)) } };
}

export function unwrap({ body, attributes, meta }: SqsMessage): Envelope {
  const headers = { ...Object.fromEntries(Object.entries(attributes).map(([name, value]) => [name, toHeader(value)])), ...meta.headers };
  return {
    id: meta.id!,
    createdAt: meta.createdAt!,
    contentType: meta.contentType,
    body: meta.encoding === 'base64' ? new Uint8Array(Buffer.from(body, 'base64')) : meta.encoding === 'empty' ? '' : body,
    headers: Object.keys(headers).length > 0 ? headers : undefined,
    expiresAt: meta.expiresAt,
    key: meta.key,
    channel: meta.channel,
    unreadable: meta.damaged === undefined ? undefined : envelopeProblem(parse(meta.damaged)),
  };
}
