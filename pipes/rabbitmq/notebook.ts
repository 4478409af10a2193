import type { NoticesError } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { NOT_FOUND, replyCode } from './faults.js';
import type { Queue } from './topology.js';
import { withTray } from './tray.js';

// Readers take every page, so past this many one of them merges the pages.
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

/** A small map that processes share. AMQP has no place for one but a queue, with a message for each change. */
export class Notebook<T> {
  readonly queue: Queue;
  readonly #broker: Broker;
  readonly #lock: string;
  readonly #capacity: number;
  readonly #choose: Choose<T>;

  /** Beyond `capacity` keys, those written longest ago are forgotten. */
  constructor(broker: Broker, kind: string, name: string | undefined, capacity = Infinity, choose: Choose<T> = latest) {
    this.#broker = broker;
    this.queue = broker.topology.helper(kind, name);
    this.#lock = broker.names.helper(`${kind}-lock`, name);
    this.#capacity = capacity;
    this.#choose = choose;
  }

  async write(entries: Entry<T>[], merged = false): Promise<void> {
    const { publisher } = this.#broker;
    const body = Buffer.from(JSON.stringify({ v: 1, merged, entries } satisfies Page<T>));
    const send = async (): Promise<NoticesError | undefined> => {
      const parcel = publisher.parcel(this.queue, body, { persistent: true, contentType: 'application/json', headers: {} });
      return (await publisher.unlessBlocked(publisher.send([parcel])))[0]?.error;
    };
    // The first try may only learn that the queue was deleted.
    const error = (await send()) && (await send());
    if (error) throw error;
  }

  async read(): Promise<Map<string, T>> {
    const { link, locks, topology } = this.#broker;
    await topology.declare(this.queue);
    try {
      // To read is to take, so a second reader would see only some of the pages.
      return await locks.around(link, this.#lock, async () => {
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
    return withTray(this.#broker.link, this.queue, async (tray) => {
      const pages: Page<T>[] = [];
      const tags: number[] = [];
      await tray.fetch(Infinity, true, ({ content, fields }) => {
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
      if (pages.length > PAGES) {
        // If this fails, the next reader merges them.
        await this.write([...map].slice(-this.#capacity), true).then(
          () => tray.ack(tags),
          () => {},
        );
      }
      return map;
    });
  }
}
