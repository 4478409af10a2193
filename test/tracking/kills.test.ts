import { expect } from 'chai';
import { createNotices, type Message, type Notices } from '../../lib/index.js';
import { newId, type Pipe } from '../../lib/pipe/index.js';
import { killablePipe } from '../../lib/testing/killable-pipe.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { useRedis } from '../servers/redis.js';
import { eventually, failure, range } from '../support/instances.js';
import { bare, daysLater, dyingAfter, featuresOf, HOUR_MS, storedKeys } from './rig.js';

const WORK = { leaseMs: 1000, backoffMs: 0, attempts: 10 };
const EMPTY = { waiting: 0, processing: 0, delayed: 0, dead: 0 };
const RELEASED = ['state', 'attempt', 'createdAt', 'startedAt', 'finishedAt', 'keepMs', 'result', 'formerParent'];
const WAIT = { timeoutMs: 25_000 };

interface Scene {
  pipe: Pipe;
  namespace: string;
  /** It dies after one of its calls. */
  doomed: Notices;
  survivor: Notices;
  /** Resolves once the doomed instance is dead, or `work` has ended. */
  untilDead: (work: Promise<unknown>) => Promise<unknown>;
}

/** Plays a scene once for each call that its doomed instance makes, killing it just after that call. */
async function atEveryBoundary(pipe: Pipe, play: (scene: Scene) => Promise<void>): Promise<void> {
  async function playOnce(fatalCall: number): Promise<number> {
    let calls = 0;
    const life = dyingAfter(pipe, () => ++calls === fatalCall);
    const namespace = `k${newId().slice(0, 8)}`;
    const [doomed, survivor] = [life.pipe, pipe].map((each): Notices => createNotices({ pipe: each, namespace })) as [Notices, Notices];
    for (const notices of [doomed, survivor]) for (const event of ['error', 'dead'] as const) notices.on(event, () => {});
    void life.died.then(() => doomed.close({ timeoutMs: 0 })).catch(() => {});
    try {
      await play({ pipe, namespace, doomed, survivor, untilDead: (work) => Promise.race([life.died, work.catch(() => life.died)]) });
    } catch (cause) {
      throw new Error(`With a kill after call ${fatalCall}: ${(cause as Error).message}`, { cause });
    } finally {
      await Promise.allSettled([doomed, survivor].map((notices) => notices.close({ timeoutMs: 0 })));
    }
    return calls;
  }
  const calls = await playOnce(Infinity);
  expect(calls).to.be.above(0);
  await Promise.all(range(calls).map((index) => playOnce(index + 1)));
}

const isEmpty = (notices: Notices, queue: string, counts = {}) =>
  eventually(async () => expect(await notices.stats(queue)).to.deep.equal({ ...EMPTY, ...counts }));

/** What the store will still hold once released children's records have had their day. */
async function keysAfterADay(store: MemoryPipe, namespace?: string): Promise<string[]> {
  const later: Notices = createNotices({ pipe: daysLater(store, 1), namespace });
  return storedKeys(later, 'jobs', 'parts').finally(() => later.close());
}

function survivesKills(makePipe: () => Pipe): void {
  it('gives the result of a flow, repeats no saved step or recorded child, and leaves nothing', () =>
    atEveryBoundary(makePipe(), async ({ pipe, namespace, doomed, survivor, untilDead }) => {
      const runs = { charge: 0, parts: [0, 0] };
      const saved = new Set();
      const serve = (notices: Notices): void => {
        const parent = async (message: Message) => {
          saved.add(await message.step('charge', () => ++runs.charge));
          await message.progress('charged');
          const parts = await message.gather(
            'parts',
            [0, 1].map((payload) => ({ queue: 'parts', payload })),
          );
          await message.sleep('rest', 50);
          return parts;
        };
        notices.work('jobs', parent, WORK);
        notices.work('parts', (message) => (runs.parts[message.payload()]!++, message.payload() + 10), WORK);
      };
      const id = await survivor.queue('jobs', 0, { track: { keepMs: 0 } });
      const result = survivor.result('jobs', id, WAIT);
      await survivor.status('jobs', id);
      serve(doomed);
      await untilDead(result);
      serve(survivor);
      expect(await result).to.deep.equal([10, 11]);
      await Promise.all([isEmpty(survivor, 'jobs'), isEmpty(survivor, 'parts')]);
      // Only a run whose outcome had not been saved at the kill may be repeated.
      expect([saved.size, Math.max(...runs.parts) <= 2]).to.deep.equal([1, true]);
      await eventually(async () => {
        // If the kill cut the sending of the children short, their records expire only a day later.
        for (const key of await storedKeys(survivor, 'jobs', 'parts')) {
          const { failures: _, ...record } = (await featuresOf(survivor).store.get<any>('parts', key)).value;
          expect(record).to.have.all.keys(...RELEASED, 'staysUntil');
        }
        // Redis keeps its own time.
        if (pipe instanceof MemoryPipe) expect(await keysAfterADay(pipe, namespace)).to.deep.equal([]);
      });
    }));

  it('follows a message whose sender died, from the time that a worker has it', () =>
    atEveryBoundary(makePipe(), async ({ doomed, survivor, untilDead }) => {
      await untilDead(doomed.queue('jobs', 1, { track: true }));
      const id = await new Promise<string>((resolve) => survivor.work('jobs', (message) => (resolve(message.id), 'handled')));
      expect(await survivor.result('jobs', id, WAIT)).to.equal('handled');
    }));

  it('never runs a message again once its record says that it is dead', () =>
    atEveryBoundary(makePipe(), async ({ doomed, survivor, untilDead }) => {
      const id = await survivor.queue('jobs', 1, { track: true });
      doomed.work('jobs', (message) => message.reject('no'), WORK);
      await untilDead(survivor.result('jobs', id, WAIT).catch(() => {}));
      const wasDead = (await survivor.status('jobs', id))!.state === 'dead';
      survivor.work('jobs', () => 'mended', WORK);
      await isEmpty(survivor, 'jobs', { dead: wasDead ? 1 : 0 });
      expect((await survivor.status('jobs', id))!.state).to.equal(wasDead ? 'dead' : 'done');
    }));

  it('cancels the children of a cancelled parent', () =>
    atEveryBoundary(makePipe(), async ({ doomed, survivor, untilDead }) => {
      survivor.work('jobs', (message) => message.gather('parts', [{ queue: 'parts', payload: 1 }]), WORK);
      const id = await survivor.queue('jobs', 1, { track: true });
      await isEmpty(survivor, 'jobs', { delayed: 1 });
      const [child] = await survivor.peek('parts');
      await untilDead(doomed.cancel('jobs', id));
      await failure(survivor.result('parts', child!.id, WAIT), 'CANCELLED');
    }));

  it('runs a rescheduled message for whoever waits for it', () =>
    atEveryBoundary(makePipe(), async ({ doomed, survivor, untilDead }) => {
      survivor.work('jobs', () => 'early', WORK);
      const id = await survivor.queue('jobs', 1, { track: true, delayMs: HOUR_MS });
      await untilDead(doomed.reschedule('jobs', id, { delayMs: 0 }));
      expect(await survivor.result('jobs', id, WAIT)).to.equal('early');
    }));
}

describe('A kill after any call', function () {
  this.timeout(60_000);
  describe('on memory', () => survivesKills(() => new MemoryPipe()));

  describe('on Redis', () => {
    const server = useRedis();
    survivesKills(() => new RedisPipe(server.url));

    it('leaves no record waiting for a message that a flush deleted', () =>
      atEveryBoundary(new RedisPipe(server.url), async ({ doomed, survivor, untilDead }) => {
        const id = await survivor.queue('jobs', 1, { track: true });
        await untilDead(doomed.flushQueue('jobs'));
        await failure(survivor.result('jobs', id, { timeoutMs: 5000 }), 'CANCELLED');
      }));
  });

  it('does not run a finished child again after its parent has ended, with a separate store', async () => {
    const [pipe, store] = [bare(new MemoryPipe()), new MemoryPipe()];
    const life = dyingAfter(store, ({ args }) => JSON.stringify(args).includes('done'));
    const brokerLife = killablePipe(pipe);
    const [doomed, survivor]: Notices[] = [createNotices({ pipe: brokerLife.pipe, store: life.pipe }), createNotices({ pipe, store })];
    doomed.on('error', () => {});
    let runs = 0;
    survivor.work('jobs', (message) => message.gather('parts', [{ queue: 'parts', payload: 1 }]));
    await survivor.queue('jobs', 1);
    doomed.work('parts', () => ++runs, WORK);
    await life.died;
    await brokerLife.kill();
    await doomed.close({ timeoutMs: 0 }).catch(() => {});
    await isEmpty(survivor, 'jobs');
    await eventually(async () => expect(await keysAfterADay(store)).to.deep.equal([]));
    expect(await survivor.length('parts')).to.equal(1);
    survivor.work('parts', () => ++runs, WORK);
    await isEmpty(survivor, 'parts');
    expect([runs, await keysAfterADay(store)]).to.deep.equal([1, []]);
    await survivor.close();
  });
});
