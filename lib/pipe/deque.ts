/** A ring buffer: constant time at both ends, at any size. */
export class Deque<T> {
  #ring: (T | undefined)[] = Array.from({ length: 16 });
  #head = 0;
  #length = 0;

  get length(): number {
    return this.#length;
  }

  at(index: number): T | undefined {
    return index >= 0 && index < this.#length ? this.#ring[this.#slot(index)] : undefined;
  }

  push(item: T): void {
    if (this.#length === this.#ring.length) this.#resize(this.#length * 2);
    this.#ring[this.#slot(this.#length++)] = item;
  }

  unshift(item: T): void {
    if (this.#length === this.#ring.length) this.#resize(this.#length * 2);
    this.#head = this.#slot(-1);
    this.#ring[this.#head] = item;
    this.#length++;
  }

  shift(): T | undefined {
    if (this.#length === 0) return undefined;
    const item = this.#ring[this.#head];
    this.#ring[this.#head] = undefined;
    this.#head = this.#slot(1);
    if (--this.#length === 0 && this.#ring.length > 4096) this.#resize(16);
    return item;
  }

  slice(start = 0, end = this.#length): T[] {
    return Array.from({ length: Math.min(end, this.#length) - start }, (_, index) => this.at(start + index)!);
  }

  /** Removes and returns up to `count` items from the front. */
  take(count = Infinity): T[] {
    const items: T[] = [];
    while (this.#length > 0 && items.length < count) items.push(this.shift()!);
    return items;
  }

  #slot(index: number): number {
    return (this.#head + index) & (this.#ring.length - 1);
  }

  #resize(size: number): void {
    const ring: (T | undefined)[] = [];
    for (let index = 0; index < size; index++) ring.push(this.at(index));
    this.#ring = ring;
    this.#head = 0;
  }
}
