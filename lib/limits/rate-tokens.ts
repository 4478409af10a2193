import type { Rate } from '../api/features.js';
import type { Change, Known } from '../store/draft.js';
import { current, remainingMs, total, untilAtMost, windowMs, withAttempts, type RateLog } from './rate-log.js';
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
// Workers use up a `max` this low within moments of a backlog. A higher one is scarce only for a while after it was reached.
const LOW_MAX = 2000;
const SCARCE_MS = 60_000;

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
  /** When no token is free, it may reserve those that come free this soon, so that their messages can be taken meanwhile. */
  aheadMs = 0;
  #tokens = 0;
  /** Set while its tokens are not due yet. */
  #cancelDue: (() => void) | undefined;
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
  #scarceUntil = 0;

  /** It is likely to be denied tokens. */
  get scarce(): boolean {
    return this.rate.max <= LOW_MAX || this.clock.monotonicMs() < this.#scarceUntil;
  }

  /** Its tokens, due or not. */
  get held(): number {
    return this.clock.monotonicMs() < this.#validUntil ? this.#tokens : 0;
  }

  available(): number {
    return this.#cancelDue ? 0 : this.held;
  }

  /** It could use `count` tokens, and has messages in hand for `atOnce` of them. */
  want(count: number, atOnce: number): void {
    this.#block = Math.max(this.#block, atOnce);
    const least = Math.min(Math.floor(this.rate.max * LEAST_SHARE), LARGEST_BLOCK);
    this.#wanted = count === 0 ? 0 : Math.max(Math.min(count, this.#block), least);
    if (this.held * 2 < this.#wanted && !this.denied) this.sync();
    else if (count === 0 && this.#tokens > 0) this.syncIn(SPARE_MS);
  }

  use(count: number): void {
    this.#tokens -= count;
    this.#used += count;
    this.#usedAt = this.clock.monotonicMs();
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
    this.#cancelDue?.();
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
    const [used, usedAt, wanted, askedAt] = [this.#used, this.#usedAt, this.#wanted, this.clock.monotonicMs()];
    if (this.held === 0 && this.#tokens > 0) this.#block = 1;
    // Handlers go on spending tokens while the write is on its way. So the new reservation must cover all that are kept.
    let kept = (this.#tokens = Math.min(this.held, wanted));
    const delayed = this.#delayed;
    if (used + wanted + delayed === 0 && !this.#entry?.value?.reserved[this.id]) return;
    let [granted, dueAt, validUntil] = [0, 0, 0];
    this.#used = 0;

    const reserve = (entry: RateEntry | undefined): Change<RateEntry> | undefined => {
      const now = store.clock.now();
      const readAt = this.clock.monotonicMs();
      // After a stall they may have lapsed, and others may have had their place. Only those spent in time are still covered.
      if (readAt >= this.#validUntil) [kept, this.#tokens] = [Math.max(0, kept - this.#tokens), 0];
      const log = current(withAttempts(entry?.log ?? [], rate, store.clock.latest(usedAt), used), rate, now);
      const others = Object.entries(entry?.reserved ?? {}).filter(([id, [at]]) => id !== this.id && remainingMs(at, rate, now) > 0);
      const all = [...log, ...others.map(([, reservation]) => reservation)];
      const times = all.map(([at]) => at);
      const most = rate.max - delayed;
      // All its tokens are due together, so it reserves ahead only when it has none.
      const aheadMs = kept + delayed === 0 && total(all) >= most ? this.aheadMs : 0;
      const counted = current(all, rate, now + aheadMs);
      granted = Math.max(kept, Math.min(wanted, most - total(counted)));
      const dueInMs = aheadMs > 0 && granted > 0 ? untilAtMost(all, most - granted, rate, now) : 0;
      dueAt = readAt + dueInMs;
      validUntil = dueAt + this.#validMs;
      const nextFreeMs = remainingMs(Math.min(...counted.map(([at]) => at)), rate, now);
      // Another consumer's reservation may be given back long before it ends.
      const mayBeGivenBack = others.some(([, [at]]) => at + ABANDONED_MS > now);
      this.waitMs = Math.min(
        nextFreeMs > this.aheadMs ? nextFreeMs - this.aheadMs : nextFreeMs,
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
    // If the rate changed while the write was on its way, the tokens are for the old one.
    if (rate === this.rate) this.#tokens += granted - kept;
    this.#validUntil = validUntil;
    if (kept === 0) this.#holdUntil(dueAt);
    // On a slow connection, tokens must not lapse before they arrive.
    this.#validMs = Math.min(Math.max(VALID_MS, 3 * (this.clock.monotonicMs() - askedAt)), LONGEST_VALID_MS);
    if (granted >= wanted || rate !== this.rate) return;
    this.#scarceUntil = this.clock.monotonicMs() + SCARCE_MS;
    this.deny(this.waitMs);
  }

  #holdUntil(dueAt: number): void {
    const leftMs = dueAt - this.clock.monotonicMs();
    this.#cancelDue?.();
    // A timer can fire early, so the time is checked again.
    this.#cancelDue = leftMs > 0 ? this.clock.after(Math.ceil(leftMs), () => (this.#holdUntil(dueAt), this.changed())) : undefined;
  }
}
