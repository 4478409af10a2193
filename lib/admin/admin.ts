import type { DeadLetter, StoredMessage } from '../api/messages.js';
import type { PageOptions, SelectOptions } from '../api/options.js';
import { unsupported } from '../runtime/connection-manager.js';
import { CHANNELS } from '../runtime/call-sequencer.js';
import type { Runtime } from '../runtime/runtime.js';
import { pattern as checkPattern, queueName } from '../pipe/names.js';
import { DeadLetterView, MessageView } from '../message/stored.js';
import { checkOptions, duration, monotonicMs, NoticesError, orInfinity, positiveDuration, positiveInteger } from '../pipe/index.js';
import { record, rule, wholeNumber } from '../pipe/index.js';
import type { Binding, Connection, Finding, Page, QueueSettings, Stats, Traits } from '../pipe/index.js';
import { attemptOf } from '../work/retry-policy.js';

const PAGE_OPTIONS = { limit: orInfinity(positiveInteger), offset: wholeNumber };
const SELECT_OPTIONS = {
  limit: orInfinity(positiveInteger),
  ids: rule('an array of ids', (value) => Array.isArray(value) && value.every((id) => typeof id === 'string')),
};

type Action<T> = (connection: Connection, traits: Traits) => Promise<T>;
type Ask = <T>(action: Action<T>, repeatable?: boolean) => Promise<T>;

function need(traits: Traits, trait: keyof Traits, what: string = trait): void {
  if (!traits[trait]) throw unsupported(traits, what);
}

/** The calls that look at or manage a queue as a whole. */
export class Admin {
  readonly #runtime: Runtime;
  readonly #emptied: (queue: string) => void;

  constructor(runtime: Runtime, emptied: (queue: string) => void) {
    this.#runtime = runtime;
    this.#emptied = emptied;
  }

  stats(name: string): Promise<Stats> {
    return this.#about(name, 'read', (ask) => ask((connection) => connection.stats(name)));
  }

  async length(name: string): Promise<number> {
    return (await this.stats(name)).waiting;
  }

  flush(name: string): Promise<void> {
    return this.#about(name, undefined, async (ask) => {
      await ask((connection) => connection.flush(name), false);
      this.#discard(name);
    });
  }

  deleteQueue(name: string): Promise<void> {
    return this.#about(name, undefined, async (ask) => {
      // What is taken from here on may belong to a new queue of the same name.
      const held = [...this.#runtime.managers].flatMap((manager) => (manager.queue === name ? manager.leases : []));
      const restoring = this.#runtime.declarations.forgetQueue(name);
      if (restoring) await restoring;
      await ask((connection) => connection.deleteQueue(name), false);
      const reason = new NoticesError('LEASE_LOST', `Queue ${JSON.stringify(name)} was deleted, and this message with it.`);
      for (const lease of held) lease.drop(reason);
      this.#discard(name);
    });
  }

  configureQueue(name: string, settings: QueueSettings): Promise<void> {
    record(settings, 'settings');
    checkOptions(settings, { maxLength: positiveInteger, ttlMs: positiveDuration }, 'configureQueue');
    const { maxLength } = settings;
    const ttlMs = settings.ttlMs && Math.ceil(settings.ttlMs);
    const declaration = { queue: name, settings: { maxLength, ttlMs } };
    return this.#about(name, undefined, async (ask) => {
      const restoring = this.#runtime.declarations.forget(declaration);
      if (restoring) await restoring;
      await ask(async (connection, traits) => {
        if (maxLength) need(traits, 'maxLength');
        if (ttlMs) need(traits, 'queueTtl', 'ttlMs on a whole queue');
        await connection.configureQueue?.(name, declaration.settings);
      });
      if (maxLength || ttlMs) this.#runtime.declarations.add(declaration);
    });
  }

  requeueExpired(name: string, olderThanMs: number): Promise<number> {
    duration(olderThanMs, 'olderThanMs');
    return this.#about(name, undefined, (ask) =>
      ask((connection, traits) => {
        need(traits, 'requeueExpired');
        return connection.requeueExpired!(name, olderThanMs);
      }),
    );
  }

  async peek(name: string, options?: PageOptions): Promise<StoredMessage[]> {
    const found = await this.#read(name, options, 'peek', (page) => (connection, traits) => {
      need(traits, 'peek');
      return connection.peek!(name, page);
    });
    return found.map((stored) => new MessageView(name, stored, attemptOf(stored), this.#runtime.codec));
  }

  async deadLetters(name: string, options?: PageOptions): Promise<DeadLetter[]> {
    const found = await this.#read(name, options, 'deadLetters', (page) => (connection) => connection.deadLetters(name, page));
    return found.map((record) => new DeadLetterView(name, record, this.#runtime.codec));
  }

  /** Redrives or purges dead letters, a piece at a time. */
  clearDead(method: 'redrive' | 'purgeDeadLetters', name: string, options?: SelectOptions): Promise<number> {
    checkOptions(options, SELECT_OPTIONS, method);
    const ids = options?.ids && [...new Set(options.ids)];
    const wanted = options?.limit ?? Number.MAX_SAFE_INTEGER;
    return this.#about(name, undefined, async (ask) => {
      const move = (limit: number): Promise<number> => ask((connection) => connection[method](name, { limit, ids }), false);
      if (ids?.length === 0) return 0;
      if (ids || this.#runtime.broker.traits?.inProcess) return move(Math.min(wanted, Number.MAX_SAFE_INTEGER));
      // Stop at those that are dead now, or a worker that fails them again would keep this going.
      const { dead } = await ask((connection) => connection.stats(name));
      const limit = Math.min(wanted, dead || Number.MAX_SAFE_INTEGER);
      let total = 0;
      for (let moved = -1; moved !== 0 && total < limit; total += moved) moved = await move(limit - total);
      return total;
    });
  }

  binding(method: 'bind' | 'unbind', pattern: string, name: string): Promise<void> {
    checkPattern(pattern, 'The pattern');
    queueName(name, 'The queue name');
    const { declarations } = this.#runtime;
    const binding = { pattern, queue: name };
    return this.#run([CHANNELS, name], undefined, async (ask) => {
      const restoring = method === 'unbind' && declarations.forget(binding);
      if (restoring) await restoring;
      await ask((connection) => connection[method](pattern, name));
      if (method === 'bind') declarations.add(binding);
    });
  }

  bindings(): Promise<Binding[]> {
    const earlier = this.#runtime.sequencer.latch()?.opened;
    return this.#run([], 'read', async (ask) => {
      await earlier;
      const bindings = await ask((connection, traits) => {
        if (!connection.bindings) throw unsupported(traits, 'listing bindings');
        return connection.bindings();
      });
      const sortKey = ({ queue, pattern }: Binding): string => `${queue}\n${pattern}`;
      return bindings.toSorted((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
    });
  }

  queues(): Promise<string[]> {
    const earlier = this.#runtime.sequencer.latch()?.opened;
    return this.#run([], 'read', async (ask) => {
      await earlier;
      const names = await ask((connection, traits) => {
        need(traits, 'queues', 'listing queues');
        return connection.queues!();
      });
      return names.toSorted();
    });
  }

  diagnose(): Promise<Finding[]> {
    return this.#run([], 'read', (ask) => ask((connection) => connection.diagnose()));
  }

  #discard(name: string): void {
    // Where the broker leaves held messages alone, they are still to be handled.
    if (this.#runtime.broker.traits?.flushesDelayed) this.#emptied(name);
  }

  #read<T>(name: string, options: PageOptions | undefined, method: string, read: (page: Page) => Action<T[]>): Promise<T[]> {
    checkOptions(options, PAGE_OPTIONS, method);
    const { offset = 0, limit = 100 } = options ?? {};
    // Some brokers read by taking and handing back, so two reads of one queue do not overlap.
    return this.#about(name, undefined, async (ask) => {
      const found: T[] = [];
      while (found.length < limit) {
        const page = await ask(read({ offset: offset + found.length, limit: Math.min(limit - found.length, Number.MAX_SAFE_INTEGER) }));
        if (page.length === 0) break;
        for (const item of page) found.push(item);
      }
      return found;
    });
  }

  #about<T>(name: string, kind: string | undefined, steps: (ask: Ask) => Promise<T>): Promise<T> {
    queueName(name, 'The queue name');
    return this.#run([name], kind, steps);
  }

  #run<T>(scopes: string[], kind: string | undefined, steps: (ask: Ask) => Promise<T>): Promise<T> {
    const { broker, sequencer } = this.#runtime;
    this.#runtime.assertOpen();
    const calledAt = monotonicMs();
    return sequencer.run(scopes, kind, () => steps((action, repeatable = true) => broker.request(action, { calledAt, repeatable })));
  }
}
