import { createHash } from 'node:crypto';

/** What an SQS queue is for: a user's queue, its dead letters, its exclusive lock, a subscriber, a binding, or a record of a change. */
export type Kind = 'q' | 'd' | 'x' | 'l' | 'b' | 'c';

export const FIFO = '.fifo';
const RESERVED = 'notices_';
const LONGEST_NAME = 80;
// Leaves room for the kind, a full digest and the FIFO suffix.
const LONGEST_NAMESPACE = 24;
const PLAIN = /^(?=.{1,80}$)[\w-]+(\.fifo)?$/;
const QUEUE_URL = /^https?:\/\/[^/@\s]+(?:\/[\w-]+)*\/(\d{12}\/[\w-]{1,80}(?:\.fifo)?)$/;

export const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 32);
export const isQueueUrl = (name: string): boolean => QUEUE_URL.test(name);
export const lastSegment = (url: string): string => url.slice(url.lastIndexOf('/') + 1);

/** In the result `_` is always followed by a hex digit, which frees `__` to end the namespace and `_H` to begin a digest. */
const escape = (text: string): string => text.replace(/[^A-Za-z0-9-]+/g, (run) => Buffer.from(run).toString('hex').replace(/../g, '_$&'));

function fit(text: string, room: number, digits = 32): string {
  const escaped = escape(text);
  if (escaped.length <= room) return escaped;
  return `${escaped.slice(0, room - digits - 2).replace(/_.?$/, '')}_H${digest(text).slice(0, digits)}`;
}

/** Maps the names of one namespace to names that SQS allows. Two never collide, within a namespace or across them. */
export class Names {
  readonly #stem: string;
  readonly #bare: boolean;

  constructor(namespace: string | undefined) {
    this.#bare = namespace === undefined;
    this.#stem = `${RESERVED}${fit(namespace ?? '', LONGEST_NAMESPACE, 20)}__`;
  }

  get topic(): string {
    return `${this.#stem}topic`;
  }

  /** What the names of all this namespace's queues begin with. */
  get queuePrefix(): string | undefined {
    return this.#bare ? undefined : this.prefix('q');
  }

  prefix(kind: Kind): string {
    return `${this.#stem}${kind}-`;
  }

  /** With no namespace a legal name stays as it is, so that other programs find the queue. */
  queue(name: string): string {
    if (this.#bare && PLAIN.test(name) && !name.startsWith(RESERVED)) return name;
    return name.endsWith(FIFO) ? this.#mapped('q', name.slice(0, -FIFO.length), FIFO) : this.#mapped('q', name, '');
  }

  /** Never FIFO, where only the first message of each key could be read. */
  dead(name: string): string {
    return this.#mapped('d', identity(name), '');
  }

  lock(name: string): string {
    return this.#mapped('x', identity(name), FIFO);
  }

  /** Whether the SQS name ends in a digest, so that `original` cannot undo it. */
  isShortened(sqsName: string): boolean {
    return sqsName.startsWith(this.prefix('q')) && sqsName.includes('_H', this.#stem.length);
  }

  /** Undoes `queue`. Gives `undefined` for a helper queue, another namespace's, or a shortened name. */
  original(sqsName: string): string | undefined {
    const name = sqsName.startsWith(this.prefix('q'))
      ? sqsName.slice(this.prefix('q').length).replace(/(_[0-9a-f]{2})+/g, (run) => Buffer.from(run.replaceAll('_', ''), 'hex').toString())
      : sqsName;
    return this.queue(name) === sqsName ? name : undefined;
  }

  #mapped(kind: Kind, name: string, suffix: string): string {
    const prefix = this.prefix(kind);
    return prefix + fit(name, LONGEST_NAME - prefix.length - suffix.length) + suffix;
  }
}

/** A queue has several host names, so its URL counts by account and name. The NUL keeps that apart from any queue name. */
function identity(name: string): string {
  const path = QUEUE_URL.exec(name)?.[1];
  return path === undefined ? name : `\0${path}`;
}

/** Text of any length and alphabet as queue tags, whose values are short and hold little punctuation. */
export function toLabel(text: string): Record<string, string> {
  const parts =
    Buffer.from(text)
      .toString('base64')
      .match(/.{1,256}/g) ?? [];
  return Object.fromEntries(parts.map((part, index) => [`notices:v1:label:${index}`, part]));
}

export function fromLabel(tags: Readonly<Record<string, string>>): string | undefined {
  let encoded = '';
  for (let index = 0; `notices:v1:label:${index}` in tags; index++) encoded += tags[`notices:v1:label:${index}`];
  return encoded ? Buffer.from(encoded, 'base64').toString() : undefined;
}
