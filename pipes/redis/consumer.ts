import { after, Condition, LapsedLeases, leaseLost, newId } from '../../lib/pipe/index.js';
import type { BrokerRequest, ConsumeOptions, Consumer, Disposition, NoticesError, Outcome } from '../../lib/pipe/index.js';
import { runWithCommits, sendsMessages } from './commits.js';
import { ackRuns, stepsFor, RedisDelivery } from './delivery.js';
import type { Slot } from './names.js';
import type { Parts } from './parts.js';
import { CLOSE_CONSUMER, SETTLE } from './scripts/settling.js';
import { TAKE } from './scripts/taking.js';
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
  /** Tells the caller of `takeNext` whether the take found a message. */
  #tellSender: ((found: boolean) => void) | undefined;

  constructor(parts: Parts, queue: string, options: ConsumeOptions) {
    this.#parts = parts;
    this.#queue = queue;
    this.#slot = parts.registry.slot(queue);
    this.#options = options;
    this.#owner = options.exclusive ? this.#name : '';
    this.#lapsed = new LapsedLeases(options.leaseMs, this.wake);
    parts.consumers.add(this);
  }

  readonly wake = (): void => {
    this.#wakes++;
    this.#emptyUntil = 0;
    this.#woken.notify();
  };

  /** The messages are explained at WAKE and TAKE in scripts/. */
  readonly #hear = (message: string): void => {
    const [word, stillIdle, ...called] = message.split(' ');
    if (word === 'for' && !called.includes(this.#name) && !this.#options.exclusive) {
      const delayMs = CALLED_MS + Math.random() * Math.min(1000, STAGGER_MS * Number(stillIdle));
      this.#cancelLook ??= after(delayMs, () => this.#hear(''), false);
      return;
    }
    this.#cancelLook?.();
    this.#cancelLook = undefined;
    if (word !== 'taken') this.wake();
  };

  /** If it is waiting, has it take behind the command that is being written, and resolves with whether that found a message. */
  takeNext(): Promise<boolean> | undefined {
    if (this.#woken.waiting === 0 || this.#tellSender) return undefined;
    this.wake();
    return new Promise((resolve) => (this.#tellSender = resolve));
  }

  take(max: number, waitMs: number, signal: AbortSignal): Promise<RedisDelivery[]> {
    return waitMs === 0 ? this.#takeNow(max, false) : this.#takeOrWait(max, waitMs, signal);
  }

  async #takeOrWait(max: number, waitMs: number, signal: AbortSignal): Promise<RedisDelivery[]> {
    const { idle } = this.#parts;
    const until = performance.now() + waitMs;
    for (;;) {
      const now = performance.now();
      let taken: RedisDelivery[] = [];
      let tellSender: ((found: boolean) => void) | undefined;
      try {
        if (this.#unwatch && this.#emptyUntil > now) {
          if (!this.#options.exclusive) idle.set(this.#queue, this);
          await this.#woken.wait(Math.ceil(Math.min(this.#emptyUntil, until) - now), signal);
          if (idle.get(this.#queue) === this) idle.delete(this.#queue);
          [tellSender, this.#tellSender] = [this.#tellSender, undefined];
          if (signal.aborted || performance.now() >= until) return taken;
        }
        taken = await this.#takeNow(max, true);
      } finally {
        tellSender?.(taken.length > 0);
      }
      if (taken.length > 0 || signal.aborted || performance.now() >= until) return taken;
      this.#unwatch ??= this.#parts.subscriber.listen(this.#slot.wake, this.#hear).stop;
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

  async #takeNow(max: number, willWait: boolean): Promise<RedisDelivery[]> {
    const { commands, registry, consumers } = this.#parts;
    const pollMs = Math.max(this.#parts.pollMs, consumers.size * POLL_MS_PER_CONSUMER);
    const { leaseMs, exclusive, streaming } = this.#options;
    // A name is never used twice: a request that was given up may still arrive.
    const take = `${this.#name}-${(++this.#takes).toString(36).padStart(6, '0')}`;
    const [wakes, failedTakes] = [this.#wakes, this.#failedTakes];
    const doubtful = this.#doubtful;
    this.#doubtful = [];
    const args = [take, max, leaseMs, this.#owner, this.#takeAbandoned(), willWait && !exclusive ? 2 * pollMs : 0, ...doubtful];
    let reply: TakeReply;
    try {
      reply = await commands.run<TakeReply>(TAKE, this.#slot, args, true);
    } catch (thrown) {
      this.#failedTakes++;
      // Older ones are left to their leases.
      this.#doubtful = [...this.#doubtful, ...doubtful, ...((thrown as NoticesError).mayBeStored ? [take] : [])].slice(-MOST_DOUBTFUL);
      throw thrown;
    }
    const [head, entries, spared] = reply;
    if (spared) for (const each of spared) this.#lapsed.watch(each.toString());
    // The take before it has failed meanwhile, as by a client's own timeout. These messages go back behind that one's.
    if (failedTakes !== this.#failedTakes && entries.length > 0) {
      this.#doubtful.push(take);
      return this.#takeNow(max, willWait);
    }
    const fields = head.toString().split(' ');
    const [soonMs, ttlMs, more, isNew] = [Number(fields[0]), Number(fields[1]), fields[2] === '1', fields[3] === '1'];
    if (streaming || isNew) void registry.list(this.#queue, isNew);

    // It did its share of work on keys that cannot start, and there is more.
    if (entries.length === 0 && soonMs === 0 && !willWait) return this.#takeNow(max, false);

    const lookMs = Math.min(pollMs, exclusive ? leaseMs / 3 : Infinity, soonMs < 0 ? Infinity : soonMs);
    this.#emptyUntil = more || wakes !== this.#wakes || this.#doubtful.length > 0 ? 0 : performance.now() + lookMs;
    return entries.map((raw, position) => new RedisDelivery(textOrBytes(raw), ttlMs, take, position));
  }
}
