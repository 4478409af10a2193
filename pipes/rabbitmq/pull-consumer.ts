import type { Message } from 'amqplib';
import { NoticesError, sleep } from '../../lib/pipe/index.js';
import type { ConsumerChannel } from './consumer-channel.js';
import type { ConsumerSession, Receiver, AmqpDelivery } from './consumer-session.js';
import type { Dependencies } from './dependencies.js';

// An auto-delete queue is polled, since cancelling a subscription would delete it.
const POLL_MS = 100;

export const noStreams = (name: string): NoticesError =>
  new NoticesError('UNSUPPORTED', `${JSON.stringify(name)} is a stream, from which nothing can be taken or peeked. Read it with work().`);

/** Takes no more than is asked for, for `dequeue`. */
export class PullConsumer implements Receiver {
  readonly #session: ConsumerSession;
  readonly #aborted: Dependencies['abortedDequeues'];
  #takes = 0;
  readonly #closeIfIdle = (): Promise<void> | undefined => {
    const { channel, mutex } = this.#session;
    return channel?.open && channel.size + this.#takes + mutex.activeCount === 0 ? channel.close() : undefined;
  };

  constructor(deps: Dependencies, session: ConsumerSession) {
    this.#aborted = deps.abortedDequeues;
    this.#session = session;
    session.connection.idleClosers.add(this.#closeIfIdle);
  }

  take(max: number, waitMs: number, signal: AbortSignal): Promise<AmqpDelivery[]> {
    this.#takes++;
    return this.#take(max, waitMs, signal).finally(() => this.#takes--);
  }

  async resize(): Promise<void> {}

  async close(): Promise<void> {
    this.#session.connection.idleClosers.delete(this.#closeIfIdle);
  }

  async #take(max: number, waitMs: number, signal: AbortSignal): Promise<AmqpDelivery[]> {
    const session = this.#session;
    session.spread();
    const channel = await session.open();
    const { kind, transient } = session.queueType;
    if (kind === 'stream') throw noStreams(session.name);
    const taken: AmqpDelivery[] = [];
    const fetch = (): Promise<number> =>
      channel.fetch(max - taken.length, kind === 'ours', (message) => taken.push(session.receive(channel, message)), session.options);
    if (waitMs > 0 && !transient) await this.#awaitOne(channel, taken, waitMs, signal);
    if (!signal.aborted && (waitMs === 0 || transient || taken.length > 0)) await fetch();
    if (taken.length === 0 && waitMs > 0 && transient) await sleep(Math.min(waitMs, POLL_MS), signal);
    return taken;
  }

  async #awaitOne(channel: ConsumerChannel, taken: AmqpDelivery[], waitMs: number, signal: AbortSignal): Promise<void> {
    const deadline = performance.now() + waitMs;
    const receive = (message: Message): unknown => taken.push(this.#session.receive(channel, message));
    const subscription = await channel.subscribe(1, receive, this.#session.options);
    while (taken.length === 0 && channel.open && !signal.aborted && performance.now() < deadline)
      await channel.changed.wait(deadline - performance.now(), signal);
    const { name } = this.#session;
    const stopped = this.#session.stop(channel, subscription, receive);
    if (signal.aborted) this.#aborted.set(name, stopped);
    await stopped.finally(() => this.#aborted.get(name) === stopped && this.#aborted.delete(name));
  }
}
