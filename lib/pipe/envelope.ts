export type Headers = Readonly<Record<string, string | number | boolean>>;

/** A string is well-formed text, to be carried as UTF-8. A pipe may give text back as bytes. */
export type Body = string | Uint8Array;

export const JSON_TYPE = 'application/json';
export const BYTES_TYPE = 'application/octet-stream';

export interface Content {
  /** `undefined` when another program gave none. */
  contentType: string | undefined;
  body: Body;
  headers: Headers | undefined;
  /** The payload itself, on a pipe with the `byReference` trait. */
  value?: unknown;
  /** Why the pipe could not read the entry. `body` then holds the whole of it, intact. */
  unreadable?: string | undefined;
}

export interface Envelope extends Content {
  /** The pipe supplies one for another program's message that has none. */
  id: string;
  /** Milliseconds since 1970, as is `expiresAt`. */
  createdAt: number;
  /** The earlier of the message's own expiry and its queue's. Gone after a redrive. */
  expiresAt: number | undefined;
  key: string | undefined;
  /** The channel of a broadcast, and of each copy that a binding stores, which keeps it when a shovel moves it. */
  channel: string | undefined;
}

/** A message for `queue` or, when that is `undefined`, a broadcast on `channel`. */
export interface Outgoing extends Envelope {
  /** Empty on a broadcast: a pipe that stores copies of it makes their id with `newId()`. */
  id: string;
  contentType: string;
  queue: string | undefined;
  delayMs: number;
  dedupe: { id: string; ms: number } | undefined;
  mandatory: boolean;
}

export interface Broadcast extends Content {
  channel: string;
}

export interface Stored extends Envelope {
  /** How many `retry` verdicts it has had since it was sent or redriven. */
  failures: number;
  /** How often it came back unsettled: a lapsed lease, a lost connection. A `release` adds none. */
  crashes: number;
}

/** One hand-out of a message. The object is its own receipt: a pipe adds what it needs to settle it. */
export type Delivery = Stored;

export interface Obituary {
  attempt: number;
  /** Milliseconds since 1970. */
  diedAt: number;
  /** `message` and `stack` are cut to 2,000 and 8,000 characters. */
  error: { message: string; stack?: string | undefined; code?: string | undefined };
}

export interface Buried extends Envelope, Obituary {}
