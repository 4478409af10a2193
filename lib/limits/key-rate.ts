import type { Rate } from '../api/features.js';
import { monotonicMs } from '../pipe/index.js';
import { ABSENT, type Store } from '../store/store.js';
import { current, total, windowMs, withAttempts, type RateLog } from './rate-log.js';

// An attempt is logged as starting this much later, so that it may start if the store answers that soon.
const FIRST_ALLOWANCE_MS = 5;

/** Counts one attempt against a key's rate. Resolves with 0, or if the key is at its limit, with how long to wait. */
export async function takeKeyToken(store: Store, queue: string, key: string, rate: Rate): Promise<number> {
  const storeKey = `keyrate:${key}`;
  let [waitMs, until] = [0, 0];
  const logged = (log: RateLog, startsAt: number): { value: RateLog; ttlMs: number } => {
    until = store.clock.latest(startsAt) + windowMs(rate);
    return { value: withAttempts(log, until, 1), ttlMs: until - store.clock.now() };
  };
  const take = (before: RateLog | undefined): ReturnType<typeof logged> | undefined => {
    const now = store.clock.now();
    const log = current(before ?? [], now);
    waitMs = total(log) < rate.max ? 0 : log[0]![0] - now;
    return waitMs > 0 ? undefined : logged(log, monotonicMs() + FIRST_ALLOWANCE_MS);
  };
  const entry = await store.update(queue, storeKey, take, ABSENT);
  if (waitMs > 0 || store.clock.latest() + windowMs(rate) <= until) return waitMs;

  // The answer was slow, so the attempt starts later than the log says. The key's next message comes after this write.
  const early = until;
  const withoutEarly = (log: RateLog): RateLog => log.map(([at, count]) => [at, at === early ? count - 1 : count]);
  const startedAt = monotonicMs();
  const correct = store.update<RateLog>(
    queue,
    storeKey,
    (log) =>
      logged(
        withoutEarly(log ?? []).filter(([, count]) => count > 0),
        startedAt,
      ),
    entry,
  );
  store.pending.track(correct);
  return 0;
}
