import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import fc from 'fast-check';
import { NEVER, newId, type Commit, type Delivery, type Outcome, type Outgoing, type Pipe } from '../../lib/pipe/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { range } from './instances.js';
import { messageFor, openStore, request, type Opened } from './store-contract.js';

// The simulator cannot run Lua or SQL. This makes the same contract calls on memory and on a real server, and compares the answers.
// DIFFERENTIAL_SEEDS=500 runs more seeds, and DIFFERENTIAL_SEED=7 runs that one alone.

const { DIFFERENTIAL_SEED: only, DIFFERENTIAL_SEEDS: count = 10 } = process.env;
export const seeds = only ? [Number(only)] : range(Number(count));

const CALLS = 120;
export const HOUR_MS = 3_600_000;
// Few, so that commits collide. Those of kind `i` are an index's, with no value.
const KEYS = ['a:1', 'a:2', 'a:3', 'b:1', 'b:2'];
const INDEX_KEYS = range(6).map((n) => `i:${n}`);

export interface Side extends Opened {
  consumers: ReturnType<Opened['connection']['consume']>[];
}

/** One hand-out of a message, on both sides. */
interface Taken {
  id: string;
  consumer: number;
  deliveries: Delivery[];
  state: 'held' | 'reclaimed' | 'settled' | 'flushed';
}

export const plain = (value: unknown): any => JSON.parse(JSON.stringify(value ?? null));
export const outcomesOf = (outcomes: readonly Outcome[]) =>
  outcomes.map((each) => ('error' in each ? { index: each.index, code: each.error.code } : each)).toSorted((a, b) => a.index - b.index);

export async function openSide(pipe: Pipe, namespace = newId().slice(-8)): Promise<Side> {
  const opened = await openStore(pipe, namespace);
  const options = () => ({ leaseMs: HOUR_MS, exclusive: false, streaming: false });
  return { ...opened, consumers: range(2).map(() => opened.connection.consume('jobs', options())) };
}

class Run {
  readonly trace: string[] = [];
  /** What the calls came to, to show that the seeds reach the hard cases. */
  readonly met: Set<string>;
  readonly #sides: Side[];
  readonly #numbers: number[];
  readonly #ids: string[] = [];
  /** The version that each entry had when it was last read. */
  readonly #seen = new Map<string, string | null>();
  #taken: Taken[] = [];
  #versions = 0;

  constructor(seed: number, sides: Side[], met: Set<string>) {
    this.#sides = sides;
    this.met = met;
    this.#numbers = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 150 * CALLS });
  }

  async step(): Promise<void> {
    const weighted = { send: 4, take: 4, settle: 7, commit: 3, get: 3, range: 2, disturb: 1 } as const;
    await this[this.#pick(Object.entries(weighted).flatMap(([name, weight]) => Array<keyof typeof weighted>(weight).fill(name as any)))]();
  }

  async send(): Promise<void> {
    const messages = this.#some(4, () => {
      const message = this.#message();
      // Only a message that has a commit need be found by a wake.
      if (message.delayMs > 0 || this.#below(2)) message.commit = this.#commit();
      if (this.#below(4) === 0) message.dedupe = { id: this.#pick(['x', 'y', 'z']), ms: HOUR_MS };
      return message;
    });
    const send = async ({ connection }: Side) => outcomesOf(await connection.send(messages, request()));
    const outcomes = await this.#both(
      'send',
      messages,
      send,
      messages.map(({ commit }) => commit),
    );
    for (const outcome of outcomes) this.met.add(`send: ${'conflict' in outcome ? 'conflict' : 'duplicate'}`);
  }

  /** Pipes differ in where a message that comes back joins the queue, so this takes all that is ready. */
  async take(): Promise<void> {
    const [consumer, all] = [this.#below(2), [] as Delivery[][]];
    await this.#both('take', consumer, async ({ consumers }, side) => {
      const taken: Delivery[] = [];
      for (let more; (more = await consumers[consumer]!.take(100, 0, NEVER)).length > 0;) taken.push(...more);
      all[side] = taken.toSorted((a, b) => a.id.localeCompare(b.id));
      return all[side].map(({ id, key, failures, crashes, redelivered }) => [id, key, failures, crashes, Boolean(redelivered)]);
    });
    all[0]!.forEach(({ id }, n) => this.#taken.push({ id, consumer, deliveries: all.map((each) => each[n]!), state: 'held' }));
  }

  async settle(): Promise<void> {
    const consumer = this.#below(2);
    const batch = this.#taken.filter((each) => each.consumer === consumer && this.#below(2));
    if (batch.length === 0) return;
    const failure = { attempt: 1, diedAt: 1, error: { message: 'no' } };
    const actions = batch.map(({ state, deliveries }): any => {
      const action = this.#pick<{ kind: string; delayMs?: number; [more: string]: unknown }>([
        { kind: 'ack' },
        { kind: 'release' },
        { kind: 'renew', leaseMs: HOUR_MS },
        { kind: 'retry', delayMs: this.#pick([0, HOUR_MS]), failures: deliveries[0]!.failures + this.#below(2) },
        { kind: 'deadLetter', failure },
      ]);
      // Lib gives a settled delivery nothing more, unless a commit was already on its way.
      const hasCommit = state === 'settled' || action.delayMs || this.#below(4);
      return { ...action, commit: hasCommit ? this.#commitWithEffects(batch.map(({ id }) => id)) : undefined };
    });
    const described = batch.map(({ id, state }, n) => ({ id, state, ...actions[n] }));
    const settle = async ({ consumers }: Side, side: number) => {
      const dispositions = batch.map(({ deliveries }, n) => ({ ...actions[n], delivery: deliveries[side] }));
      return outcomesOf(await consumers[consumer]!.settle(dispositions, request()));
    };
    const outcomes = await this.#both(
      'settle',
      described,
      settle,
      actions.map(({ commit }) => commit),
    );
    for (const outcome of outcomes) this.met.add(`settle: ${outcome.code ?? 'conflict'}`);
    this.#taken = this.#taken.filter((each) => each.state === 'held' || !batch.includes(each));
    batch.forEach((each, n) => {
      if (actions[n].kind !== 'renew' && !outcomes.some(({ index }) => index === n)) each.state = 'settled';
    });
  }

  async commit(): Promise<void> {
    const commits = this.#some(5, () => this.#commitWithEffects([]));
    const commit = async ({ store }: Side) => (await store.commit('jobs', commits, request())).conflicts;
    if ((await this.#both('commit', commits, commit, commits)).length > 0) this.met.add('commit: conflict');
  }

  async get(): Promise<void> {
    const entries = await this.#both('get', KEYS, async ({ store }) => (await store.get('jobs', KEYS)).entries);
    KEYS.forEach((key, n) => this.#seen.set(key, entries[n]?.version ?? null));
    // Pipes differ in whether a delayed message that waits for its key counts as delayed.
    await this.#both('stats', [], async ({ connection }) => {
      const { waiting, delayed, processing, dead } = await connection.admin!.stats('jobs');
      return [waiting + delayed!, processing, dead];
    });
  }

  async range(): Promise<void> {
    const prefix = this.#pick(['a:', 'i:']);
    const wanted = { prefix, after: this.#pick([undefined, `${prefix}2`]), reverse: this.#below(2) === 0, limit: 1 + this.#below(5) };
    await this.#both('range', wanted, async ({ store }) => {
      const { entries, more } = await store.range('jobs', wanted);
      // A pipe may say `more` of a full page without looking, and keeps no version for an index's entry.
      return [entries.map(({ key, value, version }) => [key, value, value && version]), more || entries.length === wanted.limit];
    });
  }

  async disturb(): Promise<void> {
    const held = this.#taken.filter(({ state }) => state === 'held');
    const choice = this.#below(4);
    if (choice === 0) {
      await this.#both('flush', [], async ({ connection }) => (await connection.admin!.flush('jobs')) ?? []);
      // Whether a delivery that was lost before a flush counts as lost or as flushed is up to the pipe.
      this.#taken = held;
      for (const each of held) each.state = 'flushed';
    } else if (choice === 1) {
      await this.#both('redrive', [], ({ connection }) => connection.deadLetters!.redrive('jobs', { limit: 1000, ids: undefined }));
    } else {
      await this.#both('reclaim', [], ({ connection }) => connection.requeueExpired!('jobs', 0));
      for (const each of held) each.state = 'reclaimed';
    }
  }

  async #both(
    name: string,
    given: unknown,
    call: (side: Side, index: number) => Promise<unknown>,
    commits: (Commit | undefined)[] = [],
  ): Promise<any> {
    const [memory, server] = (await Promise.all(this.#sides.map(call))).map(plain);
    // A conflict may show the entries as they were when its commit was judged, as memory's does, or as they are after the call.
    for (const outcome of commits.length > 0 ? server : []) {
      const judged = outcome.conflict && memory.find(({ index }) => index === outcome.index)?.conflict;
      if (!judged) continue;
      const { entries } = await this.#sides[0]!.store.get(
        'jobs',
        commits[outcome.index]!.expect.map(({ key }) => key),
      );
      if (isDeepStrictEqual(outcome.conflict, plain(entries))) outcome.conflict = judged;
    }
    const brief = (key: string, value: unknown) => (/^(createdAt|contentType|body|queue|mandatory|failure)$/.test(key) ? undefined : value);
    this.trace.push(`${name} ${JSON.stringify(given, brief)} -> ${JSON.stringify(memory)}`);
    expect(server, `the last of these calls:\n${this.trace.join('\n')}\n`).to.deep.equal(memory);
    return memory;
  }

  #message(): Outgoing {
    const id = `00000000-0000-7000-8000-${`${this.#ids.length}`.padStart(12, '0')}`;
    this.#ids.push(id);
    return messageFor('jobs', 0, { id, key: this.#pick([undefined, undefined, 'k', 'l']), delayMs: this.#pick([0, 0, HOUR_MS]) });
  }

  #commit(): Commit {
    const version = `v${++this.#versions}`;
    const expected = KEYS.filter(() => this.#below(7) === 0);
    return {
      version,
      expect: expected.map((key) => ({ key, version: this.#below(4) ? (this.#seen.get(key) ?? null) : null })),
      writes: [...KEYS, ...INDEX_KEYS]
        .filter((key) => this.#below(expected.includes(key) ? 2 : 8) === 0)
        .map((key) => ({
          key,
          value: this.#below(3) === 0 ? undefined : KEYS.includes(key) ? `=${version}` : '',
          ttlMs: KEYS.includes(key) ? this.#pick([undefined, HOUR_MS]) : undefined,
        })),
    };
  }

  /** It wakes none of `settling`: the contract does not say whether a wake sees a retry in the same call. */
  #commitWithEffects(settling: string[]): Commit {
    const wake = this.#ids.slice(-20).filter((id) => !settling.includes(id) && this.#below(4) === 0);
    const send = this.#below(5) === 0 ? this.#some(2, () => this.#message()) : undefined;
    return { ...this.#commit(), send, wake: this.#below(3) === 0 ? wake : undefined };
  }

  #below(limit: number): number {
    return this.#numbers.pop()! % limit;
  }

  #pick<T>(choices: readonly T[]): T {
    return choices[this.#below(choices.length)]!;
  }

  #some<T>(most: number, make: () => T): T[] {
    return range(1 + this.#below(most)).map(make);
  }
}

/** Call it in a `describe`: the pipe must answer seeded sequences of contract calls as the memory pipe does. */
export function differential(makePipe: () => Pipe): void {
  it('answers seeded sequences of calls as the memory pipe does', async function () {
    this.timeout(30_000 + 3000 * seeds.length);
    const met = new Set<string>();
    for (const seed of seeds) {
      const sides = await Promise.all([openSide(new MemoryPipe()), openSide(makePipe())]);
      const run = new Run(seed, sides, met);
      run.trace.push(`DIFFERENTIAL_SEED=${seed}`);
      try {
        for (let calls = 0; calls < CALLS; calls++) await run.step();
        await run.get();
        await run.take();
      } finally {
        await Promise.all(sides.map(({ notices }) => notices.close({ timeoutMs: 200 })));
      }
    }
    const hardCases = [
      'send: conflict',
      'send: duplicate',
      'commit: conflict',
      'settle: conflict',
      'settle: LEASE_LOST',
      'settle: CANCELLED',
    ];
    if (!only) expect([...met]).to.have.members(hardCases);
  });
}
