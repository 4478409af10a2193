import { Deque, HIGHEST_PRIORITY } from '../../lib/pipe/index.js';

/** A first-in, first-out line for each priority in use. */
export class Lines<T> {
  /** Highest first. */
  readonly #lines: (Deque<T> | undefined)[] = [];

  of(priority = 0): Deque<T> {
    return (this.#lines[HIGHEST_PRIORITY - priority] ??= new Deque());
  }

  /** The lines that have something, highest first. */
  get inUse(): Deque<T>[] {
    return this.#lines.filter((line) => line?.length) as Deque<T>[];
  }
}
