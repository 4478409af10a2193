import { setMaxListeners } from 'node:events';
import type { ConsumeOptions, Consumer, Outcome, Verdict } from '../../lib/pipe/index.js';
import { asNoticesError } from '../../lib/pipe/index.js';
import type { Directory } from './directory.js';
import { isMissing } from './errors.js';
import { Lock } from './lock.js';
import type { Lease } from './poller.js';
import { toSeconds } from './queue.js';
import { LONGEST_HIDING_S, type SqsDelivery, type Station } from './station.js';

export class SqsConsumer implements Consumer<SqsDelivery> {
  readonly #directory: Directory;
  readonly #name: string;
  readonly #options: ConsumeOptions;
  readonly #seconds: number;
  #station: Station | undefined;
  #lock: Lock | undefined;
  /** The last take was filled, so a short poll will likely do, which saves the request that secures a long poll's messages. */
  #backlog = true;
  #hasReceived = false;

  constructor(directory: Directory, name: string, options: ConsumeOptions) {
    this.#directory = directory;
    this.#name = name;
    this.#options = options;
    this.#seconds = Math.min(toSeconds(options.leaseMs), LONGEST_HIDING_S);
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
        const leases = await (station.queue.fifo ? this.#takeSingly(station, max, waitMs, signal) : this.#receive(station, max, waitMs, signal));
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
      if (this.#hasReceived && this.#options.streaming) this.#directory.host.warn(error);
      this.#hasReceived = false;
      if (waitMs > 0) throw error;
    }
    return [];
  }

  settle(verdicts: readonly Verdict<SqsDelivery>[]): Promise<Outcome[]> {
    return this.#station!.settle(verdicts);
  }

  async close(): Promise<void> {
    await this.#lock?.close();
  }

  async #receive({ poller }: Station, max: number, waitMs: number, signal: AbortSignal): Promise<Lease[]> {
    const { streaming } = this.#options;
    let leases: Lease[] = [];
    if (waitMs === 0 && !streaming) return poller.search(max, this.#seconds);
    if (waitMs < 1000 || this.#backlog) {
      leases = await poller.glance(max, this.#seconds, true);
      this.#hasReceived = true;
    }
    if (leases.length === 0 && waitMs > 0) {
      this.#backlog = false;
      leases = await poller.wait(max, this.#seconds, waitMs, signal);
    }
    this.#backlog = leases.length === max;
    return leases;
  }

  /**
   * A FIFO receive for several messages fills up from one key, and SQS counts a receive against each of them though only the first
   * may run. So each receive asks for one, in rounds that double for as long as they all find something.
   */
  async #takeSingly(station: Station, max: number, waitMs: number, signal: AbortSignal): Promise<Lease[]> {
    const leases = await this.#receive(station, 1, waitMs, signal);
    const one = (): Promise<Lease[]> => (this.#options.streaming ? station.poller.glance(1, this.#seconds) : station.poller.search(1, this.#seconds));
    for (let wanted = 1; leases.length === wanted && wanted < max && !signal.aborted; ) {
      wanted = Math.min(wanted * 2, max);
      // What is already leased must reach lib. A lasting failure shows in the next take.
      const round = await Promise.all(Array.from({ length: wanted - leases.length }, () => one().catch(() => [])));
      leases.push(...round.flat());
    }
    return leases;
  }
}
