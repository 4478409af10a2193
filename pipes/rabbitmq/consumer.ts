import { after, leaseLost } from '../../lib/pipe/index.js';
import type { ConsumeOptions, Consumer, Delivery, NoticesError, Outcome, Disposition } from '../../lib/pipe/index.js';
import { copyThenAck, type CopySteps } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { Extensions } from './extensions.js';
import { Feed } from './feed.js';
import { Intake, traysOf, type Source, type Taken } from './intake.js';
import { markOf } from './ledger.js';
import type { Link } from './link.js';
import { Picker } from './picker.js';
import type { Failure } from './publisher.js';
import type { Settings } from './settings.js';
import type { Queue } from './topology.js';
import { deferralOf, limitAge } from './wire.js';

// A message whose copy the broker refuses is handed back after this pause, so as not to make a busy loop.
const REFUSED_PAUSE_MS = 1000;

type Dispositions = readonly Disposition<Taken>[];

const hasDeadLetterExchange = ({ options }: Queue): boolean =>
  (options.deadLetterExchange ?? options.arguments?.['x-dead-letter-exchange']) !== undefined;

/** Gives deliveries their attempt count, and carries out their dispositions. */
export class RabbitMQConsumer implements Consumer<Taken> {
  readonly #broker: Broker;
  readonly #settings: Settings;
  readonly #name: string;
  readonly #intake: Intake;
  readonly #source: Source;
  readonly #extensions: Extensions;
  /** Copies that an alarm has held up, so that a repeated disposition sends no second one. */
  readonly #copying = new WeakMap<Delivery, Promise<NoticesError | undefined>>();
  /** Deliveries whose copy was refused, under the undo of the timer that hands them back. */
  readonly #refused = new Map<() => void, Taken[]>();
  readonly #copyThenAck: CopySteps<Taken> = {
    needsCopy: ({ kind }) => kind === 'retry' || kind === 'deadLetter',
    copy: (dispositions) => this.#copy(dispositions),
    finish: (dispositions) => this.#finish(dispositions),
  };

  constructor(broker: Broker, settings: Settings, link: Link, name: string, options: ConsumeOptions) {
    this.#broker = broker;
    this.#settings = settings;
    this.#name = name;
    this.#intake = new Intake(broker, link, name, options);
    this.#extensions = new Extensions(broker, this.#intake, options.leaseMs);
    this.#source = options.streaming ? new Feed(broker, this.#intake, options.exclusive) : new Picker(this.#intake);
  }

  async take(max: number, waitMs: number, signal: AbortSignal): Promise<Taken[]> {
    try {
      for (;;) {
        // Before anything is taken, so that a failure leaves nothing held.
        await this.#settings.current();
        const taken = await this.#source.take(max, waitMs, signal);
        if (taken.length > 0) this.#intake.noteBusy();
        const anyBack = taken.some(({ message }) => message.fields.redelivered || deferralOf(message));
        const counted = anyBack ? await this.#countCrashes(taken) : taken;
        const known = await Promise.resolve(this.#settings.current()).catch(() => undefined);
        const ttlMs = known?.entries.get(this.#name)?.ttlMs;
        if (ttlMs) for (const delivery of counted) limitAge(delivery, delivery.message, ttlMs);
        if (counted.length > 0 || taken.length === 0) return counted;
      }
    } catch (thrown) {
      throw this.#intake.explain(thrown);
    }
  }

  settle(dispositions: Dispositions): Promise<readonly Outcome[]> {
    return copyThenAck(dispositions, this.#copyThenAck);
  }

  resize(capacity: number): Promise<void> {
    return this.#source.resize(capacity);
  }

  async close(): Promise<void> {
    for (const cancel of this.#refused.keys()) cancel();
    await Promise.all([this.#source.close(), this.#intake.release([...this.#refused.values()].flat())]);
    await this.#intake.close();
  }

  /** Resolves with those that can be handed out. */
  async #countCrashes(taken: Taken[]): Promise<Taken[]> {
    const { ledger } = this.#intake;
    const again = taken
      .filter(({ message }) => message.fields.redelivered)
      .map((delivery) => ({ delivery, mark: markOf(delivery.message) }));
    await ledger.consult(again.map(({ mark }) => mark));
    for (const { delivery, mark } of again) {
      delivery.crashes += mark.crashes = ledger.crashesOf(mark);
      delivery.mark = mark;
    }
    await this.#extensions.respect(taken);
    const uncounted = again.filter(({ mark, delivery }) => mark.returns === 0 && delivery.tray.holds(delivery.message));
    const crashed = uncounted.filter(({ mark }) => mark.crashes !== 0).map(({ delivery }) => delivery);
    await ledger.spend(uncounted.filter(({ mark }) => mark.crashes === 0).map(({ mark }) => mark));
    // A classic queue keeps no count, so the crash is written into a copy, which takes the message's place.
    if (crashed.length > 0) await this.#intake.replace(crashed);
    return taken.filter(({ tray, message }) => tray.holds(message));
  }

  async #copy(dispositions: Dispositions): Promise<Failure[]> {
    const { publisher, topology } = this.#broker;
    const isOurs = (delivery: Taken): boolean => delivery.tray.holds(delivery.message) || this.#extensions.covers(delivery);
    const fresh = dispositions.filter(({ delivery }) => isOurs(delivery) && !this.#copying.has(delivery));
    const parcels = fresh.map((disposition) => {
      const { delivery } = disposition;
      if (disposition.kind === 'deadLetter')
        return publisher.copy(topology.helper('dead', this.#name), delivery.message, delivery, { obituary: disposition.failure });
      const { delayMs, failures, error } = disposition as Extract<Disposition, { kind: 'retry' }>;
      const change = { failures, crashes: delivery.crashes, lastError: error };
      return publisher.copy(this.#intake.queue, delivery.message, delivery, change, delayMs);
    });
    // The broker may have dropped the link while a handler blocked the event loop, and given these to another.
    const trays = traysOf(fresh.map(({ delivery }) => delivery));
    const sent = Promise.allSettled(trays.map((tray) => tray.sync())).then(async () => {
      const ours = [...fresh.keys()].filter((index) => isOurs(fresh[index]!.delivery));
      const errors = new Map(fresh.flatMap(({ delivery }, index) => (isOurs(delivery) ? [] : [[index, leaseLost(this.#name)] as const])));
      if (ours.length === 0) return errors;
      for (const { index, error } of await publisher.send(ours.map((at) => parcels[at]!))) errors.set(ours[index]!, error);
      return errors;
    });
    fresh.forEach(
      ({ delivery }, index) =>
        void this.#copying.set(
          delivery,
          sent.then((errors) => errors.get(index)),
        ),
    );

    const copies = dispositions.map(({ delivery }) => this.#copying.get(delivery) ?? Promise.resolve(leaseLost(this.#name)));
    const errors = await publisher.unlessBlocked(Promise.all(copies));
    const failures = errors.flatMap((error, index) => (error ? [{ index, error }] : []));
    for (const { index } of failures) this.#copying.delete(dispositions[index]!.delivery);
    const refused = failures.filter(({ error }) => error.code !== 'UNAVAILABLE' && error.code !== 'LEASE_LOST');
    if (refused.length > 0) this.#releaseLater(refused.map(({ index }) => dispositions[index]!.delivery));
    return failures;
  }

  /** Lib has done with these, and nothing else would end their lease. */
  #releaseLater(deliveries: Taken[]): void {
    const release = (): void => {
      this.#refused.delete(cancel);
      void this.#intake.release(deliveries);
    };
    const cancel = after(REFUSED_PAUSE_MS, release, false);
    this.#refused.set(cancel, deliveries);
  }

  #finish(dispositions: Dispositions): Promise<Failure[]> {
    return dispositions.some((disposition) => this.#extensions.concerns(disposition))
      ? this.#finishMixed(dispositions)
      : this.#finishPlain(dispositions);
  }

  /** For a batch in which some leases are extended. */
  async #finishMixed(dispositions: Dispositions): Promise<Failure[]> {
    const settle = async (some: Dispositions): Promise<(NoticesError | undefined)[]> => {
      const errors = new Map((await this.#finishPlain(some)).map(({ index, error }) => [index, error]));
      return some.map((_, index) => errors.get(index));
    };
    const extended = dispositions.filter((disposition) => this.#extensions.concerns(disposition));
    const plain = dispositions.filter((disposition) => !this.#extensions.concerns(disposition));
    const results = (await Promise.all([this.#extensions.finish(extended, settle), settle(plain)])).flat();
    const errors = new Map([...extended, ...plain].map((disposition, index) => [disposition, results[index]]));
    return dispositions.flatMap((disposition, index) => (errors.get(disposition) ? [{ index, error: errors.get(disposition)! }] : []));
  }

  async #finishPlain(dispositions: Dispositions): Promise<Failure[]> {
    const acks: Taken[] = [];
    const releases: Taken[] = [];
    const rejects: Taken[] = [];
    const held = dispositions.map(({ kind, delivery }) => {
      if (!delivery.tray.holds(delivery.message)) return false;
      // A delivery is ours for as long as its channel lives, so a renewal has nothing to send.
      if (kind === 'deadLetter' && hasDeadLetterExchange(this.#intake.queue)) rejects.push(delivery);
      else if (kind !== 'renew') (kind === 'release' ? releases : acks).push(delivery);
      return true;
    });
    const intake = this.#intake;
    const [unacked, unrejected, unreleased] = await Promise.all([intake.ack(acks), intake.ack(rejects, true), intake.release(releases)]);
    unacked.push(...unrejected);
    const failures: Failure[] = [];
    dispositions.forEach(({ kind, delivery }, index) => {
      const done = held[index] && (kind === 'renew' || !(kind === 'release' ? unreleased : unacked).includes(delivery.tray));
      if (!done) failures.push({ index, error: failures[0]?.error ?? leaseLost(this.#name) });
    });
    return failures;
  }
}
