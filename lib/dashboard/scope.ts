import { HttpError, required } from './http.js';

/** The queues that a dashboard may show and change. */
export class Scope {
  /** `undefined` for all. */
  readonly names: readonly string[] | undefined;

  constructor(names: readonly string[] | undefined) {
    this.names = names && [...new Set(names)];
  }

  has(name: string): boolean {
    return this.names?.includes(name) ?? true;
  }

  filter<T extends { queue: string }>(items: readonly T[]): T[] {
    return items.filter(({ queue }) => this.has(queue));
  }

  /** The request's `queue` parameter. */
  queueIn(query: URLSearchParams): string {
    const name = required(query, 'queue');
    if (!this.has(name)) throw new HttpError(404, 'This dashboard does not show that queue.');
    return name;
  }
}
