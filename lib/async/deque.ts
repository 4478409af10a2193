/** A notify buffer: constant time at both ends, at any size. */
export class Deque<T> {
  #notify: (T | undefined)[] = Array.from({ length: 16 });
  #head = 0;
  #length = 0;

  get length(): number {
    return this.#length;
  }

  at(index: number): T | undefined {
    return index >= 0 && index < this.#length ? this.#notify[this.#slot(index)] : undefined;
  }

  push(item: T): void {
    if (this.#length === this.#notify.length) this.#resize(this.#length * 2);
    this.#notify[this.#slot(this.#length++)] = item;
  }

  unshift(item: T): void {
    if (this.#length === this.#notify.length) this.#resize(this.#length * 2);
    this.#head = this.#slot(-1);
    this.#notify[this.#head] = item;
    this.#length++;
  }

  shift(): T | undefined {
    if (this.#length === 0) return undefined;
    const item = this.#notify[this.#head];
    this.#notify[this.#head] = undefined;
    this.#head = this.#slot(1);
    if (--this.#length === 0 && this.#notify.length > 4096) this.#resize(16);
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
    return (this.#head + index) & (this.#notify.length - 1);
  }

  #resize(size: number): void {
    const notify: (T | undefined)[] = [];
    for (let index = 0; index < size; index++) notify.push(this.at(index));
    this.#notify = notify;
    this.#head = 0;
  }
}
