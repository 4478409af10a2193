import type { Message, Options } from 'amqplib';
import pLimit from 'p-limit';
import { NoticesError, type ConsumeOptions, realClock } from '../../lib/pipe/index.js';
import { ignore, type AmqpConnection } from './amqp-connection.js';
import { tagOf, ConsumerChannel, type Subscription } from './consumer-channel.js';
import type { Dependencies } from './dependencies.js';
import { translateError } from './errors.js';
import { assertArgumentsFit } from './frames.js';
import { workOptions, type WorkOptions } from './options.js';
import type { PublishRequest } from './publisher.js';
import { RequeueLog, requeueInfoOf, markCancelled, type RequeueInfo } from './requeue-log.js';
import { StreamCursor } from './stream-cursor.js';
import { canRequeue, needsClassic, type Queue, type QueueType } from './topology.js';
import { Received, unchanged, writtenCrashes } from './wire.js';

// For each acknowledgement the broker scans its channel's unsettled deliveries, so `dequeue` opens another channel at this many.
const CROWDED = 2000;
// A queue that has delivered nothing for this long is unlikely to in the instant of a cancel.
const QUIET_MS = 1000;

// A worker keeps its place in a stream when it closes its consumer and later opens another.
const cursors = new WeakMap<ConsumeOptions, StreamCursor>();

export interface AmqpDelivery extends Received {
  /** A delivery tag means something only on the channel that gave it. */
  receivedOn: ConsumerChannel;
  /** Its place in the order of arrival, across channels. */
  serial: number;
  /** Set once its crashes have been counted. */
  info?: RequeueInfo;
  /** Its body was freed to save memory, so it can only be requeued. */
  bodyDropped?: true;
}

/** How a consumer gets messages: pushed to a worker, or pulled for `dequeue`. */
export interface Receiver {
  take(max: number, waitMs: number, signal: AbortSignal): Promise<AmqpDelivery[]>;
  resize(capacity: number, onDemand?: boolean): Promise<void>;
  close(): Promise<void>;
}

/** A consumer's channel, opened again when it is lost, and the ways to settle its deliveries. */
export class ConsumerSession {
  readonly connection: AmqpConnection;
  readonly name: string;
  readonly requeueLog: RequeueLog;
  queueType: QueueType = { kind: 'unknown', transient: false };
  channel: ConsumerChannel | undefined;
  /** Acknowledgements wait for this, which is set while a subscription is being cancelled. */
  cancelling: Promise<unknown> | undefined;
  /** Called when the channel has room again, or is lost. */
  onChange: () => void = ignore;
  /** Puts messages at the front of the worker's inbox. */
  keep: (taken: AmqpDelivery[]) => void = ignore;
  /** For starting, stopping and handing back. */
  readonly mutex = pLimit(1);

  readonly #deps: Dependencies;
  readonly #consumeOptions: ConsumeOptions;
  #opening: Promise<ConsumerChannel> | undefined;
  /** Channels that hold many deliveries, and take no more for now. */
  #aside: ConsumerChannel[] = [];
  #received = 0;
  /** When the latest messages came. It is set once for each take, to avoid reading the clock for each message. */
  #busyAt = -Infinity;
  #releases: AmqpDelivery[] = [];
  #cursor: StreamCursor | undefined;
  #closed = false;
  /** The worker's `amqp` option, or what is wrong with it, which each take then reports. */
  readonly #amqpOption: WorkOptions | undefined;
  readonly #badOption: unknown;
  readonly #stopPreferring: (() => void) | undefined;

  constructor(deps: Dependencies, connection: AmqpConnection, name: string, consumeOptions: ConsumeOptions) {
    this.#deps = deps;
    this.#consumeOptions = consumeOptions;
    this.connection = connection;
    this.name = name;
    this.requeueLog = new RequeueLog(deps, name);
    try {
      this.#amqpOption = consumeOptions.amqp && workOptions(consumeOptions.amqp, name);
    } catch (thrown) {
      this.#badOption = thrown;
    }
    this.#stopPreferring = this.#amqpOption?.declare && deps.topology.prefer(name, this.#amqpOption.declare);
  }

  get queue(): Queue {
    return this.#deps.topology.queue(this.name);
  }

  get options(): Options.Consume {
    const options = { ...this.#deps.config.consume(this.name), ...this.#amqpOption?.consume };
    const next = this.#cursor?.next;
    return next === undefined
      ? options
      : { ...options, arguments: { ...options.arguments, 'x-stream-offset': { '!': 'long', value: next } } };
  }

  open(): ConsumerChannel | Promise<ConsumerChannel> {
    return this.channel?.open ? this.channel : (this.#opening ??= this.#open().finally(() => (this.#opening = undefined)));
  }

  /** Sets a crowded channel aside, so that `open` gives another. One that has emptied by half is reused, which bounds their number. */
  spread(): void {
    const { channel } = this;
    if (!channel?.open || channel.size < CROWDED) return;
    this.channel = this.#aside.find(({ open, size }) => open && size < CROWDED / 2);
    this.#aside = [...this.#aside.filter((other) => other.open && other !== this.channel), channel];
  }

  receive(channel: ConsumerChannel, message: Message): AmqpDelivery {
    const delivery = new Received(message, this.#deps.topology.exchanges) as AmqpDelivery;
    delivery.receivedOn = channel;
    delivery.serial = this.#received++;
    this.#cursor?.received(message);
    return delivery;
  }

  markBusy(): void {
    this.#busyAt = realClock.monotonicMs();
  }

  /**
   * Cancels a subscription. Settle none of its deliveries meanwhile. The broker requeues any that are on their way at the cancel, which
   * must not count as crashes. So other workers are told of the cancel, and those that stay in the queue are fetched.
   */
  async stop(channel: ConsumerChannel, subscription: Subscription, receive: (message: Message) => void): Promise<void> {
    const before = subscription.held;
    await channel.drain(subscription);
    if (subscription.held >= subscription.prefetch || this.queueType.kind !== 'ours') return channel.cancel(subscription);
    const busy = subscription.held > before || realClock.monotonicMs() - this.#busyAt < QUIET_MS;
    if (busy && (await channel.consumers()) > 1) await this.requeueLog.recordCancel();
    await channel.cancel(subscription);
    for (let room = subscription.prefetch - subscription.held; room > 0; room--) {
      let returned = false;
      await channel.fetch(1, false, (message) => {
        returned = message.fields.redelivered;
        if (returned) markCancelled(message);
        receive(message);
      });
      if (!returned) break;
    }
  }

  explain(thrown: unknown): NoticesError {
    return (!(thrown instanceof NoticesError) && this.channel?.open === false && this.channel.error) || translateError(thrown);
  }

  /**
   * Acknowledges deliveries that are still held, and resolves with the channels on which that may have failed. With `reject` they leave
   * the queue through its dead-letter exchange.
   */
  async ack(taken: readonly AmqpDelivery[], reject = false): Promise<ConsumerChannel[]> {
    const failed: ConsumerChannel[] = [];
    if (taken.length === 0) return failed;
    while (this.cancelling) await this.cancelling;
    const ackOn = async (channel: ConsumerChannel): Promise<void> => {
      const own = taken.filter((each) => each.receivedOn === channel);
      if (reject) channel.reject(own.map(tagOf));
      else channel.ack(own.map(tagOf));
      if (this.#cursor) for (const { message } of own) this.#cursor.settled(message);
      const synced = channel.sync();
      this.onChange();
      await synced;
    };
    await Promise.all(channelsOf(taken).map((channel) => ackOn(channel).catch(() => failed.push(channel))));
    return failed;
  }

  /** Requeues deliveries, and resolves as `ack` does. Calls that wait for the mutex are served together, which keeps the order. */
  async release(taken: readonly AmqpDelivery[]): Promise<ConsumerChannel[]> {
    if (taken.length === 0) return [];
    this.#releases = this.#releases.concat(taken);
    await this.mutex(() => this.handBack([]));
    return channelsOf(taken).filter((channel) => !channel.open);
  }

  /** Call it under `mutex`. Never rejects: if the channel fails, the broker requeues the deliveries anyway. */
  async handBack(more: readonly AmqpDelivery[]): Promise<void> {
    const taken = [...this.#releases, ...more].filter(isHeld).toSorted((a, b) => a.serial - b.serial);
    this.#releases = [];
    if (taken.length === 0) return;
    // A stream takes nothing back, and its other readers have these messages anyway.
    if (this.#cursor) return this.keep(taken);
    try {
      await this.requeueLog.loadIfNeeded(taken.map((each) => (each.info ??= requeueInfoOf(each.message))));
      for (const each of taken) each.crashes = writtenCrashes(each.message) + this.requeueLog.crashesOf(each.info!);
      // Other workers would count an unrecorded requeue as a crash. A copy carries its own counts.
      if (!canRequeue(this.queueType) || this.requeueLog.suspended) await this.replace(taken.filter(({ bodyDropped }) => !bodyDropped));
      const left = taken.filter(isHeld);
      await this.requeueLog.recordRequeues(left.map(({ info }) => info!));
      for (let start = 0, end = 0; start < left.length; start = end) {
        const channel = left[start]!.receivedOn;
        while (left[end]?.receivedOn === channel) end++;
        await channel.requeue(left.slice(start, end).map(tagOf));
      }
    } catch {
      await Promise.all(channelsOf(taken).map((channel) => channel.close()));
    }
    this.onChange();
  }

  /** Sends copies to the back of the queue, and acknowledges those that were stored. The rest stay held. */
  async replace(taken: readonly AmqpDelivery[], copies?: readonly PublishRequest[]): Promise<void> {
    const { publisher } = this.#deps;
    copies ??= taken.map((each) => publisher.copy(this.queue, each, unchanged(each)));
    await publisher.move(taken, copies, (stored) => this.ack(stored.filter(isHeld)));
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#stopPreferring?.();
    await this.#opening?.catch(ignore);
    await this.mutex(() => Promise.all([this.channel, ...this.#aside].map(async (channel) => channel?.close())));
  }

  async #open(): Promise<ConsumerChannel> {
    const { topology, host, closing } = this.#deps;
    const { queue } = this;
    await this.connection.tried(closing);
    if (this.#badOption) throw this.#badOption;
    assertArgumentsFit(this.options, this.connection.frameMax, 'consume');
    this.queueType = await topology.declare(queue);
    this.#warnOfMismatch();
    this.#cursor = this.queueType.kind === 'stream' ? (cursors.get(this.#consumeOptions) ?? new StreamCursor()) : undefined;
    if (this.#cursor) cursors.set(this.#consumeOptions, this.#cursor);
    else cursors.delete(this.#consumeOptions);
    this.#cursor?.rewind();
    if (this.#closed) throw new NoticesError('CLOSED', 'The consumer was closed.');
    this.channel = new ConsumerChannel(await this.connection.lastingChannel(), queue.name, (channel) => {
      const { error } = channel;
      if (error) topology.forget(queue);
      // A lost connection is reported as a status, and a refused request by its caller.
      if (error && channel.unprompted && !this.#closed) host.warn(error);
      this.onChange();
    });
    this.channel.mayCount = !this.queueType.refusal;
    this.channel.guarded = this.queueType.kind !== 'classic' && this.connection.version.startsWith('3.');
    return this.channel;
  }

  /** Warns if the queue lacks something that the worker's `declare` asks for, such as priorities. Our own defaults do not count. */
  #warnOfMismatch(): void {
    const [declare, { mismatch, kind }] = [this.#amqpOption?.declare, this.queueType];
    if (!declare || !mismatch) return;
    const aboutDefaults = /arg 'x-(queue-type|delivery-limit|overflow)'/.test(mismatch);
    if (aboutDefaults && (kind === 'classic' || !needsClassic(declare))) return;
    const what = `Queue ${JSON.stringify(this.name)} exists with other options than amqp.declare, and is used as it is (${mismatch})`;
    this.#deps.host.warn(new NoticesError('REFUSED', `${what}. To change them, delete the queue.`));
  }
}

export const channelsOf = (taken: readonly AmqpDelivery[]): ConsumerChannel[] => [...new Set(taken.map(({ receivedOn }) => receivedOn))];
/** After a blocked event loop, a lost channel looks open until it is used. */
export const syncChannels = (taken: readonly AmqpDelivery[]): Promise<unknown> =>
  Promise.allSettled(channelsOf(taken).map((channel) => channel.sync()));
export const isHeld = ({ receivedOn, message }: AmqpDelivery): boolean => receivedOn.holds(message);
