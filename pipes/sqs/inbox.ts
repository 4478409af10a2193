import type { Message } from '@aws-sdk/client-sqs';
import { asNoticesError, newId, NoticesError, retryDelayMs, sleep } from '../../lib/pipe/index.js';
import { BATCH_SIZE } from './batches.js';
import type { Directory } from './directory.js';
import { isMissing, isUnanswered, orMissing } from './errors.js';
import { LONGEST_POLL_S, type Queue } from './queue.js';
import type { Topic } from './topic.js';

const ALIVE = 'notices:v1:aliveAt';
const HEARTBEAT_MS = 300_000;
// Twelve heartbeats: more than any drift of clocks or ordinary outage.
const ABANDONED_MS = 3_600_000;
// How long a broadcast is held up when the reply that carried it is lost.
const HIDE_S = 5;
// A new queue may seem to be missing for a second.
const SETTLING_MS = 2000;
const POLLS_AT_ONCE = 8;

export interface InboxEvents {
  receive(messages: Message[]): void;
  /** The queue or its subscription has gone, and broadcasts with it. */
  lost(): void;
}

/** One instance's private queue on the topic. */
export class Inbox {
  readonly #directory: Directory;
  readonly #topic: Topic;
  readonly #events: InboxEvents;
  readonly #name: string;
  readonly #closing = new AbortController();
  #queue: Queue | undefined;
  #subscription: string | undefined;
  #subscriptionInDoubt = false;
  #opening: Promise<Queue> | undefined;
  #openedAt: number | undefined;

  constructor(directory: Directory, topic: Topic, events: InboxEvents) {
    this.#directory = directory;
    this.#topic = topic;
    this.#events = events;
    this.#name = `${directory.names.prefix('l')}${Date.now().toString(36)}-${newId().replaceAll('-', '')}`;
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
    if (this.#directory.options.create === false) {
      const remedy = 'Work on a queue that the topic feeds instead.';
      throw new NoticesError('REFUSED', `Subscribing on SQS creates a private queue, and creation is switched off. ${remedy}`);
    }
    const topicArn = await this.#topic.arn();
    const queueArn = topicArn.replace(':sns:', ':sqs:').replace(/[^:]+$/, this.#name);
    const allowTopic = {
      Effect: 'Allow',
      Principal: { Service: 'sns.amazonaws.com' },
      Action: 'sqs:SendMessage',
      Resource: queueArn,
      Condition: { ArnEquals: { 'aws:SourceArn': topicArn } },
    };
    const Policy = JSON.stringify({ Version: '2012-10-17', Statement: [allowTopic] });
    const queue = (this.#queue ??= this.#directory.helper(this.#name, { attributes: { Policy } }));
    await queue.create();
    this.#subscription = await this.#topic.subscribe(topicArn, queueArn).catch((error: unknown) => {
      this.#subscriptionInDoubt ||= isUnanswered(error);
      throw error;
    });
    this.#openedAt = performance.now();
    void this.#listen(queue);
    void this.#tend(queue, this.#subscription);
    return queue;
  }

  async #listen(queue: Queue): Promise<void> {
    const { signal } = this.#closing;
    let helpers = 0;
    const receive = async (waitSeconds: number): Promise<number> => {
      const messages = await queue.receive({ max: BATCH_SIZE, hideSeconds: HIDE_S, waitSeconds, signal });
      if (signal.aborted || messages.length === 0) return 0;
      this.#events.receive(messages);
      // One that is not deleted comes again, and is known by its id.
      void queue.remove(messages);
      return messages.length;
    };
    const help = async (): Promise<void> => {
      helpers++;
      while ((await receive(0).catch(() => 0)) === BATCH_SIZE);
      helpers--;
    };
    for (let tries = 0; !signal.aborted;) {
      try {
        const crowded = !queue.link.mayPoll;
        const count = await receive(crowded ? 0 : LONGEST_POLL_S);
        if (count === BATCH_SIZE && helpers < POLLS_AT_ONCE - 1) void help();
        if (count === 0 && crowded) await sleep(1000, signal);
        tries = 0;
      } catch (thrown) {
        if (signal.aborted) return;
        if (isMissing(thrown) && performance.now() - this.#openedAt! > SETTLING_MS) return this.#events.lost();
        if (tries === 0) this.#report(thrown);
        await sleep(retryDelayMs(tries++), signal);
      }
    }
  }

  async #tend(queue: Queue, subscription: string): Promise<void> {
    const { signal } = this.#closing;
    for (let beat = 0; !signal.aborted; beat++) {
      try {
        if (beat > 0) await queue.tag({ [ALIVE]: String(Date.now()) });
        if (beat > 0 && !(await this.#topic.hasSubscription(subscription)) && !signal.aborted) return this.#events.lost();
        if (beat % (ABANDONED_MS / HEARTBEAT_MS) === 0) await this.#sweep();
      } catch (thrown) {
        if (!signal.aborted) this.#report(thrown);
      }
      await sleep(HEARTBEAT_MS, signal);
    }
  }

  /** Removes the inboxes of processes that died. A name tells when its queue was made, and a tag when it was last in use. */
  async #sweep(): Promise<void> {
    const prefix = this.#directory.names.prefix('l');
    const isOld = (time: number): boolean => Date.now() - time > ABANDONED_MS;
    let subscriptions: Map<string, string> | undefined;
    for (const queue of await this.#directory.list(prefix)) {
      const born = /^(\w+)-[0-9a-f]{32}$/.exec(queue.name.slice(prefix.length))?.[1];
      if (!born || queue.name === this.#name || !isOld(parseInt(born, 36))) continue;
      const tags = await orMissing(queue.tags(), undefined);
      if (!tags || !isOld(Number(tags[ALIVE] ?? 0))) continue;
      const subscription = (subscriptions ??= await this.#topic.subscriptions()).get(queue.name);
      if (subscription) await this.#topic.unsubscribe(subscription);
      await queue.delete();
    }
  }

  /** An outage shows in the connection's status. */
  #report(thrown: unknown): void {
    const error = asNoticesError(thrown);
    if (error.code !== 'UNAVAILABLE' && error.code !== 'CLOSED') this.#directory.host.warn(error);
  }
}
