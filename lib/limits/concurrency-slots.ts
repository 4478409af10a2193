import type { Change, Known } from '../store/draft.js';
import { SharedLimit, SPARE_MS, type LimitOwner } from './shared-limit.js';

const CENTURY_MS = 3e12;

export const SLOTS_KEY = 'slots:';

/** For each consumer, how many slots it holds, and until when by the store's clock. */
export type SlotsEntry = Record<string, [until: number, count: number]>;

/** A consumer's slots of a queue's `concurrency`. They are leased, so those of a dead process come back. */
export class ConcurrencySlots extends SharedLimit {
  #max = 0;
  #held = 0;
  #running = 0;
  #wanted = 0;
  #validUntil = 0;
  #entry: Known<SlotsEntry> | undefined;
  /** Another consumer can free slots while our write is on its way. This says that one wrote, so an answer of "none free" is out of date. */
  #stale = false;
  readonly #leaseMs: number;
  readonly #closed = new AbortController();

  constructor(owner: LimitOwner, leaseMs: number) {
    super(owner);
    // A test instance cannot die apart from its store, so it spends no time on renewals.
    this.#leaseMs = this.clock.poll ? CENTURY_MS : leaseMs;
    this.store.watch(this.queue, 'slots', this.#closed.signal, () => {
      this.#stale = true;
      this.allow();
    });
  }

  get held(): number {
    return this.clock.monotonicMs() < this.#validUntil ? this.#held : 0;
  }

  /** It can have no more than it holds. */
  get atLimit(): boolean {
    return this.denied || this.held >= this.#max;
  }

  available(): number {
    return Math.max(0, this.held - this.#running);
  }

  /** It could use this many more than are running. */
  want(count: number): void {
    this.#wanted = count;
    if (this.held < this.#target && !this.denied) this.sync();
    else if (this.#held > this.#target) this.syncIn(SPARE_MS);
  }

  use(count: number): void {
    this.#running += count;
    this.#wanted = Math.max(0, this.#wanted - count);
  }

  release(count: number): void {
    this.#running = Math.max(0, this.#running - count);
    this.syncIn(SPARE_MS);
  }

  setMax(max: number): void {
    if (max === this.#max) return;
    this.#max = max;
    this.allow();
    if (this.#held === 0) return;
    // Under a lower limit, other consumers may already hold every slot. So it keeps only those in use, and asks again.
    this.#held = Math.min(this.#held, this.#running);
    this.syncIn(0);
  }

  override close(): Promise<void> {
    this.#wanted = this.#running = 0;
    this.#closed.abort();
    return super.close();
  }

  get #target(): number {
    return Math.max(this.#running, Math.min(this.#running + this.#wanted, this.#max));
  }

  protected review(): void {
    if (this.#held > 0) this.syncIn(this.#held > this.#target ? SPARE_MS : this.#leaseMs / 3);
  }

  protected async write(): Promise<void> {
    const { store } = this;
    const [target, max, askedAt] = [this.#target, this.#max, this.clock.monotonicMs()];
    const written = this.#entry?.value?.[this.id]?.[1] ?? 0;
    const renew = this.#validUntil - askedAt <= this.#leaseMs * 0.7;
    if (target === written && target === this.#held && (target === 0 || !renew)) return;
    if (!store.clock.known) await store.synchronised();
    this.#held = Math.min(this.#held, target);
    this.#stale = false;
    let [granted, free, lapseMs, wrote] = [0, 0, 0, false];

    const lease = (entry: SlotsEntry | undefined): Change<SlotsEntry> | undefined => {
      const now = store.clock.now();
      const others = Object.entries(entry ?? {}).filter(([id, [until]]) => id !== this.id && until > now);
      free = Math.max(0, max - others.reduce((sum, [, [, count]]) => sum + count, 0));
      // What is running counts, even past a limit that was lowered.
      granted = Math.max(this.#running, Math.min(target, free));
      lapseMs = Math.min(...others.map(([, [until]]) => until - now), this.#leaseMs);
      wrote = granted !== (entry?.[this.id]?.[1] ?? 0) || (granted > 0 && renew);
      if (!wrote) return undefined;
      const all = [...others];
      if (granted > 0) all.push([this.id, [store.clock.latest(askedAt) + this.#leaseMs, granted]]);
      return { value: all.length > 0 ? Object.fromEntries(all) : undefined, ttlMs: Math.max(1, ...all.map(([, [until]]) => until - now)) };
    };
    this.#entry = await store.update(this.queue, SLOTS_KEY, lease, this.#entry);
    if (wrote) this.#validUntil = askedAt + this.#leaseMs;
    // If the limit changed while the write was on its way, the answer is for the old one.
    if (max === this.#max) this.#held = Math.min(granted, free);
    if (free < target && !this.#stale && max === this.#max) this.deny(lapseMs);
    if (granted > this.#held) this.syncIn(this.#leaseMs / 3);
  }
}
