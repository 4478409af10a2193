import type pg from 'pg';
import { isRecord, leaseLost, NoticesError } from '../../lib/pipe/index.js';
import type { Commit, Conflict, Delivery, Outcome, Outgoing, StoreEntry, TransactionsFacet } from '../../lib/pipe/index.js';
import { changesOf, conflictOf, indexed, packCommits, topicsOf, type ConflictRow } from './changes.js';
import type { Commits } from './commits.js';
import { UNPARSED, type Database } from './database.js';
import { transactionError } from './errors.js';
import { isPool } from './options.js';
import { Transaction } from './orms.js';
import { outcomesOf, packSend } from './sender.js';
import type { PostgresDelivery } from './steps.js';
import { readEntries } from './store.js';
import { answerSql, TransactionStatements, type Answer } from './transaction-statements.js';
import { escape, ROW, unescape, unqualified, qualified } from './wire.js';

// A transaction has an id once it has written. Outside a transaction, a statement starts with none.
const ID_SO_FAR = `coalesce(pg_current_xact_id_if_assigned()::text, '')`;
const SCHEMA_POLL_MS = 20;

/** A transaction, and the id that it had when a call was made that could not be sent at once. */
class Pinned {
  readonly transaction: Transaction;
  readonly id: Promise<string>;

  constructor(transaction: Transaction) {
    this.transaction = transaction;
    this.id = TransactionStatements.of(transaction).transactionId(transaction);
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
  const client = given as unknown as pg.ClientBase;
  // Several statements in one text give a result each.
  return new Transaction(client, async (text, values) => [await client.query({ text, values, types: UNPARSED })].flat().at(-1)!.rows);
}

/** Whether it is a `pg` client that is idle, and the server's last word was that it is in a transaction. */
function isOpenClient(given: object): given is pg.ClientBase {
  const client = given as pg.ClientBase & { readyForQuery?: boolean };
  return client.readyForQuery === true && client.getTransactionStatus?.() === 'T';
}

/**
 * Runs sends and acknowledgements on the user's own connection. A call that nobody awaits may reach it after their COMMIT,
 * so each carries a proof, without which the function does nothing, that it is inside the transaction that it was made in:
 * - `known`, from a client that is certain to be in one;
 * - or else that transaction's id.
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
    const outcomes = outcomesOf(await this.#call(transaction, 'send_in_user_transaction', [namespace, packSend(namespace, batch)]), batch);
    for (const outcome of outcomes) {
      if ('conflict' in outcome) outcome.conflict = await this.#seen(batch[outcome.index]!, outcome.conflict);
      if (!('duplicateOf' in outcome) || outcome.duplicateOf !== '') continue;
      // The first message was sent after this transaction took its snapshot, so only another connection can see its id.
      const { queue, dedupe, id } = batch[outcome.index]!;
      const first = await this.#database.call('deduplicate', [qualified(namespace, queue!), dedupe!.id, null, null]);
      outcome.duplicateOf = unescape(first ?? escape(id));
    }
    return outcomes;
  }

  async ack(delivery: Delivery, transaction: object, commit?: Commit): Promise<void> {
    const { queue, seq, turn, place } = delivery as PostgresDelivery;
    const values = [queue, `${seq}`, `${turn}`, place, ...(commit ? this.#pending(queue, commit) : ['', ''])];
    if ((await this.#call(transaction, 'ack_in_transaction', values)) === 'lost') throw leaseLost(unqualified(queue));
  }

  async commit(queue: string, commit: Commit, transaction: object): Promise<void> {
    const name = qualified(this.#database.namespace, queue);
    await this.#call(transaction, 'commit_in_transaction', [name, ...this.#pending(name, commit)]);
  }

  async write(queue: string, commit: Commit, transaction: object): Promise<Conflict | undefined> {
    const values = [qualified(this.#database.namespace, queue), JSON.stringify(changesOf('', commit))];
    const rows = JSON.parse(await this.#call(transaction, 'write_in_transaction', values)) as ConflictRow[] | null;
    return rows ? this.#seen({ queue, commit }, conflictOf(commit, rows)) : undefined;
  }

  async get(queue: string, keys: readonly string[], transaction: object): Promise<(StoreEntry | undefined)[]> {
    const values = [qualified(this.#database.namespace, queue), keys.map(indexed).join(ROW)];
    return readEntries(await this.#call(transaction, 'get_in_transaction', values)).entries;
  }

  /** A commit for the table `pending_commits`, and the topics to wake once the transaction has ended. */
  #pending(queue: string, commit: Commit): string[] {
    return [packCommits(this.#database.namespace, [['pending', commit]]), topicsOf(queue, [commit]).join(ROW)];
  }

  /** An entry that was written after this transaction took its snapshot is in the way, and only another connection can see it. */
  async #seen({ queue, commit }: Pick<Outgoing, 'queue' | 'commit'>, conflict: Conflict): Promise<Conflict> {
    const { expect } = commit!;
    const differs = (entries: Conflict): boolean => expect.some(({ version }, index) => version !== (entries[index]?.version ?? null));
    if (differs(conflict)) return conflict;
    const values = [qualified(this.#database.namespace, queue!), expect.map(({ key }) => indexed(key))];
    const { entries } = readEntries(await this.#database.call('store_get', values));
    if (differs(entries)) return entries;
    throw transactionError(Object.assign(new Error('a message with the same id was sent after it began'), { code: '40001' }));
  }

  async #call(given: object, name: string, values: string[]): Promise<string> {
    const { failure } = this.#database;
    if (failure && failure.code !== 'UNAVAILABLE') throw failure;
    this.#database.noteUse();
    const { reply } = await this.#run(given, name, values).catch((thrown: unknown) => {
      const error = transactionError(thrown);
      // The schema may be gone, and each ORM says that in its own way.
      if (error.code === 'REFUSED') this.#database.checkNow();
      throw error;
    });
    if (reply === 'outside') throw outside();
    return this.#commits.follow(reply);
  }

  /** Where it can, it hands the driver the call's one statement before it returns, so that this is ahead of the user's COMMIT. */
  async #run(given: object, name: string, values: string[]): Promise<Answer> {
    const { schema, failure } = this.#database;
    const transaction = given instanceof Pinned ? given.transaction : transactionOf(given);
    const statements = TransactionStatements.of(transaction);
    const run = (sql: string, parameters: string[] = []): Promise<Answer> => statements.run(() => transaction.query(sql, parameters));
    const callSql = (args: string[]): string => `${answerSql('result')} FROM "${schema}".${name}(${args.join(', ')}) AS result`;
    const call = (proof: string): Promise<Answer> => run(callSql([proof, ...values.map((_, index) => `$${index + 1}`)]), values);

    if (statements.idle && isOpenClient(given)) {
      if (!failure) return statements.inOrder(() => call(`'known'`));
      // One text may hold two statements, but then no parameters.
      const literals = ['known', ...values].map((value) => given.escapeLiteral(value));
      return statements.inOrder(() => run(`${this.#awaitSchema(name)}; ${callSql(literals)}`));
    }
    if (statements.idle && !failure && !(given instanceof Pinned))
      return statements.inOrder(async () => {
        const answer = await call(ID_SO_FAR);
        // The transaction may only have written nothing yet. If so, it still has the id that it has just been given.
        return answer.reply === 'outside' ? call(`'${answer.transactionId}'`) : answer;
      });
    const id = given instanceof Pinned ? given.id : statements.transactionId(transaction);
    return statements.inOrder(async () => {
      const proof = `'${await id}'`;
      if (this.#database.failure)
        await statements.run(() => transaction.query(this.#awaitSchema(name), []).then(() => transaction.query(answerSql(), [])));
      return call(proof);
    });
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
    END $$`;
  }
}
