import type { Message, Options } from 'amqplib';
import { NoticesError, type ConsumeOptions, type Delivery } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { Cursor } from './cursor.js';
import { fault } from './faults.js';
import { assertArgumentsFit } from './frames.js';
import { Ledger, markOf, spare, type Mark } from './ledger.js';
import { ignore, type Link } from './link.js';
import { workOptions, type WorkOptions } from './options.js';
import type { Parcel } from './publisher.js';
import { realNow } from './time.js';
import { canReturnTo, needsClassic, type Queue, type Shape } from './topology.js';
import { Tray, type Flow } from './tray.js';
import { storedOf, unchanged, writtenCrashes } from './wire.js';

// For each acknowledgement the broker walks its channel's unsettled deliveries, from the oldest.
const CROWDED = 2000;
// A queue that has delivered nothing for this long is unlikely to in the instant of a cancel.
const QUIET_MS = 1000;

// A worker keeps its place in a stream when it stands down and later opens another consumer.
const cursors = new WeakMap<ConsumeOptions, Cursor>();

export interface Taken extends Delivery {
  /** A delivery tag means something only on the channel that gave it. */
  tray: Tray;
  message: Message;
  /** Its place in the order of arrival, across trays. */
  serial: number;
  /** On one that was redelivered, once lib has it. */
  mark?: Mark;
}

/** How a consumer gets messages: pushed to a worker, or picked for `dequeue`. */
export interface Source {
  take(max: number, waitMs: number, signal: AbortSignal): Promise<Taken[]>;
  resize(capacity: number): Promise<void>;
  close(): Promise<void>;
}

/** A consumer's channel to its queue, opened again when it is lost, and the ways in which deliveries leave it. */
export class Intake {
  readonly link: Link;
  readonly name: string;
  readonly ledger: Ledger;
  shape: Shape = { kind: 'unknown', fragile: false };
  tray: Tray | undefined;
  /** While it is set, nothing is settled. */
  frozen: Promise<unknown> | undefined;
  /** Called when the tray has room again, or is lost. */
  onChange: () => void = ignore;

  readonly #broker: Broker;
  readonly #terms: ConsumeOptions;
  /** Puts messages at the front of the worker's inbox. */
  keep: (taken: Taken[]) => void = ignore;
  #opening: Promise<Tray> | undefined;
  /** Trays that were crowded, and take nothing more for now. */
  #aside: Tray[] = [];
  #received = 0;
  /** When the latest messages came. Their taker sets it, so that no single message pays for reading the clock. */
  #busyAt = -Infinity;
  #turn: Promise<unknown> = Promise.resolve();
  #releases: Taken[] = [];
  #cursor: Cursor | undefined;
  #closed = false;
  /** The worker's `amqp` option, or what is wrong with it, which each take then reports. */
  readonly #own: WorkOptions | undefined;
  readonly #badOption: unknown;
  readonly #stopPreferring: (() => void) | undefined;

  constructor(broker: Broker, link: Link, name: string, terms: ConsumeOptions) {
    this.#broker = broker;
    this.#terms = terms;
    this.link = link;
    this.name = name;
    this.ledger = new Ledger(broker, name);
    try {
      this.#own = terms.amqp && workOptions(terms.amqp, name);
    } catch (thrown) {
      this.#badOption = thrown;
    }
    this.#stopPreferring = this.#own?.declare && broker.topology.prefer(name, this.#own.declare);
  }

  get queue(): Queue {
    return this.#broker.topology.queue(this.name);
  }

  get options(): Options.Consume {
    const options = { ...this.#broker.config.consume(this.name), ...this.#own?.consume };
    const next = this.#cursor?.next;
    return next === undefined
      ? options
      : { ...options, arguments: { ...options.arguments, 'x-stream-offset': { '!': 'long', value: next } } };
  }

  open(): Tray | Promise<Tray> {
    return this.tray?.open ? this.tray : (this.#opening ??= this.#open().finally(() => (this.#opening = undefined)));
  }

  /** Sets a crowded tray aside, so that `open` gives another. One that has thinned out is used again, which bounds their number. */
  spread(): void {
    const { tray } = this;
    if (!tray?.open || tray.size < CROWDED) return;
    this.tray = this.#aside.find(({ open, size }) => open && size < CROWDED / 2);
    this.#aside = [...this.#aside.filter((other) => other.open && other !== this.tray), tray];
  }

  receive(tray: Tray, message: Message): Taken {
    const taken = storedOf(message, this.#broker.topology.exchanges) as Taken;
    taken.tray = tray;
    taken.serial = this.#received++;
    this.#cursor?.received(message);
    return taken;
  }

  noteBusy(): void {
    this.#busyAt = realNow();
  }

  /**
   * Ends a flow, none of whose deliveries may be settled meanwhile. While messages keep coming, some can be on their way at the
   * cancel, and the broker takes those back. They go to another worker, who is told so, or else wait at the front, and are fetched.
   */
  async stop(tray: Tray, flow: Flow, receive: (message: Message) => void): Promise<void> {
    const before = flow.held;
    await tray.drain(flow);
    if (flow.held >= flow.prefetch || this.shape.kind !== 'ours') return tray.cancel(flow);
    const busy = flow.held > before || realNow() - this.#busyAt < QUIET_MS;
    if (busy && (await tray.consumers()) > 1) await this.ledger.announceStop();
    await tray.cancel(flow);
    for (let room = flow.prefetch - flow.held; room > 0; room--) {
      let returned = false;
      await tray.fetch(1, false, (message) => {
        returned = message.fields.redelivered;
        if (returned) spare(message);
        receive(message);
      });
      if (!returned) break;
    }
  }

  explain(thrown: unknown): NoticesError {
    if (thrown instanceof NoticesError) return thrown;
    const { tray } = this;
    return (tray && !tray.open && tray.error) || fault(thrown);
  }

  /** Starting, stopping and handing back take turns. */
  inTurn<T>(step: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(step);
    this.#turn = result.catch(ignore);
    return result;
  }

  /**
   * Resolves with the trays whose acknowledgements the broker may not have. All must be held.
   * With `reject` they leave the queue all the same, but through its dead-letter exchange.
   */
  async ack(taken: readonly Taken[], reject = false): Promise<Tray[]> {
    const failed: Tray[] = [];
    if (taken.length === 0) return failed;
    while (this.frozen) await this.frozen;
    const ackOn = async (tray: Tray): Promise<void> => {
      const own = taken.filter((each) => each.tray === tray);
      if (reject) tray.reject(own.map(tagOf));
      else tray.ack(own.map(tagOf));
      if (this.#cursor) for (const { message } of own) this.#cursor.settled(message);
      const synced = tray.sync();
      this.onChange();
      await synced;
    };
    await Promise.all(traysOf(taken).map((tray) => ackOn(tray).catch(() => failed.push(tray))));
    return failed;
  }

  /** As `ack`. Those released while the first waits its turn go back with it, so that their order survives. */
  async release(taken: readonly Taken[]): Promise<Tray[]> {
    if (taken.length === 0) return [];
    this.#releases = this.#releases.concat(taken);
    await this.inTurn(() => this.handBack([]));
    return traysOf(taken).filter((tray) => !tray.open);
  }

  /** Call in turn. Never rejects: if the channel fails, the broker has them back anyway. */
  async handBack(more: readonly Taken[]): Promise<void> {
    const taken = [...this.#releases, ...more].filter(isHeld).toSorted((a, b) => a.serial - b.serial);
    this.#releases = [];
    if (taken.length === 0) return;
    // A stream takes nothing back, and its other readers have these messages anyway.
    if (this.#cursor) return this.keep(taken);
    try {
      await this.ledger.consult(taken.map((each) => (each.mark ??= markOf(each.message))));
      for (const each of taken) each.crashes = writtenCrashes(each.message) + this.ledger.crashesOf(each.mark!);
      // Other workers would take a return that was not noted for a crash. A copy carries its own counts.
      if (!canReturnTo(this.shape) || this.ledger.resting) await this.replace(taken);
      const left = taken.filter(isHeld);
      await this.ledger.excuse(left.map(({ mark }) => mark!));
      for (let start = 0, end = 0; start < left.length; start = end) {
        const { tray } = left[start]!;
        while (left[end]?.tray === tray) end++;
        await tray.giveBack(left.slice(start, end).map(tagOf));
      }
    } catch {
      await Promise.all(traysOf(taken).map((tray) => tray.close()));
    }
    this.onChange();
  }

  /** Sends copies to the back of the queue, and acknowledges those that were stored. The rest stay held. */
  async replace(taken: readonly Taken[], copies?: readonly Parcel[]): Promise<void> {
    if (taken.length === 0) return;
    const { publisher } = this.#broker;
    const parcels = copies ?? taken.map((each) => publisher.copy(this.queue, each.message, each, unchanged(each)));
    const failures = await publisher.unlessBlocked(publisher.send(parcels)).catch(() => undefined);
    const failed = new Set(failures?.map(({ index }) => index));
    if (failures) await this.ack(taken.filter((each, index) => !failed.has(index) && isHeld(each)));
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#stopPreferring?.();
    await this.#opening?.catch(ignore);
    await this.inTurn(() => Promise.all([this.tray, ...this.#aside].map(async (tray) => tray?.close())));
  }

  async #open(): Promise<Tray> {
    const { topology, host, closing } = this.#broker;
    const { queue } = this;
    await this.link.tried(closing);
    if (this.#badOption) throw this.#badOption;
    assertArgumentsFit(this.options, this.link.frameMax, 'consume');
    this.shape = await topology.declare(queue);
    this.#warnOfMismatch();
    this.#cursor = this.shape.kind === 'stream' ? (cursors.get(this.#terms) ?? new Cursor()) : undefined;
    if (this.#cursor) cursors.set(this.#terms, this.#cursor);
    else cursors.delete(this.#terms);
    this.#cursor?.rewind();
    if (this.#closed) throw new NoticesError('CLOSED', 'The consumer was closed.');
    this.tray = await Tray.open(this.link, queue, (tray) => {
      const { error } = tray;
      if (error) topology.forget(queue);
      // The link reports its own loss, and a call reports a refusal that it met.
      if (error && tray.unprompted && !this.#closed) host.warn(error);
      this.onChange();
    });
    this.tray.guarded = this.shape.kind !== 'classic' && this.link.version.startsWith('3.');
    return this.tray;
  }

  /** A worker that asks for priorities, say, must not go without them in silence. Our own defaults are no such request. */
  #warnOfMismatch(): void {
    const [declare, { mismatch, kind }] = [this.#own?.declare, this.shape];
    if (!declare || !mismatch) return;
    const aboutDefaults = /arg 'x-(queue-type|delivery-limit|overflow)'/.test(mismatch);
    if (aboutDefaults && (kind === 'classic' || !needsClassic(declare))) return;
    const what = `Queue ${JSON.stringify(this.name)} exists with other options than amqp.declare, and is used as it is (${mismatch})`;
    this.#broker.host.warn(new NoticesError('REFUSED', `${what}. To change them, delete the queue.`));
  }
}

export const traysOf = (taken: readonly Taken[]): Tray[] => [...new Set(taken.map(({ tray }) => tray))];
const tagOf = ({ message }: Taken): number => message.fields.deliveryTag;
const isHeld = ({ tray, message }: Taken): boolean => tray.holds(message);
