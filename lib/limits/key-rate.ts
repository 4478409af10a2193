import type { Rate } from '../api/features.js';
import type { Change, Draft, Known } from '../store/draft.js';
import type { QueueState } from '../store/queue-state.js';
import type { Store } from '../store/store.js';
import type { Lease } from '../work/lease.js';
import { current, remainingMs, total, untilAtMost, withAttempts, type RateLog } from './rate-log.js';

// An attempt starts only after the write that logs it is answered. It is logged as this much later, which saves correcting the log.
const ALLOWANCE_MS = 5;
// Where the broker cannot hold a key, one with long to wait asks again sooner, in case the limit has changed. A consumer spaces those checks out.
const RECHECK_MS = 900;
const RECHECK_GAP_MS = 10;

/** The entry with the rate that `configureKey` gave a key. */
export const ownRateKey = (key: string): string => `keylimit:${key}`;
const logKey = (key: string): string => `keyrate:${key}`;

export async function forgetKeyRates(store: Store, queue: string): Promise<void> {
  for await (const page of store.range(queue, { prefix: ownRateKey('') }))
    await Promise.all(page.map(({ key }) => store.put(queue, key, { value: undefined })));
}

/** Holds one consumer's messages to the rates of their keys. */
export class KeyRates {
  readonly #store: Store;
  readonly #state: QueueState;
  readonly #queue: string;
  /** By key, the answer that was asked for last. A key's messages ask in turn, so that they start in order. */
  readonly #latest = new Map<string, Promise<boolean>>();
  readonly #asking = new Set<Lease>();
  /** Those that have a token, each with what to call when it starts. */
  readonly #admitted = new WeakMap<Lease, () => void>();
  #lastRecheckAt = 0;

  constructor(store: Store, state: QueueState, queue: string) {
    this.#store = store;
    this.#state = state;
    this.#queue = queue;
  }

  get exist(): boolean {
    const { info } = this.#state;
    return (info?.limits?.keyRate ?? info?.hasKeyRates) !== undefined;
  }

  /** Runs all that decides whether a message starts, once that has ended for the earlier ones of its key. */
  inTurn(lease: Lease, decide: () => Promise<boolean>): Promise<boolean> {
    const key = lease.delivery.key!;
    const ask = (): Promise<boolean> | boolean => lease.state === 'held' && decide();
    this.#asking.add(lease);
    const answer = (this.#latest.get(key)?.then(ask, ask) ?? decide()).finally(() => {
      this.#asking.delete(lease);
      this.#admitted.get(lease)?.();
      if (this.#latest.get(key) === answer) this.#latest.delete(key);
    });
    this.#latest.set(key, answer);
    return answer;
  }

  /** Counts one attempt against its key's rate. Resolves with whether it may start; if not, it has been put back. */
  async admit(lease: Lease): Promise<boolean> {
    const key = lease.delivery.key!;
    if (lease.state !== 'held') return false;
    const { waitMs, rate, starts } = await this.#takeToken(key);
    if (waitMs === 0) return (this.#admitted.set(lease, starts), true);
    if (!lease.manager.runtime.broker.connection!.keys) return (lease.postpone(this.#untilRecheck(waitMs)), false);
    // The key's other unstarted messages go back too, or one could start ahead of this.
    const isUnstarted = (other: Lease): boolean => !this.#admitted.has(other) && (!other.execution || this.#asking.has(other));
    for (const other of lease.manager.leases.filter((each) => each !== lease && each.delivery.key === key && isUnstarted(each)))
      other.release(waitMs);
    const confirm = (): void => this.#store.pending.track(this.#endHoldIfChanged(lease, key, rate));
    lease.release(waitMs, { succeed: confirm, fail: () => {} });
    return false;
  }

  /** Whoever changes a rate ends the holds that there are. This one may have come just after that. */
  async #endHoldIfChanged({ manager }: Lease, key: string, used: Rate | undefined): Promise<void> {
    const { broker } = manager.runtime;
    const [own] = await Promise.all([this.#store.get<Rate>(this.#queue, ownRateKey(key)), this.#state.refresh()]);
    const rate = own.value ?? this.#state.info?.limits?.keyRate;
    if (rate?.max !== used?.max || rate?.perMs !== used?.perMs)
      await broker.request(() => broker.connection!.keys!.endHold(this.#queue, key, 'limited'));
  }

  #untilRecheck(waitMs: number): number {
    const now = this.#store.broker.clock.monotonicMs();
    const at = Math.max(now + RECHECK_MS, this.#lastRecheckAt + RECHECK_GAP_MS);
    if (at >= now + waitMs) return waitMs;
    this.#lastRecheckAt = at;
    return Math.ceil(at - now);
  }

  /** `waitMs` is 0 if the attempt may start. */
  async #takeToken(key: string): Promise<{ waitMs: number; rate: Rate | undefined; starts: () => void }> {
    const [store, queue] = [this.#store, this.#queue];
    const { clock } = store;
    const withAttempt = (log: RateLog, rate: Rate, at: number): Change<RateLog> => {
      const value = withAttempts(log, rate, at, 1);
      return { value, ttlMs: Math.max(1, remainingMs(value.at(-1)![0], rate, clock.now())) };
    };
    const take = (draft: Draft): { waitMs: number; rate: Rate | undefined; loggedAt?: number } => {
      const { info } = this.#state;
      const rate = (info?.hasKeyRates && draft.get<Rate>(ownRateKey(key))) ?? info?.limits?.keyRate;
      if (!rate) return { waitMs: 0, rate };
      const now = clock.now();
      const log = current(draft.get<RateLog>(logKey(key)) ?? [], rate, now);
      if (total(log) >= rate.max) return { waitMs: untilAtMost(log, rate.max - 1, rate, now), rate };
      const loggedAt = clock.latest() + ALLOWANCE_MS;
      draft.set(logKey(key), withAttempt(log, rate, loggedAt));
      return { waitMs: 0, rate, loggedAt };
    };
    await store.synchronised();
    const entries = new Map<string, Known<unknown>>();
    const { loggedAt = Infinity, ...answer } = await store.transact(queue, take, entries);
    // If the store was slow, the attempt starts later than the log says. The key's next message comes after this write.
    const starts = (): void => {
      const startsAt = clock.latest();
      const correct = (found: RateLog = []): Change<RateLog> => {
        const log: RateLog = found.map(([at, count]) => [at, at === loggedAt ? count - 1 : count]);
        const others = log.filter(([, count]) => count > 0);
        return withAttempt(others, answer.rate!, startsAt);
      };
      if (startsAt > loggedAt) store.pending.track(store.update(queue, logKey(key), correct, entries.get(logKey(key)) as Known<RateLog>));
    };
    return { ...answer, starts };
  }
}
