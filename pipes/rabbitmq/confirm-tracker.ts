import { Condition, realClock } from '../../lib/pipe/index.js';

// This many may always be unconfirmed, so that a light sender never waits.
const ALWAYS_ALLOWED = 50;
// Confirms are overdue after twice the quickest round trip and this much more, which covers a write to disk.
const SLACK_MS = 15;

/**
 * Notices when the confirms for a queue or channel stop coming. RabbitMQ cannot recognise a repeat, so whatever is unconfirmed when a
 * connection ends may be stored twice. A sender that waits for the next confirm keeps that number small.
 */
export class ConfirmTracker {
  /** `since` is the time of the name's latest confirm or, before any, of its first publish. */
  readonly #byName = new Map<string, { unconfirmed: number; since: number }>();
  readonly #answered = new Condition();
  #quickestMs = Infinity;

  isOverdue(names: Iterable<string>): boolean {
    for (const name of names) {
      const open = this.#byName.get(name);
      if (open && open.unconfirmed >= ALWAYS_ALLOWED && realClock.monotonicMs() - open.since > 2 * this.#quickestMs + SLACK_MS) return true;
    }
    return false;
  }

  async caughtUp(names: Iterable<string>): Promise<void> {
    while (this.isOverdue(names)) await this.#answered.wait();
  }

  /** Counts a batch of `count` messages against each of its names, until `confirmed` gives its failures. */
  async track(names: Iterable<string>, count: number, confirmed: Promise<readonly unknown[]>): Promise<void> {
    const sentAt = realClock.monotonicMs();
    for (const name of names) {
      const open = this.#byName.get(name);
      if (open) open.unconfirmed += count;
      else this.#byName.set(name, { unconfirmed: count, since: sentAt });
    }
    const failures = await confirmed.catch(() => undefined);
    const now = realClock.monotonicMs();
    if (failures?.length === 0) this.#quickestMs = Math.min(this.#quickestMs, now - sentAt);
    for (const name of names) {
      const open = this.#byName.get(name)!;
      open.since = now;
      if ((open.unconfirmed -= count) === 0) this.#byName.delete(name);
    }
    this.#answered.notify();
  }
}
