import type { Message } from '../api/messages.js';
import type { StopOptions, WorkBatchOptions } from '../api/options.js';
import type { WorkerHealth } from '../api/running.js';
import { Condition } from '../async/time.js';
import { callable, isThenable, NEVER, NoticesError } from '../pipe/index.js';
import { Deadline } from '../runtime/deadline.js';
import type { Runtime } from '../runtime/runtime.js';
import { ExecutionTracker, type Execution } from './executions.js';
import type { LeaseManager } from './lease-manager.js';
import type { Lease } from './lease.js';
import { LeasedMessage } from './message.js';
import { Pacing } from './pacing.js';
import { Prefetcher } from './prefetcher.js';
import type { MakeQueueHooks } from './queue-hooks.js';
import { RetryPolicy, toError } from './retry-policy.js';
import { assertSupported, workerSettings, type WorkerSettings } from './worker-options.js';

export type Handle = (this: unknown, input: never) => unknown;

/** A worker: runs handlers on what its prefetcher brings, up to its concurrency, and gives each message its disposition. */
export class WorkerRunner {
  /** Notified when a handler, a take or a disposition ends, and when the worker resumes or begins to stop. */
  readonly changed = new Condition();
  readonly #runtime: Runtime;
  readonly #settings: WorkerSettings;
  readonly #prefetcher: Prefetcher;
  readonly #pacing: Pacing;
  readonly #executions: ExecutionTracker;
  readonly #invoke: (input: Message | Message[]) => unknown;
  readonly #deadline: Deadline;
  #state: WorkerHealth['state'] = 'running';
  #stopped: Promise<void> | undefined;
  /** While above zero, the worker starts and takes nothing. */
  #holds = 1;
  #active = 0;
  #handled = 0;
  #failed = 0;
  #progressAt = 0;
  /** The running messages that keep the prefetcher's `maxHeld` low. */
  #suspects: Lease[] = [];
  #yielding = false;
  #scheduled = false;

  constructor(
    runtime: Runtime,
    makeHooks: MakeQueueHooks | undefined,
    name: string | readonly string[],
    handler: Handle,
    options: WorkBatchOptions | undefined,
    batched: boolean,
    target?: object,
  ) {
    const { broker, sequencer, middleware } = runtime;
    this.#settings = workerSettings(name, options, batched);
    callable(handler, 'handler');
    if (broker.traits) assertSupported(this.#settings, broker.traits);
    this.#runtime = runtime;
    this.#deadline = new Deadline(runtime.clock, () => (this.holdsMessages ? this.#runtime.broker.handBackMs : undefined));
    this.#prefetcher = new Prefetcher(runtime, this.#settings, new RetryPolicy(runtime.clock, options ?? {}), makeHooks, this.#schedule);
    this.#pacing = new Pacing(runtime.clock, this.#settings, this.#prefetcher);
    this.#executions = new ExecutionTracker(runtime.clock, (execution) => this.#leave(execution, 'failed'));
    if (!batched) this.#executions.suspended = (execution): void => void this.#leave(execution, undefined);

    const bare = (input: Message | Message[]): unknown => handler.call(target, input as never);
    const wrapped = middleware.around(batched ? 'handleBatch' : 'handle', (input) => LeasedMessage.handleInMiddleware(input, bare));
    this.#invoke = (input): unknown => (wrapped() ?? bare)(input as never);
    // Earlier calls come first: a flush, for example, must not find its messages taken.
    const earlierCalls = this.#settings.queues.flatMap((queue) => sequencer.queueLatch(queue)?.opened ?? []);
    void Promise.all([broker.loaded, ...earlierCalls]).then(this.#unhold);
  }

  get holdsMessages(): boolean {
    return this.#prefetcher.fetchers.some(({ manager }) => manager.leases.length > 0);
  }

  health(): WorkerHealth {
    return {
      queues: [...this.#settings.queues],
      state: this.#state,
      active: this.#active,
      handled: this.#handled,
      failed: this.#failed,
      lastProgressAt: this.#progressAt ? new Date(this.#progressAt) : undefined,
      error: this.#prefetcher.fetchers.map(({ error, manager }) => error ?? manager.permits?.error).find(Boolean),
    };
  }

  leasesOf(queue: string): readonly Lease[] {
    return this.#prefetcher.fetchers.find(({ manager }) => manager.queue === queue)?.manager.leases ?? [];
  }

  pause(): void {
    if (this.#state !== 'running') return;
    this.#state = 'paused';
    void this.#prefetcher.handBack(0);
  }

  resume(): void {
    if (this.#state !== 'paused') return;
    this.#state = 'running';
    this.#schedule();
  }

  /** Lets go of what was read ahead from a queue that has been emptied, or from all, and of what is still on its way. */
  discard(queue?: string): void {
    for (const fetcher of this.#prefetcher.fetchers) {
      if (queue !== undefined && fetcher.manager.queue !== queue) continue;
      this.#holds++;
      void fetcher.handBack(Infinity, NEVER).then(this.#unhold);
    }
  }

  /** Ends the open takes, and opens none until `action` has ended. It is told whether they brought anything, which has gone back. */
  async withoutTaking(action: (handedBack: boolean) => Promise<void>): Promise<void> {
    const returned = (): number => this.#prefetcher.fetchers.reduce((sum, { manager }) => sum + manager.returned, 0);
    const before = returned();
    this.#holds++;
    await this.#prefetcher.handBack(0);
    await action(returned() > before).finally(this.#unhold);
  }

  stop(options: StopOptions | undefined): Promise<void> {
    this.#deadline.set(options, 'stop');
    return (this.#stopped ??= this.#shutDown());
  }

  async #shutDown(): Promise<void> {
    const { soft, hard } = this.#deadline;
    this.#state = 'stopping';
    this.changed.notify();
    const handedBack = this.#prefetcher.handBack(0, hard);
    const busy = (): boolean =>
      this.#active > 0 ||
      this.#executions.all.some((execution) => execution.leases.some((lease) => lease.state === 'overdue' || lease.state === 'stopping'));
    while (busy() && !soft.aborted) await this.changed.next(soft);
    const reason = new NoticesError('CLOSED', 'The worker stopped before this message was finished, so it was handed back.');
    for (const execution of this.#executions.all.toSorted((a, b) => b.startedAt - a.startedAt)) {
      for (const lease of execution.leases.toReversed()) {
        lease.release();
        lease.abort(reason);
      }
      this.#leave(execution, undefined);
    }
    await handedBack;
    await Promise.all(this.#prefetcher.fetchers.map((fetcher) => fetcher.manager.close(hard)));
    this.#executions.stopIdleTimer();
    this.#deadline.clear();
  }

  readonly #schedule = (): void => {
    if (this.#scheduled) return;
    this.#scheduled = true;
    void this.#runtime.broker.loaded.then(this.#advance);
  };

  readonly #unhold = (): void => {
    this.#holds--;
    this.#schedule();
  };

  readonly #advance = (): void => {
    this.#scheduled = false;
    this.#startHandlers(this.#runtime.clock.now());
    this.changed.notify();
    if (!this.holdsMessages) this.#executions.stopIdleTimer();
    if (this.#state === 'paused' && this.#settings.exclusive)
      for (const fetcher of this.#prefetcher.fetchers) fetcher.closeConsumerIfIdle();
    this.#refill();
  };

  #refill(): void {
    const { traits } = this.#runtime.broker;
    if (this.#state !== 'running' || this.#holds > 0 || !traits) return;
    const lingering = (this.#executions.all.length - this.#active) * this.#settings.size;
    this.#prefetcher.refill(this.#settings.concurrency - this.#active, lingering, traits);
  }

  #startHandlers(startedAt: number): void {
    let now = startedAt;
    while (this.#active < this.#settings.concurrency && this.#state === 'running' && this.#holds === 0 && !this.#yielding) {
      const wasIdle = this.#active === 0 && now - this.#progressAt > 1;
      const pause = this.#pacing.pause(now, wasIdle, this.#runtime.broker.local !== undefined);
      if (pause) return pause === 'dispositions' ? undefined : this.#yieldToLoop(pause);
      const leases = this.#prefetcher.next();
      if (!leases) return;
      const maxHeld = this.#prefetcher.maxHeldWith(leases[0]!);
      if (maxHeld === 1 || maxHeld < this.#prefetcher.maxHeld) return void this.#isolate(leases, maxHeld);
      if (this.#prefetcher.maxHeld < Infinity) this.#trackSuspects(leases, maxHeld);
      now = this.#start(leases, now) ?? now;
      if (this.#pacing.started()) this.#refill();
    }
  }

  #yieldToLoop(pause: Promise<void>): void {
    this.#yielding = true;
    this.#schedule();
    void pause.then(() => {
      this.#yielding = false;
      this.#advance();
    });
  }

  /** Returns the time, if the handler ended at once. */
  #start(leases: Lease[], now: number): number | undefined {
    const execution = this.#executions.start(leases, now, this.#settings.timeoutMs);
    execution.inHandler = true;
    this.#active++;
    this.#runtime.handlers.count++;
    const { hooks, permits } = leases[0]!.manager as LeaseManager;
    if (permits) leases[0]!.releaseSlot = permits.use(leases.length);
    let preparing: Promise<unknown>[] | undefined;
    for (const lease of leases) {
      const prepared = hooks?.beforeStart(lease);
      if (prepared) (preparing ??= []).push(prepared);
    }
    if (!preparing) return this.#callHandler(execution, leases);
    return void (preparing.length === 1 ? preparing[0]! : Promise.all(preparing)).then(() => this.#callPrepared(execution, leases));
  }

  #callPrepared(execution: Execution, leases: Lease[]): void {
    const held = leases.filter((lease) => lease.state === 'held');
    const endedAt = held.length > 0 ? this.#callHandler(execution, held) : this.#leave(execution, undefined);
    if (endedAt !== undefined) this.#startHandlers(endedAt);
  }

  /** Returns the time, if the handler ended at once. */
  #callHandler(execution: Execution, leases: Lease[]): number | undefined {
    try {
      const { features, message } = leases[0]!;
      const { batched } = this.#settings;
      const invoke = features && !batched ? (): unknown => features.run(() => this.#invoke(message)) : this.#invoke;
      const result = execution.sends.run(invoke, batched ? leases.map((lease) => lease.message) : message);
      if (!isThenable(result)) {
        if (!this.#settings.autoAck) execution.continuesAsync();
        return this.#returned(execution, result);
      }
      execution.continuesAsync();
      result.then(
        (value) => this.#startHandlers(this.#returned(execution, value)),
        (thrown: unknown) => this.#startHandlers(this.#threw(execution, thrown)),
      );
      return undefined;
    } catch (thrown) {
      return this.#threw(execution, thrown);
    }
  }

  #returned(execution: Execution, result: unknown): number {
    if (result !== undefined && !this.#settings.batched) execution.leases[0]!.result = result;
    if (!execution.inHandler) this.#endedLate(execution);
    else if (this.#settings.autoAck) for (const lease of execution.leases) lease.ack();
    else for (const lease of execution.leases) lease.endTransaction();
    return this.#leave(execution, 'handled');
  }

  #threw(execution: Execution, thrown: unknown): number {
    const error = toError(thrown);
    // With its dispositions already given, nothing else would show this error.
    if (execution.inHandler && execution.leases.every((lease) => lease.state !== 'held' && !lease.revoked))
      this.#runtime.events.report(error, execution.leases[0]);
    if (!execution.inHandler) this.#endedLate(execution);
    for (const lease of execution.leases) lease.failAttempt(error);
    return this.#leave(execution, 'failed');
  }

  /** For a handler that had timed out or been suspended. Middleware ends at a suspension, so inside it `LeasedMessage` tells of the real end. */
  #endedLate({ leases, endMiddleware }: Execution): void {
    for (const lease of leases) lease.endOverdue();
    if (!endMiddleware) leases[0]!.features?.handlerEnded();
  }

  /** Frees the execution's slot, once: a handler that timed out may still end later. */
  #leave(execution: Execution, outcome: 'handled' | 'failed' | undefined): number {
    const now = this.#runtime.clock.now();
    if (!execution.inHandler) return now;
    execution.leaveHandler();
    this.#active--;
    this.#runtime.handlers.end();
    if (outcome === 'handled') this.#handled += execution.leases.length;
    else if (outcome) this.#failed += execution.leases.length;
    this.#progressAt = now;
    this.#prefetcher.readAhead.handled(execution.leases.length, Math.max(0, now - execution.startedAt));
    this.changed.notify();
    this.#schedule();
    return now;
  }

  /** Makes room for messages that were held in crashes, so that a further crash is counted against `maxHeld` messages at most. */
  async #isolate(leases: Lease[], maxHeld: number): Promise<void> {
    this.#holds++;
    const putBack = await this.#prefetcher.narrowTo(maxHeld, leases);
    await this.#quiet();
    if (
      this.#state === 'running' &&
      maxHeld === 1 &&
      leases[0]!.state === 'held' &&
      (leases[0]!.manager as LeaseManager).permits?.available() !== 0
    ) {
      this.#start(leases, this.#runtime.clock.now());
      await this.#quiet();
    } else {
      putBack();
      if (this.#state !== 'running') void this.#prefetcher.handBack(0);
    }
    this.#unhold();
  }

  /** Raises `maxHeld` again once the suspects that lowered it are done, or have had a lease's time. */
  #trackSuspects(starting: Lease[], maxHeld: number): void {
    const since = this.#runtime.clock.monotonicMs() - this.#settings.leaseMs;
    this.#suspects = this.#suspects.filter((lease) => lease.state === 'held' && lease.takenAt > since);
    if (this.#suspects.length === 0) this.#prefetcher.maxHeld = maxHeld;
    if (maxHeld === this.#prefetcher.maxHeld && maxHeld < Infinity) this.#suspects.push(...starting);
  }

  /** Resolves when no handler runs and the broker has every disposition. A stuck handler is waited for one lease at most. */
  async #quiet(): Promise<void> {
    const until = this.#runtime.clock.monotonicMs() + this.#settings.leaseMs;
    while (this.#active > 0 && this.#state !== 'stopping' && this.#runtime.clock.monotonicMs() < until)
      await this.changed.nextWithin(this.#runtime.clock, until - this.#runtime.clock.monotonicMs());
    for (const { manager } of this.#prefetcher.fetchers) await manager.flushed();
  }
}
