import { Condition, Deque, TimeSlicer, PatternIndex, type Clock } from '../../lib/pipe/index.js';
import type { Broadcast, Commit, Host } from '../../lib/pipe/index.js';
import { SteadyTime } from './clock.js';
import { newEntry } from './entry.js';
import { MemoryQueue } from './queue.js';
import type { Kept, MemoryStore } from './store.js';

export class Namespace {
  readonly queues = new Map<string, MemoryQueue>();
  /** The patterns bound to each queue. */
  readonly bindings = new Map<string, Set<string>>();
  readonly routes = new PatternIndex<string>();
  /** Made on first use, if the features are there. Until then, a snapshot's entries are only kept. */
  store: MemoryStore | undefined;
  unopened: Kept[] = [];
  readonly listeners = new Set<Host>();
  readonly time: SteadyTime;
  readonly #changed: Condition;

  constructor(time: SteadyTime, changed: Condition) {
    this.time = time;
    this.#changed = changed;
  }

  get entries(): readonly Kept[] {
    return this.store?.all() ?? this.unopened;
  }

  set entries(entries: readonly Kept[]) {
    this.store?.replace(entries);
    this.unopened = this.store ? [] : [...entries];
  }

  queue(name: string): MemoryQueue {
    let queue = this.queues.get(name);
    if (!queue) this.queues.set(name, (queue = new MemoryQueue(this.time, this.#changed)));
    return queue;
  }

  /** Call it right after `store.conflictOf` has found none. */
  apply(name: string, commit: Commit): void {
    this.store!.write(name, commit);
    for (const message of commit.send ?? []) this.queue(name).add(newEntry(message, this.time));
    for (const id of commit.wake ?? []) this.queues.get(name)?.backlog.makeDue(id);
  }

  bind(pattern: string, queue: string): void {
    this.queue(queue).listed = true;
    this.bindings.set(queue, (this.bindings.get(queue) ?? new Set()).add(pattern));
    this.routes.add(pattern, queue);
  }

  unbind(pattern: string, queue: string): void {
    const patterns = this.bindings.get(queue);
    if (patterns?.delete(pattern) && patterns.size === 0) this.bindings.delete(queue);
    this.routes.delete(pattern, queue);
  }

  /** Empties it in place, since consumers may still be attached. */
  deleteQueue(name: string): void {
    for (const pattern of this.bindings.get(name) ?? []) this.unbind(pattern, name);
    this.queues.get(name)?.reset();
    this.prune(name);
  }

  prune(name: string): void {
    const queue = this.queues.get(name);
    if (queue && !queue.listed && queue.leases.size === 0) this.queues.delete(name);
  }
}

/** What the instances on one `MemoryPipe` share. */
export class Broker {
  readonly time: SteadyTime;
  readonly namespaces = new Map<string, Namespace>();
  readonly hosts = new Set<Host>();
  /** From the first instance on. Before that, no payload can have been passed by reference. */
  encoded: Host['local']['encoded'] = (content) => content;
  /** Notified when a queue may have emptied. */
  readonly #changed: Condition;
  readonly #undelivered = new Deque<[Namespace, readonly Broadcast[]]>();
  readonly #slicer: TimeSlicer;

  constructor(clock: Clock) {
    this.time = new SteadyTime(clock);
    this.#changed = new Condition(clock);
    this.#slicer = new TimeSlicer(clock);
  }

  namespace(name = ''): Namespace {
    if (!this.namespaces.has(name)) this.namespaces.set(name, new Namespace(this.time, this.#changed));
    return this.namespaces.get(name)!;
  }

  /** A broadcast made by a subscriber waits until the current one has reached everybody. */
  deliver(namespace: Namespace, broadcasts: readonly Broadcast[]): void {
    if (namespace.listeners.size === 0) return;
    this.#undelivered.push([namespace, broadcasts]);
    if (this.#undelivered.length > 1) return;
    for (; this.#undelivered.length > 0; this.#undelivered.shift()) {
      const [to, batch] = this.#undelivered.at(0)!;
      // A copy, or a subscriber that subscribes again would be visited again.
      const listeners = [...to.listeners];
      // One at a time where several listen, so that all see the same order of events.
      if (listeners.length === 1) listeners[0]!.hear(batch);
      else for (const broadcast of batch) for (const host of listeners) host.hear([broadcast]);
    }
  }

  /** Answers a call that has already taken effect, yielding now and then so that a busy queue cannot starve the event loop. */
  answer<T>(result: T, weight = 1): Promise<T> {
    const pause = this.#slicer.step(this.time.clock.monotonicMs(), weight);
    return pause ? pause.then(() => result) : Promise.resolve(result);
  }

  /** Instances stay attached, and their dispositions on what they hold do nothing. */
  reset(): void {
    for (const namespace of this.namespaces.values()) {
      namespace.entries = [];
      for (const [name, queue] of namespace.queues) {
        queue.flush();
        namespace.deleteQueue(name);
      }
    }
    for (const host of this.hosts) host.local.replaced();
  }

  async idle(): Promise<void> {
    const busy = (): boolean =>
      [...this.namespaces.values()].some((namespace) => [...namespace.queues.values()].some((queue) => queue.busy()));
    for (;;) {
      // A turn of the event loop lets sends and dispositions that were just made arrive.
      await this.time.clock.yield();
      const pending = [...this.hosts].map((host) => host.local.pending()).filter((work) => work !== undefined);
      if (pending.length > 0) await Promise.all(pending);
      else if (busy()) await this.#changed.wait();
      else return;
    }
  }
}
