import type { BrokerRequest } from '../pipe/index.js';
import type { Entry } from './backlog.js';

/** The part of a batch that goes to the pipe in one call, and is repeated by itself. */
export interface Part<T> extends BrokerRequest {
  ended: boolean;
  entries: Entry<T>[];
  /** The pipe has it now. */
  pending: boolean;
}

/** Entries that left together, until all of them have their answers. */
export class InFlightBatch<T> {
  /** Those that have not ended. */
  readonly parts = new Set<Part<T>>();
  readonly firstPosition: number;
  /** It overlaps no other batch. */
  readonly alone: boolean;
  /** The watchdog's tick when it left. */
  readonly tick: number;
  /** How many ticks it has waited on a broker that is connected. */
  waitedTicks = 0;
  /** A part has failed, and will be tried again. */
  repeating = false;
  /** It is taking so long that it now holds up only its own names. */
  stalled = false;
  readonly #namesOf: (item: T) => readonly string[];
  #names: Set<string> | undefined;

  constructor(firstPosition: number, alone: boolean, tick: number, namesOf: (item: T) => readonly string[]) {
    this.firstPosition = firstPosition;
    this.alone = alone;
    this.tick = tick;
    this.#namesOf = namesOf;
  }

  get entries(): Entry<T>[] {
    return [...this.parts].flatMap((part) => part.entries);
  }

  /** The names of the entries that have no answer yet. */
  get names(): ReadonlySet<string> {
    return (this.#names ??= new Set(this.entries.flatMap(({ item }) => this.#namesOf(item))));
  }

  sharesNameWith({ item }: { item: T }): boolean {
    return this.#namesOf(item).some((name) => this.names.has(name));
  }

  /** Keeps only these entries of a part. With none, the part has ended. */
  keep(part: Part<T>, entries: Entry<T>[]): void {
    part.entries = entries;
    this.#names = undefined;
    if (entries.length > 0) return;
    part.ended = true;
    this.parts.delete(part);
  }
}

/** A batcher's batches in flight, oldest first, and the rules for which of them may overlap. */
export class InFlightBatches<T> {
  all: InFlightBatch<T>[] = [];
  stalled: InFlightBatch<T>[] = [];

  /** How many have not stalled. */
  get moving(): number {
    return this.all.length - this.stalled.length;
  }

  /** The lowest position. A stalled batch counts only if it has a name that `matters`. */
  firstPosition(matters?: (name: string) => boolean): number {
    let first = Infinity;
    for (const batch of this.all) {
      if (!matters || !batch.stalled || [...batch.names].some(matters)) first = Math.min(first, batch.firstPosition);
    }
    return first;
  }

  hasRoom(overlap: number, ordered: boolean): boolean {
    if (this.moving === 0) return true;
    if (overlap === 1) return false;
    if (!ordered) return this.all.filter((batch) => [...batch.parts][0]?.pending).length < overlap;
    return this.moving < overlap && !this.all.some((batch) => !batch.stalled && (batch.repeating || batch.alone));
  }

  /** Whether an earlier batch must end before this part is repeated. */
  isBehindAnother(batch: InFlightBatch<T>, { entries }: Part<T>): boolean {
    const earlier = this.all.slice(0, Math.max(0, this.all.indexOf(batch)));
    return earlier.some((other) => !other.stalled || entries.some((entry) => other.sharesNameWith(entry)));
  }

  removeEnded(): void {
    this.all = this.all.filter((batch) => batch.parts.size > 0);
    if (this.stalled.length > 0) this.stalled = this.all.filter((batch) => batch.stalled);
  }
}

/** One group for each queue, or a single group if some entry has no queue. */
export function splitByQueue<T>(entries: Entry<T>[], queueOf: (item: T) => string | undefined): Iterable<Entry<T>[]> {
  const first = queueOf(entries[0]!.item);
  if (first === undefined || entries.length === 1 || entries.every(({ item }) => queueOf(item) === first)) return [entries];
  const groups = new Map<string, Entry<T>[]>();
  for (const entry of entries) {
    const queue = queueOf(entry.item);
    if (queue === undefined) return [entries];
    if (!groups.get(queue)?.push(entry)) groups.set(queue, [entry]);
  }
  return groups.values();
}
