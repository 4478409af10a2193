import type { NoticesError } from '../pipe/index.js';
import type { Lease } from './lease.js';

// Where pauses and limits plug into a consumer. They are built above this folder, and a browser may leave them out.

/** What a worker could use of one queue just now. */
export interface Demand {
  /** How many messages it has slots for. */
  free: number;
  /** How many more it would read ahead. */
  ahead: number;
  /** How many it holds unstarted. */
  buffered: number;
  /** How many go to one call of its handler. */
  size: number;
  /** All that it holds, started or not. */
  leases: readonly Lease[];
  /** The last take found nothing. */
  empty: boolean;
  /** Its takes have gone unanswered for a while, as when the queue is being declared. */
  stalled: boolean;
  exclusive: boolean;
  /** See `Traits.takeAheadMs`. */
  takeAheadMs: number;
}

/** The longest wait for a rate through which a worker holds messages, where handing them back is slow. */
export const LONG_WAIT_MS = 1500;

/** An answer of `plan`: take nothing, and return what is unstarted. */
export const HAND_BACK = -1;

/** One consumer's permission to start a queue's messages. */
export interface Permits {
  /** While this is false, nothing else here need be called. */
  readonly limited: boolean;
  /** The store is being asked, and will soon answer. */
  readonly pending: boolean;
  /** No more can be had than is `available` already. */
  readonly atLimit: boolean;
  /** A rate is likely to hold the consumer back, so a broker should send it only what it asks for. */
  readonly onDemand: boolean;
  /** Why permission cannot be had. */
  readonly error: NoticesError | undefined;
  /** For a worker: asks for what it needs, and returns how many unstarted messages it may hold meanwhile. */
  plan(demand: Demand): number;
  /** For `dequeue`: resolves with how many of `count` may start now. */
  acquire(count: number): Promise<number>;
  /** Gives back what is unused. */
  wantNothing(): void;
  whenChanged(signal: AbortSignal): Promise<void>;
  /** How many messages may start now. */
  available(): number;
  /** They start now. Returns what to call when they have ended. */
  use(count: number): (() => void) | undefined;
}
