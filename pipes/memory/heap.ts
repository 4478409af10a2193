export interface Due {
  dueAt: number;
  /** Keeps equal times in the order they were added. */
  serial: number;
}

const before = (a: Due, b: Due): boolean => a.dueAt < b.dueAt || (a.dueAt === b.dueAt && a.serial < b.serial);

/** A binary heap, earliest first. */
export class Heap<T extends Due> {
  readonly items: T[] = [];

  push(item: T): void {
    const { items } = this;
    let index = items.length;
    for (let parent; index > 0 && before(item, items[(parent = (index - 1) >> 1)]!); index = parent) items[index] = items[parent]!;
    items[index] = item;
  }

  /** Removes the earliest, if it is due by `now`. */
  popDue(now: number): T | undefined {
    const { items } = this;
    const [first] = items;
    if (!first || first.dueAt > now) return undefined;
    const last = items.pop()!;
    let index = 0;
    for (let child = 1; child < items.length; child = 2 * (index = child) + 1) {
      if (child + 1 < items.length && before(items[child + 1]!, items[child]!)) child++;
      if (!before(items[child]!, last)) break;
      items[index] = items[child]!;
    }
    if (items.length > 0) items[index] = last;
    return first;
  }

  sorted(): T[] {
    return this.items.toSorted((a, b) => (before(a, b) ? -1 : 1));
  }
}
