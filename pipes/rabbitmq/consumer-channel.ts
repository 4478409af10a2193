import type { Channel, Message, Options } from 'amqplib';
import { Condition, NoticesError, realClock } from '../../lib/pipe/index.js';
import { ignore, type AmqpConnection } from './amqp-connection.js';
import { answersRequest, messageWithTag } from './amqplib-internals.js';
import { translateError } from './errors.js';
import type { Queue } from './topology.js';

// A quorum queue keeps the order of at most 32 messages in one requeue, and of about 32 requeues in flight.
const REQUEUE_RUN = 32;
const REQUEUES_IN_FLIGHT = 16;
// How long to wait for the queue to show a change, when others may be changing it too.
const CATCH_UP_MS = 1000;
// Messages that arrive closer together than this are a steady stream.
const LULL_MS = 10;
const STREAM_MS = 100;
// About the longest that a write to a busy disk takes, and ample time for a few of them.
const BURST_MS = 100;
const BURST_CLEARS_MS = 500;

// The most that AMQP can express.
const MOST_PREFETCH = 0xffff;

/** One AMQP consumer. */
export interface Subscription {
  tag: string;
  readonly prefetch: number;
  /** Its unsettled deliveries. At `prefetch`, nothing more can be on its way. */
  held: number;
  ended: boolean;
}

/** A channel that takes from one queue, and the deliveries that it has yet to settle. */
export class ConsumerChannel {
  open = true;
  /** Why the broker closed the channel. `undefined` if its connection was simply lost. */
  error: NoticesError | undefined;
  /** The broker closed it by itself, so no caller gets the error. */
  unprompted = false;
  /**
   * When a quorum queue is deleted and at once declared again, RabbitMQ 3 moves its consumers to the new queue and then delivers nothing
   * to them. With this set, we use a channel-wide prefetch count, which makes the broker cancel them instead.
   */
  guarded = false;
  /** Whether this user may ask for the queue's counts. A refusal would close the channel. */
  mayCount = true;
  /** Notified at each delivery, and on closing. */
  readonly changed = new Condition();
  readonly #channel: Channel;
  readonly #queue: string;
  /** By delivery tag, oldest first. */
  readonly #held = new Map<number, Subscription>();
  /** Stands for the deliveries that came by `get`. */
  readonly #gets: Subscription = { tag: '', prefetch: Infinity, held: 0, ended: true };
  #lowest = 1;
  #burst = { since: 0, acks: 0 };
  #busyUntil = 0;

  constructor(channel: Channel, queue: string, onClose: (closed: ConsumerChannel) => void = ignore) {
    this.#channel = channel;
    this.#queue = queue;
    channel.on('error', (error: Error) => {
      this.error ??= translateError(error);
      this.unprompted = !answersRequest(error);
    });
    channel.on('close', () => {
      this.open = false;
      this.#held.clear();
      this.changed.notify();
      onClose(this);
    });
  }

  get size(): number {
    return this.#held.size;
  }

  holds(message: Message): boolean {
    return this.open && this.#held.has(message.fields.deliveryTag);
  }

  /** A round trip: the broker has then read all that we sent, and we all that it sent. Acknowledgements get no reply of their own. */
  async sync(): Promise<void> {
    await this.#channel.prefetch(MOST_PREFETCH, this.guarded);
  }

  /** How many messages are ready. Deliveries that had left the queue by then have arrived. */
  async ready(): Promise<number> {
    const [{ messageCount }] = await Promise.all([this.#counts(), this.sync()]);
    return messageCount;
  }

  async consumers(): Promise<number> {
    return (await this.#counts()).consumerCount;
  }

  async subscribe(
    prefetch: number,
    receive: (message: Message, subscription: Subscription) => void,
    options?: Options.Consume,
  ): Promise<Subscription> {
    const subscription: Subscription = { tag: '', prefetch, held: 0, ended: false };
    const onMessage = (message: Message | null): void => {
      if (!message) return this.#cancelled();
      this.#hold(message, subscription);
      receive(message, subscription);
      this.changed.notify();
    };
    // Requested together, so that no other prefetch count comes between.
    const channel = this.#channel;
    const [, { consumerTag }] = await Promise.all([
      channel.prefetch(prefetch),
      channel.consume(this.#queue, onMessage, options),
      this.guarded && this.sync(),
    ]);
    subscription.tag = consumerTag;
    return subscription;
  }

  /**
   * Waits, for a while, until no delivery is on its way. At a cancel, a quorum queue requeues such deliveries unseen by us, and they
   * would count as crashes. Call it before `cancel`, and settle none of the subscription's deliveries in between.
   */
  async drain(subscription: Subscription): Promise<void> {
    const start = realClock.monotonicMs();
    while (subscription.held < subscription.prefetch && this.open) {
      const [before, ready] = [subscription.held, await this.ready()];
      if (subscription.held < subscription.prefetch) await this.changed.nextWithin(realClock, LULL_MS);
      if (ready === 0 && subscription.held === before) break;
      if (realClock.monotonicMs() - start > (ready === 0 ? STREAM_MS : CATCH_UP_MS) && (ready === 0 || subscription.held === before)) break;
    }
  }

  async cancel(subscription: Subscription): Promise<void> {
    await this.#channel.cancel(subscription.tag);
    subscription.ended = true;
  }

  /** Takes up to `max` messages that are ready now, and says how many. `bulk` briefly adds a consumer, which is far faster. */
  async fetch(max: number, bulk: boolean, receive: (message: Message) => void, options?: Options.Consume): Promise<number> {
    let count = 0;
    while (count < max) {
      const message = await this.#channel.get(this.#queue);
      if (!message) break;
      this.#hold(message, this.#gets);
      receive(message);
      const more = Math.min(max - ++count, message.fields.messageCount, MOST_PREFETCH);
      if (more === 0) break;
      if (!bulk || more < 4) continue;
      const subscription = await this.subscribe(more, receive, options);
      await this.drain(subscription);
      await this.cancel(subscription);
      count += subscription.held;
    }
    return count;
  }

  /** The oldest deliveries, up to the first that stays unsettled, share one acknowledgement. */
  ack(tags: readonly number[]): void {
    let last = 0;
    for (const tag of tags) this.#drop(tag);
    const oldest = this.#oldest();
    for (const tag of tags) if (tag < oldest && tag > last) last = tag;
    const singles = tags.filter((tag) => tag > oldest);
    if (last > 0) this.#channel.ack(messageWithTag(last), true);
    for (const tag of singles) this.#channel.ack(messageWithTag(tag));
    this.#countBurst(singles.length + 1);
  }

  reject(tags: readonly number[]): void {
    for (const tag of tags) {
      this.#drop(tag);
      this.#channel.reject(messageWithTag(tag), false);
    }
    this.#countBurst(tags.length);
  }

  /** Returns deliveries, by default all of them, to the front of the queue in their order, and waits until they are there. */
  async requeue(tags: readonly number[] = [...this.#held.keys()]): Promise<void> {
    if (tags.length === 0) return;
    const { messageCount, consumerCount } = await this.#counts();
    const left = tags.filter((tag) => this.#held.has(tag)).toSorted((a, b) => a - b);
    // The broker counts a cancelled consumer while it holds a delivery. If there are others, the length may never rise.
    const ended = [...new Set(this.#held.values())].filter((subscription) => subscription.ended).length;
    let timeoutMs = consumerCount > ended ? LULL_MS : CATCH_UP_MS;
    for (let next = 0; next < left.length;) {
      for (let returns = 0; returns < REQUEUES_IN_FLIGHT && next < left.length; returns++) next = this.#requeueRun(left, next);
      if (!(await this.#awaitLength(messageCount + next, timeoutMs))) timeoutMs = LULL_MS;
    }
    await this.sync();
  }

  async close(): Promise<void> {
    if (!this.open) return;
    this.open = false;
    if (!this.error) await this.#awaitAcks().catch(ignore);
    await this.#channel.close().catch(ignore);
  }

  /**
   * The broker's channel buffers acknowledgements that a quorum queue cannot keep up with, and loses them if it closes. The only sign
   * that they have arrived is that our cancelled consumers are no longer counted.
   */
  async #awaitAcks(): Promise<void> {
    while (realClock.monotonicMs() < this.#busyUntil && (await this.#counts()).consumerCount > 0)
      await this.changed.nextWithin(realClock, 2);
  }

  #countBurst(acks: number): void {
    const now = realClock.monotonicMs();
    if (now - this.#burst.since > BURST_MS) this.#burst = { since: now, acks: 0 };
    if ((this.#burst.acks += acks) > REQUEUES_IN_FLIGHT) this.#busyUntil = now + BURST_CLEARS_MS;
  }

  #requeueRun(tags: readonly number[], start: number): number {
    const subscription = this.#held.get(tags[start]!);
    let end = start;
    while (end - start < REQUEUE_RUN && end < tags.length && tags[end] === this.#oldest() && this.#held.get(tags[end]!) === subscription)
      this.#drop(tags[end++]!);
    const multiple = end > start;
    if (!multiple) this.#drop(tags[end++]!);
    this.#channel.nack(messageWithTag(tags[end - 1]!), multiple, true);
    return end;
  }

  async #counts(): Promise<{ messageCount: number; consumerCount: number }> {
    return this.mayCount ? this.#channel.checkQueue(this.#queue) : { messageCount: 0, consumerCount: 0 };
  }

  async #awaitLength(count: number, timeoutMs: number): Promise<boolean> {
    if (!this.mayCount) return true;
    const deadline = realClock.monotonicMs() + timeoutMs;
    while ((await this.#counts()).messageCount < count) {
      if (realClock.monotonicMs() > deadline) return false;
      await this.changed.nextWithin(realClock, 1);
    }
    return true;
  }

  #oldest(): number {
    if (this.#held.size === 0) return Infinity;
    // A channel's tags count up from 1.
    while (!this.#held.has(this.#lowest)) this.#lowest++;
    return this.#lowest;
  }

  #hold(message: Message, subscription: Subscription): void {
    this.#held.set(message.fields.deliveryTag, subscription);
    subscription.held++;
  }

  #drop(tag: number): void {
    const subscription = this.#held.get(tag);
    if (subscription) subscription.held--;
    this.#held.delete(tag);
  }

  // Our deliveries came from a queue that is gone, and must not be settled against a new queue of that name.
  #cancelled(): void {
    const what = `RabbitMQ cancelled the consumer of ${JSON.stringify(this.#queue)}, as it does when a queue is deleted`;
    this.error ??= new NoticesError('UNAVAILABLE', `${what}. The queue is declared again, and work resumes.`);
    this.unprompted = true;
    void this.close();
  }
}

export const tagOf = ({ message }: { message: Message }): number => message.fields.deliveryTag;

/** Runs `work` on a channel of its own. Whatever it leaves unsettled is requeued. */
export async function withChannel<T>(connection: AmqpConnection, queue: Queue, work: (channel: ConsumerChannel) => Promise<T>): Promise<T> {
  const channel = new ConsumerChannel(await connection.channel(), queue.name);
  try {
    const result = await work(channel);
    await channel.requeue();
    await channel.sync();
    return result;
  } catch (thrown) {
    throw channel.error ?? translateError(thrown, true);
  } finally {
    await channel.close();
  }
}
