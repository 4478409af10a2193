import type { ResultSink } from './reporting-promise.js';
import type { Latch } from './latch.js';
import type { ConnectionManager } from './connection-manager.js';
import { after, asNoticesError, Condition, Deque, monotonicMs, type NoticesError, type Outcome, type Traits } from '../pipe/index.js';
import { Watchdog } from './watchdog.js';

// A batch this large already hides the round trip, and a larger one would hold the broker up.
const BATCH_BYTES = 1 << 20;
// How long an item that nobody awaits may wait for company where requests cost money.
const LINGER_MS = 250;

export interface Cargo<T> {
  transmit(items: T[], serial: number): Promise<readonly Outcome[]>;
  /** Whether a batch that must be repeated holds back those after it. */
  ordered: boolean;
  /** What a sink gets for an item that succeeded. */
  result(item: T): string | undefined;
  /** The last word on a failure, given whether the broker may have acted. */
  explain(error: NoticesError, doubt: boolean): NoticesError;
  /** Refuses an item that this broker cannot take. */
  screen?(item: T, traits: Traits): NoticesError | undefined;
  /** Batch limits in place of the pipe's usual ones. */
  pace?(traits: Traits): Traits['sends'];
  /** A batch with such an item overlaps no other. */
  solitary?(item: T, traits: Traits): boolean;
  /** Called when a batch has ended. */
  landed?(): void;
}

interface Entry<T> {
  readonly item: T;
  readonly position: number;
  readonly bytes: number;
  readonly tick: number;
  readonly latch: Latch | undefined;
  /** Cleared once it has its answer. */
  sink: ResultSink | undefined;
  /** Some try may have reached the broker. */
  doubt: boolean;
}

interface Flight<T> {
  entries: Entry<T>[];
  readonly first: number;
  readonly solitary: boolean;
  airborne: boolean;
  repeating: boolean;
}

/** Gathers items into batches with no timer, repeats what found the broker away, and gives up on time. */
export class Batcher<T> {
  /** The size of the items that have no answer yet. */
  bytes = 0;
  /** How many items were ever added. */
  added = 0;
  /** How many items were given up because the broker was away or refused the connection, or by `abandon`. */
  givenUp = 0;
  /** Notified when a batch ends. */
  readonly landed = new Condition();

  readonly #broker: ConnectionManager;
  readonly #cargo: Cargo<T>;
  readonly #waiting = new Deque<Entry<T>>();
  readonly #watchdog: Watchdog;
  #traits: Traits | undefined;
  #headStart = Infinity;
  #flights: Flight<T>[] = [];
  #serial = 0;
  #scheduled = false;
  /** Items before this position must not linger. */
  #urgent = 0;
  #stopLingering: (() => void) | undefined;
  #awaited: Latch | undefined;
  #lastError: NoticesError | undefined;
  #seenProgressAt = 0;

  constructor(broker: ConnectionManager, cargo: Cargo<T>) {
    this.#broker = broker;
    this.#cargo = cargo;
    this.#watchdog = new Watchdog(broker.timeoutMs, () => this.#expire());
  }

  /** Every item before this position has its answer. */
  get done(): number {
    return this.#flights[0]?.first ?? this.#waiting.at(0)?.position ?? this.added;
  }

  add(item: T, bytes: number, sink: ResultSink, latch?: Latch, urgent = true): void {
    const position = this.added++;
    if (!latch && this.#broker.traits?.immediate && this.#waiting.length === 0) return this.#sendNow(item, sink);
    this.bytes += bytes;
    this.#waiting.push({ item, position, bytes, tick: this.#watchdog.tick, latch, sink, doubt: false });
    if (urgent) this.#urgent = this.added;
    this.#schedule();
    // Each further part is twice the size, so that a long burst still takes few requests.
    if (this.#waiting.length === this.#headStart * (1 << this.#flights.length) && !this.#cargo.solitary?.(item, this.#traits!))
      this.#dispatch();
  }

  flushed(): Promise<void> | undefined {
    const mark = this.added;
    if (this.done === mark) return undefined;
    this.#urgent = mark;
    this.#schedule();
    return (async (): Promise<void> => {
      while (this.done < mark) await this.landed.wait();
    })();
  }

  unanswered(): T[] {
    const entries = [...this.#flights.flatMap((flight) => flight.entries), ...this.#waiting.slice()];
    return entries.filter((entry) => entry.sink).map((entry) => entry.item);
  }

  /** Fails all that is left, and stops the timers. */
  abandon(error: NoticesError): void {
    this.#failWhere(() => true, error);
    this.#watchdog.stop();
    this.#stopLingering?.();
  }

  #sendNow(item: T, sink: ResultSink): void {
    const cargo = this.#cargo;
    const fail = (thrown: unknown): void => {
      const error = asNoticesError(thrown);
      sink.fail(cargo.explain(error, error.mayBeStored === true));
    };
    const refusal = cargo.screen?.(item, this.#broker.traits!);
    if (refusal) return fail(refusal);
    cargo.transmit([item], ++this.#serial).then(([outcome]) => {
      if (outcome && 'error' in outcome) fail(outcome.error);
      else sink.succeed(outcome?.duplicateOf ?? cargo.result(item));
      cargo.landed?.();
    }, fail);
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    void this.#broker.loaded.then(this.#pump);
  }

  readonly #pump = (): void => {
    this.#scheduled = false;
    this.#dispatch();
  };

  #dispatch(): void {
    const { traits: given, refusal } = this.#broker;
    if (!given || refusal?.code === 'CLOSED') return this.abandon(refusal!);
    const traits = this.#traits ?? this.#adopt(given);
    if (!traits.inProcess && this.#waiting.length > 0) this.#watchdog.start();
    while (this.#waiting.length > 0 && this.#hasRoom(traits) && !this.#lingers(traits)) {
      const flight = this.#cut(traits);
      if (!flight) return this.landed.notify();
      this.#flights.push(flight);
      void this.#fly(flight, ++this.#serial, this.#cargo.ordered || traits.overlap === 1);
    }
  }

  #adopt(given: Traits): Traits {
    const pace = this.#cargo.pace?.(given);
    this.#headStart = pace?.headStart ?? Infinity;
    return (this.#traits = { ...given, ...pace });
  }

  #hasRoom({ overlap }: Traits): boolean {
    const flights = this.#flights;
    if (flights.length === 0) return true;
    if (overlap === 1) return false;
    if (!this.#cargo.ordered) return flights.filter((flight) => flight.airborne).length < overlap;
    return flights.length < overlap && !flights.some((flight) => flight.repeating || flight.solitary);
  }

  #lingers({ metered, batchSize }: Traits): boolean {
    if (!metered || this.#waiting.length >= batchSize) return false;
    if (this.#waiting.at(0)!.position < this.#urgent) return this.#cargo.ordered && this.#flights.length > 0;
    this.#stopLingering ??= after(LINGER_MS, () => {
      this.#stopLingering = undefined;
      this.#urgent = this.added;
      this.#schedule();
    });
    return true;
  }

  #cut(traits: Traits): Flight<T> | undefined {
    const entries: Entry<T>[] = [];
    let solitary = false;
    for (let bytes = 0, entry; bytes < BATCH_BYTES && entries.length < traits.batchSize && (entry = this.#waiting.at(0));) {
      const { latch, item } = entry;
      if (latch && !latch.open) {
        if (latch !== this.#awaited) void (this.#awaited = latch).opened.then(this.#pump);
        break;
      }
      if (traits.overlap > 1 && this.#cargo.solitary?.(item, traits)) {
        if (this.#flights.length > 0) break;
        solitary = true;
      }
      this.#waiting.shift();
      const refusal = latch?.error ?? this.#cargo.screen?.(item, traits);
      if (refusal) {
        this.#fail(entry, refusal);
      } else {
        entries.push(entry);
        bytes += entry.bytes;
      }
    }
    if (entries.length === 0) return undefined;
    this.#stopLingering?.();
    this.#stopLingering = undefined;
    return { entries, first: entries[0]!.position, solitary, airborne: false, repeating: false };
  }

  async #fly(flight: Flight<T>, serial: number, inTurn: boolean): Promise<void> {
    for (let tries = 0; flight.entries.length > 0; tries++) {
      const { entries } = flight;
      let outcomes: readonly Outcome[];
      flight.airborne = true;
      try {
        outcomes = await this.#cargo.transmit(
          entries.map((entry) => entry.item),
          serial,
        );
      } catch (thrown) {
        const error = asNoticesError(thrown);
        outcomes = entries.map((_, index) => ({ index, error }));
      }
      flight.airborne = false;
      flight.entries = this.#answer(entries, outcomes);
      if (flight.entries.length === 0) break;
      flight.repeating = true;
      this.#schedule();
      await this.#broker.pause(tries);
      while (inTurn && this.#flights.indexOf(flight) > 0) await this.landed.wait();
      flight.entries = flight.entries.filter((entry) => entry.sink);
    }
    this.#flights = this.#flights.filter((other) => other !== flight);
    this.#land();
  }

  /** Answers what can be answered, and returns the entries to repeat. */
  #answer(entries: Entry<T>[], outcomes: readonly Outcome[]): Entry<T>[] {
    const again = new Set<Entry<T>>();
    for (const outcome of outcomes) {
      const entry = entries[outcome.index]!;
      if ('error' in outcome) {
        const { error } = outcome;
        entry.doubt ||= error.mayBeStored === true;
        const refusal = error.code === 'UNAVAILABLE' ? this.#broker.refusal : error;
        if (refusal && refusal === this.#broker.refusal && entry.sink) this.givenUp++;
        if (refusal) this.#fail(entry, refusal);
        else if (entry.sink) again.add(entry);
        this.#lastError = error;
      } else {
        this.#claim(entry)?.succeed(outcome.duplicateOf);
      }
    }
    for (const entry of entries) if (again.size === 0 || !again.has(entry)) this.#claim(entry)?.succeed(this.#cargo.result(entry.item));
    if (again.size < entries.length) {
      this.#watchdog.progress();
      if (outcomes.length < entries.length) this.#broker.progressAt = monotonicMs();
    }
    return again.size === 0 ? [] : entries.filter((entry) => again.has(entry));
  }

  #claim(entry: Entry<T>): ResultSink | undefined {
    const { sink } = entry;
    if (sink) this.bytes -= entry.bytes;
    entry.sink = undefined;
    return sink;
  }

  #fail(entry: Entry<T>, error: NoticesError, doubt = false): void {
    this.#claim(entry)?.fail(this.#cargo.explain(error, doubt || entry.doubt));
  }

  #land(): void {
    if (this.#waiting.length > 0) this.#schedule();
    this.landed.notify();
    this.#cargo.landed?.();
  }

  #failWhere(due: (entry: Entry<T>) => boolean, error: NoticesError): void {
    const giveUp = (entry: Entry<T>, doubt: boolean): void => {
      if (entry.sink) this.givenUp++;
      this.#fail(entry, error, doubt);
    };
    for (const flight of this.#flights) for (const entry of flight.entries) if (due(entry)) giveUp(entry, flight.airborne);
    this.#flights = this.#flights.filter((flight) => flight.entries.some((entry) => entry.sink));
    while (this.#waiting.length > 0 && due(this.#waiting.at(0)!)) giveUp(this.#waiting.shift()!, false);
    this.#land();
  }

  /** Returns whether anything is left to watch. */
  #expire(): boolean {
    // Waiting behind another call is progress for as long as that call makes some.
    if (this.#flights.length === 0 && this.#seenProgressAt !== this.#broker.progressAt) this.#watchdog.progress();
    this.#seenProgressAt = this.#broker.progressAt;
    const oldest = this.#flights[0]?.entries.find((entry) => entry.sink) ?? this.#waiting.at(0);
    const due = (entry: Entry<T>): boolean => this.#watchdog.overdue(entry.tick);
    if (oldest && due(oldest)) this.#failWhere(due, this.#broker.timedOut(this.#lastError));
    return this.done < this.added;
  }
}
