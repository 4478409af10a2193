import { WaitGroup } from '../async/wait-group.js';
import { NEVER, onAbort, type NoticesError } from '../pipe/index.js';
import type { Latch } from '../runtime/latch.js';
import type { Runtime } from '../runtime/runtime.js';
import { ExecutionTracker } from './executions.js';
import { LeaseManager, releaseAll } from './lease-manager.js';
import type { Lease } from './lease.js';
import type { MakeQueueHooks } from './queue-hooks.js';
import { RetryPolicy } from './retry-policy.js';

// Opening a consumer can cost round trips, so one that is polled stays open in between.
const IDLE_MS = 10_000;

export interface PullOptions {
  count: number;
  waitMs: number;
  timeoutMs: number;
  attempts: number | undefined;
  signal: AbortSignal | undefined;
}

interface Request {
  readonly count: number;
  readonly timeoutMs: number;
  readonly policy: RetryPolicy;
  /** When it stops waiting, by `monotonicMs()`; 0 if it does not wait at all. */
  readonly until: number;
  readonly resolve: (leases: Lease[]) => void;
  readonly reject: (error: unknown) => void;
  answered: boolean;
  cleanUp?: () => void;
}

/** Serves `dequeue` calls on one queue in order. Calls made together share a take, and none takes more than was asked. */
export class PullConsumer {
  readonly #runtime: Runtime;
  readonly #manager: LeaseManager;
  readonly #executions: ExecutionTracker;
  readonly #retire: () => void;
  readonly #firstTakes = new WaitGroup();
  readonly #waits = new WaitGroup();
  readonly #waiting = new Set<Request>();
  /** Calls that can still be joined, as nothing else has happened to the queue since. */
  #group: { requests: Request[]; latch: Latch | undefined; sends: number; returned: number } | undefined;
  #interrupt = new AbortController();
  #used = false;
  #stopIdling: (() => void) | undefined;

  constructor(runtime: Runtime, queue: string, leaseMs: number, makeHooks: MakeQueueHooks | undefined, retire: () => void) {
    this.#runtime = runtime;
    this.#executions = new ExecutionTracker(runtime.clock);
    // A message takes on the policy of the call that gets it.
    const policy = new RetryPolicy(runtime.clock, { attempts: Infinity });
    this.#manager = new LeaseManager(
      runtime,
      queue,
      { leaseMs: Math.ceil(leaseMs), exclusive: false, streaming: false, makeHooks },
      policy,
      () => {},
    );
    this.#retire = retire;
    this.#retireWhenIdle();
  }

  get holdsMessages(): boolean {
    return this.#manager.leases.length > 0;
  }

  leasesOf(queue: string): readonly Lease[] {
    return this.#manager.queue === queue ? this.#manager.leases : [];
  }

  request({ count, waitMs, timeoutMs, attempts, signal }: PullOptions): Promise<Lease[]> {
    this.#used = true;
    return new Promise((resolve, reject) => {
      const policy = new RetryPolicy(this.#runtime.clock, { attempts, backoffMs: 0 });
      const request: Request = {
        count,
        timeoutMs,
        policy,
        until: waitMs && this.#runtime.clock.monotonicMs() + waitMs,
        resolve,
        reject,
        answered: false,
      };
      if (signal) this.#endEmptyWhen(request, (end) => onAbort(signal, end));
      this.#join(request);
    });
  }

  async close(soft: AbortSignal, hard: AbortSignal): Promise<void> {
    this.#stopIdling?.();
    for (const request of this.#waiting) this.#answer(request, []);
    if (this.#firstTakes.count > 0) {
      // A `dequeue` made just before `close` is still under way. Its caller gets the answer, and counts as a handler for one more
      // turn, so that it may still send and settle.
      const turn = this.#firstTakes.idle(soft).then(() => this.#runtime.clock.yield());
      this.#runtime.handlers.track(turn);
      await turn;
    }
    await this.#waits.idle(hard);
    await this.#manager.close(hard);
    this.#executions.stopIdleTimer();
  }

  #join(request: Request): void {
    const { sequencer, sends } = this.#runtime;
    const { queue, returned } = this.#manager;
    const group = this.#group;
    const unchanged = group && group.latch === sequencer.queueLatch(queue) && group.sends === sends.added && group.returned === returned;
    if (unchanged && group.requests[0]!.policy.attempts === request.policy.attempts) return void group.requests.push(request);
    const requests = [request];
    const calledAt = this.#runtime.clock.monotonicMs();
    const take = async (): Promise<void> => {
      // Waits a microtask, so that other calls from the same run of code can join this take.
      if (!this.#runtime.broker.local?.immediate) await this.#runtime.broker.loaded;
      if (this.#group?.requests === requests) this.#group = undefined;
      await this.#takeNow(requests, calledAt);
    };
    this.#firstTakes.track(sequencer.run({ queue, follows: this.#manager.takeMayFollow ? this.#manager : undefined }, take));
    const latch = sequencer.queueLatch(queue);
    this.#group = latch && { requests, latch, sends: sends.added, returned };
  }

  /** Takes what is there now. Those that get nothing and may wait go on to wait. */
  async #takeNow(requests: Request[], calledAt: number): Promise<void> {
    const { broker } = this.#runtime;
    const found: Lease[] = [];
    let over = false;
    try {
      for (let wanted = total(requests), more = true; more && found.length < wanted;) {
        const { permits } = this.#manager;
        // On an immediate pipe, the caller's next call would overtake a take that waited for the store. So it takes first, and
        // `#permitted` asks afterwards.
        const max =
          permits && !(broker.local?.immediate && permits.pending) ? await permits.acquire(wanted - found.length) : wanted - found.length;
        if (max === 0) break;
        let leases: Lease[] = [];
        more = await broker.request(
          async () => {
            const deliveries = await this.#manager.consumer.take(Math.min(max, broker.traits!.batchSize), 0, NEVER);
            const admitted = this.#manager.admit(deliveries, requests[0]!.policy);
            leases = Array.isArray(admitted) ? admitted : await admitted;
            // The request can time out while the take is on its way. Nobody then waits for what it brings.
            if (over) releaseAll(leases);
            return deliveries.length > 0;
          },
          { calledAt },
        );
        found.push(...(await this.#permitted(leases)));
      }
    } catch (error) {
      if (found.length === 0) for (const request of requests) this.#answer(request, error as NoticesError);
    }
    over = true;
    this.#manager.permits?.wantNothing();
    this.#handOut(requests, found);
    for (const request of requests) {
      if (request.answered) continue;
      if (request.until <= this.#runtime.clock.monotonicMs() || this.#runtime.phase !== 'open') {
        this.#answer(request, []);
      } else {
        this.#waiting.add(request);
        this.#endEmptyWhen(request, (end) => this.#runtime.clock.after(request.until - this.#runtime.clock.monotonicMs(), end));
      }
    }
    if (this.#waiting.size > 0 && this.#waits.count === 0) void this.#wait();
  }

  async #wait(): Promise<void> {
    const { broker } = this.#runtime;
    this.#waits.count++;
    for (let failures = 0; this.#waiting.size > 0;) {
      const { signal } = (this.#interrupt = new AbortController());
      const waiting = [...this.#waiting];
      const waitMs = waiting.reduce((latest, request) => Math.max(latest, request.until), 0) - this.#runtime.clock.monotonicMs();
      try {
        const { permits } = this.#manager;
        const max = permits ? await permits.acquire(total(waiting)) : total(waiting);
        permits?.wantNothing();
        if (max === 0) {
          await permits!.whenChanged(signal);
          continue;
        }
        const deliveries = await this.#manager.consumer.take(Math.min(max, broker.traits!.batchSize), Math.max(waitMs, 1), signal);
        this.#handOut(this.#waiting, await this.#permitted(await this.#manager.admit(deliveries)));
        this.#manager.permits?.wantNothing();
        failures = 0;
      } catch (thrown) {
        const refusal = (thrown as NoticesError).code === 'UNAVAILABLE' ? broker.refusal : (thrown as NoticesError);
        if (refusal) for (const request of this.#waiting) this.#answer(request, refusal);
        else await broker.pause(failures++, signal);
      }
    }
    this.#waits.end();
  }

  /** Those of the leases that may start now. The rest go back, or have been settled. */
  async #permitted(taken: Lease[]): Promise<Lease[]> {
    const { permits, hooks } = this.#manager;
    let count = taken.length;
    try {
      if (permits && permits.available() < count) count = await permits.acquire(count);
    } catch (error) {
      releaseAll(taken);
      throw error;
    }
    if (count < taken.length) releaseAll(taken.slice(count));
    const leases = taken.slice(0, count);
    for (const lease of leases) lease.releaseSlot = this.#manager.permits?.use(1);
    const preparing = leases.map((lease) => hooks?.beforeStart(lease)).filter((prepared) => prepared !== undefined);
    if (preparing.length > 0) await Promise.all(preparing);
    return leases.filter((lease) => lease.state === 'held');
  }

  #handOut(requests: Iterable<Request>, leases: Lease[]): void {
    const now = this.#runtime.clock.now();
    let given = 0;
    for (const request of requests) {
      if (given >= leases.length) return;
      if (request.answered) continue;
      const share: Lease[] = [];
      while (share.length < request.count && given < leases.length) {
        const lease = leases[given++]!;
        lease.policy = request.policy;
        if (lease.rejectIfPoisoned()) continue;
        this.#executions.start([lease], now, request.timeoutMs).continuesAsync();
        share.push(lease);
      }
      if (share.length > 0) this.#answer(request, share);
    }
    if (given < leases.length) releaseAll(leases.slice(given));
  }

  /** `watch` arranges for the request to end empty, and returns its undo. */
  #endEmptyWhen(request: Request, watch: (end: () => void) => () => void): void {
    const { cleanUp } = request;
    const undo = watch(() => this.#answer(request, []));
    request.cleanUp = (): void => {
      cleanUp?.();
      undo();
    };
  }

  #answer(request: Request, answer: Lease[] | NoticesError): void {
    if (request.answered) return;
    request.answered = true;
    request.cleanUp?.();
    if (this.#waiting.delete(request) && this.#waiting.size === 0) this.#interrupt.abort();
    if (Array.isArray(answer)) request.resolve(answer);
    else request.reject(answer);
  }

  #retireWhenIdle(): void {
    const inspect = (): void => {
      const busy = this.#used || this.#manager.leases.length + this.#firstTakes.count + this.#waits.count > 0;
      this.#used = false;
      if (busy) return this.#retireWhenIdle();
      this.#retire();
      void this.close(NEVER, NEVER);
    };
    this.#stopIdling = this.#runtime.clock.after(IDLE_MS, inspect, false);
  }
}

const total = (requests: readonly Request[]): number => requests.reduce((sum, request) => sum + (request.answered ? 0 : request.count), 0);
