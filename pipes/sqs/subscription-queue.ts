import type { Message } from '@aws-sdk/client-sqs';
import { asNoticesError, newId, NoticesError, retry, sleep } from '../../lib/pipe/index.js';
import { BATCH_SIZE } from './batches.js';
import { isMissing, isUnanswered } from './errors.js';
import type { QueueRegistry } from './queue-registry.js';
import { LONGEST_POLL_S, type Queue } from './queue.js';
import { ABANDONED_MS, ALIVE, sweep } from './sweep.js';
import type { Topic } from './topic.js';

const HEARTBEAT_MS = 300_000;
// How long a broadcast is held up when the reply that carried it is lost.
const HIDE_S = 5;
// A new queue may seem to be missing for a second.
const SETTLING_MS = 2000;
const POLLS_AT_ONCE = 8;

export interface SubscriptionQueueEvents {
  receive(messages: Message[]): void;
  /** The queue or its subscription has gone, and broadcasts with it. */
  lost(): void;
  /** The queue went unread for so long that SQS may have deleted broadcasts from it. */
  missed(): void;
}

/** One instance's private queue on the topic. */
export class SubscriptionQueue {
  readonly #registry: QueueRegistry;
  readonly #topic: Topic;
  readonly #events: SubscriptionQueueEvents;
  readonly #closing = new AbortController();
  #name = '';
  #queue: Queue | undefined;
  #subscription: string | undefined;
  #subscriptionInDoubt = false;
  #opening: Promise<Queue> | undefined;
  #openedAt: number | undefined;

  constructor(registry: QueueRegistry, topic: Topic, events: SubscriptionQueueEvents) {
    this.#registry = registry;
    this.#topic = topic;
    this.#events = events;
  }

  get isOpen(): boolean {
    return this.#openedAt !== undefined;
  }

  /** After a failure it may be called again, and goes on with the same queue. */
  open(): Promise<Queue> {
    return (this.#opening ??= this.#open().catch((error: unknown) => {
      this.#opening = undefined;
      throw error;
    }));
  }

  /** Never rejects: what it cannot remove is left for a sweep. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#opening?.catch(() => {});
    try {
      // A subscription whose reply was lost exists all the same.
      const subscription =
        this.#subscription ?? (this.#subscriptionInDoubt ? (await this.#topic.subscriptions()).get(this.#name) : undefined);
      // In this order, since a sweep finds a subscription by its queue.
      if (subscription) await this.#topic.unsubscribe(subscription);
      await this.#queue?.delete();
    } catch (thrown) {
      this.#report(thrown);
    }
  }

  async #open(): Promise<Queue> {
    if (this.#registry.options.create === false) {
      const remedy = 'Work on a queue that the topic feeds instead.';
      throw new NoticesError('REFUSED', `Subscribing on SQS creates a private queue, and creation is switched off. ${remedy}`);
    }
    const topicArn = await this.#topic.arn();
    const { requests, names } = this.#registry;
    await requests.started;
    this.#name ||= `${names.prefix('l')}${requests.clock.now().toString(36)}-${newId().replaceAll('-', '')}`;
    const region = await requests.client.config.region();
    const arnIn = (account: string): string => `arn:${topicArn.split(':')[1]}:sqs:${region}:${account}:${this.#name}`;
    const allowTopic = {
      Effect: 'Allow',
      Principal: { Service: 'sns.amazonaws.com' },
      Action: 'sqs:SendMessage',
      // The topic may be another account's, and ours is not known until the queue exists.
      Resource: arnIn('*'),
      Condition: { ArnEquals: { 'aws:SourceArn': topicArn } },
    };
    const Policy = JSON.stringify({ Version: '2012-10-17', Statement: [allowTopic] });
    const { broadcastKmsKeyId: KmsMasterKeyId } = this.#registry.options;
    const attributes = { Policy, MessageRetentionPeriod: String(ABANDONED_MS / 1000), ...(KmsMasterKeyId && { KmsMasterKeyId }) };
    const queue = (this.#queue ??= this.#registry.helper(this.#name, { attributes }));
    // A queue's URL ends in its account and its name.
    const queueArn = arnIn((await queue.create()).split('/').at(-2)!);
    this.#subscription = await this.#topic.subscribe(topicArn, queueArn).catch((error: unknown) => {
      this.#subscriptionInDoubt ||= isUnanswered(error);
      throw error;
    });
    this.#openedAt = performance.now();
    void this.#listen(queue);
    void this.#heartbeat(queue, this.#subscription);
    return queue;
  }

  async #listen(queue: Queue): Promise<void> {
    const { signal } = this.#closing;
    const { clock } = queue.requests;
    let extraPolls = 0;
    let readAt = clock.now();
    const receive = async (waitSeconds: number): Promise<number> => {
      const messages = await queue.receive({ max: BATCH_SIZE, hideSeconds: HIDE_S, waitSeconds, signal });
      if (signal.aborted) return 0;
      if (clock.now() - readAt > ABANDONED_MS) this.#events.missed();
      readAt = clock.now();
      if (messages.length === 0) return 0;
      this.#events.receive(messages);
      // One that is not deleted comes again, and is dropped as a repeat.
      void queue.remove(messages);
      return messages.length;
    };
    const drain = async (): Promise<void> => {
      extraPolls++;
      while ((await receive(0).catch(() => 0)) === BATCH_SIZE);
      extraPolls--;
    };
    const poll = async (): Promise<void> => {
      const { mayPoll } = queue.requests;
      const count = await receive(mayPoll ? LONGEST_POLL_S : 0);
      if (count === BATCH_SIZE && extraPolls < POLLS_AT_ONCE - 1) void drain();
      if (count === 0 && !mayPoll) await sleep(1000, signal);
    };
    const when = (thrown: unknown, tries: number): boolean => {
      if (isMissing(thrown) && performance.now() - this.#openedAt! > SETTLING_MS) return false;
      if (tries === 0) this.#report(thrown);
      return true;
    };
    try {
      while (!signal.aborted) await retry(poll, { when, signal });
    } catch {
      if (!signal.aborted) this.#events.lost();
    }
  }

  async #heartbeat(queue: Queue, subscription: string): Promise<void> {
    const { signal } = this.#closing;
    for (let beat = 0; !signal.aborted; beat++) {
      try {
        if (beat > 0) await queue.tag({ [ALIVE]: String(queue.requests.clock.now()) });
        if (beat > 0 && !(await this.#topic.hasSubscription(subscription)) && !signal.aborted) return this.#events.lost();
        if (beat % (ABANDONED_MS / HEARTBEAT_MS) === 0) await sweep(this.#registry, this.#topic, this.#name);
      } catch (thrown) {
        if (!signal.aborted) this.#report(thrown);
      }
      await sleep(HEARTBEAT_MS, signal);
    }
  }

  /** An outage shows in the connection's status. */
  #report(thrown: unknown): void {
    const error = asNoticesError(thrown);
    if (error.code !== 'UNAVAILABLE' && error.code !== 'CLOSED') this.#registry.host.warn(error);
  }
}
