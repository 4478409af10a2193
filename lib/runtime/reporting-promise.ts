import { asNoticesError, NoticesError, type Conflict } from '../pipe/index.js';

/** A message's id, or nothing. Only an item with a commit can get a conflict. */
export type Answer = string | undefined | Conflict;

/** Where the result of one item goes. */
export interface ResultSink<T = string | undefined> {
  succeed(value: T): void;
  fail(error: NoticesError): void;
}

export const IGNORE_RESULT: ResultSink = { succeed: () => {}, fail: () => {} };

export type Report = (error: NoticesError) => void;

/** Where a failure goes if nobody has looked at it by `nextTurn`. */
export interface Reporter {
  readonly report: Report;
  nextTurn(): Promise<void>;
}

// One shared executor saves a closure on every call.
let resolveLatest: (value: never) => void;
let rejectLatest: (reason: unknown) => void;
function capture(resolve: (value: never) => void, reject: (reason: unknown) => void): void {
  resolveLatest = resolve;
  rejectLatest = reject;
}

const ignore = (): void => {};

/** The promise that users get. Ignoring it is safe: a failure that nobody looked at is reported instead. */
export class ReportingPromise<T> extends Promise<T> implements ResultSink<T> {
  readonly #resolve: (value: T) => void;
  readonly #reject: (reason: unknown) => void;
  readonly #reporter: Reporter;
  #observed = false;
  /** The latest promise that was chained to it with no `catch`. */
  #chained: ReportingPromise<unknown> | undefined;
  #answered: ((ignored: NoticesError | undefined) => void) | undefined;

  static {
    // `await` never calls `then` on a real promise, but like `then` it does read `constructor`.
    // Answering `Promise` also keeps `await` on the engine's fast path.
    void Object.defineProperty(this.prototype, 'constructor', {
      get(this: object): PromiseConstructor {
        if (#observed in this) this.#observed = true;
        return Promise;
      },
    });
  }

  constructor(reporter: Reporter) {
    super(capture);
    this.#resolve = resolveLatest as (value: T) => void;
    this.#reject = rejectLatest;
    this.#reporter = reporter;
  }

  /** Whether anybody has awaited it, or called `then`. */
  get observed(): boolean {
    return this.#observed;
  }

  /** Whether a failure would reach none of the user's code. */
  get ignored(): boolean {
    return this.#chained ? this.#chained.ignored : !this.#observed;
  }

  /** Takes one callback, which is given the error if the call failed and was ignored. */
  whenAnswered(callback: (ignored: NoticesError | undefined) => void): void {
    this.#answered = callback;
  }

  succeed(value: T): void {
    this.#resolve(value);
    this.#answered?.(undefined);
  }

  fail(error: NoticesError): void {
    const observed = this.#observed;
    void super.then(undefined, ignore);
    this.#observed = observed;
    this.#reject(error);
    if (!this.ignored) return this.#answered?.(undefined);
    // A call can fail before its caller has reached `await`. So it counts as ignored only after a turn of the event loop.
    void this.#reporter.nextTurn().then(() => {
      this.#answered?.(this.ignored ? error : undefined);
      if (!this.#observed) this.#reporter.report(error);
    });
  }

  // oxlint-disable-next-line unicorn/no-thenable
  override then<A = T, B = never>(
    fulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    rejected?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    const next = super.then(fulfilled, rejected);
    return rejected ? next : this.#chain(next);
  }

  override finally(callback?: (() => void) | null): Promise<T> {
    return this.#chain(super.finally(callback));
  }

  /** A chain with no `catch` is as safe to ignore. What the user's own code throws stays theirs. */
  #chain<R>(next: Promise<R>): ReportingPromise<R> {
    const call = new ReportingPromise<R>(this.#reporter);
    this.#chained = call as ReportingPromise<unknown>;
    next.then(call.#resolve, (thrown: unknown) => (thrown instanceof NoticesError ? call.fail(thrown) : call.#reject(thrown)));
    return call;
  }
}

/** Runs `action` now, and makes a `ReportingPromise` of whatever it returns or throws. */
export function attempt<T>(reporter: Reporter, action: () => T | Promise<T>): ReportingPromise<T> {
  let result: T | Promise<T>;
  try {
    result = action();
    if (result instanceof ReportingPromise) return result;
  } catch (thrown) {
    result = Promise.reject(thrown);
  }
  const call = new ReportingPromise<T>(reporter);
  Promise.resolve(result).then(
    (value) => call.succeed(value),
    (thrown: unknown) => call.fail(asNoticesError(thrown)),
  );
  return call;
}

/** Runs a method of `required` arguments, and answers by promise or through a callback that follows them. */
export function promiseOrCallback(
  reporter: Reporter,
  required: number,
  args: unknown[],
  method: (...args: never[]) => unknown,
): Promise<unknown> | undefined {
  const callback = args.length > required && typeof args[args.length - 1] === 'function' ? args.pop() : undefined;
  const call = attempt(reporter, () => method(...(args as never[])));
  if (typeof callback !== 'function') return call;
  void call.then(
    (value) => callback(null, value),
    (error) => callback(error),
  );
  return undefined;
}
