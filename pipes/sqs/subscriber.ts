import type { Message } from '@aws-sdk/client-sqs';
import QuickLRU from 'quick-lru';
import {
  asNoticesError,
  Condition,
  type Broadcast,
  type ChannelsFacet,
  newId,
  NoticesError,
  PatternIndex,
  retry,
} from '../../lib/pipe/index.js';
import { throwFirst } from './batches.js';
import type { QueueRegistry } from './queue-registry.js';
import type { Queue } from './queue.js';
import { SubscriptionQueue } from './subscription-queue.js';
import type { Topic } from './topic.js';
import { pack, unpack, unwrap } from './wire.js';

// SNS, SQS and a retried publish can each deliver twice. So many ids are kept to notice it.
const REMEMBERED = 50_000;

/** An instance's subscriptions. They share one subscription queue, which exists while there are any. */
export class Subscriber implements ChannelsFacet {
  readonly #registry: QueueRegistry;
  readonly #topic: Topic;
  readonly #wanted = new Set<string>();
  readonly #live = new PatternIndex<string>();
  readonly #markers = new Map<string, Condition>();
  readonly #closing = new AbortController();
  readonly #leaving = new Set<Promise<void>>();
  readonly #heard = new QuickLRU<string, true>({ maxSize: REMEMBERED });
  #queue: SubscriptionQueue | undefined;

  constructor(registry: QueueRegistry, topic: Topic) {
    this.#registry = registry;
    this.#topic = topic;
  }

  async subscribe(pattern: string): Promise<void> {
    this.#wanted.add(pattern);
    const privateQueue = (this.#queue ??= this.#newQueue());
    const wasOpen = privateQueue.isOpen;
    const queue = await privateQueue.open();
    if (wasOpen) await this.#catchUp(queue);
    if (this.#wanted.has(pattern)) this.#live.add(pattern, pattern);
  }

  async unsubscribe(pattern: string): Promise<void> {
    this.#wanted.delete(pattern);
    this.#live.delete(pattern, pattern);
    if (this.#wanted.size === 0) await this.#leave();
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([this.#leave(), ...this.#leaving]);
  }

  #newQueue(): SubscriptionQueue {
    const privateQueue: SubscriptionQueue = new SubscriptionQueue(this.#registry, this.#topic, {
      receive: (messages) => this.#hear(messages),
      missed: () => this.#registry.host.missed(),
      lost: () => void (this.#queue === privateQueue && this.#replace()),
    });
    return privateQueue;
  }

  async #leave(): Promise<void> {
    const leaving = this.#queue?.close();
    this.#queue = undefined;
    for (const waiter of this.#markers.values()) waiter.notify();
    if (!leaving) return;
    this.#leaving.add(leaving);
    await leaving;
    this.#leaving.delete(leaving);
  }

  async #replace(): Promise<void> {
    void this.#leave();
    const privateQueue = (this.#queue = this.#newQueue());
    let reported = false;
    const when = (thrown: unknown): boolean => {
      const error = asNoticesError(thrown);
      if (error.code === 'REFUSED' && !reported) this.#registry.host.warn(error);
      reported ||= error.code === 'REFUSED';
      return true;
    };
    const open = async (): Promise<void> => {
      if (this.#queue === privateQueue) await privateQueue.open().then(() => this.#registry.host.missed());
    };
    await retry(open, { when, signal: this.#closing.signal }).catch(() => {});
  }

  /** The queue gets every channel, so it may hold broadcasts from before a new subscription. Waits for a marker sent behind them. */
  async #catchUp(queue: Queue): Promise<void> {
    const id = newId();
    const waiter = new Condition();
    this.#markers.set(id, waiter);
    const arrived = waiter.wait(queue.requests.timeoutMs);
    try {
      throwFirst(await queue.send([pack({ body: '{}', attributes: {}, meta: { v: 1, id } })], false));
      await arrived;
    } finally {
      waiter.notify();
      this.#markers.delete(id);
    }
  }

  #hear(messages: Message[]): void {
    const broadcasts: Broadcast[] = [];
    for (const message of messages) {
      const envelope = unwrap(unpack(message, false));
      const { id, channel, unreadable } = envelope;
      this.#markers.get(id)?.notify();
      if (unreadable) this.#registry.host.warn(new NoticesError('UNDECODABLE', `A broadcast on the SNS topic was dropped: ${unreadable}.`));
      if (channel === undefined || this.#live.match(channel).length === 0 || this.#heard.has(id)) continue;
      this.#heard.set(id, true);
      broadcasts.push({ ...envelope, channel });
    }
    if (broadcasts.length > 0) this.#registry.host.hear(broadcasts);
  }
}
