import type { Channel } from 'amqplib';
import { ignore, type AmqpConnection } from './amqp-connection.js';
import { DelayRoutes } from './delay-routes.js';
import { ifMissing } from './errors.js';
import type { Names } from './names.js';
import { waitingFor } from './queue-declarer.js';
import type { Queue, Topology } from './topology.js';
import { DESTINATION, WAIT, type Properties, type Table } from './wire.js';

// Each tier takes the broker a millisecond or two, so finer steps would add no precision.
const STEP_MS = 10;
// RabbitMQ allows a TTL of ten years. Tiers from here up each wait five and a half, so that together they reach lib's 100 years.
const LONGEST_TIER = 34;
const TOP_TIER = 52;
// A send notices only if its first tier is missing, so the others are declared again this often.
const RECHECK_MS = 5000;
// RabbitMQ 4.0 to 4.2 let a message with a higher priority than this overtake, and the others cannot expire while it is at the head.
const MOST_NORMAL_PRIORITY = 4;

const waitOf = (tier: number): number => STEP_MS * 2 ** Math.min(tier, LONGEST_TIER);

// Tier 0 decides how a message leaves, so each version of the routing has its own: `0` in version 1, and `last` in version 2.
const labelOf = (tier: number): string => (tier === 0 ? 'end' : String(tier));

/** Such a message waits in a second queue of each tier, where it overtakes no other. */
export const hasHighPriority = ({ priority = 0 }: Properties): boolean => priority > MOST_NORMAL_PRIORITY;

/** The value of a tier's header for a message that waits in it. */
const waitValue = (high: boolean): true | 'high' => (high ? 'high' : true);

/** The headers that take a message for `queue` through these tiers. A policy can replace a routing key, but not these. */
export function tierHeaders(tiers: readonly number[], queue: Queue, high: boolean): Table {
  const headers: Table = { [DESTINATION]: queue.name };
  for (let tier = tiers[0]!; tier >= 0; tier--) headers[WAIT + labelOf(tier)] = tiers.includes(tier) && waitValue(high);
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
  readonly #routes: DelayRoutes;
  readonly #familiar = new Set<string>();

  constructor(connection: AmqpConnection, names: Names, topology: Topology) {
    this.#connection = connection;
    this.#names = names;
    this.#topology = topology;
    this.#routes = new DelayRoutes(connection, names, topology);
  }

  exchange(tier: number): string {
    return tier < 0 ? this.#routes.entrance : this.#names.helper('delay', tier);
  }

  /** Declares the way through these tiers to `queue`, and resolves with the route that the messages must name. */
  async declare(queue: Queue, tiers: ReadonlySet<number>, high: boolean): Promise<string> {
    await this.#declareShared();
    const exchanges = Array.from({ length: Math.max(...tiers) + 1 }, (_, tier) => this.#declareExchange(tier));
    await Promise.all(exchanges);
    await Promise.all([...tiers].map((tier) => this.#declareTier(tier, high)));
    await Promise.all([...tiers].map((tier) => this.#topology.once(`flush\n${tier} ${high}`, this.#topology.syncMetadata)));
    // Every time: the route goes when the queue is deleted, and nothing would return these messages.
    const route = await this.#routes.routeTo(queue).catch(ifMissing);
    if (route) return route;
    this.#topology.forgetAll();
    await Promise.all([this.#declareShared(), this.#topology.declare(queue)]);
    return this.#routes.routeTo(queue);
  }

  /** Call after a reconnection. */
  restore(): void {
    if (this.#familiar.size > 0) this.#declareShared().catch(ignore);
  }

  #declareShared(): Promise<void> {
    return this.#once(`exchange\n${this.#routes.entrance}`, () => this.#routes.declareShared((queue) => this.#assert(queue)));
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

  #declareTier(tier: number, high: boolean): Promise<void> {
    const name = this.#names.helper('delay', high ? `${labelOf(tier)}:high` : labelOf(tier));
    return this.#once(name, async () => {
      await this.#assert({ name, options: waitingFor(waitOf(tier), this.exchange(tier - 1)) });
      await this.#connection.use((channel) =>
        channel.bindQueue(name, this.exchange(tier), '', { 'x-match': 'all', [WAIT + labelOf(tier)]: waitValue(high) }),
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
