import type { Channel, Options } from 'amqplib';
import QuickLRU from 'quick-lru';
import { newId, type NoticesError, realClock } from '../../lib/pipe/index.js';
import type { AmqpConnection } from './amqp-connection.js';
import { ACCESS_REFUSED, brokerReason, ifForbidden, PRECONDITION_FAILED, replyCode, RESOURCE_LOCKED } from './errors.js';
import type { Locks } from './locks.js';
import { exchangeExists } from './markers.js';
import { isDirectReply, type Names } from './names.js';
import type { Config, DeclareOptions } from './options.js';
import { QueueDeclarer, QUORUM, type Queue } from './queue-declarer.js';
import { queueDepth } from './queue-depth.js';
import { metadataSync, type Sync } from './sync-metadata.js';
import { STORED } from './wire.js';

export { QUORUM, type Queue } from './queue-declarer.js';

// A program may name queues after ids, without end, so the caches are bounded.
const CACHE = { maxSize: 10_000 };

export interface QueueType {
  /** `ours` is a quorum queue with our delivery limit. An `unknown` one may drop what is returned to it. */
  readonly kind: 'ours' | 'classic' | 'stream' | 'unknown';
  /** It may be deleted when its last consumer goes. */
  readonly transient: boolean;
  /** The broker's reason, if the queue exists with other options than ours. */
  readonly mismatch?: string;
  /** Set if this user may not even ask whether the queue exists, as from RabbitMQ 4.2.6. A send finds out by being returned. */
  readonly refusal?: NoticesError;
}

export const canRequeue = ({ kind }: QueueType): boolean => kind !== 'unknown';

/** Whether only a classic queue can have these options. */
export const needsClassic = ({ durable, autoDelete, maxPriority, queueMode, arguments: given }: DeclareOptions): boolean =>
  durable === false ||
  autoDelete === true ||
  (maxPriority ?? queueMode ?? given?.['x-max-priority'] ?? given?.['x-queue-mode']) !== undefined;

function typeFromOptions({ arguments: given, autoDelete = false }: Options.AssertQueue): QueueType {
  const { 'x-queue-type': type, 'x-delivery-limit': limit, 'x-single-active-consumer': single } = given as Record<string, unknown>;
  if (type === 'classic' || type === 'stream') return { kind: type, transient: autoDelete };
  return { kind: limit === QUORUM['x-delivery-limit'] && !single ? 'ours' : 'unknown', transient: false };
}

/** AMQP tells a queue's type only in refusing a declaration that differs. */
function typeFromRefusal(reason: string): QueueType {
  if (/arg 'durable'.*current is 'false'|arg 'auto_delete'.*current is 'true'/.test(reason)) return { kind: 'classic', transient: true };
  const type = /arg 'x-queue-type'.*current is (?:the value )?'?(none|classic|stream)/.exec(reason)?.[1];
  return { kind: type === undefined ? 'unknown' : type === 'stream' ? type : 'classic', transient: false };
}

/** Declares queues and exchanges, once each until something says that they are gone. */
export class Topology {
  /** Every broadcast passes through `channels`, and from there to `bound`, which feeds the bound queues. */
  readonly exchanges: readonly [channels: string, bound: string];
  /** Makes the bindings and deletions so far outlast a kill of the broker. */
  readonly syncMetadata: Sync;
  /** Rises whenever the broker may have lost what was declared. */
  losses = 0;
  readonly #connection: AmqpConnection;
  readonly #names: Names;
  readonly #config: Config;
  readonly #queues = new QuickLRU<string, Queue>(CACHE);
  /** By queue, the `declare` options of a running worker. */
  readonly #preferred = new Map<string, DeclareOptions>();
  /** Under a queue's name in the broker, or else under a key with a line break, which no name has. */
  readonly #declared = new QuickLRU<string, { done: Promise<unknown>; at: number }>(CACHE);
  readonly declarer: QueueDeclarer;

  constructor(connection: AmqpConnection, names: Names, config: Config, locks: Locks) {
    this.#connection = connection;
    this.#names = names;
    this.#config = config;
    this.syncMetadata = metadataSync(connection, names.helper('flush', newId()));
    this.declarer = new QueueDeclarer(connection, names, locks, this.syncMetadata);
    this.exchanges = [names.helper('channels'), names.helper('bound')];
  }

  /** The queue that the user calls `name`. */
  queue(name: string): Queue {
    let queue = this.#queues.get(name);
    if (queue) return queue;
    const given = { ...this.#config.declare(name), ...this.#preferred.get(name) };
    const type: unknown = given.arguments?.['x-queue-type'] ?? (needsClassic(given) ? 'classic' : 'quorum');
    // At a length limit, the broker's default is to drop the oldest message.
    const limited = (given.maxLength ?? given.arguments?.['x-max-length'] ?? given.arguments?.['x-max-length-bytes']) !== undefined;
    const defaults = {
      ...(type === 'quorum' ? QUORUM : { 'x-queue-type': type }),
      ...(limited && type !== 'stream' && { 'x-overflow': 'reject-publish' }),
    };
    queue = { name: this.#names.queue(name), options: { ...given, arguments: { ...defaults, ...given.arguments } } };
    this.#queues.set(name, queue);
    return queue;
  }

  /** Has the whole instance declare this queue with a worker's options, since a send or a retry may get there first. Returns its undo. */
  prefer(name: string, options: DeclareOptions): () => void {
    this.#preferred.set(name, options);
    this.#queues.delete(name);
    this.#declared.delete(this.#names.queue(name));
    return () => {
      if (this.#preferred.get(name) !== options) return;
      this.#preferred.delete(name);
      this.#queues.delete(name);
    };
  }

  helper(kind: string, name?: string): Queue {
    return { name: this.#names.helper(kind, name), options: { arguments: QUORUM } };
  }

  /** Creates the queue, or takes it as it is. */
  declare(queue: Queue): Promise<QueueType> {
    return this.once(queue.name, async (): Promise<QueueType> => {
      if (isDirectReply(queue.name)) return { kind: 'classic', transient: true };
      try {
        await this.declarer.assert(queue, false);
        return typeFromOptions(queue.options);
      } catch (refusal) {
        if (![ACCESS_REFUSED, PRECONDITION_FAILED, RESOURCE_LOCKED].includes(replyCode(refusal) as number)) throw refusal;
        // Another connection's exclusive queue can be sent to, though not looked at.
        const count =
          replyCode(refusal) === RESOURCE_LOCKED ? 0 : await this.count(queue).catch((thrown) => ifForbidden(thrown) ?? 'hidden');
        if (count === 'hidden') return { kind: 'unknown', transient: false, refusal: refusal as NoticesError };
        if (count === undefined) throw refusal;
        const reason = brokerReason((refusal as Error).cause);
        return { ...typeFromRefusal(reason), ...(replyCode(refusal) === PRECONDITION_FAILED && { mismatch: reason }) };
      }
    });
  }

  /** How many messages are ready, or `undefined` if there is no such queue. */
  async count(queue: Queue): Promise<number | undefined> {
    return (await queueDepth(this.#connection, queue.name))?.count;
  }

  declareChannels(afresh = false): Promise<void> {
    const [channels, bound] = this.exchanges;
    if (afresh) this.#declared.delete(`exchange\n${channels}`);
    const [gate, done] = [this.#names.helper('gate'), this.#names.helper('done')];
    const declare = async (channel: Channel): Promise<void> => {
      await channel.assertExchange(channels, 'topic');
      await channel.assertExchange(bound, 'topic');
      // A mandatory broadcast goes to `bound` first, by itself. The gate stops it from being stored again.
      await channel.assertExchange(gate, 'headers', { internal: true, alternateExchange: bound });
      await channel.assertExchange(done, 'fanout', { internal: true });
      await channel.bindExchange(done, gate, '', { 'x-match': 'all', [STORED]: true });
      await channel.bindExchange(gate, channels, '#');
    };
    return this.once(`exchange\n${channels}`, () =>
      this.#connection.use(declare).catch(async (refusal: unknown) => {
        // A user who may not configure can still use exchanges that another has made.
        if (replyCode(refusal) !== ACCESS_REFUSED) throw refusal;
        if ((await exchangeExists(this.#connection, channels).catch(ifForbidden)) === false) throw refusal;
      }),
    );
  }

  /** Declares the exchanges that every broadcast passes, if one is gone. */
  async restoreChannels(): Promise<void> {
    const path = [this.exchanges[0], this.#names.helper('gate')];
    const found = await Promise.all(path.map((name) => exchangeExists(this.#connection, name)));
    if (found.includes(false)) await this.declareChannels(true);
  }

  /** Runs `declare`, unless it is running or has succeeded under this key within `maxAgeMs`. */
  once<T>(key: string, declare: () => Promise<T>, maxAgeMs = Infinity): Promise<T> {
    const known = this.#declared.get(key);
    if (known && (maxAgeMs === Infinity || realClock.monotonicMs() - known.at < maxAgeMs)) return known.done as Promise<T>;
    const done = declare();
    this.#declared.set(key, { done, at: realClock.monotonicMs() });
    done.catch(() => this.forgetResult(key, done));
    return done;
  }

  /** Forgets what `once` gave for this key, unless another caller has already replaced it. */
  forgetResult(key: string, done: Promise<unknown>): void {
    if (this.#declared.get(key)?.done === done) this.#declared.delete(key);
  }

  forget(queue: Queue): void {
    this.#declared.delete(queue.name);
  }

  forgetAll(): void {
    this.losses++;
    this.#declared.clear();
  }
}
