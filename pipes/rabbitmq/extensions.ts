import { randomInt } from 'node:crypto';
import { leaseLost, NoticesError, type Disposition } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { fault } from './faults.js';
import { traysOf, type Intake, type Taken } from './intake.js';
import { EXTENSION, type Note } from './ledger.js';
import { ignore } from './link.js';
import type { Entry } from './notebook.js';
import type { Parcel } from './publisher.js';
import { realNow } from './time.js';
import { deferralOf, fingerprint, unchanged } from './wire.js';

// A note is [milliseconds, a random number that tells it from the next, the holder's presence].
// This one says that the holder has settled the message.
const SETTLED: Note = [0, 0];
// How long a delayed copy waits before the note and its holder are looked at again. It is the wait of one delay queue.
const RECHECK_MS = 1280;

const keyOf = ({ message }: Taken): string => EXTENSION + fingerprint(message);

/**
 * Leases longer than `leaseMs`. The broker takes a delivery back when its connection misses heartbeats, and that cannot be changed
 * for one message. So an extension is noted in the ledger. Whoever receives the message next delays it while the extension
 * and the holder's process last, and drops it if the holder has meanwhile noted that it is settled.
 */
export class Extensions {
  readonly #broker: Broker;
  readonly #intake: Intake;
  readonly #leaseMs: number;
  readonly #extended = new WeakMap<Taken, { endsAt: number; holder: number }>();
  /** A renewal must not overtake the note that its message is settled. */
  #turn: Promise<unknown> = Promise.resolve();
  #used = false;

  constructor(broker: Broker, intake: Intake, leaseMs: number) {
    this.#broker = broker;
    this.#intake = intake;
    this.#leaseMs = leaseMs;
  }

  /** Whether this disposition is for `finish`. */
  concerns(disposition: Disposition<Taken>): boolean {
    // No other worker gets a stream's delivery in our place.
    if (disposition.kind === 'renew' && disposition.leaseMs > this.#leaseMs) return (this.#used ||= this.#intake.shape.kind !== 'stream');
    return this.#used && this.#extended.has(disposition.delivery);
  }

  /** Whether it is still ours if its connection is lost. A channel that the broker ended, as for a deleted queue, ends it. */
  covers(delivery: Taken): boolean {
    const extension = this.#extended.get(delivery);
    return extension !== undefined && !delivery.tray.error && realNow() < extension.endsAt && this.#broker.presence.isOwn(extension.holder);
  }

  /** Carries out dispositions whose copies, if any, are stored. `settle` does so on a live channel. Resolves with each one's failure. */
  finish(dispositions: readonly Disposition<Taken>[], settle: Settle): Promise<(NoticesError | undefined)[]> {
    const result = this.#turn.then(() => this.#finish(dispositions, settle));
    this.#turn = result.catch(ignore);
    return result.catch((thrown: unknown) => dispositions.map(() => fault(thrown)));
  }

  /** Delays or drops those of these deliveries that are another's by an extension. Call it after `ledger.consult`. */
  async respect(taken: readonly Taken[]): Promise<void> {
    const { link, locks, names } = this.#broker;
    const { ledger, name } = this.#intake;
    const claimed = taken.filter((each) => deferralOf(each.message) || (each.mark && ledger.note(keyOf(each))));
    if (claimed.length === 0 || ledger.resting) return;
    // Identical messages share a note, and only one of them may be dropped for it. If this fails, they run, perhaps twice.
    await locks.around(link, names.helper('extend-lock', name), () => this.#respect(claimed)).catch(ignore);
  }

  async #respect(claimed: readonly Taken[]): Promise<void> {
    const { publisher, presence } = this.#broker;
    const { ledger, queue } = this.#intake;
    const notes = await ledger.notebook.read();
    const present = new Map<number, boolean>();
    const spent: Entry<Note>[] = [];
    const [dropped, delayed, copies]: [Taken[], Taken[], Parcel[]] = [[], [], []];
    for (const each of claimed) {
      const earlier = deferralOf(each.message);
      const key = !earlier || notes.has(keyOf(each)) ? keyOf(each) : earlier.key;
      const [ms, extension, holder = 0] = notes.get(key) ?? [];
      if (ms === undefined || extension === undefined) continue;
      const leftMs = extension === earlier?.extension ? earlier.leftMs : ms;
      if (leftMs > 0 && !present.has(holder)) present.set(holder, await presence.exists(holder));
      if (leftMs > 0 && present.get(holder)) {
        const delayMs = Math.min(leftMs, RECHECK_MS);
        const deferral = { key, extension, leftMs: leftMs - delayMs };
        delayed.push(each);
        copies.push(publisher.copy(queue, each.message, each, { ...unchanged(each), deferral }, delayMs));
        continue;
      }
      if (ms === 0) dropped.push(each);
      notes.delete(key);
      spent.push([key, null]);
    }
    if (spent.length > 0) await ledger.notebook.write(spent);
    const held = dropped.filter(({ tray, message }) => tray.holds(message));
    await Promise.all([this.#intake.ack(held), this.#intake.replace(delayed, copies)]);
  }

  async #finish(dispositions: readonly Disposition<Taken>[], settle: Settle): Promise<(NoticesError | undefined)[]> {
    const { ledger, name } = this.#intake;
    const startedAt = realNow();
    const isLive = ({ delivery }: Disposition<Taken>): boolean => delivery.tray.holds(delivery.message);
    // After a blocked event loop, a channel looks open until it is used.
    const probe = (): Promise<unknown> =>
      Promise.allSettled(traysOf(dispositions.map(({ delivery }) => delivery)).map((tray) => tray.sync()));
    const [holder] = await Promise.all([dispositions.some(({ kind }) => kind === 'renew') ? this.#show() : 0, probe()]);
    const ending = new Set(dispositions.filter(({ kind }) => kind !== 'renew').map(({ delivery }) => delivery));
    const live = dispositions.filter(isLive);
    const late = dispositions.filter((disposition) => !isLive(disposition) && this.covers(disposition.delivery));
    const notes = [...live, ...late].flatMap((disposition): Entry<Note>[] => {
      const { kind, delivery } = disposition;
      if (kind !== 'renew') return [[keyOf(delivery), kind === 'release' || isLive(disposition) ? null : SETTLED]];
      if (ending.has(delivery) || typeof holder !== 'number') return [];
      return [[keyOf(delivery), [Math.ceil(disposition.leaseMs), randomInt(1, 2 ** 31), holder]]];
    });
    const unwritten = notes.length === 0 ? undefined : await ledger.notebook.write(notes).then(ignore, (thrown: unknown) => fault(thrown));
    // A note that is left behind can only delay a message, so settling goes on, as it must during an alarm.
    const settling = live.filter(({ kind }) => kind !== 'renew');
    const failures = await settle(settling);
    await probe();
    const errors = new Map(settling.map((disposition, index) => [disposition, failures[index]]));
    const wasOurs = new Set([...live, ...late]);
    return dispositions.map((disposition) => {
      const { delivery } = disposition;
      if (!errors.has(disposition)) {
        if (!wasOurs.has(disposition)) return leaseLost(name);
        if (disposition.kind === 'renew' && ending.has(delivery)) return undefined;
        // The note came too late if the message was already free.
        if (disposition.kind === 'renew' && !isLive(disposition) && !this.covers(delivery)) return leaseLost(name);
        if (disposition.kind === 'renew' && typeof holder !== 'number') return notExtended(holder);
        if (unwritten) return disposition.kind === 'renew' ? notExtended(unwritten) : unwritten;
      }
      if (disposition.kind === 'renew') this.#extended.set(delivery, { endsAt: startedAt + disposition.leaseMs, holder: holder as number });
      else this.#extended.delete(delivery);
      return errors.get(disposition);
    });
  }

  #show(): Promise<number | NoticesError> {
    return this.#broker.presence.show().catch((thrown: unknown) => fault(thrown));
  }
}

type Settle = (dispositions: readonly Disposition<Taken>[]) => Promise<(NoticesError | undefined)[]>;

const notExtended = (cause: NoticesError): NoticesError =>
  new NoticesError(cause.code, `The longer lease could not be recorded in RabbitMQ. ${cause.message}`, { cause });
