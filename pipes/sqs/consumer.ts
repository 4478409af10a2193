import { setMaxListeners } from 'node:events';
import type { ConsumeOptions, Consumer, Outcome, Disposition } from '../../lib/pipe/index.js';
import { asNoticesError, sleep } from '../../lib/pipe/index.js';
import type { Directory } from './directory.js';
import { isMissing } from './errors.js';
import { Lock } from './lock.js';
import { Pacer } from './pacer.js';
import type { Lease } from './poller.js';
import { toSeconds } from './queue.js';
import { LONGEST_HIDING_S, type SqsDelivery, type Station } from './station.js';

// How often to look during the last second of a dequeue's wait.
const SHORT_WAIT_MS = 250;

export class SqsConsumer implements Consumer<SqsDelivery> {
  readonly #directory: Directory;
  readonly #name: string;
  readonly #options: ConsumeOptions;
  readonly #seconds: number;
  readonly #pacer: Pacer;
  #station: Station | undefined;
  #lock: Lock | undefined;

  constructor(directory: Directory, name: string, options: ConsumeOptions) {
    this.#directory = directory;
    this.#name = name;
    this.#options = options;
    this.#seconds = Math.min(toSeconds(options.leaseMs), LONGEST_HIDING_S);
    this.#pacer = new Pacer(this.#seconds);
  }

  async take(max: number, waitMs: number, signal: AbortSignal): Promise<SqsDelivery[]> {
    // Overlapping takes share one signal, and there may be more than Node's ten.
    setMaxListeners(0, signal);
    const station = (this.#station ??= await this.#directory.station(this.#name));
    if (this.#options.exclusive) this.#lock ??= new Lock(this.#directory.lock(this.#name), this.#seconds);
    if (this.#lock && !this.#lock.held) {
      await this.#lock.wait(waitMs, signal);
      return [];
    }
    try {
      while (!signal.aborted) {
        const leases = await (station.queue.fifo
          ? this.#takeSingly(station, max, waitMs, signal)
          : this.#receive(station, max, waitMs, signal));
        if (this.#lock && !this.#lock.held) {
          await station.giveBack(leases);
          break;
        }
        const deliveries = await station.admit(leases);
        // Messages that were not due say nothing of those behind them.
        if (deliveries.length > 0 || leases.length === 0 || waitMs > 0) return deliveries;
      }
    } catch (thrown) {
      const error = asNoticesError(thrown);
      if (!isMissing(error) || error.code !== 'UNAVAILABLE') throw error;
      if (this.#pacer.answered) this.#directory.host.warn(error);
      this.#pacer.answered = false;
      if (waitMs > 0) throw error;
    }
    return [];
  }

  settle(dispositions: readonly Disposition<SqsDelivery>[]): Promise<Outcome[]> {
    return this.#station!.settle(dispositions);
  }

  async close(): Promise<void> {
    await this.#lock?.close();
  }

  async #receive({ poller }: Station, max: number, waitMs: number, signal: AbortSignal): Promise<Lease[]> {
    if (this.#options.streaming) return this.#pacer.receive(poller, max, waitMs, signal);
    if (waitMs === 0) return poller.search(max, this.#seconds);
    // A long poll lasts whole seconds, and one that outlasted its dequeue would read ahead.
    if (waitMs >= 1000) return poller.wait(max, this.#seconds, waitMs, Math.floor(waitMs / 1000), signal);
    await sleep(Math.min(waitMs, SHORT_WAIT_MS), signal);
    return signal.aborted ? [] : poller.glance(max, this.#seconds);
  }

  /**
   * A FIFO receive for several messages fills up from one key, and SQS counts a receive against each of them though only the first
   * may run. So each receive asks for one, in rounds that double for as long as they all find something.
   */
  async #takeSingly(station: Station, max: number, waitMs: number, signal: AbortSignal): Promise<Lease[]> {
    const leases = await this.#receive(station, 1, waitMs, signal);
    const one = (): Promise<Lease[]> =>
      this.#options.streaming ? station.poller.glance(1, this.#seconds) : station.poller.search(1, this.#seconds);
    for (let wanted = 1; leases.length === wanted && wanted < max && !signal.aborted;) {
      wanted = Math.min(wanted * 2, max);
      // What is already leased must reach lib. A lasting failure shows in the next take.
      const round = await Promise.all(Array.from({ length: wanted - leases.length }, () => one().catch(() => [])));
      leases.push(...round.flat());
    }
    return leases;
  }
}
