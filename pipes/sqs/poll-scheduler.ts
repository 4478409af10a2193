import { Condition } from '../../lib/pipe/index.js';
import type { Lease, Poller } from './poller.js';

// An empty answer resets the credit to 0, so this bounds how many short polls can be wasted when a backlog ends.
const MOST_CREDIT = 16;

/**
 * Decides which of a worker's overlapping takes ask SQS, since an empty answer costs as much as a full one.
 * Each short poll spends one credit, and an answer that is at least half full earns two, so polls multiply while there is a backlog.
 * With no credit one take holds a long poll, and the others wait for what it finds.
 */
export class PollScheduler {
  /** SQS has answered a receive, so the queue did exist. */
  answered = false;
  readonly #seconds: number;
  readonly #changed = new Condition();
  #credit = 1;
  #polling = false;
  #emptyPolls = 0;

  constructor(leaseSeconds: number) {
    this.#seconds = leaseSeconds;
  }

  async receive(poller: Poller, max: number, waitMs: number, signal: AbortSignal): Promise<Lease[]> {
    const endsAt = performance.now() + waitMs;
    const emptyPolls = this.#emptyPolls;
    for (let leftMs = waitMs; !signal.aborted; leftMs = endsAt - performance.now()) {
      if (this.#credit > 0 || waitMs === 0) {
        this.#credit = Math.max(0, this.#credit - 1);
        const leases = this.#updateCredit(await poller.shortPoll(max, this.#seconds, true), max);
        if (leases.length > 0 || waitMs === 0) return leases;
      } else if (leftMs <= 0 || this.#emptyPolls !== emptyPolls) {
        break;
      } else if (this.#polling) {
        await this.#changed.wait(leftMs, signal);
      } else {
        return this.#poll(poller, max, leftMs, signal);
      }
    }
    return [];
  }

  async #poll(poller: Poller, max: number, waitMs: number, signal: AbortSignal): Promise<Lease[]> {
    let leases: Lease[] = [];
    this.#polling = true;
    try {
      // A full-length poll even for a short wait: the next take carries on with it.
      return (leases = this.#updateCredit(await poller.longPoll(max, this.#seconds, waitMs, Infinity, signal), max));
    } finally {
      this.#polling = false;
      if (leases.length === 0) this.#emptyPolls++;
      this.#changed.notify();
    }
  }

  #updateCredit(leases: Lease[], max: number): Lease[] {
    const earned = leases.length * 2 >= max ? 2 : leases.length > 1 ? 1 : 0;
    this.#credit = leases.length === 0 ? 0 : Math.min(this.#credit + earned, MOST_CREDIT);
    this.answered = true;
    this.#changed.notify();
    return leases;
  }
}
