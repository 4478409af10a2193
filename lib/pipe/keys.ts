import type { Page, Peeked, Stats } from './reading.js';

/**
 * Why a key starts nothing for now. Each reason has a time of its own, and the key goes on once it has none left. Each flush has a
 * reason of its own, so that no other call ends its hold. No reason has a space in it.
 */
export type HoldReason = 'paused' | 'limited' | `flush:${string}`;

/**
 * Keys as tenants. A pipe with this facet also supports `keyConcurrency`, and follows these rules:
 *
 * - A key has as many places as its concurrency. A message takes one when it is first taken, and keeps it until it leaves the
 *   queue. Only an `unstarted` release or retry of that first delivery gives the place back, and puts the message where it was.
 * - The other messages get places by priority, and then in order. A delayed one holds up the later ones of its own priority.
 * - Keys take turns: after one has had up to its concurrency, it goes to the back of the queue.
 * - A key that is full or held is passed over, at no cost to later takes. Waiting consumers wake when it can go on.
 */
export interface KeysFacet {
  /** A message that a consumer has taken counts as `processing` until it is settled or taken back. */
  stats(queue: string, key: string): Promise<Stats>;
  /** Paged as dead letters are. Waiting messages come next first, and delayed ones soonest first. */
  peek(queue: string, key: string, state: 'waiting' | 'delayed' | 'running', page: Page): Promise<Peeked[]>;
  /**
   * Deletes the key's messages with these ids, and never another, since lib must first end a message's record. Those that consumers
   * hold keep their places, but are deleted if they come back. Lib names those that are held, or the first page of those that wait
   * or are delayed. It asks again for what is left, so a call may leave some of a page.
   */
  flush(queue: string, key: string, ids: readonly string[]): Promise<void>;
  /** The `limit` keys with the most messages that wait or run, in any order. Keys with only delayed ones come last. */
  largest(queue: string, limit: number): Promise<KeyCounts[]>;
  /** Flushing leaves these, and deleting the queue removes them. */
  read(queue: string, key: string): Promise<{ concurrency: number | undefined; paused: boolean }>;
  /** `undefined` removes the override of `keyConcurrency`. */
  configure(queue: string, key: string, concurrency: number | undefined): Promise<void>;
  /** Nothing of the key is taken for `ms`, which may be `Infinity`. It never shortens a hold for the same reason. */
  hold(queue: string, key: string, reason: HoldReason, ms: number): Promise<void>;
  /** With no key, for every key. */
  endHold(queue: string, key: string | undefined, reason: HoldReason): Promise<void>;
  /** Up to `limit` keys that are held as `limited`, soonest free first. `until` is in milliseconds since 1970. */
  limited(queue: string, limit: number): Promise<{ key: string; until: number }[]>;
}

export interface KeyCounts {
  key: string;
  waiting: number;
  processing: number;
}
