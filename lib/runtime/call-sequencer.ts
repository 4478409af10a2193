import { PatternIndex } from '../pipe/index.js';
import type { ConnectionManager } from './connection-manager.js';
import { Latch } from './latch.js';

// No queue's name is empty or has a newline.
const ALL_CHANNELS = '';
const CHANNEL_PREFIX = '\n';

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
  /** Dispositions whose answers it need not wait for, since it follows them to the broker. */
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
  /** Set by the send buffer. */
  sends!: Unflushed & { readonly added: number; readonly hasUnanswered: boolean };
  readonly #broker: ConnectionManager;
  readonly #dispositions = new Map<string, Set<Unflushed>>();
  readonly #last = new Map<string, Step>();
  /** This instance's bindings, by pattern and by queue. */
  readonly #routes = new PatternIndex<string>();
  readonly #patterns = new Map<string, Set<string>>();
  #changes: Latch | undefined;

  constructor(broker: ConnectionManager) {
    this.#broker = broker;
  }

  /** Later calls about `queue` will wait for these dispositions. Returns its undo. */
  watch(queue: string, dispositions: Unflushed): () => void {
    const all = this.#dispositions.get(queue) ?? new Set();
    this.#dispositions.set(queue, all.add(dispositions));
    return () => {
      if (all.delete(dispositions) && all.size === 0) this.#dispositions.delete(queue);
    };
  }

  /** From now on, matching broadcasts keep their order with the calls about `queue` even when one of them has to wait. */
  bound(pattern: string, queue: string): void {
    this.#routes.add(pattern, queue);
    this.#patterns.set(queue, (this.#patterns.get(queue) ?? new Set()).add(pattern));
  }

  /** With no pattern, all of the queue's. */
  unbound(pattern: string | undefined, queue: string): void {
    const patterns = this.#patterns.get(queue);
    for (const each of pattern === undefined ? (patterns ?? []) : [pattern]) {
      this.#routes.delete(each, queue);
      if (patterns?.delete(each) && patterns.size === 0) this.#patterns.delete(queue);
    }
  }

  /** The names that a broadcast keeps its order in: its channel, and the queues that this instance bound to it. */
  namesOfBroadcast(channel: string): string[] {
    return [CHANNEL_PREFIX + channel, ...this.#routes.match(channel)];
  }

  /** What a send to `queue` must wait for. */
  queueLatch(queue: string): Latch | undefined {
    return this.#last.size === 0 ? undefined : this.#last.get(queue)?.latch;
  }

  /** What a broadcast must wait for: any call that changes where it goes, and every call about its bound queues. */
  broadcastLatch(channel: string): Latch | undefined {
    if (this.#last.size === 0) return undefined;
    const changes = this.#changes?.open === false ? this.#changes : undefined;
    const others = this.#routes.match(channel).flatMap((queue) => this.#last.get(queue)?.latch.opened ?? []);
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
  run<T>({ queue, pattern, kind, changes, follows }: Scope, action: () => Promise<T>): Promise<T> {
    if (this.#broker.local?.immediate) return action();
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
    for (const each of [this.sends, ...(this.#dispositions.get(queue ?? ALL_CHANNELS) ?? [])]) {
      const flushed = each === follows ? undefined : each.flushed(matters);
      if (flushed) waits.push(flushed);
    }
    const result = waits.length > 0 ? Promise.all(waits).then(action) : action();

    const ended = earlier.length > 0 ? Promise.allSettled([result, ...earlier]) : result.then(ignore, ignore);
    const step: Step = { kind, before, latch: new Latch(ended) };
    // Another process may have bound any queue, so for a short while a broadcast that waits for this holds up every send.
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
