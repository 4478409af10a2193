import type { Entry } from './entry.js';
import { SortedSet } from './sorted-set.js';

/** One queue's delayed messages, soonest first. Those that are due together keep the order in which they were delayed. */
export class DelayedMessages extends SortedSet<Entry> {
  #serials = 0;

  constructor() {
    super((a, b) => (a.dueAt - b.dueAt || a.serial - b.serial) < 0);
  }

  override add(entry: Entry): void {
    entry.serial = ++this.#serials;
    super.add(entry);
  }
}
