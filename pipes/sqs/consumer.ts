import type { ConsumeOptions, Consumer, Outcome, Disposition } from '../../lib/pipe/index.js';
import { asNoticesError, sleep } from '../../lib/pipe/index.js';
import { isMissing } from './errors.js';
import { Lock } from './lock.js';
import { PollScheduler } from './poll-scheduler.js';
import type { Lease } from './poller.js';
import { LONGEST_HIDING_S, type SqsDelivery, type QueueAdapter } from './queue-adapter.js';
import type { QueueRegistry } from './queue-registry.js';
import { toSeconds } from './queue.js';

// How often to look during the last second of a dequeue's wait.
const SHORT_WAIT_MS = 250;

export class SqsConsumer implements Consumer<SqsDelivery> {
  readonly #registry: QueueRegistry;
  readonly #name: string;
  readonly #options: ConsumeOptions;
  readonly #seconds: number;
  readonly #scheduler: PollScheduler;
  #adapter: QueueAdapter | undefined;
  #lock: Lock | undefined;

  constructor(registry: QueueRegistry, name: string, options: ConsumeOptions) {
    this.#registry = registry;
    this.#name = name;
    this.#options = options;
    this.#seconds = Math.min(toSeconds(options.leaseMs), LONGEST_HIDING_S);
    this.#scheduler = new PollScheduler(this.#seconds);
  }

  async take(max: number, waitMs: number, signal: AbortSignal): Promise<SqsDelivery[]> {
    const adapter = this.#adapter ?? this.#use(await this.#registry.adapter(this.#name));
    if (this.#options.exclusive) this.#lock ??= new Lock(adapter.lock, this.#seconds);
    if (this.#lock && !this.#lock.held) {
      await this.#lock.wait(waitMs, signal);
      return [];
    }
    try {
      while (!signal.aborted) {
        const leases = await (adapter.queue.fifo
          ? this.#takeSingly(adapter, max, waitMs, signal)
          : this.#receive(adapter, max, waitMs, signal));
        if (this.#lock && !this.#lock.held) {
          await adapter.giveBack(leases);
          break;
        }
        const deliveries = await adapter.admit(leases);
        // If none of them was due yet, the queue may still hold some that are.
        if (deliveries.length > 0 || leases.length === 0 || waitMs > 0) return deliveries;
      }
    } catch (thrown) {
      const error = asNoticesError(thrown);
      if (!isMissing(error) || error.code !== 'UNAVAILABLE') throw error;
      if (this.#scheduler.answered) this.#registry.host.warn(error);
      this.#scheduler.answered = false;
      if (waitMs > 0) throw error;
    }
    return [];
  }

  settle(dispositions: readonly Disposition<SqsDelivery>[]): Promise<Outcome[]> {
    return this.#adapter!.settle(dispositions);
  }

  async close(): Promise<void> {
    if (this.#adapter) this.#adapter.consumers--;
    await this.#lock?.close();
  }

  #use(adapter: QueueAdapter): QueueAdapter {
    if (!this.#adapter) adapter.consumers++;
    return (this.#adapter ??= adapter);
  }

  async #receive({ poller }: QueueAdapter, max: number, waitMs: number, signal: AbortSignal): Promise<Lease[]> {
    if (this.#options.streaming) return this.#scheduler.receive(poller, max, waitMs, signal);
    if (waitMs === 0) return poller.search(max, this.#seconds);
    // A long poll lasts whole seconds, and one that outlasted its dequeue would read ahead.
    if (waitMs >= 1000) return poller.longPoll(max, this.#seconds, waitMs, Math.floor(waitMs / 1000), signal);
    await sleep(Math.min(waitMs, SHORT_WAIT_MS), signal);
    return signal.aborted ? [] : poller.shortPoll(max, this.#seconds);
  }

  /**
   * A FIFO receive for several messages fills up from one key, and SQS counts a receive against each of them though only the first
   * may run. So each receive asks for one, in rounds that double for as long as they all find something.
   */
  async #takeSingly(adapter: QueueAdapter, max: number, waitMs: number, signal: AbortSignal): Promise<Lease[]> {
    const leases = await this.#receive(adapter, 1, waitMs, signal);
    const one = (): Promise<Lease[]> =>
      this.#options.streaming ? adapter.poller.shortPoll(1, this.#seconds) : adapter.poller.search(1, this.#seconds);
    for (let wanted = 1; leases.length === wanted && wanted < max && !signal.aborted;) {
      wanted = Math.min(wanted * 2, max);
      // What is already leased must reach lib. A lasting failure shows in the next take.
      const round = await Promise.all(Array.from({ length: wanted - leases.length }, () => one().catch(() => [])));
      leases.push(...round.flat());
    }
    return leases;
  }
}
