import {
  queueFull,
  unrouted,
  type BrokerRequest,
  type Commit,
  type NoticesError,
  type Outcome,
  type Outgoing,
} from '../../lib/pipe/index.js';
import { conflictOf, packSentCommits, topicsOf, type ConflictRow } from './changes.js';
import type { Database, Receipt } from './database.js';
import type { Hints } from './hints.js';
import { COLUMN, packBatch, patienceFor, qualified, unescape, unqualified } from './wire.js';

type Refusal = [index: number, kind: 'unrouted'] | [index: number, kind: 'duplicate', id: string] | FullQueue | Conflicted;
type Conflicted = [index: number, kind: 'conflict', rows: ConflictRow[]];
type FullQueue = [index: number, kind: 'full', queue: string, copies: number];

/** One statement, which may serve several of lib's requests. */
interface Statement {
  items: Outgoing[];
  receipt: Receipt;
}

/** The argument `batch` of `send_batch`. */
export const packSend = (namespace: string, batch: readonly Outgoing[]): string =>
  packBatch(namespace, batch) + COLUMN + packSentCommits(batch.map(({ commit }) => commit));

/** What the reply of `send_batch` says of each item that was not simply stored. */
export function outcomesOf(reply: string, batch: readonly Outgoing[]): Outcome[] {
  const outcomes = new Map<number, Outcome>();
  const fullQueues = new Map<number, number>();
  for (const refusal of JSON.parse(reply) as Refusal[]) {
    const [index] = refusal;
    if (refusal[1] === 'duplicate') outcomes.set(index, { index, duplicateOf: unescape(refusal[2]) });
    else if (refusal[1] === 'conflict') outcomes.set(index, { index, conflict: conflictOf(batch[index]!.commit!, refusal[2]) });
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
      const batch = packSend(namespace, statement.items);
      const reply = await this.#database.call('send', [...statement.receipt, namespace, batch], patienceFor(batch));
      const commits = new Map<string | undefined, Commit[]>();
      for (const { queue, commit } of statement.items) {
        if (!commits.has(queue)) commits.set(queue, []);
        if (commit) commits.get(queue)!.push(commit);
      }
      for (const [queue, its] of commits) {
        const topic = queue === undefined ? namespace : qualified(namespace, queue);
        for (const each of [topic, ...topicsOf(topic, its)]) this.#hints.wrote(each);
      }
      return reply;
    };
    return { statement, reply: Promise.resolve().then(run) };
  }
}
