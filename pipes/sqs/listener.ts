import type { Message } from '@aws-sdk/client-sqs';
import { asNoticesError, Condition, type Broadcast, newId, NoticesError, PatternIndex, retryDelayMs, sleep } from '../../lib/pipe/index.js';
import { throwFirst } from './batches.js';
import type { Directory } from './directory.js';
import { Inbox } from './inbox.js';
import type { Queue } from './queue.js';
import type { Topic } from './topic.js';
import { pack, unpack, unwrap } from './wire.js';

// SNS, SQS and a retried publish can each deliver twice. So many ids are kept to notice it.
const REMEMBERED = 50_000;

/** An instance's subscriptions. They share one inbox, which exists while there are any. */
export class Listener {
  readonly #directory: Directory;
  readonly #topic: Topic;
  readonly #wanted = new Set<string>();
  readonly #live = new PatternIndex<string>();
  readonly #markers = new Map<string, Condition>();
  readonly #closing = new AbortController();
  readonly #leaving = new Set<Promise<void>>();
  #heard = new Set<string>();
  #heardBefore = new Set<string>();
  #inbox: Inbox | undefined;

  constructor(directory: Directory, topic: Topic) {
    this.#directory = directory;
    this.#topic = topic;
  }

  async subscribe(pattern: string): Promise<void> {
    this.#wanted.add(pattern);
    const inbox = (this.#inbox ??= this.#newInbox());
    const wasOpen = inbox.isOpen;
    const queue = await inbox.open();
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

  #newInbox(): Inbox {
    const inbox: Inbox = new Inbox(this.#directory, this.#topic, {
      receive: (messages) => this.#hear(messages),
      missed: () => this.#directory.host.missed(),
      lost: () => void (this.#inbox === inbox && this.#replace()),
    });
    return inbox;
  }

  async #leave(): Promise<void> {
    const leaving = this.#inbox?.close();
    this.#inbox = undefined;
    for (const bell of this.#markers.values()) bell.notify();
    if (!leaving) return;
    this.#leaving.add(leaving);
    await leaving;
    this.#leaving.delete(leaving);
  }

  async #replace(): Promise<void> {
    void this.#leave();
    const inbox = (this.#inbox = this.#newInbox());
    let reported = false;
    for (let tries = 0; this.#inbox === inbox; tries++) {
      try {
        await inbox.open();
        return this.#directory.host.missed();
      } catch (thrown) {
        const error = asNoticesError(thrown);
        if (error.code === 'REFUSED' && !reported) this.#directory.host.warn(error);
        reported ||= error.code === 'REFUSED';
        await sleep(retryDelayMs(tries), this.#closing.signal);
      }
    }
  }

  /** The inbox gets every channel, so it may hold broadcasts from before a new subscription. A marker sent behind them lets them pass. */
  async #catchUp(queue: Queue): Promise<void> {
    const id = newId();
    const bell = new Condition();
    this.#markers.set(id, bell);
    const arrived = bell.wait(queue.link.timeoutMs);
    try {
      throwFirst(await queue.send([pack({ body: '{}', attributes: {}, meta: { v: 1, id } })], false));
      await arrived;
    } finally {
      bell.notify();
      this.#markers.delete(id);
    }
  }

  #hear(messages: Message[]): void {
    const broadcasts: Broadcast[] = [];
    for (const message of messages) {
      const envelope = unwrap(unpack(message, false));
      const { id, channel, unreadable } = envelope;
      this.#markers.get(id)?.notify();
      if (unreadable)
        this.#directory.host.warn(new NoticesError('UNDECODABLE', `A broadcast on the SNS topic was dropped: ${unreadable}.`));
      if (channel === undefined || this.#live.match(channel).length === 0 || this.#heard.has(id) || this.#heardBefore.has(id)) continue;
      if (this.#heard.add(id).size === REMEMBERED) [this.#heardBefore, this.#heard] = [this.#heard, new Set()];
      broadcasts.push({ ...envelope, channel });
    }
    if (broadcasts.length > 0) this.#directory.host.hear(broadcasts);
  }
}
