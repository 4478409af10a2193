import type { Admin, Ask } from '../admin/admin.js';
import type { Rate } from '../api/features.js';
import type { Activity, Blocker, DeadLetterGroups, GroupOptions } from '../api/operations.js';
import { SLOTS_KEY, type SlotsEntry } from '../limits/concurrency-slots.js';
import { ownRateKey } from '../limits/key-rate.js';
import { current, total, windowMs } from '../limits/rate-log.js';
import { RATE_KEY, type RateEntry } from '../limits/rate-tokens.js';
import { asNoticesError, checkOptions, orInfinity, positiveInteger } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import { countDueTicks } from '../schedules/due-index.js';
import { isQueueEmpty } from '../schedules/empty-queue.js';
import type { QueueStates } from '../store/queue-state.js';
import type { Store } from '../store/store.js';
import type { Families } from '../tracking/families.js';
import { countMessages, isPaused } from './demand.js';
import { readGroups } from './error-groups.js';

const MOST_LIMITED_KEYS = 100;
// A database counts row by row.
const MOST_DEMAND = 100_000;
const LIMIT_OPTIONS = { limit: orInfinity(positiveInteger) };

/** The calls that tell an operator what a queue is doing. They change nothing. */
export class Inspection {
  readonly #admin: Admin;
  readonly #states: QueueStates;
  readonly #store: Store;
  readonly #runtime: Runtime;

  constructor(admin: Admin, families: Families, states: QueueStates) {
    this.#admin = admin;
    this.#states = states;
    this.#store = families.records.store;
    this.#runtime = families.records.runtime;
  }

  activity(queue: string): Promise<Activity> {
    const { broker, brokerClock } = this.#runtime;
    return this.#admin.run('activity', { queue, kind: 'read' }, async (ask) => {
      const [figures, demand] = await Promise.all([
        broker.request(async () => broker.connection!.activity?.(queue)),
        this.#demand(ask, queue),
      ]);
      const { finished, failed, nextCreatedAt, exists } = figures ?? {};
      const oldestWaitingMs =
        nextCreatedAt === undefined ? undefined : Math.max(0, Math.round(brokerClock.now() - (nextCreatedAt ?? Infinity)));
      return { finished, failed, oldestWaitingMs, demand, exists };
    });
  }

  deadLetterGroups(queue: string, options?: GroupOptions): Promise<DeadLetterGroups> {
    checkOptions(options, LIMIT_OPTIONS, 'deadLetterGroups');
    return this.#admin.run('deadLetterGroups', { queue }, (ask) => readGroups(ask, queue, options?.limit ?? 10_000));
  }

  blockers(queue: string): Promise<Blocker[]> {
    const store = this.#store;
    return this.#admin.run('blockers', { queue, kind: 'read' }, async () => {
      await store.broker.loaded;
      if (store.holdsQueues) return store.exists === false ? [] : this.#readBlockers(queue);
      // A request would wait for the store to come back, and its being away is the answer.
      while (store.broker.status.state === 'connecting') await store.broker.changed.next();
      const { status } = store.broker;
      if (status.state === 'disconnected') return [{ reason: 'store', error: status.error.message }];
      return this.#readBlockers(queue).catch((thrown: unknown): Blocker[] => {
        if (store.broker.status.state !== 'disconnected') throw thrown;
        return [{ reason: 'store', error: asNoticesError(thrown).message }];
      });
    });
  }

  /** The other figures need neither the store nor the right to count, so they do not fail with this one. */
  async #demand(ask: Ask, queue: string): Promise<number | undefined> {
    const store = this.#store;
    await store.broker.loaded;
    if (!store.holdsQueues) {
      while (store.broker.status.state === 'connecting') await store.broker.changed.next();
      if (store.broker.status.state === 'disconnected') return undefined;
    }
    try {
      const info = store.exists ? await this.#states.read(queue) : undefined;
      const paused = isPaused(info, store.clock.now());
      // Before the messages, so that a tick which fires meanwhile is not missed.
      const ticks = info?.hasSchedules && !paused ? await countDueTicks(store, queue, () => isQueueEmpty(this.#runtime.broker, queue)) : 0;
      const { waiting, running } = await countMessages(ask, this.#runtime.broker, queue, MOST_DEMAND);
      return running + (paused ? 0 : waiting + ticks);
    } catch (thrown) {
      const { code } = asNoticesError(thrown);
      if (code === 'UNSUPPORTED' || code === 'REFUSED' || (code === 'UNAVAILABLE' && !store.holdsQueues)) return undefined;
      throw thrown;
    }
  }

  async #readBlockers(queue: string): Promise<Blocker[]> {
    const [store, states] = [this.#store, this.#states];
    const { limits: { rate, concurrency, keyRate } = {}, pausedUntil = 0, hasKeyRates } = (await states.read(queue)) ?? {};
    const blockers = await Promise.all([
      rate && this.#rateBlocker(queue, rate),
      concurrency && this.#slotsBlocker(queue, concurrency),
      (keyRate ?? hasKeyRates) && this.#keyRateBlocker(queue, keyRate),
    ]);
    if (isPaused({ pausedUntil }, store.clock.now()))
      blockers.unshift({ reason: 'paused', until: pausedUntil === true ? undefined : new Date(pausedUntil) });
    return blockers.filter((blocker) => typeof blocker === 'object');
  }

  async #rateBlocker(queue: string, rate: Rate): Promise<Blocker | undefined> {
    const { max, perMs } = rate;
    const store = this.#store;
    const { log = [], reserved = {} } = (await store.get<RateEntry>(queue, RATE_KEY)).value ?? {};
    const counted = current([...log, ...Object.values(reserved)], rate, store.clock.now()).toSorted((a, b) => a[0] - b[0]);
    if (total(counted) < max) return undefined;
    const [at] = counted.find((_, index) => total(counted.slice(index + 1)) < max)!;
    return { reason: 'rate', max, perMs, until: new Date(at + windowMs(rate)) };
  }

  async #keyRateBlocker(queue: string, keyRate: Rate | undefined): Promise<Blocker | undefined> {
    const { broker } = this.#runtime;
    const limited = (await broker.request(async () => broker.connection!.keys?.limited(queue, MOST_LIMITED_KEYS))) ?? [];
    const rate = limited[0] && ((await this.#store.get<Rate>(queue, ownRateKey(limited[0].key))).value ?? keyRate);
    return rate && { reason: 'keyRate', ...rate, until: new Date(limited[0]!.until), keys: limited.map(({ key }) => key) };
  }

  async #slotsBlocker(queue: string, max: number): Promise<Blocker | undefined> {
    const store = this.#store;
    const { broker } = this.#runtime;
    const { value = {} } = await store.get<SlotsEntry>(queue, SLOTS_KEY);
    const running = total(Object.values(value).filter(([until]) => until > store.clock.now()));
    if (running < max) return undefined;
    // An idle worker keeps one slot, so the slots alone do not show that anything runs.
    const { waiting = 0, processing = 0 } = (await broker.request(async () => broker.connection!.admin?.stats(queue))) ?? {};
    return waiting > 0 || processing >= max ? { reason: 'concurrency', max, running } : undefined;
  }
}
