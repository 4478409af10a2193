import { until } from '../async/time.js';
import { WaitGroup } from '../async/wait-group.js';
import { asNoticesError, Deque, NEVER, type NoticesError, type Traits } from '../pipe/index.js';
import { releaseAll, type LeaseManager } from './lease-manager.js';
import type { Lease } from './lease.js';
import type { ReadAhead } from './read-ahead.js';
import { assertSupported, type WorkerSettings } from './worker-options.js';

// A broker that answers, yet fails this many takes in a row, has a fault that its status does not show.
const QUIET_FAILURES = 3;
// See `Demand.stalled`.
const STALLED_MS = 400;
// Lowering what a broker pushes holds acknowledgements up and hands messages back, so it must have been too much for this long.
export const SHRINK_AFTER_MS = 1000;

/** Fetches from one queue for a worker, and buffers the messages that have not started. */
export class QueueFetcher {
  readonly buffer = new Deque<Lease>();
  readonly manager: LeaseManager;
  /** How many messages the open takes asked for. */
  requested = 0;
  /** The last take brought nothing. */
  empty = false;
  /** The last take brought all that it asked for, so more are probably waiting. */
  full = false;
  /** Why takes fail, until one succeeds. */
  error: NoticesError | undefined;

  readonly takes = new WaitGroup();
  readonly #readAhead: ReadAhead;
  readonly #settings: WorkerSettings;
  readonly #changed: () => void;
  #interrupt = new AbortController();
  #handingBack: Promise<void> | undefined;
  /** A later take can be answered while an asynchronous schema still checks an earlier one's messages. It waits for this, to keep the order. */
  #admitting: Promise<void> | undefined;
  /** Whether the broker pushes, so that the capacity matters. */
  #pushes = false;
  #capacity = 0;
  #capacityNeededAt = 0;
  #onDemand = false;
  #lastTakeAt = 0;
  #failures = 0;

  constructor(manager: LeaseManager, readAhead: ReadAhead, settings: WorkerSettings, changed: () => void) {
    this.manager = manager;
    this.#readAhead = readAhead;
    this.#settings = settings;
    this.#changed = changed;
  }

  get busy(): boolean {
    return this.#handingBack !== undefined;
  }

  get stalled(): boolean {
    return this.takes.count > 0 && this.manager.runtime.clock.monotonicMs() - this.#lastTakeAt > STALLED_MS;
  }

  /** A read-ahead rises and falls many times a second, so the capacity follows it up at once, and down only after a while. */
  steadyCapacity(needed: number): number {
    if (!this.#pushes) return needed;
    const now = this.manager.runtime.clock.monotonicMs();
    // Slow handlers get exactly what they need, since other workers could run the rest.
    if (needed * 2 > this.#capacity && this.#readAhead.limit > 0) this.#capacityNeededAt = now;
    return now - this.#capacityNeededAt < SHRINK_AFTER_MS ? Math.max(needed, this.#capacity) : needed;
  }

  /** `capacity` is for brokers that push; see `Consumer.resize`. */
  async take(max: number, waitMs: number, capacity: number, traits: Traits): Promise<void> {
    const { manager } = this;
    const { signal } = this.#interrupt;
    this.requested += max;
    this.takes.count++;
    try {
      assertSupported(this.#settings, traits);
      const onDemand = manager.permits?.onDemand ?? false;
      if (capacity !== this.#capacity || onDemand !== this.#onDemand) void this.#resize(capacity, onDemand);
      const startedAt = (this.#lastTakeAt = this.manager.runtime.clock.monotonicMs());
      const deliveries = await manager.consumer.take(max, waitMs, signal);
      const bytesBefore = manager.bytes;
      const admitted = manager.admit(deliveries);
      if (deliveries.length > 0)
        this.#readAhead.took(deliveries.length, manager.bytes - bytesBefore, this.manager.runtime.clock.monotonicMs() - startedAt, traits);
      const ready = Array.isArray(admitted) && !this.#admitting;
      const leases = ready ? admitted : await (traits.orderedQueues ? this.#inTurn(admitted) : admitted);
      for (const lease of leases) this.buffer.push(lease);
      this.empty = deliveries.length === 0;
      this.full = deliveries.length === max;
      this.error = undefined;
      this.#failures = 0;
    } catch (thrown) {
      await this.#recover(asNoticesError(thrown), signal);
    }
    this.requested -= max;
    this.takes.end();
    this.#changed();
  }

  /** Ends the open takes and returns all that is unstarted, in one go so that its order survives. */
  handBack(capacity: number, deadline: AbortSignal): Promise<void> {
    const run = async (earlier: Promise<void> | undefined): Promise<void> => {
      if (earlier) await until(earlier, deadline);
      this.#interrupt.abort();
      await this.takes.idle(deadline);
      // A pipe for a broker that pushes holds later messages of its own. Returned apart from the buffer, they could get ahead of it.
      const resized = this.#capacity > capacity ? this.#resize(capacity) : undefined;
      releaseAll(this.buffer.take());
      await until(Promise.all([resized, this.manager.flushed()]), deadline);
      this.#interrupt = new AbortController();
      this.empty = false;
      if (this.#handingBack === handingBack) this.#handingBack = undefined;
      this.#changed();
    };
    const handingBack = run(this.#handingBack);
    return (this.#handingBack = handingBack);
  }

  /** Holds and asks for nothing, while the queue is paused or at its limit. */
  withdraw(): void {
    if (!this.busy && this.buffer.length + this.takes.count + this.#capacity > 0) void this.handBack(0, NEVER);
  }

  closeConsumerIfIdle(): void {
    if (!this.busy && this.takes.count === 0) this.manager.closeConsumerIfIdle();
  }

  async #inTurn(admitted: Lease[] | Promise<Lease[]>): Promise<Lease[]> {
    // Each turn refers to the one before, so it resolves with nothing: a value would keep all earlier messages in memory.
    const turn = Promise.all([admitted, this.#admitting]).then(() => {});
    this.#admitting = turn;
    await turn;
    if (this.#admitting === turn) this.#admitting = undefined;
    return admitted;
  }

  async #resize(capacity: number, onDemand = this.#onDemand): Promise<void> {
    this.#onDemand = onDemand;
    this.#capacity = capacity;
    this.#pushes = this.manager.consumer.resize !== undefined;
    await this.manager.consumer.resize?.(capacity, onDemand);
  }

  async #recover(error: NoticesError, signal: AbortSignal): Promise<void> {
    const { broker, events } = this.manager.runtime;
    if (signal.aborted) return;
    const connected = broker.status.state === 'connected' || broker.status.state === 'blocked';
    // An outage is reported by the connection manager, and any other fault is reported once.
    const unavailable = error.code === 'UNAVAILABLE';
    if (unavailable ? connected && this.#failures === QUIET_FAILURES : error.code !== this.error?.code && !broker.refusal)
      events.report(error);
    this.error = error;
    // Later queues are served meanwhile.
    this.empty = true;
    this.#changed();
    await broker.pause(this.#failures++, signal);
    if (!connected && (broker.status.state === 'connected' || broker.status.state === 'blocked')) this.#failures = 0;
    // A take on an empty queue waits for a message, and the error would stand until one came. Any other take answers at once.
    this.empty = false;
  }
}
