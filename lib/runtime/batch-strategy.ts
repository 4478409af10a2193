import type { BrokerRequest, NoticesError, Outcome, Traits } from '../pipe/index.js';

/** What a `Batcher` needs to know about its items: sends, or dispositions. */
export interface BatchStrategy<T> {
  transmit(items: T[], request: BrokerRequest): Promise<readonly Outcome[]>;
  /** Whether a batch that must be repeated holds back those after it. */
  ordered: boolean;
  /** The names within which an item keeps its order. An item that waits holds up only those. */
  namesOf?(item: T): readonly string[];
  /** A batch is split by this, so that a slow queue does not delay the others' answers. `undefined` keeps a batch whole. */
  queueOf?: (item: T) => string | undefined;
  /** What the caller gets for an item that succeeded. */
  result?(item: T): string | undefined;
  /** The error for the caller, given whether the broker may have acted. */
  explain?(error: NoticesError, mayBeStored: boolean): NoticesError;
  /** The error for an item that this broker cannot take. */
  refusal?(item: T, traits: Traits): NoticesError | undefined;
  /** Batch limits in place of the pipe's usual ones. */
  limits?(traits: Traits): Traits['sends'];
  /** A batch with such an item overlaps no other. */
  sendsAlone?(item: T, traits: Traits): boolean;
  /** Called when a batch has ended. */
  ended?(): void;
}
