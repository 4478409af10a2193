import { realClock, type Clock } from '../../async/clock.js';
import { Timeline } from '../timeline.js';

// How soon, in real time, a running handler hears of `cancel` when the test calls neither `idle` nor `advance`.
const POLL_MS = 10;

/** A turn of the event loop that no fake timer holds up. jsdom has no `MessageChannel`. */
const turn = (): Promise<void> => realClock.yield(typeof MessageChannel === 'undefined');

/** A clock that stands still until it is moved. Timers that are due at once still fire by themselves. */
export class TestClock implements Clock {
  readonly timeline = new Timeline();
  readonly #startedAt: number;
  readonly #polls = new Set<() => void>();
  /** Turns of the event loop that the instance is waiting for. */
  #turns = 0;
  #isRealTime = false;

  constructor(startedAt: number) {
    this.#startedAt = startedAt;
  }

  now(): number {
    return this.#startedAt + this.timeline.now;
  }

  monotonicMs(): number {
    return this.timeline.now;
  }

  after(ms: number, callback: () => void, keepsAlive?: boolean): () => void {
    if (this.#isRealTime) return realClock.after(ms, () => this.inRealTime(callback), keepsAlive);
    const event = this.timeline.after(Math.max(0, Math.ceil(ms)), callback);
    if (ms <= 0) void this.yield().then(() => this.#runDue());
    return () => void (event.action = undefined);
  }

  poll(callback: () => void): () => void {
    const cancel = (): void => (this.#polls.delete(run), cancelTimer());
    const run = (): void => (cancel(), callback());
    const cancelTimer = realClock.after(POLL_MS, run, false);
    this.#polls.add(run);
    return cancel;
  }

  async yield(): Promise<void> {
    this.#turns++;
    await turn();
    this.#turns--;
  }

  /** The middle of every range, so a backoff has no jitter. */
  random(): number {
    return 0.5;
  }

  newId(): string {
    return realClock.newId();
  }

  /** Timers that `action` sets before it returns are real, and so are those that they set. */
  inRealTime<T>(action: () => T): T {
    const before = this.#isRealTime;
    this.#isRealTime = true;
    try {
      return action();
    } finally {
      this.#isRealTime = before;
    }
  }

  /** Gives the instance a turn of the event loop. Resolves with whether it has asked for another. */
  async giveTurn(): Promise<boolean> {
    for (const run of Array.from(this.#polls)) run();
    await turn();
    return this.#turns > 0;
  }

  #runDue(): void {
    while (this.timeline.step(this.timeline.now));
  }
}
