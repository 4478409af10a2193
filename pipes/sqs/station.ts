import { asNoticesError, type Delivery, leaseLost, NoticesError, type Outcome, type Disposition } from '../../lib/pipe/index.js';
import { copyThenAck } from '../../lib/pipe/index.js';
import { byGroup, type Result } from './batches.js';
import type { Directory } from './directory.js';
import { delayed } from './entries.js';
import { awsCode, isMissing } from './errors.js';
import { Notes } from './notes.js';
import { type Lease, Poller } from './poller.js';
import { type Entry, type Queue, toSeconds } from './queue.js';
import { packWhole, type Parcel, sizeOf, SQS_BYTES, unpack, unwrap } from './wire.js';

export interface SqsDelivery extends Delivery {
  lease: Lease;
  parcel: Parcel;
  /** Its final disposition, which no renewal may undo. */
  disposition: Disposition['kind'] | undefined;
  noted: Promise<void> | undefined;
  renewing: Promise<unknown> | undefined;
}

type SqsVerdict = Disposition<SqsDelivery>;

// SQS's 12 hours, less a minute for the request's way there.
export const LONGEST_HIDING_S = 12 * 3600 - 60;

const secondsLeft = ({ since }: Lease): number => Math.max(0, Math.floor(LONGEST_HIDING_S - (performance.now() - since) / 1000));

/**
 * One of the user's queues with its dead letters: turns what SQS hands out into deliveries, and dispositions into requests.
 * A message that goes back to a standard queue goes as a new copy that carries its counts, so SQS's count of receives shows crashes
 * alone. On a FIFO queue a copy would lose its place, so there the message is only hidden and shown.
 */
export class Station {
  readonly queue: Queue;
  readonly dead: Queue;
  readonly notes: Notes;
  readonly poller: Poller;
  readonly #name: string;
  readonly #warn: (thrown: unknown) => void;

  constructor(name: string, queue: Queue, dead: Queue, { host, changes }: Pick<Directory, 'host' | 'changes'>) {
    this.#name = name;
    this.#warn = (thrown) => host.warn(asNoticesError(thrown));
    this.queue = queue;
    this.dead = dead;
    this.notes = new Notes(name, queue, changes);
    this.poller = new Poller(queue, (leases) => this.giveBack(leases).catch(this.#warn));
  }

  /** Leaves out the messages that are not due yet, and sends those round again. */
  async admit(leases: readonly Lease[]): Promise<SqsDelivery[]> {
    const due: SqsDelivery[] = [];
    const early: SqsDelivery[] = [];
    for (const delivery of await this.#read(leases)) (this.#earlyMs(delivery) > 0 ? early : due).push(delivery);
    // Those that fail come back by themselves, which is no reason to lose the others.
    if (early.length > 0) await this.release(early).catch(this.#warn);
    return due;
  }

  async giveBack(leases: readonly Lease[]): Promise<void> {
    await this.release(await this.#read(leases));
  }

  /** Throws the first failure that the end of the lease will not mend. */
  async release(deliveries: readonly SqsDelivery[]): Promise<void> {
    for (const outcome of await this.settle(deliveries.map((delivery) => ({ kind: 'release', delivery })))) {
      if ('error' in outcome && outcome.error.code === 'REFUSED') throw outcome.error;
    }
  }

  async settle(dispositions: readonly SqsVerdict[]): Promise<Outcome[]> {
    const overtaken: Promise<unknown>[] = [];
    for (const { kind, delivery } of dispositions) {
      if (kind === 'renew') continue;
      delivery.disposition ??= kind;
      if (delivery.renewing) overtaken.push(delivery.renewing);
    }
    if (overtaken.length > 0) await Promise.all(overtaken);

    const outcomes: Outcome[] = [];
    const open: number[] = [];
    dispositions.forEach((disposition, index) => {
      // This also skips the release that follows a failed disposition: it would come straight back to fail again, and the lease ends anyway.
      if (disposition.kind !== (disposition.delivery.disposition ?? 'renew')) return;
      // SQS takes a stale receipt without a word, and may then delete the message under its new holder.
      if (performance.now() > disposition.delivery.lease.until) outcomes.push({ index, error: leaseLost(this.#name) });
      else open.push(index);
    });

    const copies = new Map(dispositions.map((disposition) => [disposition, this.#copyFor(disposition)]));
    const work = copyThenAck(
      open.map((index) => dispositions[index]!),
      {
        needsCopy: (disposition) => copies.get(disposition) !== undefined,
        copy: async (some) =>
          this.#outcomes(
            await byGroup(
              some,
              ({ kind }) => kind === 'deadLetter',
              (dead, group) =>
                (dead ? this.dead : this.queue).send(
                  group.map((each) => copies.get(each)!),
                  dead,
                ),
            ),
            (index) => some[index]!.kind !== 'deadLetter',
          ),
        finish: async (some) =>
          this.#outcomes(
            await byGroup(
              some,
              (disposition) => disposition.kind === 'ack' || copies.get(disposition) !== undefined,
              (done, group) => (done ? this.queue.remove(group.map(({ delivery }) => delivery.lease.message)) : this.#hide(group)),
            ),
          ),
      },
    );
    for (const { kind, delivery } of dispositions)
      if (kind === 'renew') delivery.renewing = Promise.all([delivery.renewing, work]).then(() => {});
    return [...outcomes, ...(await work).map((outcome) => ({ ...outcome, index: open[outcome.index]! }))];
  }

  async #read(leases: readonly Lease[]): Promise<SqsDelivery[]> {
    await this.notes.prepare(leases.map(({ message }) => message));
    return leases.map((lease) => {
      const parcel = unpack(lease.message, this.queue.fifo);
      const envelope = unwrap(parcel);
      const { failures = 0, crashes = 0, redriven } = parcel.meta;
      const ttlMs = redriven ? undefined : this.notes.ttlMs;
      if (ttlMs) envelope.expiresAt = Math.min(envelope.expiresAt ?? Infinity, envelope.createdAt + ttlMs);
      const since = this.notes.history(lease.message);
      const counts = { failures: failures + since.failures, crashes: crashes + since.crashes };
      const lastError = since.lastError ?? parcel.meta.lastError;
      const progress = { disposition: undefined, noted: undefined, renewing: undefined };
      return { ...envelope, ...counts, lastError, raw: lease.message, lease, parcel, ...progress };
    });
  }

  #earlyMs({ parcel }: SqsDelivery): number {
    return this.queue.fifo ? 0 : Math.max(0, (parcel.meta.dueAt ?? 0) - this.queue.link.clock.now());
  }

  #copyFor(disposition: SqsVerdict): Entry | undefined {
    if (disposition.kind === 'ack' || disposition.kind === 'renew') return undefined;
    const { parcel, failures, crashes } = disposition.delivery;
    if (disposition.kind === 'deadLetter')
      return packWhole(parcel, { failures, crashes, dueAt: undefined, lastError: undefined, obituary: disposition.failure });
    if (this.queue.fifo) return undefined;
    const now = this.queue.link.clock.now();
    const copy =
      disposition.kind === 'retry'
        ? delayed(parcel, { failures: disposition.failures, crashes, lastError: disposition.error }, disposition.delayMs, now)
        : delayed(parcel, { failures, crashes }, this.#earlyMs(disposition.delivery), now);
    // Another program's message may leave no room for an envelope.
    return sizeOf(copy) <= SQS_BYTES ? copy : undefined;
  }

  /** Carries out renewals, and the releases and retries that make no copy. */
  #hide(dispositions: SqsVerdict[]): Promise<Result[]> {
    const secondsFor = (disposition: SqsVerdict): number => {
      if (disposition.kind === 'renew') return Math.min(toSeconds(disposition.leaseMs), secondsLeft(disposition.delivery.lease));
      return disposition.kind === 'retry' ? toSeconds(disposition.delayMs) : 0;
    };
    return byGroup(
      dispositions,
      (disposition) => secondsFor(disposition) > secondsLeft(disposition.delivery.lease),
      async (tooLong, group) => {
        if (tooLong)
          throw new NoticesError(
            'UNSUPPORTED',
            'On an SQS FIFO queue a retry must be due within 12 hours of the receive. Shorten the delay.',
          );
        // The note goes first, since the next holder may have the message at once.
        for (const disposition of group) {
          const { delivery } = disposition;
          if (disposition.kind === 'renew') continue;
          // A postponed message has not failed, so it is recorded as a release.
          const failed = disposition.kind === 'retry' && disposition.failures > delivery.failures;
          const error = disposition.kind === 'retry' ? disposition.error : undefined;
          delivery.noted ??= this.notes.excuse(delivery.lease.message, failed ? 'retry' : 'release', error);
        }
        await Promise.all(group.flatMap(({ delivery }) => delivery.noted ?? []));
        const now = performance.now();
        const changes = group.map((disposition) => [disposition.delivery.lease.message, secondsFor(disposition)] as const);
        const results = await this.queue.hide(changes);
        results.forEach(({ error }, index) => {
          if (!error) group[index]!.delivery.lease.until = now + changes[index]![1] * 1000;
        });
        return results;
      },
    );
  }

  /** `onOwnQueue` tells for which entries a missing queue means that the message went with it. */
  #outcomes(results: readonly Result[], onOwnQueue: (index: number) => boolean = () => true): Outcome[] {
    return results.flatMap(({ error }, index) => {
      if (!error) return [];
      const stale = /ReceiptHandleIsInvalid|MessageNotInflight/.test(awsCode(error)) || /ReceiptHandle is invalid/.test(error.message);
      return { index, error: stale || (isMissing(error) && onOwnQueue(index)) ? leaseLost(this.#name) : error };
    });
  }
}
