import { JSON_TYPE, newId, reasonOf, type Envelope, type Headers, type Outgoing, type Stored } from '../../lib/pipe/index.js';

// A batch travels as one text, which costs far less than a parameter or a row for each message.
// No name may hold a control character and JSON escapes them, so only bodies and ids need care.
export const [COLUMN, ROW, FIELD] = ['\x1d', '\x1e', '\x1f'];
// oxlint-disable-next-line no-control-regex
const NOT_TEXT = /[\0\x1d-\x1f]/;

/** The first line of `messages.content`, as JSON. The body follows. */
interface Head {
  at: number;
  /** Left out for JSON. */
  type?: string | undefined;
  encoding?: string | undefined;
  base64?: true | undefined;
  expires?: number | undefined;
  channel?: string | undefined;
  headers?: Headers | undefined;
  priority?: number | undefined;
}

export interface Row extends Stored {
  seq: number;
  turn: number;
  /** JSON: why its last attempt failed, or for a dead letter its `FailureInfo`. */
  error: string;
}

/** Any text as text that PostgreSQL can store. Most is unchanged. */
export const escape = (text: string): string => (/^[\w:-]*$/.test(text) ? text : JSON.stringify(text).slice(1, -1));
export const unescape = (text: string): string => (text.includes('\\') ? (JSON.parse(`"${text}"`) as string) : text);

export const qualified = (namespace: string, queue: string): string => `${namespace}\t${queue}`;
export const unqualified = (queue: string): string => queue.slice(queue.indexOf('\t') + 1);

/** How many times the usual time limit a statement with this text gets: as long again for each 8 MB. */
export const patienceFor = (text: string): number => 1 + (text.length >> 23);

function contentOf({ createdAt, contentType, contentEncoding, expiresAt, channel, headers, priority, body }: Outgoing): string {
  const isText = typeof body === 'string' && !NOT_TEXT.test(body);
  const head: Head = {
    at: createdAt,
    type: contentType === JSON_TYPE ? undefined : contentType,
    encoding: contentEncoding,
    base64: isText ? undefined : true,
    expires: expiresAt,
    channel,
    headers,
    priority,
  };
  return `${JSON.stringify(head)}\n${isText ? body : Buffer.from(body).toString('base64')}`;
}

/** Column by column, in the order that `send_batch` and `put` read them. One that no item uses is empty. */
export function packBatch(namespace: string, batch: readonly Outgoing[]): string {
  const column = (valueOf: (item: Outgoing) => string | number | undefined): string =>
    batch.some((item) => valueOf(item) !== undefined) ? batch.map(valueOf).join(ROW) : '';
  return [
    column(({ queue }) => (queue === undefined ? undefined : qualified(namespace, queue))),
    batch.map(({ id, keptId }) => escape(keptId ?? (id || newId()))).join(ROW),
    batch.map(contentOf).join(ROW),
    column(({ key }) => key),
    column(({ delayMs }) => delayMs || undefined),
    column(({ queue, channel }) => (queue === undefined ? channel : undefined)),
    column(({ mandatory, transient }) => (transient ? 'transient' : mandatory ? 'mandatory' : undefined)),
    column(({ dedupe }) => dedupe?.id),
    column(({ dedupe }) => dedupe?.ms),
    column(({ priority }) => priority),
  ].join(COLUMN);
}

/** Fills in what `content` holds. */
export function readContent<E extends Partial<Envelope>>(content: string, into: E): E {
  try {
    const end = content.indexOf('\n');
    const head = JSON.parse(content.slice(0, end)) as Head;
    const body = content.slice(end + 1);
    if (end < 0 || typeof head.at !== 'number') throw new Error('it has no time');
    into.createdAt = head.at;
    into.contentType = head.type ?? JSON_TYPE;
    into.contentEncoding = head.encoding;
    into.body = head.base64 ? Buffer.from(body, 'base64') : body;
    into.expiresAt = head.expires;
    into.channel = head.channel;
    into.headers = head.headers;
    into.priority = head.priority;
  } catch (thrown) {
    into.body = content;
    into.unreadable = `The first line of its content is not what notices writes (${reasonOf(thrown)})`;
  }
  return into;
}

/** Reads what the SQL function `pack` makes. */
export function readRow(packed: string, queueTtlMs: number | undefined): Row {
  const fields = packed.split(FIELD);
  const error = fields[8]!;
  return readContent<Row>(fields.length === 10 ? fields[9]! : fields.slice(9).join(FIELD), {
    seq: Number(fields[0]),
    turn: Number(fields[1]),
    failures: Number(fields[2]),
    crashes: Number(fields[3]),
    redriven: fields[4] === 't',
    redelivered: fields[5] === 't',
    id: unescape(fields[6]!),
    key: fields[7] || undefined,
    error,
    lastError: error ? (JSON.parse(error) as Stored['lastError']) : undefined,
    queueTtlMs,
    createdAt: 0,
    contentType: undefined,
    contentEncoding: undefined,
    body: '',
    expiresAt: undefined,
    channel: undefined,
    headers: undefined,
    priority: undefined,
  });
}

/** The words of a pattern before its first wildcard, with which every channel that it matches starts. */
export const prefixOf = (pattern: string): string => pattern.replace(/\.?[*#].*/s, '');

/** What a dot and a channel match, if the pattern matches the channel. */
export function regexOf(pattern: string): string {
  const wildcards = new Map([
    ['*', '\\.[^.]*'],
    ['#', '(?:\\..*)?'],
  ]);
  const words = pattern.split('.').map((word) => wildcards.get(word) ?? `\\.${word.replace(/[\\^$|?+()[\]{}]/g, '\\$&')}`);
  return `^${words.join('')}$`;
}
