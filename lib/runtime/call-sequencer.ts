import { PatternIndex } from '../pipe/index.js';
import type { ConnectionManager } from './connection-manager.js';
import { Latch } from './latch.js';
import { CHANNEL_PREFIX, type OwnBindings } from './own-bindings.js';

// No queue's name is empty.
const ALL_CHANNELS = '';

const ignore = (): void => {};

/** Sends, or dispositions, that a later call must see. */
export interface Unflushed {
  /** Resolves when all that it has now is done; `undefined` when it has nothing. */
  flushed(matters: (name: string) => boolean): Promise<void> | undefined;
}

/** What a call is about, which decides what it waits for and what waits for it. */
export interface Scope {
  queue?: string;
  pattern?: string;
  /** Neighbouring calls of one kind overlap. */
  kind?: 'read' | 'subscribe' | 'unsubscribe';
  /** It changes what a later broadcast does, as a call with a pattern always may. */
  changes?: boolean;
  /** It makes several requests, so later sends must wait for it even on an immediate pipe. */
  isLong?: boolean;
  /** Dispositions that reach the broker ahead of this call in any case, so that it need not wait for their answers. */
  follows?: Unflushed | undefined;
}

interface Step {
  kind: string | undefined;
  /** The steps that it waited for. */
  before: Promise<void>[];
  /** Opens when this and every earlier step of its names are done. */
  latch: Latch;
}

/** Makes calls take effect in program order, holding back only those whose result depends on the order. */
export class CallSequencer {
  readonly #broker: ConnectionManager;
  readonly #sends: Unflushed;
  readonly #bindings: OwnBindings;
  readonly #dispositions = new Map<string, Set<Unflushed>>();
  readonly #last = new Map<string, Step>();
  /** Opens when the calls so far that change where broadcasts go are done. */
  #changes: Latch | undefined;

  constructor(broker: ConnectionManager, sends: Unflushed, bindings: OwnBindings) {
    this.#broker = broker;
    this.#sends = sends;
    this.#bindings = bindings;
  }

  /** Later calls about `queue` will wait for these dispositions. Returns its undo. */
  watch(queue: string, dispositions: Unflushed): () => void {
    const all = this.#dispositions.get(queue) ?? new Set();
    this.#dispositions.set(queue, all.add(dispositions));
    return () => {
      if (all.delete(dispositions) && all.size === 0) this.#dispositions.delete(queue);
    };
  }

  /** What a send to `queue` must wait for. */
  queueLatch(queue: string): Latch | undefined {
    return this.#last.size === 0 ? undefined : this.#last.get(queue)?.latch;
  }

  /** What a broadcast must wait for: any call that changes where it goes, and every call about its bound queues. */
  broadcastLatch(channel: string): Latch | undefined {
    if (this.#last.size === 0) return undefined;
    const changes = this.#changes?.open === false ? this.#changes : undefined;
    const others = this.#bindings.queuesOf(channel).flatMap((queue) => this.#last.get(queue)?.latch.opened ?? []);
    return others.length === 0 ? changes : new Latch(Promise.all([changes?.opened, ...others]), changes !== undefined);
  }

  /** Resolves when the calls so far that change queues, bindings or subscriptions are done. */
  changesMade(): Promise<void> | undefined {
    return this.#changes?.open === false ? this.#changes.opened : undefined;
  }

  /** Resolves when all calls so far are done; `undefined` if they are. */
  idle(): Promise<unknown> | undefined {
    return this.#last.size === 0 ? undefined : Promise.all(Array.from(this.#last.values(), ({ latch }) => latch.opened));
  }

  /** Runs `action` after the earlier sends and calls that could change its result. */
  run<T>({ queue, pattern, kind, changes, isLong, follows }: Scope, action: () => Promise<T>): Promise<T> {
    if (this.#broker.local?.immediate && !isLong) return action();
    // Every `dequeue` comes through here, so it uses loops, which cost less than `flatMap`.
    const names = queue === undefined ? [] : [queue];
    if (pattern !== undefined) names.push(ALL_CHANNELS);
    const earlier: Promise<void>[] = [];
    const before: Promise<void>[] = [];
    for (const name of names) {
      const last = this.#last.get(name);
      if (!last) continue;
      earlier.push(last.latch.opened);
      before.push(...(kind && last.kind === kind ? last.before : [last.latch.opened]));
    }
    const matters = (name: string): boolean => name === queue || (pattern !== undefined && isChannelOf(pattern, name));
    const waits = [...before];
    for (const each of [this.#sends, ...(this.#dispositions.get(queue ?? ALL_CHANNELS) ?? [])]) {
      const flushed = each === follows ? undefined : each.flushed(matters);
      if (flushed) waits.push(flushed);
    }
    const result = waits.length > 0 ? Promise.all(waits).then(action) : action();

    const ended = earlier.length > 0 ? Promise.allSettled([result, ...earlier]) : result.then(ignore, ignore);
    const step: Step = { kind, before, latch: new Latch(ended) };
    // While a broadcast waits for this call, a later send to a queue could pass the copy that the queue is to get. Another
    // process may have bound any queue, so for a short while the broadcast holds up every send.
    if (changes || pattern !== undefined) this.#changes = new Latch(Promise.all([this.#changes?.opened, step.latch.opened]), true);
    for (const name of names) this.#last.set(name, step);
    void step.latch.opened.then(() => {
      for (const name of names) if (this.#last.get(name) === step) this.#last.delete(name);
    });
    return result;
  }
}

function isChannelOf(pattern: string, name: string): boolean {
  if (!name.startsWith(CHANNEL_PREFIX)) return false;
  const index = new PatternIndex<true>();
  index.add(pattern, true);
  return index.match(name.slice(CHANNEL_PREFIX.length)).length > 0;
}
