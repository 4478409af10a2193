import { after, asNoticesError, monotonicMs, newId, retryDelayMs, type NoticesError } from '../pipe/index.js';
import type { Store } from '../store/store.js';

// What a consumer has to spare goes back after this. A busy one needs it again sooner, and saves two writes.
export const SPARE_MS = 20;

/** One consumer's share of a limit that all processes keep in one entry of the store. */
export abstract class SharedLimit {
  /** The store had too little to give, and asking again is pointless for now. */
  denied = false;
  /** Why the store cannot be asked. */
  error: NoticesError | undefined;
  /** Set while the entry is being read or written. Never rejects. */
  syncing: Promise<void> | undefined;
  protected readonly id = newId().slice(-12);
  protected readonly store: Store;
  protected readonly queue: string;
  readonly #changed: () => void;
  #failures = 0;
  #timer: { at: number; cancel: () => void } | undefined;
  #stopDenying: (() => void) | undefined;
  #closed = false;

  constructor(store: Store, queue: string, changed: () => void) {
    this.store = store;
    this.queue = queue;
    this.#changed = changed;
  }

  /** Gives back all that it holds. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#timer?.cancel();
    this.#stopDenying?.();
    await this.syncing;
    await this.write().catch(() => {});
  }

  /** Brings the entry into line with what this consumer has used and wants. */
  protected abstract write(): Promise<void>;

  /** Called after each `write`, to plan the next. */
  protected abstract review(): void;

  protected sync(): void {
    if (this.syncing || this.#closed) return;
    const done = (error?: NoticesError): void => {
      this.syncing = undefined;
      this.error = error;
      this.#failures = error ? this.#failures + 1 : 0;
      if (error) this.deny(retryDelayMs(this.#failures));
      this.review();
      this.#changed();
    };
    this.syncing = this.write().then(
      () => done(),
      (thrown: unknown) => done(asNoticesError(thrown)),
    );
  }

  /** Of several calls, the earliest counts. */
  protected syncIn(ms: number): void {
    const at = monotonicMs() + ms;
    if (this.#closed || (this.#timer && this.#timer.at <= at)) return;
    this.#timer?.cancel();
    const fire = (): void => {
      this.#timer = undefined;
      this.sync();
    };
    this.#timer = { at, cancel: after(ms, fire, false) };
  }

  protected deny(ms: number): void {
    this.#stopDenying?.();
    this.denied = true;
    if (!this.#closed) this.#stopDenying = after(Math.max(ms, 1), () => this.allow());
  }

  protected allow(): void {
    if (!this.denied) return;
    this.#stopDenying?.();
    this.denied = false;
    this.#changed();
  }
}
