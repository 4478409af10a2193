import type { QueueLimits } from '../api/features.js';
import { retry } from '../async/retry.js';
import { asNoticesError, type NoticesError } from '../pipe/index.js';
import type { Report } from '../runtime/reporting-promise.js';
import type { Change } from './draft.js';
import type { Store } from './store.js';

/** What the store holds about a queue as a whole. It exists only for a queue that uses one of these. */
export interface QueueInfo {
  /** Made with the entry. Another one means that the store has lost its data since. */
  origin: string;
  /** Rises with each change. A lower one means that the store has gone back to older data. */
  revision?: number | undefined;
  /** The `origin` that it had before an instance put it back. */
  restoredFrom?: string | undefined;
  limits?: QueueLimits | undefined;
  /** `true` until it is resumed, or a time by the store's clock. */
  pausedUntil?: number | true | undefined;
  hasSchedules?: true | undefined;
  /** Some key has had a rate of its own. */
  hasKeyRates?: true | undefined;
  /** New after each pause or flush of a key. Workers then hand back what they have read ahead. */
  handBack?: string | undefined;
}

export const INFO_KEY = 'queue:info';
// An entry with nothing left in it stays for a day, so that an instance that was cut off does not take the removal for a loss.
const BLANK_MS = 86_400_000;

const isBlank = ({ limits, pausedUntil, hasSchedules, hasKeyRates }: QueueInfo): boolean =>
  !(limits || pausedUntil || hasSchedules || hasKeyRates);

const needsGuard = (info: QueueInfo | undefined): boolean => info?.limits !== undefined || info?.pausedUntil === true;

export const revisionOf = (info: QueueInfo | undefined): number => info?.revision ?? 0;

/** Whether the store has lost data since it held `known`. */
const wasLost = (known: QueueInfo, found: QueueInfo | undefined): boolean =>
  !isBlank(known) && (found?.origin !== known.origin || revisionOf(found) < revisionOf(known));

/** Puts `known` back, unless another instance has. What was set since a complete loss stands. */
function restore(known: QueueInfo, found: QueueInfo | undefined, origin: string): Change<QueueInfo> | undefined {
  if (found?.restoredFrom === known.origin) return undefined;
  const isOlder = found?.origin === known.origin || found?.origin === known.restoredFrom;
  const revision = Math.max(revisionOf(known), revisionOf(found)) + 1;
  return { value: { ...known, origin, ...(!isOlder && found), revision, restoredFrom: known.origin } };
}

/** Returns the fields to replace. */
type InfoChange = (info: QueueInfo | undefined) => Partial<QueueInfo>;

/** Has this instance's workers hand back what they have read ahead from the queue. */
type HandBack = (queue: string) => void;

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
  readonly #handBack: HandBack;
  readonly #stopped = new AbortController();
  #reading: Promise<void> | undefined;
  #again = false;

  constructor(store: Store, queue: string, report: Report, handBack: HandBack) {
    this.#store = store;
    this.#queue = queue;
    this.#report = report;
    this.#handBack = handBack;
    void store.broker.loaded.then(() => this.#start());
  }

  /** Resolves after a read that began no earlier than this call, or once it is stopped. */
  refresh(): Promise<void> {
    this.#again = true;
    return (this.#reading ??= this.#readWhileNeeded());
  }

  /** For a change that this instance made, which must hold here at once. */
  set(info: QueueInfo | undefined): void {
    // A read may have overtaken it, or the store lost data before it. The next read settles both.
    if (!this.info || !wasLost(this.info, info)) this.#show(info);
    void this.refresh();
  }

  stop(): void {
    this.#stopped.abort();
  }

  #start(): void {
    if (this.#stopped.signal.aborted) return;
    if (this.#store.exists === false) return this.#show(undefined);
    this.#store.watch(this.#queue, 'queue', this.#stopped.signal, () => void this.refresh());
    // The watch may need a connection of its own, which the first messages need not wait for.
    void this.refresh();
  }

  #show(info: QueueInfo | undefined): void {
    // Workers take nothing before it is loaded.
    if (this.loaded && info?.handBack && info.handBack !== this.info?.handBack) this.#handBack(this.#queue);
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
      await retry(this.#store.broker.clock, () => this.#read(), { when, signal, wake: this.#store.broker.changed }).catch(() => {});
    } while (this.#again && !signal.aborted);
    this.#reading = undefined;
  }

  async #read(): Promise<void> {
    const before = this.info;
    let entry = await this.#store.get<QueueInfo>(this.#queue, INFO_KEY);
    if (this.info !== before) return;
    // A store in this process is emptied only on purpose.
    if (before && wasLost(before, entry.value) && !this.#store.broker.local) {
      entry = await this.#store.update<QueueInfo>(
        this.#queue,
        INFO_KEY,
        (found) => restore(before, found, this.#store.broker.clock.newId()),
        entry,
      );
      this.losses++;
    }
    this.#show(entry.value);
  }
}

/** The states that this instance follows, each shared by all its users. */
export class QueueStates {
  readonly #store: Store;
  readonly report: Report;
  readonly #handBack: HandBack;
  readonly #states = new Map<string, QueueState>();
  /** The queues that this instance limited or paused. It follows them, to put that back if the store loses it. */
  readonly #guarded = new Set<string>();
  /** For each queue, the changes that wait for the write under way. They share the next, or thousands would contend for one entry. */
  readonly #changes = new Map<string, { changes: InfoChange[]; written: Promise<void> }>();

  constructor(store: Store, report: Report, handBack: HandBack) {
    this.#store = store;
    this.report = report;
    this.#handBack = handBack;
  }

  /** Calls `changed` whenever the state may have changed, until `release` is called. */
  follow(queue: string, changed: () => void): { state: QueueState; release: () => void } {
    const state = this.#states.get(queue) ?? new QueueState(this.#store, queue, this.report, this.#handBack);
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

  async read(queue: string): Promise<QueueInfo | undefined> {
    return (await this.#store.get<QueueInfo>(queue, INFO_KEY)).value;
  }

  /** If the fields are as they were, nothing is written. */
  change(queue: string, change: InfoChange): Promise<void> {
    const latest = this.#changes.get(queue);
    if (latest?.changes.length) return (latest.changes.push(change), latest.written);
    const changes = [change];
    const write = (): Promise<void> => this.#apply(queue, changes.splice(0));
    const next = { changes, written: Promise.resolve(latest?.written).then(write, write) };
    const forget = (): unknown => this.#changes.get(queue) === next && this.#changes.delete(queue);
    this.#changes.set(queue, next);
    next.written.then(forget, forget);
    return next.written;
  }

  close(): void {
    for (const state of this.#states.values()) state.stop();
  }

  async #apply(queue: string, changes: InfoChange[]): Promise<void> {
    const { value } = await this.#store.update<QueueInfo>(queue, INFO_KEY, (found) => {
      const before = found ?? { origin: this.#store.broker.clock.newId() };
      const after = { ...before };
      for (const change of changes) Object.assign(after, change(after));
      if (JSON.stringify(after) === JSON.stringify(before)) return undefined;
      after.revision = revisionOf(before) + 1;
      const { pausedUntil } = after;
      if (pausedUntil === true || !isBlank({ ...after, pausedUntil: undefined })) return { value: after };
      return { value: after, ttlMs: BLANK_MS + Math.max(0, (pausedUntil ?? 0) - this.#store.clock.now()) };
    });
    if (needsGuard(value) && !this.#store.broker.local) this.#guard(queue);
    this.#states.get(queue)?.set(value);
  }

  #guard(queue: string): void {
    if (this.#guarded.has(queue)) return;
    this.#guarded.add(queue);
    const { state, release } = this.follow(queue, () => {
      if (!state.loaded || needsGuard(state.info)) return;
      this.#guarded.delete(queue);
      release();
    });
  }
}
