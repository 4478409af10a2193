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
  readonly parts = new Set<Part<T>>();
  readonly firstPosition: number;
  /** It overlaps no other batch. */
  readonly solitary: boolean;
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

  constructor(firstPosition: number, solitary: boolean, tick: number, namesOf: (item: T) => readonly string[]) {
    this.firstPosition = firstPosition;
    this.solitary = solitary;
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

  sharesNameWith({ item }: Entry<T>): boolean {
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
