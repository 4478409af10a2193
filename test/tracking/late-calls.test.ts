import { expect } from 'chai';
import type { Message, Notices } from '../../lib/index.js';
import { NoticesError, type Pipe } from '../../lib/pipe/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { usePostgres } from '../servers/postgres.js';
import { startProxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { errorsOf, eventually, failure, Gate, Log, useInstances } from '../support/instances.js';
import { featuresOf, intercepted, type Call } from './rig.js';

const track = true;
const EMPTY = { waiting: 0, processing: 0, delayed: 0, dead: 0 };
const drained = (notices: Notices, queue = 'jobs') => eventually(async () => expect(await notices.stats(queue)).to.deep.equal(EMPTY));

/** Holds the first call of this name until `resume` opens. */
function stalling(pipe: Pipe, name: Call['name']) {
  const [stalled, resume] = [new Gate(), new Gate()];
  let calls = 0;
  const around = async (call: Call, run: () => Promise<unknown>): Promise<unknown> => {
    if (call.name === name && calls++ === 0) await (stalled.open(), resume.opened);
    return run();
  };
  return { pipe: intercepted(pipe, around), stalled: stalled.opened, resume: resume.open };
}

function onServer(server: { url: string }, pipeAt: (url: string) => Pipe): void {
  const instance = useInstances();
  let tests = 0;
  beforeEach(() => void tests++);
  const open = (pipe = pipeAt(server.url)): Notices => instance({ pipe, namespace: `test${tests}` });

  it('leaves a dead letter dead, when the worker that took it first starts late', async () => {
    const link = stalling(pipeAt(server.url), 'settle');
    const [stale, holder, runs] = [open(link.pipe), open(), new Log()];
    errorsOf(stale);
    holder.on('dead', () => {});
    const id = await holder.queue('jobs', 1, { track });
    const worker = stale.work('jobs', runs.handler);
    await link.stalled;
    worker.pause();
    await holder.requeueExpired('jobs', 0);
    await (await holder.dequeue('jobs', { waitMs: 10_000 }))!.reject('bad');
    link.resume();
    await worker.stop();
    expect([(await holder.status('jobs', id))!.state, runs.items]).to.deep.equal(['dead', []]);
  });

  it('gives no second value and queues no second child, when a step returns after another worker has ended the flow', async () => {
    const [stale, holder] = [open(), open()];
    const [inStep, resume, values, children] = [new Gate(), new Gate(), new Log(), new Log<Message>()];
    const flow = (charge: () => unknown) => async (message: Message) => {
      values.add(await message.step('charge', charge));
      await message.gather('parts', [{ queue: 'parts', payload: 1 }]);
    };
    errorsOf(stale);
    await holder.queue('jobs', 1);
    const worker = stale.work(
      'jobs',
      flow(() => (inStep.open(), resume.opened.then(() => 'stale'))),
    );
    await inStep.opened;
    worker.pause();
    await holder.requeueExpired('jobs', 0);
    holder.work('parts', children.add);
    holder.work(
      'jobs',
      flow(() => 'holder'),
    );
    await children.first();
    await drained(holder);
    resume.open();
    await worker.stop();
    await drained(holder, 'parts');
    expect([[...new Set(values.items)], children.items.length]).to.deep.equal([['holder'], 1]);
  });

  it('says that it cancelled a message, though the reply was lost and a worker has thrown the message away since', async () => {
    const url = new URL(server.url);
    const proxy = await startProxy(Number(url.port));
    url.port = String(proxy.port);
    let commits = 0;
    const deaf = intercepted(pipeAt(url.href), ({ name }, run) => (name === 'commit' && ++commits === 2 && proxy.dropReplies(), run()));
    const [canceller, other, runs] = [open(deaf), open(), new Log()];
    errorsOf(canceller);
    try {
      // The first loads the script, and the second is the one whose reply is lost.
      const [first, id] = await other.queueMany('jobs', [1, 2], { track });
      await canceller.cancel('jobs', first!);
      const cancelled = canceller.cancel('jobs', id!);
      await failure(other.result('jobs', id!), 'CANCELLED');
      other.work('jobs', runs.handler);
      await drained(other);
      proxy.restore();
      proxy.cut();
      expect([await cancelled, runs.items]).to.deep.equal([true, []]);
    } finally {
      await canceller.close({ timeoutMs: 0 }).finally(() => proxy.close());
    }
  });

  it('leaves no record waiting for a message that was sent just before a flush reached the broker', async () => {
    const link = stalling(pipeAt(server.url), 'flush');
    const [flusher, sender] = [open(link.pipe), open()];
    const flushed = flusher.flushQueue('jobs');
    await link.stalled;
    const id = await sender.queue('jobs', 1, { track });
    link.resume();
    await flushed;
    expect([(await sender.status('jobs', id))!.state, await sender.stats('jobs')]).to.deep.equal(['cancelled', EMPTY]);
  });

  it('changes the records of just those dead letters that ids and a limit select', async () => {
    const notices = open();
    notices.on('dead', () => {});
    const ids = await notices.queueMany('jobs', [1, 2, 3], { track });
    for (const message of await notices.dequeue('jobs', { count: 3 })) await message.step('charge', () => 1).then(() => message.reject());
    await notices.redrive('jobs', { ids: ids.toReversed(), limit: 1 });
    await notices.purgeDeadLetters('jobs', { ids: ids.toReversed(), limit: 1 });
    const left = [...(await notices.deadLetters('jobs')), ...(await notices.peek('jobs'))];
    const describe = async ({ id }) => [(await notices.status('jobs', id))!.state, (await notices.steps('jobs', id)).length];
    expect(await Promise.all(left.map(describe))).to.deep.equal([
      ['dead', 1],
      ['waiting', 1],
    ]);
  });
}

describe('Tracking with calls that come late or fail', () => {
  describe('on Redis', () => onServer(useRedis(), (url) => new RedisPipe(url)));
  describe('on PostgreSQL', () => onServer(usePostgres({ args: ['-c', 'fsync=off'] }), (url) => new PostgresPipe(url)));

  describe('on memory', () => {
    const open = useInstances();

    it('makes the writes that waited behind a refused one', async () => {
      const [arrived, refuse] = [new Gate(), new Gate()];
      let calls = 0;
      const pipe = intercepted(new MemoryPipe(), async (_, run) => {
        if (calls++ > 0) return run();
        await (arrived.open(), refuse.opened);
        throw new NoticesError('REFUSED', 'The test refused it.');
      });
      const { store } = featuresOf(open({ pipe }));
      const first = store.put('jobs', 'a:1', { value: 1 });
      await arrived.opened;
      const second = store.put('jobs', 'a:2', { value: 2 });
      refuse.open();
      await Promise.all([failure(first, 'REFUSED'), second]);
      expect((await store.get('jobs', 'a:2')).value).to.equal(2);
    });
  });
});
