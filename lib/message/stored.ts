import type { DeadLetter, Notice, StoredMessage } from '../api/messages.js';
import type { PeekedMessage } from '../api/operations.js';
import { toBytes, type Content, type DeadLetterRecord, type Envelope, type Headers, type Peeked, type StoredError } from '../pipe/index.js';
import { PayloadCodec } from './codec.js';
import { EXTRA_HEADER, extraOf } from './extra.js';
import { NO_HEADERS } from './headers.js';
import { copyBytes, isBytes, MAX_DEPTH } from './normalizer.js';

const LARGE_BODY = 16 * 1024;

/** A handler must not be able to change what the pipe will settle or send again. */
function frozenCopy(value: unknown, depth = 0): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (isBytes(value)) return copyBytes(value);
  if (depth === MAX_DEPTH) return undefined;
  const copy = (item: unknown): unknown => frozenCopy(item, depth + 1);
  if (Array.isArray(value)) return Object.freeze(value.map(copy));
  return Object.freeze(Object.fromEntries(Object.entries(value).map(([name, item]) => [name, copy(item)])));
}

/** The earlier of a message's own expiry and its queue's. */
export function expiryOf({ createdAt, expiresAt, queueTtlMs, redriven }: Envelope): number | undefined {
  if (redriven) return undefined;
  return queueTtlMs ? Math.min(expiresAt ?? Infinity, createdAt + queueTtlMs) : expiresAt;
}

export function usersHeaders(all: Headers): Headers {
  if (all[EXTRA_HEADER] === undefined) return { ...all };
  if (Object.keys(all).length === 1) return NO_HEADERS;
  const { [EXTRA_HEADER]: _extra, ...headers } = all;
  return headers;
}

/** What users see of an envelope. */
export class MessageView implements StoredMessage {
  readonly id: string;
  readonly queue: string;
  readonly channel: string | undefined;
  readonly key: string | undefined;
  readonly priority: number;
  readonly headers: Headers;
  readonly attempt: number;
  readonly #envelope: Envelope;
  readonly #codec: PayloadCodec;
  #raw: StoredMessage['raw'];

  constructor(queue: string, envelope: Envelope, attempt: number, codec: PayloadCodec) {
    // An id that a pipe cut from the stored text would keep all of that text in memory, for as long as a user keeps the id.
    this.id = envelope.body.length > LARGE_BODY ? structuredClone(envelope.id) : envelope.id;
    this.queue = queue;
    this.channel = envelope.channel;
    this.key = envelope.key;
    this.priority = envelope.priority ?? extraOf(envelope)?.priority ?? 0;
    this.headers = envelope.headers ? usersHeaders(envelope.headers) : NO_HEADERS;
    this.attempt = attempt;
    this.#envelope = envelope;
    this.#codec = codec;
  }

  /** For `shovel`: the message as the broker gave it. */
  static envelope(message: StoredMessage): Envelope {
    return (message as MessageView).#envelope;
  }

  get contentType(): string | undefined {
    return this.#envelope.contentType;
  }

  get timestamped(): boolean {
    return !this.#envelope.untimed;
  }

  get raw(): StoredMessage['raw'] {
    return (this.#raw ??= frozenCopy(this.#envelope.raw) as StoredMessage['raw']);
  }

  payload(): unknown {
    return this.#codec.decode(this.#envelope);
  }

  bytes(): Uint8Array {
    return new Uint8Array(toBytes(PayloadCodec.encoded(this.#envelope).body));
  }

  createdAt(): Date {
    return new Date(this.#envelope.createdAt);
  }

  scheduledAt(): Date | undefined {
    const time = extraOf(this.#envelope)?.scheduledAt;
    return time === undefined ? undefined : new Date(time);
  }

  expiresAt(): Date | undefined {
    const expiresAt = expiryOf(this.#envelope);
    // An imported failure is sent expired, which is only how it becomes a dead letter.
    if (expiresAt! < this.#envelope.createdAt && extraOf(this.#envelope)?.failed) return undefined;
    return expiresAt === undefined ? undefined : new Date(expiresAt);
  }
}

/** A broadcast has no envelope, so `raw` holds only what it takes to read the body. */
export const asStored = (content: Content, codec: PayloadCodec): Notice['stored'] => ({
  contentType: content.contentType,
  raw: content.contentEncoding === undefined ? undefined : { properties: { contentEncoding: content.contentEncoding } },
  payload: () => codec.decode(content),
  bytes: () => new Uint8Array(toBytes(PayloadCodec.encoded(content).body)),
});

export class PeekedView extends MessageView implements PeekedMessage {
  dueAt(): Date | undefined {
    const { dueAt } = MessageView.envelope(this) as Peeked;
    return dueAt === undefined ? undefined : new Date(dueAt);
  }
}

export class DeadLetterView extends MessageView implements DeadLetter {
  readonly ref: string;
  readonly deathTimestamped: boolean;
  readonly error: StoredError;
  readonly #diedAt: number;

  constructor(queue: string, record: DeadLetterRecord, codec: PayloadCodec) {
    super(queue, record, record.attempt, codec);
    this.ref = record.ref === undefined ? this.id : structuredClone(record.ref);
    this.error = structuredClone(record.error);
    this.deathTimestamped = !record.deathUntimed;
    this.#diedAt = record.diedAt;
  }

  diedAt(): Date {
    return new Date(this.#diedAt);
  }
}
