import { Gate } from './gate.js';
import type { Link } from './link.js';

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
  gate: Gate;
}

/** Makes calls take effect in program order, holding back only those that could tell the difference. */
export class Order {
  readonly #link: Link;
  readonly #sends: Backlog;
  readonly #verdicts = new Map<string, Set<Backlog>>();
  readonly #last = new Map<string, Step>();
  #all: Gate | undefined;

  constructor(link: Link, sends: Backlog) {
    this.#link = link;
    this.#sends = sends;
  }

  /** Later calls about `queue` will wait for these verdicts. Returns its undo. */
  watch(queue: string, verdicts: Backlog): () => void {
    const all = this.#verdicts.get(queue) ?? new Set();
    this.#verdicts.set(queue, all.add(verdicts));
    return () => {
      if (all.delete(verdicts) && all.size === 0) this.#verdicts.delete(queue);
    };
  }

  /** What a send to `queue` must wait for. A broadcast may reach any queue, so it waits for everything. */
  gate(queue?: string): Gate | undefined {
    if (this.#last.size === 0) return undefined;
    return queue === undefined ? this.#all : this.#last.get(queue)?.gate;
  }

  /** Runs `action` after earlier sends, and earlier calls in its scopes. Neighbours of one `kind` overlap. */
  run<T>(scopes: readonly string[], kind: string | undefined, action: () => Promise<T>): Promise<T> {
    if (this.#link.traits?.immediate) return action();
    const earlier = scopes.flatMap((scope) => this.#last.get(scope) ?? []);
    const before = earlier.flatMap((step) => (kind && step.kind === kind ? step.before : step.gate.opened));
    const backlogs = [this.#sends, ...scopes.flatMap((scope) => [...(this.#verdicts.get(scope) ?? [])])];
    const waits = [...before, ...backlogs.flatMap((backlog) => backlog.flushed() ?? [])];
    const result = waits.length > 0 ? Promise.all(waits).then(action) : action();

    const step: Step = { kind, before, gate: new Gate(Promise.allSettled([result, ...earlier.map(({ gate }) => gate.opened)])) };
    this.#all = this.#last.size > 0 ? new Gate(Promise.all([this.#all?.opened, step.gate.opened])) : step.gate;
    for (const scope of scopes) this.#last.set(scope, step);
    void step.gate.opened.then(() => {
      for (const scope of scopes) if (this.#last.get(scope) === step) this.#last.delete(scope);
    });
    return result;
  }
}
