import { ignore } from './amqp-connection.js';
import { withChannel } from './consumer-channel.js';
import type { Dependencies } from './dependencies.js';
import { NOT_FOUND, replyCode } from './errors.js';
import type { Queue } from './topology.js';

// Readers fetch every page, so past this many a reader merges them into one.
const PAGES = 16;

/** `null` removes a key. */
export type Entry<T> = [key: string, value: T | null];

/** Which of two values for one key stands. */
type Choose<T> = (key: string, earlier: T | undefined, later: T) => T;
const latest = <T>(_key: string, _earlier: T | undefined, later: T): T => later;

interface Page<T> {
  v: 1;
  /** A merge of earlier pages. It may land behind pages written meanwhile, which are newer. */
  merged: boolean;
  entries: Entry<T>[];
}

function parse<T>(body: Buffer): Page<T> | undefined {
  try {
    const page = JSON.parse(body.toString()) as Page<T>;
    return page.v === 1 && page.entries.every(Array.isArray) ? page : undefined;
  } catch {
    return undefined;
  }
}

/** A small map that processes share. AMQP can store only messages, so each change is a message, called a page, in a queue. */
export class CompactedLog<T> {
  readonly queue: Queue;
  readonly #deps: Dependencies;
  readonly #lock: string;
  readonly #capacity: number;
  readonly #choose: Choose<T>;

  /** Beyond `capacity` keys, those written longest ago are forgotten. */
  constructor(deps: Dependencies, kind: string, name: string | undefined, capacity = Infinity, choose: Choose<T> = latest) {
    this.#deps = deps;
    this.queue = deps.topology.helper(kind, name);
    this.#lock = deps.names.helper(`${kind}-lock`, name);
    this.#capacity = capacity;
    this.#choose = choose;
  }

  write(entries: Entry<T>[], merged = false): Promise<void> {
    const body = Buffer.from(JSON.stringify({ v: 1, merged, entries } satisfies Page<T>));
    return this.#deps.publisher.append(this.queue, body, 'application/json');
  }

  async read(): Promise<Map<string, T>> {
    const { connection, locks, topology } = this.#deps;
    await topology.declare(this.queue);
    try {
      // Reading takes the pages off the queue for a moment, so a second reader would see only some of them.
      return await locks.around(connection, this.#lock, async () => {
        // A queue with no leader counts as empty, whereas taking from it would hang and then end the connection.
        const count = await topology.count(this.queue);
        if (count === undefined) topology.forget(this.queue);
        return count ? this.#readPages() : new Map();
      });
    } catch (thrown) {
      if (replyCode(thrown) !== NOT_FOUND) throw thrown;
      topology.forget(this.queue);
      return new Map();
    }
  }

  #readPages(): Promise<Map<string, T>> {
    return withChannel(this.#deps.connection, this.queue, async (channel) => {
      const pages: Page<T>[] = [];
      const tags: number[] = [];
      await channel.fetch(Infinity, true, ({ content, fields }) => {
        const page = parse<T>(content);
        // A page in another format is left for those who can read it.
        if (!page) return;
        pages.push(page);
        tags.push(fields.deliveryTag);
      });
      const map = new Map<string, T>();
      for (const [key, value] of pages.toSorted((a, b) => Number(b.merged) - Number(a.merged)).flatMap((page) => page.entries)) {
        const earlier = map.get(key);
        map.delete(key);
        if (value !== null) map.set(key, this.#choose(key, earlier, value));
      }
      // If this fails, the next reader merges them.
      if (pages.length > PAGES) await this.write([...map].slice(-this.#capacity), true).then(() => channel.ack(tags), ignore);
      return map;
    });
  }
}
