import { expect } from 'chai';
import { NEVER, newId, type Delivery, type Pipe } from '../../lib/pipe/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { Random } from '../simulator/random.js';
import { HOUR_MS, openSide, outcomesOf, plain, seeds, type Side } from './differential.js';
import { range } from './instances.js';
import { messageFor, request } from './store-contract.js';

// As differential.ts, for priorities and the `keys` facet. Pipes may differ in whose turn it is, so a take takes all that it can.

const CALLS = 120;
const KEYS = ['k', 'k', 'kk', 'l é'];
const DISTINCT_KEYS = [...new Set(KEYS)];
const REASONS = ['paused', 'limited', 'flush:1', 'flush:2'] as const;
const STATES = ['waiting', 'delayed', 'running'] as const;
const ALL = { offset: 0, limit: 1000 };

/** One hand-out of a message, on both sides. */
interface Taken {
  id: string;
  key: string | undefined;
  consumer: number;
  deliveries: Delivery[];
  /** Whether it took one of its key's places. */
  isFirst: boolean;
  state: 'held' | 'key flushed' | 'stale';
}

const idsOf = (messages: readonly { id: string }[]) => messages.map(({ id }) => id);

class Run {
  readonly trace: string[] = [];
  readonly #random: Random;
  readonly #sides: Side[];
  readonly #met: Set<string>;
  readonly #priorities: (number | undefined)[];
  readonly #ids: string[] = [];
  /** The messages that have a place in their key, among others that have left. */
  readonly #started = new Set<string>();
  #taken: Taken[] = [];

  constructor(seed: number, sides: Side[], met: Set<string>) {
    this.#random = new Random(Math.imul(seed, 0x2545f491));
    this.#sides = sides;
    this.#met = met;
    this.#priorities = this.#random.pick([[undefined], [undefined, undefined, 3], [undefined, -10, -1, 10]]);
  }

  async step(): Promise<void> {
    const weighted = { send: 4, take: 6, settle: 6, wake: 1, configure: 2, hold: 2, read: 3, disturb: 2 } as const;
    await this[
      this.#random.pick(Object.entries(weighted).flatMap(([name, weight]) => Array<keyof typeof weighted>(weight).fill(name as any)))
    ]();
  }

  async send(): Promise<void> {
    const random = this.#random;
    const messages = range(random.between(1, 4)).map(() => {
      const id = `00000000-0000-7000-8000-${`${this.#ids.length}`.padStart(12, '0')}`;
      this.#ids.push(id);
      const [key, priority, delayMs] = [
        random.maybe(0.8, random.pick(KEYS)),
        random.pick(this.#priorities),
        random.maybe(0.1, HOUR_MS) ?? 0,
      ];
      return messageFor('jobs', 0, { id, key, priority, delayMs, commit: delayMs ? this.#commit() : undefined });
    });
    const given = messages.map(({ id, key, priority, delayMs }) => [id, key, priority, delayMs]);
    await this.#both('send', given, async ({ connection }) => outcomesOf(await connection.send(messages, request())));
  }

  async take(): Promise<number> {
    const [consumer, max, all] = [this.#random.between(0, 1), this.#random.pick([1, 3, 100]), [] as Delivery[][]];
    await this.#both('take', { consumer, max }, async ({ consumers }, side) => {
      const taken: Delivery[] = [];
      for (let more; (more = await consumers[consumer]!.take(max, 0, NEVER)).length > 0;) taken.push(...more);
      all[side] = taken.toSorted((a, b) => a.id.localeCompare(b.id));
      return {
        taken: all[side].map(({ id, key, priority = 0, failures, crashes }) => [id, key, priority, failures, crashes]),
        priorities: taken.map(({ priority = 0 }) => priority),
        order: DISTINCT_KEYS.map((key) => idsOf(taken.filter((each) => each.key === key && !this.#started.has(each.id)))),
      };
    });
    all[0]!.forEach(({ id, key }, n) => {
      this.#taken.push({ id, key, consumer, deliveries: all.map((each) => each[n]!), isFirst: !this.#started.has(id), state: 'held' });
      this.#started.add(id);
    });
    return all[0]!.length;
  }

  async settle(): Promise<void> {
    const random = this.#random;
    const consumer = random.between(0, 1);
    // Lib releases the last message first.
    const batch = this.#taken.filter((each) => each.consumer === consumer && random.chance(0.6)).toReversed();
    const draw = ({ id, key, deliveries }: Taken) =>
      random.pick<object>([
        { kind: 'ack' },
        { kind: 'release' },
        { kind: 'release', unstarted: true },
        { kind: 'release', unstarted: true, holdKeyMs: key && random.maybe(0.4, HOUR_MS) },
        { kind: 'renew', leaseMs: HOUR_MS },
        { kind: 'retry', delayMs: 0, failures: deliveries[0]!.failures + 1 },
        { kind: 'retry', delayMs: HOUR_MS, failures: deliveries[0]!.failures, commit: this.#commit(), unstarted: /[13579]$/.test(id) },
        { kind: 'deadLetter', failure: { attempt: 1, diedAt: 1, error: { message: 'no' } } },
      ]);
    await this.#settle(consumer, batch, batch.map(draw));
  }

  async wake(ids = this.#ids.filter(() => this.#random.chance(0.5))): Promise<void> {
    // One at a time, since the rules give no order to the messages of one wake.
    const delayed = idsOf(await this.#sides[0]!.notices.peek('jobs', { state: 'delayed', limit: 1000 }));
    for (const id of ids.filter((each) => delayed.includes(each)))
      await this.#both(
        'wake',
        id,
        async ({ store }) => (await store.commit('jobs', [{ ...this.#commit(), wake: [id] }], request())).conflicts,
      );
  }

  async configure(): Promise<void> {
    const random = this.#random;
    // The rules do not say which goes on first, if more of one priority have started than the key has places.
    const least = Math.max(1, ...(await Promise.all(DISTINCT_KEYS.map((key) => this.#mostStarted(key)))));
    const [key, places] = [random.pick(KEYS), random.between(least, Math.max(least, 3))];
    if (random.chance(0.5)) {
      const keyConcurrency = places === 1 ? undefined : places;
      return this.#both('keyConcurrency', places, ({ connection }) => connection.settings!.configure('jobs', { keyConcurrency }));
    }
    const own = least === 1 && random.chance(0.5) ? undefined : places;
    await this.#both('configure', [key, own], ({ connection }) => connection.keys!.configure('jobs', key, own));
  }

  async hold(): Promise<void> {
    const random = this.#random;
    const [key, reason] = [random.pick(KEYS), random.pick(REASONS)];
    const ms = reason === 'paused' ? random.pick([HOUR_MS, Infinity]) : HOUR_MS;
    // Any one reason holds a key, and keys must be free most of the time.
    if (random.chance(0.6 / REASONS.length))
      return this.#both('hold', [key, reason, ms], ({ connection }) => connection.keys!.hold('jobs', key, reason, ms));
    const ended = random.maybe(0.5, key);
    await this.#both('endHold', [ended, reason], ({ connection }) => connection.keys!.endHold('jobs', ended, reason));
  }

  async read(): Promise<void> {
    const [key, limit] = [this.#random.pick(KEYS), this.#random.between(1, 2)];
    await this.#both('read', [key, limit], async ({ connection: { keys, admin } }) => {
      const [waiting, delayed, running] = await Promise.all(STATES.map((state) => keys!.peek('jobs', key, state, ALL)));
      const [all, total] = [await keys!.largest('jobs', 10), await admin!.stats('jobs')];
      const paged = await keys!.peek('jobs', key, 'waiting', { offset: 1, limit });
      expect(idsOf(paged), this.trace.join('\n')).to.deep.equal(idsOf(waiting!).slice(1, 1 + limit));
      return {
        stats: await keys!.stats('jobs', key),
        settings: await keys!.read('jobs', key),
        peeked: [waiting!, delayed!, running!].map((page) => idsOf(page).toSorted()),
        order: idsOf(waiting!).filter((id) => !this.#started.has(id)),
        keys: all.map((each) => `${each.key}: ${each.waiting}, ${each.processing}`).toSorted(),
        largest: (await keys!.largest('jobs', limit)).map((each) => each.waiting + each.processing).toSorted((a, b) => a - b),
        limited: (await keys!.limited('jobs', 10)).map((each) => each.key).toSorted(),
        total: [total.waiting, total.delayed, total.processing, total.dead],
      };
    });
  }

  async disturb(): Promise<void> {
    const choice = this.#random.pick(['flush', 'flush key', 'flush key', 'redrive', 'redrive', 'reclaim', 'reclaim'] as const);
    if (choice === 'flush key') return this.#flushHeldKey();
    if (choice === 'redrive') return this.#redrive();
    if (choice === 'flush') await this.#both('flush', [], async ({ connection }) => (await connection.admin!.flush('jobs')) ?? []);
    else await this.#both('reclaim', [], ({ connection }) => connection.requeueExpired!('jobs', 0));
    // Whether a delivery that was lost before a flush counts as lost or as flushed is up to the pipe.
    if (choice === 'flush') this.#taken = this.#taken.filter(({ state }) => state !== 'stale');
    for (const each of this.#taken) each.state = 'stale';
  }

  /** Lets every message end, and removes the settings. */
  async finish(): Promise<void> {
    await this.#redrive();
    await this.wake(this.#ids);
    for (const reason of REASONS)
      await this.#both('endHold', reason, ({ connection }) => connection.keys!.endHold('jobs', undefined, reason));
    do {
      for (const consumer of range(2)) {
        const batch = this.#taken.filter((each) => each.consumer === consumer);
        await this.#settle(
          consumer,
          batch,
          batch.map(() => ({ kind: 'ack' })),
        );
      }
    } while ((await this.take()) > 0);
    for (const key of DISTINCT_KEYS)
      await this.#both('configure', key, ({ connection }) => connection.keys!.configure('jobs', key, undefined));
    await this.read();
    const stats = await this.#both('stats', [], ({ connection }) => connection.admin!.stats('jobs'));
    expect(stats, this.trace.join('\n')).to.include({ waiting: 0, delayed: 0, processing: 0, dead: 0 });
  }

  async #settle(consumer: number, batch: Taken[], actions: any[]): Promise<void> {
    if (batch.length === 0) return;
    const given = batch.map(({ id, state }, n) => ({ id, state, ...actions[n], commit: undefined, failure: undefined }));
    await this.#both('settle', given, async ({ consumers }, side) => {
      const dispositions = batch.map(({ deliveries }, n) => ({ ...actions[n], delivery: deliveries[side] }));
      return outcomesOf(await consumers[consumer]!.settle(dispositions, request()));
    });
    batch.forEach(({ id, state, isFirst }, n) => {
      const { kind, unstarted, holdKeyMs } = actions[n];
      this.#met.add(`${state}: ${holdKeyMs ? 'hold' : unstarted ? 'unstarted' : kind}`);
      if (state !== 'stale' && (kind === 'deadLetter' || (unstarted && isFirst))) this.#started.delete(id);
    });
    this.#taken = this.#taken.filter(
      (each) => !batch.includes(each) || (each.state !== 'stale' && actions[batch.indexOf(each)].kind === 'renew'),
    );
  }

  /** By chance alone, a key would seldom be flushed between a take and its disposition. */
  async #flushHeldKey(): Promise<void> {
    await this.take();
    const held = this.#taken.flatMap(({ key, state }) => (state === 'held' && key ? [key] : []));
    await this.#flushKey(this.#random.pick([this.#random.pick(KEYS), ...held]), this.#random.pick([1, 2, 100]));
    await this.settle();
  }

  async #flushKey(key: string, limit: number): Promise<void> {
    await this.#both('flush key', [key, limit], async ({ connection }) => {
      const peek = async (state, most) => idsOf(await connection.keys!.peek('jobs', key, state, { offset: 0, limit: most }));
      const [held, deleted] = [await peek('running', 1000), [] as string[]];
      await connection.keys!.flush('jobs', key, held);
      for (let ids; (ids = [...(await peek('delayed', limit)), ...(await peek('waiting', limit))]).length > 0; deleted.push(...ids))
        await connection.keys!.flush('jobs', key, ids);
      return deleted.toSorted();
    });
    for (const each of this.#taken) if (each.key === key && each.state === 'held') each.state = 'key flushed';
  }

  /** One at a time, since the rules give no order to those that died in one call. */
  async #redrive(): Promise<void> {
    for (const { id } of await this.#sides[0]!.connection.deadLetters!.list('jobs', ALL))
      await this.#both('redrive', id, async ({ connection: { deadLetters } }) => {
        const letter = (await deadLetters!.list('jobs', ALL)).find((each) => each.id === id);
        return deadLetters!.redrive('jobs', { limit: 1, ids: [letter?.ref ?? id] });
      });
  }

  async #mostStarted(key: string): Promise<number> {
    const pages = await Promise.all(STATES.map((state) => this.#sides[0]!.connection.keys!.peek('jobs', key, state, ALL)));
    const started = pages.flat().filter(({ id }) => this.#started.has(id));
    return Math.max(0, ...started.map(({ priority }) => started.filter((each) => each.priority === priority).length));
  }

  /** Only a message that has a commit need be found by a wake. */
  #commit() {
    return { version: 'v', expect: [], writes: [] };
  }

  async #both(name: string, given: unknown, call: (side: Side, index: number) => Promise<unknown>): Promise<any> {
    const [memory, server] = (await Promise.all(this.#sides.map(call))).map(plain);
    this.trace.push(`${name} ${JSON.stringify(given)} -> ${JSON.stringify(memory)}`.replaceAll(/0{8}-[\d-]{15}0{9}/g, '#'));
    expect(server, `the last of these calls:\n${this.trace.join('\n')}\n`).to.deep.equal(memory);
    return memory;
  }
}

/** Call it in a `describe`. `leftovers` lists what the server still has about a namespace's messages and keys. */
export function keysDifferential(makePipe: () => Pipe, leftovers: (namespace: string) => Promise<string[]>): void {
  it('treats priorities and keys as the memory pipe does, and keeps nothing once all has ended', async function () {
    this.timeout(30_000 + 3000 * seeds.length);
    const met = new Set<string>();
    for (const seed of seeds) {
      const namespace = newId().slice(-8);
      const sides = await Promise.all([openSide(new MemoryPipe(), namespace), openSide(makePipe(), namespace)]);
      const run = new Run(seed, sides, met);
      run.trace.push(`DIFFERENTIAL_SEED=${seed}`);
      try {
        for (let calls = 0; calls < CALLS; calls++) await run.step();
        await run.finish();
        expect(await leftovers(namespace), run.trace.join('\n')).to.deep.equal([]);
      } finally {
        await Promise.all(sides.map(({ notices }) => notices.close({ timeoutMs: 200 })));
      }
    }
    const hardCases = ['held: hold', 'held: unstarted', 'stale: unstarted', 'stale: hold', 'key flushed: retry', 'key flushed: unstarted'];
    if (seeds.length > 1) expect([...met]).to.include.members(hardCases);
  });
}
