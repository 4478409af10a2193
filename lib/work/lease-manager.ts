import { IndexedSet } from '../async/indexed-set.js';
import { until } from '../async/time.js';
import { validate } from '../message/schemas.js';
import { weightOfCommit } from '../message/size.js';
import { asNoticesError, NoticesError } from '../pipe/index.js';
import type { ConsumeOptions, Consumer, Delivery, Disposition } from '../pipe/index.js';
import { Batcher } from '../runtime/batcher.js';
import { closedError } from '../runtime/connection-manager.js';
import { IGNORE_RESULT, type Answer, type ResultSink } from '../runtime/reporting-promise.js';
import type { Runtime } from '../runtime/runtime.js';
import type { HandlerSends } from '../send/handler-sends.js';
import type { FeatureMethod, LeaseOwner } from './lease-parts.js';
import { LeaseRenewer } from './lease-renewer.js';
import { Lease } from './lease.js';
import type { Permits } from './permits.js';
import { missingFeatures, type HookOptions, type MakeQueueHooks, type QueueHooks } from './queue-hooks.js';
import type { RetryPolicy } from './retry-policy.js';
import { finishValidating, type Validating } from './validating.js';

export const LEASE_MS = 30_000;
// What a held message costs beside its body.
const LEASE_OVERHEAD_BYTES = 500;

type ManagerOptions = ConsumeOptions & HookOptions & { undecoded?: boolean; makeHooks: MakeQueueHooks | undefined };

/** What a disposition costs a broker, as bytes, so that a batch of those that move their message or free a key stays small. */
function weightOf({ kind, delivery, commit }: Disposition): number {
  const writes = commit ? weightOfCommit(commit) : 0;
  if (kind === 'renew') return writes;
  if (kind === 'ack') return writes + (delivery.key ? 2048 : 0);
  return writes + delivery.body.length + (kind === 'deadLetter' ? 8192 : 2048);
}

/** A consumer and the leases it holds: admits deliveries, keeps them renewed and sends their dispositions. */
export class LeaseManager implements LeaseOwner<Lease> {
  /** The memory that its leases take. */
  bytes = 0;
  /** How many dispositions await the broker. */
  settling = 0;
  /** How many dispositions have put a message back on the queue. */
  returned = 0;
  lostLease = false;
  readonly runtime: Runtime;
  readonly queue: string;
  readonly policy: RetryPolicy;
  readonly leaseMs: number;
  readonly hooks: QueueHooks | undefined;

  readonly #options: ManagerOptions;
  readonly #held = new IndexedSet<Lease>();
  readonly #dispositions: Batcher<Disposition>;
  readonly #renewer: LeaseRenewer;
  readonly #unwatch: () => void;
  readonly #changed: () => void;
  /** Dispositions that wait for their handler's sends, or for the store. */
  readonly #deferred = new Set<Promise<void>>();
  #consumer: Consumer | undefined;
  #closing: Promise<unknown> | undefined;
  #closed = false;

  constructor(runtime: Runtime, queue: string, options: ManagerOptions, policy: RetryPolicy, changed: () => void) {
    this.runtime = runtime;
    this.queue = queue;
    this.policy = policy;
    this.leaseMs = options.leaseMs;
    this.#options = options;
    this.#changed = changed;
    this.#dispositions = new Batcher(runtime.broker, {
      transmit: (dispositions, request) => this.#consumer!.settle(dispositions, request),
      ordered: false,
      ended: changed,
    });
    this.#renewer = new LeaseRenewer(runtime.clock, this.leaseMs, this.leases, this.#dispositions);
    this.hooks = options.makeHooks?.(queue, options, changed);
    this.#unwatch = runtime.sequencer.watch(queue, this);
  }

  get leases(): readonly Lease[] {
    return this.#held.members;
  }

  get hasStore(): boolean {
    return this.hooks?.hasStore ?? false;
  }

  /** Set while a pause or a limit applies to the queue. */
  get permits(): Permits | undefined {
    return this.hooks?.permits.limited ? this.hooks.permits : undefined;
  }

  /** How many dispositions have not left for the broker. */
  get unsent(): number {
    return this.#dispositions.unsent;
  }

  /**
   * Whether a take may share a round trip with the dispositions that have no answer. They must all be about to leave in one batch,
   * and be acknowledgements that free nothing for the take: no key, and no place under a limit.
   */
  get takeMayFollow(): boolean {
    const { traits } = this.runtime.broker;
    if (this.unsent === 0 || !traits?.pipelined || this.unsent > traits.batchSize || this.#deferred.size > 0 || this.permits) return false;
    const open = this.#dispositions.unanswered();
    return open.length === this.unsent && open.every(({ kind, delivery }) => kind === 'ack' && delivery.key === undefined);
  }

  /** Needs the pipe to have loaded. */
  get consumer(): Consumer {
    if (this.#closed) throw closedError();
    return (this.#consumer ??= this.runtime.broker.connection!.consume(this.queue, this.#options));
  }

  /** Holds what was taken, and returns those fit to be handled. The rest become dead letters. */
  admit(deliveries: readonly Delivery[], policy = this.policy): Lease[] | Promise<Lease[]> {
    const { codec, schemas } = this.runtime;
    const schema = schemas.queues?.get(this.queue);
    const now = this.runtime.clock.monotonicMs();
    const leases: Lease[] = [];
    const checks: Promise<unknown>[] = [];
    let validating: Validating | undefined;
    if (this.#closed) return leases;
    for (const delivery of deliveries) {
      const lease = new Lease(this, delivery, policy, now);
      this.#held.add(lease);
      this.bytes += delivery.body.length + LEASE_OVERHEAD_BYTES;
      if (lease.rejectIfPoisoned() || lease.expire()) continue;
      try {
        if (!this.#options.undecoded || delivery.unreadable !== undefined) lease.payload = codec.decode(delivery);
        const checked = schema && validate(schema, lease.payload);
        if (checked instanceof Promise) (validating ??= new Map()).set(lease, checked);
        else if (checked) lease.payload = checked.value;
        const lengthening = delivery.crashes > 0 && this.#renewer.lengthen(lease, now);
        if (lengthening) checks.push(lengthening);
        leases.push(lease);
      } catch (thrown) {
        lease.deadLetter(thrown as Error);
      }
    }
    if (deliveries.length === 0) return leases;
    this.hooks?.checkSkew(deliveries[0]!);
    this.#renewer.start();
    if (validating) checks.push(finishValidating(this.runtime.clock, validating, this.runtime.broker.timeoutMs));
    return checks.length === 0 ? leases : Promise.all(checks).then(() => leases.filter((lease) => lease.state === 'held'));
  }

  submit(lease: Lease, disposition: Disposition, awaited: boolean): void {
    const { execution, transaction } = lease;
    this.settling++;
    // A message that goes back unstarted has nothing to record.
    if (!execution && disposition.kind !== 'release') this.hooks?.adopt(lease);
    const sends = disposition.kind === 'ack' && execution && !execution.sends.allAnswered ? execution.sends : undefined;
    if (sends || transaction) void this.#defer(this.#sendWhenReady(lease, disposition, sends, awaited));
    else if (lease.features) void this.#defer(lease.features.settle(disposition), lease);
    else this.send(lease, disposition, lease, awaited);
  }

  send(lease: Lease, disposition: Disposition, sink: ResultSink<Answer>, awaited: boolean): void {
    const { kind, delivery } = disposition;
    if (kind !== 'renew') lease.state = 'sent';
    if (kind === 'retry' || kind === 'release') this.returned++;
    if (this.#closed) return sink.fail(closedError());
    // The next message of a key waits for this one's disposition.
    this.#dispositions.add(disposition, weightOf(disposition), sink, undefined, awaited || kind !== 'ack' || delivery.key !== undefined);
  }

  /** Acknowledges a message of a deleted queue, which says nothing of its handler and so passes its features by. */
  discard(lease: Lease): void {
    this.settling++;
    this.send(lease, { kind: 'ack', delivery: lease.delivery }, lease, false);
  }

  callFeature(lease: Lease, method: FeatureMethod, args: unknown[]): unknown {
    if (!this.hooks) throw missingFeatures(method);
    return this.hooks.call(lease, method, args);
  }

  extend(lease: Lease, ms: number, caller: ResultSink): void {
    lease.execution?.extend(ms);
    this.#renewer.extend(lease, ms, caller);
  }

  /** After a disposition that did not get through: a broker that pushes would otherwise count it as held for ever. */
  giveUp(delivery: Delivery): void {
    if (!this.#closed) this.#dispositions.add({ kind: 'release', delivery }, 0, IGNORE_RESULT);
  }

  forget(lease: Lease): void {
    const { state } = lease;
    lease.state = 'ended';
    if (!this.#held.delete(lease)) return;
    this.bytes -= lease.delivery.body.length + LEASE_OVERHEAD_BYTES;
    if (!lease.execution) lease.releaseSlot?.();
    if (state === 'preparing' || state === 'sent') this.settling--;
    // The end of a batch of dispositions tells of those that it answered directly.
    if (state !== 'sent' || lease.features) this.#changed();
  }

  /** Resolves when the dispositions so far have their answers. */
  flushed(): Promise<void> | undefined {
    // A send that middleware still holds may come to wait for our caller, so an acknowledgement behind it is not waited for.
    if (this.#deferred.size === 0 || this.runtime.heldByMiddleware > 0) return this.#dispositions.flushed();
    return Promise.all(this.#deferred).then(() => this.#dispositions.flushed());
  }

  /** Closes the consumer if it has nothing under way, which lets a standby take over. The next take opens another. */
  closeConsumerIfIdle(): void {
    if (!this.#consumer || this.leases.length > 0 || this.#dispositions.done < this.#dispositions.added) return;
    this.#closing = Promise.allSettled([this.#closing, this.#consumer.close()]);
    this.#consumer = undefined;
  }

  /** Hands back what has no disposition yet, and closes the consumer. */
  async close(deadline: AbortSignal): Promise<void> {
    for (const lease of this.leases.slice()) lease.endOverdue();
    releaseAll(this.leases.toSorted((a, b) => a.takenAt - b.takenAt));
    if (this.#deferred.size > 0) await until(Promise.all(this.#deferred), deadline);
    const flushed = this.flushed();
    if (flushed) await until(flushed, deadline);
    // An answer can start more work, such as telling a child's parent.
    await this.#dispositions.applied.idle(deadline);
    this.#closed = true;
    this.#renewer.stop();
    this.#dispositions.abandon(
      new NoticesError('UNAVAILABLE', 'Closing timed out before the broker confirmed this, so the message may run again.'),
    );
    this.#unwatch();
    await until(Promise.all([this.#closing, this.#consumer?.close(), this.hooks?.close()]), deadline);
  }

  /** `lease` is told how its features' disposition went. */
  #defer(work: Promise<Disposition | void>, lease?: Lease): Promise<void> {
    const deferred: Promise<void> = work.then(
      (sent) => (this.#deferred.delete(deferred), lease?.succeed(sent!.kind)),
      (thrown: unknown) => (this.#deferred.delete(deferred), lease?.fail(asNoticesError(thrown))),
    );
    this.#deferred.add(deferred);
    return deferred;
  }

  /** The handler's sends come first: a crash in between then repeats the message, instead of losing what its handler sent. */
  async #sendWhenReady(lease: Lease, asked: Disposition, sends: HandlerSends | undefined, awaited: boolean): Promise<void> {
    const failure = sends && (await sends.answered());
    const disposition = failure ? lease.refuseAck(failure) : asked;
    if (lease.transaction) await lease.transaction.answered;
    if (!lease.features) return this.send(lease, disposition, lease, awaited);
    await this.#defer(lease.features.settle(disposition), lease);
  }
}

/** Last first, since each goes to the front of its queue. */
export function releaseAll(leases: readonly Lease[]): void {
  for (const lease of leases.toReversed()) lease.release();
}
