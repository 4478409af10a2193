import type { Broadcast, DeadLetterRecord, Delivery, FailureInfo, Outgoing, Stored, StoredError } from './envelope.js';
import type { NoticesError } from './errors.js';
import type { Traits } from './traits.js';

/** A way to reach one broker. It holds settings only, so several instances may share it. */
export interface Pipe {
  readonly traits: Traits;
  /** Returns at once. The connection then connects, and reconnects until closed, in the background. */
  open(host: Host): Connection;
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
  readonly namespace: string | undefined;
  /** How long callers wait on a silent broker. Notice a mute link well before this. */
  readonly sendTimeoutMs: number;
  /** Report as often as is convenient: repeats are dropped. */
  status(status: Status): void;
  /** Each broadcast once, however many patterns match. It may match none: lib filters exactly. */
  hear(broadcasts: readonly Broadcast[]): void;
  /** Call once subscriptions are live again after a gap. */
  missed(): void;
  /** Call when the broker's contents were replaced, so that workers start nothing that they had read ahead. */
  replaced(): void;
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
  /** Resolves when the instance's present sends and handlers are done; `undefined` if it has none. */
  pending(): Promise<unknown> | undefined;
}

/** Items that simply succeeded have no outcome. */
export type Outcome = { index: number; error: NoticesError } | { index: number; duplicateOf: string };

/**
 * Every method fails with a `NoticesError`, and every call settles, also when the link is lost or mute.
 * `UNAVAILABLE` means "try again", and lib does, so a connection neither retries nor keeps work
 * for later: with no link it fails at once. It sets `mayBeStored` on the error when the request
 * may have taken effect. Any other code is final. A rejection stands for every item of a batch.
 * Optional methods are those that a trait of the same name declares.
 */
export interface Connection {
  /**
   * Stores messages and publishes broadcasts, keeping their order within each queue and channel.
   * Resolves once the broker has them, with every copy that a binding asks for.
   * A `mandatory` broadcast that no queue is bound to goes to nobody. A full queue keeps one from nobody else.
   * `serial` rises with each batch; a repeat, which holds only the items still open, keeps it.
   */
  send(batch: readonly Outgoing[], serial: number): Promise<readonly Outcome[]>;
  /** Resolves once live, and lasts through reconnections. Repeating it is harmless and counts nothing. */
  subscribe(pattern: string): Promise<void>;
  unsubscribe(pattern: string): Promise<void>;
  consume(queue: string, options: ConsumeOptions): Consumer;

  /** A queue that does not exist is empty, here and below. */
  stats(queue: string): Promise<Stats>;
  /** Deletes the queue's messages but not its dead letters. */
  flush(queue: string): Promise<void>;
  /** Oldest first. May return fewer than `limit` to bound its size, but none only at the end. */
  deadLetters(queue: string, page: Page): Promise<DeadLetterRecord[]>;
  /**
   * Moves dead letters back, oldest first, with no failures, crashes or expiry, and counts them.
   * May move fewer than `limit`, but none only when none is left; lib calls again.
   */
  redrive(queue: string, selection: Selection): Promise<number>;
  /** As `redrive`, but deletes them. */
  purgeDeadLetters(queue: string, selection: Selection): Promise<number>;
  /** Deletes the queue with its messages, dead letters, settings and bindings. */
  deleteQueue(queue: string): Promise<void>;
  /** Replaces the queue's settings. Lib passes only those that the traits allow. */
  configureQueue?(queue: string, settings: QueueSettings): Promise<void>;
  /** Waiting messages, next first, paged as `deadLetters` is. Spends no attempt. */
  peek?(queue: string, page: Page): Promise<Stored[]>;
  /** The queues of this namespace. */
  queues?(): Promise<string[]>;
  requeueExpired?(queue: string, olderThanMs: number): Promise<number>;
  bind(pattern: string, queue: string): Promise<void>;
  unbind(pattern: string, queue: string): Promise<void>;
  /** The bindings of this namespace, in any order. */
  bindings?(): Promise<Binding[]>;
  /**
   * For a broker that can lose bindings or settings: what has become of each of these, which this connection made.
   * Lib makes a `lost` one again through `bind` or `configureQueue`, and forgets a `removed` one. A pipe that can
   * check and restore in one step may do so, and answer `kept`. It is called every second, so make it cheap.
   */
  verify?(declarations: readonly Declaration[]): Promise<readonly DeclarationState[]>;
  /** The broker's version, and its settings and permissions as they bear on losing messages. */
  diagnose(): Promise<Finding[]>;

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
   * Two messages with one key are never out at once. Up to `traits.overlap` takes run together, plus one.
   */
  take(max: number, waitMs: number, signal: AbortSignal): Promise<D[]>;
  /** `serial` is as in `send`. A delivery that is no longer ours fails with `LEASE_LOST`. */
  settle(dispositions: readonly Disposition<D>[], serial: number): Promise<readonly Outcome[]>;
  /**
   * For brokers that push: the most unsettled deliveries the worker wants, counting those it has.
   * Called before the first take and when the figure changes. Hand back what the inbox holds
   * beyond it, and resolve once that is done; 0 stops the flow. `release` dispositions may come meanwhile. Never rejects.
   */
  resize?(capacity: number): Promise<void>;
  /** Called after every delivery has had its disposition. */
  close(): Promise<void>;
}

export type Disposition<D extends Delivery = Delivery> =
  | { kind: 'ack'; delivery: D }
  /** Back to the front of the queue if the broker can, with no attempt spent. Lib releases the last message first. */
  | { kind: 'release'; delivery: D }
  /**
   * Back to the queue after `delayMs`, with one more failure. Its key stays taken meanwhile.
   * A message that can expire has a short `error`, to come back as its `lastError`.
   */
  | { kind: 'retry'; delivery: D; delayMs: number; error?: StoredError | undefined }
  | { kind: 'deadLetter'; delivery: D; failure: FailureInfo }
  /** Keep it for `leaseMs` from now. One that overlaps the delivery's final disposition must not undo it. */
  | { kind: 'renew'; delivery: D; leaseMs: number };

/** `undefined` is a figure that the broker cannot give. */
export interface Stats {
  waiting: number;
  processing: number | undefined;
  delayed: number | undefined;
  dead: number | undefined;
}

export interface Page {
  offset: number;
  limit: number;
}

export interface Selection {
  limit: number;
  /** Only these. Lib makes a single call for them, so move them all. */
  ids: readonly string[] | undefined;
}

export interface QueueSettings {
  /** Sends are refused while this many messages wait, delayed ones included where the broker can count them. */
  maxLength?: number | undefined;
  /** Messages older than this become dead letters instead of being handled. */
  ttlMs?: number | undefined;
}

export interface Binding {
  pattern: string;
  queue: string;
}

/** What an instance has asked the broker to keep. */
export type Declaration = Binding | { queue: string; settings: QueueSettings };

/** `removed` was deliberate: an `unbind`, a `deleteQueue` or other settings, from any instance. */
export type DeclarationState = 'kept' | 'lost' | 'removed';

export interface Finding {
  /** What was checked, such as `version` or `eviction`. */
  check: string;
  level: 'ok' | 'unknown' | 'warning' | 'error';
  detail: string;
  remedy?: string;
}
