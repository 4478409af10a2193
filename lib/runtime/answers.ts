import type { NoticesError, Outcome } from '../pipe/index.js';
import type { Entry } from './backlog.js';
import type { BatchStrategy } from './batch-strategy.js';
import type { ConnectionManager } from './connection-manager.js';
import type { Answer, ResultSink } from './reporting-promise.js';

export const answerOf = (outcome: Exclude<Outcome, { error: NoticesError }>): Answer =>
  'conflict' in outcome ? outcome.conflict : outcome.duplicateOf;

/** Gives each of a batcher's entries its answer, once, and counts those that still wait. */
export class Answers<T> {
  /** The size of the entries that have no answer yet. */
  bytes = 0;
  /** How many entries were given up because the broker was away or refused the connection, or by `giveUp`. */
  givenUp = 0;
  lastError: NoticesError | undefined;
  readonly #broker: ConnectionManager;
  readonly #strategy: BatchStrategy<T>;

  constructor(broker: ConnectionManager, strategy: BatchStrategy<T>) {
    this.#broker = broker;
    this.#strategy = strategy;
  }

  /** Answers what can be answered, and returns the entries to repeat. */
  give(entries: Entry<T>[], outcomes: readonly Outcome[]): Entry<T>[] {
    const again = outcomes.length > 0 ? this.#giveUnusual(entries, outcomes) : undefined;
    for (const entry of entries) if (!again?.has(entry)) this.#claim(entry)?.succeed(this.#strategy.result?.(entry.item));
    return again ? entries.filter((entry) => again.has(entry)) : [];
  }

  /** `pending` says that the pipe has it now, so the broker may yet act on it. */
  fail(entry: Entry<T>, error: NoticesError, pending = false): void {
    this.#claim(entry)?.fail(this.#strategy.explain?.(error, pending || entry.mayBeStored) ?? error);
  }

  giveUp(entry: Entry<T>, error: NoticesError, pending = false): void {
    if (entry.sink) this.givenUp++;
    this.fail(entry, error, pending);
  }

  /** Answers the duplicates, conflicts and failures. Returns the entries that failed only because the broker is unavailable. */
  #giveUnusual(entries: Entry<T>[], outcomes: readonly Outcome[]): Set<Entry<T>> {
    const again = new Set<Entry<T>>();
    for (const outcome of outcomes) {
      const entry = entries[outcome.index]!;
      if (!('error' in outcome)) {
        this.#claim(entry)?.succeed(answerOf(outcome));
        continue;
      }
      const { error } = outcome;
      entry.mayBeStored ||= error.mayBeStored === true;
      const refusal = error.code === 'UNAVAILABLE' ? this.#broker.refusal : error;
      if (refusal && refusal === this.#broker.refusal) this.giveUp(entry, refusal);
      else if (refusal) this.fail(entry, refusal);
      else if (entry.sink) again.add(entry);
      this.lastError = error;
    }
    return again;
  }

  /** An entry can time out just before the broker's reply arrives. Only the first of them gets its sink. */
  #claim(entry: Entry<T>): ResultSink<Answer> | undefined {
    const { sink } = entry;
    if (sink) this.bytes -= entry.bytes;
    entry.sink = undefined;
    return sink;
  }
}
