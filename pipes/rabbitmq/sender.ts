import { asNoticesError, queueFull, type NoticesError, type Outcome, type Outgoing } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { ignore } from './link.js';
import type { Failure, Parcel } from './publisher.js';
import type { Known, Settings } from './settings.js';
import { propertiesOf, STORED } from './wire.js';

/** Turns batches into publishes, in the order of the calls, with their confirms overlapping. */
export class Sender {
  readonly #broker: Broker;
  readonly #settings: Settings;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(broker: Broker, settings: Settings) {
    this.#broker = broker;
    this.#settings = settings;
  }

  async send(batch: readonly Outgoing[]): Promise<Outcome[]> {
    const dispatched = this.#turn.then(() => this.#dispatch(batch));
    this.#turn = dispatched.catch(ignore);
    return (await dispatched).landed;
  }

  async #dispatch(batch: readonly Outgoing[]): Promise<{ landed: Promise<Failure[]> }> {
    const known = await this.#settings.current();
    const { refusals, limited } = known.hasLimits ? await this.#admit(batch, known) : { refusals: undefined, limited: false };
    const failures: Failure[] = [];
    const parcels: Parcel[] = [];
    const indexes: number[] = [];
    batch.forEach((item, index) => {
      try {
        if (refusals?.has(index)) throw refusals.get(index);
        parcels.push(this.#wrap(item));
        indexes.push(index);
      } catch (thrown) {
        // The user's `declare` and `publish` functions run here.
        failures.push({ index, error: asNoticesError(thrown, 'INVALID_ARGUMENT') });
      }
    });
    const mandatory = parcels.some(isMandatory);
    const sent = mandatory ? this.#sendInRuns(parcels) : (await this.#broker.publisher.dispatch(parcels)).landed;
    const landed = sent.then((more) => failures.concat(more.map(({ index, error }) => ({ index: indexes[index]!, error }))));
    // The next batch must count these messages, or come after their second publish.
    if (mandatory || limited) await landed;
    return { landed };
  }

  #wrap(item: Outgoing): Parcel {
    const { config, publisher, topology } = this.#broker;
    const { queue, channel } = item;
    const body =
      typeof item.body === 'string' ? Buffer.from(item.body) : Buffer.from(item.body.buffer, item.body.byteOffset, item.body.length);
    const properties = propertiesOf(item, config.publish(queue ?? channel!));
    if (queue !== undefined) return publisher.parcel(topology.queue(queue), body, properties, item.delayMs);
    properties.mandatory = item.mandatory;
    const exchange = topology.exchanges[item.mandatory ? 1 : 0];
    return { queue, tiers: undefined, exchange, routingKey: channel!, body, properties, copy: false };
  }

  /** Subscribers' queues would satisfy `mandatory`. So it goes to the bound queues alone, and then to subscribers alone. */
  async #sendInRuns(parcels: readonly Parcel[]): Promise<Failure[]> {
    const { publisher, topology } = this.#broker;
    const failures: Failure[] = [];
    for (let start = 0, end = 0; start < parcels.length; start = end) {
      while (end < parcels.length && isMandatory(parcels[end]!) === isMandatory(parcels[start]!)) end++;
      const run = parcels.slice(start, end);
      const failed = await publisher.send(run);
      for (const { index, error } of failed) failures.push({ index: start + index, error });
      if (!isMandatory(run[0]!)) continue;
      const refused = new Set(failed.map(({ index }) => index));
      const echoes = run
        .filter((_, index) => !refused.has(index))
        .map(({ properties, ...parcel }) => ({
          ...parcel,
          exchange: topology.exchanges[0],
          properties: { ...properties, mandatory: false, headers: { ...properties.headers, [STORED]: true } },
        }));
      // The copies are stored, and subscribers hear at most once, so a failure here is no reason to send it again.
      const [lost] = await publisher.send(echoes);
      if (lost) this.#broker.host.warn(lost.error);
    }
    return failures;
  }

  async #admit(batch: readonly Outgoing[], known: Known): Promise<{ refusals: Map<number, NoticesError>; limited: boolean }> {
    const { topology } = this.#broker;
    const refusals = new Map<number, NoticesError>();
    const room = new Map<string, number>();
    for (const [index, { queue, channel, delayMs }] of batch.entries()) {
      const limited = queue === undefined ? known.limited.match(channel!) : known.entries.get(queue)?.maxLength ? [queue] : [];
      for (const name of limited) {
        if (!room.has(name)) room.set(name, known.entries.get(name)!.maxLength! - ((await topology.count(topology.queue(name))) ?? 0));
      }
      const full = limited.find((name) => room.get(name)! <= 0);
      if (full !== undefined) refusals.set(index, queueFull(full));
      else if (!(delayMs > 0)) for (const name of limited) room.set(name, room.get(name)! - 1);
    }
    return { refusals, limited: room.size > 0 };
  }
}

const isMandatory = ({ queue, properties }: Parcel): boolean => queue === undefined && properties.mandatory === true;
