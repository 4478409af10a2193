import { expect } from 'chai';
import { Redis } from 'ioredis';
import type { Commit, Pipe } from '../../lib/pipe/index.js';
import { withConnections, withConsumers } from '../../lib/testing/overrides.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { useRedis } from '../servers/redis.js';
import { eventually, range, useInstances } from '../support/instances.js';
import { simulated } from '../support/simulated-time.js';
import { keysLeftAfter } from './leftovers.js';
import { storedKeys } from './rig.js';

/** Counts the entries that pass to and from the store, and their text. */
function metered(pipe: Pipe, traffic: { entries: number; characters: number }): Pipe {
  const count = (entries: readonly ({ value: string | undefined } | undefined)[]): void => {
    traffic.entries += entries.length;
    for (const entry of entries) traffic.characters += entry?.value?.length ?? 0;
  };
  const committing = <T extends { commit?: Commit | undefined }>(items: readonly T[]) => (
    items.forEach(({ commit }) => count(commit?.writes ?? [])),
    items
  );
  const withStore = withConnections(pipe, (connection) => {
    const store = connection.store!;
    return {
      send: (batch, request) => connection.send(committing(batch), request),
      store: {
        get: (...args) => store.get(...args).then((reply) => (count(reply.entries), reply)),
        range: (...args) => store.range(...args).then((reply) => (count(reply.entries), reply)),
        commit: (queue, commits, request) => (commits.forEach(({ writes }) => count(writes)), store.commit(queue, commits, request)),
        watch: (...args) => store.watch(...args),
      },
    };
  });
  return withConsumers(withStore, (consumer) => ({
    settle: (dispositions, request) => consumer.settle(committing(dispositions), request),
  }));
}

describe('Tracking at scale', function () {
  this.timeout(120_000);
  const open = useInstances();

  for (const order of ['first to last', 'last to first']) {
    // On real time, the longer run would also pay for the checks that are made while messages are held.
    simulated(`costs the store as much for each of 10,000 children as for each of 1,000, ending ${order}`, async () => {
      async function costOfEach(count: number): Promise<number[]> {
        const traffic = { entries: 0, characters: 0 };
        const notices = open({ pipe: metered(new MemoryPipe(), traffic) });
        const children = range(count).map((payload) => ({ queue: 'parts', payload }));
        notices.work('jobs', async (message) => (await message.gather('parts', children)).length);
        const id = await notices.queue('jobs', 1, { track: true });
        await eventually(async () => expect((await notices.stats('jobs')).delayed).to.equal(1));
        const parts = await notices.dequeue('parts', { count, leaseMs: 600_000 });
        for (const part of order === 'first to last' ? parts : parts.toReversed()) await part.ack();
        expect(await notices.result('jobs', id)).to.equal(count);
        return [traffic.entries / count, traffic.characters / count];
      }
      const [small, large] = [await costOfEach(1000), await costOfEach(10_000)];
      for (const index of [0, 1]) expect(large[index]).to.be.below(small[index]! * 2);
    });
  }

  it('reads each dead letter once to redrive the tracked ones that died before a time', async () => {
    let read = 0;
    const inSmallPages = ({ deadLetters: dead }) => ({
      deadLetters: {
        async list(queue, { offset, limit }) {
          const page = await dead.list(queue, { offset, limit: Math.min(limit, 10) });
          read += page.length;
          return page;
        },
        redrive: (...args) => dead.redrive(...args),
        purge: (...args) => dead.purge(...args),
      },
    });
    const notices = open({ pipe: withConnections(new MemoryPipe(), inSmallPages as never) });
    notices.on('dead', () => {});
    const ids = await notices.queueMany('jobs', range(200), { track: true });
    for (const message of await notices.dequeue('jobs', { count: 200 })) await message.reject('no');
    expect(await notices.redrive('jobs', { diedBefore: new Date(Date.now() + 1000) })).to.equal(200);
    expect([read, (await notices.status('jobs', ids.at(-1)!))!.state]).to.deep.equal([200, 'waiting']);
  });

  it('asks nothing of the store for an untracked message', async () => {
    const traffic = { entries: 0, characters: 0 };
    const notices = open({ pipe: metered(new MemoryPipe(), traffic) });
    notices.work('jobs', (message) => message.progress(1));
    await notices.request('jobs', 1);
    const before = traffic.entries;
    await notices.queueMany('jobs', range(100));
    await notices.request('jobs', 1);
    expect(traffic.entries).to.equal(before);
  });

  describe('on Redis', () => {
    const server = useRedis();

    it('needs no more connections for 10,000 waiters than for one', async () => {
      const [notices, redis] = [open({ url: server.url, namespace: 'waiters' }), new Redis(server.url)];
      const connections = async (): Promise<number> => Number(/connected_clients:(\d+)/.exec(await redis.info('clients'))![1]);
      const worker = notices.work('jobs', (message) => message.payload(), { concurrency: 100 });
      await notices.result('jobs', await notices.queue('jobs', 1, { track: true }));
      worker.pause();
      const [first, ...ids] = await notices.queueMany('jobs', range(10_001), { track: true });
      const one = notices.result('jobs', first!);
      await eventually(async () => expect(await redis.pubsub('CHANNELS', '*record')).to.have.length(1));
      const forOne = await connections();
      const results = Promise.all([one, ...ids.map((id) => notices.result('jobs', id))]);
      await notices.status('jobs', ids.at(-1)!);
      expect(await connections()).to.equal(forOne);
      worker.resume();
      expect(await results).to.deep.equal(range(10_001));
      await Promise.all([redis.flushall(), redis.quit()]);
    });

    it('keeps no record of a send that was refused or a duplicate, beside those that were stored', async () => {
      const notices = open({ url: server.url, namespace: 'refusals' });
      await notices.configureQueue('jobs', { maxLength: 3 });
      const options = [{ track: true, dedupeId: 'a' }, { track: true, dedupeId: 'a' }, {}, { track: true }, { track: true }];
      const sent = await Promise.all(options.map((each) => notices.queue('jobs', 1, each).catch((error) => error.code)));
      expect([sent[1], sent[4]]).to.deep.equal([sent[0], 'QUEUE_FULL']);
      expect(await storedKeys(notices, 'jobs')).to.have.members([`record:${sent[0]}`, `record:${sent[3]}`]);
    });

    it('leaves no key once 10,000 messages have passed their keepMs', async () => {
      expect(await keysLeftAfter(10_000, server.url)).to.deep.equal([]);
    });
  });
});
