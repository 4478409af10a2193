import { NEVER, type Traits, type Clock } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import { LeaseManager } from './lease-manager.js';
import type { Lease } from './lease.js';
import { HAND_BACK, LONG_WAIT_MS, type Demand } from './permits.js';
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

/** What a worker can use just now, in messages. `free` and `ahead` are as in `Demand`. */
interface Budget extends Pick<Demand, 'free' | 'ahead'> {
  /** Their handlers have returned, and left them unsettled. */
  unsettled: number;
  /** The most to hold, started or not. */
  capacity: number;
  /** How many more to take, once the buffers of the queues so far are counted. */
  room: number;
}

const holdsTooMuch = ({ settling, bytes }: LeaseManager, { capacity, unsettled }: Budget): boolean =>
  settling > MOST_SETTLING + capacity || (bytes > MOST_HELD_BYTES && settling + unsettled > 0);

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
    const { fetchers, readAhead } = this;
    if (readAhead.limit > 0 && fetchers.every((fetcher) => fetcher.empty)) readAhead.reset();
    const budget = this.#budget(freeSlots, unsettled);
    let index = 0;
    while (index < fetchers.length) if (this.#refillQueue(fetchers[index++]!, budget, traits) === 'stop') break;
    while (index < fetchers.length) fetchers[index++]!.manager.permits?.wantNothing();
  }

  /** While suspects of a crash run, `maxHeld` is the bound and nothing is read ahead. */
  #budget(freeSlots: number, unsettled: number): Budget {
    const { size, concurrency } = this.#settings;
    const { maxHeld } = this;
    const [free, slots] = [freeSlots * size, concurrency * size];
    if (maxHeld < Infinity)
      return { free, ahead: 0, unsettled, capacity: maxHeld + unsettled, room: Math.min(free, maxHeld - (slots - free)) };
    const ahead = Math.ceil(this.readAhead.limit / size) * size;
    // Rounded up to a power of two, so that a broker that pushes is seldom resized.
    const capacity = slots + ahead + (unsettled && 2 ** Math.ceil(Math.log2(unsettled)));
    return { free, ahead, unsettled, capacity, room: free + ahead };
  }

  /** Later queues get a turn only while this one is empty, paused or at its limit. */
  #refillQueue(fetcher: QueueFetcher, budget: Budget, traits: Traits): 'next' | 'stop' {
    const { buffer, manager, takes } = fetcher;
    const permitted = this.#permitted(fetcher, budget, traits);
    if (permitted === HAND_BACK) {
      fetcher.withdraw();
      return 'next';
    }
    // What lost one lease, such as a broken connection, has probably lost those read ahead, which would then run twice.
    if (manager.lostLease && buffer.length > 0) void fetcher.handBack(Infinity, NEVER);
    manager.lostLease = false;
    budget.room -= buffer.length;
    const wanted = Math.min(budget.room, permitted - buffer.length);
    if (buffer.length > 0) this.#handBackWhenStale((traits.takeAheadMs ?? 0) > 0);
    const overfull = holdsTooMuch(manager, budget);
    // A message can arrive while no take is open. If the queue still counted as empty, later queues would pass it.
    if (fetcher.empty && takes.count === 0 && (budget.room <= 0 || overfull)) fetcher.empty = false;
    if (fetcher.busy || overfull) return 'stop';
    if (manager.permits && wanted <= 0 && (fetcher.empty || !manager.permits.pending)) return 'next';
    const pushed = this.#pushCapacity(fetcher, wanted, budget);
    // Only another take can lower the capacity, so one that leaves it too high must not wait for ever.
    const longestWaitMs = pushed > budget.capacity ? SHRINK_AFTER_MS : Infinity;
    if (fetcher.empty) {
      if (takes.count === 0) void fetcher.take(Math.min(wanted, Math.max(budget.free, 1), traits.batchSize), longestWaitMs, pushed, traits);
      return 'next';
    }
    // Only an empty answer lets a later queue be served, or clears an error.
    const mustAnswerNow = fetcher !== this.fetchers.at(-1) || fetcher.error || manager.permits;
    this.#openTakes(fetcher, wanted, mustAnswerNow ? 0 : budget.ahead > 0 ? BUSY_WAIT_MS : longestWaitMs, pushed, budget, traits);
    return 'stop';
  }

  /** How many unstarted messages the queue's pause and limits allow, or `HAND_BACK`. */
  #permitted(fetcher: QueueFetcher, { free, ahead }: Budget, { takeAheadMs = 0 }: Traits): number {
    const { permits, leases } = fetcher.manager;
    if (!permits) return Infinity;
    const { size, exclusive } = this.#settings;
    const { buffer, empty, stalled } = fetcher;
    return permits.plan({ free, ahead, size, exclusive, takeAheadMs, buffered: buffer.length, empty, stalled, leases });
  }

  /** How many messages a broker that pushes may have out to this worker. */
  #pushCapacity(fetcher: QueueFetcher, wanted: number, { ahead, capacity }: Budget): number {
    const { manager } = fetcher;
    if (!manager.permits) return this.maxHeld < Infinity ? capacity : fetcher.steadyCapacity(capacity);
    // Slow handlers must not be sent more than their limit lets them start: other workers may have the room.
    return ahead === 0 ? Math.min(capacity, manager.leases.length - manager.settling + wanted) : capacity;
  }

  /** Asks for `wanted` messages in takes that are worth their round trip, as many at once as the broker allows. */
  #openTakes(fetcher: QueueFetcher, wanted: number, waitMs: number, pushed: number, { free, ahead }: Budget, traits: Traits): void {
    const { buffer, manager, takes } = fetcher;
    const { size } = this.#settings;
    const worthwhile = Math.min(traits.batchSize, Math.max(1, traits.metered ? ahead : ahead / 2));
    // Until handlers have shown that there is work about, one take is enough to find out.
    let overlap = manager.leases.length > 0 ? traits.overlap : 1;
    // On a backlog, the broker prepares one take while the other is being read.
    if (traits.pipelined && fetcher.full && ahead > 0 && !manager.permits) overlap = Math.max(overlap, 2);
    for (let want = wanted - fetcher.requested; want > 0 && takes.count < overlap; want = wanted - fetcher.requested) {
      const nothingToStart = takes.count === 0 && buffer.length < Math.min(free, size);
      if (want < worthwhile && !nothingToStart) break;
      const max = Math.min(want, traits.batchSize);
      void fetcher.take(max > size && ahead > 0 ? max - (max % size) : max, waitMs, pushed, traits);
    }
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
    // Timers drop the fraction, and under fake timers a wait of 0 would repeat for ever.
    this.#cancelBatchWait ??= this.#clock.after(Math.ceil(ms), () => {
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
