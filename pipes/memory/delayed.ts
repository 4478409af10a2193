import { SortedSet } from './sorted-set.js';

/** What is due later, soonest first. Those that are due together keep the order in which they were added. */
export class Delayed<T extends { dueAt: number; serial: number }> extends SortedSet<T> {
  #serials = 0;

  constructor() {
    super((a, b) => (a.dueAt - b.dueAt || a.serial - b.serial) < 0);
  }

  override add(item: T): void {
    item.serial = ++this.#serials;
    super.add(item);
  }
}
