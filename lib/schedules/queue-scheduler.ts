import TinyQueue from 'tinyqueue';
import { asNoticesError, NoticesError, show } from '../pipe/index.js';
import type { Known } from '../store/draft.js';
import type { QueueState } from '../store/queue-state.js';
import { scheduleKey, type ScheduleEntry } from './definition.js';
import { updateSchedule } from './due-index.js';
import { isQueueEmpty } from './empty-queue.js';
import { sendTicks, type Followed, type SchedulerParts } from './tick-sender.js';

// After a failure, as in an outage.
const RETRY_MS = 1000;
// An instance that has just started leaves overdue ticks for a moment, so that one that was there can fire them as on time.
const SETTLE_MS = 100;
// A long timer is checked against the store this often: the machine may have slept, or the store been emptied.
const LONGEST_SLEEP_MS = 60_000;

interface Due {
  id: string;
  at: number;
}

interface Timed extends Followed {
  due: Due | undefined;
  /** The queue's `losses` when the store last had it. */
  losses: number;
}

const earliestFirst = (all: Due[]): TinyQueue<Due> => new TinyQueue(all, (a, b) => a.at - b.at);

/** Follows the schedules of one queue, and fires each when it is due. Any number of instances may do so at once. */
export class QueueScheduler {
  readonly #parts: SchedulerParts;
  readonly #queue: string;
  readonly #state: QueueState;
  readonly #release: () => void;
  readonly #stopped = new AbortController();
  readonly #entries = new Map<string, Timed>();
  readonly #firing = new Set<string>();
  /** Schedules that are due together share one look at the queue. */
  #emptyCheck: Promise<boolean> | undefined;
  /** It also holds times that have been replaced, which `#next` drops. */
  #due = earliestFirst([]);
  #timer: { at: number; cancel: () => void } | undefined;
  #watching = false;
  #losses: number;
  #reloading = false;
  #reloadAgain = false;
  #lastFailure: string | undefined;

  constructor(parts: SchedulerParts, queue: string) {
    this.#parts = parts;
    this.#queue = queue;
    ({ state: this.#state, release: this.#release } = parts.states.follow(queue, () => this.#followState()));
    this.#losses = this.#state.losses;
    this.#followState();
  }

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  stop(): void {
    this.#stopped.abort();
    this.#timer?.cancel();
    this.#release();
  }

  /** Takes note of an entry that was just read or written. If this instance `created` its next time, no tick can have been missed. */
  note(id: string, { value, version }: Known<ScheduleEntry>, created = false): void {
    const before = this.#entries.get(id);
    if (!value) {
      this.#entries.delete(id);
      return this.#arm();
    }
    const now = this.#parts.store.clock.now();
    const { nextAt, claimedUntil = 0 } = value;
    const watchedSince = Math.min(before?.watchedSince ?? now, (created && nextAt) || now);
    const entry: Timed = { value, version, watchedSince, losses: this.#state.losses, due: undefined };
    this.#entries.set(id, entry);
    if (before?.due && before.version === version) entry.due = before.due;
    else if (nextAt === undefined) this.#arm();
    else this.#setDue(id, Math.max(nextAt, claimedUntil, nextAt < watchedSince ? watchedSince + SETTLE_MS : 0));
  }

  #setDue(id: string, at: number): void {
    const entry = this.#entries.get(id);
    if (!entry) return;
    this.#due.push((entry.due = { id, at }));
    this.#arm();
  }

  #followState(): void {
    if (this.#losses !== this.#state.losses) void this.#reload();
    this.#losses = this.#state.losses;
    if (this.#watching || !this.#state.info?.hasSchedules) return;
    this.#watching = true;
    this.#parts.store.watch(this.#queue, 'schedule', this.#stopped.signal, (ids) => {
      if (ids) this.#read(ids).catch(() => this.#reload());
      else void this.#reload();
    });
  }

  async #reload(): Promise<void> {
    const { store } = this.#parts;
    const { signal } = this.#stopped;
    this.#reloadAgain = true;
    if (this.#reloading) return;
    this.#reloading = true;
    while (this.#reloadAgain && !signal.aborted) {
      this.#reloadAgain = false;
      try {
        const ids = new Set(this.#entries.keys());
        for await (const page of store.list(this.#queue, 'schedule')) for (const id of page) ids.add(id);
        await this.#read([...ids]);
      } catch (thrown) {
        this.#report(thrown, `The schedules of ${show(this.#queue)} cannot be read`);
        await store.broker.pause(Infinity, signal);
        this.#reloadAgain = true;
      }
    }
    this.#reloading = false;
  }

  async #read(ids: readonly string[]): Promise<void> {
    await Promise.all(ids.map(async (id) => this.#seen(id, await this.#parts.store.get(this.#queue, scheduleKey(id)))));
  }

  /** A schedule that is gone was removed on purpose, unless the store has lost data. Then it is put back. */
  async #seen(id: string, entry: Known<ScheduleEntry>): Promise<void> {
    const { store } = this.#parts;
    const key = scheduleKey(id);
    if (entry.value || !this.#entries.has(id)) return this.note(id, entry);
    await this.#state.refresh();
    const before = this.#entries.get(id);
    if (!before || this.#stopped.signal.aborted) return;
    const lost = before.losses !== this.#state.losses;
    const named = lost && (await store.update<string>('', key, (queue) => (queue === undefined ? { value: this.#queue } : undefined)));
    const restores = named && named.value === this.#queue;
    this.note(id, await updateSchedule(store, this.#queue, id, (found) => (restores && !found ? { value: before.value } : undefined)));
  }

  /** The earliest time that still stands. */
  #next(): Due | undefined {
    if (this.#due.length > 2 * this.#entries.size + 100)
      this.#due = earliestFirst([...this.#entries.values()].flatMap(({ due }) => due ?? []));
    while (this.#due.length > 0 && this.#entries.get(this.#due.peek()!.id)?.due !== this.#due.peek()) this.#due.pop();
    return this.#due.peek();
  }

  #arm(force = false): void {
    const at = this.#next()?.at;
    if ((at === this.#timer?.at && !force) || this.#stopped.signal.aborted) return;
    this.#timer?.cancel();
    this.#timer = undefined;
    if (at === undefined) return;
    const { clock } = this.#parts.runtime;
    const ms = Math.max(0, at - this.#parts.store.clock.now());
    this.#timer = {
      at,
      cancel:
        ms > LONGEST_SLEEP_MS && !clock.poll ? clock.after(LONGEST_SLEEP_MS, () => this.#check()) : clock.after(ms, () => this.#fireDue()),
    };
  }

  /** The reply also sets our copy of the store's clock. */
  #check(): void {
    this.#arm(true);
    this.#read([this.#next()!.id]).then(
      () => this.#arm(true),
      () => {},
    );
  }

  #fireDue(): void {
    const { store } = this.#parts;
    for (let due = this.#next(); due && due.at <= store.clock.now(); due = this.#next()) {
      this.#entries.get(due.id)!.due = undefined;
      if (!this.#firing.has(due.id)) store.pending.track(this.#fire(due.id));
    }
    this.#arm(true);
  }

  async #fire(id: string): Promise<void> {
    const known = this.#entries.get(id)!;
    this.#firing.add(id);
    try {
      const checkEmpty = (): Promise<boolean> => (this.#emptyCheck ??= this.#checkEmpty());
      const entry = await sendTicks(this.#parts, this.#queue, id, known, checkEmpty).finally(() => this.#firing.delete(id));
      this.#lastFailure = undefined;
      // If the watch has brought yet another version meanwhile, only a new read can tell which is the latest.
      const heard = this.#entries.get(id)?.version;
      await (heard === known.version || heard === entry.version ? this.#seen(id, entry) : this.#read([id]));
    } catch (thrown) {
      this.#report(thrown, `Schedule ${show(id)} cannot fire, and is trying again`);
      this.#setDue(id, this.#parts.store.clock.now() + RETRY_MS);
    }
  }

  #report(thrown: unknown, what: string): void {
    const { code, message } = asNoticesError(thrown);
    if (message !== this.#lastFailure && !this.#stopped.signal.aborted)
      this.#parts.runtime.events.report(new NoticesError(code, `${what}: ${message}`, { cause: thrown }));
    this.#lastFailure = message;
  }

  /** It begins after all who share it have asked, since an earlier look could miss a tick. */
  async #checkEmpty(): Promise<boolean> {
    await Promise.resolve();
    this.#emptyCheck = undefined;
    return isQueueEmpty(this.#parts.runtime.broker, this.#queue);
  }
}
