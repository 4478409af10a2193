import type { WaitingFor } from '../api/features.js';
import type { Clock } from '../pipe/index.js';
import type { StoreClock } from '../store/clock.js';
import type { Wait } from '../tracking/record.js';

// While a step runs beside a wait for an event or for children, how often the store is asked about those.
const LOOK_MS = 200;

/** A wait that is over: when it ended, by the store's clock, and how to save that. */
export interface Ending {
  at: number;
  /** Two waits cannot receive the same event. */
  eventKey?: string;
  end(): Promise<unknown> | void;
}

export interface OpenWait extends WaitingFor {
  /** When to look at it again at the latest. */
  readonly until: number | undefined;
  readonly gather?: string;
  readonly event?: string;
  /** `now` is from before anything that it reads. */
  look(now: number): Ending | undefined | Promise<Ending | undefined>;
}

/** The waits of one pass that have not ended. Those that are over end in the order of their times. */
export class Waits {
  readonly #open = new Set<OpenWait>();
  readonly #clock: Clock;
  readonly #storeClock: StoreClock;
  readonly #work: (review: Promise<void>) => void;
  #latest: Promise<void> | undefined;
  /** A review that has not begun, which later callers join. */
  #next: Promise<void> | undefined;
  #cancelTimer: (() => void) | undefined;
  #closed = false;

  /** `work` is given each review. */
  constructor(clock: Clock, storeClock: StoreClock, work: (review: Promise<void>) => void) {
    this.#clock = clock;
    this.#storeClock = storeClock;
    this.#work = work;
  }

  get size(): number {
    return this.#open.size;
  }

  add(wait: OpenWait): void {
    this.#open.add(wait);
    void this.review();
  }

  /** Resolves once the waits that are over by now have their places in the journal. */
  review(): Promise<void> | undefined {
    if (this.#open.size === 0 || this.#closed) return undefined;
    if (this.#next) return this.#next;
    const review = Promise.resolve(this.#latest).then(() => this.#review());
    this.#work(review);
    return (this.#latest = this.#next = review.catch(() => {}));
  }

  /** What a message that is postponed now waits for. */
  summary(): Omit<Wait, 'since'> {
    const open = [...this.#open];
    const until = open.reduce((first, wait) => Math.min(first, wait.until ?? Infinity), Infinity);
    const [gathers, events] = [open.flatMap(({ gather }) => gather ?? []), [...new Set(open.flatMap(({ event }) => event ?? []))]];
    // A gather's time is only that of its next look.
    const due = open.filter((wait) => wait.until !== undefined && !wait.gather).toSorted((a, b) => a.until! - b.until!)[0];
    const { kind, name } = open.find(({ gather, event }) => (gather ?? event) !== undefined) ?? due!;
    const shown = { for: { kind, name }, dueAt: due?.until };
    return { until: until < Infinity ? until : undefined, gathers, events: events.length > 0 ? events : undefined, ...shown };
  }

  close(): void {
    this.#closed = true;
    this.#cancelTimer?.();
  }

  async #review(): Promise<void> {
    this.#next = undefined;
    for (let again = true; again && !this.#closed;) {
      const [open, now] = [[...this.#open], this.#storeClock.now()];
      const found = await Promise.all(open.map(async (wait) => ({ wait, ending: await wait.look(now) })));
      const [received, saves] = [new Set<string | undefined>(), [] as unknown[]];
      for (const { wait, ending } of found.filter((each) => each.ending).toSorted((a, b) => a.ending!.at - b.ending!.at)) {
        if (this.#closed || (ending!.eventKey !== undefined && received.has(ending!.eventKey))) continue;
        received.add(ending!.eventKey);
        this.#open.delete(wait);
        const saved = ending!.end();
        if (ending!.eventKey !== undefined) saves.push(saved);
      }
      // Another wait may be for the next event of that name, which shows only once this one is gone.
      await Promise.all(saves);
      again = saves.length > 0 && this.#open.size > 0;
    }
    this.#cancelTimer?.();
    if (this.#open.size === 0 || this.#closed) return;
    const { until = Infinity, gathers, events } = this.summary();
    const ms = Math.min(Math.max(until - this.#storeClock.now(), 1), gathers!.length > 0 || events ? LOOK_MS : Infinity);
    this.#cancelTimer = this.#clock.after(ms, () => void this.review(), false);
  }
}
