class Branch<T> {
  readonly next = new Map<string, Branch<T>>();
  readonly values = new Set<T>();
  /** Reached by `#`, so it also takes any further word. */
  readonly greedy: boolean;

  constructor(word: string) {
    this.greedy = word === '#';
  }
}

// Channels named after ids are endless, so the cache starts again at this size.
const CACHED_CHANNELS = 10_000;

export const hasWildcard = (pattern: string): boolean => /[*#]/.test(pattern);

/** Values filed under patterns. A look-up costs nothing for the patterns that do not match. */
export class PatternIndex<T> {
  readonly #root = new Branch<T>('');
  readonly #cache = new Map<string, readonly T[]>();
  readonly #compare: ((a: T, b: T) => number) | undefined;
  /** The latest look-up, since a burst is often on one channel. */
  #lastChannel: string | undefined;
  #lastValues: readonly T[] = [];

  constructor(compare?: (a: T, b: T) => number) {
    this.#compare = compare;
  }

  add(pattern: string, value: T): void {
    let branch = this.#root;
    for (const word of pattern.split('.')) {
      if (!branch.next.has(word)) branch.next.set(word, new Branch(word));
      branch = branch.next.get(word)!;
    }
    branch.values.add(value);
    this.#changed();
  }

  delete(pattern: string, value: T): void {
    const prune = (branch: Branch<T>, [word, ...rest]: string[]): boolean => {
      if (word === undefined) branch.values.delete(value);
      else if (branch.next.has(word) && prune(branch.next.get(word)!, rest)) branch.next.delete(word);
      return branch.values.size + branch.next.size === 0;
    };
    prune(this.#root, pattern.split('.'));
    this.#changed();
  }

  /** Each matching value once. */
  match(channel: string): readonly T[] {
    if (channel === this.#lastChannel) return this.#lastValues;
    let values = this.#cache.get(channel);
    if (!values) {
      if (this.#cache.size === CACHED_CHANNELS) this.#cache.clear();
      this.#cache.set(channel, (values = this.#search(channel)));
    }
    this.#lastChannel = channel;
    return (this.#lastValues = values);
  }

  #changed(): void {
    this.#cache.clear();
    this.#lastChannel = undefined;
    this.#lastValues = [];
  }

  // Follows all live branches in step, so a run of `#` cannot cause backtracking.
  #search(channel: string): T[] {
    let live = new Set<Branch<T>>();
    const enter = (branch: Branch<T> | undefined): void => {
      for (; branch && !live.has(branch); branch = branch.next.get('#')) live.add(branch);
    };
    enter(this.#root);
    for (const word of channel.split('.')) {
      const before = live;
      live = new Set();
      for (const branch of before) {
        enter(branch.next.get(word));
        enter(branch.next.get('*'));
        if (branch.greedy) enter(branch);
      }
    }
    const values = [...new Set([...live].flatMap((branch) => [...branch.values]))];
    return this.#compare ? values.toSorted(this.#compare) : values;
  }
}
