import type { Receiver } from '../calls/call.js';
import { closedError } from '../calls/link.js';
import type { Context } from '../context.js';
import { validate } from '../message/schemas.js';
import { after, NoticesError, until, type ConsumeOptions, type Consumer, type Delivery, type Verdict } from '../pipe/index.js';
import { Batcher } from '../send/batcher.js';
import { Lease } from './lease.js';
import { attemptOf, type RetryPolicy } from './retry.js';
import { Roster } from './roster.js';

export const LEASE_MS = 30_000;
// What a held message costs beside its body.
const LEASE_OVERHEAD_BYTES = 500;

type Terms = ConsumeOptions & { undecoded?: boolean };

const UNHEARD: Receiver = { succeed: () => {}, fail: () => {} };

/** What a verdict costs a broker, as bytes, so that a batch of those that move their message stays small. */
function weightOf({ kind, delivery }: Verdict): number {
  return kind === 'ack' ? 0 : delivery.body.length + (kind === 'bury' ? 8192 : 2048);
}

/** A consumer and the leases it holds: admits deliveries, keeps them renewed and sends their verdicts. */
export class Holder {
  /** The memory that its leases take. */
  bytes = 0;
  /** How many verdicts await the broker. */
  settling = 0;
  /** How many verdicts have put a message back on the queue. */
  returned = 0;
  readonly context: Context;
  readonly queue: string;
  readonly policy: RetryPolicy;

  readonly #options: Terms;
  readonly #held = new Roster<Lease>();
  readonly #verdicts: Batcher<Verdict>;
  readonly #unwatch: () => void;
  readonly #changed: () => void;
  /** Verdicts that wait for their handler's sends. */
  readonly #deferred = new Set<Promise<void>>();
  #consumer: Consumer | undefined;
  #closing: Promise<unknown> | undefined;
  #stopRenewing: (() => void) | undefined;
  #closed = false;

  constructor(context: Context, queue: string, options: Terms, policy: RetryPolicy, changed: () => void) {
    this.context = context;
    this.queue = queue;
    this.policy = policy;
    this.#options = options;
    this.#changed = changed;
    this.#verdicts = new Batcher(context.link, {
      transmit: (verdicts, serial) => this.#consumer!.settle(verdicts, serial),
      ordered: false,
      result: () => undefined,
      explain: (error) => error,
      landed: changed,
    });
    this.#unwatch = context.order.watch(queue, this);
    context.holders.add(this);
  }

  get leases(): readonly Lease[] {
    return this.#held.members;
  }

  /** Needs the pipe to have loaded. */
  get consumer(): Consumer {
    if (this.#closed) throw closedError();
    return (this.#consumer ??= this.context.link.connection!.consume(this.queue, this.#options));
  }

  /** Holds what was taken, and returns those fit to be handled. The rest become dead letters. */
  admit(deliveries: readonly Delivery[]): Lease[] | Promise<Lease[]> {
    const { codec, schemas } = this.context;
    const schema = schemas.queues?.get(this.queue);
    const now = Date.now();
    const leases: Lease[] = [];
    const checks: Promise<unknown>[] = [];
    if (this.#closed) return leases;
    for (const delivery of deliveries) {
      const lease = new Lease(this, delivery, now);
      this.#held.add(lease);
      this.bytes += delivery.body.length + LEASE_OVERHEAD_BYTES;
      const poisoned = this.policy.poisoned(delivery);
      if (poisoned) lease.bury(poisoned, undefined, attemptOf(delivery) - 1);
      if (poisoned || lease.expire()) continue;
      try {
        if (!this.#options.undecoded || delivery.unreadable !== undefined) lease.payload = codec.decode(delivery);
        const checked = schema && validate(schema, lease.payload);
        if (checked instanceof Promise)
          checks.push(
            checked.then(
              ({ value }) => (lease.payload = value),
              (error: Error) => lease.bury(error),
            ),
          );
        else if (checked) lease.payload = checked.value;
        leases.push(lease);
      } catch (thrown) {
        lease.bury(thrown as Error);
      }
    }
    if (deliveries.length > 0) this.#keepRenewing();
    return checks.length === 0 ? leases : Promise.all(checks).then(() => leases.filter((lease) => lease.state === 'held'));
  }

  judge(lease: Lease, verdict: Verdict, awaited: boolean): void {
    const { outbox } = this.context;
    this.settling++;
    if (verdict.kind === 'retry' || verdict.kind === 'release') this.returned++;
    // Sends first: a crash in between then repeats the message, instead of losing what its handler sent.
    if (verdict.kind !== 'ack' || outbox.done === outbox.added || (lease.run?.sendsBefore ?? outbox.added) === outbox.added) {
      return this.#send(lease, verdict, awaited);
    }
    const stored = outbox.stored();
    void stored.then(() => {
      this.#deferred.delete(stored);
      this.#send(lease, verdict, awaited);
    });
    this.#deferred.add(stored);
  }

  extend(lease: Lease, ms: number, asker: Receiver): void {
    const now = Date.now();
    lease.extendedTo = Math.max(lease.extendedTo, now + ms);
    if (lease.run) lease.run.deadline = Math.max(lease.run.deadline, now + ms);
    this.#renew(lease, now, asker);
  }

  /** After a verdict that did not get through: a broker that pushes would otherwise count it as held for ever. */
  giveUp(delivery: Delivery): void {
    if (!this.#closed) this.#verdicts.add({ kind: 'release', delivery }, 0, UNHEARD);
  }

  forget(lease: Lease): void {
    if (!this.#held.delete(lease)) return;
    this.bytes -= lease.delivery.body.length + LEASE_OVERHEAD_BYTES;
    if (lease.judged) this.settling--;
    else this.#changed();
  }

  flushed(): Promise<void> | undefined {
    return this.#deferred.size === 0 ? this.#verdicts.flushed() : Promise.all(this.#deferred).then(() => this.#verdicts.flushed());
  }

  /** Closes the consumer if it has nothing under way, which lets a standby take over. The next take opens another. */
  standDown(): void {
    if (!this.#consumer || this.leases.length > 0 || this.#verdicts.done < this.#verdicts.added) return;
    this.#closing = Promise.allSettled([this.#closing, this.#consumer.close()]);
    this.#consumer = undefined;
  }

  /** Hands back what has no verdict yet, and closes the consumer. */
  async close(deadline: AbortSignal): Promise<void> {
    releaseAll(this.leases.toSorted((a, b) => a.takenAt - b.takenAt));
    const flushed = this.flushed();
    if (flushed) await until(flushed, deadline);
    this.#closed = true;
    this.#stopRenewing?.();
    this.#verdicts.abandon(
      new NoticesError('UNAVAILABLE', 'Closing timed out before the broker confirmed this, so the message may run again.'),
    );
    this.#unwatch();
    this.context.holders.delete(this);
    await until(Promise.all([this.#closing, this.#consumer?.close()]), deadline);
  }

  #send(lease: Lease, verdict: Verdict, awaited: boolean): void {
    lease.judged = true;
    if (this.#closed) return lease.fail(closedError());
    // The next message of a key waits for this one's verdict.
    this.#verdicts.add(verdict, weightOf(verdict), lease, undefined, awaited || verdict.kind !== 'ack' || lease.delivery.key !== undefined);
  }

  #renew(lease: Lease, now: number, asker: Receiver): void {
    const receiver: Receiver = {
      succeed: (value) => asker.succeed(value),
      fail: (error) => {
        // A renewal that lost a race with the lease's own verdict is no failure.
        if (lease.judged && error.code === 'LEASE_LOST') return asker.succeed(undefined);
        if (error.code === 'LEASE_LOST') lease.lose(error);
        asker.fail(error);
      },
    };
    const leaseMs = Math.max(this.#options.leaseMs, lease.extendedTo - now);
    this.#verdicts.add({ kind: 'renew', delivery: lease.delivery, leaseMs }, 0, receiver);
  }

  /** Renews at a third of the lease, so that one late renewal loses nothing. */
  #keepRenewing(): void {
    this.#stopRenewing ??= after(
      this.#options.leaseMs / 3,
      () => {
        const now = Date.now();
        for (const lease of this.leases) if (!lease.judged) this.#renew(lease, now, UNHEARD);
        // One round at a time, or an outage would pile them up.
        void Promise.resolve(this.#verdicts.flushed()).then(() => {
          this.#stopRenewing = undefined;
          if (this.leases.length > 0 && !this.#closed) this.#keepRenewing();
        });
      },
      false,
    );
  }
}

/** Last first, since each goes to the front of its queue. */
export function releaseAll(leases: readonly Lease[]): void {
  for (const lease of leases.toReversed()) lease.release();
}
