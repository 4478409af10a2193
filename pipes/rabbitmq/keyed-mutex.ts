import pLimit, { type LimitFunction } from 'p-limit';

/** A mutex for each key, kept only while it is in use. */
export class KeyedMutex {
  readonly #mutexes = new Map<string, LimitFunction>();

  /** Runs `work` after all earlier work that shares a key. It queues for all its keys at once, so it cannot deadlock. */
  async run<T>(keys: Iterable<string>, work: () => Promise<T>): Promise<T> {
    const releases = await Promise.all(Array.from(keys, (key) => this.#acquire(key)));
    return work().finally(() => releases.forEach((release) => release()));
  }

  /** Resolves with the function that releases it. */
  #acquire(key: string): Promise<() => void> {
    const mutex = this.#mutexes.get(key) ?? pLimit(1);
    this.#mutexes.set(key, mutex);
    return new Promise((acquired) => {
      void mutex(async () => {
        await new Promise<void>(acquired);
        if (mutex.pendingCount === 0) this.#mutexes.delete(key);
      });
    });
  }
}
