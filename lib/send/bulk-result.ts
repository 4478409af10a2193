import { NoticesError } from '../pipe/index.js';
import type { ReportingPromise, ResultSink } from '../runtime/reporting-promise.js';

/** Collects the results of one `queueMany`. */
export class BulkResult {
  readonly #call: ReportingPromise<string[]>;
  readonly #ids: (string | undefined)[];
  readonly #failures: { index: number; error: NoticesError }[] = [];
  #left: number;

  constructor(call: ReportingPromise<string[]>, count: number) {
    this.#call = call;
    this.#ids = Array<undefined>(count).fill(undefined);
    this.#left = count;
    if (count === 0) call.succeed([]);
  }

  note(index: number, id: string | undefined, failure?: NoticesError): void {
    this.#ids[index] = id;
    if (failure) this.#failures.push({ index, error: failure });
    if (--this.#left > 0) return;
    const failures = this.#failures.toSorted((a, b) => a.index - b.index);
    if (!failures[0]) return this.#call.succeed(this.#ids as string[]);
    const { index: first, error } = failures[0];
    const message = `${failures.length} of ${this.#ids.length} payloads failed; see failures. The first, at index ${first}: ${error.message}`;
    const mayBeStored = failures.some((each) => each.error.mayBeStored);
    this.#call.fail(new NoticesError(error.code, message, { cause: error, mayBeStored, path: error.path, ids: this.#ids, failures }));
  }
}

/** One payload's place in a `BulkResult`. */
export class BulkItem implements ResultSink {
  readonly #result: BulkResult;
  readonly #index: number;

  constructor(result: BulkResult, index: number) {
    this.#result = result;
    this.#index = index;
  }

  succeed(id: string | undefined): void {
    this.#result.note(this.#index, id);
  }

  fail(error: NoticesError): void {
    this.#result.note(this.#index, undefined, error);
  }
}
