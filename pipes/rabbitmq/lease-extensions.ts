import { randomInt } from 'node:crypto';
import pLimit from 'p-limit';
import { leaseLost, NoticesError, type Disposition, realClock } from '../../lib/pipe/index.js';
import { ignore } from './amqp-connection.js';
import type { Entry } from './compacted-log.js';
import { isHeld, syncChannels, type ConsumerSession, type AmqpDelivery } from './consumer-session.js';
import type { Dependencies } from './dependencies.js';
import { translateError } from './errors.js';
import type { PublishRequest } from './publisher.js';
import { EXTENSION, type RequeueRecord } from './requeue-log.js';
import { deferralOf, fingerprint, unchanged } from './wire.js';

// An extension's record is [milliseconds, a random number that identifies it, the holder's presence id]. This value means that the holder
// has settled the message.
const SETTLED: RequeueRecord = [0, 0];
// How long a delayed copy waits before the record and its holder are looked at again. It is the wait of one delay queue.
const RECHECK_MS = 1280;

export type Errors = Map<Disposition<AmqpDelivery>, NoticesError | undefined>;

const keyOf = ({ message }: AmqpDelivery): string => EXTENSION + fingerprint(message);

/**
 * Leases longer than `leaseMs`. The broker requeues a delivery when its connection misses heartbeats, and that cannot be changed for one
 * message. So an extension is written to the requeue log. Whoever receives the message next delays it while the extension lasts and the
 * holder is running, and drops it if the holder has settled it.
 */
export class LeaseExtensions {
  readonly #deps: Dependencies;
  readonly #session: ConsumerSession;
  readonly #leaseMs: number;
  readonly #extended = new WeakMap<AmqpDelivery, { endsAt: number; holder: number }>();
  /** A renewal must not overtake the record that its message is settled. */
  readonly #mutex = pLimit(1);
  #used = false;

  constructor(deps: Dependencies, session: ConsumerSession, leaseMs: number) {
    this.#deps = deps;
    this.#session = session;
    this.#leaseMs = leaseMs;
  }

  /** Whether this disposition is for `finish`. */
  concerns(disposition: Disposition<AmqpDelivery>): boolean {
    // A stream's delivery never passes to another worker, so it needs no extension.
    if (disposition.kind === 'renew' && disposition.leaseMs > this.#leaseMs)
      return (this.#used ||= this.#session.queueType.kind !== 'stream');
    return this.#used && this.#extended.has(disposition.delivery);
  }

  /** Whether an extension keeps this delivery ours though its connection is lost. Not if the broker closed the channel. */
  covers(delivery: AmqpDelivery): boolean {
    const extension = this.#extended.get(delivery);
    return (
      extension !== undefined &&
      !delivery.receivedOn.error &&
      realClock.monotonicMs() < extension.endsAt &&
      this.#deps.presence.isOwn(extension.holder)
    );
  }

  /** Carries out dispositions whose copies, if any, are stored. It calls `settle` for those whose channel is still open. */
  finish(dispositions: readonly Disposition<AmqpDelivery>[], settle: Settle): Promise<Errors> {
    const failAll = (thrown: unknown): Errors => new Map(dispositions.map((each) => [each, translateError(thrown)]));
    return this.#mutex(() => this.#finish(dispositions, settle)).catch(failAll);
  }

  /** Delays or drops the deliveries on which another holder has an extension. Call it after `loadIfNeeded`. */
  async deferOrDrop(taken: readonly AmqpDelivery[]): Promise<void> {
    const { connection, locks, names } = this.#deps;
    const { requeueLog, name } = this.#session;
    const claimed = taken.filter((each) => deferralOf(each.message) || (each.info && requeueLog.record(keyOf(each))));
    if (claimed.length === 0 || requeueLog.suspended) return;
    // Identical messages share a record, and only one of them may be dropped for it. If this fails, they run, perhaps twice.
    await locks.around(connection, names.helper('extend-lock', name), () => this.#deferOrDrop(claimed)).catch(ignore);
  }

  async #deferOrDrop(claimed: readonly AmqpDelivery[]): Promise<void> {
    const { publisher, presence } = this.#deps;
    const { requeueLog, queue } = this.#session;
    const records = await requeueLog.log.read();
    const present = new Map<number, boolean>();
    const spent: Entry<RequeueRecord>[] = [];
    const [dropped, delayed, copies]: [AmqpDelivery[], AmqpDelivery[], PublishRequest[]] = [[], [], []];
    for (const each of claimed) {
      const earlier = deferralOf(each.message);
      const key = !earlier || records.has(keyOf(each)) ? keyOf(each) : earlier.key;
      const [ms, extension, holder = 0] = records.get(key) ?? [];
      if (ms === undefined || extension === undefined) continue;
      const leftMs = extension === earlier?.extension ? earlier.leftMs : ms;
      if (leftMs > 0 && !present.has(holder)) present.set(holder, await presence.exists(holder));
      if (leftMs > 0 && present.get(holder)) {
        const delayMs = Math.min(leftMs, RECHECK_MS);
        const deferral = { key, extension, leftMs: leftMs - delayMs };
        delayed.push(each);
        copies.push(publisher.copy(queue, each, { ...unchanged(each), deferral }, delayMs));
        continue;
      }
      if (ms === 0) dropped.push(each);
      records.delete(key);
      spent.push([key, null]);
    }
    if (spent.length > 0) await requeueLog.log.write(spent);
    await Promise.all([this.#session.ack(dropped.filter(isHeld)), this.#session.replace(delayed, copies)]);
  }

  async #finish(dispositions: readonly Disposition<AmqpDelivery>[], settle: Settle): Promise<Errors> {
    const { requeueLog, name } = this.#session;
    const startedAt = realClock.monotonicMs();
    const isLive = ({ delivery }: Disposition<AmqpDelivery>): boolean => isHeld(delivery);
    const probe = (): Promise<unknown> => syncChannels(dispositions.map(({ delivery }) => delivery));
    const [holder] = await Promise.all([dispositions.some(({ kind }) => kind === 'renew') ? this.#announcePresence() : 0, probe()]);
    const ending = new Set(dispositions.filter(({ kind }) => kind !== 'renew').map(({ delivery }) => delivery));
    const live = dispositions.filter(isLive);
    const late = dispositions.filter((disposition) => !isLive(disposition) && this.covers(disposition.delivery));
    const records = [...live, ...late].flatMap((disposition): Entry<RequeueRecord>[] => {
      const { kind, delivery } = disposition;
      if (kind !== 'renew') return [[keyOf(delivery), kind === 'release' || isLive(disposition) ? null : SETTLED]];
      if (ending.has(delivery) || typeof holder !== 'number') return [];
      return [[keyOf(delivery), [Math.ceil(disposition.leaseMs), randomInt(1, 2 ** 31), holder]]];
    });
    const unwritten =
      records.length === 0 ? undefined : await requeueLog.log.write(records).then(ignore, (thrown: unknown) => translateError(thrown));
    // A record that is left behind can only delay a message, so settling goes on, as it must during an alarm.
    const settling = live.filter(({ kind }) => kind !== 'renew');
    const errors = await settle(settling);
    await probe();
    const wasOurs = new Set([...live, ...late]);
    const settled = new Set<Disposition<AmqpDelivery>>(settling);
    const conclude = (disposition: Disposition<AmqpDelivery>): NoticesError | undefined => {
      const { delivery } = disposition;
      if (!settled.has(disposition)) {
        if (!wasOurs.has(disposition)) return leaseLost(name);
        if (disposition.kind === 'renew' && ending.has(delivery)) return undefined;
        // The record came too late if the message was already free.
        if (disposition.kind === 'renew' && !isLive(disposition) && !this.covers(delivery)) return leaseLost(name);
        if (disposition.kind === 'renew' && typeof holder !== 'number') return notExtended(holder);
        if (unwritten) return disposition.kind === 'renew' ? notExtended(unwritten) : unwritten;
      }
      if (disposition.kind === 'renew') this.#extended.set(delivery, { endsAt: startedAt + disposition.leaseMs, holder: holder as number });
      else this.#extended.delete(delivery);
      return errors.get(disposition);
    };
    return new Map(dispositions.map((each) => [each, conclude(each)]));
  }

  #announcePresence(): Promise<number | NoticesError> {
    return this.#deps.presence.announce().catch((thrown: unknown) => translateError(thrown));
  }
}

type Settle = (dispositions: readonly Disposition<AmqpDelivery>[]) => Promise<Errors>;

const notExtended = (cause: NoticesError): NoticesError =>
  new NoticesError(cause.code, `The longer lease could not be recorded in RabbitMQ. ${cause.message}`, { cause });
