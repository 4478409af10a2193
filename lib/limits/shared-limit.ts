import { retryDelayMs } from '../async/retry.js';
import { within } from '../async/time.js';
import { asNoticesError, type NoticesError, type Clock } from '../pipe/index.js';
import type { Store } from '../store/store.js';

// What a consumer has to spare goes back after this. A busy one needs it again sooner, and saves two writes.
export const SPARE_MS = 20;
// After this long with no answer from the store, a worker serves its other queues, or stops without giving back its share.
const SLOW_MS = 500;

/** What a limit needs of the consumer that it serves. */
export interface LimitOwner {
  readonly store: Store;
  readonly queue: string;
  readonly changed: () => void;
  readonly report: (error: NoticesError) => void;
}

/** One consumer's share of a limit that all processes keep in one entry of the store. */
export abstract class SharedLimit {
  /** The store had too little to give, and asking again is pointless for now. */
  denied = false;
  /** Why the store cannot be asked. */
  error: NoticesError | undefined;
  /** Set while the entry is being read or written. Never rejects. */
  syncing: Promise<void> | undefined;
  /** The store is being asked, and has not been slow about it. */
  pending = false;
  protected readonly id: string;
  protected readonly clock: Clock;
  protected readonly store: Store;
  protected readonly queue: string;
  protected readonly changed: () => void;
  readonly #report: LimitOwner['report'];
  #failures = 0;
  #timer: { at: number; cancel: () => void } | undefined;
  #stopDenying: (() => void) | undefined;
  #closed = false;

  constructor({ store, queue, changed, report }: LimitOwner) {
    this.clock = store.broker.clock;
    this.id = this.clock.newId().slice(-12);
    this.#report = report;
    this.store = store;
    this.queue = queue;
    this.changed = changed;
  }

  /** Gives back all that it holds. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#timer?.cancel();
    this.#stopDenying?.();
    const givingBack = Promise.resolve(this.syncing).then(() => this.write());
    this.store.pending.track(givingBack);
    await within(this.clock, SLOW_MS, givingBack);
  }

  /** Brings the entry into line with what this consumer has used and wants. */
  protected abstract write(): Promise<void>;

  /** Called after each `write`, to plan the next. */
  protected abstract review(): void;

  protected sync(): void {
    if (this.syncing || this.#closed) return;
    const slow = (): void => {
      this.pending = false;
      this.changed();
    };
    const cancelSlow = this.clock.after(SLOW_MS, slow, false);
    const done = (error?: NoticesError): void => {
      cancelSlow();
      // The connection reports an outage.
      if (error && !this.error && !this.#closed && this.store.broker.status.state !== 'disconnected') this.#report(error);
      [this.syncing, this.pending, this.error] = [undefined, false, error];
      if (error) {
        const delayMs = retryDelayMs(this.clock, ++this.#failures);
        this.deny(delayMs);
        this.syncIn(delayMs);
      } else {
        this.#failures = 0;
        this.review();
      }
      this.changed();
    };
    this.pending = true;
    this.syncing = this.write().then(
      () => done(),
      (thrown: unknown) => done(asNoticesError(thrown)),
    );
  }

  /** Of several calls, the earliest counts. */
  protected syncIn(ms: number): void {
    const at = this.clock.monotonicMs() + ms;
    if (this.#closed || (this.#timer && this.#timer.at <= at)) return;
    this.#timer?.cancel();
    const fire = (): void => {
      this.#timer = undefined;
      this.sync();
    };
    // A test instance's clock stands still, so what is to spare would never go back.
    this.#timer = { at, cancel: this.clock.after(ms === SPARE_MS && this.clock.poll ? 0 : ms, fire, false) };
  }

  protected deny(ms: number): void {
    this.#stopDenying?.();
    this.denied = true;
    if (!this.#closed) this.#stopDenying = this.clock.after(Math.max(ms, 1), () => this.allow());
  }

  protected allow(): void {
    if (!this.denied) return;
    this.#stopDenying?.();
    this.denied = false;
    this.changed();
  }
}
