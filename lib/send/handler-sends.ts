import type { NoticesError } from '../pipe/index.js';
import type { ReportingPromise } from '../runtime/reporting-promise.js';
import { runningHandler } from '../runtime/running-handler.js';
import type { Runtime } from '../runtime/runtime.js';

// A handler that ignored this many failures is not going to look at them.
const MOST_FAILURES = 100;

/** Call it for each send, before anything can answer it. */
export const noteSend = (call: ReportingPromise<unknown>): void => runningHandler?.getStore()?.add(call);

/** The sends of one run of a handler. Its acknowledgement waits for them, awaited or not. */
export class HandlerSends {
  readonly #runtime: Runtime;
  /** Whether its sends can be told from those of other code. They cannot for `dequeue`, or in a browser. */
  #known = false;
  #ended = false;
  #unanswered: Set<ReportingPromise<unknown>> | undefined;
  #failures: { call: ReportingPromise<unknown>; error: NoticesError }[] | undefined;
  #waiting: Set<(answered: ReportingPromise<unknown>) => void> | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Whether an acknowledgement may leave at once. */
  get allAnswered(): boolean {
    return this.#known ? !this.#unanswered?.size && !this.#failures : !this.#runtime.sends.hasUnanswered;
  }

  run<I>(handler: (input: I) => unknown, input: I): unknown {
    this.#known = runningHandler !== undefined;
    return runningHandler ? runningHandler.run(this, handler, input) : handler(input);
  }

  add(call: ReportingPromise<unknown>): void {
    if (this.#ended) return;
    (this.#unanswered ??= new Set()).add(call);
    call.whenAnswered((error) => {
      this.#unanswered!.delete(call);
      if (error && (this.#failures ??= []).length < MOST_FAILURES) this.#failures.push({ call, error });
      if (this.#waiting) for (const tell of this.#waiting) tell(call);
    });
  }

  /** Resolves once the sends so far have their answers, with the failure of one that the handler ignored. */
  async answered(): Promise<NoticesError | undefined> {
    if (!this.#known) return this.#instanceFlushed();
    const [open, failedBefore] = [new Set(this.#unanswered), this.#failures?.length ?? 0];
    const earlier = new Set(open);
    await new Promise<void>((resolve) => {
      const tell = (call?: ReportingPromise<unknown>): void => {
        open.delete(call!);
        if (open.size === 0) resolve(void this.#waiting!.delete(tell));
      };
      (this.#waiting ??= new Set()).add(tell);
      tell();
    });
    const failures = this.#failures ?? [];
    // A handler may look at a promise long after it failed, so whether it was ignored is asked only now.
    const ignored = failures.find(({ call }, index) => (index < failedBefore || earlier.has(call)) && call.ignored);
    return (ignored ?? failures[MOST_FAILURES - 1])?.error;
  }

  /** Timers and sockets that the handler made can send long after its messages are settled. From now on, those sends are not noted. */
  end(): void {
    this.#ended = true;
  }

  /**
   * Any unanswered send of the instance may be this handler's, so the acknowledgement waits for all, and fails for none.
   * It does not wait while the broker blocks sends, since it takes acknowledgements to free the broker's memory.
   */
  async #instanceFlushed(): Promise<undefined> {
    const { sends, broker } = this.#runtime;
    const over = new AbortController();
    void Promise.resolve(sends.flushed(() => true)).then(() => over.abort());
    while (!over.signal.aborted && broker.status.state !== 'blocked') await broker.changed.next(over.signal);
    return undefined;
  }
}
