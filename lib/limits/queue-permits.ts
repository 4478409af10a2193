import { after, Condition, type NoticesError } from '../pipe/index.js';
import type { QueueState, QueueStates } from '../store/queue-state.js';
import type { Store } from '../store/store.js';
import { HAND_BACK, type Demand, type Permits } from '../work/permits.js';
import { ConcurrencySlots } from './concurrency-slots.js';
import { RateTokens } from './rate-tokens.js';

// A broker that pushes may hold messages for a consumer that has no tokens. For a wait longer than this, they go back.
const LONG_WAIT_MS = 1500;

/** Decides, for one consumer, how many of a queue's messages may start: by its pause, `concurrency` and `rate`. */
export class QueuePermits implements Permits {
  limited = true;
  readonly state: QueueState;
  readonly #store: Store;
  readonly #queue: string;
  readonly #leaseMs: number;
  readonly #release: () => void;
  readonly #changed = new Condition();
  readonly #notify: () => void;
  #paused = false;
  #cancelResume: (() => void) | undefined;
  #tokens: RateTokens | undefined;
  #slots: ConcurrencySlots | undefined;

  constructor(store: Store, states: QueueStates, queue: string, leaseMs: number, changed: () => void) {
    this.#store = store;
    this.#queue = queue;
    this.#leaseMs = leaseMs;
    this.#notify = (): void => {
      this.#changed.notify();
      changed();
    };
    ({ state: this.state, release: this.#release } = states.follow(queue, () => (this.#follow(), this.#notify())));
    this.#follow();
  }

  get error(): NoticesError | undefined {
    if (!this.limited) return undefined;
    const { status } = this.#store.broker;
    return status.state === 'disconnected' ? status.error : (this.state.error ?? this.#slots?.error ?? this.#tokens?.error);
  }

  get pending(): boolean {
    return (!this.state.loaded || (this.#slots?.syncing ?? this.#tokens?.syncing) !== undefined) && !this.error;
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

  /** For an attempt that did not start after all. */
  refund(): void {
    this.#tokens?.refund();
  }

  plan({ free, ahead, buffered, empty, exclusive }: Demand): number {
    const [slots, tokens] = [this.#slots, this.#tokens];
    if (!this.state.loaded) return 0;
    if (this.#paused) {
      this.wantNothing();
      return HAND_BACK;
    }
    // An idle consumer keeps one slot, so that only those who may start a message wait for one, and the queue keeps its order.
    // An exclusive one may be standing by, and must not keep a slot from the active one.
    slots?.want(Math.min(free, exclusive ? buffered : empty ? Math.max(buffered, 1) : free));
    if (slots && slots.held === 0 && !(exclusive && buffered === 0)) {
      tokens?.want(0, 0);
      return slots.denied ? HAND_BACK : 0;
    }
    const startable = Math.min(free, exclusive && buffered === 0 ? free : (slots?.available() ?? free));
    if (!tokens) return startable + ahead;
    tokens.want(Math.min(startable + ahead, empty ? buffered : Infinity), Math.min(buffered, startable));
    const room = Math.min(startable + ahead, tokens.available());
    if (room > 0) return room;
    if (!tokens.denied) return Math.min(startable, empty ? 1 : 0);
    return buffered > 0 || tokens.waitMs > LONG_WAIT_MS ? HAND_BACK : 0;
  }

  async acquire(count: number): Promise<number> {
    while (!this.state.loaded) {
      if (this.state.error) throw this.state.error;
      await this.#changed.wait();
    }
    const [slots, tokens] = [this.#slots, this.#tokens];
    if (this.#paused) return 0;
    // A write that was on its way asked for an earlier figure, so ask again after it.
    for (const _ of [1, 2]) {
      slots?.want(count);
      await slots?.syncing;
      const startable = Math.min(count, slots?.available() ?? count);
      tokens?.want(startable * 2, startable);
      await tokens?.syncing;
      const error = slots?.error ?? tokens?.error;
      if (error) throw error;
      if (this.available() >= count) break;
    }
    return Math.min(count, this.available());
  }

  wantNothing(): void {
    this.#slots?.want(0);
    this.#tokens?.want(0, 0);
  }

  whenChanged(signal: AbortSignal): Promise<void> {
    return this.#changed.wait(Infinity, signal);
  }

  async close(): Promise<void> {
    this.#release();
    this.#cancelResume?.();
    await Promise.all([this.#slots?.close(), this.#tokens?.close()]);
  }

  #follow(): void {
    const { limits: { rate, concurrency } = {}, pausedUntil = 0 } = this.state.info ?? {};
    const pauseMs = pausedUntil === true ? Infinity : pausedUntil && pausedUntil - this.#store.clock.now();
    this.#paused = pauseMs > 0;
    this.#cancelResume?.();
    this.#cancelResume = this.#paused ? after(pauseMs, () => (this.#follow(), this.#notify())) : undefined;

    if (rate) (this.#tokens ??= new RateTokens(this.#store, this.#queue, this.#notify)).setRate(rate);
    else if (this.#tokens) this.#store.pending.track(this.#tokens.close());
    if (concurrency) (this.#slots ??= new ConcurrencySlots(this.#store, this.#queue, this.#leaseMs, this.#notify)).setMax(concurrency);
    else if (this.#slots) this.#store.pending.track(this.#slots.close());
    if (!rate) this.#tokens = undefined;
    if (!concurrency) this.#slots = undefined;
    this.limited = !this.state.loaded || this.#paused || rate !== undefined || concurrency !== undefined;
  }
}
