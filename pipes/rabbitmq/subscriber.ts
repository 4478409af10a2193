import type { Channel, Message } from 'amqplib';
import pLimit from 'p-limit';
import { newId, retry, type Broadcast, realClock, sleep } from '../../lib/pipe/index.js';
import { ignore } from './amqp-connection.js';
import type { Dependencies } from './dependencies.js';
import { translateError } from './errors.js';
import { every } from './every.js';
import { EXCLUSIVE } from './locks.js';
import { contentOf } from './wire.js';

// Other subscriptions may keep the queue from ever being empty.
const DRAIN_CHECKS = 100;
// A deleted exchange takes its bindings with it and tells nobody, so they are made again this often, this many at a time.
const REBIND_MS = 5000;
const REBOUND_AT_ONCE = 100;
// What the broker keeps for an instance that reads too slowly. Beyond that it drops the oldest.
const BACKLOG = { 'x-max-length': 100_000, 'x-max-length-bytes': 64 * 1024 * 1024, 'x-overflow': 'drop-head' };
// The least time between two reports of dropped broadcasts.
const MISSED_MS = 1000;
const TEMPORARY = { ...EXCLUSIVE, autoDelete: true };

/** RabbitMQ 4.3 allows two `#` in a binding. Hearing too much is harmless, since lib filters. */
function keyOf(pattern: string): string {
  const words = pattern.split('.');
  const second = words.indexOf('#', words.indexOf('#') + 1);
  return words.lastIndexOf('#') > second && second > 0 ? words.slice(0, second + 1).join('.') : pattern;
}

interface Live {
  channel: Channel;
  queue: string;
}

/** One exclusive queue for all of an instance's subscriptions. It exists only while there are some. */
export class Subscriber {
  readonly #deps: Dependencies;
  readonly #patterns = new Set<string>();
  #live: Live | undefined;
  readonly #mutex = pLimit(1);
  #heard: Broadcast[] = [];
  /** The queue was lost, so subscribers are owed a `MISSED` once it is back. */
  #gap = false;
  #reopening = false;
  #nextRebound = 0;

  constructor(deps: Dependencies) {
    this.#deps = deps;
  }

  subscribe(pattern: string): Promise<void> {
    return this.#exclusively(async () => {
      const live = await this.#open();
      await this.#bind(live.queue, pattern);
      if (this.#patterns.has(pattern)) await this.#hearEarlier(live);
      this.#patterns.add(pattern);
    });
  }

  unsubscribe(pattern: string): Promise<void> {
    const { connection, topology } = this.#deps;
    return this.#exclusively(async () => {
      this.#patterns.delete(pattern);
      const live = this.#live;
      if (this.#patterns.size === 0) this.#gap = false;
      if (!live) return;
      const shared = pattern.includes('#') && [...this.#patterns].some((other) => keyOf(other) === keyOf(pattern));
      if (!shared) await connection.use((channel) => channel.unbindQueue(live.queue, topology.exchanges[0], keyOf(pattern)));
      await this.#hearEarlier(live);
      if (this.#patterns.size > 0) return;
      this.#live = undefined;
      await live.channel.close().catch(ignore);
    });
  }

  #exclusively<T>(step: () => Promise<T>): Promise<T> {
    return this.#mutex(step).catch((thrown: unknown) => Promise.reject(translateError(thrown)));
  }

  /** A broadcast that was confirmed earlier may still be on its way, since confirms come by another connection. */
  async #hearEarlier({ channel, queue }: Live): Promise<void> {
    for (let checks = 0; checks < DRAIN_CHECKS && (await channel.checkQueue(queue)).messageCount > 0;) checks++;
    // Any round trip: its reply follows the deliveries.
    await channel.prefetch(0);
  }

  async #bind(queue: string, pattern: string): Promise<void> {
    const { connection, topology } = this.#deps;
    await topology.declareChannels();
    await connection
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

  async #open(): Promise<Live> {
    if (this.#live) return this.#live;
    const { connection, names, host } = this.#deps;
    const channel = await connection.channel();
    const queue = names.helper('subscriber', newId());
    const close = (): void => void channel.close().catch(ignore);
    const stopRebinding = every(REBIND_MS, () => void this.#exclusively(() => this.#rebind(queue)).catch(close));
    let open = true;
    channel.on('close', () => {
      stopRebinding();
      open = false;
      if (this.#live?.channel === channel) void this.#reopen();
    });
    try {
      const deadLetterExchange = await this.#watchDrops(channel, close);
      await channel.assertQueue(queue, { ...TEMPORARY, deadLetterExchange, arguments: { ...TEMPORARY.arguments, ...BACKLOG } });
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

  /** The only sign of a drop is a dead letter, so a second queue keeps the latest one. Resolves with the exchange that feeds it. */
  async #watchDrops(channel: Channel, close: () => void): Promise<string> {
    const { names, host, closing } = this.#deps;
    const name = names.helper('missed', newId());
    const report = (message: Message): void => {
      host.missed();
      sleep(MISSED_MS, closing, realClock)
        .then(() => channel.ack(message))
        .catch(ignore);
    };
    await channel.assertQueue(name, { ...TEMPORARY, maxLength: 1, overflow: 'drop-head' });
    await channel.assertExchange(name, 'fanout', { durable: false, autoDelete: true });
    await channel.bindQueue(name, name, '');
    await channel.prefetch(1);
    await channel.consume(name, (message) => (message ? report(message) : close()));
    return name;
  }

  async #reopen(): Promise<void> {
    const { connection, host, closing } = this.#deps;
    this.#live = undefined;
    this.#gap = this.#patterns.size > 0;
    if (this.#reopening) return;
    this.#reopening = true;
    let warned = false;
    const warnOnce = (error: unknown): boolean => {
      if (translateError(error).code !== 'UNAVAILABLE' && !warned) host.warn(translateError(error));
      warned ||= translateError(error).code !== 'UNAVAILABLE';
      return true;
    };
    const reopen = (): Promise<unknown> => this.#exclusively(async () => this.#gap && !closing.aborted && this.#open());
    while (this.#gap && !closing.aborted)
      await retry(reopen, { when: warnOnce, signal: closing, wake: connection.changed }, realClock).catch(ignore);
    this.#reopening = false;
  }

  #hear(message: Message): void {
    if (this.#heard.push({ channel: message.fields.routingKey, ...contentOf(message) }) > 1) return;
    void Promise.resolve().then(() => {
      const heard = this.#heard;
      this.#heard = [];
      this.#deps.host.hear(heard);
    });
  }
}
