import type { AdminHooks, Ask, DeadSelection } from '../admin/admin.js';
import type { PauseOptions, QueueConfiguration, QueueLimits } from '../api/features.js';
import { isPaused } from '../inspection/demand.js';
import { clearSelected } from '../inspection/error-groups.js';
import { forgetKeyRates } from '../limits/key-rate.js';
import { pauseLength, rate } from '../limits/options.js';
import { extraOf } from '../message/extra.js';
import { checkOptions, label, positiveInteger, type Envelope, type Selection, type Spared } from '../pipe/index.js';
import { unsupported } from '../runtime/connection-manager.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Schedules } from '../schedules/schedules.js';
import type { QueueStates } from '../store/queue-state.js';
import type { Store } from '../store/store.js';
import { withLastCall } from '../tracking/debounced.js';
import { Emptying } from '../tracking/emptying.js';
import type { Families } from '../tracking/families.js';
import type { TrackedSender } from '../tracking/tracked-sender.js';

const LIMIT_OPTIONS = { rate, concurrency: positiveInteger, keyRate: rate };

interface Parts {
  families: Families;
  states: QueueStates;
  schedules: Schedules;
  sender: TrackedSender;
}

/** The store's side of the calls that manage a queue as a whole. */
export class StoreAdmin implements AdminHooks {
  readonly #runtime: Runtime;
  readonly #store: Store;
  readonly #parts: Parts;
  readonly #emptying: Emptying;

  constructor(parts: Parts) {
    this.#runtime = parts.families.records.runtime;
    this.#store = parts.families.records.store;
    this.#parts = parts;
    this.#emptying = new Emptying(parts.families);
  }

  configure(queue: string, given: QueueLimits): (configureBroker: () => Promise<void>) => Promise<void> {
    checkOptions(given, LIMIT_OPTIONS, 'configureQueue');
    const [store, { states }] = [this.#store, this.#parts];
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
      if (!(await this.#hasStore())) return;
      let before: QueueLimits | undefined;
      await states.change(queue, (info) => ((before = info?.limits), { limits }));
      const keys = broker.connection!.keys;
      // Keys that wait for the former rate ask again.
      if (keys && before?.keyRate && JSON.stringify(before.keyRate) !== JSON.stringify(limits?.keyRate))
        await broker.request(() => keys.endHold(queue, undefined, 'limited'));
    };
  }

  async read(queue: string): Promise<QueueConfiguration & { paused: boolean }> {
    const [store, { states }] = [this.#store, this.#parts];
    const { limits, pausedUntil = 0 } = ((await this.#hasStore()) && (await states.read(queue))) || {};
    return { ...limits, paused: isPaused({ pausedUntil }, store.clock.now()) };
  }

  pause(queue: string, options: PauseOptions | undefined): () => Promise<void> {
    checkOptions(options, { forMs: pauseLength, key: label }, 'pauseQueue');
    const [store, { states }] = [this.#store, this.#parts];
    const forMs = options?.forMs;
    return async () => {
      await store.require('pauseQueue');
      await states.change(queue, ({ pausedUntil = 0 } = { origin: '' }) => ({
        pausedUntil: forMs === undefined || pausedUntil === true || Math.max(pausedUntil, store.clock.latest() + Math.ceil(forMs)),
      }));
    };
  }

  async resume(queue: string): Promise<void> {
    await this.#store.require('resumeQueue');
    await this.#parts.states.change(queue, () => ({ pausedUntil: undefined }));
  }

  empty(queue: string, deleted: boolean, emptyBroker: () => Promise<Spared>): Promise<void> {
    const { sender, states, schedules, families } = this.#parts;
    const { records } = families;
    return sender.aroundFlush(async (later) => {
      // A broker in this process must be emptied at once, and cannot outlive it.
      if (!this.#runtime.broker.local && (await this.#hasStore())) await this.#emptying.beforeFlush(queue, records.all(queue, later));
      const startedAt = this.#store.clock.now();
      for (const id of (await emptyBroker()) ?? []) later.add(id);
      if (!(await this.#hasStore())) return;
      const [info] = await Promise.all([
        states.read(queue),
        this.#emptying.afterFlush(queue, records.all(queue, later), deleted, startedAt),
      ]);
      if (info?.hasSchedules) await schedules.emptied(queue, deleted);
      if (!deleted || !info) return;
      if (info.hasKeyRates) await forgetKeyRates(this.#store, queue);
      await states.change(queue, () => ({ limits: undefined, pausedUntil: undefined, hasSchedules: undefined, hasKeyRates: undefined }));
    });
  }

  async withLatestContent<T extends Envelope>(queue: string, messages: T[]): Promise<T[]> {
    if (!this.#store.exists || !messages.some((message) => extraOf(message)?.debounce)) return messages;
    return Promise.all(messages.map(async (message) => (extraOf(message)?.debounce ? withLastCall(this.#store, queue, message) : message)));
  }

  async clearDead(
    ask: Ask,
    how: 'redrive' | 'purge',
    queue: string,
    selection: DeadSelection,
    clear: (selection: Selection) => Promise<number>,
  ): Promise<number> {
    const { ids, limit, group, diedBefore } = selection;
    const [hasStore, isFiltered] = [this.#store.exists || (await this.#hasStore()), (group ?? diedBefore) !== undefined];
    if (!hasStore && !isFiltered) return clear({ ids, limit });
    // Counted first, so that a message which gets the queue's first record and dies meanwhile is left alone.
    const dead = await ask('deadLetters', async () => (await this.#runtime.broker.connection!.admin?.stats(queue))?.dead);
    const hasRecords = hasStore && (await this.#parts.families.records.hasAny(queue));
    if (!hasRecords && !isFiltered && (ids ?? dead)) return clear({ ids, limit: ids ? limit : Math.min(limit, dead!) });
    const around = (those: readonly string[], work: () => Promise<number>): Promise<number> =>
      hasRecords || (hasStore && !dead) ? this.#emptying[how === 'purge' ? 'aroundPurge' : 'aroundRedrive'](queue, those, work) : work();
    // Brokers do not say which letters they moved, so these are read first and then named one by one.
    return clearSelected(ask, queue, selection, dead || Infinity, (letters) =>
      around(
        letters.map(({ id }) => id),
        () => clear({ ids: letters.map(({ id, ref = id }) => ref), limit: letters.length }),
      ),
    );
  }

  async #hasStore(): Promise<boolean> {
    await this.#store.broker.loaded;
    return this.#store.exists !== false;
  }
}
