import { setTimeout as sleep } from 'node:timers/promises';

// Longer than an election and a second try of a delayed message together.
const LATE_MS = 30_000;
// Longer than the three minutes after which the broker, by default, passes a delayed message on again.
const AUDIT_MS = 240_000;
// The broker's counts are up to 5 s old, so an empty reading is trusted only if the one before it was empty too.
const READING_GAP_MS = 10_000;

export interface Audit<Holder> {
  confirmed: number;
  /** From a confirmation to the end of its handler. */
  slowestMs: number;
  late: number;
  /** Not handled, and the broker holds nothing. */
  lost: number[];
  /** Not handled, while the queues in `holders` still have messages. */
  stuck: number[];
  holders: Holder[];
}

/** When each numbered message was confirmed, and when it was first handled. */
export class Ledger {
  readonly confirmed = new Map<number, number>();
  readonly handled = new Map<number, number>();

  confirm(number: number): void {
    this.confirmed.set(number, performance.now());
  }

  handle(number: number): void {
    if (!this.handled.has(number)) this.handled.set(number, performance.now());
  }

  get unhandled(): number[] {
    return [...this.confirmed.keys()].filter((number) => !this.handled.has(number));
  }

  /** Tells late from lost: waits for unhandled messages for as long as the broker holds any. Keep the workers running. */
  async audit<Holder>(readHolders: () => Promise<Holder[]>): Promise<Audit<Holder>> {
    const deadline = performance.now() + AUDIT_MS;
    let holders: Holder[] = [];
    for (let emptyReadings = 0; this.unhandled.length > 0 && emptyReadings < 2 && performance.now() < deadline;) {
      await sleep(READING_GAP_MS);
      holders = await readHolders();
      emptyReadings = holders.length === 0 ? emptyReadings + 1 : 0;
    }
    const waits = [...this.confirmed].map(([number, at]) => (this.handled.get(number) ?? at) - at);
    return {
      confirmed: this.confirmed.size,
      slowestMs: Math.round(waits.reduce((most, wait) => Math.max(most, wait), 0)),
      late: waits.filter((wait) => wait > LATE_MS).length,
      lost: holders.length === 0 ? this.unhandled : [],
      stuck: holders.length === 0 ? [] : this.unhandled,
      holders,
    };
  }
}
