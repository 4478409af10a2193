import type { Channel, Message } from 'amqplib';
import { newId, retryDelayMs, type Broadcast } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { fault } from './faults.js';
import { ignore } from './link.js';
import { every, realWait } from './time.js';
import { contentOf } from './wire.js';

// Other subscriptions may keep the queue from ever being empty.
const DRAIN_LOOKS = 100;
// A deleted exchange takes its bindings with it and tells nobody, so they are made again this often, this many at a time.
const REBIND_MS = 5000;
const REBOUND_AT_ONCE = 100;

/** RabbitMQ 4.3 allows two `#` in a binding. Hearing too much is harmless, since lib filters. */
function keyOf(pattern: string): string {
  const words = pattern.split('.');
  const second = words.indexOf('#', words.indexOf('#') + 1);
  return words.lastIndexOf('#') > second && second > 0 ? words.slice(0, second + 1).join('.') : pattern;
}

/** One exclusive queue for all of an instance's subscriptions. It exists only while there are some. */
export class Subscriber {
  readonly #broker: Broker;
  readonly #patterns = new Set<string>();
  #live: { channel: Channel; queue: string } | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #heard: Broadcast[] = [];
  #gap = false;
  #mending = false;
  #nextRebound = 0;

  constructor(broker: Broker) {
    this.#broker = broker;
  }

  subscribe(pattern: string): Promise<void> {
    return this.#inTurn(async () => {
      const { queue } = await this.#open();
      await this.#bind(queue, pattern);
      this.#patterns.add(pattern);
    });
  }

  unsubscribe(pattern: string): Promise<void> {
    const { link, topology } = this.#broker;
    return this.#inTurn(async () => {
      this.#patterns.delete(pattern);
      const live = this.#live;
      if (this.#patterns.size === 0) this.#gap = false;
      if (!live) return;
      const shared = pattern.includes('#') && [...this.#patterns].some((other) => keyOf(other) === keyOf(pattern));
      if (!shared) await link.use((channel) => channel.unbindQueue(live.queue, topology.exchanges[0], keyOf(pattern)));
      // What was published before this call may still be on its way, as confirms come by another connection.
      for (let looks = 0; looks < DRAIN_LOOKS && (await live.channel.checkQueue(live.queue)).messageCount > 0;) looks++;
      await live.channel.prefetch(0);
      if (this.#patterns.size > 0) return;
      this.#live = undefined;
      await live.channel.close().catch(ignore);
    });
  }

  #inTurn<T>(step: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(step);
    this.#turn = result.catch(ignore);
    return result.catch((thrown: unknown) => Promise.reject(fault(thrown)));
  }

  async #bind(queue: string, pattern: string): Promise<void> {
    const { link, topology } = this.#broker;
    await topology.declareChannels();
    await link
      .use((channel) => channel.bindQueue(queue, topology.exchanges[0], keyOf(pattern)))
      .catch((thrown: unknown) => {
        topology.forgetAll();
        throw thrown;
      });
  }

  async #rebind(queue: string): Promise<void> {
    if (this.#live?.queue !== queue) return;
    const first = this.#nextRebound < this.#patterns.size ? this.#nextRebound : 0;
    this.#nextRebound = first + REBOUND_AT_ONCE;
    for (const pattern of [...this.#patterns].slice(first, this.#nextRebound)) await this.#bind(queue, pattern);
  }

  async #open(): Promise<{ queue: string }> {
    if (this.#live) return this.#live;
    const { link, names, host } = this.#broker;
    const channel = await link.channel();
    const queue = names.helper('subscriber', newId());
    const close = (): void => void channel.close().catch(ignore);
    const stopRebinding = every(REBIND_MS, () => void this.#inTurn(() => this.#rebind(queue)).catch(close));
    let open = true;
    channel.on('close', () => {
      stopRebinding();
      open = false;
      if (this.#live?.channel === channel) void this.#mend();
    });
    try {
      await channel.assertQueue(queue, { exclusive: true, autoDelete: true, durable: false, arguments: { 'x-queue-type': 'classic' } });
      await channel.consume(queue, (message) => (message ? this.#hear(message) : close()), { noAck: true });
      await Promise.all([...this.#patterns].map((pattern) => this.#bind(queue, pattern)));
      if (!open) throw new Error('the channel was closed');
    } catch (thrown) {
      close();
      throw thrown;
    }
    this.#live = { channel, queue };
    if (this.#gap) host.missed();
    this.#gap = false;
    return this.#live;
  }

  async #mend(): Promise<void> {
    const { link, host, closing } = this.#broker;
    this.#live = undefined;
    this.#gap = this.#patterns.size > 0;
    if (this.#mending) return;
    this.#mending = true;
    for (let tries = 0, warned = false; this.#gap && !closing.aborted; tries++) {
      await realWait(link.changed, retryDelayMs(tries), closing);
      await this.#inTurn(async () => this.#gap && !closing.aborted && (await this.#open())).catch((thrown: unknown) => {
        const error = fault(thrown);
        if (error.code === 'UNAVAILABLE' || warned) return;
        warned = true;
        host.warn(error);
      });
    }
    this.#mending = false;
  }

  #hear(message: Message): void {
    if (this.#heard.push({ channel: message.fields.routingKey, ...contentOf(message) }) > 1) return;
    void Promise.resolve().then(() => {
      const heard = this.#heard;
      this.#heard = [];
      this.#broker.host.hear(heard);
    });
  }
}
