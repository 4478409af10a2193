import type { Message } from '../api/messages.js';
import type { StopOptions, WorkBatchOptions } from '../api/options.js';
import type { WorkerHealth } from '../api/running.js';
import { Deadline } from '../calls/deadline.js';
import type { Context } from '../context.js';
import { Bell, callable, isThenable, monotonicMs, NEVER, NoticesError, Pacer } from '../pipe/index.js';
import type { Lease } from './lease.js';
import { RetryPolicy, toError } from './retry.js';
import { Runs, type Run } from './runs.js';
import { assertSupported, workerSettings, type WorkerSettings } from './settings.js';
import { Supply } from './supply.js';

export type Handle = (this: unknown, input: never) => unknown;

/** A worker: runs handlers over its supply, up to its concurrency, and gives each message its verdict. */
export class Pool {
  readonly #context: Context;
  readonly #settings: WorkerSettings;
  readonly #policy: RetryPolicy;
  readonly #supply: Supply;
  readonly #runs: Runs;
  readonly #invoke: (input: Message | Message[]) => unknown;
  readonly #deadline = new Deadline();
  /** Rings when a handler ends, for those who wait for the pool to empty. */
  readonly #ended = new Bell();
  /** Handlers that never wait on I/O would starve it, and with it lease renewal. */
  readonly #pacer = new Pacer();
  #state: WorkerHealth['state'] = 'running';
  #stopped: Promise<void> | undefined;
  /** Reasons to start and take nothing just now. */
  #holds = 1;
  #active = 0;
  #handled = 0;
  #failed = 0;
  #progressAt = 0;
  #breathing = false;
  #scheduled = false;

  constructor(
    context: Context,
    name: string | readonly string[],
    handler: Handle,
    options: WorkBatchOptions | undefined,
    batched: boolean,
    target?: object,
  ) {
    const { link, order, middleware } = context;
    this.#settings = workerSettings(name, options, batched);
    callable(handler, 'handler');
    if (link.traits) assertSupported(this.#settings, link.traits);
    this.#context = context;
    this.#policy = new RetryPolicy(options ?? {});
    this.#supply = new Supply(context, this.#settings, this.#policy, this.#schedule);
    this.#runs = new Runs(this.#settings.timeoutMs, (run) => this.#leave(run, 'failed'));

    const bare = (input: Message | Message[]): unknown => handler.call(target, input as never);
    const wrapped = middleware.around(batched ? 'handleBatch' : 'handle', bare);
    this.#invoke = (input): unknown => (wrapped() ?? bare)(input as never);
    // An earlier flush, for one, must not find its messages taken.
    void Promise.all([link.loaded, ...this.#settings.queues.map((queue) => order.gate(queue)?.opened ?? link.loaded)]).then(this.#unhold);
  }

  health(): WorkerHealth {
    return {
      queues: [...this.#settings.queues],
      state: this.#state,
      active: this.#active,
      handled: this.#handled,
      failed: this.#failed,
      lastProgressAt: this.#progressAt ? new Date(this.#progressAt) : undefined,
      error: this.#supply.sources.find((source) => source.error)?.error,
    };
  }

  pause(): void {
    if (this.#state !== 'running') return;
    this.#state = 'paused';
    void this.#supply.handBack(0);
  }

  resume(): void {
    if (this.#state !== 'paused') return;
    this.#state = 'running';
    this.#schedule();
  }

  /** Lets go of what was read ahead from a queue that has been emptied, or from all, and of what is still on its way. */
  discard(queue?: string): void {
    for (const source of this.#supply.sources) {
      if (queue !== undefined && source.holder.queue !== queue) continue;
      this.#holds++;
      void source.handBack(Infinity, NEVER).then(this.#unhold);
    }
  }

  stop(options: StopOptions | undefined): Promise<void> {
    this.#deadline.set(options, 'stop');
    return (this.#stopped ??= this.#shutDown());
  }

  async #shutDown(): Promise<void> {
    const { soft, hard } = this.#deadline;
    this.#state = 'stopping';
    this.#ended.ring();
    const handedBack = this.#supply.handBack(0, hard);
    const busy = (): boolean => this.#active > 0 || this.#runs.all.some((run) => run.leases.some((lease) => lease.holdsKey));
    while (busy() && !soft.aborted) await this.#ended.wait(Infinity, soft);
    const reason = new NoticesError('CLOSED', 'The worker stopped before this message was finished, so it was handed back.');
    for (const run of this.#runs.all.toSorted((a, b) => b.startedAt - a.startedAt)) {
      for (const lease of run.leases.toReversed()) {
        lease.release();
        lease.abort(reason);
      }
      this.#leave(run, undefined);
    }
    await handedBack;
    await Promise.all(this.#supply.sources.map((source) => source.holder.close(hard)));
    this.#runs.rest();
    this.#deadline.clear();
  }

  readonly #schedule = (): void => {
    if (this.#scheduled) return;
    this.#scheduled = true;
    void this.#context.link.loaded.then(this.#pump);
  };

  readonly #unhold = (): void => {
    this.#holds--;
    this.#schedule();
  };

  readonly #pump = (): void => {
    this.#scheduled = false;
    const { traits } = this.#context.link;
    const { concurrency } = this.#settings;
    this.#fill(Date.now());
    if (this.#state === 'stopping') this.#ended.ring();
    if (this.#supply.sources.every((source) => source.holder.leases.length === 0)) this.#runs.rest();
    if (this.#state === 'paused' && this.#settings.exclusive) for (const source of this.#supply.sources) source.standDown();
    if (this.#state !== 'running' || this.#holds > 0 || !traits) return;
    const lingering = (this.#runs.all.length - this.#active) * this.#settings.size;
    this.#supply.refill(concurrency - this.#active, lingering, traits);
  };

  #fill(startedAt: number): void {
    let now = startedAt;
    while (this.#active < this.#settings.concurrency && this.#state === 'running' && this.#holds === 0 && !this.#breathing) {
      if (this.#active === 0 && now - this.#progressAt > 1) this.#pacer.reset();
      const pause = this.#pacer.step(now);
      if (pause) return this.#breathe(pause);
      const leases = this.#supply.next(this.#policy);
      if (!leases) return;
      if (this.#policy.isSuspect(leases[0]!.delivery)) return void this.#isolate(leases);
      this.#supply.wary = false;
      now = this.#start(leases, now) ?? now;
    }
  }

  #breathe(pause: Promise<void>): void {
    this.#breathing = true;
    this.#schedule();
    void pause.then(() => {
      this.#breathing = false;
      this.#pump();
    });
  }

  /** Returns the time, if the handler ended at once. */
  #start(leases: Lease[], now: number): number | undefined {
    const run = this.#runs.start(leases, now);
    run.inHandler = true;
    this.#active++;
    this.#context.handlers.count++;
    try {
      const result = run.sends.run(this.#invoke, this.#settings.batched ? leases.map((lease) => lease.message) : leases[0]!.message);
      if (!isThenable(result)) {
        if (!this.#settings.autoAck) run.goesOn();
        return this.#returned(run);
      }
      run.goesOn();
      result.then(
        () => this.#fill(this.#returned(run)),
        (thrown: unknown) => this.#fill(this.#threw(run, thrown)),
      );
      return undefined;
    } catch (thrown) {
      return this.#threw(run, thrown);
    }
  }

  #returned(run: Run): number {
    if (!run.inHandler) for (const lease of run.leases) lease.freeKey();
    else if (this.#settings.autoAck) for (const lease of run.leases) lease.ack();
    return this.#leave(run, 'handled');
  }

  #threw(run: Run, thrown: unknown): number {
    const error = toError(thrown);
    // With its verdicts already given, nothing else would show this error.
    if (run.inHandler && run.leases.every((lease) => lease.state !== 'held' && lease.state !== 'lost')) this.#context.events.report(error);
    for (const lease of run.leases) {
      lease.freeKey();
      lease.failAttempt(error);
    }
    return this.#leave(run, 'failed');
  }

  /** Frees the run's slot, once: a handler that timed out may still end later. */
  #leave(run: Run, outcome: 'handled' | 'failed' | undefined): number {
    const now = Date.now();
    if (!run.inHandler) return now;
    run.leaveHandler();
    this.#active--;
    this.#context.handlers.end();
    if (outcome === 'handled') this.#handled += run.leases.length;
    else if (outcome) this.#failed += run.leases.length;
    this.#progressAt = now;
    this.#supply.readAhead.handled(run.leases.length, Math.max(0, now - run.startedAt));
    if (this.#ended.waiting > 0) this.#ended.ring();
    this.#schedule();
    return now;
  }

  /** Runs a message that has crashed workers with nothing else held, so that a further crash blames it alone. */
  async #isolate(leases: Lease[]): Promise<void> {
    const alone = async (): Promise<void> => {
      // A stuck handler must not stop the whole worker.
      const until = monotonicMs() + this.#settings.leaseMs;
      while (this.#active > 0 && this.#state !== 'stopping' && monotonicMs() < until) await this.#ended.wait(until - monotonicMs());
      for (const { holder } of this.#supply.sources) await holder.flushed();
    };
    this.#holds++;
    this.#supply.wary = true;
    await this.#supply.handBack(1);
    await alone();
    if (this.#state === 'running' && leases[0]!.state === 'held') {
      this.#start(leases, Date.now());
      await alone();
    } else {
      leases[0]!.release();
    }
    this.#unhold();
  }
}
