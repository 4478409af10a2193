import type { Outgoing } from './envelope.js';

/**
 * Shared state, on which lib builds schedules, limits, pauses, records and steps. A pipe knows nothing of those.
 *
 * Entries are grouped by queue, so that a write and a send to that queue can be one step. The queue `''` is for the
 * namespace as a whole. A key is `kind:rest`, where the kind is a lower-case word and the rest is any text.
 * Flushing or deleting a queue leaves its entries alone.
 */
export interface StoreFacet {
  /** The connection's `send` honours a message's `entry`, and need not tell watchers of it. That saves lib a write of its own. */
  readonly createsWithSends?: boolean;
  /** The most writes in one call, if 1,000 would hold the broker up. */
  readonly writesPerCall?: number;
  /** The entry of each key, in order. */
  get(queue: string, keys: readonly string[]): Promise<StoreReply & { entries: (StoreEntry | undefined)[] }>;
  /** Applies each write by itself, in order. Lib passes at most 1,000 writes, and no key twice. */
  write(queue: string, writes: readonly StoreWrite[]): Promise<StoreReply & { conflicts: StoreConflict[] }>;
  /** One page of the keys of a kind. The `cursor` that it gives leads to the next; the last page has none. A key may come twice. */
  list(queue: string, kind: string, cursor: string | undefined): Promise<StoreReply & { keys: string[]; cursor: string | undefined }>;
  /**
   * Tells `listener`, at once if it can and always within a second, of the keys of this kind that any connection writes.
   * It gets `undefined` when it may have missed some. Resolves, once live, with its undo. Watches share a connection.
   */
  watch(queue: string, kind: string, listener: (keys: readonly string[] | undefined) => void): Promise<() => void>;
}

export interface StoreReply {
  /** The store's clock during the call, in milliseconds since 1970. */
  now: number;
}

export interface StoreEntry {
  /** Well-formed text with no NUL. */
  value: string;
  /** Chosen by the writer, and new for each write: up to 24 letters, digits, `-` and `_`. */
  version: string;
}

export interface StoreWrite {
  key: string;
  /** `undefined` deletes the entry. */
  value: string | undefined;
  version: string;
  /**
   * Write only if the entry has this version, or with `null` only if there is none. Left out, write in any case.
   * An entry that already has the new `version` is this write's repeat: do nothing, and report no conflict.
   */
  ifVersion?: string | null | undefined;
  /** The entry then removes itself, and leaves nothing behind. Left out, it stays. */
  ttlMs?: number | undefined;
  /** Messages for the queue, stored if and only if the write is applied. They have no `dedupe`, and pass any `maxLength`. */
  send?: readonly Outgoing[] | undefined;
}

/** A write that was not applied, and what the entry is instead. */
export interface StoreConflict {
  index: number;
  current: StoreEntry | undefined;
}
