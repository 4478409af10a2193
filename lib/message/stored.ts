import type { DeadLetter, StoredMessage } from '../api/messages.js';
import { toBytes, type Buried, type Envelope, type Headers, type Obituary } from '../pipe/index.js';
import { Payloads } from './codec.js';
import { NO_HEADERS } from './headers.js';

/** What users see of an envelope. */
export class MessageView implements StoredMessage {
  readonly id: string;
  readonly queue: string;
  readonly channel: string | undefined;
  readonly key: string | undefined;
  readonly headers: Headers;
  readonly attempt: number;
  readonly #envelope: Envelope;
  readonly #codec: Payloads;

  constructor(queue: string, envelope: Envelope, attempt: number, codec: Payloads) {
    this.id = envelope.id;
    this.queue = queue;
    this.channel = envelope.channel;
    this.key = envelope.key;
    this.headers = envelope.headers ? { ...envelope.headers } : NO_HEADERS;
    this.attempt = attempt;
    this.#envelope = envelope;
    this.#codec = codec;
  }

  get contentType(): string | undefined {
    return this.#envelope.contentType;
  }

  payload(): unknown {
    return this.#codec.decode(this.#envelope);
  }

  bytes(): Uint8Array {
    return new Uint8Array(toBytes(Payloads.encoded(this.#envelope).body));
  }

  createdAt(): Date {
    return new Date(this.#envelope.createdAt);
  }

  expiresAt(): Date | undefined {
    const { expiresAt } = this.#envelope;
    return expiresAt === undefined ? undefined : new Date(expiresAt);
  }
}

export class DeadLetterView extends MessageView implements DeadLetter {
  readonly error: Obituary['error'];
  readonly #diedAt: number;

  constructor(queue: string, buried: Buried, codec: Payloads) {
    super(queue, buried, buried.attempt, codec);
    this.error = { ...buried.error };
    this.#diedAt = buried.diedAt;
  }

  diedAt(): Date {
    return new Date(this.#diedAt);
  }
}
