import type { Rate } from '../api/features.js';
import { ABSENT, type Change } from '../store/draft.js';
import type { Store } from '../store/store.js';
import { current, remainingMs, total, withAttempts, type RateLog } from './rate-log.js';

// An attempt starts only after the write that logs it is answered. It is logged as this much later, which saves correcting the log.
const ALLOWANCE_MS = 5;
// A key with long to wait asks again sooner, in case the limit has changed. An instance spaces those checks out.
const RECHECK_MS = 900;
const RECHECK_GAP_MS = 10;

const lastRecheckAt = new WeakMap<Store, number>();

function untilRecheck(store: Store, waitMs: number): number {
  const now = store.broker.clock.monotonicMs();
  const at = Math.max(now + RECHECK_MS, (lastRecheckAt.get(store) ?? 0) + RECHECK_GAP_MS);
  if (at >= now + waitMs) return waitMs;
  lastRecheckAt.set(store, at);
  return Math.ceil(at - now);
}

/** Counts one attempt against a key's rate. Resolves with 0, or if the key is at its limit, with how long to wait. */
export async function takeKeyToken(store: Store, queue: string, key: string, rate: Rate): Promise<number> {
  const { clock } = store;
  const storeKey = `keyrate:${key}`;
  const withAttempt = (log: RateLog, at: number): Change<RateLog> => {
    const value = withAttempts(log, rate, at, 1);
    return { value, ttlMs: Math.max(1, remainingMs(value.at(-1)![0], rate, clock.now())) };
  };
  await store.synchronised();
  let [waitMs, loggedAt] = [0, 0];
  const take = (found: RateLog = []): Change<RateLog> | undefined => {
    const now = clock.now();
    const log = current(found, rate, now);
    waitMs = total(log) < rate.max ? 0 : remainingMs(log[0]![0], rate, now);
    loggedAt = clock.latest() + ALLOWANCE_MS;
    return waitMs > 0 ? undefined : withAttempt(log, loggedAt);
  };
  const entry = await store.update(queue, storeKey, take, ABSENT);
  if (waitMs > 0) return untilRecheck(store, waitMs);
  const startsAt = clock.latest();
  if (startsAt <= loggedAt) return 0;

  // The answer was slow, so the attempt starts later than the log says. The key's next message comes after this write.
  const correct = (found: RateLog = []): Change<RateLog> => {
    const log: RateLog = found.map(([at, count]) => [at, at === loggedAt ? count - 1 : count]);
    const others = log.filter(([, count]) => count > 0);
    return withAttempt(others, startsAt);
  };
  store.pending.track(store.update(queue, storeKey, correct, entry));
  return 0;
}
