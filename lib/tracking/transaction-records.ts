import type { NoticesError, Outgoing, StoreWrite, TransactionsFacet } from '../pipe/index.js';
import type { ConnectionManager } from '../runtime/connection-manager.js';

/** Resolves with false if a caller who did not await has ended the transaction already. That fails neither its send nor its acknowledgement. */
export async function createIfOpen(transactions: TransactionsFacet, queue: string, writes: StoreWrite[], pinned: object): Promise<boolean> {
  try {
    await transactions.create?.(queue, writes, pinned);
    return transactions.create !== undefined;
  } catch (error) {
    if ((error as NoticesError).code !== 'INVALID_ARGUMENT') throw error;
    return false;
  }
}

/** Makes the records of the messages that one call sends in a transaction, with one statement for each queue. */
export class TransactionRecords {
  readonly #broker: ConnectionManager;
  readonly #sends: Promise<unknown>[] = [];
  readonly #writes = new Map<string, StoreWrite[]>();
  readonly #created: Promise<void>;

  constructor(broker: ConnectionManager, transaction: object) {
    this.#broker = broker;
    this.#created = this.#create(transaction);
    this.#created.catch(() => {});
  }

  /** Call it in the tick that made this object. Only a message that was stored, and was no duplicate, gets a record. */
  async add(message: Outgoing, sent: Promise<string | undefined>, write: () => Promise<StoreWrite>): Promise<string | undefined> {
    const noted = sent.then(async (id) => {
      if (id !== message.id) return id;
      const record = await write();
      if (!this.#writes.get(message.queue!)?.push(record)) this.#writes.set(message.queue!, [record]);
      return id;
    });
    this.#sends.push(noted);
    const id = await noted;
    await this.#created;
    return id;
  }

  async #create(transaction: object): Promise<void> {
    if (!this.#broker.connection) await this.#broker.request(async () => {});
    const transactions = this.#broker.facet('transactions', 'transactions');
    // Pinned, or a late statement could land in the client's next transaction. The send goes first, to be ahead of the COMMIT.
    await Promise.resolve();
    const pinned = transactions.pin(transaction);
    await Promise.allSettled(this.#sends);
    for (const [queue, writes] of this.#writes) await createIfOpen(transactions, queue, writes, pinned);
  }
}
