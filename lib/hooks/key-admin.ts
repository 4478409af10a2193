import type { Admin, Ask } from '../admin/admin.js';
import type { KeyConfiguration, PauseOptions, Rate } from '../api/features.js';
import type { KeysOptions, PeekedMessage, PeekOptions } from '../api/operations.js';
import type { KeyOptions } from '../api/options.js';
import { ownRateKey } from '../limits/key-rate.js';
import { pauseLength, rate } from '../limits/options.js';
import { checkOptions, invalid, label, positiveInteger, record, rule } from '../pipe/index.js';
import type { Check, KeyCounts, KeysFacet, Stats, Stored } from '../pipe/index.js';
import type { Scope } from '../runtime/call-sequencer.js';
import type { Schedules } from '../schedules/schedules.js';
import type { QueueStates } from '../store/queue-state.js';
import { Emptying } from '../tracking/emptying.js';
import type { Families } from '../tracking/families.js';

const MOST_KEYS = 10_000;
// A key is flushed this many messages at a time, so that no call holds the broker up.
const FLUSH_PAGE = 250;
// It starts nothing meanwhile. If the flushing process dies, it goes on after this long.
const FLUSH_HOLD_MS = 30_000;

const keysLimit = rule(`an integer from 1 to ${MOST_KEYS}`, (n) => Number.isInteger(n) && (n as number) > 0 && (n as number) <= MOST_KEYS);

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
    checkOptions(options, { limit: keysLimit }, 'keys');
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
      this.#admin.discard(queue);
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
    return this.#run('flushing one key', { queue, changes: true, isLong: true }, (ask) => this.#flush(ask, queue, key));
  }

  /** As in a flush of the whole queue, records are cancelled first, so that none waits for a deleted message if this process dies. */
  async #flush(ask: AskKeys, queue: string, key: string): Promise<void> {
    const { families, states, schedules } = this.#parts;
    const { records } = families;
    const emptying = new Emptying(families);
    const hold = (): Promise<void> => ask((keys) => keys.hold(queue, key, 'limited', FLUSH_HOLD_MS));
    const peek = (state: 'waiting' | 'delayed' | 'running', offset = 0): Promise<Stored[]> =>
      ask((keys) => keys.peek(queue, key, state, { offset, limit: FLUSH_PAGE }));

    const hasStore = records.store.exists !== false;
    const peekHeld = async (): Promise<Stored[]> => {
      const held: Stored[] = [];
      for (let page; hasStore && (page = await peek('running', held.length)).length > 0;) held.push(...page);
      return held;
    };

    await hold();
    const held = await peekHeld();
    await emptying.endForKeyFlush(queue, [], held, true);
    const spared = new Set<string>();
    for (let more = true; more;) {
      // In this order, since one may fall due between the two looks.
      if (hasStore && (await records.hasAny(queue)))
        await emptying.endForKeyFlush(queue, [...(await peek('delayed')), ...(await peek('waiting'))], [], true);
      const flushed = await ask((keys) => keys.flush(queue, key, FLUSH_PAGE), false);
      // Some may have been sent since the last look.
      if (hasStore && (await records.hasAny(queue)))
        await emptying.afterFlush(queue, [await records.of(queue, flushed.deleted)], false, Infinity);
      for (const id of flushed.spared ?? []) spared.add(id);
      if ((more = flushed.more)) await hold();
    }
    this.#admin.discard(queue);
    // Another flush or a change of rate may have ended the hold, so more may have been taken.
    const allHeld = new Map([...held, ...(await peekHeld())].map((message) => [message.id, message]));
    await emptying.endForKeyFlush(
      queue,
      [],
      [...allHeld.values()].filter(({ id }) => !spared.has(id)),
      false,
    );
    if (hasStore && (await states.read(queue))?.hasSchedules) await schedules.emptiedKey(queue, key);
    await ask((keys) => keys.endHold(queue, key, 'limited'));
  }

  #run<T>(what: string, scope: Scope, steps: (ask: AskKeys) => Promise<T>): Promise<T> {
    return this.#admin.run(what, scope, (ask: Ask) => steps((action, repeatable) => ask('keys', action, repeatable)));
  }
}
