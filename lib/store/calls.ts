import { weightOfCommit } from '../message/size.js';
import { asNoticesError, type BrokerRequest, type Commit, type Conflict, type Outcome } from '../pipe/index.js';
import type { StoreEntry, StoreFacet, StoreReply } from '../pipe/index.js';
import { Batcher } from '../runtime/batcher.js';
import { closedError, type ConnectionManager } from '../runtime/connection-manager.js';
import type { StoreClock } from './clock.js';

// The most that the store facet takes in one call.
const BATCH_SIZE = 1000;

interface Get {
  queue: string;
  key: string;
  entry?: StoreEntry | undefined;
}

/** Single reads and commits. Those that are made together share a round trip. */
export class StoreCalls {
  readonly #broker: ConnectionManager;
  readonly #clock: StoreClock;
  readonly #gets: Batcher<Get>;
  readonly #commits: Batcher<{ queue: string; commit: Commit }>;

  constructor(broker: ConnectionManager, clock: StoreClock) {
    this.#broker = broker;
    this.#clock = clock;
    this.#gets = this.#batcher((queue, gets) => this.#read(queue, gets));
    this.#commits = this.#batcher(async (queue, items, request) => {
      const commits = items.map(({ commit }) => commit);
      return (await this.timed((store) => store.commit(queue, commits, request))).conflicts;
    });
  }

  get(queue: string, key: string): Promise<StoreEntry | undefined> {
    const item: Get = { queue, key };
    return new Promise((resolve, fail) => this.#gets.add(item, 0, { succeed: () => resolve(item.entry), fail }));
  }

  commit(queue: string, commit: Commit): Promise<Conflict | undefined> {
    return new Promise((resolve, fail) =>
      this.#commits.add({ queue, commit }, weightOfCommit(commit), { succeed: resolve as () => void, fail }),
    );
  }

  /** Makes one call, and sets the clock by its reply. */
  async timed<R extends StoreReply>(call: (store: StoreFacet) => Promise<R>): Promise<R> {
    const askedAt = this.#broker.clock.monotonicMs();
    const reply = await call(this.#broker.facet('store', 'a store'));
    this.#clock.set(reply.now, askedAt);
    return reply;
  }

  close(): void {
    for (const batcher of [this.#gets, this.#commits]) batcher.abandon(closedError());
  }

  #batcher<T extends { queue: string }>(call: (queue: string, items: T[], request: BrokerRequest) => Promise<Outcome[]>): Batcher<T> {
    const giveUpIfClosing = (thrown: unknown): never => {
      throw this.#broker.isClosingInOutage && asNoticesError(thrown).code === 'UNAVAILABLE' ? closedError() : thrown;
    };
    return new Batcher<T>(this.#broker, {
      transmit: (items, request) => call(items[0]!.queue, items, request).catch(giveUpIfClosing),
      ordered: true,
      namesOf: ({ queue }) => [queue],
      queueOf: ({ queue }) => queue,
      limits: () => ({ batchSize: BATCH_SIZE, overlap: 1 }),
    });
  }

  async #read(queue: string, gets: Get[]): Promise<Outcome[]> {
    const keys = [...new Set(gets.map(({ key }) => key))];
    const found = new Map<string, StoreEntry | undefined>();
    while (found.size < keys.length) {
      const rest = keys.slice(found.size);
      (await this.timed((store) => store.get(queue, rest))).entries.forEach((entry, index) => found.set(rest[index]!, entry));
    }
    for (const get of gets) get.entry = found.get(get.key);
    return [];
  }
}
