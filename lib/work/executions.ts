import { IndexedSet } from '../async/indexed-set.js';
import { NoticesError, type Clock } from '../pipe/index.js';
import { HandlerSends } from '../send/handler-sends.js';
import type { Lease } from './lease.js';

export const TIMEOUT_MS = 15 * 60_000;

/** One timer for the executions that started in the same millisecond with the same timeout. Timers, unlike the time of day, never jump. */
interface Timeout {
  readonly startedAt: number;
  readonly ms: number;
  /** Those of them that have not ended. */
  readonly executions: Set<Execution>;
  readonly cancel: () => void;
}

/** One run of user code on a message or batch. It lasts until the handler has ended and every message has a disposition. */
export class Execution {
  setIndex = -1;
  inHandler = false;
  endMiddleware: (() => void) | undefined;
  afterHandler: (() => void) | undefined;
  timeout: Timeout | undefined;
  /** The timers of `extend` calls that have time left. */
  extensions: Set<() => void> | undefined;
  readonly leases: readonly Lease[];
  readonly startedAt: number;
  readonly timeoutMs: number;
  readonly sends: HandlerSends;
  readonly #executions: ExecutionTracker;
  #unsettled: number;

  constructor(executions: ExecutionTracker, leases: readonly Lease[], now: number, timeoutMs: number) {
    this.#executions = executions;
    this.leases = leases;
    this.startedAt = now;
    this.timeoutMs = timeoutMs;
    this.sends = new HandlerSends(leases[0]!.manager.runtime);
    this.#unsettled = leases.length;
    for (const lease of leases) lease.execution = this;
  }

  /** Call it when user code keeps the message after the handler first returns. It starts the timeout. */
  continuesAsync(): void {
    if (this.setIndex >= 0) this.#executions.time(this);
  }

  extend(ms: number): void {
    this.#executions.extend(this, ms);
  }

  get hasHandler(): boolean {
    return this.#executions.suspended !== undefined;
  }

  get isDequeued(): boolean {
    return this.#executions.servesDequeue;
  }

  get canSuspend(): boolean {
    return this.inHandler && this.hasHandler;
  }

  suspend(): void {
    this.#executions.suspended!(this);
    this.endMiddleware?.();
  }

  settled(): void {
    if (--this.#unsettled === 0 && !this.inHandler) this.#executions.end(this);
  }

  leaveHandler(): void {
    this.inHandler = false;
    this.afterHandler?.();
    if (this.#unsettled === 0) this.#executions.end(this);
  }
}

/** The executions of one worker or one queue's `dequeue`, and their timeouts. */
export class ExecutionTracker {
  /** Set by an owner whose handlers may `sleep` and `gather`. */
  suspended: ((execution: Execution) => void) | undefined;
  readonly #clock: Clock;
  readonly #running = new IndexedSet<Execution>();
  readonly #timedOut: ((execution: Execution) => void) | undefined;
  #latest: Timeout | undefined;

  /** Without `timedOut` no handler is waiting on the timers, so they do not keep the process alive. */
  constructor(clock: Clock, timedOut?: (execution: Execution) => void) {
    this.#clock = clock;
    this.#timedOut = timedOut;
  }

  get servesDequeue(): boolean {
    return !this.#timedOut;
  }

  get all(): readonly Execution[] {
    return this.#running.members;
  }

  start(leases: readonly Lease[], now: number, timeoutMs: number): Execution {
    const execution = new Execution(this, leases, now, timeoutMs);
    this.#running.add(execution);
    return execution;
  }

  time(execution: Execution): void {
    if (this.#latest?.startedAt !== execution.startedAt || this.#latest.ms !== execution.timeoutMs) {
      this.stopIdleTimer();
      const timeout: Timeout = {
        startedAt: execution.startedAt,
        ms: execution.timeoutMs,
        executions: new Set(),
        cancel: this.#after(execution.timeoutMs, () => this.#fire(timeout)),
      };
      this.#latest = timeout;
    }
    this.#latest.executions.add(execution);
    execution.timeout = this.#latest;
  }

  extend(execution: Execution, ms: number): void {
    const cancel = this.#after(ms, () => {
      execution.extensions!.delete(cancel);
      this.#expire(execution);
    });
    (execution.extensions ??= new Set()).add(cancel);
  }

  end(execution: Execution): void {
    if (this.#running.delete(execution)) execution.leases[0]!.releaseSlot?.();
    execution.sends.end();
    if (execution.extensions) for (const cancel of execution.extensions) cancel();
    const { timeout } = execution;
    execution.timeout = undefined;
    if (timeout?.executions.delete(execution) && timeout.executions.size === 0 && timeout !== this.#latest) timeout.cancel();
  }

  /** Stops the latest timer if it has nothing to time. The owner calls it when idle: doing so after every execution would cost a timer each. */
  stopIdleTimer(): void {
    if (this.#latest?.executions.size === 0) this.#latest.cancel();
    this.#latest = undefined;
  }

  #after(ms: number, callback: () => void): () => void {
    return this.#clock.after(ms, callback, this.#timedOut !== undefined);
  }

  #fire(timeout: Timeout): void {
    if (timeout === this.#latest) this.#latest = undefined;
    for (const execution of timeout.executions) {
      execution.timeout = undefined;
      this.#expire(execution);
    }
  }

  #expire(execution: Execution): void {
    if (execution.setIndex < 0 || execution.timeout || execution.extensions?.size) return;
    const error = new NoticesError(
      'TIMED_OUT',
      `The message was not finished in time (timeoutMs is ${execution.timeoutMs}). Raise that, or call extend().`,
    );
    // What `dequeue` gave out is in use until its caller settles it.
    const inUse = execution.inHandler || this.servesDequeue;
    for (const lease of execution.leases) lease.timeOut(error, inUse);
    this.#timedOut?.(execution);
  }
}
