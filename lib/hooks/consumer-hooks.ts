import { IndexedSet } from '../async/indexed-set.js';
import { KeyRates } from '../limits/key-rate.js';
import { QueuePermits } from '../limits/queue-permits.js';
import { EXTRA_HEADER, extraOf } from '../message/extra.js';
import { asNoticesError, NoticesError, type Delivery } from '../pipe/index.js';
import type { QueueStates } from '../store/queue-state.js';
import type { FeatureMethod } from '../work/lease-parts.js';
import type { Lease } from '../work/lease.js';
import type { HookOptions, QueueHooks } from '../work/queue-hooks.js';
import { TransactionalAck } from '../work/transactional-ack.js';
import { MessageHooks } from './message-hooks.js';
import type { ConsumerParts, FeatureParts } from './parts.js';

// How often the records of running messages are read, which is how a handler hears of `cancel`.
const CHECK_MS = 400;
// Synchronised clocks are far closer than this.
const SKEW_MS = 5000;

/** Joins one consumer of a queue to the features that the queue, or a message on it, uses. */
export class ConsumerHooks implements QueueHooks {
  readonly permits: QueuePermits;
  readonly #parts: ConsumerParts<MessageHooks>;
  readonly #stopFiring: (() => void) | undefined;
  readonly #queue: string;
  readonly #checkMs: number;
  readonly #running = new IndexedSet<MessageHooks>();
  /** By key, the answer for the latest message that has yet to start. */
  readonly #admitting = new Map<string, Promise<boolean>>();
  #cancelCheck: (() => void) | undefined;
  #toldOfNoStore = false;
  #toldOfSkew = false;

  constructor(
    parts: FeatureParts,
    states: QueueStates,
    queue: string,
    { leaseMs, streaming, forwarding }: HookOptions,
    changed: () => void,
  ) {
    this.#queue = queue;
    this.#checkMs = Math.min(CHECK_MS, leaseMs / 6);
    this.permits = new QueuePermits(parts.store, states, queue, leaseMs, changed);
    this.#parts = {
      ...parts,
      keyRates: new KeyRates(parts.store, this.permits.state, queue),
      forwarding,
      watch: (message): void => (this.#running.add(message), this.#checkLater()),
      unwatch: (message): void => void this.#running.delete(message),
    };
    this.#stopFiring = streaming ? parts.schedules.fire(queue) : undefined;
  }

  get hasStore(): boolean {
    return this.#parts.store.exists !== false;
  }

  beforeStart(lease: Lease): Promise<boolean> | undefined {
    this.adopt(lease);
    const admitting = this.#inKeyOrder(lease.delivery.key, (lease.features as MessageHooks | undefined)?.admit());
    if (!admitting) return undefined;
    const tellRate = this.permits.delay();
    const answer = (mayRun: boolean): boolean => (tellRate?.(mayRun), mayRun);
    return admitting.then(
      (admitted) => answer(admitted && lease.state === 'held'),
      (thrown: unknown) => this.#handBack(lease, thrown).then(() => answer(false)),
    );
  }

  adopt(lease: Lease): void {
    const { headers, key } = lease.delivery;
    const isKeyLimited = key !== undefined && this.#parts.keyRates.exist;
    if (lease.hasSteps !== false || isKeyLimited || headers?.[EXTRA_HEADER] !== undefined) this.#hooksOf(lease);
  }

  call(lease: Lease, method: FeatureMethod, args: unknown[]): unknown {
    if (method === 'transaction') return new TransactionalAck(lease);
    if ((method === 'progress' || method === 'log') && !lease.features) return undefined;
    return this.#hooksOf(lease).call(method, args);
  }

  /** Where the broker has no clock, senders stamp messages by their own. */
  checkSkew({ createdAt }: Delivery): void {
    const { brokerClock, broker, events } = this.#parts.families.records.runtime;
    const aheadMs = createdAt - brokerClock.now();
    if (aheadMs < SKEW_MS || brokerClock.known || broker.local || this.#toldOfSkew) return;
    this.#toldOfSkew = true;
    const what = `A message on ${JSON.stringify(this.#queue)} was sent ${aheadMs} ms in the future.`;
    events.report(
      new NoticesError('REFUSED', `${what} Clock skew between its sender and this machine makes ttlMs wrong; synchronise them.`),
    );
  }

  close(): Promise<void> {
    for (const message of this.#running.members.toReversed()) this.#running.delete(message);
    this.#cancelCheck?.();
    this.#stopFiring?.();
    return this.permits.close();
  }

  /**
   * Some messages must ask the store before they start. A later one of their key waits for that, or it would start first.
   * Only the answers are put in order. Unlike in `KeyRates.inTurn`, they ask at the same time, and so share round trips.
   */
  #inKeyOrder(key: string | undefined, own: Promise<boolean> | undefined): Promise<boolean> | undefined {
    const earlier = key === undefined || this.#admitting.size === 0 ? undefined : this.#admitting.get(key);
    if (key === undefined || (!own && !earlier)) return own;
    const answer = earlier ? Promise.allSettled([own, earlier]).then(() => own ?? true) : own!;
    const forget = (): unknown => this.#admitting.get(key) === answer && this.#admitting.delete(key);
    this.#admitting.set(key, answer);
    answer.then(forget, forget);
    return answer;
  }

  #hooksOf(lease: Lease): MessageHooks {
    if (lease.features) return lease.features as MessageHooks;
    const { store } = this.#parts;
    const { queue, runtime } = lease.manager;
    const extra = extraOf(lease.delivery) ?? {};
    if ((extra.keepMs ?? extra.debounce) !== undefined && !store.exists && !this.#toldOfNoStore) {
      this.#toldOfNoStore = true;
      runtime.events.report(store.missing(`The record of a tracked or debounced message on ${JSON.stringify(queue)}`));
    }
    const hasRecord = store.exists === true && (extra.keepMs ?? extra.schedule ?? extra.debounce) !== undefined;
    return (lease.features = new MessageHooks(this.#parts, lease, extra, hasRecord));
  }

  async #handBack(lease: Lease, thrown: unknown): Promise<void> {
    if (lease.state !== 'held') return;
    lease.manager.runtime.events.report(asNoticesError(thrown));
    // A store that refuses at once would otherwise have the message taken again at once.
    await this.#parts.store.broker.pause(Infinity);
    lease.release();
  }

  #checkLater(): void {
    if (this.#cancelCheck) return;
    const { clock } = this.#parts.store.broker;
    const check = (): void => void this.#check();
    this.#cancelCheck = clock.poll?.(check) ?? clock.after(this.#checkMs, check, false);
  }

  async #check(): Promise<void> {
    for (const message of this.#running.members.filter((each) => !each.isRunning)) {
      this.#running.delete(message);
      message.stopped();
    }
    await Promise.allSettled(this.#running.members.map((each) => each.check()));
    this.#cancelCheck = undefined;
    if (this.#running.members.length > 0) this.#checkLater();
  }
}
