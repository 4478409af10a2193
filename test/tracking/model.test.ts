import { expect } from 'chai';
import fc from 'fast-check';
import { createNotices, type Message, type Notices } from '../../lib/index.js';
import { newId, sleep, type Pipe } from '../../lib/pipe/index.js';
import { recordAt } from '../../lib/tracking/record.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { useRedis } from '../servers/redis.js';
import { eventually } from '../support/instances.js';
import { bare, featuresOf, HOUR_MS, intercepted } from './rig.js';

/** One message as the docs describe it. `delayed` is for an hour. */
interface Model {
  state: 'waiting' | 'delayed' | 'running' | 'done' | 'dead' | 'cancelled';
  cancelling?: boolean;
}

const isPending = ({ state }: Model): boolean => state === 'waiting' || state === 'delayed';
const moveTo =
  (state: Model['state']) =>
  (model: Model): [Model, boolean] =>
    isPending(model) ? [{ state }, true] : [model, false];
const settleAs =
  (state: Model['state']) =>
  (model: Model): [Model, boolean] => [{ state: model.cancelling && state !== 'done' ? 'cancelled' : state }, true];

/** Each call's effect and answer, were it made alone. */
const RULES = {
  take: (model) => (model.state === 'waiting' ? [{ state: 'running' }, true] : [model, false]),
  ack: settleAs('done'),
  reject: settleAs('dead'),
  retry: settleAs('waiting'),
  retryLater: settleAs('delayed'),
  cancel: (model) => (model.state === 'running' ? [{ ...model, cancelling: true }, true] : moveTo('cancelled')(model)),
  now: moveTo('waiting'),
  later: moveTo('delayed'),
} satisfies Record<string, (model: Model) => [Model, boolean]>;
type Call = keyof typeof RULES;

/** What the message may be after two calls that overlapped and gave these answers. */
function outcomes(model: Model, calls: [Call, boolean][]): Model[] {
  return [calls, calls.toReversed()].flatMap((order) => {
    let current = model;
    for (const [call, answer] of order) {
      const [next, expected] = RULES[call](current);
      // A take may miss a message that is on its way back to the queue.
      if (call === 'take' && !answer) continue;
      if (expected !== answer) return [];
      current = next;
    }
    return [current];
  });
}

const round = fc.record({
  settle: fc.constantFrom<Call>('retry', 'retryLater', 'retry', 'retryLater', 'ack', 'reject'),
  change: fc.constantFrom<Call>('now', 'later', 'now', 'now', 'cancel'),
  leadMs: fc.integer({ min: -4, max: 4 }),
});
const plans = fc.record({
  rounds: fc.array(round, { minLength: 1, maxLength: 7, size: 'max' }),
  delayed: fc.boolean(),
  key: fc.constantFrom(undefined, 'red'),
  lags: fc.array(fc.nat(3), { minLength: 7, maxLength: 7 }),
});
type Plan = typeof plans extends fc.Arbitrary<infer T> ? T : never;

/** By the latest time that it may be, so that a message that was made due now never shows as delayed. */
async function storedState(notices: Notices, id: string): Promise<string> {
  const { families, store } = featuresOf(notices);
  return recordAt((await families.records.get('jobs', id)).value!, store.clock.latest()).state;
}

async function play({ rounds, delayed, key, lags }: Plan, pipe: Pipe, store: Pipe | undefined): Promise<void> {
  let calls = 0;
  const lagging = (each: Pipe): Pipe => intercepted(each, (_, run) => sleep(lags[calls++ % lags.length]!).then(run));
  const namespace = `m${newId().slice(0, 8)}`;
  const open = (): Notices => createNotices({ pipe: lagging(pipe), store: store && lagging(store), namespace });
  const [worker, caller] = [open(), open()];
  worker.on('dead', () => {});
  try {
    const id = await caller.queue('jobs', 1, { track: true, key, delayMs: delayed ? HOUR_MS : 0 });
    let model: Model = { state: delayed ? 'delayed' : 'waiting' };
    let held: Message | undefined;
    const take = async (): Promise<boolean> => (held = await worker.dequeue('jobs', { attempts: Infinity })) !== undefined;
    const settle = async (how: (message: Message) => Promise<void>): Promise<boolean> => (await how(held!), (held = undefined), true);
    const act: Record<Call, () => Promise<boolean>> = {
      take,
      ack: () => settle((message) => message.ack()),
      reject: () => settle((message) => message.reject('no')),
      retry: () => settle((message) => message.requeue()),
      retryLater: () => settle((message) => message.requeue({ delayMs: HOUR_MS })),
      cancel: () => caller.cancel('jobs', id),
      now: () => caller.reschedule('jobs', id, { delayMs: 0 }),
      later: () => caller.reschedule('jobs', id, { delayMs: HOUR_MS }),
    };
    for (const { settle: disposition, change, leadMs } of rounds) {
      const pair: Call[] = [held ? disposition : 'take', change];
      const answers = await Promise.all(pair.map((call, index) => sleep(Math.max(0, index ? leadMs : -leadMs)).then(act[call])));
      const allowed = outcomes(
        model,
        [0, 1].map((index) => [pair[index]!, answers[index]!]),
      );
      const state = await storedState(caller, id);
      const next = allowed.find((each) => each.state === state);
      expect(next, `${model.state}, then ${pair.join(' and ')} answering ${answers.join()}, gave ${state}`).to.not.equal(undefined);
      model = next!;
    }
    // The broker must agree with the record.
    if (held) return;
    if (model.state === 'waiting') return await eventually(async () => void expect(await take()).to.equal(true));
    await eventually(async () => {
      expect(held ?? (await take()), `whether a ${model.state} message started`).to.equal(false);
      const { waiting, processing, delayed: later, dead } = await caller.stats('jobs');
      expect([waiting + processing! + later!, dead]).to.deep.equal([Number(model.state === 'delayed'), Number(model.state === 'dead')]);
    });
  } finally {
    await Promise.allSettled([worker, caller].map((notices) => notices.close({ timeoutMs: 500 })));
  }
}

function racesLikeTheModel(makePipes: () => [Pipe, Pipe?], count: number): void {
  it('answer as they would in one order or the other, and leave the broker agreeing with the record', async function () {
    this.timeout(120_000 + 200 * Number(process.env.RUNS ?? 0));
    const all = fc.sample(plans, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? count) });
    const runner = async (): Promise<void> => {
      for (let plan; (plan = all.pop());) {
        const [pipe, store] = makePipes();
        await play(plan, pipe, store).catch((cause: Error) => {
          throw new Error(`${cause.message} in ${JSON.stringify(plan)}`, { cause });
        });
      }
    };
    await Promise.all(Array.from({ length: 8 }, runner));
  });
}

describe('cancel and reschedule, raced against take, retry and finish', () => {
  describe('on memory', () => racesLikeTheModel(() => [new MemoryPipe()], 300));
  describe('on a broker that cannot end a delay', () => racesLikeTheModel(() => [bare(new MemoryPipe()), new MemoryPipe()], 100));
  describe('on Redis', () => {
    const server = useRedis();
    racesLikeTheModel(() => [new RedisPipe(server.url)], 100);
  });
});
