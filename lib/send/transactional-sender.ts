import { asNoticesError, type NoticesError, type Outgoing } from '../pipe/index.js';
import { answerOf } from '../runtime/answers.js';
import type { Answer, ResultSink } from '../runtime/reporting-promise.js';
import type { Runtime } from '../runtime/runtime.js';
import { explain, refusalOf } from '../runtime/send-buffer.js';
import { pin } from './pinned.js';

interface Send {
  item: Outgoing;
  sink: ResultSink<Answer>;
  /** An asynchronous schema's check. */
  checked: Promise<unknown> | undefined;
}

const HELD = Symbol('held');

interface Joining {
  transaction?: object | undefined;
  /** On a send that goes through middleware, which passes it on with the other options. */
  [HELD]?: { transaction: object; added: boolean; pinned?: object };
}

/** Sends inside a transaction of the caller's. Nothing is buffered or repeated, since the transaction may end at any moment. */
export class TransactionalSender {
  readonly #runtime: Runtime;
  readonly #gathered = new Map<object, Send[]>();
  /** By transaction, until `flush`, so that the sends of one `queueMany` share a pin. */
  readonly #pins = new Map<object, object>();
  #inMiddleware = 0;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** What to `add` a send with these options to. */
  target({ transaction, [HELD]: held }: Joining): object {
    if (held) held.added = true;
    return (held?.transaction === transaction && held?.pinned) || transaction!;
  }

  /** Call `flush` before returning to the caller. */
  add(transaction: object, send: Send): void {
    if (!this.#gathered.get(transaction)?.push(send)) this.#gathered.set(transaction, [send]);
  }

  /**
   * Runs a send's middleware. If that awaits something first, the caller may commit meanwhile, and the send would go into the
   * connection's next transaction, or none. So a send that is not passed on at once is pinned to the transaction open now.
   */
  through<S extends Joining, R>(middleware: (sending: S) => R, sending: S): R {
    const held: Joining[typeof HELD] = { transaction: sending.transaction!, added: false };
    this.#inMiddleware++;
    const result = middleware({ ...sending, [HELD]: held });
    this.#inMiddleware--;
    if (held.added) return result;
    held.pinned = this.#pins.get(held.transaction) ?? pin(this.#runtime.broker, held.transaction);
    this.#pins.set(held.transaction, held.pinned);
    return result;
  }

  flush(): void {
    if (this.#inMiddleware > 0 || this.#gathered.size + this.#pins.size === 0) return;
    this.#pins.clear();
    const gathered = [...this.#gathered];
    this.#gathered.clear();
    for (const [transaction, sends] of gathered) this.#runtime.sending.track(this.#send(transaction, sends));
  }

  /** A caller may commit without awaiting the send. So unless a schema must be awaited, the statement is issued before this returns. */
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
      const joined = checks.length > 0 ? pin(broker, transaction) : transaction;
      if (checks.length > 0) await Promise.all(checks);
      if (!broker.connection) await broker.request(async () => {});
      const transactions = broker.facet('transactions', 'transactions');
      for (const send of all) {
        const refusal = refusalOf(send.item, broker.traits!, broker.connection!);
        if (refusal) fail(send, refusal);
      }
      const sends = all.filter((send) => !failed.has(send));
      const items = sends.map(({ item }) => item);
      const answers = new Map<Send, Answer>();
      for (const outcome of items.length > 0 ? await transactions.send(items, joined) : []) {
        if ('error' in outcome) fail(sends[outcome.index]!, outcome.error);
        else answers.set(sends[outcome.index]!, answerOf(outcome));
      }
      for (const send of sends)
        if (!failed.has(send)) send.sink.succeed(answers.get(send) ?? send.item.keptId ?? (send.item.id || undefined));
    } catch (thrown) {
      const error = asNoticesError(thrown);
      for (const send of all) fail(send, error);
    }
    passedOn.end();
  }
}
