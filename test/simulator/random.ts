/** Seeded choices. Everything in a run that could go two ways is drawn from one of these. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = seed;
  }

  /** From 0 up to 1: a counter, scrambled by MurmurHash3's finaliser. */
  fraction(): number {
    let bits = (this.#state = (this.#state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  /** A whole number. Both ends count. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  chance(share: number): boolean {
    return share > 0 && this.fraction() < share;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)]!;
  }

  /** `value` at this share of the calls, else `undefined`. */
  maybe<T>(share: number, value: T): T | undefined {
    return this.chance(share) ? value : undefined;
  }

  uuid(): string {
    const hex = (digits: number) => (16 ** digits + this.between(0, 16 ** digits - 1)).toString(16).slice(1);
    return `${hex(4)}${hex(4)}-${hex(4)}-4${hex(3)}-8${hex(3)}-${hex(6)}${hex(6)}`;
  }
}
