import { asNoticesError, type NoticesError, type Outgoing } from '../pipe/index.js';
import type { ResultSink } from '../runtime/reporting-promise.js';
import type { Runtime } from '../runtime/runtime.js';
import { explain, refusalOf } from './send-buffer.js';

interface Send {
  item: Outgoing;
  sink: ResultSink;
  /** An asynchronous schema's check. */
  checked: Promise<unknown> | undefined;
}

/** Sends inside a transaction of the caller's. Nothing is buffered or repeated, since the transaction may end at any moment. */
export class TransactionalSender {
  readonly #runtime: Runtime;
  readonly #gathered = new Map<object, Send[]>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Call `flush` before returning to the caller. */
  add(transaction: object, send: Send): void {
    if (!this.#gathered.get(transaction)?.push(send)) this.#gathered.set(transaction, [send]);
  }

  flush(): void {
    if (this.#gathered.size === 0) return;
    const gathered = [...this.#gathered];
    this.#gathered.clear();
    for (const [transaction, sends] of gathered) this.#runtime.sending.track(this.#send(transaction, sends));
  }

  /** With nothing to wait for, the pipe is called at once, so the statement is ahead of the caller's next one. */
  async #send(transaction: object, all: Send[]): Promise<void> {
    const { broker, passedOn } = this.#runtime;
    const failed = new Set<Send>();
    const fail = (send: Send, error: NoticesError): void => {
      if (!failed.has(send)) send.sink.fail(explain(error, error.mayBeStored === true));
      failed.add(send);
    };
    passedOn.count++;
    try {
      const checks = all.flatMap((send) => send.checked?.catch((error: NoticesError) => fail(send, error)) ?? []);
      if (checks.length > 0) await Promise.all(checks);
      if (!broker.connection) await broker.request(async () => {});
      const transactions = broker.facet('transactions', 'transactions');
      for (const send of all) {
        const refusal = refusalOf(send.item, broker.traits!, broker.connection!);
        if (refusal) fail(send, refusal);
      }
      const sends = all.filter((send) => !failed.has(send));
      const items = sends.map(({ item }) => item);
      const duplicates = new Map<Send, string>();
      for (const outcome of items.length > 0 ? await transactions.send(items, transaction) : []) {
        if ('error' in outcome) fail(sends[outcome.index]!, outcome.error);
        else duplicates.set(sends[outcome.index]!, outcome.duplicateOf);
      }
      for (const send of sends) if (!failed.has(send)) send.sink.succeed(duplicates.get(send) ?? (send.item.id || undefined));
    } catch (thrown) {
      const error = asNoticesError(thrown);
      for (const send of all) fail(send, error);
    }
    passedOn.end();
  }
}
