import { Deque } from '../pipe/index.js';

// The most that the store facet takes in one call, and about as much text as a batch of sends.
const BATCH_SIZE = 1000;
const BATCH_CHARACTERS = 1 << 20;

interface Waiting<I, R> {
  item: I;
  resolve: (result: R) => void;
  reject: (error: unknown) => void;
}

interface Rules<I> {
  /** No batch has one key twice. */
  keyOf: (item: I) => string;
  charactersOf: (item: I) => number;
  /** A lower limit on a batch's size. */
  most: () => number | undefined;
}

/** Turns single calls into batches for each queue. One batch is out at a time, so calls take effect in order. */
export class Gatherer<I, R> {
  readonly #waiting = new Map<string, Deque<Waiting<I, R>>>();
  readonly #send: (queue: string, items: I[]) => Promise<R[]>;
  readonly #rules: Rules<I> | undefined;

  constructor(send: (queue: string, items: I[]) => Promise<R[]>, rules?: Rules<I>) {
    this.#send = send;
    this.#rules = rules;
  }

  add(queue: string, item: I): Promise<R> {
    return new Promise((resolve, reject) => {
      let waiting = this.#waiting.get(queue);
      if (!waiting) {
        this.#waiting.set(queue, (waiting = new Deque()));
        void this.#drain(queue, waiting);
      }
      waiting.push({ item, resolve, reject });
    });
  }

  async #drain(queue: string, waiting: Deque<Waiting<I, R>>): Promise<void> {
    // Each wait lets the calls that the last answers set off join the next batch.
    for (await Promise.resolve(); waiting.length > 0; await Promise.resolve()) {
      const batch = this.#nextBatch(waiting);
      try {
        const results = await this.#send(
          queue,
          batch.map(({ item }) => item),
        );
        batch.forEach(({ resolve }, index) => resolve(results[index]!));
      } catch (error) {
        // Those behind have waited through the same outage.
        for (const { reject } of [...batch, ...waiting.take()]) reject(error);
      }
    }
    this.#waiting.delete(queue);
  }

  #nextBatch(waiting: Deque<Waiting<I, R>>): Waiting<I, R>[] {
    if (!this.#rules) return waiting.take(BATCH_SIZE);
    const batch: Waiting<I, R>[] = [];
    const keys = new Set<string>();
    const most = Math.min(BATCH_SIZE, this.#rules.most() ?? BATCH_SIZE);
    let characters = 0;
    while (waiting.length > 0 && batch.length < most && characters < BATCH_CHARACTERS) {
      const { item } = waiting.at(0)!;
      const key = this.#rules.keyOf(item);
      if (keys.has(key)) break;
      keys.add(key);
      characters += this.#rules.charactersOf(item);
      batch.push(waiting.shift()!);
    }
    return batch;
  }
}
