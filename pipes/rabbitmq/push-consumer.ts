import type { Message } from 'amqplib';
import { after, Condition, Deque, realClock } from '../../lib/pipe/index.js';
import { ignore } from './amqp-connection.js';
import { type Subscription, type ConsumerChannel } from './consumer-channel.js';
import type { ConsumerSession, Receiver, AmqpDelivery } from './consumer-session.js';
import type { Dependencies } from './dependencies.js';
import { requeueInfoOf } from './requeue-log.js';
import { WorkerLock } from './worker-lock.js';

// How long a take with no wait allows for a push from a queue that is not empty. The broker may favour another consumer.
const PUSH_WAIT_MS = 20;
const PUSH_WAITS = 25;
// A worker that is busy with another queue, or with older deliveries, may not empty its inbox. After this long, it is handed back.
const UNCLAIMED_MS = 300;
// AMQP's prefetch counts messages, not bytes, so large ones that follow small ones arrive in their thousands. See `#dropBody`.
const MOST_INBOX_BYTES = 16 * 1024 * 1024;
// A standby is told when it gets the lock. It looks this often only to contend again if the lock's channel has closed.
const STANDBY_POLL_MS = 1000;
// By this factor, a prefetch count is worth replacing before it is reached.
const FAR_TOO_SMALL = 4;
const NO_BODY = Buffer.alloc(0);

/** A worker's subscription. The broker pushes deliveries into an inbox, from which `take` serves them. */
export class PushConsumer implements Receiver {
  readonly #deps: Dependencies;
  readonly #session: ConsumerSession;
  readonly #lock: WorkerLock | undefined;
  readonly #changed = new Condition();
  readonly #inbox = new Deque<AmqpDelivery>();
  #inboxBytes = 0;
  /** Deliveries that came when the inbox was full, and wait to be requeued. */
  readonly #overflow: AmqpDelivery[] = [];
  #channel: ConsumerChannel | undefined;
  #subscription: Subscription | undefined;
  #capacity = 0;
  #onDemand = false;
  #adjusting = false;
  #notifying = false;
  #claimed = false;
  #stopWatching: (() => void) | undefined;

  constructor(deps: Dependencies, session: ConsumerSession, exclusive: boolean) {
    this.#deps = deps;
    this.#session = session;
    const onLockChange = (): void => (this.#lock?.held ? this.#changed.notify() : void this.#adjust(true));
    this.#lock = exclusive ? new WorkerLock(deps, session.connection, session.name, onLockChange) : undefined;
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
      if (channel !== this.#channel) {
        [this.#channel, this.#subscription] = [channel, undefined];
        this.#takeAll();
      }
      if (this.#fetchesOnDemand()) {
        if (this.#subscription) await this.#adjust(true);
        const taken = await (waitMs > 0 ? this.#awaitOne(channel, deadline, signal) : this.#fetch(channel, max, signal));
        if (channel.open) return taken;
        continue;
      }
      if (this.#inbox.length === 0 && !this.#subscription) await this.#session.mutex(() => this.#start(channel));
      if (!channel.open) continue;
      if (this.#inbox.length > 0) return this.#claim(max);
      if (waitMs > 0) {
        const left = deadline - performance.now();
        if (left <= 0) break;
        const standby = this.#lock?.held === false;
        if (this.#subscription || standby || !this.#hasRoom(channel))
          await this.#changed.wait(standby ? Math.min(left, STANDBY_POLL_MS) : left, signal);
      } else {
        const ready = this.#subscription ? await channel.ready() : 0;
        if (this.#inbox.length > 0) continue;
        if (ready === 0 || channel.size >= this.#capacity || ++checks > PUSH_WAITS) break;
        await this.#changed.nextWithin(realClock, PUSH_WAIT_MS, signal);
      }
    }
    return [];
  }

  async resize(capacity: number, onDemand = false): Promise<void> {
    this.#onDemand = onDemand;
    this.#capacity = Math.min(capacity, this.#deps.config.maxPrefetch);
    this.#changed.notify();
    if (this.#capacity <= 1 || !this.#subscription || this.#needsResize(this.#subscription)) await this.#adjust();
  }

  async close(): Promise<void> {
    await this.resize(0);
    this.#stopWatching?.();
    await this.#lock?.release();
  }

  #claim(max: number): AmqpDelivery[] {
    this.#claimed = true;
    const taken = this.#inbox.take(max);
    for (const { body } of taken) this.#inboxBytes -= body.length;
    return taken;
  }

  /**
   * A lasting subscription refills at each acknowledgement, whether or not the worker may start more, and to hand that back is slow.
   * So under a rate each take has a subscription of its own, unless being subscribed is what keeps the queue or the worker's turn.
   */
  #fetchesOnDemand(): boolean {
    if (!this.#onDemand || this.#lock || !this.#canDropBodies()) return false;
    const { queue, queueType, options } = this.#session;
    return !queueType.refusal && !options.exclusive && !queue.options.arguments?.['x-single-active-consumer'];
  }

  /** Takes up to `max` of the messages that are ready. */
  #fetch(channel: ConsumerChannel, max: number, signal: AbortSignal): Promise<AmqpDelivery[]> {
    const session = this.#session;
    const receive = (message: Message): void => this.#receive(channel, message);
    return session.mutex(async () => {
      const count = signal.aborted ? 0 : Math.min(max, await channel.ready(), this.#deps.config.maxPrefetch - channel.size);
      if (count <= 0) return [];
      // Other workers may get there first, and the cancel then comes while messages are moving.
      session.markBusy();
      await session.stop(channel, await channel.subscribe(count, receive, session.options), receive);
      return this.#claim(max);
    });
  }

  async #awaitOne(channel: ConsumerChannel, deadline: number, signal: AbortSignal): Promise<AmqpDelivery[]> {
    const session = this.#session;
    const taken: AmqpDelivery[] = [];
    const waiting = (): boolean => taken.length === 0 && channel.open && !signal.aborted && performance.now() < deadline;
    const receive = (message: Message): void => {
      taken.push(session.receive(channel, message));
      this.#changed.notify();
    };
    while (waiting() && channel.size >= this.#deps.config.maxPrefetch) await this.#changed.wait(deadline - performance.now(), signal);
    if (!waiting()) return taken;
    const subscription = await channel.subscribe(1, receive, session.options);
    while (waiting()) await this.#changed.wait(deadline - performance.now(), signal);
    if (channel.open) await session.stop(channel, subscription, receive);
    return taken;
  }

  #hasRoom(channel: ConsumerChannel): boolean {
    return channel.size < this.#capacity;
  }

  /** Changing the prefetch count takes a new subscription, so it is changed only once it holds the worker back or is exceeded. */
  #needsResize({ prefetch, held }: Subscription): boolean {
    const capacity = this.#capacity;
    // Quick handlers acknowledge part of what arrives before the rest is here, so they seldom hold the full count.
    if (prefetch < capacity) return held >= (capacity >= prefetch * FAR_TOO_SMALL ? prefetch / 2 : prefetch);
    return prefetch > capacity && (capacity <= 1 || this.#channel!.size > capacity);
  }

  /** Call it under the session's mutex. */
  async #start(channel: ConsumerChannel): Promise<void> {
    if (this.#subscription || !channel.open || !this.#hasRoom(channel) || (await this.#lock?.attempt()) === false) return;
    if (this.#capacity > 0) await this.#subscribe(channel);
  }

  #receive(channel: ConsumerChannel, message: Message): void {
    if (channel !== this.#channel) return;
    const delivery = this.#session.receive(channel, message);
    if ((this.#inboxBytes > MOST_INBOX_BYTES || this.#overflow.length > 0) && this.#canDropBodies()) return this.#dropBody(delivery);
    this.#inbox.push(delivery);
    this.#inboxBytes += delivery.body.length;
    this.#notifySoon();
  }

  /** Other queues take a message back only as a copy, or must always have a subscription. */
  #canDropBodies(): boolean {
    const { kind, transient } = this.#session.queueType;
    return (kind === 'ours' || kind === 'classic') && !transient;
  }

  /** Nothing can stop what the broker has already sent. So the body is freed at once, and the message requeued after the cancel. */
  #dropBody(delivery: AmqpDelivery): void {
    delivery.info = requeueInfoOf(delivery.message);
    delivery.body = delivery.message.content = NO_BODY;
    delivery.bodyDropped = true;
    if (this.#overflow.push(delivery) === 1) void this.#adjust(true);
  }

  #takeAll(): AmqpDelivery[] {
    this.#inboxBytes = 0;
    return [...this.#inbox.take(), ...this.#overflow.splice(0)];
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
          await session.handBack(this.#takeAll());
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
    if (growing && !overlap && this.#capacity > subscription.prefetch && this.#hasRoom(channel)) await this.#subscribe(channel);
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
}
