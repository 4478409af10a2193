import { after, NoticesError } from '../pipe/index.js';
import type { Lease } from './lease.js';
import { Roster } from './roster.js';

export const TIMEOUT_MS = 15 * 60_000;
// Deadlines this close share one look through the list.
const GRAIN_MS = 5;

/** User code's turn with one message or batch. It lasts until the handler has ended and every message has a verdict. */
export class Run {
  place = -1;
  deadline: number;
  inHandler = false;
  readonly leases: readonly Lease[];
  readonly startedAt: number;
  /** How many sends the instance had made when it began. */
  readonly sendsBefore: number;
  readonly #runs: Runs;
  #unsettled: number;

  constructor(runs: Runs, leases: readonly Lease[], now: number) {
    this.#runs = runs;
    this.leases = leases;
    this.startedAt = now;
    this.deadline = now + runs.timeoutMs;
    this.sendsBefore = leases[0]!.holder.context.outbox.added;
    this.#unsettled = leases.length;
    for (const lease of leases) lease.run = this;
  }

  settled(): void {
    if (--this.#unsettled === 0 && !this.inHandler) this.#runs.end(this);
  }

  leaveHandler(): void {
    this.inHandler = false;
    if (this.#unsettled === 0) this.#runs.end(this);
  }
}

/** The runs of one worker or one queue's `dequeue`, timed out by a single timer. */
export class Runs {
  readonly timeoutMs: number;
  readonly #roster = new Roster<Run>();
  readonly #timedOut: ((run: Run) => void) | undefined;
  #cancel: (() => void) | undefined;

  /** Without `timedOut` no handler is waiting on the timer, so it does not keep the process alive. */
  constructor(timeoutMs: number, timedOut?: (run: Run) => void) {
    this.timeoutMs = timeoutMs;
    this.#timedOut = timedOut;
  }

  get all(): readonly Run[] {
    return this.#roster.members;
  }

  start(leases: readonly Lease[], now: number): Run {
    const run = new Run(this, leases, now);
    this.#roster.add(run);
    // Deadlines only move later, so a timer that is set is early enough.
    if (!this.#cancel) this.#arm(this.timeoutMs);
    return run;
  }

  end(run: Run): void {
    this.#roster.delete(run);
  }

  /** Stops the timer if there is nothing to time. Left to the owner, as doing it for each run would cost a timer each. */
  rest(): void {
    if (this.all.length > 0) return;
    this.#cancel?.();
    this.#cancel = undefined;
  }

  #arm(ms: number): void {
    this.#cancel = after(ms, () => this.#expire(), this.#timedOut !== undefined);
  }

  #expire(): void {
    const now = Date.now();
    for (const run of this.all.filter((each) => each.deadline <= now)) {
      const error = new NoticesError(
        'TIMED_OUT',
        `The message was not finished in time (timeoutMs is ${this.timeoutMs}). Raise that, or call extend().`,
      );
      for (const lease of run.leases) lease.timeOut(error);
      this.#timedOut?.(run);
    }
    this.#cancel?.();
    this.#cancel = undefined;
    const next = this.all.reduce((earliest, run) => Math.min(earliest, run.deadline), now + this.timeoutMs);
    if (this.all.length > 0) this.#arm(Math.max(next - now, GRAIN_MS));
  }
}
