import Denque from 'denque';

/** A list with constant time at both ends, at any size. */
export class Deque<T> extends Denque<T> {
  at(index: number): T | undefined {
    return this.peekAt(index);
  }

  slice(start = 0, end = this.length): T[] {
    return Array.from({ length: Math.min(end, this.length) - start }, (_, index) => this.at(start + index)!);
  }

  /** Removes and returns up to `count` items from the front. */
  take(count = Infinity): T[] {
    const items: T[] = [];
    for (let left = Math.min(count, this.length); left > 0; left--) items.push(this.shift()!);
    return items;
  }
}
