import type { Message } from 'amqplib';
import { after, Condition, Deque } from '../../lib/pipe/index.js';
import { ignore } from './amqp-connection.js';
import { MOST_PREFETCH, type Subscription, type ConsumerChannel } from './consumer-channel.js';
import type { ConsumerSession, Receiver, AmqpDelivery } from './consumer-session.js';
import type { Dependencies } from './dependencies.js';
import type { Lock } from './locks.js';
import { realWait } from './time.js';

const STANDBY_POLL_MS = 250;
// The broker logs each failed try at a lock, so while the queue has consumers a standby seldom tries.
const STANDBY_TRY_MS = 3000;
// How long a take with no wait allows for a push from a queue that is not empty. The broker may favour another consumer.
const PUSH_WAIT_MS = 20;
const PUSH_WAITS = 25;
// A worker that is busy with another queue, or with older deliveries, may not empty its inbox. After this long, it is handed back.
const UNCLAIMED_MS = 300;

/** A worker's subscription. The broker pushes deliveries into an inbox, from which `take` serves them. */
export class PushConsumer implements Receiver {
  readonly #deps: Dependencies;
  readonly #session: ConsumerSession;
  readonly #exclusive: boolean;
  readonly #changed = new Condition();
  #inbox = new Deque<AmqpDelivery>();
  #channel: ConsumerChannel | undefined;
  #subscription: Subscription | undefined;
  #capacity = 0;
  #adjusting = false;
  #notifying = false;
  #claimed = false;
  #stopWatching: (() => void) | undefined;
  #lock: Lock | undefined;
  #polledAt = -Infinity;
  #triedAt = -Infinity;

  constructor(deps: Dependencies, session: ConsumerSession, exclusive: boolean) {
    this.#deps = deps;
    this.#session = session;
    this.#exclusive = exclusive;
    session.keep = (taken): void => {
      for (const each of taken.toReversed()) this.#inbox.unshift(each);
      this.#changed.notify();
    };
    session.onChange = (): void => {
      if (!this.#subscription || !this.#channel?.open) this.#changed.notify();
    };
  }

  async take(max: number, waitMs: number, signal: AbortSignal): Promise<AmqpDelivery[]> {
    const deadline = performance.now() + waitMs;
    for (let checks = 0; !signal.aborted;) {
      const channel = await this.#session.open();
      if (channel !== this.#channel) [this.#channel, this.#subscription, this.#inbox] = [channel, undefined, new Deque()];
      if (this.#inbox.length === 0 && !this.#subscription) await this.#session.mutex(() => this.#start(channel));
      if (!channel.open) continue;
      if (this.#inbox.length > 0) {
        this.#claimed = true;
        return this.#inbox.take(max);
      }
      if (waitMs > 0) {
        const left = deadline - performance.now();
        if (left <= 0) break;
        const standby = this.#exclusive && !this.#lock?.held;
        if (this.#subscription || standby || !this.#hasRoom(channel))
          await this.#changed.wait(standby ? Math.min(left, STANDBY_POLL_MS) : left, signal);
      } else {
        const ready = this.#subscription ? await channel.ready() : 0;
        if (this.#inbox.length > 0) continue;
        if (ready === 0 || channel.size >= this.#capacity || ++checks > PUSH_WAITS) break;
        await realWait(this.#changed, PUSH_WAIT_MS, signal);
      }
    }
    return [];
  }

  async resize(capacity: number): Promise<void> {
    this.#capacity = Math.min(capacity, MOST_PREFETCH);
    this.#changed.notify();
    if (this.#capacity <= 1 || !this.#subscription || this.#needsResize(this.#subscription)) await this.#adjust();
  }

  async close(): Promise<void> {
    await this.resize(0);
    this.#stopWatching?.();
    await this.#lock?.release();
  }

  #hasRoom(channel: ConsumerChannel): boolean {
    return channel.size < this.#capacity;
  }

  /** Changing the prefetch count takes a new subscription, so it is changed only once it holds the worker back or is exceeded. */
  #needsResize({ prefetch, held }: Subscription): boolean {
    const capacity = this.#capacity;
    if (prefetch < capacity) return held >= prefetch;
    return prefetch > capacity && (capacity <= 1 || this.#channel!.size > capacity);
  }

  /** Call it under the session's mutex. */
  async #start(channel: ConsumerChannel): Promise<void> {
    if (this.#subscription || !channel.open || !this.#hasRoom(channel) || (this.#exclusive && !(await this.#acquireLock()))) return;
    if (this.#capacity > 0) await this.#subscribe(channel);
  }

  #receive(channel: ConsumerChannel, message: Message): void {
    if (channel !== this.#channel) return;
    this.#inbox.push(this.#session.receive(channel, message));
    this.#notifySoon();
  }

  async #subscribe(channel: ConsumerChannel): Promise<void> {
    const subscription = await channel.subscribe(
      this.#capacity,
      (message, from) => {
        this.#receive(channel, message);
        if (from === this.#subscription && from.prefetch !== this.#capacity && !this.#adjusting && this.#needsResize(from))
          void this.#adjust();
      },
      this.#session.options,
    );
    if (channel !== this.#channel) return;
    this.#subscription = subscription;
    this.#changed.notify();
    if (!this.#adjusting && this.#needsResize(subscription)) void this.#adjust();
  }

  /** Fits the subscription to the capacity. `unclaimed` cancels it until the next take, whatever the capacity. */
  #adjust(unclaimed = false): Promise<void> {
    const session = this.#session;
    this.#adjusting = true;
    return session.mutex(async () => {
      const [channel, subscription] = [this.#channel, this.#subscription];
      this.#adjusting = false;
      if (!channel?.open) return;
      try {
        const growing = !unclaimed && subscription !== undefined && subscription.prefetch < this.#capacity;
        if (subscription && (growing || unclaimed || this.#needsResize(subscription))) await this.#replace(channel, subscription, growing);
        // The whole inbox, to keep the order: lib may be handing back earlier messages too.
        if (!growing && (channel.size > this.#capacity || !this.#subscription) && channel === this.#channel)
          await session.handBack(this.#inbox.take());
      } catch {
        // The next take starts afresh.
        await channel.close();
      }
      this.#changed.notify();
    });
  }

  async #replace(channel: ConsumerChannel, subscription: Subscription, growing: boolean): Promise<void> {
    const session = this.#session;
    const overlap = session.queueType.transient && this.#capacity > 0;
    if (overlap) await this.#subscribe(channel);
    const stopped = session.stop(channel, subscription, (message) => this.#receive(channel, message));
    session.cancelling = stopped.catch(ignore).then(() => (session.cancelling = undefined));
    await stopped;
    if (this.#subscription === subscription) this.#subscription = undefined;
    if (growing && !overlap && this.#capacity > subscription.prefetch) await this.#subscribe(channel);
  }

  /** One read from the socket brings many deliveries. Waiting a microtask lets one take have them all. */
  #notifySoon(): void {
    if (this.#notifying) return;
    this.#notifying = true;
    void Promise.resolve().then(() => {
      this.#notifying = false;
      this.#changed.notify();
      this.#watch();
    });
  }

  #watch(): void {
    if (this.#stopWatching || this.#inbox.length === 0 || this.#session.queueType.transient) return;
    const inspect = (): void => {
      this.#stopWatching = undefined;
      if (this.#claimed) this.#watch();
      else if (this.#inbox.length > 0) void this.#adjust(true);
      this.#claimed = false;
    };
    this.#stopWatching = after(UNCLAIMED_MS, inspect, false);
  }

  /** Quorum queues ignore AMQP's exclusive flag. The lock is on the consumer's own connection, so they are lost together. */
  async #acquireLock(): Promise<boolean> {
    if (this.#lock?.held) return true;
    const { locks, names } = this.#deps;
    const { connection, name, queue } = this.#session;
    const now = performance.now();
    if (now - this.#polledAt < STANDBY_POLL_MS / 2) return false;
    this.#polledAt = now;
    await this.#lock?.release();
    this.#lock = undefined;
    if (now - this.#triedAt < STANDBY_TRY_MS) {
      const found = await connection.use((channel) => channel.checkQueue(queue.name)).catch(ignore);
      if (found?.consumerCount) return false;
    }
    this.#triedAt = now;
    this.#lock = await locks.attempt(connection, names.helper('worker-lock', name));
    return this.#lock !== undefined;
  }
}
