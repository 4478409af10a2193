import { TimeSlicer } from '../async/time-slicer.js';
import type { Clock } from '../pipe/index.js';
import type { Prefetcher } from './prefetcher.js';
import type { WorkerSettings } from './worker-options.js';

// A crash repeats every handler whose acknowledgement has not left, so they get the chance to leave after this many.
const ACK_INTERVAL = 400;
// A larger pool gets a longer interval, since each pause costs a round trip.
const ACK_INTERVAL_PER_SLOT = 20;
// More may wait on a distant broker, or its round trip would limit the worker's speed.
const UNSENT_ACKS_PER_MS = 100;
// In a long run of quick handlers, the next take leaves on the way, so that the broker works meanwhile.
const REFILL_INTERVAL = 128;

/** Decides when a worker interrupts a run of quick handlers: for the event loop, for its acknowledgements, or to take more. */
export class Pacing {
  readonly #clock: Clock;
  readonly #prefetcher: Prefetcher;
  readonly #ackInterval: number;
  readonly #size: number;
  /** Handlers that never wait on I/O would starve the event loop, and with it lease renewal. */
  readonly #slicer: TimeSlicer;
  /** Handlers started since acknowledgements last had a turn of the event loop in which to leave. */
  #startedSinceTurn = 0;
  #hadTurn = false;

  constructor(clock: Clock, { concurrency, size }: WorkerSettings, prefetcher: Prefetcher) {
    this.#clock = clock;
    this.#prefetcher = prefetcher;
    this.#ackInterval = Math.max(ACK_INTERVAL, concurrency * ACK_INTERVAL_PER_SLOT);
    this.#size = size;
    this.#slicer = new TimeSlicer(clock);
  }

  /** What the next handler must wait for, if anything: a turn of the event loop, or the end of a batch of dispositions. */
  pause(now: number, wasIdle: boolean, inProcess: boolean): Promise<void> | 'dispositions' | undefined {
    if (wasIdle) this.#slicer.reset();
    const pause = this.#slicer.step(now);
    return pause ?? (this.#startedSinceTurn < this.#ackInterval ? undefined : this.#pauseForAcks(inProcess));
  }

  /** Counts a handler that has started, and returns whether it is time to take more. */
  started(): boolean {
    return ++this.#startedSinceTurn % REFILL_INTERVAL === 0;
  }

  #pauseForAcks(inProcess: boolean): Promise<void> | 'dispositions' | undefined {
    const { fetchers, readAhead } = this.#prefetcher;
    const most = Math.max(this.#ackInterval, readAhead.quickestTakeMs * UNSENT_ACKS_PER_MS) * this.#size;
    if (this.#hadTurn && fetchers.some(({ manager }) => manager.unsent >= most)) return 'dispositions';
    if (this.#hadTurn || inProcess) {
      this.#startedSinceTurn = 0;
      this.#hadTurn = false;
      return undefined;
    }
    this.#hadTurn = true;
    this.#slicer.reset();
    return this.#clock.yield(true);
  }
}
