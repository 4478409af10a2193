import pLimit from 'p-limit';
import {
  asNoticesError,
  newId,
  queueFull,
  type NoticesError,
  type Outcome,
  type Outgoing,
  realClock,
  within,
} from '../../lib/pipe/index.js';
import { admit } from './admission.js';
import { ignore } from './amqp-connection.js';
import { ConfirmTracker } from './confirm-tracker.js';
import type { Dependencies } from './dependencies.js';
import { KeyedMutex } from './keyed-mutex.js';
import { sendOptions } from './options.js';
import type { Failure, PublishRequest } from './publisher.js';
import type { SettingsSnapshot, Settings } from './settings.js';
import { propertiesOf, STORED } from './wire.js';

// Any queue may be bound to a channel, so broadcasts and sends wait for each other, but no longer than this.
const KEEP_ORDER_MS = 250;

/** A batch that is not yet written to the socket. */
interface Unwritten {
  written: Promise<{ confirmed: Promise<Failure[]> }>;
  /** When batches for other names stop waiting for it. */
  passableAt: number;
  hasBroadcast: boolean;
}

/** Turns batches into publishes, in order within each queue and channel, with their confirms overlapping. */
export class Sender {
  readonly #deps: Dependencies;
  readonly #settings: Settings;
  readonly #arrivals = pLimit(1);
  readonly #byName = new KeyedMutex();
  readonly #confirms = new ConfirmTracker();
  /** The latest batch with a broadcast comes first, if it is here. The rest came after it. */
  readonly #unwritten = new Set<Unwritten>();
  /** How many batches are in `#arrivals`. */
  #arriving = 0;
  #restored: Promise<void> | undefined;
  /** `topology.losses` when this instance's bindings were last restored. */
  #restoredAt = 0;

  constructor(deps: Dependencies, settings: Settings) {
    this.#deps = deps;
    this.#settings = settings;
  }

  async send(batch: readonly Outgoing[]): Promise<Outcome[]> {
    const known = this.#arriving === 0 ? this.#settings.current() : undefined;
    const { written } = known && !(known instanceof Promise) ? this.#enqueue(batch, known) : await this.#enqueueInTurn(batch, known);
    return (await written).confirmed;
  }

  /** While a batch waits for the settings, later ones wait behind it. */
  async #enqueueInTurn(batch: readonly Outgoing[], reading: Promise<SettingsSnapshot> | undefined): Promise<Unwritten> {
    this.#arriving++;
    try {
      return await this.#arrivals(async () => this.#enqueue(batch, await (reading ?? this.#settings.current())));
    } finally {
      this.#arriving--;
    }
  }

  #enqueue(batch: readonly Outgoing[], snapshot: SettingsSnapshot): Unwritten {
    const names = new Set<string>();
    let hasBroadcast = false;
    for (const { queue, channel } of batch) {
      // No queue's name has a line break.
      names.add(queue ?? `\n${channel}`);
      hasBroadcast ||= queue === undefined;
      if (queue === undefined && snapshot.hasLimits) for (const limited of snapshot.limited.match(channel!)) names.add(limited);
    }
    const now = realClock.monotonicMs();
    const [first] = this.#unwritten;
    const earlier = (hasBroadcast ? [...this.#unwritten] : first?.hasBroadcast ? [first] : []).filter(({ passableAt }) => passableAt > now);
    const written = this.#byName.run(names, async () => {
      for (const other of earlier) await within(realClock, other.passableAt - realClock.monotonicMs(), other.written);
      const { abortedDequeues } = this.#deps;
      if (abortedDequeues.size > 0) await Promise.allSettled([...names].flatMap((name) => abortedDequeues.get(name) ?? []));
      // An alarm ends the wait, and the batch is then refused as not stored.
      if (this.#confirms.isOverdue(names)) await this.#deps.publisher.unlessBlocked(this.#confirms.caughtUp(names)).catch(ignore);
      if (hasBroadcast) await this.#restoreBindings();
      const dispatched = await this.#dispatch(batch, snapshot);
      void this.#confirms.track(names, batch.length, dispatched.confirmed);
      return dispatched;
    });
    const entry = { written, passableAt: now + KEEP_ORDER_MS, hasBroadcast };
    const forget = (): boolean => this.#unwritten.delete(entry);
    if (hasBroadcast) this.#unwritten.clear();
    this.#unwritten.add(entry);
    written.then(forget, forget);
    return entry;
  }

  #restoreBindings(): Promise<void> | undefined {
    const { host, topology } = this.#deps;
    if (this.#restoredAt !== topology.losses) [this.#restoredAt, this.#restored] = [topology.losses, host.restore()];
    return this.#restored;
  }

  async #dispatch(batch: readonly Outgoing[], snapshot: SettingsSnapshot): Promise<{ confirmed: Promise<Failure[]> }> {
    const refusals = snapshot.hasLimits ? await admit(batch, snapshot, this.#deps.topology, this.#settings) : undefined;
    const errors = new Map<number, NoticesError>();
    const requests: PublishRequest[] = [];
    const indexes: number[] = [];
    const split = this.#deps.publisher.splitsBroadcasts;
    batch.forEach((item, index) => {
      const refusal = refusals?.get(index);
      try {
        if (item.transient) requests.push(this.#forSubscribers(this.#requestFor(item)));
        else if (!refusal && split && item.queue === undefined && !item.mandatory) requests.push(...this.#split(this.#requestFor(item)));
        else if (!refusal) requests.push(this.#requestFor(item));
        else if (item.queue === undefined) requests.push(...this.#requestsByName(item, refusal.others));
        while (indexes.length < requests.length) indexes.push(index);
        if (refusal) errors.set(index, queueFull(refusal.full, refusal.others.length > 0));
      } catch (thrown) {
        // The user's `declare` and `publish` functions run here.
        errors.set(index, asNoticesError(thrown, 'INVALID_ARGUMENT'));
      }
    });
    const mandatory = requests.some(isMandatory);
    const sent = mandatory ? this.#sendInRuns(requests) : (await this.#deps.publisher.dispatch(requests)).confirmed;
    const confirmed = sent.then((failures) => {
      // Report a lost connection rather than a full queue, so that lib repeats the send: other queues may lack their copies.
      for (const { index, error } of failures) {
        if (error.code === 'UNAVAILABLE' || !errors.has(indexes[index]!)) errors.set(indexes[index]!, error);
      }
      return [...errors].map(([index, error]) => ({ index, error }));
    });
    // The next batch must count these towards `maxLength`, and must not pass the second publish of a mandatory broadcast.
    if (mandatory || refusals) await confirmed;
    return { confirmed };
  }

  #requestFor(item: Outgoing): PublishRequest {
    const { config, publisher, topology } = this.#deps;
    const { queue, channel } = item;
    const body =
      typeof item.body === 'string' ? Buffer.from(item.body) : Buffer.from(item.body.buffer, item.body.byteOffset, item.body.length);
    const options = config.publish(queue ?? channel!);
    const properties = propertiesOf(item, item.amqp ? { ...options, ...sendOptions(item.amqp) } : options);
    if (queue !== undefined) return publisher.request(topology.queue(queue), body, properties, item.delayMs);
    properties.mandatory = item.mandatory;
    const exchange = topology.exchanges[item.mandatory ? 1 : 0];
    return { queue, tiers: undefined, exchange, routingKey: channel!, body, properties, copy: false };
  }

  /** The exchange cannot leave out a full queue, so the others get their copies by name. */
  #requestsByName(item: Outgoing, queues: readonly string[]): PublishRequest[] {
    const { config, topology } = this.#deps;
    const id = newId();
    const request = this.#requestFor({ ...item, id });
    const copies = queues.map((queue) => ({
      ...request,
      exchange: '',
      routingKey: topology.queue(queue).name,
      properties: propertiesOf({ ...item, id, queue }, config.publish(item.channel!)),
    }));
    return [...copies, this.#forSubscribers(request)];
  }

  #split(request: PublishRequest): PublishRequest[] {
    return [{ ...request, exchange: this.#deps.topology.exchanges[1] }, this.#forSubscribers(request)];
  }

  /** The same broadcast, for subscribers alone. */
  #forSubscribers({ properties, ...request }: PublishRequest): PublishRequest {
    return {
      ...request,
      exchange: this.#deps.topology.exchanges[0],
      properties: { ...properties, mandatory: false, headers: { ...properties.headers, [STORED]: true } },
    };
  }

  /** A subscriber's queue would satisfy `mandatory`. So such a broadcast goes to the bound queues alone, then to subscribers alone. */
  async #sendInRuns(requests: readonly PublishRequest[]): Promise<Failure[]> {
    const { publisher } = this.#deps;
    const failures: Failure[] = [];
    for (let start = 0, end = 0; start < requests.length; start = end) {
      while (end < requests.length && isMandatory(requests[end]!) === isMandatory(requests[start]!)) end++;
      const run = requests.slice(start, end);
      const failed = await publisher.send(run);
      for (const { index, error } of failed) failures.push({ index: start + index, error });
      if (!isMandatory(run[0]!)) continue;
      const refused = new Set(failed.map(({ index }) => index));
      const stored = run.filter((_, index) => !refused.has(index)).map((request) => this.#forSubscribers(request));
      // The copies are stored, and subscribers hear at most once, so a failure here is no reason to send it again.
      const [lost] = await publisher.send(stored);
      if (lost) this.#deps.host.warn(lost.error);
    }
    return failures;
  }
}

const isMandatory = ({ queue, properties }: PublishRequest): boolean => queue === undefined && properties.mandatory === true;
