import type { NoticesError } from './errors.js';

export type Headers = Readonly<Record<string, string | number | boolean>>;

/** A string is well-formed text, to be carried as UTF-8. A pipe may give text back as bytes. */
export type Body = string | Uint8Array;

export const JSON_TYPE = 'application/json';
export const BYTES_TYPE = 'application/octet-stream';

export const HIGHEST_PRIORITY = 10;

export const isPriority = (value: unknown): value is number => Number.isInteger(value) && Math.abs(value as number) <= HIGHEST_PRIORITY;

export interface Content {
  /** `undefined` when another program gave none. */
  contentType: string | undefined;
  /** What another program did to the body, such as `gzip`. Lib undoes it, so keep both as they came. */
  contentEncoding?: string | undefined;
  body: Body;
  headers: Headers | undefined;
  /** The payload itself, on a pipe that passes them `byReference`. */
  value?: unknown;
  /** Why the pipe could not read the entry. `body` then holds the whole of it, intact. */
  unreadable?: string | undefined;
}

export interface Envelope extends Content {
  /** The pipe supplies one for another program's message that has none. */
  id: string;
  /** Milliseconds since 1970, as is `expiresAt`. */
  createdAt: number;
  /** Another program gave no time, so `createdAt` is when the pipe first saw it. */
  untimed?: boolean | undefined;
  /** The message's own expiry. Lib combines it with the next two. */
  expiresAt: number | undefined;
  /** The `ttlMs` of the queue that it lies in. */
  queueTtlMs?: number | undefined;
  /** It was a dead letter once, so it no longer expires. */
  redriven?: boolean | undefined;
  key: string | undefined;
  /** On a pipe with that trait: from -10 to 10, higher first, and left out for 0. It stays with the message for good. */
  priority?: number | undefined;
  /** The channel of a broadcast, and of each copy that a binding stores, which keeps it when a shovel moves it. */
  channel: string | undefined;
  /** The broker's own form of the message, as plain data. Read only when a user asks, so it may be a getter. */
  readonly raw?: object | undefined;
}

/** A message for `queue` or, when that is `undefined`, a broadcast on `channel`. */
export interface Outgoing extends Envelope {
  /** Empty on a broadcast: a pipe that stores copies of it makes their id with `newId()`. */
  id: string;
  /** A shovelled message's own id, to deliver in place of `id`. Unlike that, it may be any short text, and may be on the queue already. */
  keptId?: string | undefined;
  contentType: string;
  queue: string | undefined;
  delayMs: number;
  dedupe: { id: string; ms: number } | undefined;
  mandatory: boolean;
  /**
   * On a pipe with a store: the message is stored and this is applied, or neither. It has no `send` or `wake`.
   * A conflict is reported ahead of a duplicate or a full queue, and uses up no `dedupe` id.
   */
  commit?: Commit | undefined;
  /** A broadcast for subscribers alone, such as a reply. No binding stores a copy of it. */
  transient?: boolean | undefined;
  /** The user's `amqp` option, on a pipe with that trait. The pipe checks it. */
  amqp?: object | undefined;
}

/** Changes to one queue that apply whole or not at all. */
export interface Commit {
  /** Chosen by the writer, for all the entries that it writes: up to 24 letters, digits, `-` and `_`. */
  readonly version: string;
  /** It applies only if each of these entries has this version, or with `null` is not there. */
  readonly expect: readonly { key: string; version: string | null }[];
  /** No key comes twice. */
  readonly writes: readonly StoreWrite[];
  /** Messages for the queue. They have no `dedupe` or `commit`, and pass any `maxLength`. */
  readonly send?: readonly Outgoing[] | undefined;
  /**
   * Ends the delays of the messages with these ids, at a cost that does not depend on how many others are delayed. One that waits
   * for its key keeps its turn. It need find only a message that was sent or retried with a commit.
   */
  readonly wake?: readonly string[] | undefined;
}

export interface StoreWrite {
  key: string;
  /** `undefined` deletes the entry. */
  value: string | undefined;
  /** The entry then removes itself. Left out, it stays. */
  ttlMs?: number | undefined;
  /**
   * With `ttlMs`: once this entry has expired, all entries whose keys start with one of these prefixes go too, soon and a few at a time.
   * A write before then replaces the list; a write after then does not save them.
   */
  owns?: readonly string[] | undefined;
}

/** What the entries of a commit's `expect` are, in that order: as they were judged, or later. */
export type Conflict = readonly (StoreEntry | undefined)[];

/** A commit that was not applied, since an entry was not as it expected. */
export interface CommitConflict {
  index: number;
  conflict: Conflict;
}

export interface StoreEntry {
  /** Well-formed text with no NUL. */
  value: string;
  /** That of the commit that wrote it. */
  version: string;
}

/** One call of `send`, `settle` or the store's `commit`, and its repeats. A repeat gets the same object, and only the items that are still open. */
export interface BrokerRequest {
  /** Rises with each new request of one connection's sends, of its commits, or of one consumer's dispositions. */
  readonly serial: number;
  /** Lib has its answers or has given up, and will not repeat it. */
  readonly ended: boolean;
  /** For the pipe to keep what a repeat needs. In a `WeakMap`, that would outlive the young heap, and cost a tenth of the speed. */
  memo?: unknown;
}

/** Items that simply succeeded have no outcome. */
export type Outcome = { index: number; error: NoticesError } | { index: number; duplicateOf: string } | CommitConflict;

export interface Broadcast extends Content {
  channel: string;
}

export interface Stored extends Envelope {
  /** The count that its latest `retry` disposition gave; 0 when it is sent or redriven. */
  failures: number;
  /** How often it came back unsettled: a lapsed lease, a lost connection. A `release` adds none. */
  crashes: number;
  /** Whether it has come back to its queue, in any way. Unless this is `false`, lib asks the store for saved steps before it starts it. */
  redelivered?: boolean | undefined;
  /** The `error` of its latest `retry` disposition. */
  lastError?: StoredError | undefined;
}

/** One hand-out of a message. Lib passes the same object back to settle it, so a pipe adds to it what it needs for that. */
export type Delivery = Stored;

/** An error as plain data. Lib cuts its text so that all of it stays under 12,000 characters. */
export interface StoredError {
  name?: string | undefined;
  message: string;
  stack?: string | undefined;
  code?: string | number | undefined;
  cause?: StoredError | undefined;
}

export interface FailureInfo {
  attempt: number;
  /** Milliseconds since 1970. */
  diedAt: number;
  error: StoredError;
}

export interface DeadLetterRecord extends Envelope, FailureInfo {
  /** From `deadLetterRef`, where two dead letters can share an id. A `Selection` may then name it in the id's place. */
  ref?: string | undefined;
  /** No time of death was recorded, so `diedAt` is `createdAt`. */
  deathUntimed?: boolean | undefined;
}

/** `mark` is letters, digits and `-`, and tells the dead letter from others with its id. */
export const deadLetterRef = (id: string, mark: string | number): string => `${id}#ref-${mark}`;

export const idOfRef = (idOrRef: string): string => idOrRef.replace(/#ref-[\w-]+$/, '');
