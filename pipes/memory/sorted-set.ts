// Moving this many pointers is quicker than following a tree's.
const LONGEST_RUN = 512;

/** The first index at which `test` holds. It must then hold for all later items. */
function firstWhere<T>(items: readonly T[], test: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(items[middle]!)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Items in order, as a list of short sorted arrays. A library's balanced tree would add 3 kB to every page that uses this pipe. */
export class SortedSet<T> {
  size = 0;
  /** None is empty. */
  readonly #runs: T[][] = [];
  readonly #isBefore: (a: T, b: T) => boolean;

  constructor(isBefore: (a: T, b: T) => boolean) {
    this.#isBefore = isBefore;
  }

  get first(): T | undefined {
    return this.#runs[0]?.[0];
  }

  add(item: T): void {
    const [at, index] = this.#find((each) => !this.#isBefore(each, item));
    const run = (this.#runs[at] ??= []);
    run.splice(index, 0, item);
    this.size++;
    if (run.length > LONGEST_RUN) this.#runs.splice(at + 1, 0, run.splice(LONGEST_RUN / 2));
  }

  /** Returns whether this very item was here. */
  delete(item: T): boolean {
    const [at, index] = this.#find((each) => !this.#isBefore(each, item));
    const run = this.#runs[at];
    if (run?.[index] !== item) return false;
    run.splice(index, 1);
    if (run.length === 0) this.#runs.splice(at, 1);
    this.size--;
    return true;
  }

  /** The items from the first that `isPast` holds for. With `reverse`, those before it, last first. */
  *from(isPast: (item: T) => boolean, reverse = false): Generator<T> {
    const step = reverse ? -1 : 1;
    let [at, index] = this.#find(isPast);
    if (reverse) index--;
    for (let run; (run = this.#runs[at]); at += step, index = reverse ? (this.#runs[at]?.length ?? 0) - 1 : 0)
      for (; index >= 0 && index < run.length; index += step) yield run[index]!;
  }

  all(): T[] {
    return this.#runs.flat() as T[];
  }

  /** The run and the index of the first item that `isPast` holds for, or the end of the last run. */
  #find(isPast: (item: T) => boolean): [number, number] {
    const runs = this.#runs;
    const found = firstWhere(runs, (run) => isPast(run[run.length - 1]!));
    const at = Math.max(0, Math.min(found, runs.length - 1));
    return [at, firstWhere(runs[at] ?? [], isPast)];
  }
}
