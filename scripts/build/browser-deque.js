/** Stands in for denque in the build for browsers, where denque's splicing would add over a kilobyte that nothing uses. */
export default class BrowserDeque {
  length = 0;
  /** A ring, whose size is a power of two. */
  #slots = Array.from({ length: 4 });
  #first = 0;

  peekAt(index) {
    if (index < 0) index += this.length;
    return index >= 0 && index < this.length ? this.#slots[this.#slotOf(index)] : undefined;
  }

  push(item) {
    this.#makeRoom();
    this.#slots[this.#slotOf(this.length++)] = item;
  }

  unshift(item) {
    this.#makeRoom();
    this.#first = this.#slotOf(-1);
    this.#slots[this.#first] = item;
    this.length++;
  }

  pop() {
    return this.length > 0 ? this.#vacate(this.#slotOf(--this.length)) : undefined;
  }

  shift() {
    if (this.length === 0) return undefined;
    const item = this.#vacate(this.#first);
    this.#first = this.#slotOf(1);
    this.length--;
    return item;
  }

  clear() {
    this.length = 0;
    this.#resize(4);
  }

  #slotOf(index) {
    return (this.#first + index) & (this.#slots.length - 1);
  }

  #vacate(slot) {
    const item = this.#slots[slot];
    this.#slots[slot] = undefined;
    return item;
  }

  #makeRoom() {
    if (this.length === this.#slots.length) this.#resize(2 * this.length);
  }

  #resize(length) {
    this.#slots = Array.from({ length }, (_, index) => this.peekAt(index));
    this.#first = 0;
  }
}
