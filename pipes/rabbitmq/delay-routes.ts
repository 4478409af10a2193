import type { Channel } from 'amqplib';
import { ignore, type AmqpConnection } from './amqp-connection.js';
import { ifMissing } from './errors.js';
import { exchangeExists } from './markers.js';
import type { Names } from './names.js';
import { QUORUM, waitingFor, type Queue } from './queue-declarer.js';
import type { Topology } from './topology.js';
import { ROUTE } from './wire.js';

// The broker itself tries again only every three minutes, and few nodes lag for longer than this.
const SECOND_TRY_MS = 10_000;

/**
 * Takes messages that are due to their queue, and drops those of a deleted queue. Each names a route: an auto-delete exchange that is
 * bound to the queue, so that the broker deletes the two together. A queue that is made again gets a route with the next number.
 *
 * A missing route proves nothing, since with Khepri a node may have yet to learn of it. So each route has a record, an exchange that is
 * made after it and stays. Nodes learn of changes in order, so one that has the record and not the route has seen the deletion.
 * One that has neither keeps the message.
 */
export class DelayRoutes {
  /** Messages that are due go to this exchange. */
  readonly entrance: string;
  readonly #records: string;
  readonly #secondTry: string;
  readonly #discard: string;
  readonly #connection: AmqpConnection;
  readonly #names: Names;
  readonly #topology: Topology;

  constructor(connection: AmqpConnection, names: Names, topology: Topology) {
    this.#connection = connection;
    this.#names = names;
    this.#topology = topology;
    this.entrance = names.helper('routes');
    this.#records = names.helper('route-records');
    this.#secondTry = names.helper('delay', 'second-try');
    this.#discard = names.helper('discard');
  }

  /** Declares what all routes share. */
  async declareShared(assertQueue: (queue: Queue) => Promise<void>): Promise<void> {
    const [secondTry, discard, dropped] = [this.#secondTry, this.#discard, this.#names.helper('dropped')];
    // By TTL, since a policy's `overflow` could make a length limit refuse messages instead of dropping them.
    await assertQueue({ name: dropped, options: { messageTtl: 0, arguments: QUORUM } });
    // A message cannot enter it twice, as that would be a cycle. So after a second miss it stays here, and the broker keeps trying.
    await assertQueue({ name: secondTry, options: waitingFor(SECOND_TRY_MS, this.entrance) });
    await this.#connection.use(async (channel) => {
      await channel.assertExchange(secondTry, 'fanout', { internal: true });
      await channel.bindQueue(secondTry, secondTry, '');
      // Not durable: a restarting broker could restore a record's binding before its route's, and drop messages of existing queues.
      await channel.assertExchange(discard, 'fanout', { durable: false });
      await channel.bindQueue(dropped, discard, '');
      await channel.assertExchange(this.#records, 'headers', { internal: true, alternateExchange: secondTry });
      await channel.assertExchange(this.entrance, 'headers', { alternateExchange: this.#records });
    });
    // Version 1 bound a queue with a length limit here.
    await this.#connection.use((channel) => channel.unbindQueue(discard, discard, '')).catch(ifMissing);
  }

  /** The queue's current route, made if need be. Rejects with `NOT_FOUND` if the queue, or something shared, is missing. */
  async routeTo(queue: Queue): Promise<string> {
    // This changes nothing. But a node answers it only once it has every earlier change, so what is read next is not stale.
    await this.#connection.use((channel) => channel.bindQueue(this.#secondTry, this.#secondTry, ''));
    const key = `route\n${queue.name}`;
    for (;;) {
      const opening = this.#topology.once(key, () => this.#open(queue));
      const route = await opening;
      if (await exchangeExists(this.#connection, route)) return route;
      this.#topology.forgetResult(key, opening);
    }
  }

  async #open(queue: Queue): Promise<string> {
    const last = await this.#lastNumber(queue);
    const isCurrent = last > 0 && (await exchangeExists(this.#connection, this.#name('route', queue, last)));
    const number = isCurrent ? last : last + 1;
    const [route, record] = [this.#name('route', queue, number), this.#name('route-record', queue, number)];
    const match = { 'x-match': 'all', [ROUTE]: route };
    // Also for a current route, since whoever began to make it may not have finished.
    const declare = async (channel: Channel): Promise<void> => {
      // While a classic queue's node is down its binding is missing, though the route stays.
      await channel.assertExchange(route, 'fanout', { internal: true, autoDelete: true, alternateExchange: this.#secondTry });
      await channel.bindQueue(queue.name, route, '');
      await channel.bindExchange(route, this.entrance, '', match);
      await channel.assertExchange(record, 'fanout', { internal: true, alternateExchange: this.#discard });
      await channel.bindExchange(record, this.#records, '', match);
    };
    await this.#connection.use(declare).catch(async (thrown: unknown) => {
      // With no binding it would never go.
      await this.#connection.use((channel) => channel.deleteExchange(route, { ifUnused: true })).catch(ignore);
      throw thrown;
    });
    await this.#topology.syncMetadata();
    return route;
  }

  /** The number of the queue's latest record, or 0. AMQP cannot list exchanges, so this is a binary search. */
  async #lastNumber(queue: Queue): Promise<number> {
    let [found, missing] = [0, Infinity];
    while (missing - found > 1) {
      const number = missing === Infinity ? Math.max(1, found * 2) : Math.floor((found + missing) / 2);
      if (await exchangeExists(this.#connection, this.#name('route-record', queue, number))) found = number;
      else missing = number;
    }
    return found;
  }

  #name(kind: 'route' | 'route-record', queue: Queue, number: number): string {
    return `${this.#names.hashed(kind, queue.name)}:${number}`;
  }
}
