import { Condition } from '../async/time.js';
import { WaitGroup } from '../async/wait-group.js';
import { asNoticesError, type NoticesError, type Outcome, type Traits } from '../pipe/index.js';
import { answerOf, Answers } from './answers.js';
import { Backlog, type Entry } from './backlog.js';
import type { BatchStrategy } from './batch-strategy.js';
import type { ConnectionManager } from './connection-manager.js';
import { InFlightBatch, InFlightBatches, splitByQueue, type Part } from './in-flight-batch.js';
import type { Latch } from './latch.js';
import type { Answer, ResultSink } from './reporting-promise.js';
import { Watchdog } from './watchdog.js';

// A batch this large already hides the round trip, and a larger one would hold the broker up.
const BATCH_BYTES = 1 << 20;
// An item this large takes longer to encode than to send by itself.
const LARGE_ITEM_BYTES = BATCH_BYTES / 4;
// Where requests cost money, an item that nobody awaits waits this long for others to share one.
const LINGER_MS = 250;
// A batch with no answer after this many watchdog ticks has stalled. That is 250 to 500 ms, far longer than a healthy broker takes.
const STALL_TICKS = 2;

/** Gathers items into batches, repeats a batch while the broker is unavailable, and fails items after `sendTimeoutMs`. */
export class Batcher<T> {
  /** How many items were ever added. */
  added = 0;
  /** Items that an immediate pipe has applied, and not yet answered. `flushed` does not wait for those. */
  readonly applied = new WaitGroup();

  readonly #broker: ConnectionManager;
  readonly #strategy: BatchStrategy<T>;
  readonly #namesOf: (item: T) => readonly string[];
  readonly #backlog: Backlog<T>;
  readonly #answers: Answers<T>;
  readonly #watchdog: Watchdog;
  /** Notified when items get their answers, stall or are set aside. */
  readonly #changed = new Condition();
  readonly #watchedLatches = new WeakSet<Latch>();
  readonly #inFlight = new InFlightBatches<T>();
  #traits: Traits | undefined;
  #headStart = Infinity;
  #serial = 0;
  #scheduled = false;
  /** Items before this position must not linger. */
  #urgent = 0;
  #stopLingering: (() => void) | undefined;
  #seenProgressAt = 0;

  constructor(broker: ConnectionManager, strategy: BatchStrategy<T>) {
    this.#broker = broker;
    this.#strategy = strategy;
    this.#namesOf = (item) => strategy.namesOf?.(item) ?? [];
    this.#backlog = new Backlog(this.#namesOf);
    this.#answers = new Answers(broker, strategy);
    this.#watchdog = new Watchdog(broker.clock, broker.timeoutMs, () => this.#onTick());
  }

  /** The size of the items that have no answer yet. */
  get bytes(): number {
    return this.#answers.bytes;
  }

  /** How many items were given up because the broker was away or refused the connection, or by `abandon`. */
  get givenUp(): number {
    return this.#answers.givenUp;
  }

  /** Every item before this position has its answer. */
  get done(): number {
    return this.#firstOpen(undefined);
  }

  get hasUnanswered(): boolean {
    return this.applied.count > 0 || this.done < this.added;
  }

  /** How many items have not left yet. */
  get unsent(): number {
    return this.#backlog.length;
  }

  /** Whether some items are stuck, and this one would not have to wait behind them. */
  wouldPassStuckItems(item: T): boolean {
    const { stalled } = this.#inFlight;
    if (stalled.length === 0 && !this.#backlog.hasLines) return false;
    return !this.#backlog.hasLineFor(item) && !stalled.some((batch) => batch.sharesNameWith({ item }));
  }

  add(item: T, bytes: number, sink: ResultSink<Answer>, latch?: Latch, urgent = true): void {
    const position = this.added++;
    if (!latch && this.#broker.local?.immediate && !this.#backlog.holdsUp(item)) return this.#sendNow(item, sink);
    this.#answers.bytes += bytes;
    this.#backlog.push({ item, position, bytes, tick: this.#watchdog.tick, latch, sink, mayBeStored: false, names: undefined });
    if (urgent) this.#urgent = this.added;
    this.#schedule();
    // A burst starts to leave before it ends. Each of its batches is twice the last, so a long burst still takes few requests.
    const large = bytes >= LARGE_ITEM_BYTES && this.#headStart < Infinity;
    const headStart = large || this.#backlog.length === this.#headStart * (1 << this.#inFlight.all.length);
    if (headStart && !this.#strategy.sendsAlone?.(item, this.#traits!)) this.#dispatch();
  }

  /** Resolves when the items so far have their answers. Given `matters`, it passes over those that wait under other names. */
  flushed(matters?: (name: string) => boolean): Promise<void> | undefined {
    const mark = this.added;
    if (this.#firstOpen(matters) === mark) return undefined;
    this.#urgent = mark;
    this.#schedule();
    return (async (): Promise<void> => {
      while (this.#firstOpen(matters) < mark) await this.#changed.next();
    })();
  }

  unanswered(): T[] {
    const entries = [...this.#inFlight.all.flatMap((batch) => batch.entries), ...this.#backlog.entries()];
    return entries.filter((entry) => entry.sink).map((entry) => entry.item);
  }

  /** Fails all that is left, and stops the timers. */
  abandon(error: NoticesError): void {
    this.#giveUp(() => true, error);
    this.#watchdog.stop();
    this.#stopLingering?.();
  }

  #firstOpen(matters: ((name: string) => boolean) | undefined): number {
    return Math.min(this.added, this.#backlog.firstPosition(matters), this.#inFlight.firstPosition(matters));
  }

  #sendNow(item: T, sink: ResultSink<Answer>): void {
    const strategy = this.#strategy;
    const fail = (thrown: unknown): void => {
      const error = asNoticesError(thrown);
      sink.fail(strategy.explain?.(error, error.mayBeStored === true) ?? error);
    };
    const refusal = strategy.refusal?.(item, this.#broker.traits!);
    if (refusal) return fail(refusal);
    const answered = strategy.transmit([item], { serial: ++this.#serial, ended: false }).then(([outcome]) => {
      if (outcome && 'error' in outcome) fail(outcome.error);
      else sink.succeed(outcome ? answerOf(outcome) : strategy.result?.(item));
      strategy.ended?.();
    }, fail);
    this.applied.track(answered);
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    void this.#broker.loaded.then(this.#runScheduled);
  }

  readonly #runScheduled = (): void => {
    this.#scheduled = false;
    this.#dispatch();
  };

  readonly #reconsider = (): void => {
    this.#backlog.reconsider();
    if (this.#backlog.length > 0) this.#schedule();
    this.#changed.notify();
  };

  #dispatch(): void {
    const { traits: given, refusal, local } = this.#broker;
    if (!given || refusal?.code === 'CLOSED') return this.abandon(refusal!);
    if (!this.#traits) {
      this.#traits = { ...given, ...this.#strategy.limits?.(given) };
      this.#headStart = this.#strategy.limits?.(given)?.headStart ?? Infinity;
    }
    const traits = this.#traits;
    if (!local && this.#backlog.length > 0) this.#watchdog.start(true);
    while (this.#backlog.length > 0 && this.#inFlight.hasRoom(traits.overlap, this.#strategy.ordered) && !this.#lingers(traits)) {
      if (!this.#sendBatch(traits)) return this.#changed.notify();
    }
  }

  #lingers({ metered, batchSize }: Traits): boolean {
    if (!metered || this.#backlog.length >= batchSize) return false;
    if (this.#backlog.firstPosition() < this.#urgent) return this.#strategy.ordered && this.#inFlight.moving > 0;
    this.#stopLingering ??= this.#broker.clock.after(LINGER_MS, () => {
      this.#stopLingering = undefined;
      this.#urgent = this.added;
      this.#schedule();
    });
    return true;
  }

  /** Whether to set an entry aside. */
  readonly #mustWait = (entry: Entry<T>): boolean => {
    const { latch } = entry;
    if (!latch || latch.open)
      return this.#inFlight.stalled.length > 0 && this.#inFlight.stalled.some((batch) => batch.sharesNameWith(entry));
    if (!this.#watchedLatches.has(latch)) void latch.opened.then(this.#reconsider);
    this.#watchedLatches.add(latch);
    // Left in place, it holds up all that is behind it. A latch may ask for that, but only until it has stalled.
    if (!latch.holdsAll || this.#watchdog.tick - entry.tick >= STALL_TICKS) return true;
    this.#watchdog.start(false);
    return false;
  };

  /** Returns whether there was anything to send. */
  #sendBatch(traits: Traits): boolean {
    const entries: Entry<T>[] = [];
    let alone = false;
    for (let bytes = 0, entry; bytes < BATCH_BYTES && entries.length < traits.batchSize && (entry = this.#backlog.next(this.#mustWait));) {
      const { latch, item } = entry;
      if (latch && !latch.open) break;
      if (traits.overlap > 1 && this.#strategy.sendsAlone?.(item, traits)) {
        if (this.#inFlight.moving > 0) break;
        alone = true;
      }
      this.#backlog.remove(entry);
      const refusal = latch?.error ?? this.#strategy.refusal?.(item, traits);
      if (refusal) {
        this.#answers.fail(entry, refusal);
      } else {
        entries.push(entry);
        bytes += entry.bytes;
      }
    }
    if (entries.length === 0) return false;
    this.#stopLingering?.();
    this.#stopLingering = undefined;
    const batch = new InFlightBatch(entries[0]!.position, alone, this.#watchdog.tick, this.#namesOf);
    this.#inFlight.all.push(batch);
    const { queueOf } = this.#strategy;
    const groups = queueOf ? splitByQueue(entries, queueOf) : [entries];
    for (const group of groups) batch.parts.add({ entries: group, serial: ++this.#serial, pending: false, ended: false });
    for (const part of batch.parts) void this.#transmit(batch, part, this.#strategy.ordered || traits.overlap === 1);
    return true;
  }

  async #transmit(batch: InFlightBatch<T>, part: Part<T>, inOrder: boolean): Promise<void> {
    for (let tries = 0; !part.ended; tries++) {
      const { entries } = part;
      const items = entries.map((entry) => entry.item);
      let outcomes: readonly Outcome[];
      part.pending = true;
      try {
        outcomes = await this.#strategy.transmit(items, part);
      } catch (thrown) {
        const error = asNoticesError(thrown);
        outcomes = entries.map((_, index) => ({ index, error }));
      }
      part.pending = false;
      batch.keep(part, this.#answers.give(entries, outcomes));
      if (part.entries.length < entries.length) this.#watchdog.progress();
      if (outcomes.length < entries.length) this.#broker.progressAt = this.#broker.clock.monotonicMs();
      if (part.ended) break;
      batch.repeating = true;
      // If it fails twice while the broker is connected, the fault lies with this batch's queues, so let others pass.
      if (tries > 0) this.#stall(batch);
      this.#schedule();
      await this.#broker.pause(tries);
      // An earlier batch may have failed too. If this one were repeated first, it would overtake it.
      while (inOrder && this.#inFlight.isBehindAnother(batch, part)) await this.#changed.next();
    }
    if (batch.parts.size === 0 || batch.stalled) this.#removeEnded();
  }

  #stall(batch: InFlightBatch<T>): void {
    if (batch.stalled || !this.#strategy.namesOf || this.#broker.status.state !== 'connected') return;
    batch.stalled = true;
    this.#inFlight.stalled.push(batch);
    this.#reconsider();
  }

  #removeEnded(): void {
    if (this.#inFlight.stalled.length > 0) this.#backlog.reconsider();
    this.#inFlight.removeEnded();
    if (this.#backlog.length > 0) this.#schedule();
    this.#changed.notify();
    this.#strategy.ended?.();
  }

  #giveUp(due: (entry: Entry<T>) => boolean, error: NoticesError): void {
    const unsent = this.#backlog.removeWhile(due);
    for (const batch of this.#inFlight.all) {
      for (const part of batch.parts) {
        for (const entry of part.entries.filter(due)) this.#answers.giveUp(entry, error, part.pending);
        batch.keep(
          part,
          part.entries.filter((entry) => entry.sink),
        );
      }
    }
    for (const entry of unsent) this.#answers.giveUp(entry, error);
    this.#removeEnded();
  }

  /** Returns whether anything is left to watch. */
  #onTick(): boolean {
    const [watchdog, broker] = [this.#watchdog, this.#broker];
    if (this.#backlog.length > 0) this.#schedule();
    if (broker.local) return false;
    for (const batch of this.#inFlight.all) {
      batch.waitedTicks = broker.status.state === 'connected' ? batch.waitedTicks + 1 : 0;
      if (batch.waitedTicks >= STALL_TICKS) this.#stall(batch);
    }
    // With nothing in flight, the items are waiting for another call, such as a bind. While that gets answers, they do not time out.
    if (this.#inFlight.all.length === 0 && this.#seenProgressAt !== broker.progressAt) watchdog.progress();
    this.#seenProgressAt = broker.progressAt;
    // One queue can be stuck while sends to others succeed. Their progress must not put off its timeout for ever.
    const stuck = new Set(this.#inFlight.stalled.filter((batch) => watchdog.older(batch.tick)).flatMap((batch) => [...batch.names]));
    const due = ({ tick, item }: Entry<T>): boolean =>
      watchdog.overdue(tick) || (stuck.size > 0 && watchdog.older(tick) && this.#namesOf(item).some((name) => stuck.has(name)));
    if (stuck.size > 0 || watchdog.overdue(0)) this.#giveUp(due, broker.timedOut(this.#answers.lastError));
    return this.done < this.added;
  }
}
