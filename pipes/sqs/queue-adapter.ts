import pLimit from 'p-limit';
import type { Delivery, Disposition, Outcome } from '../../lib/pipe/index.js';
import { asNoticesError, copyThenAck, leaseLost, NoticesError } from '../../lib/pipe/index.js';
import { byGroup, failuresOf, type Result } from './batches.js';
import type { ChangeLog } from './change-log.js';
import { delayed } from './entries.js';
import { awsCode, isMissing } from './errors.js';
import { type Lease, Poller } from './poller.js';
import { QueueMetadata, receivesOf } from './queue-metadata.js';
import { type Entry, type Queue, toSeconds } from './queue.js';
import type { SharedParts } from './shared-parts.js';
import { packWhole, type SqsMessage, sizeOf, SQS_BYTES, unpack, unwrap } from './wire.js';

export interface SqsDelivery extends Delivery {
  lease: Lease;
  sqsMessage: SqsMessage;
  /** Its final disposition, which no renewal may undo. */
  disposition?: Disposition['kind'];
  /** Resolves when the queue's tags say that this receive was no crash. */
  recorded?: Promise<void>;
  renewing?: Promise<unknown>;
}

type SqsDisposition = Disposition<SqsDelivery>;

// SQS's 12 hours, less a minute for the request's way there.
export const LONGEST_HIDING_S = 12 * 3600 - 60;

const secondsLeft = ({ since }: Lease): number => Math.max(0, Math.floor(LONGEST_HIDING_S - (performance.now() - since) / 1000));

function secondsToHide(disposition: SqsDisposition): number {
  if (disposition.kind === 'renew') return Math.min(toSeconds(disposition.leaseMs), secondsLeft(disposition.delivery.lease));
  return disposition.kind === 'retry' ? toSeconds(disposition.delayMs) : 0;
}

/**
 * One of the user's queues with its dead letters: turns what SQS hands out into deliveries, and dispositions into requests.
 * A message that goes back to a standard queue goes as a new copy that carries its counts, so SQS's count of receives shows crashes
 * alone. On a FIFO queue a copy would lose its place, so there the message is only hidden and shown.
 */
export class QueueAdapter {
  readonly queue: Queue;
  readonly dead: Queue;
  readonly metadata: QueueMetadata;
  readonly poller: Poller;
  /** The queue whose one visible message is the right to be this queue's exclusive worker. */
  readonly lock: Poller;
  /** Reading a queue hides its messages from other readers, so reads take turns. */
  readonly readQueue = pLimit(1);
  readonly readDead = pLimit(1);
  consumers = 0;
  readonly #name: string;
  readonly #warn: (thrown: unknown) => void;

  constructor(name: string, queue: Queue, dead: Queue, registry: SharedParts & { changes: ChangeLog }) {
    this.#name = name;
    this.#warn = (thrown) => registry.host.warn(asNoticesError(thrown));
    this.queue = queue;
    this.dead = dead;
    this.metadata = new QueueMetadata(name, queue, registry.changes);
    this.poller = new Poller(queue, (leases) => this.giveBack(leases).catch(this.#warn));
    const lockQueue = registry.helper(registry.names.lock(name));
    this.lock = new Poller(lockQueue, (leases) => lockQueue.hide(leases.map(({ message }) => [message, 0])));
  }

  /** Whether it holds state that a new adapter for the queue would lack. */
  get inUse(): boolean {
    return this.consumers + this.readQueue.activeCount + this.readDead.activeCount > 0 || this.poller.busy || this.metadata.configured;
  }

  /** Leaves out the messages that are not due yet, and sends those back with the rest of their delay. */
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

  /** Throws the first failure that matters: after the others, the message comes back when its lease ends. */
  async release(deliveries: readonly SqsDelivery[]): Promise<void> {
    for (const outcome of await this.settle(deliveries.map((delivery) => ({ kind: 'release', delivery })))) {
      if ('error' in outcome && outcome.error.code === 'REFUSED') throw outcome.error;
    }
  }

  async settle(dispositions: readonly SqsDisposition[]): Promise<Outcome[]> {
    // A renewal that reached SQS after the final disposition would hide the message again.
    const renewals: Promise<unknown>[] = [];
    for (const { kind, delivery } of dispositions) {
      if (kind === 'renew') continue;
      delivery.disposition ??= kind;
      if (delivery.renewing) renewals.push(delivery.renewing);
    }
    if (renewals.length > 0) await Promise.all(renewals);

    const outcomes: Outcome[] = [];
    const open: number[] = [];
    dispositions.forEach((disposition, index) => {
      // Skips late renewals, and the release after a failed disposition: that message would come straight back and fail again.
      if (disposition.kind !== (disposition.delivery.disposition ?? 'renew')) return;
      // SQS accepts an expired receipt, and may then delete a message that another worker now holds.
      if (performance.now() > disposition.delivery.lease.until) outcomes.push({ index, error: leaseLost(this.#name) });
      else open.push(index);
    });

    const copies = new Map(dispositions.map((disposition) => [disposition, this.#copyFor(disposition)]));
    const needsCopy = (disposition: SqsDisposition): boolean => copies.get(disposition) !== undefined;
    const isDead = ({ kind }: SqsDisposition): boolean => kind === 'deadLetter';
    const isDone = (disposition: SqsDisposition): boolean => disposition.kind === 'ack' || needsCopy(disposition);
    const sendCopies = (dead: boolean, group: SqsDisposition[]): Promise<Result[]> => {
      const entries = group.map((each) => copies.get(each)!);
      return dead ? this.dead.send(entries) : this.#onOwnQueue(this.queue.send(entries, false));
    };
    const finish = (done: boolean, group: SqsDisposition[]): Promise<Result[]> =>
      this.#onOwnQueue(done ? this.queue.remove(group.map(({ delivery }) => delivery.lease.message)) : this.#hide(group));
    const work = copyThenAck(
      open.map((index) => dispositions[index]!),
      {
        needsCopy,
        copy: (some) => byGroup(some, isDead, sendCopies).then(failuresOf),
        finish: (some) => byGroup(some, isDone, finish).then(failuresOf),
      },
    );
    for (const { kind, delivery } of dispositions)
      if (kind === 'renew') delivery.renewing = Promise.all([delivery.renewing, work]).then(() => {});
    return [...outcomes, ...(await work).map((outcome) => ({ ...outcome, index: open[outcome.index]! }))];
  }

  async #read(leases: readonly Lease[]): Promise<SqsDelivery[]> {
    await this.metadata.prepare(leases.map(({ message }) => message));
    return leases.map((lease) => {
      const sqsMessage = unpack(lease.message, this.queue.fifo);
      const { failures = 0, crashes = 0, redriven } = sqsMessage.meta;
      const since = this.metadata.history(lease.message);
      const counts = { failures: failures + since.failures, crashes: crashes + since.crashes };
      const lastError = since.lastError ?? sqsMessage.meta.lastError;
      const expiry = { queueTtlMs: this.metadata.ttlMs, redriven };
      const redelivered = receivesOf(lease.message) > 1 || sqsMessage.meta.failures !== undefined || redriven === true;
      return { ...unwrap(sqsMessage), ...counts, ...expiry, redelivered, lastError, raw: lease.message, lease, sqsMessage };
    });
  }

  #earlyMs({ sqsMessage }: SqsDelivery): number {
    return this.queue.fifo ? 0 : Math.max(0, (sqsMessage.meta.dueAt ?? 0) - this.queue.requests.clock.now());
  }

  #copyFor(disposition: SqsDisposition): Entry | undefined {
    if (disposition.kind === 'ack' || disposition.kind === 'renew') return undefined;
    const { sqsMessage, failures, crashes } = disposition.delivery;
    if (disposition.kind === 'deadLetter')
      return packWhole(sqsMessage, { failures, crashes, dueAt: undefined, lastError: undefined, obituary: disposition.failure });
    if (this.queue.fifo) return undefined;
    const now = this.queue.requests.clock.now();
    const copy =
      disposition.kind === 'retry'
        ? delayed(sqsMessage, { failures: disposition.failures, crashes, lastError: disposition.error }, disposition.delayMs, now)
        : delayed(sqsMessage, { failures, crashes }, this.#earlyMs(disposition.delivery), now);
    // Another program's message may leave no room for an envelope.
    return sizeOf(copy) <= SQS_BYTES ? copy : undefined;
  }

  /** Carries out renewals, and the releases and retries that make no copy. */
  #hide(dispositions: SqsDisposition[]): Promise<Result[]> {
    const isTooLong = (disposition: SqsDisposition): boolean => secondsToHide(disposition) > secondsLeft(disposition.delivery.lease);
    return byGroup(dispositions, isTooLong, async (tooLong, group) => {
      if (tooLong) {
        throw new NoticesError(
          'UNSUPPORTED',
          'On an SQS FIFO queue a retry must be due within 12 hours of the receive. Shorten the delay.',
        );
      }
      // Recorded first, since another worker may receive the message as soon as it shows.
      await Promise.all(group.map((disposition) => this.#recordReturn(disposition)));
      const now = performance.now();
      const changes = group.map((disposition) => [disposition.delivery.lease.message, secondsToHide(disposition)] as const);
      const results = await this.queue.hide(changes);
      results.forEach(({ error }, index) => {
        if (!error) group[index]!.delivery.lease.until = now + changes[index]![1] * 1000;
      });
      return results;
    });
  }

  async #recordReturn(disposition: SqsDisposition): Promise<void> {
    const { kind, delivery } = disposition;
    if (kind === 'renew') return;
    // A postponed message has not failed, so it is recorded as a release.
    const as = kind === 'retry' && disposition.failures > delivery.failures ? 'retry' : 'release';
    await (delivery.recorded ??= this.metadata.recordReturn(delivery.lease.message, as, kind === 'retry' ? disposition.error : undefined));
  }

  /** On the message's own queue, an invalid receipt or a missing queue means that the message is no longer ours. */
  async #onOwnQueue(results: Promise<Result[]>): Promise<Result[]> {
    const isLost = (error: NoticesError): boolean =>
      isMissing(error) ||
      /ReceiptHandleIsInvalid|MessageNotInflight/.test(awsCode(error)) ||
      /ReceiptHandle is invalid/.test(error.message);
    return (await results).map((result) => (result.error && isLost(result.error) ? { error: leaseLost(this.#name) } : result));
  }
}
