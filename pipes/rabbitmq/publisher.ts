import { copyThenAck, NoticesError, queueFull, unrouted, type Outcome, type Stored, realClock } from '../../lib/pipe/index.js';
import type { AmqpConnection } from './amqp-connection.js';
import { hasHighPriority, tierHeaders, tiersOf, type Delays } from './delays.js';
import { translateError, NOT_FOUND, replyCode } from './errors.js';
import { isDirectReply } from './names.js';
import { PublishChannelPool } from './publish-channel-pool.js';
import { PublishChannel, type PublishFailure, type Publishing } from './publish-channel.js';
import type { Queue, Topology } from './topology.js';
import { copyOf, ROUTE, STORED, type Change, type Properties, type Received } from './wire.js';

export interface PublishRequest extends Publishing {
  /** `undefined` for a broadcast. */
  queue: Queue | undefined;
  tiers: number[] | undefined;
}

export type Failure = Extract<Outcome, { error: NoticesError }>;

// How long after a refused broadcast `splitsBroadcasts` stays on.
const SPLIT_MS = 600_000;

// A refusal closes a channel, so publishes that need different permissions use different channels.
const [QUEUES, DELAYS, CHANNELS] = [0, 1, 2];
const poolOf = ({ queue, tiers }: PublishRequest): number => (tiers ? DELAYS : queue ? QUEUES : CHANNELS);
const waitsApart = ({ tiers, properties }: PublishRequest): boolean => tiers !== undefined && hasHighPriority(properties);
const destinationOf = (request: PublishRequest): string => `${poolOf(request)} ${waitsApart(request)} ${request.queue?.name}`;

/** Publishes with confirms, on a connection that does nothing else, since an alarm stops all of it. */
export class Publisher {
  readonly #connection: AmqpConnection;
  readonly #topology: Topology;
  readonly #delays: Delays;
  readonly #pools = [QUEUES, DELAYS, CHANNELS].map(() => new PublishChannelPool((onClose) => this.#openChannel(onClose)));
  #broadcastNackedAt = -Infinity;

  constructor(connection: AmqpConnection, topology: Topology, delays: Delays) {
    this.#connection = connection;
    this.#topology = topology;
    this.#delays = delays;
  }

  /** The broker's reason, while an alarm blocks publishing. */
  get alarm(): string | undefined {
    return this.#connection.blocked;
  }

  /**
   * A nack does not say which queue refused. A bound queue's must fail the broadcast, and a subscriber's, as on a dead node, must not.
   * So after a nack, broadcasts go to the two separately. That costs a second publish, which is why it is not the rule.
   */
  get splitsBroadcasts(): boolean {
    return realClock.monotonicMs() - this.#broadcastNackedAt < SPLIT_MS;
  }

  request(queue: Queue, body: Buffer, properties: Properties, delayMs = 0, copy = false): PublishRequest {
    // Without `mandatory`, the broker confirms a message that reached no queue. With it, it returns even a delivered direct reply.
    properties.mandatory = !isDirectReply(queue.name);
    if (delayMs <= 0) return { queue, tiers: undefined, exchange: '', routingKey: queue.name, body, properties, copy };
    const tiers = tiersOf(delayMs);
    properties.headers = { ...properties.headers, ...tierHeaders(tiers, queue, hasHighPriority(properties)) };
    return { queue, tiers, exchange: this.#delays.exchange(tiers[0]!), routingKey: queue.name, body, properties, copy };
  }

  copy(queue: Queue, stored: Received, change: Change, delayMs = 0): PublishRequest {
    return this.request(queue, stored.message.content, copyOf(stored, change), delayMs, true);
  }

  /** Resolves once the messages are written, in order. `confirmed` gives the failures. It never rejects, but an alarm holds it up. */
  async dispatch(requests: readonly PublishRequest[]): Promise<{ confirmed: Promise<Failure[]> }> {
    this.#assertOpen();
    const releases: (() => void)[] = [];
    const channels = await this.#prepare(requests, releases);
    const [only] = channels.size === 1 ? channels.values() : [];
    const failures = new Promise<[number, PublishFailure][]>((resolve) => {
      const found: [number, PublishFailure][] = [];
      let open = requests.length;
      if (open === 0) resolve(found);
      requests.forEach((request, index) => {
        const done = (failure: PublishFailure | undefined): void => {
          if (failure) found.push([index, failure]);
          if (--open === 0) resolve(found);
        };
        const channel = only ?? channels.get(destinationOf(request))!;
        if (channel instanceof NoticesError) done(channel);
        else if (this.alarm !== undefined) done(this.#blockedError(false));
        else channel.publish(request, done);
      });
    });
    void failures.then(() => releases.forEach((release) => release()));
    return { confirmed: failures.then((found) => (found.length === 0 ? [] : this.#explainAll(requests, found))) };
  }

  /** For callers that hold deliveries while they wait: rejects when an alarm begins, though the messages may still be stored later. */
  async unlessBlocked<T>(sending: Promise<T>): Promise<T> {
    const settled = new AbortController();
    const end = (): void => settled.abort();
    sending.then(end, end);
    while (!settled.signal.aborted && this.#connection.blocked === undefined) await this.#connection.changed.wait(Infinity, settled.signal);
    if (!settled.signal.aborted) throw this.#blockedError(true);
    return sending;
  }

  /** Resolves with the failures, and never rejects. */
  send(requests: readonly PublishRequest[]): Promise<Failure[]> {
    return this.dispatch(requests).then(
      ({ confirmed }) => confirmed,
      (thrown: unknown) => requests.map((_, index) => ({ index, error: translateError(thrown) })),
    );
  }

  /** Stores one message in a helper queue, or rejects. */
  async append(queue: Queue, body: Buffer, contentType?: string): Promise<void> {
    const send = async (): Promise<NoticesError | undefined> =>
      (await this.unlessBlocked(this.send([this.request(queue, body, { persistent: true, contentType, headers: {} })])))[0]?.error;
    // The first try may only learn that the queue was deleted.
    const error = (await send()) && (await send());
    if (error) throw error;
  }

  /** Sends one copy for each delivery, and calls `ack` with the deliveries whose copy was stored. */
  move<D extends Stored>(deliveries: readonly D[], copies: readonly PublishRequest[], ack: (stored: D[]) => unknown): Promise<Failure[]> {
    const acks = deliveries.map((delivery) => ({ kind: 'ack' as const, delivery }));
    return copyThenAck(acks, {
      needsCopy: () => true,
      copy: () => this.unlessBlocked(this.send(copies)),
      finish: async (stored) => (await ack(stored.map(({ delivery }) => delivery)), []),
    }) as Promise<Failure[]>;
  }

  #blockedError(mayBeStored: boolean): NoticesError {
    return new NoticesError('UNAVAILABLE', `RabbitMQ is blocking sends (${this.#connection.blocked}). Free its memory or disk.`, {
      mayBeStored,
    });
  }

  #assertOpen(): void {
    if (!this.#connection.model) throw this.#connection.unavailable;
    if (this.#connection.blocked !== undefined) throw this.#blockedError(false);
  }

  /** Declares each destination, and resolves with its channel, or else its error so that the others can go on. */
  async #prepare(requests: readonly PublishRequest[], releases: (() => void)[]): Promise<Map<string, PublishChannel | NoticesError>> {
    const destinations = new Map<string, { request: PublishRequest; delayed: PublishRequest[] }>();
    let previous: PublishRequest | undefined;
    for (const request of requests) {
      if (previous && previous.queue === request.queue && !previous.tiers && !request.tiers) continue;
      const key = destinationOf((previous = request));
      if (!destinations.has(key)) destinations.set(key, { request, delayed: [] });
      if (request.tiers) destinations.get(key)!.delayed.push(request);
    }
    const preparing = [...destinations].map(async ([key, { request, delayed }]): Promise<[string, PublishChannel | NoticesError]> => {
      try {
        await (request.queue ? this.#topology.declare(request.queue) : this.#topology.declareChannels());
        if (delayed.length > 0) await this.#route(delayed);
        const { channel, release } = this.#pools[poolOf(request)]!.acquire(key);
        releases.push(release);
        return [key, await channel];
      } catch (thrown) {
        return [key, translateError(thrown)];
      }
    });
    return new Map(await Promise.all(preparing));
  }

  /** Gives delayed messages with one destination their queue's current route. */
  async #route(delayed: readonly PublishRequest[]): Promise<void> {
    const first = delayed[0]!;
    const route = await this.#delays.declare(first.queue!, new Set(delayed.flatMap(({ tiers }) => tiers!)), waitsApart(first));
    for (const { properties } of delayed) properties.headers[ROUTE] = route;
  }

  async #openChannel(onClose: () => void): Promise<PublishChannel> {
    return new PublishChannel(await this.#connection.confirmChannel(), this.#connection.frameMax, ({ error }) => {
      onClose();
      if (replyCode(error) === NOT_FOUND) this.#topology.forgetAll();
    });
  }

  async #explainAll(requests: readonly PublishRequest[], failures: [number, PublishFailure][]): Promise<Failure[]> {
    const [channels, bound] = this.#topology.exchanges;
    const errors: Failure[] = [];
    const ambiguous: number[] = [];
    const byQueue = new Map<Queue, NoticesError | undefined>();
    for (const [index, failure] of failures) {
      const request = requests[index]!;
      const { queue, tiers, exchange, properties } = request;
      if (!queue && failure === 'nacked') this.#broadcastNackedAt = realClock.monotonicMs();
      if (failure === 'nacked' && exchange === channels) {
        if (!properties.headers[STORED]) ambiguous.push(index);
        continue;
      }
      const direct = queue && !tiers && typeof failure === 'string';
      if (direct && !byQueue.has(queue)) byQueue.set(queue, await this.#finalError(queue, failure).catch(() => undefined));
      errors.push({ index, error: (direct && byQueue.get(queue)) || this.#explain(request, failure) });
    }
    // Subscribers have these by now, if they can. Only the bound queues' answer matters.
    const repeated = ambiguous.length === 0 ? [] : await this.send(ambiguous.map((index) => ({ ...requests[index]!, exchange: bound })));
    return [...errors, ...repeated.map(({ index, error }) => ({ index: ambiguous[index]!, error }))];
  }

  /** The reason why another try would not help, if there is one. */
  async #finalError(queue: Queue, failure: 'returned' | 'nacked'): Promise<NoticesError | undefined> {
    const { refusal } = await this.#topology.declare(queue);
    if (failure === 'returned') return refusal;
    // A queue that is being deleted, or has lost its leader, refuses messages in the same way as a full one.
    return refusal || (await this.#topology.count(queue)) ? queueFull(queue.name) : undefined;
  }

  #explain({ queue, routingKey, tiers }: PublishRequest, failure: PublishFailure): NoticesError {
    if (failure instanceof NoticesError) return failure;
    if (!queue && failure === 'nacked') {
      const message = `A queue bound to ${JSON.stringify(routingKey)} is full or failing. Other queues and subscribers may have the broadcast.`;
      return new NoticesError('QUEUE_FULL', message, { mayBeStored: true });
    }
    if (!queue) return unrouted(routingKey);
    if (tiers) this.#topology.forgetAll();
    else this.#topology.forget(queue);
    return new NoticesError('UNAVAILABLE', `Queue ${JSON.stringify(queue.name)} was deleted, or is not running.`, { mayBeStored: false });
  }
}
