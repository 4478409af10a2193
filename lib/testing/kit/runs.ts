import type { Message } from '../../api/messages.js';
import type { Middleware } from '../../api/running.js';
import { realClock } from '../../async/clock.js';
import { Condition } from '../../async/time.js';
import type { MessageHooks } from '../../hooks/message-hooks.js';
import { show } from '../../pipe/index.js';
import type { Execution } from '../../work/executions.js';
import type { Lease } from '../../work/lease.js';
import { LeasedMessage } from '../../work/message.js';

const hooks = globalThis.process?.getBuiltinModule?.('node:async_hooks');
/** Whose code is running. A browser cannot tell. */
const current = hooks && new hooks.AsyncLocalStorage<Run>();

export const leaseOf = (message: Message): Lease => LeasedMessage.leaseOf(message) as Lease;

/** One call of a handler or a subscriber. */
export class Run {
  readonly realStart = realClock.monotonicMs();
  readonly name: string;
  /** A subscriber has none. */
  readonly execution: Execution | undefined;
  /** How many of its calls are waiting for something that may need the clock to move. */
  waits = 0;
  hasReturned = false;
  /** It has had its share of real time, and is left to its timeout. */
  isHung = false;

  constructor(name: string, execution?: Execution) {
    this.name = name;
    this.execution = execution;
  }

  /** With `autoAck: false`, a handler's work goes on until it settles its messages. */
  get isOver(): boolean {
    const { execution } = this;
    return execution ? !execution.inHandler && execution.leases.every(({ state }) => state !== 'held') : this.hasReturned;
  }

  /** It is a flow with only waits left, and stays in its worker for a while in case it is working outside any step. */
  get isLingering(): boolean {
    return (this.execution?.leases[0]!.features as MessageHooks | undefined)?.isLingering === true;
  }
}

/** The handlers and subscribers of one instance that are under way. */
export class Runs {
  started = 0;
  /** Goes up whenever one starts, returns, or begins or ends a wait. */
  changes = 0;
  readonly changed = new Condition();
  readonly #all = new Set<Run>();

  readonly middleware: Middleware = {
    handle: (next) => (message) => this.#handle(message, () => next(message)),
    handleBatch: (next) => (messages) => this.#handle(messages[0]!, () => next(messages)),
    hear: (next) => (notice) => this.#run(new Run(`A subscriber to ${show(notice.channel)}`), () => next(notice)),
  };

  /** The one whose code calls this. */
  get caller(): Run | undefined {
    const run = current?.getStore();
    return run && this.#all.has(run) && !run.isOver ? run : undefined;
  }

  /** Those that can end while the clock stands still, as far as anyone can tell. */
  busy(): Run[] {
    for (const run of this.#all) if (run.isOver) this.#all.delete(run);
    return [...this.#all].filter((run) => run.waits === 0 && !run.isHung);
  }

  /** Until `wait` ends, `run` does not keep the clock from moving. */
  waiting<T>(run: Run, wait: Promise<T>): Promise<T> {
    run.waits++;
    this.#change();
    return wait.finally(() => (run.waits--, this.#change()));
  }

  #handle<T>(message: Message, next: () => Promise<T>): Promise<T> {
    return this.#run(new Run(`A handler of ${show(message.queue)}`, leaseOf(message).execution as Execution), next);
  }

  async #run<T>(run: Run, next: () => Promise<T>): Promise<T> {
    this.#all.add(run);
    this.started++;
    this.#change();
    try {
      return await (current ? current.run(run, next) : next());
    } finally {
      run.hasReturned = true;
      this.#change();
    }
  }

  #change(): void {
    this.changes++;
    this.changed.notify();
  }
}
