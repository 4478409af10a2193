import pLimit from 'p-limit';
import { after, copyThenAck, leaseLost, type CopySteps } from '../../lib/pipe/index.js';
import type { Consumer, Delivery, Disposition, NoticesError, Outcome } from '../../lib/pipe/index.js';
import { type ConsumerSession, isHeld, syncChannels, type Receiver, type AmqpDelivery } from './consumer-session.js';
import type { Dependencies } from './dependencies.js';
import { LeaseExtensions, type Errors } from './lease-extensions.js';
import type { Failure, PublishRequest } from './publisher.js';
import { requeueInfoOf } from './requeue-log.js';
import type { PooledSession } from './session-pool.js';
import type { Settings } from './settings.js';
import type { Queue } from './topology.js';
import { deferralOf } from './wire.js';

// A message whose copy the broker refuses is handed back after this pause, so as not to make a busy loop.
const REFUSED_PAUSE_MS = 1000;

type Dispositions = readonly Disposition<AmqpDelivery>[];

const hasDeadLetterExchange = ({ options }: Queue): boolean =>
  (options.deadLetterExchange ?? options.arguments?.['x-dead-letter-exchange']) !== undefined;

/** Gives deliveries their attempt count, and carries out their dispositions. */
export class RabbitMQConsumer implements Consumer<AmqpDelivery> {
  readonly #inTurn = pLimit(1);
  readonly #deps: Dependencies;
  readonly #settings: Settings;
  readonly #name: string;
  readonly #session: ConsumerSession;
  readonly #receiver: Receiver;
  readonly #releaseSession: () => Promise<void>;
  readonly #extensions: LeaseExtensions;
  /** Copies that an alarm has held up, so that a repeated disposition sends no second one. */
  readonly #copying = new WeakMap<Delivery, Promise<NoticesError | undefined>>();
  /** Deliveries whose copy was refused, keyed by the function that cancels their hand-back. */
  readonly #refused = new Map<() => void, AmqpDelivery[]>();
  readonly #copyThenAck: CopySteps<AmqpDelivery> = {
    needsCopy: ({ kind }) => kind === 'retry' || kind === 'deadLetter',
    copy: (dispositions) => this.#copy(dispositions),
    finish: (dispositions) => this.#finish(dispositions),
  };

  constructor(deps: Dependencies, settings: Settings, { session, receiver, release }: PooledSession, leaseMs: number) {
    this.#deps = deps;
    this.#settings = settings;
    this.#name = session.name;
    this.#session = session;
    this.#receiver = receiver;
    this.#releaseSession = release;
    this.#extensions = new LeaseExtensions(deps, session, leaseMs);
  }

  async take(max: number, waitMs: number, signal: AbortSignal): Promise<AmqpDelivery[]> {
    try {
      for (;;) {
        // Before anything is taken, so that a failure leaves nothing held.
        await this.#settings.current();
        const taken = await this.#receiver.take(max, waitMs, signal);
        if (taken.length > 0) this.#session.markBusy();
        const anyBack = taken.some(({ message }) => message.fields.redelivered || deferralOf(message));
        // Takes overlap, and one with only fresh messages must not pass one that is still counting.
        const counted = await this.#inTurn(() => (anyBack ? this.#countCrashes(taken) : taken));
        const snapshot = await Promise.resolve(this.#settings.current()).catch(() => undefined);
        const ttlMs = snapshot?.entries.get(this.#name)?.ttlMs;
        if (ttlMs) for (const delivery of counted) delivery.queueTtlMs = ttlMs;
        if (counted.length > 0 || taken.length === 0) return counted;
      }
    } catch (thrown) {
      throw this.#session.explain(thrown);
    }
  }

  settle(dispositions: Dispositions): Promise<readonly Outcome[]> {
    return copyThenAck(dispositions, this.#copyThenAck);
  }

  resize(capacity: number, onDemand?: boolean): Promise<void> {
    return this.#receiver.resize(capacity, onDemand);
  }

  async close(): Promise<void> {
    for (const cancel of this.#refused.keys()) cancel();
    await Promise.all([this.#session.release([...this.#refused.values()].flat()), this.#releaseSession()]);
  }

  /** Adds to each redelivered message's `crashes`, and resolves with the deliveries that can be handed out. */
  async #countCrashes(taken: AmqpDelivery[]): Promise<AmqpDelivery[]> {
    const { requeueLog } = this.#session;
    const again = taken
      .filter(({ message }) => message.fields.redelivered)
      .map((delivery) => ({ delivery, info: requeueInfoOf(delivery.message) }));
    await requeueLog.loadIfNeeded(again.map(({ info }) => info));
    for (const { delivery, info } of again) {
      delivery.crashes += info.crashes = requeueLog.crashesOf(info);
      delivery.info = info;
    }
    await this.#extensions.deferOrDrop(taken);
    const uncounted = again.filter(({ info, delivery }) => info.returns === 0 && isHeld(delivery));
    const crashed = uncounted.filter(({ info }) => info.crashes !== 0).map(({ delivery }) => delivery);
    await requeueLog.deleteRecords(uncounted.filter(({ info }) => info.crashes === 0).map(({ info }) => info));
    // A classic queue keeps no count, so the crash is written into a copy, which takes the message's place.
    if (crashed.length > 0) await this.#session.replace(crashed);
    return taken.filter(isHeld);
  }

  async #copy(dispositions: Dispositions): Promise<Failure[]> {
    const fresh = dispositions.filter(({ delivery }) => !this.#copying.has(delivery));
    const sent = this.#sendCopies(fresh);
    for (const disposition of fresh) {
      const error = sent.then((errors) => errors.get(disposition));
      this.#copying.set(disposition.delivery, error);
    }
    const errors = await this.#deps.publisher.unlessBlocked(Promise.all(dispositions.map(({ delivery }) => this.#copying.get(delivery)!)));
    const failures = errors.flatMap((error, index) => (error ? [{ index, error }] : []));
    for (const { index } of failures) this.#copying.delete(dispositions[index]!.delivery);
    const refused = failures.filter(({ error }) => error.code !== 'UNAVAILABLE' && error.code !== 'LEASE_LOST');
    if (refused.length > 0) this.#releaseLater(refused.map(({ index }) => dispositions[index]!.delivery));
    return failures;
  }

  async #sendCopies(dispositions: Dispositions): Promise<Errors> {
    // The broker may have dropped the connection while a handler blocked the event loop, and given these to another worker.
    await syncChannels(dispositions.map(({ delivery }) => delivery));
    const isOurs = ({ delivery }: Disposition<AmqpDelivery>): boolean => isHeld(delivery) || this.#extensions.covers(delivery);
    const ours = dispositions.filter(isOurs);
    const errors: Errors = new Map(dispositions.filter((each) => !isOurs(each)).map((each) => [each, leaseLost(this.#name)]));
    const failures = ours.length === 0 ? [] : await this.#deps.publisher.send(ours.map((each) => this.#copyFor(each)));
    for (const { index, error } of failures) errors.set(ours[index]!, error);
    return errors;
  }

  #copyFor(disposition: Disposition<AmqpDelivery>): PublishRequest {
    const { publisher, topology } = this.#deps;
    const { kind, delivery } = disposition;
    if (kind === 'deadLetter') return publisher.copy(topology.helper('dead', this.#name), delivery, { failure: disposition.failure });
    const { delayMs, failures, error } = disposition as Extract<Disposition, { kind: 'retry' }>;
    return publisher.copy(this.#session.queue, delivery, { failures, crashes: delivery.crashes, lastError: error }, delayMs);
  }

  /** Lib will not settle these again, and nothing else would end their lease. */
  #releaseLater(deliveries: AmqpDelivery[]): void {
    const release = (): void => {
      this.#refused.delete(cancel);
      void this.#session.release(deliveries);
    };
    const cancel = after(REFUSED_PAUSE_MS, release, false);
    this.#refused.set(cancel, deliveries);
  }

  async #finish(dispositions: Dispositions): Promise<Failure[]> {
    const extended = dispositions.filter((each) => this.#extensions.concerns(each));
    const plain = extended.length === 0 ? dispositions : dispositions.filter((each) => !this.#extensions.concerns(each));
    const finishing = extended.length > 0 ? this.#extensions.finish(extended, (some) => this.#finishPlain(some)) : undefined;
    const [errors, more] = await Promise.all([this.#finishPlain(plain), finishing]);
    if (errors.size === 0 && !more) return [];
    return dispositions.flatMap((disposition, index) => {
      const error = errors.get(disposition) ?? more?.get(disposition);
      return error ? [{ index, error }] : [];
    });
  }

  /** For leases that are not extended. */
  async #finishPlain(dispositions: Dispositions): Promise<Errors> {
    const acks: AmqpDelivery[] = [];
    const releases: AmqpDelivery[] = [];
    const rejects: AmqpDelivery[] = [];
    const held = dispositions.map(({ kind, delivery }) => {
      if (!isHeld(delivery)) return false;
      // A delivery is ours for as long as its channel lives, so a renewal has nothing to send.
      if (kind === 'deadLetter' && hasDeadLetterExchange(this.#session.queue)) rejects.push(delivery);
      else if (kind !== 'renew') (kind === 'release' ? releases : acks).push(delivery);
      return true;
    });
    const session = this.#session;
    const [unacked, unrejected, unreleased] = await Promise.all([session.ack(acks), session.ack(rejects, true), session.release(releases)]);
    unacked.push(...unrejected);
    if (unacked.length + unreleased.length === 0 && !held.includes(false)) return new Map();
    const failed = dispositions.filter(
      ({ kind, delivery }, index) =>
        !held[index] || (kind !== 'renew' && (kind === 'release' ? unreleased : unacked).includes(delivery.receivedOn)),
    );
    const error = leaseLost(this.#name);
    return new Map(failed.map((disposition) => [disposition, error]));
  }
}
