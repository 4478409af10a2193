import type { AdminFacet, BindingsFacet, ChannelsFacet, DeadLettersFacet, SettingsFacet } from '../../lib/pipe/index.js';
import { newId, queueFull, unrouted } from '../../lib/pipe/index.js';
import type {
  Binding,
  Broadcast,
  DeadLetterRecord,
  Connection,
  ConsumeOptions,
  Consumer,
  Finding,
  Host,
  Outcome,
  Outgoing,
  Page,
} from '../../lib/pipe/index.js';
import type { QueueSettings, Selection, Stats, Stored } from '../../lib/pipe/index.js';
import type { Broker, Space } from './broker.js';
import { clockMs } from './clock.js';
import { MemoryConsumer, storedOf } from './consumer.js';
import { entryOf, type MemoryQueue } from './queue.js';

function pageOf<T>(items: Iterable<T>, { offset, limit }: Page): T[] {
  const page: T[] = [];
  let skip = offset;
  for (const item of items) if (skip-- <= 0 && page.push(item) === limit) break;
  return page;
}

/** Every call takes effect before it returns. */
export class MemoryConnection implements Connection {
  readonly channels: ChannelsFacet = this;
  readonly admin: AdminFacet = this;
  readonly bindings: BindingsFacet = {
    bind: (...args) => this.bind(...args),
    unbind: (...args) => this.unbind(...args),
    list: () => this.listBindings(),
  };
  readonly deadLetters: DeadLettersFacet = {
    list: (...args) => this.listDeadLetters(...args),
    redrive: (...args) => this.redrive(...args),
    purge: (...args) => this.purgeDeadLetters(...args),
  };
  readonly settings: SettingsFacet = { supported: ['maxLength', 'ttlMs'], configure: (...args) => this.configureQueue(...args) };
  readonly #broker: Broker;
  readonly #space: Space;
  readonly #host: Host;
  readonly #patterns = new Set<string>();
  readonly #consumers = new Set<MemoryConsumer>();

  constructor(broker: Broker, host: Host) {
    this.#broker = broker;
    this.#space = broker.space(host.namespace);
    this.#host = host;
    broker.hosts.add(host);
    broker.encoded = host.local.encoded;
    host.status({ state: 'connected' });
  }

  send(batch: readonly Outgoing[]): Promise<Outcome[]> {
    const space = this.#space;
    const outcomes: Outcome[] = [];
    const broadcasts: Broadcast[] = [];
    for (let index = 0; index < batch.length; index++) {
      const item = batch[index]!;
      const outcome = item.queue === undefined ? this.#route(item, index, broadcasts) : this.#store(item, index, item.queue, item.id);
      if (outcome) outcomes.push(outcome);
    }
    if (broadcasts.length > 0 && space.listeners.size > 0) this.#broker.deliver(space, broadcasts);
    return this.#broker.answer(outcomes, batch.length);
  }

  async subscribe(pattern: string): Promise<void> {
    this.#patterns.add(pattern);
    this.#space.listeners.add(this.#host);
  }

  async unsubscribe(pattern: string): Promise<void> {
    if (this.#patterns.delete(pattern) && this.#patterns.size === 0) this.#space.listeners.delete(this.#host);
  }

  consume(queue: string, options: ConsumeOptions): Consumer {
    const consumer = new MemoryConsumer(this.#broker, this.#space, queue, options, () => this.#consumers.delete(consumer));
    this.#consumers.add(consumer);
    return consumer;
  }

  stats(name: string): Promise<Stats> {
    return this.#with(name, (queue) => queue.stats());
  }

  flush(name: string): Promise<void> {
    return this.#with(name, (queue) => queue.flush());
  }

  peek(name: string, page: Page): Promise<Stored[]> {
    return this.#with(name, (queue) => {
      queue.promote();
      const lapsed = queue.lapsed();
      const [from, to] = [page.offset, page.offset + page.limit];
      const waiting = queue.waiting.slice(Math.max(from - lapsed.length, 0), Math.max(to - lapsed.length, 0));
      return [...lapsed.slice(from, to), ...waiting].map((entry) => storedOf(queue, entry));
    });
  }

  listDeadLetters(name: string, page: Page): Promise<DeadLetterRecord[]> {
    return this.#with(name, (queue) =>
      pageOf(queue.dead.values(), page).map(({ entry, obituary }) => Object.assign(storedOf(queue, entry), structuredClone(obituary))),
    );
  }

  redrive(name: string, selection: Selection): Promise<number> {
    return this.#with(name, (queue) => {
      const entries = queue.exhume(selection);
      for (const { envelope, id } of entries) queue.add({ ...entryOf(envelope, id, 0), redriven: true });
      return entries.length;
    });
  }

  purgeDeadLetters(name: string, selection: Selection): Promise<number> {
    return this.#with(name, (queue) => queue.exhume(selection).length);
  }

  requeueExpired(name: string, olderThanMs: number): Promise<number> {
    return this.#with(name, (queue) => [...queue.consumers].reduce((sum, consumer) => sum + consumer.reclaim(clockMs() - olderThanMs), 0));
  }

  configureQueue(name: string, settings: QueueSettings): Promise<void> {
    return this.#with(name, (queue) => void Object.assign(queue, { settings, listed: true }));
  }

  deleteQueue(name: string): Promise<void> {
    return this.#broker.answer(this.#space.deleteQueue(name));
  }

  queues(): Promise<string[]> {
    return this.#broker.answer([...this.#space.queues].flatMap(([name, queue]) => (queue.listed ? name : [])));
  }

  bind(pattern: string, queue: string): Promise<void> {
    return this.#broker.answer(this.#space.bind(pattern, queue));
  }

  unbind(pattern: string, queue: string): Promise<void> {
    return this.#broker.answer(this.#space.unbind(pattern, queue));
  }

  listBindings(): Promise<Binding[]> {
    return this.#broker.answer([...this.#space.bindings].flatMap(([queue, all]) => Array.from(all, (pattern) => ({ pattern, queue }))));
  }

  async diagnose(): Promise<Finding[]> {
    const remedy = 'Use redis://, amqp:// or sqs:// for messages that must outlive it.';
    return [{ check: 'persistence', level: 'warning', detail: 'Messages live in this process alone.', remedy }];
  }

  async close(): Promise<void> {
    this.#space.listeners.delete(this.#host);
    this.#broker.hosts.delete(this.#host);
    await Promise.all([...this.#consumers].map((consumer) => consumer.close()));
  }

  /** Looking at a queue does not create it. */
  #with<T>(name: string, action: (queue: MemoryQueue) => T): Promise<T> {
    const result = action(this.#space.queue(name));
    this.#space.prune(name);
    return this.#broker.answer(result);
  }

  #store(item: Outgoing, index: number, name: string, id: string): Outcome | undefined {
    const queue = this.#space.queue(name);
    const duplicateOf = item.dedupe && queue.duplicate(item.dedupe.id);
    if (duplicateOf) return { index, duplicateOf };
    if (queue.full) return { index, error: queueFull(name) };
    if (item.dedupe) queue.remember(item.dedupe.id, id, clockMs() + item.dedupe.ms);
    queue.add(entryOf(item, id, item.delayMs && clockMs() + item.delayMs));
    return undefined;
  }

  #route(item: Outgoing, index: number, broadcasts: Broadcast[]): Outcome | undefined {
    const { bindings, routes } = this.#space;
    const queues = bindings.size > 0 ? routes.match(item.channel!) : undefined;
    if (!queues?.length && item.mandatory) return { index, error: unrouted(item.channel!) };
    broadcasts.push(item as Broadcast);
    if (!queues?.length) return undefined;
    const id = newId();
    const refusals = queues.flatMap((name) => (this.#store(item, index, name, id) ? name : []));
    return refusals[0] === undefined ? undefined : { index, error: queueFull(refusals[0], refusals.length < queues.length) };
  }
}
