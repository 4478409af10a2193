import type { QueueLimits } from '../api/features.js';
import { asNoticesError, newId, retry, type NoticesError } from '../pipe/index.js';
import type { Report } from '../runtime/reporting-promise.js';
import type { Store } from './store.js';

/** What the store holds about a queue as a whole. It exists only for a queue that uses one of these. */
export interface QueueInfo {
  /** Made with the entry. Another one means that the store has lost its data since. */
  origin: string;
  limits?: QueueLimits | undefined;
  /** `true` until it is resumed, or a time by the store's clock. */
  pausedUntil?: number | true | undefined;
  hasSchedules?: true | undefined;
  hasSteps?: true | undefined;
}

export const INFO_KEY = 'queue:info';
// An entry with nothing left in it stays for a day, so that an instance that was cut off does not take the removal for a loss.
const BLANK_MS = 86_400_000;

const isBlank = ({ limits, pausedUntil, hasSchedules, hasSteps }: QueueInfo): boolean =>
  !(limits || pausedUntil || hasSchedules || hasSteps);

/** One queue's `QueueInfo`, kept up to date for as long as anything in this instance uses it. */
export class QueueState {
  info: QueueInfo | undefined;
  loaded = false;
  /** Why it cannot be read for the first time. */
  error: NoticesError | undefined;
  /** How often the store was found to have lost its data. */
  losses = 0;
  readonly listeners = new Set<() => void>();
  readonly #store: Store;
  readonly #queue: string;
  readonly #report: Report;
  readonly #stopped = new AbortController();
  #reading: Promise<void> | undefined;
  #again = false;

  constructor(store: Store, queue: string, report: Report) {
    this.#store = store;
    this.#queue = queue;
    this.#report = report;
    void store.broker.loaded.then(() => this.#start());
  }

  /** Resolves after a read that began no earlier than this call, or once it is stopped. */
  refresh(): Promise<void> {
    this.#again = true;
    return (this.#reading ??= this.#readWhileNeeded());
  }

  /** For a change that this instance made, which must hold here at once. */
  set(info: QueueInfo | undefined): void {
    this.#again ||= this.#reading !== undefined;
    this.#show(info);
  }

  stop(): void {
    this.#stopped.abort();
  }

  #start(): void {
    if (!this.#store.exists) return this.#show(undefined);
    this.#store.watch(this.#queue, 'queue', this.#stopped.signal, () => void this.refresh());
    // The watch may need a connection of its own, which the first messages need not wait for.
    void this.refresh();
  }

  #show(info: QueueInfo | undefined): void {
    [this.info, this.loaded, this.error] = [info, true, undefined];
    for (const listener of this.listeners) listener();
  }

  async #readWhileNeeded(): Promise<void> {
    const { signal } = this.#stopped;
    const when = (thrown: unknown): boolean => {
      const error = asNoticesError(thrown);
      const over = signal.aborted || error.code === 'CLOSED';
      // The connection reports an outage.
      if (!over && error.code !== 'UNAVAILABLE' && error.message !== this.error?.message && !this.#store.broker.refusal)
        this.#report(error);
      this.error = error;
      for (const listener of this.listeners) listener();
      return !over;
    };
    do {
      this.#again = false;
      await retry(() => this.#read(), { when, signal, wake: this.#store.broker.changed }).catch(() => {});
    } while (this.#again && !signal.aborted);
    this.#reading = undefined;
  }

  async #read(): Promise<void> {
    const before = this.info;
    let entry = await this.#store.get<QueueInfo>(this.#queue, INFO_KEY);
    if (this.info !== before) return;
    // A store in this process is emptied only on purpose.
    if (before && !isBlank(before) && before.origin !== entry.value?.origin && !this.#store.broker.local) {
      const restore = (info: QueueInfo | undefined): { value: QueueInfo } => ({ value: { ...before, origin: newId(), ...info } });
      entry = await this.#store.update(this.#queue, INFO_KEY, restore, entry);
      this.losses++;
    }
    this.#show(entry.value);
  }
}

/** The states that this instance follows, each shared by all its users. */
export class QueueStates {
  readonly #store: Store;
  readonly #report: Report;
  readonly #states = new Map<string, QueueState>();

  constructor(store: Store, report: Report) {
    this.#store = store;
    this.#report = report;
  }

  /** Calls `changed` whenever the state may have changed, until `release` is called. */
  follow(queue: string, changed: () => void): { state: QueueState; release: () => void } {
    const state = this.#states.get(queue) ?? new QueueState(this.#store, queue, this.#report);
    const listener = (): void => changed();
    this.#states.set(queue, state);
    state.listeners.add(listener);
    const release = (): void => {
      if (!state.listeners.delete(listener) || state.listeners.size > 0) return;
      state.stop();
      this.#states.delete(queue);
    };
    return { state, release };
  }

  /** What this instance knows without asking. */
  peek(queue: string): QueueInfo | undefined {
    return this.#states.get(queue)?.info;
  }

  async read(queue: string): Promise<QueueInfo | undefined> {
    return (await this.#store.get<QueueInfo>(queue, INFO_KEY)).value;
  }

  /** `change` returns the fields to replace. If they are as they were, nothing is written. */
  async change(queue: string, change: (info: QueueInfo | undefined) => Partial<QueueInfo>): Promise<void> {
    const { value } = await this.#store.update<QueueInfo>(queue, INFO_KEY, (info) => {
      const before = info ?? { origin: newId() };
      const after = { ...before, ...change(info) };
      return JSON.stringify(after) === JSON.stringify(before) ? undefined : { value: after, ...(isBlank(after) && { ttlMs: BLANK_MS }) };
    });
    this.#states.get(queue)?.set(value);
  }

  close(): void {
    for (const state of this.#states.values()) state.stop();
  }
}
