import type { Admin, Ask } from '../admin/admin.js';
import type { KeyConfiguration, PauseOptions, Rate } from '../api/features.js';
import type { KeysOptions, PeekedMessage, PeekOptions } from '../api/operations.js';
import type { KeyOptions } from '../api/options.js';
import { ownRateKey } from '../limits/key-rate.js';
import { pauseLength, rate } from '../limits/options.js';
import { checkOptions, integerUpTo, invalid, label, positiveInteger, record } from '../pipe/index.js';
import type { Check, HoldReason, KeyCounts, KeysFacet, Stats, Stored } from '../pipe/index.js';
import type { Scope } from '../runtime/call-sequencer.js';
import type { Schedules } from '../schedules/schedules.js';
import type { QueueStates } from '../store/queue-state.js';
import { Emptying } from '../tracking/emptying.js';
import type { Families } from '../tracking/families.js';

const MOST_KEYS = 10_000;
// A key is flushed this many messages at a time, so that no call holds the broker up.
const FLUSH_PAGE = 1000;
const MANY = 100;
// In this order, since a message may come back or fall due between two looks.
const STATES = ['running', 'delayed', 'waiting'] as const;
// It starts nothing meanwhile. If the flushing process dies, it goes on after this long.
const FLUSH_HOLD_MS = 30_000;

function keyOf(options: KeyOptions, method: string, others?: Record<string, Check>): string {
  if (others) checkOptions(options, { key: label, ...others }, method);
  if (options.key === undefined) throw invalid('key', `a key, or left out for ${method} to mean the whole queue`, undefined);
  return options.key;
}

type AskKeys = <T>(action: (keys: KeysFacet) => Promise<T>, repeatable?: boolean) => Promise<T>;

interface Parts {
  families: Families;
  states: QueueStates;
  schedules: Schedules;
}

/** The calls that look at or manage one key of a queue. */
export class KeyAdmin {
  readonly #admin: Admin;
  readonly #parts: Parts;

  constructor(admin: Admin, parts: Parts) {
    this.#admin = admin;
    this.#parts = parts;
  }

  stats(queue: string, options: KeyOptions): Promise<Stats> {
    const key = keyOf(options, 'stats', {});
    return this.#run('stats for one key', { queue, kind: 'read' }, (ask) => ask((keys) => keys.stats(queue, key)));
  }

  peek(queue: string, options: PeekOptions): Promise<PeekedMessage[]> {
    keyOf(options, 'peek');
    return this.#admin.peek(queue, options);
  }

  async largest(queue: string, options?: KeysOptions): Promise<KeyCounts[]> {
    checkOptions(options, { limit: integerUpTo(MOST_KEYS) }, 'keys');
    const found = await this.#run('listing keys', { queue, kind: 'read' }, (ask) =>
      ask((keys) => keys.largest(queue, options?.limit ?? 100)),
    );
    return found.toSorted((a, b) => b.waiting + b.processing - a.waiting - a.processing || (a.key < b.key ? -1 : 1));
  }

  pause(queue: string, options: PauseOptions): Promise<void> {
    const key = keyOf(options, 'pauseQueue', { forMs: pauseLength });
    const ms = Math.ceil(options.forMs ?? Infinity);
    return this.#run('pausing one key', { queue }, async (ask) => {
      await ask((keys) => keys.hold(queue, key, 'paused', ms));
      await this.#handBack(queue);
    });
  }

  resume(queue: string, options: KeyOptions): Promise<void> {
    const key = keyOf(options, 'resumeQueue', {});
    return this.#run('pausing one key', { queue }, (ask) => ask((keys) => keys.endHold(queue, key, 'paused')));
  }

  configure(queue: string, key: string, settings: KeyConfiguration): Promise<void> {
    label(key, 'The key');
    record(settings, 'settings');
    checkOptions(settings, { concurrency: positiveInteger, rate }, 'configureKey');
    const { store } = this.#parts.families.records;
    const [{ concurrency }, value] = [settings, settings.rate && { max: settings.rate.max, perMs: settings.rate.perMs }];
    return this.#run('configureKey', { queue }, async (ask) => {
      if (value) await store.require("A key's rate");
      await ask((keys) => keys.configure(queue, key, concurrency));
      if (store.exists === false) return;
      if (value) await this.#parts.states.change(queue, () => ({ hasKeyRates: true }));
      const change = (found: Rate | undefined): { value: Rate | undefined } | undefined =>
        JSON.stringify(found) === JSON.stringify(value) ? undefined : { value };
      await store.update(queue, ownRateKey(key), change);
      // If it waits for a former rate, it asks again.
      await ask((keys) => keys.endHold(queue, key, 'limited'));
    });
  }

  queueSettings(queue: string, options: KeyOptions): Promise<KeyConfiguration & { paused: boolean }> {
    const key = keyOf(options, 'queueSettings', {});
    const { store } = this.#parts.families.records;
    return this.#run('settings for one key', { queue, kind: 'read' }, async (ask) => {
      const { concurrency, paused } = await ask((keys) => keys.read(queue, key));
      const own = store.exists === false ? undefined : (await store.get<Rate>(queue, ownRateKey(key))).value;
      return { ...(concurrency && { concurrency }), ...(own && { rate: own }), paused };
    });
  }

  flush(queue: string, options: KeyOptions): Promise<void> {
    const key = keyOf(options, 'flushQueue', {});
    const reason = `flush:${this.#admin.runtime.clock.newId()}` as const;
    return this.#run('flushing one key', { queue, changes: true, isLong: true }, async (ask) => {
      const endHold = (): Promise<void> => ask((keys) => keys.endHold(queue, key, reason));
      await this.#flush(ask, queue, key, reason).then(endHold, (thrown: unknown) => {
        // The broker may be away, so the caller does not wait for this.
        endHold().catch(() => {});
        throw thrown;
      });
    });
  }

  /** A message's record is ended before the message is deleted, so that none waits for a deleted message if this process dies. */
  async #flush(ask: AskKeys, queue: string, key: string, reason: HoldReason): Promise<void> {
    const { families, states, schedules } = this.#parts;
    const { store, runtime } = families.records;
    const [emptying, hasStore, startedAt] = [new Emptying(families), store.exists !== false, runtime.brokerClock.now()];
    const peek = (state: 'waiting' | 'delayed' | 'running', offset = 0): Promise<Stored[]> =>
      ask((keys) => keys.peek(queue, key, state, { offset, limit: FLUSH_PAGE }));
    const seenHeld = new Set<string>();
    const peekHeld = async (): Promise<Stored[]> => {
      const all: Stored[] = [];
      for (let page; (page = await peek('running', all.length)).length > 0;) all.push(...page);
      return all.filter(({ id }) => !seenHeld.has(id) && seenHeld.add(id));
    };
    /** Resolves with whether to look for more. Others may go on sending, so a few new messages are no reason. */
    const flushPage = async (state: (typeof STATES)[number]): Promise<boolean> => {
      await ask((keys) => keys.hold(queue, key, reason, FLUSH_HOLD_MS));
      const found = await (state === 'running' ? peekHeld() : peek(state));
      const ids = hasStore ? await emptying.beforeKeyFlush(queue, found, state === 'running') : found.map(({ id }) => id);
      if (ids.length > 0) await ask((keys) => keys.flush(queue, key, ids), false);
      return found.length >= MANY || found.some(({ createdAt }) => createdAt <= startedAt);
    };
    for (let again = true; again;) {
      again = false;
      const lapsesAt = runtime.clock.monotonicMs() + FLUSH_HOLD_MS;
      for (const state of STATES) while (await flushPage(state)) again = true;
      // With no hold, a message may have been taken between two looks.
      again ||= runtime.clock.monotonicMs() >= lapsesAt;
    }
    await this.#handBack(queue);
    if (hasStore && (await states.read(queue))?.hasSchedules) await schedules.emptiedKey(queue, key);
  }

  /** Workers hand back what they have read ahead: this instance's at once, and the others' when the store tells them. */
  async #handBack(queue: string): Promise<void> {
    const { store } = this.#parts.families.records;
    this.#admin.discard(queue);
    if (store.exists !== false) await this.#parts.states.change(queue, () => ({ handBack: store.newVersion() }));
  }

  #run<T>(what: string, scope: Scope, steps: (ask: AskKeys) => Promise<T>): Promise<T> {
    return this.#admin.run(what, scope, (ask: Ask) => steps((action, repeatable) => ask('keys', action, repeatable)));
  }
}
