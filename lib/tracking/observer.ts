import type { MessageStatus, WaitOptions } from '../api/features.js';
import { retry } from '../async/retry.js';
import { Condition } from '../async/time.js';
import { asNoticesError, NoticesError, onAbort, show } from '../pipe/index.js';
import { closedError } from '../runtime/connection-manager.js';
import { unpack } from '../store/values.js';
import { abortedError, failureOf } from './errors.js';
import { Follower, type FollowerListener } from './follower.js';
import { hasEnded, isForgotten, type MessageRecord } from './record.js';
import type { Records } from './records.js';
import { readStatus } from './status.js';

const RESULT_TIMEOUT_MS = 15 * 60_000;
// A caller who waits for one result often waits for another soon, so a watch outlasts its last user.
const LINGER_MS = 5000;

/** One queue's watch on the store, and the followers of each id. */
interface Watch {
  followers: Map<string, Set<Follower>>;
  stop: AbortController;
  cancelStop?: (() => void) | undefined;
}

/** Reads records, and waits for them to change. All who wait on one queue share one watch. */
export class Observer {
  readonly #records: Records;
  readonly #watches = new Map<string, Watch>();
  #closed = false;

  constructor(records: Records) {
    this.#records = records;
  }

  async status(queue: string, id: string): Promise<MessageStatus | undefined> {
    const record = await this.#records.current(queue, id);
    return record && !isForgotten(record, this.#records.store.clock.now()) ? readStatus(this.#records, queue, id, record) : undefined;
  }

  async result(queue: string, id: string, { timeoutMs = RESULT_TIMEOUT_MS, signal }: WaitOptions): Promise<unknown> {
    const record = await this.#end(queue, id, timeoutMs, signal);
    if (record.state !== 'done' || record.error) throw failureOf(record, `Message ${show(id)}`);
    return unpack(this.#records.runtime.codec, record.result);
  }

  async *watch(queue: string, id: string, signal: AbortSignal | undefined, sent: Promise<void>): AsyncGenerator<MessageStatus> {
    const { store } = this.#records;
    await Promise.all([store.require('watch'), sent]);
    const when = (thrown: unknown): boolean => asNoticesError(thrown).code === 'UNAVAILABLE' && !signal?.aborted;
    let shown: string | undefined;
    for await (const record of this.changes(queue, id, signal)) {
      const { state, attempt, progress, failures, cancelling, wait } = record;
      const visible = JSON.stringify([state, attempt, progress, failures, cancelling, wait?.for]);
      if (visible === shown) continue;
      shown = visible;
      const [status] = await Promise.allSettled([retry(store.broker.clock, () => readStatus(this.#records, queue, id, record), { when })]);
      if (signal?.aborted) return;
      if (status.status === 'rejected') throw status.reason;
      yield status.value;
    }
  }

  /** The record, each time that it may have changed, until it ends. A reader that is slower than the changes gets the latest. */
  async *changes(queue: string, id: string, signal: AbortSignal | undefined): AsyncGenerator<MessageRecord> {
    const changed = new Condition();
    const latest: { record?: MessageRecord | undefined; error?: NoticesError } = {};
    const stop = this.#follow(queue, id, {
      read: (record) => ((latest.record = record), changed.notify()),
      failed: (error) => ((latest.error = error), changed.notify()),
    });
    try {
      while (!signal?.aborted) {
        const { record, error } = latest;
        latest.record = undefined;
        if (record) {
          yield record;
          if (hasEnded(record)) return;
        } else if (error) throw error;
        else await changed.next(signal);
      }
    } finally {
      stop();
    }
  }

  close(): void {
    this.#closed = true;
    for (const watch of this.#watches.values()) {
      watch.cancelStop?.();
      watch.stop.abort();
      for (const followers of watch.followers.values()) for (const follower of followers) follower.fail(closedError());
    }
  }

  /** The record, once the message has ended. */
  #end(queue: string, id: string, timeoutMs: number, signal: AbortSignal | undefined): Promise<MessageRecord> {
    let undos: (() => void)[] = [];
    const ended = new Promise<MessageRecord>((resolve, reject) => {
      if (signal?.aborted) throw abortedError(signal);
      let state: string | undefined;
      const timeOut = (): void =>
        reject(
          new NoticesError(
            'TIMED_OUT',
            `Message ${show(id)} did not end within timeoutMs (${timeoutMs}).${state ? ` It is ${state}.` : ''}`,
          ),
        );
      const read = (record: MessageRecord): void => {
        state = record.state;
        if (hasEnded(record)) resolve(record);
        else if (timeoutMs === 0) timeOut();
      };
      undos = [
        this.#follow(queue, id, { read, failed: reject }),
        // 0 means one look, which gets as long as any other call.
        this.#records.runtime.clock.after(timeoutMs || this.#records.store.broker.timeoutMs, timeOut),
        onAbort(signal, () => reject(abortedError(signal!))),
      ];
    });
    return ended.finally(() => undos.forEach((undo) => undo()));
  }

  /** Returns its undo. */
  #follow(queue: string, id: string, listener: FollowerListener): () => void {
    if (this.#closed) throw closedError();
    const watch = this.#watches.get(queue) ?? this.#startWatch(queue);
    const follower = new Follower(this.#records, queue, id, listener);
    const ofId = watch.followers.get(id) ?? new Set();
    watch.followers.set(id, ofId.add(follower));
    watch.cancelStop?.();
    watch.cancelStop = undefined;
    follower.refresh();
    return () => {
      follower.stop();
      if (ofId.delete(follower) && ofId.size === 0) watch.followers.delete(id);
      if (watch.followers.size === 0 && !this.#closed)
        watch.cancelStop = this.#records.runtime.clock.after(LINGER_MS, () => (this.#watches.delete(queue), watch.stop.abort()), false);
    };
  }

  #startWatch(queue: string): Watch {
    const watch: Watch = { followers: new Map(), stop: new AbortController() };
    this.#watches.set(queue, watch);
    this.#records.store.watch(queue, 'record', watch.stop.signal, (ids) => {
      for (const id of ids ?? watch.followers.keys()) watch.followers.get(id)?.forEach((follower) => follower.refresh());
    });
    return watch;
  }
}
