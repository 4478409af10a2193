import { OrderedMap } from '@js-sdsl/ordered-map';
import type { Entry } from './entry.js';

/** One queue's delayed messages, soonest first. Those that are due together keep the order in which they were delayed. */
export class DelayedMessages {
  readonly #entries = new OrderedMap<Entry, Entry>([], (a, b) => a.dueAt - b.dueAt || a.serial - b.serial);
  #serials = 0;

  get length(): number {
    return this.#entries.length;
  }

  get first(): Entry | undefined {
    return this.#entries.front()?.[0];
  }

  add(entry: Entry): void {
    entry.serial = ++this.#serials;
    this.#entries.setElement(entry, entry);
  }

  /** Returns whether it was here. */
  delete(entry: Entry): boolean {
    return this.#entries.eraseElementByKey(entry);
  }

  all(): Entry[] {
    return Array.from(this.#entries, ([entry]) => entry);
  }
}
