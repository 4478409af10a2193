import type { Message } from 'amqplib';
import { NoticesError, queueFull, unrouted, type Outcome, type Stored } from '../../lib/pipe/index.js';
import { tiersOf, type Delays } from './delays.js';
import { fault, NOT_FOUND, replyCode } from './faults.js';
import { Lane, type Mishap, type Publishing } from './lane.js';
import type { Link } from './link.js';
import { isDirectReply } from './names.js';
import type { Queue, Topology } from './topology.js';
import { copyOf, WAIT, type Change, type Properties } from './wire.js';

export interface Parcel extends Publishing {
  /** `undefined` for a broadcast. */
  queue: Queue | undefined;
  tiers: number[] | undefined;
}

export type Failure = Extract<Outcome, { error: NoticesError }>;

// A refusal closes a channel, so what needs different permissions travels apart.
const [QUEUES, DELAYS, CHANNELS] = [0, 1, 2];
const laneOf = ({ queue, tiers }: Parcel): number => (tiers ? DELAYS : queue ? QUEUES : CHANNELS);

/** Publishes with confirms, on a connection that does nothing else, since an alarm stops all of it. */
export class Publisher {
  readonly #link: Link;
  readonly #topology: Topology;
  readonly #delays: Delays;
  readonly #lanes: (Lane | undefined)[] = [undefined, undefined, undefined];
  #opened: Promise<void> | undefined;

  constructor(link: Link, topology: Topology, delays: Delays) {
    this.#link = link;
    this.#topology = topology;
    this.#delays = delays;
  }

  get blocked(): boolean {
    return this.#link.blocked !== undefined;
  }

  parcel(queue: Queue, body: Buffer, properties: Properties, delayMs = 0, copy = false): Parcel {
    // The broker confirms a message that reached no queue, unless told to return it. It returns a direct reply even if delivered.
    properties.mandatory = !isDirectReply(queue.name);
    if (delayMs <= 0) return { queue, tiers: undefined, exchange: '', routingKey: queue.name, body, properties, copy };
    const tiers = tiersOf(delayMs);
    properties.headers = { ...properties.headers };
    for (let tier = tiers[0]!; tier >= 0; tier--) properties.headers[WAIT + tier] = tiers.includes(tier);
    return { queue, tiers, exchange: this.#delays.exchange(tiers[0]!), routingKey: queue.name, body, properties, copy };
  }

  copy(queue: Queue, message: Message, stored: Stored, change: Change, delayMs = 0): Parcel {
    return this.parcel(queue, message.content, copyOf(message, stored, change), delayMs, true);
  }

  /** Resolves once the parcels are on their way, in order. `landed` never rejects, but an alarm holds it up. */
  async dispatch(parcels: readonly Parcel[]): Promise<{ landed: Promise<Failure[]> }> {
    this.#assertOpen();
    const refusals = await this.#declare(parcels);
    await (this.#opened ??= this.#openLanes());
    this.#assertOpen();
    const mishaps = new Promise<[number, Mishap][]>((resolve) => {
      const found: [number, Mishap][] = [];
      let open = parcels.length;
      if (open === 0) resolve(found);
      parcels.forEach((parcel, index) => {
        const done = (mishap: Mishap | undefined): void => {
          if (mishap) found.push([index, mishap]);
          if (--open === 0) resolve(found);
        };
        const refusal = refusals?.[laneOf(parcel)]!.get(parcel.queue?.name);
        if (refusal) done(refusal);
        else this.#lanes[laneOf(parcel)]!.publish(parcel, done);
      });
    });
    return { landed: mishaps.then((found) => (found.length === 0 ? [] : this.#explainAll(parcels, found))) };
  }

  /** For those who hold deliveries meanwhile: rejects when an alarm begins, though the parcels may land later. */
  async unlessBlocked<T>(landing: Promise<T>): Promise<T> {
    const landed = new AbortController();
    const end = (): void => landed.abort();
    landing.then(end, end);
    while (!landed.signal.aborted && this.#link.blocked === undefined) await this.#link.changed.wait(Infinity, landed.signal);
    if (!landed.signal.aborted) throw this.#blockedError(true);
    return landing;
  }

  /** Resolves with the failures, and never rejects. */
  send(parcels: readonly Parcel[]): Promise<Failure[]> {
    return this.dispatch(parcels).then(
      ({ landed }) => landed,
      (thrown: unknown) => parcels.map((_, index) => ({ index, error: fault(thrown) })),
    );
  }

  #blockedError(mayBeStored: boolean): NoticesError {
    return new NoticesError('UNAVAILABLE', `RabbitMQ is blocking sends (${this.#link.blocked}). Free its memory or disk.`, { mayBeStored });
  }

  #assertOpen(): void {
    if (!this.#link.model) throw this.#link.unavailable;
    if (this.#link.blocked !== undefined) throw this.#blockedError(false);
  }

  /** Resolves with what could not be declared, by lane and queue, so that other queues go on. */
  async #declare(parcels: readonly Parcel[]): Promise<Map<string | undefined, NoticesError>[] | undefined> {
    const direct = new Map<string | undefined, Queue | undefined>();
    const delayed = new Map<string, { queue: Queue; tiers: Set<number> }>();
    for (const { queue, tiers } of parcels) {
      if (!queue || !tiers) direct.set(queue?.name, queue);
      else if (!delayed.has(queue.name)) delayed.set(queue.name, { queue, tiers: new Set(tiers) });
      else for (const tier of tiers) delayed.get(queue.name)!.tiers.add(tier);
    }
    let refusals: Map<string | undefined, NoticesError>[] | undefined;
    const note = (lane: number, name: string | undefined) => (thrown: unknown) => {
      (refusals ??= this.#lanes.map(() => new Map()))[lane]!.set(name, fault(thrown));
    };
    const topology = this.#topology;
    await Promise.all([
      ...[...direct].map(([name, queue]) =>
        (queue ? topology.declare(queue) : topology.declareChannels()).catch(note(queue ? QUEUES : CHANNELS, name)),
      ),
      ...[...delayed].map(([name, { queue, tiers }]) =>
        topology
          .declare(queue)
          .then(() => this.#delays.declare(queue, tiers))
          .catch(note(DELAYS, name)),
      ),
    ]);
    return refusals;
  }

  async #openLanes(): Promise<void> {
    const onClose = ({ error }: Lane): void => {
      this.#opened = undefined;
      if (replyCode(error) === NOT_FOUND) this.#topology.forgetAll();
    };
    const opening = this.#lanes.map(async (lane, index) => {
      if (!lane?.open) this.#lanes[index] = new Lane(await this.#link.confirmChannel(), this.#link.frameMax, onClose);
    });
    await Promise.all(opening).catch((thrown: unknown) => {
      this.#opened = undefined;
      throw thrown;
    });
  }

  async #explainAll(parcels: readonly Parcel[], mishaps: [number, Mishap][]): Promise<Failure[]> {
    // A queue that is being deleted, or has lost its leader, refuses messages in the same way as a full one.
    const full = new Map<Queue, boolean>();
    for (const [index, mishap] of mishaps) {
      const { queue, tiers } = parcels[index]!;
      if (mishap === 'nacked' && queue && !tiers && !full.has(queue))
        full.set(queue, await this.#topology.count(queue).then(Boolean, () => false));
    }
    return mishaps.map(([index, mishap]) => ({ index, error: this.#explain(parcels[index]!, mishap, full) }));
  }

  #explain({ queue, routingKey, tiers }: Parcel, mishap: Mishap, full: ReadonlyMap<Queue, boolean>): NoticesError {
    if (mishap instanceof NoticesError) return mishap;
    if (queue && mishap === 'nacked' && full.get(queue)) return queueFull(queue.name);
    if (!queue && mishap === 'nacked') {
      const message = `A queue bound to ${JSON.stringify(routingKey)} is full or failing. Other queues and subscribers may have the broadcast.`;
      return new NoticesError('QUEUE_FULL', message, { mayBeStored: true });
    }
    if (!queue) return unrouted(routingKey);
    if (tiers) this.#topology.forgetAll();
    else this.#topology.forget(queue);
    return new NoticesError('UNAVAILABLE', `Queue ${JSON.stringify(queue.name)} was deleted, or is not running.`, { mayBeStored: false });
  }
}
