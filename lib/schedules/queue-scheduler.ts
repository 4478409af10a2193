import TinyQueue from 'tinyqueue';
import { after, asNoticesError, NoticesError, show, type Outgoing } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import type { QueueState, QueueStates } from '../store/queue-state.js';
import type { Change, Known, Store } from '../store/store.js';
import { scheduleKey, type ScheduleEntry } from './definition.js';
import { dueTicks, messageFor } from './ticks.js';
import { tickAfter } from './timetable.js';

// After a failure, as in an outage.
const RETRY_MS = 1000;
// An instance that has just started leaves overdue ticks for a moment, so that one that was there can fire them as on time.
const SETTLE_MS = 100;
// With a separate store: how long others wait for an instance that began to send a tick, and may have died.
const CLAIM_MS = 3000;
// A long timer is checked against the store's clock this often, since the machine may have slept.
const LONGEST_SLEEP_MS = 60_000;

export interface SchedulerParts {
  runtime: Runtime;
  store: Store;
  states: QueueStates;
  /** Sends a message as it is, with no middleware. */
  send: (message: Outgoing) => Promise<unknown>;
}

interface Due {
  id: string;
  at: number;
}

/** Fires the schedules of one queue. Any number of instances may do so at once: a tick belongs to the one whose write is first. */
export class QueueScheduler {
  readonly #parts: SchedulerParts;
  readonly #queue: string;
  readonly #state: QueueState;
  readonly #release: () => void;
  readonly #stopped = new AbortController();
  readonly #entries = new Map<string, Known<ScheduleEntry> & { due?: Due; watchedSince: number; losses: number }>();
  readonly #firing = new Set<string>();
  #due = new TinyQueue<Due>([], (a, b) => a.at - b.at);
  #timer: { at: number; cancel: () => void } | undefined;
  #watching = false;
  #reloading: 'no' | 'yes' | 'again' = 'no';
  #lastFailure: string | undefined;

  constructor(parts: SchedulerParts, queue: string) {
    this.#parts = parts;
    this.#queue = queue;
    ({ state: this.#state, release: this.#release } = parts.states.follow(queue, () => this.#watch()));
    this.#watch();
  }

  stop(): void {
    this.#stopped.abort();
    this.#timer?.cancel();
    this.#release();
  }

  /** Takes note of an entry that was just read or written. */
  note(id: string, entry: Known<ScheduleEntry>, notBefore = 0): void {
    if (!entry.value) {
      this.#entries.delete(id);
      return this.#arm();
    }
    const now = this.#parts.store.clock.now();
    const before = this.#entries.get(id);
    const { nextAt, claimedUntil = 0 } = entry.value;
    const at = nextAt === undefined ? undefined : Math.max(nextAt, claimedUntil, notBefore, !before && nextAt < now ? now + SETTLE_MS : 0);
    const due = at === undefined ? undefined : before?.due && before.version === entry.version && !notBefore ? before.due : { id, at };
    this.#entries.set(id, { ...entry, ...(due && { due }), watchedSince: before?.watchedSince ?? now, losses: this.#state.losses });
    if (due && due !== before?.due) this.#due.push(due);
    this.#arm();
  }

  #watch(): void {
    if (this.#watching || !this.#state.info?.hasSchedules) return;
    this.#watching = true;
    this.#parts.store.watch(this.#queue, 'schedule', this.#stopped.signal, (ids) => {
      if (ids) this.#read(ids).catch(() => this.#reload());
      else void this.#reload();
    });
  }

  async #reload(): Promise<void> {
    if (this.#reloading !== 'no') return void (this.#reloading = 'again');
    do {
      this.#reloading = 'yes';
      try {
        const ids = new Set(this.#entries.keys());
        for await (const page of this.#parts.store.list(this.#queue, 'schedule')) for (const id of page) ids.add(id);
        await this.#read([...ids]);
      } catch (thrown) {
        this.#report(thrown, `The schedules of ${show(this.#queue)} cannot be read`);
        await this.#parts.store.broker.pause(Infinity, this.#stopped.signal);
        this.#reloading = 'again';
      }
    } while (this.#reloading !== 'yes' && !this.#stopped.signal.aborted);
    this.#reloading = 'no';
  }

  async #read(ids: readonly string[]): Promise<void> {
    await Promise.all(ids.map(async (id) => this.#seen(id, await this.#parts.store.get(this.#queue, scheduleKey(id)))));
  }

  /** A schedule that is gone was removed on purpose, unless the store has lost its data. Then it is put back. */
  async #seen(id: string, entry: Known<ScheduleEntry>): Promise<void> {
    const { store } = this.#parts;
    const before = this.#entries.get(id);
    if (entry.value || !before) return this.note(id, entry);
    await this.#state.refresh();
    if (this.#state.losses === before.losses) return this.note(id, await store.get(this.#queue, scheduleKey(id)));
    await store.update('', scheduleKey(id), (queue) => (queue === undefined ? { value: this.#queue } : undefined));
    this.note(id, await store.update<ScheduleEntry>(this.#queue, scheduleKey(id), (now) => (now ? undefined : { value: before.value })));
  }

  /** The earliest time that still stands. */
  #next(): Due | undefined {
    if (this.#due.length > 2 * this.#entries.size + 100)
      this.#due = new TinyQueue(
        [...this.#entries.values()].flatMap(({ due }) => due ?? []),
        (a, b) => a.at - b.at,
      );
    while (this.#due.length > 0 && this.#entries.get(this.#due.peek()!.id)?.due !== this.#due.peek()) this.#due.pop();
    return this.#due.peek();
  }

  #arm(): void {
    const at = this.#next()?.at;
    if (at === this.#timer?.at || this.#stopped.signal.aborted) return;
    this.#timer?.cancel();
    const ms = at === undefined ? 0 : at - this.#parts.store.clock.now();
    this.#timer = at === undefined ? undefined : { at, cancel: after(Math.min(Math.max(ms, 0), LONGEST_SLEEP_MS), () => this.#wake(ms)) };
  }

  #wake(sleptMs: number): void {
    const { store } = this.#parts;
    this.#timer = undefined;
    for (let due; (due = this.#next()) && due.at <= store.clock.now();) {
      delete this.#entries.get(due.id)!.due;
      if (!this.#firing.has(due.id)) store.pending.track(this.#fire(due.id));
    }
    this.#arm();
    const next = this.#next();
    if (next && sleptMs > LONGEST_SLEEP_MS)
      this.#read([next.id]).then(
        () => this.#rearm(),
        () => {},
      );
  }

  #rearm(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
    this.#arm();
  }

  async #fire(id: string): Promise<void> {
    const { store } = this.#parts;
    const known = this.#entries.get(id)!;
    this.#firing.add(id);
    try {
      const entry = store.holdsQueues ? await this.#advance(id, known) : await this.#claimAndSend(id, known);
      this.#firing.delete(id);
      this.#lastFailure = undefined;
      await this.#seen(id, entry);
    } catch (thrown) {
      this.#firing.delete(id);
      this.#report(thrown, `Schedule ${show(id)} cannot fire, and is trying again`);
      const latest = this.#entries.get(id);
      if (latest) this.note(id, latest, store.clock.now() + RETRY_MS);
    }
  }

  /** Moves the schedule on to its next tick, and stores the due ones, in one write. */
  async #advance(id: string, known: Known<ScheduleEntry> & { watchedSince: number }): Promise<Known<ScheduleEntry>> {
    const drained = await this.#isDrained(known.value);
    const change = (entry: ScheduleEntry | undefined): Change<ScheduleEntry> | undefined =>
      this.#plan(id, entry, known.watchedSince, drained);
    return this.#parts.store.update(this.#queue, scheduleKey(id), change, known);
  }

  /** A separate store cannot do both at once. Sending comes first, so a crash repeats a tick instead of losing it. */
  async #claimAndSend(id: string, known: Known<ScheduleEntry> & { watchedSince: number }): Promise<Known<ScheduleEntry>> {
    const { store, send } = this.#parts;
    const drained = await this.#isDrained(known.value);
    let planned = undefined as Change<ScheduleEntry> | undefined;
    const claim = (entry: ScheduleEntry | undefined): Change<ScheduleEntry> | undefined => {
      const now = store.clock.now();
      planned = (entry?.claimedUntil ?? 0) > now ? undefined : this.#plan(id, entry, known.watchedSince, drained);
      return planned && { value: { ...entry!, claimedUntil: now + CLAIM_MS } };
    };
    const claimed = await store.update(this.#queue, scheduleKey(id), claim, known);
    if (!planned) return claimed;
    const { value: next, send: messages = [] } = planned;
    const { definition, nextAt } = claimed.value!;
    await Promise.all(messages.map(send));
    const advance = (entry: ScheduleEntry | undefined): Change<ScheduleEntry> | undefined => {
      if (!entry || entry.nextAt !== nextAt || JSON.stringify(entry.definition) !== JSON.stringify(definition)) return undefined;
      // A quick worker may have ended the tick already.
      return { value: { ...next!, finishedAt: entry.finishedAt } };
    };
    return store.update(this.#queue, scheduleKey(id), advance, claimed);
  }

  #plan(
    id: string,
    entry: ScheduleEntry | undefined,
    watchedSince: number,
    drained: number | undefined,
  ): Change<ScheduleEntry> | undefined {
    const { store, runtime } = this.#parts;
    const now = store.clock.now();
    if (entry?.nextAt === undefined || entry.nextAt > now) return undefined;
    const { definition, nextAt, lastAt, finishedAt } = entry;
    let ticks = dueTicks(entry, now, watchedSince);
    if (!definition.overlap) ticks = lastAt === undefined || lastAt <= Math.max(finishedAt ?? 0, drained ?? 0) ? ticks.slice(-1) : [];
    return {
      value: { definition, nextAt: tickAfter(definition, now, nextAt), lastAt: ticks.at(-1) ?? lastAt, finishedAt },
      send: ticks.map((tick) => messageFor(id, this.#queue, definition, tick, runtime.clock.now())),
    };
  }

  /** A tick that was deleted unhandled never reports its end. Resolves with its time if the queue is certainly empty. */
  async #isDrained(entry: ScheduleEntry | undefined): Promise<number | undefined> {
    const { broker } = this.#parts.runtime;
    if (!entry || entry.definition.overlap || (entry.lastAt ?? 0) <= (entry.finishedAt ?? 0)) return undefined;
    // A broker that cannot flush what is delayed or held cannot count it exactly either.
    const stats = await broker.request(async () =>
      broker.traits!.flushesDelayed ? broker.connection!.admin?.stats(this.#queue) : undefined,
    );
    return stats?.waiting === 0 && stats.processing === 0 && stats.delayed === 0 ? entry.lastAt : undefined;
  }

  #report(thrown: unknown, what: string): void {
    const { code, message } = asNoticesError(thrown);
    if (message !== this.#lastFailure && !this.#stopped.signal.aborted)
      this.#parts.runtime.events.report(new NoticesError(code, `${what}: ${message}`, { cause: thrown }));
    this.#lastFailure = message;
  }
}
