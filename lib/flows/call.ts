import { asNoticesError, type NoticesError } from '../pipe/index.js';
import { ReportingPromise, type Reporter } from '../runtime/reporting-promise.js';
import type { CallHistory } from './history.js';

/** One call of the handler's. A call that is never answered stops its branch for good, unseen by `catch` and `finally`. */
export class Call {
  readonly name: string;
  /** Counts the waits for one event. */
  readonly nth: number | undefined;
  /** Orders the calls by when they were started, in whichever pass. */
  started: number;
  /** What earlier passes saved of it. */
  history: CallHistory | undefined;
  /** Whether the store had only just said that the message is still ours, and not cancelled. */
  isConfirmed: boolean;
  /** A handler may start a wait and await it much later, so its failure must not be an unhandled rejection. */
  readonly promise: ReportingPromise<unknown>;

  constructor(name: string, nth: number | undefined, started: number, isConfirmed: boolean, events: Reporter) {
    this.name = name;
    this.nth = nth;
    this.started = started;
    this.isConfirmed = isConfirmed;
    this.promise = new ReportingPromise({ report: (thrown) => events.report(asNoticesError(thrown)), nextTurn: () => events.nextTurn() });
  }

  /** Gives the handler what `outcome` returns or throws. */
  answer(outcome: () => unknown): void {
    try {
      this.promise.succeed(outcome());
    } catch (thrown) {
      this.fail(thrown);
    }
  }

  /** What a step's own function threw reaches the handler as it is. */
  fail(thrown: unknown): void {
    this.promise.fail(thrown as NoticesError);
  }
}
