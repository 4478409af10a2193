import type { AdminHooks, DeadSelection } from '../admin/admin.js';
import type { PauseOptions, QueueConfiguration, QueueLimits } from '../api/features.js';
import { checkOptions, positiveDuration, positiveInteger, record, type Check } from '../pipe/index.js';
import { unsupported } from '../runtime/connection-manager.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Schedules } from '../schedules/schedules.js';
import type { Flows } from '../steps/flows.js';
import type { TrackedSender } from '../tracking/tracked-sender.js';

const rate: Check = (value, name) => {
  record(value, name);
  const { max, perMs } = value as Record<string, unknown>;
  checkOptions(value, { max: () => {}, perMs: () => {} }, name);
  positiveInteger(max, `${name}.max`);
  positiveDuration(perMs, `${name}.perMs`);
};

const LIMIT_OPTIONS = { rate, concurrency: positiveInteger, keyRate: rate };

/** The store's side of the calls that manage a queue as a whole. */
export class QueueControl implements AdminHooks {
  readonly #runtime: Runtime;
  readonly #flows: Flows;
  readonly #schedules: Schedules;
  readonly #sender: TrackedSender;

  constructor(flows: Flows, schedules: Schedules, sender: TrackedSender) {
    this.#runtime = flows.records.runtime;
    this.#flows = flows;
    this.#schedules = schedules;
    this.#sender = sender;
  }

  configure(queue: string, given: QueueLimits): (configureBroker: () => Promise<void>) => Promise<void> {
    checkOptions(given, LIMIT_OPTIONS, 'configureQueue');
    const { store, states } = this.#flows;
    const { broker } = this.#runtime;
    const text = JSON.stringify(given, ['rate', 'concurrency', 'keyRate', 'max', 'perMs']);
    const limits = text === '{}' ? undefined : (JSON.parse(text) as QueueLimits);
    return async (configureBroker) => {
      if (limits && !store.exists) await store.require(`A limit (${Object.keys(limits).join(', ')})`);
      if (limits?.keyRate) {
        await broker.loaded;
        const keys = broker.traits?.keys;
        if (typeof keys === 'object' ? !queue.endsWith(keys.suffix) : !keys)
          throw unsupported(broker.traits!, 'keys on this queue, which keyRate needs');
      }
      await configureBroker();
      if (await this.#hasStore()) await states.change(queue, () => ({ limits }));
    };
  }

  async read(queue: string): Promise<QueueConfiguration & { paused: boolean }> {
    const { store, states } = this.#flows;
    const { limits, pausedUntil = 0 } = ((await this.#hasStore()) && (await states.read(queue))) || {};
    return { ...limits, paused: pausedUntil === true || pausedUntil > store.clock.now() };
  }

  pause(queue: string, options: PauseOptions | undefined): () => Promise<void> {
    checkOptions(options, { forMs: (value, name) => (value === 0 ? undefined : positiveDuration(value, name)) }, 'pauseQueue');
    const { store, states } = this.#flows;
    const forMs = options?.forMs;
    return async () => {
      await store.require('pauseQueue');
      await states.change(queue, ({ pausedUntil = 0 } = { origin: '' }) => ({
        pausedUntil: forMs === undefined || pausedUntil === true || Math.max(pausedUntil, store.clock.latest() + Math.ceil(forMs)),
      }));
    };
  }

  async resume(queue: string): Promise<void> {
    await this.#flows.store.require('resumeQueue');
    await this.#flows.states.change(queue, () => ({ pausedUntil: undefined }));
  }

  empty(queue: string, deleted: boolean, emptyBroker: () => Promise<void>): Promise<void> {
    const flows = this.#flows;
    const startedAt = this.#runtime.brokerClock.now();
    return this.#sender.aroundFlush(async (later, recorded) => {
      // A broker in this process must be emptied at once, and cannot outlive it.
      if (!this.#runtime.broker.local && (await this.#hasStore())) await flows.records.emptying(queue, later);
      await emptyBroker();
      if (!(await this.#hasStore())) return;
      await recorded();
      const info = await flows.states.read(queue);
      const withSteps = info?.hasSteps ? (await flows.idsWithSteps(queue)).filter((id) => !later.has(id)) : [];
      await flows.records.emptied(queue, deleted, startedAt, later);
      if (info?.hasSchedules) await this.#schedules.emptied(queue, deleted);
      const dead = new Set(deleted || withSteps.length === 0 ? [] : await this.#deadLetters(queue, Infinity));
      const certainlyGone = deleted || this.#runtime.broker.traits!.flushesDelayed;
      await Promise.all(withSteps.map(async (id) => dead.has(id) || (certainlyGone ? flows.clear(queue, id) : flows.markLeft(queue, id))));
      if (deleted && info)
        await flows.states.change(queue, () => ({
          limits: undefined,
          pausedUntil: undefined,
          hasSchedules: undefined,
          hasSteps: undefined,
        }));
    });
  }

  async clearDead(
    how: 'redrive' | 'purge',
    queue: string,
    { ids, limit, listed }: DeadSelection,
    clear: () => Promise<number>,
  ): Promise<number> {
    const flows = this.#flows;
    if (!flows.store.exists && !(await this.#hasStore())) return clear();
    // Brokers do not say which letters they moved, so they are read first, and only if the store could have anything about them.
    const reading = how === 'redrive' ? flows.store.list(queue, 'record') : flows.store.list(queue, 'step');
    if ((await reading.next()).done) return clear();
    const letters = listed ? ids! : await this.#deadLetters(queue, ids ? Infinity : limit);
    const wanted = ids && new Set(ids);
    const chosen = letters.filter((id) => wanted?.has(id) ?? true).slice(0, limit);
    if (how === 'redrive') return flows.records.aroundRedrive(queue, chosen, clear);
    const count = await clear();
    await Promise.all(chosen.map((id) => flows.clear(queue, id)));
    return count;
  }

  async #hasStore(): Promise<boolean> {
    await this.#flows.store.broker.loaded;
    return this.#flows.store.exists !== false;
  }

  async #deadLetters(queue: string, limit: number): Promise<string[]> {
    const { broker } = this.#runtime;
    const letters: string[] = [];
    while (letters.length < limit) {
      const page = { offset: letters.length, limit: Math.min(limit - letters.length, Number.MAX_SAFE_INTEGER) };
      const found = await broker.request(async () => (await broker.connection!.deadLetters?.list(queue, page)) ?? []);
      if (found.length === 0) break;
      for (const letter of found) letters.push(letter.id);
    }
    return letters;
  }
}
