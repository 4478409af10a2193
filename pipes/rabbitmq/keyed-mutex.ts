/** A mutex for each key, kept only while it is in use. Every batch of sends takes one, and making a p-limit for each is slow. */
export class KeyedMutex {
  /** By key, the end of the latest work. These never reject. */
  readonly #latest = new Map<string, Promise<void>>();

  /** Runs `work` after all earlier work that shares a key. It queues for all its keys at once, so it cannot deadlock. */
  run<T>(keys: Iterable<string>, work: () => Promise<T>): Promise<T> {
    const all = [...keys];
    const earlier = all.length === 1 ? this.#latest.get(all[0]!) : Promise.all(all.flatMap((key) => this.#latest.get(key) ?? []));
    const result = Promise.resolve<unknown>(earlier).then(work);
    const release = (): void => {
      for (const key of all) if (this.#latest.get(key) === ended) this.#latest.delete(key);
    };
    const ended = result.then(release, release);
    for (const key of all) this.#latest.set(key, ended);
    return result;
  }
}
