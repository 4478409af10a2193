import { createHash } from 'node:crypto';
import type { Message, MessageProperties, Options } from 'amqplib';
import { isRecord, newId } from '../../lib/pipe/index.js';
import type { Content, Headers, FailureInfo, Outgoing, Stored, StoredError } from '../../lib/pipe/index.js';
import type { PublishOptions } from './options.js';

export type Table = Record<string, unknown>;
export type Properties = Options.Publish & { headers: Table };

// The format's version and the time of creation share a header, since every header slows the broker.
export const STAMP = 'x-notices';
const VERSION = '1 ';
const EXPIRES = 'x-notices-expires';
const CHANNEL = 'x-notices-channel';
const FAILURES = 'x-notices-failures';
const CRASHES = 'x-notices-crashes';
const UNTIMED = 'x-notices-untimed';
const COPIES = 'x-notices-copies';
const REDRIVEN = 'x-notices-redriven';
export const DEATH = 'x-notices-death';
export const LAST_ERROR = 'x-notices-error';
const DEFERRED = 'x-notices-deferred';
const EXCHANGE = 'x-notices-exchange';
const ROUTING_KEY = 'x-notices-routing-key';
const ESCAPED = 'x-notices-header-';

/** Headers that steer routing. A headers exchange ignores names that start with `x-`. */
export const WAIT = 'notices-wait-';
export const DESTINATION = `${WAIT}for`;
export const ROUTE = `${WAIT}route`;
export const STORED = 'notices-stored';

// What the broker adds or acts on. A copy that kept these would be routed twice, or dropped as a cycle.
const ROUTING = /^(?:B?CC$|x-(?:death$|stream-offset$|(?:first|last)-death-|(?:delivery|acquired)-count$)|notices-(?:wait-|stored$))/;
const isReserved = (name: string): boolean => name.startsWith(STAMP) || ROUTING.test(name);

// Deeper than lib writes. Another program's table could be deep enough to overflow the stack.
const MOST_CAUSES = 20;

const NONE: Table = {};
const numberOr = <T>(value: unknown, fallback: T): number | T =>
  typeof value === 'number' && Number.isFinite(value) && value >= 0 ? value : fallback;
const textOr = <T>(value: unknown, fallback: T): string | T => (typeof value === 'string' ? value : fallback);

// amqplib makes each headers object a prototype, which is slow the first time. So messages of one millisecond share theirs.
let sharedHeaders: { createdAt: number; headers: Table } | undefined;

export const hasOnlyStamp = (headers: Table): boolean => headers === sharedHeaders?.headers;

function headersOf(item: Outgoing): Table {
  const { createdAt } = item;
  if (item.headers === undefined && item.expiresAt === undefined && (item.queue === undefined || item.channel === undefined)) {
    if (sharedHeaders?.createdAt !== createdAt) sharedHeaders = { createdAt, headers: { [STAMP]: VERSION + createdAt } };
    return sharedHeaders.headers;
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
    contentEncoding: item.contentEncoding,
    messageId: item.keptId ?? (item.id || newId()),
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
  const contentType = textOr(properties.contentType, undefined);
  return { contentType, contentEncoding: textOr(properties.contentEncoding, undefined), body: content, headers, unreadable };
}

function createdAtOf(properties: MessageProperties, table: Table): number | undefined {
  const stamped = Number(textOr(table[STAMP], '').slice(VERSION.length));
  // AMQP counts seconds, but many programs put milliseconds there.
  const given = numberOr(properties.timestamp, 0);
  const time = stamped || (given < 1e11 ? given * 1000 : given);
  return time > 0 && time <= 8.64e15 ? time : undefined;
}

export const writtenCrashes = ({ properties }: Message): number => numberOr(properties.headers?.[CRASHES], 0);

/** The exchange and routing key that the message was first published with, whatever copies and delays it has been through. */
function routeOf({ fields, properties }: Message): { exchange: string; routingKey: string } {
  const table: Table = properties.headers ?? NONE;
  const delayed = (table[DESTINATION] ?? table[`${WAIT}0`]) !== undefined;
  const routingKey = textOr(table[ROUTING_KEY] ?? table[DESTINATION], fields.routingKey);
  return { exchange: textOr(table[EXCHANGE], delayed ? '' : fields.exchange), routingKey };
}

function errorOf(table: unknown, depth = 0): StoredError | undefined {
  if (!isRecord(table) || typeof table.message !== 'string' || depth > MOST_CAUSES) return undefined;
  const { name, message, stack, code } = table;
  const cause = errorOf(table.cause, depth + 1);
  return {
    ...(typeof name === 'string' && { name }),
    message,
    ...(typeof stack === 'string' && { stack }),
    ...((typeof code === 'string' || typeof code === 'number') && { code }),
    ...(cause && { cause }),
  };
}

/** A message as lib sees it. `crashes` holds only those written in its headers. A class, so that `raw` costs nothing until read. */
export class Received implements Stored {
  id: string;
  contentType: string | undefined;
  contentEncoding: string | undefined;
  body: Stored['body'];
  headers: Headers | undefined;
  unreadable: string | undefined;
  createdAt: number;
  untimed: boolean;
  expiresAt: number | undefined;
  queueTtlMs: number | undefined;
  redriven: boolean;
  redelivered: boolean;
  key = undefined;
  channel: string | undefined;
  failures: number;
  crashes: number;
  lastError: StoredError | undefined;
  readonly message: Message;

  /** `channels` are the exchanges whose routing keys are channel names. */
  constructor(message: Message, channels: readonly string[]) {
    const { properties, fields } = message;
    const table: Table = properties.headers ?? NONE;
    const content = contentOf(message);
    this.id = textOr(properties.messageId, '') || newId();
    this.contentType = content.contentType;
    this.contentEncoding = content.contentEncoding;
    this.body = content.body;
    this.headers = content.headers;
    this.unreadable = content.unreadable;
    const createdAt = createdAtOf(properties, table);
    this.createdAt = createdAt ?? Date.now();
    this.untimed = createdAt === undefined || table[UNTIMED] === true;
    this.expiresAt = numberOr(table[EXPIRES], undefined);
    this.redriven = Boolean(table[REDRIVEN]);
    this.redelivered = fields.redelivered || table[COPIES] !== undefined;
    this.channel = fields.exchange !== '' && channels.includes(fields.exchange) ? fields.routingKey : textOr(table[CHANNEL], undefined);
    this.failures = numberOr(table[FAILURES], 0);
    this.crashes = writtenCrashes(message);
    this.lastError = errorOf(table[LAST_ERROR]);
    this.message = message;
  }

  get raw(): Message {
    const { fields, properties, content } = this.message;
    return { fields: { ...fields, ...routeOf(this.message) }, properties, content };
  }
}

/** How many of a message's returns may have been crashes. Up to RabbitMQ 4.2 that is all of them. From 4.3 it leaves out each `nack`. */
export const possibleCrashesOf = ({ properties }: Message): number => numberOr(properties.headers?.['x-delivery-count'], 0);

/** How often a quorum queue has had this message back, for any reason. A classic queue does not count. */
export const returnsOf = (message: Message): number =>
  Math.max(numberOr(message.properties.headers?.['x-acquired-count'], 0), possibleCrashesOf(message));

/** A short key for this copy of a message. Identical messages, as after a repeated send, share one. */
export function fingerprint({ properties, content }: Message): string {
  const hash = createHash('sha256').update(`${properties.messageId}/${properties.headers?.[COPIES]}/`);
  return (properties.headers?.[STAMP] === undefined ? hash.update(content) : hash).digest('base64').slice(0, 12);
}

export function failureOf(stored: Received): FailureInfo & { deathUntimed: boolean } {
  const death = Object(stored.message.properties.headers?.[DEATH]) as Table;
  return {
    attempt: numberOr(death.attempt, 1),
    diedAt: numberOr(death.at, stored.createdAt),
    deathUntimed: numberOr(death.at, undefined) === undefined,
    error: errorOf(death) ?? { message: 'Another program put this message among the dead letters.' },
  };
}

/** Set on a copy that waits for another holder's extended lease to end: the key of its record, which extension, and the time left. */
export function deferralOf({ properties }: Message): Deferral | undefined {
  const table: unknown = properties.headers?.[DEFERRED];
  if (!isRecord(table) || typeof table.key !== 'string') return undefined;
  return { key: table.key, extension: numberOr(table.extension, 0), leftMs: numberOr(table.leftMs, 0) };
}

export interface Deferral {
  key: string;
  extension: number;
  leftMs: number;
}

export type Change =
  | (Pick<Stored, 'failures' | 'crashes' | 'lastError'> & { deferral?: Deferral })
  | { failure: FailureInfo }
  | { redriven: true };

export const unchanged = ({ failures, crashes, lastError }: Stored): Change => ({ failures, crashes, lastError });

/** The properties for a copy of `message`, keeping what another program put there. */
export function copyOf(stored: Received, change: Change): Properties {
  const { message } = stored;
  const { properties } = message;
  const { exchange, routingKey } = routeOf(message);
  const headers: Table = Object.fromEntries(Object.entries(properties.headers ?? NONE).filter(([name]) => !ROUTING.test(name)));
  headers[STAMP] ??= VERSION + stored.createdAt;
  if (stored.untimed) headers[UNTIMED] = true;
  headers[CHANNEL] = stored.channel;
  headers[EXCHANGE] = exchange;
  headers[ROUTING_KEY] = routingKey;
  headers[LAST_ERROR] = 'failures' in change ? change.lastError : undefined;
  headers[COPIES] = numberOr(headers[COPIES], 0) + 1;
  if ('failure' in change) {
    const { attempt, diedAt, error } = change.failure;
    headers[DEATH] = { attempt, at: diedAt, ...error };
  } else if ('redriven' in change) {
    headers[FAILURES] = headers[CRASHES] = headers[EXPIRES] = headers[DEATH] = headers[DEFERRED] = undefined;
    headers[REDRIVEN] = true;
  } else {
    headers[FAILURES] = change.failures || undefined;
    headers[CRASHES] = change.crashes || undefined;
    if (change.deferral) headers[DEFERRED] = change.deferral;
    // Only another program puts one on a live message, and it could be too large for even a slimmed copy.
    headers[DEATH] = undefined;
  }
  // The broker would check `userId` against our login, and `expiration` would cut a delay short or drop a dead letter.
  return { ...properties, userId: undefined, expiration: undefined, persistent: true, messageId: stored.id, headers };
}
