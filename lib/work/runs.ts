import { after, NoticesError } from '../pipe/index.js';
import { HandlerSends } from '../send/open-sends.js';
import type { Lease } from './lease.js';
import { Roster } from './roster.js';

export const TIMEOUT_MS = 15 * 60_000;

/** One timer for the runs that started in the same millisecond. Timers, unlike the time of day, never jump. */
interface Timeout {
  readonly startedAt: number;
  /** Those of them that have not ended. */
  readonly runs: Set<Run>;
  readonly cancel: () => void;
}

/** User code's turn with one message or batch. It lasts until the handler has ended and every message has a verdict. */
export class Run {
  place = -1;
  inHandler = false;
  timeout: Timeout | undefined;
  /** The timers of `extend` calls that have time left. */
  extensions: Set<() => void> | undefined;
  readonly leases: readonly Lease[];
  readonly startedAt: number;
  readonly sends: HandlerSends;
  readonly #runs: Runs;
  #unsettled: number;
  #unsent: number;

  constructor(runs: Runs, leases: readonly Lease[], now: number) {
    this.#runs = runs;
    this.leases = leases;
    this.startedAt = now;
    this.sends = new HandlerSends(leases[0]!.holder.context.link);
    this.#unsettled = this.#unsent = leases.length;
    for (const lease of leases) lease.run = this;
  }

  /** Call it unless the run is over by the time that its handler first returns. */
  goesOn(): void {
    if (this.place < 0) return;
    this.sends.goesOn();
    this.#runs.time(this);
  }

  extend(ms: number): void {
    this.#runs.extend(this, ms);
  }

  settled(): void {
    if (--this.#unsettled === 0 && !this.inHandler) this.#runs.end(this);
  }

  /** One message's verdict no longer waits for the handler's sends. */
  verdictSent(): void {
    if (--this.#unsent === 0) this.sends.end();
  }

  leaveHandler(): void {
    this.inHandler = false;
    if (this.#unsettled === 0) this.#runs.end(this);
  }
}

/** The runs of one worker or one queue's `dequeue`, and their timeouts. */
export class Runs {
  readonly #timeoutMs: number;
  readonly #roster = new Roster<Run>();
  readonly #timedOut: ((run: Run) => void) | undefined;
  #latest: Timeout | undefined;

  /** Without `timedOut` no handler is waiting on the timers, so they do not keep the process alive. */
  constructor(timeoutMs: number, timedOut?: (run: Run) => void) {
    this.#timeoutMs = timeoutMs;
    this.#timedOut = timedOut;
  }

  get all(): readonly Run[] {
    return this.#roster.members;
  }

  start(leases: readonly Lease[], now: number): Run {
    const run = new Run(this, leases, now);
    this.#roster.add(run);
    return run;
  }

  time(run: Run): void {
    if (this.#latest?.startedAt !== run.startedAt) {
      this.rest();
      const timeout: Timeout = { startedAt: run.startedAt, runs: new Set(), cancel: this.#after(this.#timeoutMs, () => this.#fire(timeout)) };
      this.#latest = timeout;
    }
    this.#latest.runs.add(run);
    run.timeout = this.#latest;
  }

  extend(run: Run, ms: number): void {
    const cancel = this.#after(ms, () => {
      run.extensions!.delete(cancel);
      this.#expire(run);
    });
    (run.extensions ??= new Set()).add(cancel);
  }

  end(run: Run): void {
    this.#roster.delete(run);
    if (run.extensions) for (const cancel of run.extensions) cancel();
    const { timeout } = run;
    run.timeout = undefined;
    if (timeout?.runs.delete(run) && timeout.runs.size === 0 && timeout !== this.#latest) timeout.cancel();
  }

  /** Stops the latest timer if it has nothing to time. Left to the owner, as doing it for each run would cost a timer each. */
  rest(): void {
    if (this.#latest?.runs.size === 0) this.#latest.cancel();
    this.#latest = undefined;
  }

  #after(ms: number, callback: () => void): () => void {
    return after(ms, callback, this.#timedOut !== undefined);
  }

  #fire(timeout: Timeout): void {
    if (timeout === this.#latest) this.#latest = undefined;
    for (const run of timeout.runs) {
      run.timeout = undefined;
      this.#expire(run);
    }
  }

  #expire(run: Run): void {
    if (run.place < 0 || run.timeout || run.extensions?.size) return;
    const error = new NoticesError(
      'TIMED_OUT',
      `The message was not finished in time (timeoutMs is ${this.#timeoutMs}). Raise that, or call extend().`,
    );
    // What `dequeue` gave out is in use until its caller settles it.
    const inUse = run.inHandler || !this.#timedOut;
    for (const lease of run.leases) lease.timeOut(error, inUse);
    this.#timedOut?.(run);
  }
}
