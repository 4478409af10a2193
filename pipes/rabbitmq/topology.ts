import type { Channel, Options } from 'amqplib';
import { newId } from '../../lib/pipe/index.js';
import { ACCESS_REFUSED, brokerReason, ifMissing, PRECONDITION_FAILED, replyCode, RESOURCE_LOCKED } from './faults.js';
import { definitionsFlusher, type Flush } from './flush.js';
import { Founder, QUORUM, type Queue } from './founder.js';
import type { Link } from './link.js';
import type { Locks } from './locks.js';
import { exchangeExists } from './markers.js';
import { measure } from './measure.js';
import { isDirectReply, type Names } from './names.js';
import type { Config, DeclareOptions } from './options.js';
import { realNow } from './time.js';
import { STORED } from './wire.js';

export { QUORUM, type Queue } from './founder.js';

// Queues named after ids are endless, so what is remembered starts again at this size.
const REMEMBERED = 10_000;

export interface Shape {
  /** `ours` is a quorum queue with our delivery limit. An `unknown` one may drop what is returned to it. */
  readonly kind: 'ours' | 'classic' | 'stream' | 'unknown';
  /** It may be deleted when its last consumer goes. */
  readonly fragile: boolean;
  /** The broker's reason, if the queue exists with other options than ours. */
  readonly mismatch?: string;
}

export const canReturnTo = ({ kind }: Shape): boolean => kind !== 'unknown';

/** Whether only a classic queue can have these options. */
export const needsClassic = ({ durable, autoDelete, maxPriority, queueMode, arguments: given }: DeclareOptions): boolean =>
  durable === false ||
  autoDelete === true ||
  (maxPriority ?? queueMode ?? given?.['x-max-priority'] ?? given?.['x-queue-mode']) !== undefined;

function shapeOfOptions({ arguments: given, autoDelete = false }: Options.AssertQueue): Shape {
  const { 'x-queue-type': type, 'x-delivery-limit': limit, 'x-single-active-consumer': single } = given as Record<string, unknown>;
  if (type === 'classic' || type === 'stream') return { kind: type, fragile: autoDelete };
  return { kind: limit === QUORUM['x-delivery-limit'] && !single ? 'ours' : 'unknown', fragile: false };
}

/** AMQP tells a queue's type only in refusing a declaration that differs. */
function shapeOfRefusal(reason: string): Shape {
  if (/arg 'durable'.*current is 'false'|arg 'auto_delete'.*current is 'true'/.test(reason)) return { kind: 'classic', fragile: true };
  const type = /arg 'x-queue-type'.*current is (?:the value )?'?(none|classic|stream)/.exec(reason)?.[1];
  return { kind: type === undefined ? 'unknown' : type === 'stream' ? type : 'classic', fragile: false };
}

/** Declares queues and exchanges, once each until something says that they are gone. */
export class Topology {
  /** Every broadcast passes through `channels`, and from there to `bound`, which feeds the bound queues. */
  readonly exchanges: readonly [channels: string, bound: string];
  /** Makes the bindings and deletions so far outlast a kill of the broker. */
  readonly flush: Flush;
  /** Rises whenever the broker may have lost what was declared. */
  losses = 0;
  readonly #link: Link;
  readonly #names: Names;
  readonly #config: Config;
  readonly #queues = new Map<string, Queue>();
  /** By queue, the `declare` options of a running worker. */
  readonly #preferred = new Map<string, DeclareOptions>();
  /** Under a queue's name in the broker, or else under a key with a line break, which no name has. */
  readonly #declared = new Map<string, { done: Promise<unknown>; at: number }>();
  readonly #founder: Founder;

  constructor(link: Link, names: Names, config: Config, locks: Locks) {
    this.#link = link;
    this.#names = names;
    this.#config = config;
    this.flush = definitionsFlusher(link, names.helper('flush', newId()));
    this.#founder = new Founder(link, names, locks, this.flush);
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
    if (this.#queues.size === REMEMBERED) this.#queues.clear();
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
  declare(queue: Queue): Promise<Shape> {
    return this.once(queue.name, async (): Promise<Shape> => {
      if (isDirectReply(queue.name)) return { kind: 'classic', fragile: true };
      try {
        await this.assert(queue);
        return shapeOfOptions(queue.options);
      } catch (refusal) {
        if (![ACCESS_REFUSED, PRECONDITION_FAILED, RESOURCE_LOCKED].includes(replyCode(refusal) as number)) throw refusal;
        // Another connection's exclusive queue can be sent to, though not looked at.
        if (replyCode(refusal) !== RESOURCE_LOCKED && (await this.count(queue)) === undefined) throw refusal;
        const reason = brokerReason((refusal as Error).cause);
        return { ...shapeOfRefusal(reason), ...(replyCode(refusal) === PRECONDITION_FAILED && { mismatch: reason }) };
      }
    });
  }

  /** Declares the queue with just these options. */
  assert(queue: Queue, familiar = false): Promise<void> {
    return this.#founder.assert(queue, familiar);
  }

  /** How many messages are ready, or `undefined` if there is no such queue. */
  async count(queue: Queue): Promise<number | undefined> {
    return (await measure(this.#link, queue.name))?.count;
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
      this.#link.use(declare).catch(async (refusal: unknown) => {
        // A user who may not configure can still use exchanges that another has made.
        if (replyCode(refusal) !== ACCESS_REFUSED || !(await this.#link.use((channel) => channel.checkExchange(channels)).catch(ifMissing)))
          throw refusal;
      }),
    );
  }

  /** Declares the exchanges that every broadcast passes, if one is gone. */
  async restoreChannels(): Promise<void> {
    const path = [this.exchanges[0], this.#names.helper('gate')];
    const found = await Promise.all(path.map((name) => exchangeExists(this.#link, name)));
    if (found.includes(false)) await this.declareChannels(true);
  }

  once<T>(key: string, declare: () => Promise<T>, maxAgeMs = Infinity): Promise<T> {
    const known = this.#declared.get(key);
    if (known && (maxAgeMs === Infinity || realNow() - known.at < maxAgeMs)) return known.done as Promise<T>;
    if (this.#declared.size === REMEMBERED) this.#declared.clear();
    const done = declare();
    this.#declared.set(key, { done, at: realNow() });
    done.catch(() => this.#declared.get(key)?.done === done && this.#declared.delete(key));
    return done;
  }

  /** For a binding that is made again and again, and is new only the first time. */
  flushOnce(tier: string): Promise<void> {
    return this.once(`flush\n${tier}`, this.flush);
  }

  forget(queue: Queue): void {
    this.#declared.delete(queue.name);
  }

  forgetAll(): void {
    this.losses++;
    this.#declared.clear();
  }
}
