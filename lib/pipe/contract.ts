import type { Clock } from '../async/clock.js';
import type { Broadcast, BrokerRequest, Commit, Content, Delivery, FailureInfo, Outcome, Outgoing, StoredError } from './envelope.js';
import type { NoticesError } from './errors.js';
import type { Facets } from './facets.js';
import type { Traits } from './traits.js';

// What every pipe implements: `open`; a connection's `send`, `consume` and `close`; a consumer's `take`, `settle` and `close`.
// All else is optional, and is in facets.ts. "Lib" is the library's side of this contract.

/** A way to reach one broker. It holds settings only, so several instances may share it. */
export interface Pipe {
  readonly traits: Traits;
  /** For a broker in this process. It cannot be away, so calls to it have no timeout. */
  readonly local?: Local;
  /** Returns at once. The connection then connects, and reconnects until closed, in the background. */
  open(host: Host): Connection;
}

export interface Local {
  /** Every call has taken effect when it returns, so lib neither batches nor orders them. */
  readonly immediate?: boolean;
  /** Payloads travel as `value`, never encoded. */
  readonly byReference?: boolean;
}

export type Status =
  | { state: 'connecting' }
  | { state: 'connected' }
  /** With a `REFUSED` error, such as a wrong password, calls fail at once instead of waiting. */
  | { state: 'disconnected'; error: NoticesError }
  /** The broker takes no sends for now, but deliveries and acknowledgements flow. */
  | { state: 'blocked'; reason: string }
  | { state: 'closed' };

/** What an instance offers its connection. None of these throws. */
export interface Host {
  /** The instance's clock. */
  readonly clock: Clock;
  readonly namespace: string | undefined;
  /** How long callers wait on a silent broker. Notice a mute link well before this. */
  readonly sendTimeoutMs: number;
  /** Report as often as is convenient: repeats are dropped. */
  status(status: Status): void;
  /** Each broadcast once, however many patterns match. It may match none: lib filters exactly. */
  hear(broadcasts: readonly Broadcast[]): void;
  /** Call once subscriptions are live again after a gap. */
  missed(): void;
  /**
   * Has lib `verify` what this instance bound and configured, and make again what was lost. Lib also does this by
   * itself, on connecting and every second. Await it before routing a broadcast if the broker may have lost its bindings.
   */
  restore(): Promise<void>;
  /**
   * The broker's clock, in milliseconds since 1970, as read by a request made at `askedAt` on `performance.now()`.
   * Report it before the first send is written, and now and then. Lib stamps and expires messages by it.
   */
  time(brokerMs: number, askedAt: number): void;
  /** A problem that belongs to no call, for the `error` event. */
  warn(error: NoticesError): void;
  readonly local: LocalHost;
}

/** What only a `local` pipe needs of an instance. */
export interface LocalHost {
  /** Call when the broker's contents were replaced, so that workers start nothing that they had read ahead. */
  replaced(): void;
  /** Resolves when the instance's present sends and handlers are done; `undefined` if it has none. */
  pending(): Promise<unknown> | undefined;
  /** The same content with a body, for a `byReference` pipe that must write a payload down. Throws if it cannot travel. */
  readonly encoded: <C extends Content>(content: C) => C;
}

/**
 * Every method fails with a `NoticesError`, and every call settles, also when the link is lost or mute.
 * `UNAVAILABLE` means "try again", and lib does, so a connection neither retries nor keeps work
 * for later: with no link it fails at once. It sets `mayBeStored` on the error when the request
 * may have taken effect. Any other code is final. A rejection stands for every item of a batch.
 */
export interface Connection extends Facets {
  /**
   * Stores messages and publishes broadcasts, keeping their order within each queue and channel.
   * Resolves once the broker has them, with every copy that a binding asks for.
   * A `mandatory` broadcast that no queue is bound to goes to nobody. A full queue keeps one from nobody else.
   *
   * A batch with no broadcast is for one queue, unless the pipe is `local`. Lib repeats a batch only once the earlier ones
   * that share a queue or channel with it have ended. Others may pass it, so one that is slow must not hold them up.
   */
  send(batch: readonly Outgoing[], request: BrokerRequest): Promise<readonly Outcome[]>;
  consume(queue: string, options: ConsumeOptions): Consumer;
  /** Once `deadline` aborts, which it may have already, drop every socket and timer at once. */
  close(deadline: AbortSignal): Promise<void>;
}

/** One object for each worker and queue, which is given again if the worker closes its consumer and opens another. */
export interface ConsumeOptions {
  leaseMs: number;
  /** Deliver only while no other exclusive consumer of the queue is active. */
  exclusive: boolean;
  /** True for a worker. False for `dequeue`, which must take no more from the broker than it asks for. */
  streaming: boolean;
  /** The user's `amqp` option, on a pipe with that trait. The pipe checks it. */
  amqp?: object | undefined;
}

export interface Consumer<D extends Delivery = Delivery> {
  /**
   * Leases up to `max` messages, waiting up to `waitMs` (which may be `Infinity`) for the first.
   * It may give up the wait early, but with `waitMs` 0 an empty result means an empty queue.
   * When `signal` aborts, resolve promptly with whatever is already leased: lib hands it back.
   * No more of a key's messages are out at once than it has places: see keys.ts. Up to `traits.overlap` takes run together, plus one.
   */
  take(max: number, waitMs: number, signal: AbortSignal): Promise<D[]>;
  /** Gets back the objects that `take` returned. One that is no longer held fails with `LEASE_LOST`. */
  settle(dispositions: readonly Disposition<D>[], request: BrokerRequest): Promise<readonly Outcome[]>;
  /**
   * For brokers that push: the most unsettled deliveries the worker wants, counting those it has.
   * Called before the first take and when the figure changes. Hand back what the inbox holds
   * beyond it, and resolve once that is done; 0 stops the flow. `release` dispositions may come meanwhile. Never rejects.
   * With `onDemand` the worker is held to a rate, so deliveries beyond what a `take` asks for would only be handed back. Avoid them if you can.
   */
  resize?(capacity: number, onDemand?: boolean): Promise<void>;
  /** Called after every delivery has had its disposition. */
  close(): Promise<void>;
}

/**
 * What to do with a delivery. Each gets exactly one, apart from renewals and those that meet a conflict.
 *
 * On a pipe with a store it may carry a `commit`. Then both apply, or neither: not if the delivery is no longer held (`LEASE_LOST`),
 * if its queue was flushed (`flushedAway`), or if the commit meets a conflict. After a conflict the delivery is still held. So it is after
 * `BACKPRESSURE`, with which a `renew` fails if an open transaction has locked an entry that its commit writes.
 */
export type Disposition<D extends Delivery = Delivery> = Action<D> & { commit?: Commit | undefined };

type Action<D extends Delivery> =
  | { kind: 'ack'; delivery: D }
  /**
   * Back to the front of the queue if the broker can, with no attempt spent. Lib releases the last message first.
   * For the `keys` facet: `unstarted` says that no user code had this delivery, and `holdKeyMs` holds its key as `limited`.
   */
  | { kind: 'release'; delivery: D; unstarted?: boolean | undefined; holdKeyMs?: number | undefined }
  /**
   * Back to the queue after `delayMs`, with this count of `failures`: one more, or the same if postponed. Its key stays taken meanwhile, unless it is `unstarted`.
   * A message that can expire has a short `error`, to come back as its `lastError`.
   */
  | { kind: 'retry'; delivery: D; delayMs: number; failures: number; error?: StoredError | undefined; unstarted?: boolean | undefined }
  | { kind: 'deadLetter'; delivery: D; failure: FailureInfo }
  /** Keep it for `leaseMs` from now. One that overlaps the delivery's final disposition must not undo it. */
  | { kind: 'renew'; delivery: D; leaseMs: number };
