import { createHash } from 'node:crypto';

// No namespace holds a colon once it is spelled out, so no two names below can meet.
const RESERVED = /^notices(\.[^:]+)?:/;

// The broker lets nobody declare a name that starts with "amq.". Those that it made up itself, as for replies, are used as they are.
const FORBIDDEN = /^amq\.(?!gen-[\w-]{22}$|rabbitmq\.reply-to\.\S{20})/;

/** The address of a client that uses direct reply-to. It takes messages as a queue does, but stores none. */
export const isDirectReply = (brokerName: string): boolean => brokerName.startsWith('amq.rabbitmq.reply-to.');

const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 24);

/** What each thing is called in the broker. With lib's limits on names, none passes 255 bytes. */
export class Names {
  readonly #root: string;
  readonly #bare: boolean;

  constructor(namespace: string | undefined) {
    this.#bare = namespace === undefined;
    if (namespace === undefined) this.#root = 'notices:';
    else if (/^[\w.-]+$/.test(namespace)) this.#root = `notices.${namespace}:`;
    else this.#root = `notices.~${digest(namespace)}:`;
  }

  queue(name: string): string {
    return this.#bare && !RESERVED.test(name) && !FORBIDDEN.test(name) ? name : this.helper('queue', name);
  }

  /** The reverse of `queue`: `undefined` for a helper, or a queue of another namespace. */
  owned(brokerName: string): string | undefined {
    const prefix = this.helper('queue', '');
    const name = brokerName.startsWith(prefix) ? brokerName.slice(prefix.length) : brokerName;
    return this.queue(name) === brokerName ? name : undefined;
  }

  /** A helper for something whose name in the broker may already be as long as a name can be. */
  hashed(kind: string, brokerName: string): string {
    return this.helper(kind, digest(brokerName));
  }

  helper(kind: string, name?: string | number): string {
    return name === undefined ? this.#root + kind : `${this.#root}${kind}:${name}`;
  }
}
