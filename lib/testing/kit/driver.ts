import { realClock } from '../../async/clock.js';
import { duration, NoticesError } from '../../pipe/index.js';
import type { Runtime } from '../../runtime/runtime.js';
import { TIMEOUT_MS } from '../../work/executions.js';
import type { TestClock } from './clock.js';
import type { Run, Runs } from './runs.js';

// However short its `timeoutMs`, a handler gets this much real time, so that a slow machine fails no test.
const LEAST_REAL_MS = 250;
// The real time that a lingering flow gets for work outside its steps.
const LINGER_MS = 1000;
// Waiting this long for a hung handler needs no explanation.
const QUIET_MS = 1000;
// Nothing announces a timeout or a late acknowledgement, so a busy handler is looked at this often.
const LOOK_MS = 5;
// More handlers than this, with the clock standing still, are taken for an endless loop.
const MOST_RUNS = 100_000;

const ignore = (): void => {};

/** Moves a test instance's clock, but only while none of its handlers is busy. */
export class Driver {
  readonly #runtime: Runtime;
  readonly #clock: TestClock;
  readonly #runs: Runs;
  /** How long, in real time, it waits while nothing happens. */
  readonly #patienceMs: number;
  #latest: Promise<void> = Promise.resolve();

  constructor(runtime: Runtime, clock: TestClock, runs: Runs, patienceMs: number) {
    this.#runtime = runtime;
    this.#clock = clock;
    this.#runs = runs;
    this.#patienceMs = patienceMs;
  }

  idle(): Promise<void> {
    this.#check('idle');
    return this.#inTurn(() => this.#settle('idle'));
  }

  advance(ms: number): Promise<void> {
    duration(ms, 'The time to advance by');
    this.#check('advance');
    return this.#inTurn(async () => {
      const { timeline } = this.#clock;
      const target = timeline.now + Math.ceil(ms);
      do await this.#settle('advance');
      while (timeline.step(target));
      timeline.now = target;
    });
  }

  /** Resolves once waiting longer for handlers to end is of no use. */
  exhausted(): Promise<void> {
    return this.#inTurn(() => this.#settle('idle')).catch(ignore);
  }

  /** For a call that may need the clock to move. A handler that makes it lets the clock move, and a test that forgets to is told. */
  waitFor<T>(what: string, wait: Promise<T>): Promise<T> {
    const { caller } = this.#runs;
    if (caller) return this.#runs.waiting(caller, wait);
    const since = this.#clock.now();
    const cancel = realClock.after(this.#patienceMs, () => {
      if (this.#clock.now() === since)
        this.#warn(
          `${what} is still waiting. A test instance's delays and timeouts pass only in advance(): call that before you await this.`,
        );
    });
    return wait.finally(cancel);
  }

  #check(method: string): void {
    this.#runtime.assertTaking();
    const { caller } = this.#runs;
    if (caller)
      throw new NoticesError('INVALID_ARGUMENT', `${caller.name} called ${method}(), which would wait for it. Call it from the test.`);
  }

  #inTurn(action: () => Promise<void>): Promise<void> {
    const done = this.#latest.then(action);
    this.#latest = done.catch(ignore);
    return done;
  }

  /** Resolves when nothing more happens unless the clock moves. */
  async #settle(method: 'idle' | 'advance'): Promise<void> {
    const [runs, startedBefore] = [this.#runs, this.#runs.started];
    let [changes, changedAt] = [runs.changes, realClock.monotonicMs()];
    while (this.#runtime.phase !== 'closed') {
      const wantsTurn = await this.#clock.giveTurn();
      if (runs.started - startedBefore > MOST_RUNS) throw endless(method);
      const now = realClock.monotonicMs();
      if (runs.changes !== changes) {
        [changes, changedAt] = [runs.changes, now];
        continue;
      }
      if (wantsTurn) continue;
      const busy = runs.busy().find((run) => !this.#waitsForClock(run, now, method));
      if (!busy && this.#runtime.sending.count === 0) return;
      if (now - changedAt > this.#patienceMs) throw stuck(method, busy?.name ?? "A send's middleware or schema", this.#patienceMs);
      await runs.changed.nextWithin(realClock, LOOK_MS);
    }
  }

  /** Nothing tells a handler that hangs from one that awaits I/O, but for how long it takes. */
  #waitsForClock(run: Run, now: number, method: string): boolean {
    const realMs = now - run.realStart;
    if (run.isLingering) return realMs > Math.min(LINGER_MS, this.#patienceMs);
    const timeoutMs = run.execution?.timeoutMs ?? Infinity;
    if (method !== 'advance' || timeoutMs === TIMEOUT_MS || timeoutMs === Infinity) return false;
    if (realMs < Math.min(Math.max(timeoutMs, LEAST_REAL_MS), this.#patienceMs)) return false;
    // A test that takes this long may soon be ended by its runner, which would not say why.
    if (realMs > QUIET_MS && timeoutMs > this.#patienceMs)
      this.#warn(`${run.name} has not ended in ${this.#patienceMs} ms, so advance() goes on to its timeout. sendTimeoutMs sets that wait.`);
    return (run.isHung = true);
  }

  #warn(text: string): void {
    this.#runtime.events.warnings.warn(Object.assign(new Error(text), { name: 'NoticesWarning' }));
  }
}

function stuck(method: string, who: string, ms: number): NoticesError {
  const advice = [
    'If it is only slow, raise sendTimeoutMs.',
    "If it awaits one of the test's fake timers or promises, end that first.",
    'If it is meant to hang, give its worker a timeoutMs and call advance().',
  ];
  return new NoticesError('TIMED_OUT', `${who} has not ended after ${ms} ms of real time, so ${method}() gave up. ${advice.join(' ')}`);
}

function endless(method: string): NoticesError {
  const advice = 'Look for one that sends or retries for ever with no delay.';
  return new NoticesError('TIMED_OUT', `${method}() gave up after ${MOST_RUNS} handlers ran with no time passing. ${advice}`);
}
