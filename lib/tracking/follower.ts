import { asNoticesError, type NoticesError } from '../pipe/index.js';
import { notFound } from './errors.js';
import { hasEnded, isForgotten, type MessageRecord } from './record.js';
import type { Records } from './records.js';

export interface FollowerListener {
  read(record: MessageRecord): void;
  failed(error: NoticesError): void;
}

/** Reads one record each time that it may have changed, until it ends. An outage only delays it. */
export class Follower {
  readonly #records: Records;
  readonly #queue: string;
  readonly #id: string;
  readonly #listener: FollowerListener;
  #stale = false;
  #reading = false;
  #found = false;
  #stopped = false;
  #cancelTimer: (() => void) | undefined;

  constructor(records: Records, queue: string, id: string, listener: FollowerListener) {
    this.#records = records;
    this.#queue = queue;
    this.#id = id;
    this.#listener = listener;
  }

  refresh(): void {
    this.#stale = true;
    if (!this.#reading) void this.#readWhileStale();
  }

  fail(error: NoticesError): void {
    if (!this.#stopped) this.#listener.failed(error);
    this.stop();
  }

  stop(): void {
    this.#stopped = true;
    this.#cancelTimer?.();
  }

  async #readWhileStale(): Promise<void> {
    this.#reading = true;
    while (this.#stale && !this.#stopped) {
      this.#stale = false;
      try {
        const record = await this.#records.current(this.#queue, this.#id);
        if (!this.#stopped) this.#show(record);
      } catch (thrown) {
        const error = asNoticesError(thrown);
        if (error.code === 'UNAVAILABLE') this.#stale = true;
        else this.fail(error);
      }
    }
    this.#reading = false;
  }

  #show(record: MessageRecord | undefined): void {
    const now = this.#records.store.clock.now();
    // Whoever was already waiting hears of the end, however short its `keepMs`.
    if (!record || record.hidden || (!this.#found && isForgotten(record, now))) return this.fail(notFound(this.#queue, this.#id));
    this.#found = true;
    this.#listener.read(record);
    if (hasEnded(record)) return this.stop();
    // Nobody writes when a delay ends or a worker dies.
    const changesAt = record.state === 'running' ? record.aliveUntil : record.state === 'delayed' ? record.dueAt : undefined;
    this.#cancelTimer?.();
    this.#cancelTimer =
      changesAt === undefined
        ? undefined
        : this.#records.runtime.clock.after(Math.max(changesAt - now, 0) + 1, () => this.refresh(), false);
  }
}
