import Denque from 'denque';

/** The build for browsers replaces denque with a class that has only these members, so the type hides the rest. */
const Base: new <T>() => Pick<Denque<T>, 'length' | 'peekAt' | 'push' | 'unshift' | 'pop' | 'shift' | 'clear'> = Denque;

/** A list with constant time at both ends, at any size. */
export class Deque<T> extends Base<T> {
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
