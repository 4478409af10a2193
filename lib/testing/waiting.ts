import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { Condition, NoticesError, sleep, type ErrorCode } from '../pipe/index.js';

/** Only a failing test waits this long, so it can be generous to a loaded machine. */
export const PATIENCE_MS = 12_000;

/** Records what happens, and lets a test wait for it. */
export class Log<T = unknown> {
  readonly items: T[] = [];
  readonly #bell = new Condition();

  readonly add = (item: T): void => {
    this.items.push(item);
    this.#bell.notify();
  };

  /** A subscriber that records each payload, or the error in its place. */
  readonly subscriber = (error: NoticesError | null, payload: T): void => this.add((error ?? payload) as T);

  /** A handler that records each payload. */
  readonly handler = (message: { payload(): T }): void => this.add(message.payload());

  /** Resolves with everything so far, once there are at least `count` items. */
  async reach(count: number): Promise<T[]> {
    const deadline = performance.now() + PATIENCE_MS;
    while (this.items.length < count) {
      const left = deadline - performance.now();
      if (left <= 0)
        assert.fail(`Expected ${count} items, but only ${this.items.length} came: ${inspect(this.items, { maxArrayLength: 20 })}`);
      await this.#bell.wait(left);
    }
    return [...this.items];
  }

  async first(): Promise<T> {
    return (await this.reach(1))[0]!;
  }
}

/** Holds handlers until the test lets them go. */
export class Gate {
  open!: () => void;
  readonly opened = new Promise<void>((resolve) => (this.open = resolve));
}

/** Repeats `check` until it stops throwing: for what a broker offers no signal of. */
export async function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  const deadline = performance.now() + PATIENCE_MS;
  for (let pauseMs = 2; ; pauseMs = Math.min(pauseMs * 2, 100)) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await sleep(pauseMs);
  }
}

/** Resolves with the `NoticesError` that `call` rejects with. */
export async function failure(call: Promise<unknown>, code: ErrorCode): Promise<NoticesError> {
  const error: unknown = await call.then(
    (result) => assert.fail(`Expected ${code}, but the call resolved with ${inspect(result)}`),
    (thrown: unknown) => thrown,
  );
  assert.ok(error instanceof NoticesError, `Expected a NoticesError, but got ${inspect(error)}`);
  assert.equal(error.code, code, `Expected ${code}, but got ${error.code}: ${error.message}`);
  return error;
}

export const aborted = (signal: AbortSignal): Promise<void> => new Condition().wait(Infinity, signal);

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

/** The same items, as often each, in any order. */
export function assertSameItems(actual: readonly unknown[], expected: readonly unknown[]): void {
  const sorted = (items: readonly unknown[]): string[] => items.map((item) => inspect(item, { depth: 8, sorted: true })).toSorted();
  assert.deepEqual(sorted(actual), sorted(expected));
}
