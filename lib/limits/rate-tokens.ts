import type { Rate } from '../api/features.js';
import { monotonicMs } from '../pipe/index.js';
import type { Change, Known } from '../store/store.js';
import { current, remainingMs, total, windowMs, withAttempts, type RateLog } from './rate-log.js';
import { SharedLimit, SPARE_MS } from './shared-limit.js';

// Tokens are spent this soon after they were reserved, or not at all. A killed process wastes only what it had reserved.
const VALID_MS = 250;
const LONGEST_VALID_MS = 5000;
// A reservation that lapsed this long ago is a dead consumer's, and will not be given back.
const ABANDONED_MS = 1000;
// Two full takes: more would not be spent in time.
const LARGEST_BLOCK = 4096;
// A block is at least this share of the limit. With smaller ones, many workers would spend their time competing for the entry.
const LEAST_SHARE = 0.02;

export const RATE_KEY = 'rate:';

export interface RateEntry {
  log: RateLog;
  /** Each consumer's tokens, as if all were spent at the last moment. */
  reserved: Record<string, RateLog[number]>;
}

/** A consumer's tokens for a queue's `rate`. Each lets one attempt start. They are reserved in blocks, which grow while they are used up. */
export class RateTokens extends SharedLimit {
  rate!: Rate;
  /** While it is `denied`, for about how long. */
  waitMs = 0;
  #tokens = 0;
  #validUntil = 0;
  #validMs = VALID_MS;
  #wanted = 0;
  #block = 1;
  /** Attempts that are not in the log yet, and when the last of them started. */
  #used = 0;
  #usedAt = 0;
  /** Attempts that have spent a token, and are waiting for something else before they start. */
  #delayed = 0;
  #entry: Known<RateEntry> | undefined;

  available(): number {
    return monotonicMs() < this.#validUntil ? this.#tokens : 0;
  }

  /** It could use `count` tokens, and has messages in hand for `atOnce` of them. */
  want(count: number, atOnce: number): void {
    this.#block = Math.max(this.#block, atOnce);
    const least = Math.min(Math.floor(this.rate.max * LEAST_SHARE), LARGEST_BLOCK);
    this.#wanted = count === 0 ? 0 : Math.max(Math.min(count, this.#block), least);
    if (this.available() * 2 < this.#wanted && !this.denied) this.sync();
    else if (count === 0 && this.#tokens > 0) this.syncIn(SPARE_MS);
  }

  use(count: number): void {
    this.#tokens -= count;
    this.#used += count;
    this.#usedAt = monotonicMs();
    this.#block = Math.min(this.#block + count, LARGEST_BLOCK);
    if (this.#tokens === 0) this.syncIn(Math.min(SPARE_MS, this.rate.perMs / 2));
  }

  /** The attempt that has just used a token cannot start yet. It stays reserved until the result is told whether it started. */
  delay(): (started: boolean) => void {
    this.#used--;
    this.#delayed++;
    return (started) => {
      this.#delayed--;
      this.#tokens++;
      if (started) this.use(1);
      this.review();
    };
  }

  setRate(rate: Rate): void {
    if (rate.max === this.rate?.max && rate.perMs === this.rate.perMs) return;
    this.rate = rate;
    this.#tokens = 0;
    this.allow();
  }

  override close(): Promise<void> {
    this.#wanted = 0;
    return super.close();
  }

  protected review(): void {
    if (this.#used > 0) this.syncIn(this.#tokens === 0 ? 0 : this.#validMs / 2);
    else if (this.#delayed > 0) this.syncIn(this.#validMs / 2);
    else if (this.#tokens > 0) this.syncIn(this.#validMs);
  }

  protected async write(): Promise<void> {
    const { store, rate } = this;
    if (!store.clock.known) await store.synchronised();
    const [used, usedAt, wanted, askedAt] = [this.#used, this.#usedAt, this.#wanted, monotonicMs()];
    if (this.available() === 0 && this.#tokens > 0) this.#block = 1;
    // What is kept can be spent while the write is on its way, so the new reservation must cover it.
    const kept = (this.#tokens = Math.min(this.available(), wanted));
    const delayed = this.#delayed;
    if (used + wanted + delayed === 0 && !this.#entry?.value?.reserved[this.id]) return;
    let [granted, validUntil] = [0, 0];
    this.#used = 0;

    const reserve = (entry: RateEntry | undefined): Change<RateEntry> | undefined => {
      const now = store.clock.now();
      validUntil = monotonicMs() + this.#validMs;
      const log = current(withAttempts(entry?.log ?? [], rate, store.clock.latest(usedAt), used), rate, now);
      const others = Object.entries(entry?.reserved ?? {}).filter(([id, [at]]) => id !== this.id && remainingMs(at, rate, now) > 0);
      const all = [...log, ...others.map(([, reservation]) => reservation)];
      const times = all.map(([at]) => at);
      granted = Math.max(kept, Math.min(wanted, rate.max - total(all) - delayed));
      // Another consumer's reservation may be given back long before it ends.
      const mayBeGivenBack = others.some(([, [at]]) => at + ABANDONED_MS > now);
      this.waitMs = Math.min(
        remainingMs(Math.min(...times), rate, now),
        mayBeGivenBack || delayed > 0 ? VALID_MS / 2 : Infinity,
        windowMs(rate),
      );
      if (granted + used + delayed === 0 && !entry?.reserved[this.id]) return undefined;
      const lapsesAt = store.clock.latest(validUntil);
      const reserved = Object.fromEntries(others);
      if (granted + delayed > 0) reserved[this.id] = [lapsesAt, granted + delayed];
      return { value: { log, reserved }, ttlMs: Math.max(1, remainingMs(Math.max(lapsesAt, ...times), rate, now)) };
    };
    try {
      this.#entry = await store.update(this.queue, RATE_KEY, reserve, this.#entry);
    } catch (error) {
      this.#used += used;
      throw error;
    }
    if (rate === this.rate) this.#tokens += granted - kept;
    this.#validUntil = validUntil;
    // On a slow connection, tokens must not lapse before they arrive.
    this.#validMs = Math.min(Math.max(VALID_MS, 3 * (monotonicMs() - askedAt)), LONGEST_VALID_MS);
    if (granted < wanted && rate === this.rate) this.deny(this.waitMs);
  }
}
