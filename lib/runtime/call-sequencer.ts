import { Latch } from './latch.js';
import type { ConnectionManager } from './connection-manager.js';

/** The scope of calls about channels. No queue has an empty name. */
export const CHANNELS = '';

/** Something with work under way that a later call must see. */
export interface Backlog {
  /** Resolves when all that it has now is done; `undefined` when it has nothing. */
  flushed(): Promise<void> | undefined;
}

interface Step {
  kind: string | undefined;
  /** The steps that it waited for. */
  before: Promise<void>[];
  /** Opens when this and every earlier step of its scopes are done. */
  latch: Latch;
}

/** Makes calls take effect in program order, holding back only those that could tell the difference. */
export class CallSequencer {
  readonly #broker: ConnectionManager;
  readonly #sends: Backlog;
  readonly #dispositions = new Map<string, Set<Backlog>>();
  readonly #last = new Map<string, Step>();
  #all: Latch | undefined;

  constructor(broker: ConnectionManager, sends: Backlog) {
    this.#broker = broker;
    this.#sends = sends;
  }

  /** Later calls about `queue` will wait for these dispositions. Returns its undo. */
  watch(queue: string, dispositions: Backlog): () => void {
    const all = this.#dispositions.get(queue) ?? new Set();
    this.#dispositions.set(queue, all.add(dispositions));
    return () => {
      if (all.delete(dispositions) && all.size === 0) this.#dispositions.delete(queue);
    };
  }

  /** What a send to `queue` must wait for. A broadcast may reach any queue, so it waits for everything. */
  latch(queue?: string): Latch | undefined {
    if (this.#last.size === 0) return undefined;
    return queue === undefined ? this.#all : this.#last.get(queue)?.latch;
  }

  /** Runs `action` after earlier sends, and earlier calls in its scopes. Neighbours of one `kind` overlap. */
  run<T>(scopes: readonly string[], kind: string | undefined, action: () => Promise<T>): Promise<T> {
    if (this.#broker.traits?.immediate) return action();
    const earlier = scopes.flatMap((scope) => this.#last.get(scope) ?? []);
    const before = earlier.flatMap((step) => (kind && step.kind === kind ? step.before : step.latch.opened));
    const backlogs = [this.#sends, ...scopes.flatMap((scope) => [...(this.#dispositions.get(scope) ?? [])])];
    const waits = [...before, ...backlogs.flatMap((backlog) => backlog.flushed() ?? [])];
    const result = waits.length > 0 ? Promise.all(waits).then(action) : action();

    const step: Step = { kind, before, latch: new Latch(Promise.allSettled([result, ...earlier.map(({ latch }) => latch.opened)])) };
    this.#all = this.#last.size > 0 ? new Latch(Promise.all([this.#all?.opened, step.latch.opened])) : step.latch;
    for (const scope of scopes) this.#last.set(scope, step);
    void step.latch.opened.then(() => {
      for (const scope of scopes) if (this.#last.get(scope) === step) this.#last.delete(scope);
    });
    return result;
  }
}
