import { queueFull, unrouted, type BrokerRequest, type NoticesError, type Outcome, type Outgoing } from '../../lib/pipe/index.js';
import type { Database, Receipt } from './database.js';
import type { Hints } from './hints.js';
import { rowOf } from './store.js';
import { packBatch, qualified, unescape, unqualified } from './wire.js';

type Refusal = [index: number, kind: 'unrouted'] | [index: number, kind: 'duplicate', id: string] | FullQueue;
type FullQueue = [index: number, kind: 'full', queue: string, copies: number];

/** One statement, which may serve several of lib's requests. */
interface Statement {
  items: Outgoing[];
  receipt: Receipt;
}

/** Sends, and makes the store entry of each message that was stored. In one commit, a failover cannot keep one without the other. */
const sendWithEntriesSql = (schema: string): string => `
  WITH sent AS MATERIALIZED (SELECT "${schema}".send($1, $2, $3, $4) AS reply), created AS (
    INSERT INTO "${schema}".store (queue, key, long_key, value, version)
    SELECT queue, key, long_key, value, version
    FROM json_to_recordset($5) entry (index int, queue text, key text, long_key text, value text, version text)
    WHERE (SELECT reply FROM sent) <> 'void'
      AND index NOT IN (SELECT (refusal ->> 0)::int FROM sent, json_array_elements(nullif(reply, 'void')::json) refusal)
    ON CONFLICT DO NOTHING
  )
  SELECT reply FROM sent`;

/** What the reply of `send_batch` says of each item that was not simply stored. */
export function outcomesOf(reply: string, batch: readonly Outgoing[]): Outcome[] {
  const outcomes = new Map<number, Outcome>();
  const fullQueues = new Map<number, number>();
  for (const refusal of JSON.parse(reply) as Refusal[]) {
    const [index] = refusal;
    if (refusal[1] === 'duplicate') outcomes.set(index, { index, duplicateOf: unescape(refusal[2]) });
    else if (refusal[1] === 'unrouted') outcomes.set(index, { index, error: unrouted(batch[index]!.channel!) });
    else {
      fullQueues.set(index, (fullQueues.get(index) ?? 0) + 1);
      outcomes.set(index, { index, error: queueFull(unqualified(refusal[2]), fullQueues.get(index)! < refusal[3]) });
    }
  }
  return [...outcomes.values()];
}

/** The outcomes of one request's part of a statement. */
function partOf(reply: string, { items }: Statement, batch: readonly Outgoing[]): Outcome[] {
  if (reply === '[]') return [];
  const indexes = new Map(batch.map((item, index) => [item, index]));
  return outcomesOf(reply, items).flatMap((outcome) => {
    const index = indexes.get(items[outcome.index]!);
    return index === undefined ? [] : { ...outcome, index };
  });
}

/** Sends with one statement all that lib passes in one tick, for however many queues. Lib lets nothing overtake it. */
export class Sender {
  readonly #database: Database;
  readonly #hints: Hints;
  /** For a request that failed: its statement, if that may have been committed. */
  readonly #failed = new WeakMap<BrokerRequest, Statement | undefined>();
  #gathering: { statement: Statement; reply: Promise<string> } | undefined;

  constructor(database: Database, hints: Hints) {
    this.#database = database;
    this.#hints = hints;
  }

  async send(batch: readonly Outgoing[], request: BrokerRequest): Promise<Outcome[]> {
    const doubtful = this.#failed.get(request);
    if (doubtful) {
      // If the statement has not run, this takes its receipt, so that it never will.
      const reply = await this.#database.call('claim', [...doubtful.receipt, 'void']);
      if (reply !== null && reply !== 'void') return partOf(reply, doubtful, batch);
    }
    // A repeat goes alone, in case it is what made the statement fail.
    const { statement, reply } = this.#failed.has(request) ? this.#prepare() : (this.#gathering ??= this.#prepare());
    statement.items.push(...batch);
    try {
      return partOf(await reply, statement, batch);
    } catch (thrown) {
      this.#failed.set(request, (thrown as NoticesError).mayBeStored ? statement : undefined);
      throw thrown;
    }
  }

  #prepare(): { statement: Statement; reply: Promise<string> } {
    const { namespace } = this.#database;
    const statement: Statement = { items: [], receipt: this.#database.receipt() };
    const run = async (): Promise<string> => {
      if (this.#gathering?.statement === statement) this.#gathering = undefined;
      const batch = packBatch(namespace, statement.items);
      const values = [...statement.receipt, namespace, batch];
      const entries = statement.items.flatMap(({ entry, queue }, index) =>
        entry ? { ...rowOf(entry), index, queue: qualified(namespace, queue!) } : [],
      );
      // Each 8 MB gets as long again.
      const patience = 1 + (batch.length >> 23);
      const reply = await (entries.length === 0
        ? this.#database.call('send', values, patience)
        : this.#database.query(sendWithEntriesSql(this.#database.schema), [...values, JSON.stringify(entries)], patience));
      for (const queue of new Set(statement.items.map((item) => item.queue)))
        this.#hints.wrote(queue === undefined ? namespace : qualified(namespace, queue));
      return reply;
    };
    return { statement, reply: Promise.resolve().then(run) };
  }
}
