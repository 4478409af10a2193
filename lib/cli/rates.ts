import pMap from 'p-map';
import { hasCode } from '../dashboard/counts.js';
import type { QueueCounts } from '../dashboard/views.js';
import type { Activity, Notices } from '../index.js';

/** `null` is a figure that the broker cannot give, or that needs another reading. */
export interface Rates {
  finishedPerSecond: number | null;
  failedPerSecond: number | null;
  oldestWaitingMs: number | null;
  demand: number | null;
}

type Reading = Partial<Activity> & { at: number };

const CONCURRENCY = 32;
// RabbitMQ updates its totals every five seconds, so a rate over less time would jump between 0 and too much.
const RABBITMQ_SPAN_MS = 10_000;

function rateOf(total: 'finished' | 'failed', before: Reading | undefined, now: Reading): number | null {
  const [from, to] = [before?.[total], now[total]];
  // A total falls when its queue is deleted.
  if (from === undefined || to === undefined || to < from) return null;
  return Math.round(((to - from) * 100_000) / (now.at - before!.at)) / 100;
}

/** Works out each queue's rates from successive readings of its totals. */
export class RateMeter {
  /** The least time that a rate is taken over. */
  readonly shortestMs: number;
  readonly #notices: Notices;
  #readings = new Map<string, Reading[]>();

  constructor(notices: Notices) {
    this.#notices = notices;
    this.shortestMs = notices.health().broker === 'RabbitMQ' ? RABBITMQ_SPAN_MS : 0;
  }

  /** Takes a reading of these queues, and forgets any other. */
  async add(queues: QueueCounts[]): Promise<(QueueCounts & Rates)[]> {
    const kept = new Map<string, Reading[]>();
    const measure = async (queue: QueueCounts): Promise<QueueCounts & Rates> => {
      const activity = await this.#notices.activity(queue.name).catch((error: unknown) => {
        if (!queue.error || hasCode(error, 'UNAVAILABLE')) throw error;
      });
      const now: Reading = { ...activity, at: performance.now() };
      const earlier = this.#readings.get(queue.name) ?? [];
      const from = earlier.findLastIndex(({ at }) => now.at - at >= this.shortestMs);
      kept.set(queue.name, [...earlier.slice(Math.max(from, 0)), now]);
      const [finishedPerSecond, failedPerSecond] = [rateOf('finished', earlier[from], now), rateOf('failed', earlier[from], now)];
      return { ...queue, finishedPerSecond, failedPerSecond, oldestWaitingMs: now.oldestWaitingMs ?? null, demand: now.demand ?? null };
    };
    const rows = await pMap(queues, measure, { concurrency: CONCURRENCY });
    this.#readings = kept;
    return rows;
  }
}
