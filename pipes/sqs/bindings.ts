import { newId, NoticesError, PatternIndex, sleep } from '../../lib/pipe/index.js';
import type { Directory } from './directory.js';
import { beforeSending, orMissing } from './errors.js';
import { fromLabel, toLabel } from './names.js';
import type { Queue } from './queue.js';

interface Binding {
  pattern: string;
  queue: string;
  marker: Queue;
}

// A publisher trusts its list for this long, and so `bind` and `unbind` wait this long before they resolve.
const FRESH_MS = 250;
// How long AWS may take to list a new queue, with a margin.
const LISTING_LAG_MS = 120_000;

/**
 * Each binding is an empty marker queue, with the pattern and the target in its tags, and the publisher stores the copies.
 * A subscription on the topic would not do: SNS's filters cannot express every pattern and take up to 15 minutes to change,
 * SNS cannot feed a FIFO queue from this topic, and it confirms a publish before the copies exist.
 */
export class Bindings {
  readonly #directory: Directory;
  readonly #prefix: string;
  /** By the marker's name. A marker never changes, so its tags are read once. */
  #known = new Map<string, Binding>();
  /** Our own changes that AWS may not list yet. `undefined` is a removal. */
  readonly #recent = new Map<string, { binding: Binding | undefined; at: number }>();
  #listing: { at: number; index: Promise<PatternIndex<string>> } | undefined;

  constructor(directory: Directory) {
    this.#directory = directory;
    this.#prefix = directory.names.prefix('b');
  }

  /** The bound queues, filed under their patterns. */
  index(): Promise<PatternIndex<string>> {
    if (this.#listing && performance.now() - this.#listing.at < FRESH_MS) return this.#listing.index;
    const at = performance.now();
    const index = this.#list().then((bindings) => {
      const built = new PatternIndex<string>();
      for (const { pattern, queue } of bindings) built.add(pattern, queue);
      return built;
    }, beforeSending);
    this.#listing = { at, index };
    return index;
  }

  async bind(pattern: string, queue: string): Promise<void> {
    await (await this.#directory.station(queue)).queue.url(true);
    if (!(await this.#list()).some((each) => each.pattern === pattern && each.queue === queue)) {
      if (this.#directory.options.create === false) {
        throw new NoticesError(
          'REFUSED',
          'A binding on SQS is kept as a marker queue, and creation is switched off. Bind once from a process that may create.',
        );
      }
      // Random, because SQS refuses the name of a deleted queue for a minute.
      const name = this.#prefix + newId();
      const marker = this.#directory.helper(name, { tags: toLabel(`${pattern}\n${queue}`) });
      await marker.create();
      this.#recent.set(name, { binding: { pattern, queue, marker }, at: performance.now() });
    }
    await this.#spread();
  }

  /** Without a pattern, removes all of the queue's bindings. */
  async unbind(pattern: string | undefined, queue: string): Promise<void> {
    const bound = (await this.#list()).filter((each) => each.queue === queue && (pattern === undefined || each.pattern === pattern));
    for (const { marker } of bound) {
      await marker.delete();
      this.#recent.set(marker.name, { binding: undefined, at: performance.now() });
    }
    if (bound.length > 0) await this.#spread();
  }

  /** Outwaits every publisher's list. A timer may fire a moment early. */
  #spread(): Promise<void> {
    return sleep(FRESH_MS + 10);
  }

  async #list(): Promise<Binding[]> {
    const found = new Map<string, Binding>();
    for (const marker of await this.#directory.list(this.#prefix)) {
      const recent = this.#recent.get(marker.name);
      // Once listed, it is AWS that says whether it is still there.
      if (recent?.binding) this.#recent.delete(marker.name);
      const binding = recent ? recent.binding : (this.#known.get(marker.name) ?? (await read(marker)));
      if (!binding) continue;
      found.set(marker.name, binding);
      // Kept at once, so that a reading cut short by throttling need not start again.
      this.#known.set(marker.name, binding);
    }
    this.#known = new Map(found);
    for (const [name, { binding, at }] of this.#recent) {
      if (performance.now() - at > LISTING_LAG_MS) this.#recent.delete(name);
      else if (binding) found.set(name, binding);
    }
    return [...found.values()];
  }
}

async function read(marker: Queue): Promise<Binding | undefined> {
  const [pattern, queue] = fromLabel(await orMissing(marker.tags(), {}))?.split('\n') ?? [];
  return pattern && queue ? { pattern, queue, marker } : undefined;
}
