import { NoticesError } from '../../lib/pipe/index.js';
import type { Transaction } from './orms.js';

export interface Answer {
  /** The id of the transaction that the statement ran in. Outside any, the statement was one of its own. */
  transactionId: string;
  reply: string;
}

/** Selects an `Answer` as one text. It looks like no JSON, number or date, so the user's plugins and type parsers leave it alone. */
export const answerSql = (reply = `''`): string => `SELECT 'xid ' || pg_current_xact_id() || ' ' || ${reply} AS reply`;

/** The column is read by position, since plugins rename columns. */
function readAnswer(rows: unknown): Answer {
  const [text] = Object.values(Object((rows as unknown[] | undefined)?.[0]) as object) as unknown[];
  const [, transactionId, reply] = /^xid (\d+) (.*)$/s.exec(String(text)) ?? [];
  if (transactionId !== undefined) return { transactionId, reply: reply! };
  throw new NoticesError(
    'REFUSED',
    "A plugin or type parser of the transaction's library changed the result of a raw statement. Roll back, and let it pass such results unchanged.",
    { mayBeStored: true },
  );
}

const byConnection = new WeakMap<object, TransactionStatements>();

/** Runs our statements on one of the user's connections, one at a time: `pg` deprecates a query while another is running. */
export class TransactionStatements {
  readonly #waiting: (() => void)[] = [];
  /** The transaction id that the running statement will report. */
  #running: Promise<string> | undefined;
  /** Resolves when the latest call has ended. */
  #lastCall: Promise<void> | undefined;

  /** Shared by all instances, since several may use one transaction. */
  static of({ connection }: Transaction): TransactionStatements {
    if (!byConnection.has(connection)) byConnection.set(connection, new TransactionStatements());
    return byConnection.get(connection)!;
  }

  /** Whether a call made now goes to the driver at once, and so ahead of the user's next statement. */
  get idle(): boolean {
    return this.#running === undefined && this.#lastCall === undefined;
  }

  /** Starts `call` when those before it have ended. A call may need several statements, and a later one must not overtake it. */
  inOrder(call: () => Promise<Answer>): Promise<Answer> {
    const answer = this.#lastCall ? this.#lastCall.then(call) : call();
    const end = (): void => {
      if (this.#lastCall === ended) this.#lastCall = undefined;
    };
    const ended = (this.#lastCall = answer.then(end, end));
    return answer;
  }

  /**
   * The transaction that is open now. A running statement answers for it: if that transaction is still open for a later statement,
   * it was open in between.
   */
  transactionId(transaction: Transaction): Promise<string> {
    if (!this.#running) this.run(() => transaction.query(answerSql(), [])).catch(() => {});
    return this.#running!;
  }

  /** `query` resolves with the rows of an `answerSql`. */
  run(query: () => PromiseLike<unknown>): Promise<Answer> {
    return new Promise((resolve) => {
      const start = (): void => {
        const answer = (async () => readAnswer(await query()))();
        this.#running = answer.then(({ transactionId }) => transactionId);
        this.#running.then(next, next);
        // After `next`, so that the caller's following call finds the connection idle.
        resolve(this.#running.then(() => answer));
      };
      const next = (): void => {
        this.#running = undefined;
        this.#waiting.shift()?.();
      };
      if (this.#running) this.#waiting.push(start);
      else start();
    });
  }
}
