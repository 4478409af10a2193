import { PatternIndex } from '../pipe/index.js';

// No queue's name has a newline.
export const CHANNEL_PREFIX = '\n';

/** The bindings that this instance made. A broadcast keeps its order with the calls about each queue that it is bound for. */
export class OwnBindings {
  readonly #routes = new PatternIndex<string>();
  /** By queue. */
  readonly #patterns = new Map<string, Set<string>>();

  add(pattern: string, queue: string): void {
    this.#routes.add(pattern, queue);
    this.#patterns.set(queue, (this.#patterns.get(queue) ?? new Set()).add(pattern));
  }

  /** With no pattern, all of the queue's. */
  delete(pattern: string | undefined, queue: string): void {
    const patterns = this.#patterns.get(queue);
    for (const each of pattern === undefined ? (patterns ?? []) : [pattern]) {
      this.#routes.delete(each, queue);
      if (patterns?.delete(each) && patterns.size === 0) this.#patterns.delete(queue);
    }
  }

  queuesOf(channel: string): readonly string[] {
    return this.#routes.match(channel);
  }
}
