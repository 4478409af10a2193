import { asNoticesError, newId, queueFull, type NoticesError, type Outcome, type Outgoing } from '../../lib/pipe/index.js';
import { admit } from './admission.js';
import type { Broker } from './broker.js';
import { ignore } from './link.js';
import { sendOptions } from './options.js';
import type { Failure, Parcel } from './publisher.js';
import type { Settings } from './settings.js';
import { propertiesOf, STORED } from './wire.js';

/** Turns batches into publishes, in the order of the calls, with their confirms overlapping. */
export class Sender {
  readonly #broker: Broker;
  readonly #settings: Settings;
  #turn: Promise<unknown> = Promise.resolve();
  /** `topology.losses` when this instance's bindings were last restored. */
  #restoredAt = 0;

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
    const { host, topology } = this.#broker;
    if (this.#restoredAt !== topology.losses && batch.some(({ queue }) => queue === undefined)) {
      this.#restoredAt = topology.losses;
      await host.restore();
    }
    const known = await this.#settings.current();
    const refusals = known.hasLimits ? await admit(batch, known, topology, this.#settings) : undefined;
    const errors = new Map<number, NoticesError>();
    const parcels: Parcel[] = [];
    const indexes: number[] = [];
    batch.forEach((item, index) => {
      const refusal = refusals?.get(index);
      try {
        if (item.transient) parcels.push(this.#echo(this.#wrap(item)));
        else if (!refusal) parcels.push(this.#wrap(item));
        else if (item.queue === undefined) parcels.push(...this.#wrapEach(item, refusal.others));
        while (indexes.length < parcels.length) indexes.push(index);
        if (refusal) errors.set(index, queueFull(refusal.full, refusal.others.length > 0));
      } catch (thrown) {
        // The user's `declare` and `publish` functions run here.
        errors.set(index, asNoticesError(thrown, 'INVALID_ARGUMENT'));
      }
    });
    const mandatory = parcels.some(isMandatory);
    const sent = mandatory ? this.#sendInRuns(parcels) : (await this.#broker.publisher.dispatch(parcels)).landed;
    const landed = sent.then((failures) => {
      // A lost link outranks a full queue, since the other queues may then lack their copies.
      for (const { index, error } of failures) {
        if (error.code === 'UNAVAILABLE' || !errors.has(indexes[index]!)) errors.set(indexes[index]!, error);
      }
      return [...errors].map(([index, error]) => ({ index, error }));
    });
    // The next batch must count these messages, or come after their second publish.
    if (mandatory || refusals) await landed;
    return { landed };
  }

  #wrap(item: Outgoing): Parcel {
    const { config, publisher, topology } = this.#broker;
    const { queue, channel } = item;
    const body =
      typeof item.body === 'string' ? Buffer.from(item.body) : Buffer.from(item.body.buffer, item.body.byteOffset, item.body.length);
    const options = config.publish(queue ?? channel!);
    const properties = propertiesOf(item, item.amqp ? { ...options, ...sendOptions(item.amqp) } : options);
    if (queue !== undefined) return publisher.parcel(topology.queue(queue), body, properties, item.delayMs);
    properties.mandatory = item.mandatory;
    const exchange = topology.exchanges[item.mandatory ? 1 : 0];
    return { queue, tiers: undefined, exchange, routingKey: channel!, body, properties, copy: false };
  }

  /** The exchange cannot leave out a full queue, so the others get their copies by name. */
  #wrapEach(item: Outgoing, queues: readonly string[]): Parcel[] {
    const { config, topology } = this.#broker;
    const id = newId();
    const parcel = this.#wrap({ ...item, id });
    const copies = queues.map((queue) => ({
      ...parcel,
      exchange: '',
      routingKey: topology.queue(queue).name,
      properties: propertiesOf({ ...item, id, queue }, config.publish(item.channel!)),
    }));
    return [...copies, this.#echo(parcel)];
  }

  /** The same broadcast, for subscribers alone. */
  #echo({ properties, ...parcel }: Parcel): Parcel {
    return {
      ...parcel,
      exchange: this.#broker.topology.exchanges[0],
      properties: { ...properties, mandatory: false, headers: { ...properties.headers, [STORED]: true } },
    };
  }

  /** Subscribers' queues would satisfy `mandatory`. So it goes to the bound queues alone, and then to subscribers alone. */
  async #sendInRuns(parcels: readonly Parcel[]): Promise<Failure[]> {
    const { publisher } = this.#broker;
    const failures: Failure[] = [];
    for (let start = 0, end = 0; start < parcels.length; start = end) {
      while (end < parcels.length && isMandatory(parcels[end]!) === isMandatory(parcels[start]!)) end++;
      const run = parcels.slice(start, end);
      const failed = await publisher.send(run);
      for (const { index, error } of failed) failures.push({ index: start + index, error });
      if (!isMandatory(run[0]!)) continue;
      const refused = new Set(failed.map(({ index }) => index));
      const echoes = run.filter((_, index) => !refused.has(index)).map((parcel) => this.#echo(parcel));
      // The copies are stored, and subscribers hear at most once, so a failure here is no reason to send it again.
      const [lost] = await publisher.send(echoes);
      if (lost) this.#broker.host.warn(lost.error);
    }
    return failures;
  }
}

const isMandatory = ({ queue, properties }: Parcel): boolean => queue === undefined && properties.mandatory === true;
