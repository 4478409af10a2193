import { NEVER, type Traits, type Clock } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import { LeaseManager } from './lease-manager.js';
import type { Lease } from './lease.js';
import { HAND_BACK, LONG_WAIT_MS } from './permits.js';
import { QueueFetcher, SHRINK_AFTER_MS } from './queue-fetcher.js';
import type { MakeQueueHooks } from './queue-hooks.js';
import { ReadAhead } from './read-ahead.js';
import type { RetryPolicy } from './retry-policy.js';
import type { WorkerSettings } from './worker-options.js';

// How long a busy worker waits on an empty queue before it counts as idle and forgets its read-ahead.
const BUSY_WAIT_MS = 100;
// Messages left unsettled by handlers that have returned, or whose dispositions the broker is slow to take.
const MOST_HELD_BYTES = 64 * 1024 * 1024;
// Each of these runs again after a crash, so a worker does not get further ahead of its acknowledgements.
const MOST_SETTLING = 4096;

/** Decides what a worker takes from its queues, and which message is next. Earlier queues come first. */
export class Prefetcher {
  readonly fetchers: readonly QueueFetcher[];
  readonly readAhead: ReadAhead;
  /** The most messages to hold, lowered while suspects of a crash run. See `RetryPolicy.maxHeld`. */
  maxHeld = Infinity;

  readonly #clock: Clock;
  readonly #settings: WorkerSettings;
  readonly #changed: () => void;
  #stopWatching: (() => void) | undefined;
  #cancelBatchWait: (() => void) | undefined;

  constructor(runtime: Runtime, settings: WorkerSettings, policy: RetryPolicy, makeHooks: MakeQueueHooks | undefined, changed: () => void) {
    this.#clock = runtime.clock;
    const { queues, leaseMs, exclusive, amqp, concurrency, undecoded, forwarding } = settings;
    this.#settings = settings;
    this.#changed = changed;
    this.readAhead = new ReadAhead(concurrency);
    const managerFor = (queue: string): LeaseManager =>
      new LeaseManager(runtime, queue, { leaseMs, exclusive, amqp, streaming: true, undecoded, forwarding, makeHooks }, policy, changed);
    this.fetchers = queues.map((queue) => new QueueFetcher(managerFor(queue), this.readAhead, settings, changed));
  }

  maxHeldWith({ policy, delivery }: Lease): number {
    return policy.maxHeld(delivery, this.#settings.concurrency * this.#settings.size);
  }

  /**
   * Lowers `maxHeld` for these suspects, and hands back what is over it. Resolves with a function that puts
   * them, and the neighbours that were kept, back at the front of their buffer.
   */
  async narrowTo(maxHeld: number, suspects: Lease[]): Promise<() => void> {
    const { buffer } = this.fetchers.find(({ manager }) => manager === suspects[0]!.manager)!;
    const kept = [...suspects];
    while (kept.length < maxHeld && buffer.length > 0 && this.maxHeldWith(buffer.at(0)!) >= maxHeld) kept.push(buffer.shift()!);
    this.maxHeld = maxHeld;
    await this.handBack(maxHeld);
    return () => kept.toReversed().forEach((lease) => buffer.unshift(lease));
  }

  /** The next message or batch to start, if there is one. */
  next(): Lease[] | undefined {
    const { size, waitMs } = this.#settings;
    for (const { buffer, empty, manager } of this.fetchers) {
      const { permits } = manager;
      const permitted = permits ? permits.available() : Infinity;
      if (permitted === 0 && (empty || !permits!.pending)) continue;
      let leases: Lease[] | undefined;
      const fillMs =
        waitMs > 0 && buffer.length > 0 && buffer.length < size ? buffer.at(0)!.takenAt + waitMs - this.#clock.monotonicMs() : 0;
      const cannotFill = this.maxHeld < Infinity || (permits?.atLimit && buffer.length >= permitted);
      if (fillMs > 0 && !cannotFill) {
        this.#wakeIn(fillMs);
      } else {
        while ((leases?.length ?? 0) < Math.min(size, permitted) && buffer.length > 0) {
          const maxHeld = size === 1 ? 1 : this.maxHeldWith(buffer.at(0)!);
          if (leases && maxHeld !== this.maxHeldWith(leases[0]!)) break;
          const lease = buffer.shift()!;
          if (lease.state !== 'held' || lease.expire()) continue;
          if (size === 1) return [lease];
          if ((leases ??= []).push(lease) >= maxHeld) break;
        }
      }
      if (leases) return leases;
      // A limited queue with nothing in hand is waiting for its limit, and later ones are served meanwhile.
      if (!empty && (!permits || permits.pending || permitted > 0)) break;
    }
    return undefined;
  }

  /** Opens the takes that `freeSlots` and the read-ahead call for. `unsettled` counts messages whose handlers have returned. */
  refill(freeSlots: number, unsettled: number, traits: Traits): void {
    const { fetchers } = this;
    for (let index = this.#refillInOrder(freeSlots, unsettled, traits) + 1; index < fetchers.length; index++)
      fetchers[index]!.manager.permits?.wantNothing();
  }

  /** Returns the index of the last queue that it came to. */
  #refillInOrder(freeSlots: number, unsettled: number, traits: Traits): number {
    const { size, concurrency, exclusive } = this.#settings;
    const { fetchers, readAhead, maxHeld } = this;
    if (readAhead.limit > 0 && fetchers.every((fetcher) => fetcher.empty)) readAhead.reset();
    const { takeAheadMs = 0 } = traits;
    const free = freeSlots * size;
    const ahead = maxHeld < Infinity ? 0 : Math.ceil(readAhead.limit / size) * size;
    const limited = maxHeld < Infinity;
    const capacity = limited ? maxHeld + unsettled : concurrency * size + ahead + (unsettled && 2 ** Math.ceil(Math.log2(unsettled)));
    let room = limited ? Math.min(free, maxHeld - (concurrency - freeSlots) * size) : free + ahead;

    for (let index = 0; index < fetchers.length; index++) {
      const fetcher = fetchers[index]!;
      const { buffer, manager, takes } = fetcher;
      const { permits } = manager;
      const permitted =
        permits?.plan({
          free,
          ahead,
          size,
          exclusive,
          takeAheadMs,
          buffered: buffer.length,
          empty: fetcher.empty,
          stalled: fetcher.stalled,
          leases: manager.leases,
        }) ?? Infinity;
      if (permitted === HAND_BACK) {
        fetcher.withdraw();
        continue;
      }
      // What lost one lease, such as a broken connection, has probably lost those read ahead, which would then run twice.
      if (manager.lostLease && buffer.length > 0) void fetcher.handBack(Infinity, NEVER);
      manager.lostLease = false;
      room -= buffer.length;
      const wanted = Math.min(room, permitted - buffer.length);
      if (buffer.length > 0) this.#handBackWhenStale(takeAheadMs > 0);
      const holdsTooMuch =
        manager.settling > MOST_SETTLING + capacity || (manager.bytes > MOST_HELD_BYTES && manager.settling + unsettled > 0);
      if (fetcher.empty && takes.count === 0 && (room <= 0 || holdsTooMuch)) fetcher.empty = false;
      if (fetcher.busy || holdsTooMuch) return index;
      if (permits && wanted <= 0 && (fetcher.empty || !permits.pending)) continue;
      // A broker that pushes must not send slow handlers more than their limit lets them start: other workers may have the room.
      let pushed = permits && ahead === 0 ? Math.min(capacity, manager.leases.length - manager.settling + wanted) : capacity;
      if (!permits && !limited) pushed = fetcher.steadyCapacity(capacity);
      // Only another take can lower the capacity.
      const longestWaitMs = pushed > capacity ? SHRINK_AFTER_MS : Infinity;
      if (fetcher.empty) {
        if (takes.count === 0) void fetcher.take(Math.min(wanted, Math.max(free, 1), traits.batchSize), longestWaitMs, pushed, traits);
        continue;
      }
      // Only an empty answer lets a later queue be served, or clears an error.
      const mustAnswerNow = fetcher !== fetchers.at(-1) || fetcher.error || permits;
      const waitMs = mustAnswerNow ? 0 : ahead > 0 ? BUSY_WAIT_MS : longestWaitMs;
      const worthwhile = Math.min(traits.batchSize, Math.max(1, traits.metered ? ahead : ahead / 2));
      // Until handlers have shown that there is work about, one take is enough to find out.
      let overlap = manager.leases.length > 0 ? traits.overlap : 1;
      // On a backlog, the broker prepares one take while the other is being read.
      if (traits.pipelined && fetcher.full && ahead > 0 && !permits) overlap = Math.max(overlap, 2);
      for (let want = wanted - fetcher.requested; want > 0 && takes.count < overlap; want = wanted - fetcher.requested) {
        const nothingToStart = takes.count === 0 && buffer.length < Math.min(free, size);
        if (want < worthwhile && !nothingToStart) break;
        const max = Math.min(want, traits.batchSize);
        void fetcher.take(max > size && ahead > 0 ? max - (max % size) : max, waitMs, pushed, traits);
      }
      return index;
    }
    return fetchers.length;
  }

  /** Returns all that is unstarted, and lets a broker that pushes send no more than `capacity`. */
  async handBack(capacity: number, deadline = NEVER): Promise<void> {
    this.readAhead.reset();
    this.#stopWatching?.();
    this.#cancelBatchWait?.();
    this.#stopWatching = this.#cancelBatchWait = undefined;
    for (const { manager } of this.fetchers) manager.permits?.wantNothing();
    await Promise.all(this.fetchers.map((fetcher) => fetcher.handBack(capacity, deadline)));
  }

  #wakeIn(ms: number): void {
    this.#cancelBatchWait ??= this.#clock.after(ms, () => {
      this.#cancelBatchWait = undefined;
      this.#changed();
    });
  }

  /** What waits unstarted for long is better off with another worker. */
  #handBackWhenStale(waitsForRate: boolean): void {
    const { concurrency, size, waitMs } = this.#settings;
    const inspect = (): void => {
      this.#stopWatching = undefined;
      const since = this.#clock.monotonicMs() - this.readAhead.maxWaitMs - waitMs;
      for (const fetcher of this.fetchers) {
        if (fetcher.buffer.length === 0 || fetcher.busy) continue;
        const graceMs = waitsForRate && fetcher.manager.permits?.available() === 0 ? LONG_WAIT_MS : 0;
        if (fetcher.buffer.at(0)!.takenAt > since - graceMs) {
          this.#handBackWhenStale(waitsForRate);
        } else {
          this.readAhead.reset();
          void fetcher.handBack(concurrency * size, NEVER);
        }
      }
    };
    this.#stopWatching ??= this.#clock.after(this.readAhead.maxWaitMs / 2, inspect, false);
  }
}
