import type { Random } from './random.js';

/** For how long the workloads act and faults strike. */
export const STORM_MS = 2000;

export type Settings = ReturnType<typeof drawSettings>;

/** Each kind of fault is off in many runs, since one that is always on hides what the others would show. */
export function drawSettings(random: Random) {
  const rate = () => random.pick([0, 0, 0.01, 0.06]);
  const count = (most: number) => (random.chance(0.5) ? 0 : random.between(1, most));
  return {
    /** The broker is then like RabbitMQ: it has no fence, wake or keys, and may store a send twice. */
    separateStore: random.chance(0.5),
    instances: random.between(2, 3),
    leaseMs: random.pick([300, 600]),
    sendTimeoutMs: random.pick([500, 30_000]),
    attempts: random.pick([2, 4, 10]),
    concurrency: random.between(1, 3),
    backoffMs: random.pick([0, 50, 400]),
    latencyMs: random.pick([1, 5, 20]),
    /** Shares of all calls. */
    rates: { dropCall: rate(), dropReply: rate(), stall: rate() / 2, duplicate: rate() * 5 },
    /** Times in a run. */
    counts: { freeze: count(4), cut: count(2), kill: count(2), restart: count(1), skew: count(1) },
  };
}
