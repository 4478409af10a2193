import type { MessageStatus, WaitOptions } from '../api/features.js';
import { reviveError } from '../message/errors.js';
import { after, Condition, monotonicMs, NoticesError, onAbort, show, type ErrorCode } from '../pipe/index.js';
import { closedError } from '../runtime/connection-manager.js';
import { unpack } from '../store/values.js';
import { isForgotten, stateOf, statusOf, type MessageRecord } from './record.js';
import type { Records } from './records.js';

const RESULT_TIMEOUT_MS = 15 * 60_000;
// A caller who waits for one result often waits for another soon, so a watch outlasts its last user.
const LINGER_MS = 5000;

/** One queue's watch, and who waits for which of its records. */
interface Watch {
  waiters: Map<string, Set<() => void>>;
  stop: AbortController;
  cancelStop?: () => void;
}

const notFound = (queue: string, id: string): NoticesError =>
  new NoticesError('NOT_FOUND', `Queue ${show(queue)} has no record of ${show(id)}. Send with track: true, and ask within its keepMs.`);

export const abortedError = (signal: AbortSignal): NoticesError =>
  new NoticesError('CANCELLED', 'The wait was aborted by its signal.', { cause: signal.reason });

/** The error for a caller whose message did not end well. */
export function failureOf({ state, error }: Pick<MessageRecord, 'state' | 'error'>, what: string): NoticesError {
  if (state === 'cancelled') return new NoticesError('CANCELLED', `${what} was cancelled.`);
  if (state === 'done')
    return new NoticesError(error!.code as ErrorCode, `${what} was handled, but its result could not be kept: ${error!.message}`);
  return new NoticesError('FAILED', `${what} failed: ${error!.message}`, { cause: reviveError(error!) });
}

/** Reads records, and waits for them to change. All who wait on one queue share one watch. */
export class Observer {
  readonly #records: Records;
  readonly #watches = new Map<string, Watch>();
  readonly #closed = new AbortController();

  constructor(records: Records) {
    this.#records = records;
  }

  async status(queue: string, id: string): Promise<MessageStatus | undefined> {
    const { store, runtime } = this.#records;
    const record = await this.#records.read(queue, id);
    return record && !isForgotten(record, store.clock.now()) ? statusOf(record, store.clock.now(), runtime.codec) : undefined;
  }

  async result(queue: string, id: string, { timeoutMs = RESULT_TIMEOUT_MS, signal }: WaitOptions): Promise<unknown> {
    const { store, runtime } = this.#records;
    let last!: MessageRecord;
    const records = this.#follow(queue, id, signal, monotonicMs() + timeoutMs);
    for await (last of records);
    const state = last && stateOf(last, store.clock.now());
    if (state === 'done' && !last.error) return unpack(runtime.codec, last.result);
    if (state === 'done' || state === 'dead' || state === 'cancelled') throw failureOf({ ...last, state }, `Message ${show(id)}`);
    if (signal?.aborted) throw abortedError(signal);
    throw new NoticesError(
      'TIMED_OUT',
      `Message ${show(id)} did not end within timeoutMs (${timeoutMs}).${state ? ` It is ${state}.` : ''}`,
    );
  }

  async *watch(queue: string, id: string, signal: AbortSignal | undefined): AsyncGenerator<MessageStatus> {
    const { store, runtime } = this.#records;
    let shown: string | undefined;
    await store.require('watch');
    for await (const record of this.#follow(queue, id, signal, Infinity)) {
      const status = statusOf(record, store.clock.now(), runtime.codec);
      const visible = JSON.stringify([status.state, record.attempt, record.progress]);
      if (visible !== shown) yield status;
      shown = visible;
    }
  }

  close(): void {
    this.#closed.abort();
    for (const { stop, cancelStop } of this.#watches.values()) {
      cancelStop?.();
      stop.abort();
    }
  }

  /** The record, each time that it may have changed, until it ends, `signal` aborts or `until` has come. An outage only delays it. */
  async *#follow(queue: string, id: string, signal: AbortSignal | undefined, until: number): AsyncGenerator<MessageRecord> {
    const { store } = this.#records;
    const changed = new Condition();
    let stale = true;
    const notify = (): void => {
      stale = true;
      changed.notify();
    };
    const undos = [this.#listen(queue, id, notify), onAbort(signal, notify), onAbort(this.#closed.signal, notify)];
    let read: { record: MessageRecord | undefined } | { error: NoticesError } | undefined;
    let reading = false;
    try {
      for (let first = true; !signal?.aborted && (first || monotonicMs() < until);) {
        if (this.#closed.signal.aborted) throw closedError();
        if (stale && !reading) {
          [stale, reading] = [false, true];
          const done = (answer: typeof read): void => {
            [read, reading] = [answer, false];
            changed.notify();
          };
          this.#records.read(queue, id).then(
            (record) => done({ record }),
            (error: NoticesError) => done({ error }),
          );
        }
        if (!read) await changed.wait(first && until <= monotonicMs() + 1 ? Infinity : until - monotonicMs());
        const answer = read as typeof read;
        read = undefined;
        if (!answer) {
          if (monotonicMs() >= until - 1) return;
        } else if ('error' in answer) {
          if (answer.error.code !== 'UNAVAILABLE') throw answer.error;
          stale = true;
        } else {
          const { record } = answer;
          const now = store.clock.now();
          if (!record || (first && isForgotten(record, now))) throw notFound(queue, id);
          first = false;
          yield record;
          if (/^(done|dead|cancelled)$/.test(stateOf(record, now))) return;
          // Nobody writes when a delay or a dead worker's lease ends.
          const lapseMs = (record.state === 'running' ? record.leasedUntil! : (record.dueAt ?? 0)) - now;
          undos[3]?.();
          if (lapseMs > 0) undos[3] = after(lapseMs + 1, notify, false);
        }
      }
    } finally {
      for (const undo of undos) undo();
    }
  }

  /** Returns its undo. */
  #listen(queue: string, id: string, notify: () => void): () => void {
    const watch = this.#watches.get(queue) ?? this.#startWatch(queue);
    const { waiters } = watch;
    watch.cancelStop?.();
    waiters.set(id, (waiters.get(id) ?? new Set()).add(notify));
    return () => {
      if (waiters.get(id)!.delete(notify) && waiters.get(id)!.size === 0) waiters.delete(id);
      if (waiters.size === 0 && !watch.stop.signal.aborted)
        watch.cancelStop = after(LINGER_MS, () => (this.#watches.delete(queue), watch.stop.abort()), false);
    };
  }

  #startWatch(queue: string): Watch {
    const watch: Watch = { waiters: new Map(), stop: new AbortController() };
    this.#watches.set(queue, watch);
    this.#records.store.watch(queue, 'record', watch.stop.signal, (ids) => {
      for (const id of ids ?? watch.waiters.keys()) for (const notify of watch.waiters.get(id) ?? []) notify();
    });
    return watch;
  }
}
