import type { PauseOptions, QueueConfiguration, QueueLimits } from '../api/features.js';
import type { DeadLetter } from '../api/messages.js';
import type { PeekedMessage, PeekOptions } from '../api/operations.js';
import type { KeyOptions, PageOptions, SelectOptions } from '../api/options.js';
import { DeadLetterView, PeekedView } from '../message/stored.js';
import { checkOptions, date, duration, label, NoticesError, orInfinity, pattern as checkPattern, positiveDuration } from '../pipe/index.js';
import { positiveInteger, queueName, record, rule, text, wholeNumber } from '../pipe/index.js';
import type { Binding, Envelope, Facets, Finding, Page, Peeked, Selection, Spared, Stats } from '../pipe/index.js';
import type { Scope } from '../runtime/call-sequencer.js';
import { unsupported } from '../runtime/connection-manager.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Lease } from '../work/lease.js';
import { missingFeatures } from '../work/queue-hooks.js';
import { attemptOf } from '../work/retry-policy.js';

// With no `limit`, a page ends once its messages come to this.
const DEFAULT_PAGE_BYTES = 32 * 1024 * 1024;

const PAGE_OPTIONS = { limit: orInfinity(positiveInteger), offset: wholeNumber, maxBytes: orInfinity(positiveInteger) };
const STATES: unknown[] = ['waiting', 'delayed', 'running'];
// The features check a key, and get every call that has one.
const KEY_OPTION = { key: label };
const PEEK_OPTIONS = {
  ...PAGE_OPTIONS,
  ...KEY_OPTION,
  state: rule("'waiting', 'delayed' or 'running'", (value) => STATES.includes(value)),
};
// The hooks check the limits.
const anyLimit = (): void => {};
const SETTINGS = {
  maxLength: positiveInteger,
  ttlMs: positiveDuration,
  keyConcurrency: positiveInteger,
  rate: anyLimit,
  concurrency: anyLimit,
  keyRate: anyLimit,
};
const SELECT_OPTIONS = {
  limit: orInfinity(positiveInteger),
  ids: rule('an array of ids', (value) => Array.isArray(value) && value.every((id) => typeof id === 'string')),
  group: text,
  diedBefore: date,
};

/** Makes one request of a facet. `repeatable` is false if doing it twice would do more than doing it once. */
export type Ask = <K extends keyof Facets, T>(
  facet: K,
  action: (facet: NonNullable<Facets[K]>) => Promise<T>,
  repeatable?: boolean,
) => Promise<T>;

/** This instance's workers and `dequeue` calls. */
export interface Consumers {
  leasesOf(queue: string): Lease[];
  /** Lets go of what was read ahead from the queue. */
  discard(queue: string): void;
}

/** Which dead letters to redrive or purge. */
export type DeadSelection = Selection & Pick<SelectOptions, 'group' | 'diedBefore'>;

/** The store's side of these calls. Each is given the broker's side, to run at the right moment. */
export interface AdminHooks {
  /** Checks the limits now, and returns the action. */
  configure(queue: string, limits: QueueLimits): (configureBroker: () => Promise<void>) => Promise<void>;
  read(queue: string): Promise<QueueLimits & { paused: boolean }>;
  /** Checks the options now, and returns the action. */
  pause(queue: string, options: PauseOptions | undefined): () => Promise<void>;
  resume(queue: string): Promise<void>;
  empty(queue: string, deleted: boolean, emptyBroker: () => Promise<Spared>): Promise<void>;
  /** Gives each debounced message the content of its last call. */
  withLatestContent<T extends Envelope>(queue: string, messages: T[]): Promise<T[]>;
  /** `clear` moves the dead letters with these ids or refs, or any if there are none, up to a limit. */
  clearDead(
    ask: Ask,
    how: 'redrive' | 'purge',
    queue: string,
    selection: DeadSelection,
    clear: (selection: Selection) => Promise<number>,
  ): Promise<number>;
}

/** The calls that look at or manage a queue as a whole. */
export class Admin {
  readonly runtime: Runtime;
  readonly #hooks: AdminHooks | undefined;
  readonly #consumers: Consumers;

  constructor(runtime: Runtime, consumers: Consumers, hooks: AdminHooks | undefined) {
    this.#hooks = hooks;
    this.runtime = runtime;
    this.#consumers = consumers;
  }

  stats(queue: string, options?: KeyOptions): Promise<Stats> {
    checkOptions(options, KEY_OPTION, 'stats');
    return this.run('counting messages', { queue, kind: 'read' }, (ask) => ask('admin', (admin) => admin.stats(queue)));
  }

  flush(queue: string, options?: KeyOptions): Promise<void> {
    checkOptions(options, KEY_OPTION, 'flushQueue');
    return this.run('flushQueue', { queue, changes: true }, (ask) =>
      this.#empty(queue, false, async () => {
        const spared = await ask('admin', (admin) => admin.flush(queue), false);
        this.discard(queue);
        return spared;
      }),
    );
  }

  deleteQueue(queue: string): Promise<void> {
    return this.run('deleteQueue', { queue, changes: true }, (ask) =>
      this.#empty(queue, true, async () => {
        // What is taken from here on may belong to a new queue of the same name.
        const held = this.#consumers.leasesOf(queue);
        const restoring = this.runtime.declarations.forgetQueue(queue);
        if (restoring) await restoring;
        const spared = await ask('admin', (admin) => admin.deleteQueue(queue), false);
        this.runtime.bindings.delete(undefined, queue);
        const reason = new NoticesError('LEASE_LOST', `Queue ${JSON.stringify(queue)} was deleted, and this message with it.`);
        for (const lease of held) if (!lease.transaction) lease.drop(reason);
        this.discard(queue);
        return spared;
      }),
    );
  }

  configureQueue(queue: string, given: QueueConfiguration): Promise<void> {
    record(given, 'settings');
    checkOptions(given, SETTINGS, 'configureQueue');
    const { rate, concurrency, keyRate } = given;
    if (!this.#hooks && (rate ?? concurrency ?? keyRate) !== undefined) throw missingFeatures('A limit');
    const withLimits = this.#hooks?.configure(queue, { rate, concurrency, keyRate }) ?? ((configure): Promise<void> => configure());
    const { broker, declarations } = this.runtime;
    const settings = { maxLength: given.maxLength, ttlMs: given.ttlMs && Math.ceil(given.ttlMs), keyConcurrency: given.keyConcurrency };
    const names = (['maxLength', 'ttlMs', 'keyConcurrency'] as const).filter((name) => settings[name]);
    return this.run('configureQueue', { queue, changes: true }, (ask) =>
      withLimits(async () => {
        const restoring = declarations.forget({ queue, settings });
        if (restoring) await restoring;
        await ask('settings', (facet) => {
          const missing = names.find((name) => !facet.supported.includes(name));
          if (missing) throw unsupported(broker.traits!, `${missing} on a queue`);
          return facet.configure(queue, settings);
        });
        if (names.length > 0) declarations.add({ queue, settings });
      }),
    );
  }

  queueSettings(queue: string, options?: KeyOptions): Promise<QueueConfiguration & { paused: boolean }> {
    checkOptions(options, KEY_OPTION, 'queueSettings');
    return this.run('queueSettings', { queue, kind: 'read' }, async (ask) => {
      const [settings, limits] = await Promise.all([ask('settings', (facet) => facet.read(queue)), this.#hooks?.read(queue)]);
      return JSON.parse(JSON.stringify({ ...settings, paused: false, ...limits })) as QueueConfiguration & { paused: boolean };
    });
  }

  pause(queue: string, options: PauseOptions | undefined): Promise<void> {
    if (!this.#hooks) throw missingFeatures('pauseQueue');
    return this.run('pauseQueue', { queue }, this.#hooks.pause(queue, options));
  }

  resume(queue: string, options?: KeyOptions): Promise<void> {
    checkOptions(options, KEY_OPTION, 'resumeQueue');
    if (!this.#hooks) throw missingFeatures('resumeQueue');
    return this.run('resumeQueue', { queue }, () => this.#hooks!.resume(queue));
  }

  requeueExpired(queue: string, olderThanMs: number): Promise<number> {
    duration(olderThanMs, 'olderThanMs');
    return this.run('requeueExpired', { queue }, (ask) => ask('requeueExpired', (requeue) => requeue(queue, olderThanMs)));
  }

  async peek(queue: string, options?: PeekOptions): Promise<PeekedMessage[]> {
    checkOptions(options, PEEK_OPTIONS, 'peek');
    const { state = 'waiting', key } = options ?? {};
    const read = (ask: Ask, page: Page): Promise<Peeked[]> => {
      if (key) return ask('keys', (keys) => keys.peek(queue, key, state, page));
      return state === 'waiting' ? ask('peek', (peek) => peek(queue, page)) : ask('peekState', (peek) => peek(queue, state, page));
    };
    const found = await this.#readPages(
      key ? 'peek for one key' : state === 'waiting' ? 'peek' : `listing ${state} messages`,
      queue,
      options,
      read,
    );
    return found.map((stored) => new PeekedView(queue, stored, attemptOf(stored), this.runtime.codec));
  }

  async deadLetters(queue: string, options?: PageOptions): Promise<DeadLetter[]> {
    checkOptions(options, PAGE_OPTIONS, 'deadLetters');
    const found = await this.#readPages('deadLetters', queue, options, (ask, page) => ask('deadLetters', (dead) => dead.list(queue, page)));
    return found.map((letter) => new DeadLetterView(queue, letter, this.runtime.codec));
  }

  /** Redrives or purges dead letters, a piece at a time. */
  clearDead(how: 'redrive' | 'purge', queue: string, options?: SelectOptions): Promise<number> {
    const method = how === 'purge' ? 'purgeDeadLetters' : how;
    checkOptions(options, SELECT_OPTIONS, method);
    const { broker } = this.runtime;
    const { group, diedBefore } = options ?? {};
    const filtered = (group ?? diedBefore) !== undefined;
    const given = options?.ids && [...new Set(options.ids)];
    if (filtered && given) throw new NoticesError('INVALID_ARGUMENT', `${method} cannot take ids together with group or diedBefore`);
    if (filtered && !this.#hooks) throw missingFeatures('group or diedBefore');
    const selection = { ids: given, limit: Math.min(options?.limit ?? Infinity, Number.MAX_SAFE_INTEGER) };
    const clear = async (ask: Ask, { ids, limit: wanted }: Selection): Promise<number> => {
      const move = (limit: number): Promise<number> => ask('deadLetters', (dead) => dead[how](queue, { limit, ids }), false);
      if (ids?.length === 0) return 0;
      if (ids || broker.local) return move(wanted);
      // Stop at those that are dead now, or a worker that fails them again would keep this going.
      const dead = await ask('deadLetters', async () => (await broker.connection!.admin?.stats(queue))?.dead);
      const limit = Math.min(wanted, dead || wanted);
      let total = 0;
      for (let moved = -1; moved !== 0 && total < limit; total += moved) moved = await move(limit - total);
      return total;
    };
    return this.run(
      method,
      { queue },
      (ask) =>
        this.#hooks?.clearDead(ask, how, queue, { ...selection, group, diedBefore }, (some) => clear(ask, some)) ?? clear(ask, selection),
    );
  }

  bind(pattern: string, queue: string): Promise<void> {
    checkPattern(pattern, 'The pattern');
    return this.run('bindings', { queue, pattern }, async (ask) => {
      this.runtime.bindings.add(pattern, queue);
      await ask('bindings', (bindings) => bindings.bind(pattern, queue));
      this.runtime.declarations.add({ pattern, queue });
    });
  }

  unbind(pattern: string, queue: string): Promise<void> {
    checkPattern(pattern, 'The pattern');
    return this.run('bindings', { queue, pattern }, async (ask) => {
      const restoring = this.runtime.declarations.forget({ pattern, queue });
      if (restoring) await restoring;
      await ask('bindings', (bindings) => bindings.unbind(pattern, queue));
      this.runtime.bindings.delete(pattern, queue);
    });
  }

  async bindings(): Promise<Binding[]> {
    const bindings = await this.#list('bindings', (ask) => ask('bindings', (facet) => facet.list()));
    const sortKey = ({ queue, pattern }: Binding): string => `${queue}\n${pattern}`;
    return bindings.toSorted((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
  }

  async queues(): Promise<string[]> {
    return (await this.#list('listing queues', (ask) => ask('queues', (queues) => queues()))).toSorted();
  }

  diagnose(): Promise<Finding[]> {
    return this.run('diagnose', {}, (ask) => ask('admin', (admin) => admin.diagnose()));
  }

  #empty(queue: string, deleted: boolean, emptyBroker: () => Promise<Spared>): Promise<void> {
    return this.#hooks?.empty(queue, deleted, emptyBroker) ?? emptyBroker().then(() => {});
  }

  /** Lets go of what this instance read ahead from a queue, after a flush or a key's pause. */
  discard(queue: string): void {
    // Where the broker leaves held messages alone, they are still to be handled.
    if (this.runtime.broker.traits?.flushesDelayed) this.#consumers.discard(queue);
  }

  #list<T>(what: string, steps: (ask: Ask) => Promise<T>): Promise<T> {
    const earlier = this.runtime.sequencer.changesMade();
    return this.run(what, {}, (ask) => (earlier ? earlier.then(() => steps(ask)) : steps(ask)));
  }

  #readPages<T extends Envelope>(
    method: string,
    queue: string,
    options: PageOptions | undefined,
    read: (ask: Ask, page: Page) => Promise<T[]>,
  ): Promise<T[]> {
    const { offset = 0, limit = 100 } = options ?? {};
    // Some brokers read by taking and handing back, so this is not of the `read` kind, whose calls overlap.
    return this.run(method, { queue }, async (ask) => {
      const found: T[] = [];
      let room = options?.maxBytes ?? (options?.limit === undefined ? DEFAULT_PAGE_BYTES : Infinity);
      let largest = 0;
      while (found.length < limit) {
        const { traits } = this.runtime.broker;
        // A pipe may read all that it is asked for at once, so find out the sizes first. An unordered queue is best read in one go.
        const fitting = room < Infinity && (!traits || traits.orderedQueues) ? Math.ceil(room / (largest || room / 4)) : Infinity;
        const page = await read(ask, {
          offset: offset + found.length,
          limit: Math.min(limit - found.length, fitting, Number.MAX_SAFE_INTEGER),
        });
        if (page.length === 0) break;
        for (const item of (await this.#hooks?.withLatestContent(queue, page)) ?? page) {
          found.push(item);
          largest = Math.max(largest, item.body.length);
          if ((room -= item.body.length) <= 0) return found;
        }
      }
      return found;
    });
  }

  /** `what` names the feature, for a pipe that lacks it. */
  run<T>(what: string, scope: Scope, steps: (ask: Ask) => Promise<T>): Promise<T> {
    const { broker, sequencer } = this.runtime;
    if ('queue' in scope) queueName(scope.queue, 'The queue name');
    this.runtime.assertOpen();
    const calledAt = this.runtime.clock.monotonicMs();
    const ask: Ask = (facet, action, repeatable = true) =>
      broker.request(() => action(broker.facet(facet, what)), { calledAt, repeatable });
    return sequencer.run(scope, () => steps(ask));
  }
}
