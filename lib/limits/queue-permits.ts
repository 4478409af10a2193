import { Condition } from '../async/time.js';
import type { NoticesError } from '../pipe/index.js';
import type { QueueState, QueueStates } from '../store/queue-state.js';
import type { Store } from '../store/store.js';
import type { Execution } from '../work/executions.js';
import type { Lease } from '../work/lease.js';
import { HAND_BACK, LONG_WAIT_MS, type Demand, type Permits } from '../work/permits.js';
import { ConcurrencySlots } from './concurrency-slots.js';
import { RateTokens } from './rate-tokens.js';
import { SPARE_MS, type LimitOwner } from './shared-limit.js';

// Other consumers' writes can keep putting the store's answer out of date. `dequeue` asks again at most this often.
const MOST_ASKS = 10;

/** Decides, for one consumer, how many of a queue's messages may start: by its pause, `concurrency` and `rate`. */
export class QueuePermits implements Permits {
  limited = true;
  readonly state: QueueState;
  readonly #store: Store;
  readonly #owner: LimitOwner;
  readonly #leaseMs: number;
  readonly #release: () => void;
  readonly #changed = new Condition();
  readonly #notify: () => void;
  #paused = false;
  #closed = false;
  #cancelResume: (() => void) | undefined;
  #tokens: RateTokens | undefined;
  #slots: ConcurrencySlots | undefined;
  /** Handlers that started before there was a `concurrency` have no slots yet. */
  #uncounted = false;

  constructor(store: Store, states: QueueStates, queue: string, leaseMs: number, changed: () => void) {
    this.#store = store;
    this.#leaseMs = leaseMs;
    this.#notify = (): void => {
      this.#changed.notify();
      changed();
    };
    this.#owner = { store, queue, changed: this.#notify, report: states.report };
    ({ state: this.state, release: this.#release } = states.follow(queue, () => (this.#follow(), this.#notify())));
    this.#follow();
  }

  get error(): NoticesError | undefined {
    if (!this.limited) return undefined;
    const { status } = this.#store.broker;
    return status.state === 'disconnected' ? status.error : (this.state.error ?? this.#slots?.error ?? this.#tokens?.error);
  }

  get pending(): boolean {
    return Boolean(!this.state.loaded || this.#slots?.pending || this.#tokens?.pending) && !this.error;
  }

  get atLimit(): boolean {
    return Boolean(this.#slots?.atLimit || this.#tokens?.denied);
  }

  get onDemand(): boolean {
    return this.#tokens?.scarce ?? false;
  }

  available(): number {
    if (!this.state.loaded || this.#paused) return 0;
    return Math.min(this.#slots?.available() ?? Infinity, this.#tokens?.available() ?? Infinity);
  }

  use(count: number): (() => void) | undefined {
    const slots = this.#slots;
    this.#tokens?.use(count);
    slots?.use(count);
    return slots && ((): void => slots.release(count));
  }

  /** For an attempt that cannot start right after `use`. Tell the result whether it started in the end. */
  delay(): ((started: boolean) => void) | undefined {
    return this.#tokens?.delay();
  }

  plan({ free, ahead, buffered, size, empty, stalled, exclusive, leases, takeAheadMs }: Demand): number {
    const [slots, tokens] = [this.#slots, this.#tokens];
    if (!this.state.loaded) return 0;
    if (slots && this.#uncounted) this.#countRunning(slots, leases);
    if (this.#paused) {
      this.wantNothing();
      return HAND_BACK;
    }
    // A consumer with no slot would hold the message that it took while others started later ones. So an idle one gets a slot
    // before it waits. An exclusive one does not: it may be standing by, and would keep the slot from the active one.
    const mayStandBy = exclusive && empty && buffered === 0;
    slots?.want(mayStandBy ? 0 : Math.min(free, empty ? buffered + 1 : free));
    if (slots?.held === 0 && (slots.denied || !mayStandBy)) {
      tokens?.want(0, 0);
      return slots.denied ? HAND_BACK : 0;
    }
    const startable = Math.min(free, mayStandBy ? 1 : (slots?.available() ?? free));
    if (!tokens) return startable + ahead;
    // A consumer with a message in hand looks further ahead, so that it is served before those with none.
    tokens.aheadMs = buffered > 0 ? 2 * takeAheadMs : takeAheadMs;
    // Tokens that are reserved while no message comes would lapse unused, and be kept from other consumers meanwhile. So an idle
    // consumer gets its message first. So does one whose take is stalled, if it may hold a message while it waits for a token.
    const waitsForMessage = empty || (stalled && takeAheadMs > 0);
    tokens.want(Math.min(startable + ahead, waitsForMessage ? buffered : Infinity), Math.min(Math.max(buffered, size), startable));
    if (empty && !tokens.denied) return Math.min(startable, buffered + 1);
    const room = Math.min(startable + ahead, tokens.held);
    if (room > 0 || !tokens.denied) return room;
    return tokens.waitMs > LONG_WAIT_MS || (buffered > 0 && takeAheadMs === 0) ? HAND_BACK : 0;
  }

  async acquire(count: number): Promise<number> {
    while (!this.state.loaded) {
      if (this.#closed) return 0;
      if (this.state.error) throw this.state.error;
      await this.#changed.next();
    }
    for (let asked = 0; !this.#paused; asked++) {
      const [slots, tokens] = [this.#slots, this.#tokens];
      slots?.want(count);
      if (slots && slots.available() < count) await slots.syncing;
      const startable = Math.min(count, slots?.available() ?? count);
      tokens?.want(startable * 2, startable);
      if (tokens && tokens.available() < startable) await tokens.syncing;
      const available = this.available();
      if (available >= count) return count;
      const error = slots?.error ?? tokens?.error;
      if (error) throw error;
      // The first wait may have been for a write that left before this call, and asked for fewer. So its answer is not final.
      if (asked >= MOST_ASKS || (asked > 0 && (available > 0 || this.atLimit))) return available;
    }
    return 0;
  }

  wantNothing(): void {
    this.#slots?.want(0);
    this.#tokens?.want(0, 0);
  }

  whenChanged(signal: AbortSignal): Promise<void> {
    return this.#changed.nextWithin(this.#store.broker.clock, this.#paused || this.atLimit ? Infinity : SPARE_MS, signal);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#changed.notify();
    this.#release();
    this.#cancelResume?.();
    await Promise.all([this.#slots?.close(), this.#tokens?.close()]);
  }

  #countRunning(slots: ConcurrencySlots, leases: readonly Lease[]): void {
    this.#uncounted = false;
    const running = new Set(leases.flatMap(({ state, execution }) => (state === 'held' && execution ? (execution as Execution) : [])));
    for (const { leases: batch } of running) {
      slots.use(batch.length);
      batch[0]!.releaseSlot = (): void => slots.release(batch.length);
    }
  }

  #follow(): void {
    const { limits: { rate, concurrency } = {}, pausedUntil = 0 } = this.state.info ?? {};
    const pauseMs = pausedUntil === true ? Infinity : pausedUntil && pausedUntil - this.#store.clock.now();
    this.#paused = pauseMs > 0;
    this.#cancelResume?.();
    this.#cancelResume = this.#paused ? this.#store.broker.clock.after(pauseMs, () => (this.#follow(), this.#notify())) : undefined;

    if (rate) {
      (this.#tokens ??= new RateTokens(this.#owner)).setRate(rate);
    } else {
      void this.#tokens?.close();
      this.#tokens = undefined;
    }
    if (concurrency) {
      this.#uncounted ||= !this.#slots;
      (this.#slots ??= new ConcurrencySlots(this.#owner, this.#leaseMs)).setMax(concurrency);
    } else {
      void this.#slots?.close();
      this.#slots = undefined;
    }
    this.limited = !this.state.loaded || this.#paused || rate !== undefined || concurrency !== undefined;
  }
}
