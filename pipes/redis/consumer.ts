import { after, Condition, LapsedLeases, leaseLost, newId } from '../../lib/pipe/index.js';
import type { BrokerRequest, ConsumeOptions, Consumer, Disposition, NoticesError, Outcome } from '../../lib/pipe/index.js';
import { BlockingTakes } from './blocking.js';
import { runWithCommits, sendsMessages } from './commits.js';
import { ackRuns, stepsFor, RedisDelivery } from './delivery.js';
import type { Slot } from './names.js';
import type { Parts } from './parts.js';
import { CLOSE_CONSUMER, SETTLE } from './scripts/settling.js';
import { BLOCKS, TAKE, UNBLOCKED } from './scripts/taking.js';
import { textOrBytes } from './wire.js';

// However many queues are idle, a connection polls at most about a hundred times a second.
const POLL_MS_PER_CONSUMER = 10;
// A consumer that was called may be dead or busy. The others give it this long, and then look one after another.
const CALLED_MS = 50;
const STAGGER_MS = 25;
const MOST_DOUBTFUL = 100;

type TakeReply = [head: Buffer, entries: Buffer[], spared?: Buffer[]];

export class RedisConsumer implements Consumer<RedisDelivery> {
  readonly #name = newId().slice(-12);
  readonly #parts: Parts;
  readonly #queue: string;
  readonly #slot: Slot;
  readonly #options: ConsumeOptions;
  /** Its name if it is exclusive, or else empty. */
  readonly #owner: string;
  readonly #woken = new Condition();
  /** Notified when a take ends. */
  readonly #answered = new Condition();
  /** Takes that may have happened unseen. The next call gives their messages back. */
  #doubtful: string[] = [];
  readonly #lapsed: LapsedLeases;
  #takes = 0;
  #failedTakes = 0;
  #wakes = 0;
  /** Until then the queue is known to be empty, unless a wake-up call comes. By `performance.now()`. */
  #emptyUntil = 0;
  #unwatch: (() => void) | undefined;
  #cancelLook: (() => void) | undefined;
  readonly #blocking: BlockingTakes;
  /** Takes that are on their way over the main connection. */
  #asking = 0;

  constructor(parts: Parts, queue: string, options: ConsumeOptions) {
    this.#parts = parts;
    this.#queue = queue;
    this.#slot = parts.registry.slot(queue);
    this.#options = options;
    this.#owner = options.exclusive ? this.#name : '';
    this.#lapsed = new LapsedLeases(options.leaseMs, this.wake);
    const mayBlock = options.streaming && !options.exclusive;
    // When it stops blocking it must take again, since Redis does not count it as idle and nobody would call it.
    this.#blocking = new BlockingTakes(() => (mayBlock ? parts.blocking.open(this.#slot, this.#name) : undefined), this.wake);
    parts.consumers.add(this);
  }

  readonly wake = (): void => {
    this.#wakes++;
    this.#emptyUntil = 0;
    this.#woken.notify();
    this.#blocking.unblock();
  };

  /** The messages are explained at WAKE and TAKE in scripts/. */
  readonly #hear = (message: string): void => {
    const [word, stillIdle, ...called] = message.split(' ');
    if (called.includes(this.#name)) this.#blocking.arrived();
    else if (word === 'for' && !this.#options.exclusive) {
      if (this.#blocking.isBlocked) return;
      const delayMs = CALLED_MS + Math.random() * Math.min(1000, STAGGER_MS * Number(stillIdle));
      this.#cancelLook ??= after(delayMs, () => this.#hear(''), false);
      return;
    }
    this.#cancelLook?.();
    this.#cancelLook = undefined;
    if (word !== 'taken') this.wake();
  };

  take(max: number, waitMs: number, signal: AbortSignal): Promise<RedisDelivery[]> {
    return waitMs === 0 ? this.#takeNow(max, false) : this.#takeOrWait(max, waitMs, signal);
  }

  async #takeOrWait(max: number, waitMs: number, signal: AbortSignal): Promise<RedisDelivery[]> {
    const until = performance.now() + waitMs;
    const blocking = this.#blocking;
    for (;;) {
      blocking.closeIfUseless();
      const idleMs = Math.ceil(Math.min(this.#emptyUntil, until) - performance.now());
      let taken: RedisDelivery[] = [];
      if (idleMs <= 0) {
        taken = await this.#takeNow(max, true);
      } else if (!this.#unwatch) {
        // Once it is live, the subscription wakes this consumer.
        this.#unwatch = this.#parts.subscriber.listen(this.#slot.wake, this.#hear).stop;
      } else if (!blocking.isReady || signal.aborted) {
        await this.#woken.wait(idleMs, signal);
        if (!signal.aborted && performance.now() < until) taken = await this.#takeNow(max, true);
      } else if (blocking.isBlocked || this.#asking > 0) {
        await this.#answered.wait(idleMs, signal);
      } else {
        taken = await this.#takeOnArrival(max, Math.min(idleMs, this.#options.leaseMs / 2), signal);
      }
      if (taken.length > 0 || signal.aborted || performance.now() >= until) return taken;
    }
  }

  async settle(dispositions: readonly Disposition<RedisDelivery>[], request: BrokerRequest): Promise<Outcome[]> {
    const { commands } = this.#parts;
    if (this.#lapsed.size > 0) for (const { delivery } of dispositions) this.#lapsed.forget(delivery.take);
    const runs = ackRuns(dispositions);
    const commits = !runs && dispositions.some(({ commit }) => commit) ? dispositions.map(({ commit }) => commit) : undefined;
    const { steps, splits = [] } = runs ? {} : stepsFor(dispositions, this.#options.leaseMs, commits !== undefined);
    const args = [this.#name, request.serial, commands.rememberMs, steps ? JSON.stringify(steps) : '', this.#owner, ...(runs ?? [])];
    // The next `dequeue` may be right behind.
    if (!this.#options.streaming) commands.shareNextWrite();
    const { text, outcomes }: { text: string; outcomes: Outcome[] } = commits
      ? await runWithCommits(this.#parts, {
          script: SETTLE,
          queue: this.#queue,
          args: [...args, ''],
          commits,
          request,
          replicated: commits.some(sendsMessages),
        })
      : { text: await commands.run<string>(SETTLE, this.#slot, args), outcomes: [] };
    if (text !== '') {
      const [lost, error] = [new Set(text.split(' ')), leaseLost(this.#queue)];
      for (const [index, { delivery, commit }] of dispositions.entries())
        if (!commit && lost.has(delivery.take)) outcomes.push({ index, error });
    }
    for (const delivery of splits) Object.assign(delivery, { take: `${delivery.take}/${delivery.position}`, position: 0 });
    return outcomes;
  }

  async close(): Promise<void> {
    this.#unwatch?.();
    this.#cancelLook?.();
    this.#blocking.close();
    this.#lapsed.forgetAll();
    this.#parts.consumers.delete(this);
    // If this does not arrive, leases lapse instead.
    await this.#parts.commands.run(CLOSE_CONSUMER, this.#slot, [this.#name, ...this.#doubtful]).catch(() => {});
  }

  /** The abandoned takes, with spaces between. They are then forgotten. */
  #takeAbandoned(): string {
    if (this.#lapsed.size === 0) return '';
    const { abandoned } = this.#lapsed;
    for (const take of abandoned) this.#lapsed.forget(take);
    return abandoned.join(' ');
  }

  /** A name is never used twice: a request that was given up may still arrive. */
  #nameTake(): string {
    return `${this.#name}-${(++this.#takes).toString(36).padStart(6, '0')}`;
  }

  get #pollMs(): number {
    return Math.max(this.#parts.pollMs, this.#parts.consumers.size * POLL_MS_PER_CONSUMER);
  }

  /** Whatever goes wrong with it is left to the next take, on the main connection, to put right or report. */
  async #takeOnArrival(max: number, waitMs: number, signal: AbortSignal): Promise<RedisDelivery[]> {
    const { leaseMs } = this.#options;
    const [take, wakes, sentAt] = [this.#nameTake(), this.#wakes, performance.now()];
    try {
      const reply = await this.#blocking.take<TakeReply>([take, max, leaseMs, '', '', UNBLOCKED], waitMs, signal);
      const { taken } = this.#read(reply, take, wakes);
      if (taken.length > 0) this.#blocking.arrived();
      // After a lease's time this process has been frozen, and another worker may have had these messages since.
      if (performance.now() - sentAt < leaseMs) return taken;
    } catch {
      // It may have happened all the same.
    } finally {
      this.#answered.notify();
    }
    this.#doubtful.push(take);
    this.#emptyUntil = 0;
    return [];
  }

  async #takeNow(max: number, willWait: boolean): Promise<RedisDelivery[]> {
    this.#asking++;
    if (this.#blocking.isBlocked) {
      this.#blocking.unblock();
      await this.#answered.wait();
    }
    const [take, wakes, failedTakes, doubtful] = [this.#nameTake(), this.#wakes, this.#failedTakes, this.#doubtful];
    this.#doubtful = [];
    const waits = !willWait ? 0 : this.#blocking.isReady ? BLOCKS : 2 * this.#pollMs;
    const args = [take, max, this.#options.leaseMs, this.#owner, this.#takeAbandoned(), waits, ...doubtful];
    let reply: TakeReply;
    try {
      reply = await this.#parts.commands.run<TakeReply>(TAKE, this.#slot, args, true);
    } catch (thrown) {
      this.#failedTakes++;
      // Older ones are left to their leases.
      this.#doubtful = [...this.#doubtful, ...doubtful, ...((thrown as NoticesError).mayBeStored ? [take] : [])].slice(-MOST_DOUBTFUL);
      throw thrown;
    } finally {
      this.#asking--;
      this.#answered.notify();
    }
    const { taken, soonMs } = this.#read(reply, take, wakes);
    // The take before it has failed meanwhile, as by a client's own timeout. These messages go back behind that one's.
    if (failedTakes !== this.#failedTakes && taken.length > 0) {
      this.#doubtful.push(take);
      return this.#takeNow(max, willWait);
    }
    // It did its share of work on keys that cannot start, and there is more.
    if (taken.length === 0 && !willWait && soonMs === 0) return this.#takeNow(max, false);
    // After a take that did not count it as idle, nobody would call it.
    if (!willWait && !this.#blocking.isReady) this.#emptyUntil = 0;
    return taken;
  }

  /** `wakes` is the count when the take was sent. */
  #read([head, entries, spared]: TakeReply, take: string, wakes: number): { taken: RedisDelivery[]; soonMs: number } {
    const { leaseMs, exclusive, streaming } = this.#options;
    if (spared) for (const each of spared) this.#lapsed.watch(each.toString());
    const fields = head.toString().split(' ');
    const [soonMs, ttlMs, more, isNew] = [Number(fields[0]), Number(fields[1]), fields[2] === '1', fields[3] === '1'];
    if (streaming || isNew) void this.#parts.registry.list(this.#queue, isNew);
    const lookMs = Math.min(this.#pollMs, exclusive ? leaseMs / 3 : Infinity, soonMs < 0 ? Infinity : soonMs);
    this.#emptyUntil = more || wakes !== this.#wakes || this.#doubtful.length > 0 ? 0 : performance.now() + lookMs;
    return { taken: entries.map((raw, position) => new RedisDelivery(textOrBytes(raw), ttlMs, take, position)), soonMs };
  }
}
