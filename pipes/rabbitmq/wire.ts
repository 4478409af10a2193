import { createHash } from 'node:crypto';
import type { Message, MessageProperties, Options } from 'amqplib';
import { newId, type Content, type Headers, type Obituary, type Outgoing, type Stored } from '../../lib/pipe/index.js';
import type { PublishOptions } from './options.js';

type Table = Record<string, unknown>;
export type Properties = Options.Publish & { headers: Table };

// The format's version and the time of creation share a header, since every header slows the broker.
const STAMP = 'x-notices';
const VERSION = '1 ';
const EXPIRES = 'x-notices-expires';
const CHANNEL = 'x-notices-channel';
const FAILURES = 'x-notices-failures';
const CRASHES = 'x-notices-crashes';
const COPIES = 'x-notices-copies';
const REDRIVEN = 'x-notices-redriven';
const DEATH = 'x-notices-death';
const ESCAPED = 'x-notices-header-';

/** Headers that steer routing. A headers exchange ignores names that start with `x-`. */
export const WAIT = 'notices-wait-';
export const STORED = 'notices-stored';

// What the broker adds or acts on. A copy that kept these would be routed twice, or dropped as a cycle.
const ROUTING = /^(?:B?CC$|x-(?:death$|stream-offset$|(?:first|last)-death-|(?:delivery|acquired)-count$)|notices-(?:wait-|stored$))/;
const isReserved = (name: string): boolean => name.startsWith(STAMP) || ROUTING.test(name);

const NONE: Table = {};
const numberOr = <T>(value: unknown, fallback: T): number | T =>
  typeof value === 'number' && Number.isFinite(value) && value >= 0 ? value : fallback;
const textOr = <T>(value: unknown, fallback: T): string | T => (typeof value === 'string' ? value : fallback);

// amqplib makes each headers object a prototype, which is slow the first time. So messages of one millisecond share theirs.
let plainest: { createdAt: number; headers: Table } | undefined;

function headersOf(item: Outgoing): Table {
  const { createdAt } = item;
  if (item.headers === undefined && item.expiresAt === undefined && (item.queue === undefined || item.channel === undefined)) {
    if (plainest?.createdAt !== createdAt) plainest = { createdAt, headers: { [STAMP]: VERSION + createdAt } };
    return plainest.headers;
  }
  const headers: Table = { [STAMP]: VERSION + createdAt };
  if (item.expiresAt !== undefined) headers[EXPIRES] = item.expiresAt;
  if (item.queue !== undefined && item.channel !== undefined) headers[CHANNEL] = item.channel;
  for (const name in item.headers) headers[isReserved(name) ? ESCAPED + name : name] = item.headers[name];
  return headers;
}

/** Its `headers` may be shared, so replace them rather than change them. */
export function propertiesOf(item: Outgoing, options: PublishOptions): Properties {
  const [timestamp, headers] = [Math.floor(item.createdAt / 1000), headersOf(item)];
  return {
    persistent: true,
    contentType: item.contentType,
    messageId: item.id || newId(),
    timestamp,
    mandatory: false,
    headers,
    ...options,
  };
}

/** Another program's header may be any AMQP value. */
function plain(value: unknown): Headers[string] {
  if (typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean') return value;
  if (Buffer.isBuffer(value)) return value.toString();
  const typed = Object(value) as Table;
  return typed['!'] === 'timestamp' ? Number(typed.value) : JSON.stringify(value);
}

export function contentOf({ properties, content }: Message): Content {
  const table: Table = properties.headers ?? NONE;
  let headers: Record<string, Headers[string]> | undefined;
  const known = table[STAMP] === undefined || textOr(table[STAMP], '').startsWith(VERSION);
  let unreadable = known ? undefined : `its ${STAMP} header names a format that this version does not know`;
  for (const name in table) {
    if (name === STAMP) continue;
    const own = name.startsWith(ESCAPED) ? name.slice(ESCAPED.length) : isReserved(name) ? undefined : name;
    if (own === undefined || own === '__proto__') continue;
    try {
      (headers ??= {})[own] = plain(table[name]);
    } catch {
      // A throw would close the channel, at each delivery of this message.
      unreadable ??= `its header ${JSON.stringify(name)} is nested too deeply`;
    }
  }
  return { contentType: textOr(properties.contentType, undefined), body: content, headers, unreadable };
}

function createdAtOf(properties: MessageProperties, table: Table): number {
  const stamped = Number(textOr(table[STAMP], '').slice(VERSION.length));
  // AMQP counts seconds, but many programs put milliseconds there.
  const given = numberOr(properties.timestamp, 0);
  const time = stamped || (given < 1e11 ? given * 1000 : given);
  return time > 0 && time <= 8.64e15 ? time : Date.now();
}

export const writtenCrashes = ({ properties }: Message): number => numberOr(properties.headers?.[CRASHES], 0);

/** `channels` are the exchanges whose routing keys are channel names. `crashes` holds only those written in the message. */
export function storedOf(message: Message, channels: readonly string[]): Stored {
  const { properties, fields } = message;
  const table: Table = properties.headers ?? NONE;
  const { contentType, body, headers, unreadable } = contentOf(message);
  return {
    id: textOr(properties.messageId, '') || newId(),
    contentType,
    body,
    headers,
    unreadable,
    createdAt: createdAtOf(properties, table),
    expiresAt: numberOr(table[EXPIRES], undefined),
    key: undefined,
    channel: fields.exchange !== '' && channels.includes(fields.exchange) ? fields.routingKey : textOr(table[CHANNEL], undefined),
    failures: numberOr(table[FAILURES], 0),
    crashes: writtenCrashes(message),
  };
}

/** Applies a queue's `ttlMs`, from which a redrive frees a message. */
export function limitAge(stored: Stored, { properties }: Message, ttlMs: number): void {
  if (!properties.headers?.[REDRIVEN]) stored.expiresAt = Math.min(stored.expiresAt ?? Infinity, stored.createdAt + ttlMs);
}

/** How often a quorum queue has had this message back, for any reason. A classic queue does not count. */
export function returnsOf({ properties: { headers } }: Message): number {
  return numberOr(headers?.['x-acquired-count'] ?? headers?.['x-delivery-count'], 0);
}

/** Tells this copy of a message from every other, as far as it can be told. */
export function fingerprint({ properties, content }: Message): string {
  const hash = createHash('sha256').update(`${properties.messageId}/${properties.headers?.[COPIES]}/`);
  return (properties.headers?.[STAMP] === undefined ? hash.update(content) : hash).digest('base64').slice(0, 12);
}

export function obituaryOf({ properties }: Message, stored: Stored): Obituary {
  const death = Object(properties.headers?.[DEATH]) as Table;
  return {
    attempt: numberOr(death.attempt, 1),
    diedAt: numberOr(death.at, stored.createdAt),
    error: {
      message: textOr(death.message, 'Another program put this message among the dead letters.'),
      stack: textOr(death.stack, undefined),
      code: textOr(death.code, undefined),
    },
  };
}

export type Change = { failures: number; crashes: number } | { obituary: Obituary } | { redriven: true };

/** The properties for a copy of `message`, keeping what another program put there. */
export function copyOf({ properties }: Message, stored: Stored, change: Change): Properties {
  const headers: Table = Object.fromEntries(Object.entries(properties.headers ?? NONE).filter(([name]) => !ROUTING.test(name)));
  headers[STAMP] ??= VERSION + stored.createdAt;
  headers[CHANNEL] = stored.channel;
  headers[COPIES] = numberOr(headers[COPIES], 0) + 1;
  if ('obituary' in change) {
    const { attempt, diedAt, error } = change.obituary;
    headers[DEATH] = { attempt, at: diedAt, ...error };
  } else if ('redriven' in change) {
    headers[FAILURES] = headers[CRASHES] = headers[EXPIRES] = headers[DEATH] = undefined;
    headers[REDRIVEN] = true;
  } else {
    headers[FAILURES] = change.failures || undefined;
    headers[CRASHES] = change.crashes || undefined;
    // Only another program puts one on a live message, and it could be too large for even a slimmed copy.
    headers[DEATH] = undefined;
  }
  // The broker would check `userId` against our login, and `expiration` would cut a delay short or drop a dead letter.
  return { ...properties, userId: undefined, expiration: undefined, persistent: true, messageId: stored.id, headers };
}

/** For a copy that cannot be encoded whole: our own headers, and as many of the rest as surely fit. */
export function slimmed({ contentType, messageId, headers }: Properties): Properties {
  let room = 16 * 1024;
  const fits = ([name, value]: [string, unknown]): boolean => {
    if (name === DEATH || name.startsWith(WAIT)) return true;
    if (typeof value === 'object' || Buffer.byteLength(name) > 255) return false;
    const size = Buffer.byteLength(name) + Buffer.byteLength(JSON.stringify(value) ?? '') + 16;
    if (size > room) return false;
    room -= size;
    return true;
  };
  const short = (value: string | undefined): string | undefined => (value && Buffer.byteLength(value) > 255 ? undefined : value);
  const oursFirst = Object.entries(headers).toSorted(([a], [b]) => Number(b.startsWith(STAMP)) - Number(a.startsWith(STAMP)));
  return {
    persistent: true,
    mandatory: true,
    contentType: short(contentType),
    messageId: short(messageId),
    headers: Object.fromEntries(oursFirst.filter(fits)),
  };
}
