import type { Traits } from '../pipe/index.js';

// Enough work to cover the next take on a near broker; little enough that other workers are not starved.
const HORIZON_MS = 10;
// Where requests cost money, looking further ahead is what fills them.
const METERED_HORIZON_MS = 250;
const LONGEST_ROUND_TRIP_MS = 100;
// Past two full takes, one being handled and one on its way, more gains nothing.
const MOST_MESSAGES = 2048;
const MOST_BYTES = 8 * 1024 * 1024;
// A few quick handlers prove little, so the limit grows by this factor at most.
const GROWTH = 4;

/** How many messages a worker may hold unstarted: none at first, then some milliseconds of measured work. */
export class ReadAhead {
  /** Zero or a power of two, so that brokers that push are seldom resized. */
  limit = 0;
  /** The time of the quickest take so far. Load does not inflate it, so it shows how far away the broker is. */
  quickestTakeMs = LONGEST_ROUND_TRIP_MS;
  readonly #concurrency: number;
  #horizonMs = HORIZON_MS;
  #roundTripMs = Infinity;
  #messageBytes = 0;
  #handlerMs = 0;
  #handled = 0;
  #hasNewSamples = false;

  constructor(concurrency: number) {
    this.#concurrency = concurrency;
  }

  /** How long a message may wait unstarted before it is handed back. */
  get maxWaitMs(): number {
    return Math.max(250, this.#horizonMs * 4);
  }

  /** Whole milliseconds will do: their sum over many quick handlers is still right. */
  handled(messages: number, ms: number): void {
    this.#handled += messages;
    this.#handlerMs += ms;
    this.#hasNewSamples = true;
  }

  took(messages: number, bytes: number, ms: number, traits: Traits): void {
    this.#messageBytes = Math.max(bytes / messages, this.#messageBytes / 2);
    this.quickestTakeMs = Math.min(ms, this.quickestTakeMs);
    // A take may have waited for a message, so only the quick ones show the round trip.
    this.#roundTripMs = Math.min(ms, this.#roundTripMs * 1.25 + 0.25, LONGEST_ROUND_TRIP_MS);
    this.#horizonMs = (traits.metered ? METERED_HORIZON_MS : HORIZON_MS) + 2 * this.#roundTripMs;
    if (!this.#hasNewSamples) return;
    this.#hasNewSamples = false;
    const bySpeed = (this.#concurrency * this.#horizonMs * this.#handled) / (this.#handlerMs + 1);
    // A near broker that overlaps takes keeps up with half, and garbage collection then has less to copy.
    const most = traits.pipelined && this.quickestTakeMs < 1 ? MOST_MESSAGES / 2 : MOST_MESSAGES;
    const wanted = Math.min(bySpeed, MOST_BYTES / this.#messageBytes, most, Math.max(this.limit, 1, this.#handled) * GROWTH);
    if (wanted >= this.limit * 2 || wanted < this.limit / 2) this.limit = wanted < 1 ? 0 : 2 ** Math.floor(Math.log2(wanted));
    if (this.#handled < 16) return;
    this.#handled /= 2;
    this.#handlerMs /= 2;
  }

  reset(): void {
    this.limit = this.#handled = this.#handlerMs = 0;
    this.#hasNewSamples = false;
  }
}
