import type { Channel } from 'amqplib';
import { ignore, type AmqpConnection } from './amqp-connection.js';
import { ifMissing } from './errors.js';
import { exchangeExists, setMarker } from './markers.js';
import type { Names } from './names.js';
import { QUORUM, type Queue, type Topology } from './topology.js';
import { DESTINATION, WAIT, type Table } from './wire.js';

// Each tier takes the broker a millisecond or two, so finer steps would add no precision.
const STEP_MS = 10;
// RabbitMQ allows a TTL of ten years. Tiers from here up each wait five and a half, so that together they reach lib's 100 years.
const LONGEST_TIER = 34;
const TOP_TIER = 52;
// A send notices only if its first tier is missing, so the others are declared again this often.
const RECHECK_MS = 5000;
// How far a node's bindings may be behind the rest of its cluster.
const SECOND_TRY_MS = 10_000;

const waitOf = (tier: number): number => STEP_MS * 2 ** Math.min(tier, LONGEST_TIER);

/** The options of a queue in which each message waits `ms`, and then goes to `exchange`. */
const waitingFor = (ms: number, exchange: string): Queue['options'] => ({
  messageTtl: ms,
  deadLetterExchange: exchange,
  // Without this overflow mode, the broker quietly falls back to at-most-once.
  overflow: 'reject-publish',
  arguments: { ...QUORUM, 'x-dead-letter-strategy': 'at-least-once' },
});

// Tier 0 has its own queue and header. Those named `0` belong to version 1, whose messages still leave by routing key, through `due`.
const labelOf = (tier: number): string => (tier === 0 ? 'last' : String(tier));

/** The headers that route a message through these tiers and then to `queue`. A policy can replace a routing key, but not these. */
export function routeThrough(tiers: readonly number[], queue: Queue): Table {
  const headers: Table = { [DESTINATION]: queue.name };
  for (let tier = tiers[0]!; tier >= 0; tier--) headers[WAIT + labelOf(tier)] = tiers.includes(tier);
  return headers;
}

/** The tiers whose waits add up to `delayMs`, rounded up, longest first. */
export function tiersOf(delayMs: number): number[] {
  const tiers: number[] = [];
  let left = Math.ceil(delayMs / STEP_MS) * STEP_MS;
  for (let tier = Math.min(TOP_TIER, LONGEST_TIER - 1 + Math.floor(left / waitOf(LONGEST_TIER))); tier >= 0; tier--) {
    if (left < waitOf(tier)) continue;
    tiers.push(tier);
    left -= waitOf(tier);
  }
  return tiers;
}

/**
 * Messages expire only at the head of a queue, so each delay queue, or tier, has one fixed TTL, twice that of the one below. Each tier
 * has a headers exchange. A message passes through them from the longest down, and waits in the tiers that its headers name.
 */
export class Delays {
  readonly #connection: AmqpConnection;
  readonly #names: Names;
  readonly #topology: Topology;
  readonly #familiar = new Set<string>();

  constructor(connection: AmqpConnection, names: Names, topology: Topology) {
    this.#connection = connection;
    this.#names = names;
    this.#topology = topology;
  }

  exchange(tier: number): string {
    return tier < 0 ? this.#names.helper('deliver') : this.#names.helper('delay', tier);
  }

  async declare(queue: Queue, tiers: ReadonlySet<number>): Promise<void> {
    await this.#declareLastHop();
    const exchanges = Array.from({ length: Math.max(...tiers) + 1 }, (_, tier) => this.#declareExchange(tier));
    await Promise.all(exchanges);
    await Promise.all([...tiers].map((tier) => this.#declareTier(tier)));
    // Every time: the binding goes when the queue is deleted, and nothing would return these messages.
    const match = { 'x-match': 'all', [DESTINATION]: queue.name };
    const bind = (): Promise<unknown> => this.#connection.use((channel) => channel.bindQueue(queue.name, this.exchange(-1), '', match));
    if (!(await bind().catch(ifMissing))) {
      this.#topology.forgetAll();
      await Promise.all([this.#declareLastHop(), this.#topology.declare(queue)]);
      await bind();
    }
    await Promise.all([
      this.#saveBinding(queue),
      ...[...tiers].map((tier) => this.#topology.once(`flush\n${tier}`, this.#topology.syncMetadata)),
    ]);
  }

  /** The binding is new, and must be synced to disk, unless the marker that follows the sync is still there. */
  async #saveBinding({ name }: Queue): Promise<void> {
    const marker = this.#names.hashed('marker', `deliver\n${name}`);
    const save = async (): Promise<boolean> => {
      await this.#topology.syncMetadata();
      return setMarker(this.#connection, marker, { queue: name });
    };
    const marked = await this.#topology.once(`marker\n${name}`, save);
    if (marked && !(await exchangeExists(this.#connection, marker))) await save();
  }

  /** Call after a reconnection. */
  restore(): void {
    if (this.#familiar.size > 0) this.#declareLastHop().catch(ignore);
  }

  /**
   * A tier keeps messages that it cannot route, and soon stalls. So messages for a deleted queue need somewhere to go.
   * But with Khepri, a node may only have yet to learn of a new queue's binding. So a copy waits and is routed once more.
   * The broker does not let it wait a second time, as that would be a cycle.
   */
  #declareLastHop(): Promise<void> {
    const [discard, sink] = [this.#names.helper('discard'), this.#names.helper('dropped')];
    const again = this.#names.helper('delay', 'again');
    return this.#once(sink, async () => {
      // By TTL, since a policy's `overflow` could make a length limit refuse messages instead of dropping them.
      await this.#assert({ name: sink, options: { messageTtl: 0, arguments: QUORUM } });
      await this.#assert({ name: again, options: waitingFor(SECOND_TRY_MS, this.exchange(-1)) });
      await this.#connection.use(async (channel) => {
        // Not durable: a restarting broker could restore it before the bindings of `deliver`, and drop messages of existing queues.
        await channel.assertExchange(discard, 'fanout', { durable: false });
        await channel.bindQueue(again, discard, '');
        await channel.bindQueue(sink, discard, '');
        await channel.assertExchange(this.exchange(-1), 'headers', { alternateExchange: discard });
      });
      // Version 1 bound a queue with a length limit here.
      await this.#connection.use((channel) => channel.unbindQueue(discard, discard, '')).catch(ifMissing);
    });
  }

  // Skipping a tier has its own binding. An alternate exchange would end delays early while a restarting broker restores bindings.
  #declareExchange(tier: number): Promise<void> {
    const [name, below] = [this.exchange(tier), this.exchange(tier - 1)];
    const declare = async (channel: Channel): Promise<void> => {
      await channel.assertExchange(name, 'headers');
      if (tier > 0) await channel.assertExchange(below, 'headers');
      await channel.bindExchange(below, name, '', { 'x-match': 'all', [WAIT + labelOf(tier)]: false });
    };
    return this.#once(`exchange\n${name}`, () => this.#connection.use(declare));
  }

  #declareTier(tier: number): Promise<void> {
    const name = this.#names.helper('delay', labelOf(tier));
    return this.#once(name, async () => {
      await this.#assert({ name, options: waitingFor(waitOf(tier), this.exchange(tier - 1)) });
      await this.#connection.use((channel) =>
        channel.bindQueue(name, this.exchange(tier), '', { 'x-match': 'all', [WAIT + labelOf(tier)]: true }),
      );
    });
  }

  async #assert(queue: Queue): Promise<void> {
    await this.#topology.declarer.assert(queue, this.#familiar.has(queue.name));
    this.#familiar.add(queue.name);
  }

  #once<T>(key: string, declare: () => Promise<T>): Promise<T> {
    return this.#topology.once(key, declare, RECHECK_MS);
  }
}
