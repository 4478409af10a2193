import type { BrokerRequest, Commit, CommitConflict, StoreEntry } from './envelope.js';

/**
 * Shared state, on which lib builds schedules, limits, pauses, records and steps. A pipe knows nothing of those.
 *
 * Entries are grouped by queue, so that a commit can be one step with a send to that queue or a disposition on it. A pipe with
 * this facet must therefore also honour the `commit` of a message and of a disposition. The queue `''` is for the namespace as a whole.
 * A key is `kind:rest`, where the kind is a lower-case word and the rest is any text. Flushing or deleting a queue leaves its entries alone.
 *
 * An entry whose value is the empty string is for an index, and only `range` need see it. Its version is unspecified, lib never
 * gets or expects it, and watchers need not hear of it. So a pipe may keep its key alone.
 */
export interface StoreFacet {
  /** The entry of each key, in order. Lib passes at most 1,000. Past about 1 MiB, give only the first ones, and lib asks for the rest. */
  get(queue: string, keys: readonly string[]): Promise<StoreReply & { entries: (StoreEntry | undefined)[] }>;
  /** The first entries of a range, cut short like those of `get`. It costs about what it gives, however many other entries there are. */
  range(queue: string, range: KeyRange): Promise<StoreReply & { entries: KeyedEntry[]; more: boolean }>;
  /** Applies each commit by itself, in order. A repeat of a request changes nothing, and reports the same commits as conflicts. */
  commit(queue: string, commits: readonly Commit[], request: BrokerRequest): Promise<StoreReply & { conflicts: CommitConflict[] }>;
  /**
   * Tells `listener`, at once if it can and always within a second, of the keys of this kind that any connection writes. It gets
   * `undefined` when it may have missed some, or the store may have lost data. Resolves, once live, with its undo. Watches share a connection.
   */
  watch(queue: string, kind: string, listener: (keys: readonly string[] | undefined) => void): Promise<() => void>;
}

export interface StoreReply {
  /** The store's clock during the call, in milliseconds since 1970. */
  now: number;
}

export interface KeyedEntry extends StoreEntry {
  key: string;
}

/** Keys that differ only in ASCII letters, digits, `-` and `:` after the prefix come in ASCII order. Others come in any order that lasts. */
export interface KeyRange {
  /** A kind and its colon, or more of a key: up to 400 characters. */
  prefix: string;
  /** Only the keys that come after this one, in the direction of reading. It starts with the prefix, and need not exist. */
  after?: string | undefined;
  /** Last key first. */
  reverse?: boolean | undefined;
  /** At most 1,000. */
  limit: number;
}
