import type { Commit, Delivery, Disposition } from '../pipe/index.js';
import type { Answer, ResultSink } from '../runtime/reporting-promise.js';
import type { Runtime } from '../runtime/runtime.js';
import type { HandlerSends } from '../send/handler-sends.js';

export type FeatureMethod = 'progress' | 'log' | 'step' | 'sleep' | 'gather' | 'waitForEvent' | 'patched' | 'transaction';

/** What a lease needs of the `LeaseManager` that holds it. */
export interface LeaseOwner<Lease> {
  /** A disposition has failed with `LEASE_LOST`. The prefetcher clears this. */
  lostLease: boolean;
  readonly runtime: Runtime;
  readonly queue: string;
  readonly leaseMs: number;
  readonly hasStore: boolean;
  readonly leases: readonly Lease[];
  submit(lease: Lease, disposition: Disposition, awaited: boolean): void;
  extend(lease: Lease, ms: number, caller: ResultSink): void;
  /** Sends a disposition as it is. `awaited` says not to wait for others to share its batch. */
  send(lease: Lease, disposition: Disposition, sink: ResultSink<Answer>, awaited: boolean): void;
  discard(lease: Lease): void;
  forget(lease: Lease): void;
  giveUp(delivery: Delivery): void;
  callFeature(lease: Lease, method: FeatureMethod, args: unknown[]): unknown;
}

/** What a lease needs of the `Execution` that uses it. */
export interface LeaseUser {
  readonly leases: readonly { releaseSlot: (() => void) | undefined }[];
  readonly sends: HandlerSends;
  readonly inHandler: boolean;
  /** It is that of a `work` handler, and not of a batch or of `dequeue`. */
  readonly hasHandler: boolean;
  readonly isDequeued: boolean;
  readonly canSuspend: boolean;
  /** Ends the middleware around a handler that is suspended. */
  endMiddleware: (() => void) | undefined;
  /** Called once the handler has returned or thrown. */
  afterHandler: (() => void) | undefined;
  /** Frees the slot of a handler that has postponed its message and will never go on. */
  suspend(): void;
  extend(ms: number): void;
  settled(): void;
}

/** What the features above this folder keep with a lease. */
export interface LeaseFeatures {
  /** The handler is only being replayed, to reach its steps' `undo`s. What it asks of its message is ignored. */
  readonly isUndoing: boolean;
  /** A step or a wait was refused after a cancel, so not even an acknowledgement makes the message `done`. */
  readonly isCutShort: boolean;
  /** Calls a `work` handler. */
  run(handler: () => unknown): unknown;
  /** It has returned or thrown, perhaps after it was suspended. */
  handlerEnded(): void;
  /** While its flow waits: wakes the message, for a handler in a thread that turns out to have been busy. */
  readonly wake: (() => void) | undefined;
  /** The attempt is ending, and the message with it if it `dies`. Returns what to wait for, if steps still run. */
  stopSteps(dies?: boolean): Promise<unknown> | undefined;
  /** Whether another attempt would only repeat this failure. */
  isFinalFailure(error: Error): boolean;
  /** Sends the disposition, or another in its place, with its manager's `send`. Resolves with the one that the broker took. Never throws. */
  settle(disposition: Disposition): Promise<Disposition>;
  /** What the store must get with an acknowledgement in a transaction. May throw. */
  commitInTransaction(): Commit | undefined;
  /** After such an acknowledgement, the broker no longer lets us settle the message: the transaction is committed, or still open. */
  afterTransaction(): void;
}
