import { type Binding, type BindingsFacet, monotonicMs, newId, NoticesError, PatternIndex } from '../../lib/pipe/index.js';
import { FRESH_MS } from './change-log.js';
import { beforeSending, orMissing } from './errors.js';
import { fromLabel, toLabel } from './names.js';
import type { QueueRegistry } from './queue-registry.js';
import type { Queue } from './queue.js';

/**
 * Each binding is an empty marker queue, with the pattern and the target in its tags, and the publisher stores the copies.
 * A subscription on the topic would not do: SNS's filters cannot express every pattern and take up to 15 minutes to change,
 * SNS cannot feed a FIFO queue from this topic, and it confirms a publish before the copies exist.
 */
export class Bindings implements BindingsFacet {
  readonly #registry: QueueRegistry;
  readonly #prefix: string;
  /** By the marker's name. A marker never changes, so its tags are read once. */
  #known = new Map<string, Binding>();
  #listing: { at: number; index: Promise<PatternIndex<string>> } | undefined;

  constructor(registry: QueueRegistry) {
    this.#registry = registry;
    this.#prefix = registry.names.prefix('b');
  }

  /** The bound queues, filed under their patterns. */
  index(): Promise<PatternIndex<string>> {
    if (this.#listing && monotonicMs() - this.#listing.at < FRESH_MS) return this.#listing.index;
    const at = monotonicMs();
    const index = this.list().then((bindings) => {
      const built = new PatternIndex<string>();
      for (const { pattern, queue } of bindings) built.add(pattern, queue);
      return built;
    }, beforeSending);
    this.#listing = { at, index };
    return index;
  }

  async list(): Promise<Binding[]> {
    if (this.#registry.options.bindings === false) return [];
    // Two processes that bind at the same moment each make a marker.
    const bindings = [...(await this.#markers()).values()];
    return [...new Map(bindings.map(({ pattern, queue }) => [`${pattern}\n${queue}`, { pattern, queue }])).values()];
  }

  async bind(pattern: string, queue: string): Promise<void> {
    const { options, changes } = this.#registry;
    if (options.bindings === false)
      throw new NoticesError('REFUSED', 'Bindings are switched off. Leave out the bindings option of SqsPipe.');
    await (await this.#registry.adapter(queue)).queue.url(true);
    if (!(await this.list()).some((each) => each.pattern === pattern && each.queue === queue)) {
      const remedy = 'Bind once from a process that may create.';
      if (options.create === false)
        throw new NoticesError('REFUSED', `A binding on SQS is kept as a marker queue, and creation is switched off. ${remedy}`);
      // Random, because SQS refuses the name of a deleted queue for a minute.
      const marker = this.#prefix + newId();
      await this.#registry.helper(marker, { tags: toLabel(`${pattern}\n${queue}`) }).create();
      changes.add({ queue, bound: { pattern, marker } });
    }
    await changes.publish();
  }

  /** Without a pattern, removes all of the queue's bindings. */
  async unbind(pattern: string | undefined, queue: string): Promise<void> {
    const { changes } = this.#registry;
    for (const [marker, binding] of await this.#markers()) {
      if (binding.queue !== queue || (pattern !== undefined && binding.pattern !== pattern)) continue;
      await this.#registry.helper(marker).delete();
      changes.add({ queue, unbound: marker });
    }
    await changes.publish();
  }

  /** AWS's list, corrected by the changes that it may not show yet. */
  async #markers(): Promise<Map<string, Binding>> {
    const { changes } = this.#registry;
    const [listed] = await Promise.all([this.#registry.list(this.#prefix), changes.refresh(0)]);
    const { recent } = changes;
    const found = new Map<string, Binding>();
    for (const { queue, bound } of recent) if (bound) found.set(bound.marker, { pattern: bound.pattern, queue });
    for (const marker of listed) {
      const binding = found.get(marker.name) ?? this.#known.get(marker.name) ?? (await read(marker));
      if (!binding) continue;
      found.set(marker.name, binding);
      // Kept at once, so that a reading cut short by throttling need not start again.
      this.#known.set(marker.name, binding);
    }
    this.#known = new Map(found);
    for (const { unbound } of recent) if (unbound) found.delete(unbound);
    return found;
  }
}

async function read(marker: Queue): Promise<Binding | undefined> {
  const [pattern, queue] = fromLabel(await orMissing(marker.tags(), {}))?.split('\n') ?? [];
  return pattern && queue ? { pattern, queue } : undefined;
}
