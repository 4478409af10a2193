import type { Entry } from './entry.js';
import { SortedSet } from './sorted-set.js';

/** A key's place in a line. It counts only while it is that key's `turn`. */
export interface Turn {
  readonly of: KeyQueue;
  readonly priority: number;
}

export const priorityOf = ({ envelope }: Entry): number => envelope.priority ?? 0;

/** Lower comes first: by priority, and then those that have started. */
const rankOf = (entry: Entry): number => -2 * priorityOf(entry) - Number(entry.started);

/** The messages of one key. */
export class KeyQueue {
  readonly key: string;
  /** Those that wait, and the delayed ones that have not started. */
  readonly line = new SortedSet<Entry>((a, b) => (rankOf(a) - rankOf(b) || a.order - b.order) < 0);
  readonly delayed = new Set<Entry>();
  readonly running = new Set<Entry>();
  /** How many have started, and so have a place. */
  started = 0;
  waiting = 0;
  turn: Turn | undefined;

  constructor(key: string) {
    this.key = key;
  }

  /** The first message of each rank. */
  *heads(): Generator<Entry> {
    for (let rank = -Infinity, head; ([head] = this.line.from((entry) => rankOf(entry) > rank)), head; rank = rankOf(head)) yield head;
  }

  /** The message that may start now, if the key has this many places. */
  next(places: number): Entry | undefined {
    if (this.running.size >= places || this.waiting === 0) return undefined;
    const mayStart = (entry: Entry): boolean => entry.isDue && (entry.started || this.started < places);
    if (mayStart(this.line.first!)) return this.line.first;
    for (const head of this.heads()) if (mayStart(head)) return head;
    return undefined;
  }
}
