import { hasWildcard } from '../../lib/pipe/index.js';

// Braces would move the hash tag, and @ marks what is not a queue.
const escape = (name: string): string => name.replace(/[%{}@]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

const literal = (text: string): string => text.replace(/[*?[\]\\]/g, '\\$&');

/** What a script is told about a group of keys, all in one Cluster slot. */
export interface Slot {
  /**
   * The stem of every key, which is no key itself, and the main key. Cluster holds back a script while its slot
   * is moving if a declared key is missing, so naming the stem keeps scripts from ever seeing half a queue.
   */
  keys: readonly [stem: string, main: string];
  /** The channel that tells idle consumers to look. */
  wake: string;
}

/** Our names in Redis. ioredis puts `keyPrefix` before keys, but not before channels. */
export class Names {
  /** The bindings and the list of queues. */
  readonly shared: Slot;
  /** The channel that tells instances of removed bindings and changed settings. */
  readonly changes: string;
  readonly #root: string;
  readonly #keyPrefix: string;
  readonly #db: number;
  readonly #channels: string;

  constructor(namespace: string | undefined, db = 0, keyPrefix = '') {
    this.#root = namespace === undefined ? 'notices:' : `notices:${escape(namespace)}:`;
    this.#keyPrefix = keyPrefix;
    this.#db = db;
    // Pub/sub ignores the db number, so the name carries it.
    this.#channels = `${keyPrefix}${this.#root}@${db}:`;
    this.shared = this.#slot('@', 'bindings');
    this.changes = `${keyPrefix}${this.shared.keys[0]}changes:${db}`;
  }

  /** The store's queue '' gets a tag too, since Cluster ignores empty braces. */
  queue(name: string): Slot {
    return this.#slot(escape(name) || '@store', 'waiting');
  }

  /** The channel that tells of writes to a queue's store entries of one kind. */
  storeChannel({ keys }: Slot, kind: string): string {
    return `${this.#keyPrefix}${keys[0]}store:${this.#db}:${kind}`;
  }

  channel(name: string): string {
    return this.#channels + name;
  }

  /** The inverse of `channel`; `undefined` for any other name. */
  channelOf(redisName: string): string | undefined {
    return redisName.startsWith(this.#channels) ? redisName.slice(this.#channels.length) : undefined;
  }

  /** A glob for at least all that the pattern matches: whatever starts with its words before the first wildcard. */
  glob(pattern: string): string {
    const words = pattern.split('.');
    const fixed = words.slice(0, words.findIndex(hasWildcard)).join('.');
    return `${literal(this.#channels + fixed)}*`;
  }

  #slot(tag: string, main: string): Slot {
    const stem = `${this.#root}{${tag}}:`;
    return { keys: [stem, stem + main], wake: `${this.#keyPrefix}${stem}wake` };
  }
}
