import type pg from 'pg';
import { isRecord, leaseLost, NoticesError, reasonOf } from '../../lib/pipe/index.js';
import type { Delivery, Outcome, Outgoing, StoreWrite, TransactionsFacet } from '../../lib/pipe/index.js';
import type { Commits } from './commits.js';
import { callSql, type Database } from './database.js';
import { isPool } from './options.js';
import { Transaction } from './orms.js';
import { outcomesOf } from './sender.js';
import { ackArguments, type PostgresDelivery } from './steps.js';
import { packWrites } from './store.js';
import { escape, packBatch, unescape, unqualified, qualified } from './wire.js';

const MARK = `set_config('notices.marked', 'yes', true)`;
const SCHEMA_POLL_MS = 20;

/** A transaction, and the id that it had when a call was made that could not be sent at once. */
class Pinned {
  readonly transaction: Transaction;
  readonly id: Promise<string>;

  constructor(transaction: Transaction) {
    this.transaction = transaction;
    this.id = transaction.run('SELECT pg_current_xact_id()::text AS reply', []);
    this.id.catch(() => {});
  }
}

const outside = (): NoticesError =>
  new NoticesError(
    'INVALID_ARGUMENT',
    'The transaction option was given a client that is not in a transaction. Run BEGIN first, and await this call before COMMIT.',
  );

function transactionOf(given: object): Transaction {
  if (given instanceof Transaction) return given;
  if (isPool(given))
    throw new NoticesError(
      'INVALID_ARGUMENT',
      'transaction must be the client that ran BEGIN, not a pool, which would run this on another connection. Use pool.connect().',
    );
  if (!isRecord(given) || typeof given.query !== 'function' || typeof given.escapeLiteral !== 'function')
    throw new NoticesError(
      'INVALID_ARGUMENT',
      'transaction must be a pg client, or what fromKnex, fromKysely, fromDrizzle, fromPrisma or fromTypeORM makes of a transaction.',
    );
  const client = given as unknown as pg.ClientBase & { readyForQuery?: boolean };
  return new Transaction(
    async (sql, values) => (await client.query(sql, values)).rows,
    () => client.readyForQuery === true && client.getTransactionStatus?.() === 'T',
  );
}

/**
 * Runs sends and acknowledgements on the user's own connection. Every statement is handed over before the call returns, so that it is
 * ahead of their COMMIT. Each carries a proof, without which the function does nothing, that it is inside the transaction:
 * - `known`: the client is idle, and the server's last word was that it is in one;
 * - `marked`: the statement just before made a setting that lasts only as long as a transaction;
 * - the transaction's id, for a call that had to wait.
 */
export class Transactions implements TransactionsFacet {
  readonly #database: Database;
  readonly #commits: Commits;

  constructor(database: Database, commits: Commits) {
    this.#database = database;
    this.#commits = commits;
  }

  pin(transaction: object): object {
    return transaction instanceof Pinned ? transaction : new Pinned(transactionOf(transaction));
  }

  async send(batch: readonly Outgoing[], transaction: object): Promise<Outcome[]> {
    const { namespace } = this.#database;
    const outcomes = outcomesOf(await this.#call(transaction, 'send_in_user_transaction', [namespace, packBatch(namespace, batch)]), batch);
    for (const outcome of outcomes) {
      if (!('duplicateOf' in outcome) || outcome.duplicateOf !== '') continue;
      // The first message was sent after this transaction took its snapshot, so only another connection can see its id.
      const { queue, dedupe, id } = batch[outcome.index]!;
      const first = await this.#database.call('deduplicate', [qualified(namespace, queue!), dedupe!.id, null, null]);
      outcome.duplicateOf = unescape(first ?? escape(id));
    }
    return outcomes;
  }

  async ack(delivery: Delivery, transaction: object): Promise<void> {
    const held = delivery as PostgresDelivery;
    if ((await this.#call(transaction, 'ack_in_transaction', ackArguments(held))) === 'lost') throw leaseLost(unqualified(held.queue));
  }

  async create(queue: string, writes: readonly StoreWrite[], transaction: object): Promise<void> {
    const { namespace } = this.#database;
    await this.#call(transaction, 'store_create', [namespace, qualified(namespace, queue), packWrites(writes)]);
  }

  async #call(given: object, name: string, values: string[]): Promise<string> {
    const { schema, failure } = this.#database;
    const transaction = given instanceof Pinned ? given.transaction : transactionOf(given);
    if (failure && failure.code !== 'UNAVAILABLE') throw failure;
    const run = (proof: string): Promise<string> => transaction.run(callSql(schema, name, values.length + 1), [proof, ...values]);
    let reply: string;
    try {
      const proof = given instanceof Pinned ? await given.id : !failure && transaction.isOpen() ? 'known' : 'marked';
      const before = failure ? this.#awaitSchema(name) : proof === 'marked' && `SELECT ${MARK} AS reply`;
      [, reply] = await Promise.all([before && transaction.run(before, []), run(proof)]);
    } catch (cause) {
      if (cause instanceof NoticesError) throw cause;
      throw new NoticesError('REFUSED', `The statement failed in your transaction (${reasonOf(cause)}).`, { cause });
    }
    if (reply === 'outside') throw outside();
    return this.#commits.follow(reply);
  }

  /**
   * On first use the pipe may still be making the schema. This waits for it inside the transaction, which keeps the call's place.
   * A transaction learns of new functions only when it takes a new lock, and the failure gives that lock back each time round.
   */
  #awaitSchema(name: string): string {
    const { schema, timeoutMs } = this.#database;
    return `DO $$ BEGIN
      FOR i IN 1 .. ${Math.ceil((2 * timeoutMs) / SCHEMA_POLL_MS)} LOOP
        BEGIN
          PERFORM FROM pg_catalog.pg_seclabel LIMIT 0;
          PERFORM '"${schema}".${name}'::text::regproc;
          EXIT;
        EXCEPTION WHEN undefined_function OR invalid_schema_name THEN PERFORM pg_sleep(${SCHEMA_POLL_MS / 1000});
        END;
      END LOOP;
      PERFORM ${MARK};
    END $$`;
  }
}
