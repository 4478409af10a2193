import { expect } from 'chai';
import { Redis } from 'ioredis';
import type { Notices } from '../../lib/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { useRedis } from '../servers/redis.js';
import { Log, range, useInstances } from '../support/instances.js';
import { simulated, sleep } from '../support/simulated-time.js';
import { intercepted } from '../tracking/rig.js';

const HOUR_MS = 3_600_000;

/** Each leaves the keys unable to start, with messages that wait. */
const HOLDS: Record<string, (notices: Notices, queue: string, keys: string[]) => Promise<unknown>> = {
  full: (notices, queue, keys) => notices.dequeue(queue, { count: keys.length, leaseMs: HOUR_MS, timeoutMs: Infinity }),
  paused: (notices, queue, keys) => Promise.all(keys.map((key) => notices.pauseQueue(queue, { key }))),
  async 'at their rate'(notices, queue, keys) {
    await notices.configureQueue(queue, { keyRate: { max: 1, perMs: HOUR_MS } });
    for (let left = keys.length; left > 0;) left -= (await notices.dequeue(queue, { count: left, autoAck: true, waitMs: 5000 })).length;
    while ((await notices.stats(queue)).processing > 0 || (await notices.blockers(queue)).length === 0) await notices.dequeue(queue);
  },
};

async function holdKeys(notices: Notices, queue: string, how: string, count: number): Promise<void> {
  const keys = range(count).map((n) => `held ${n}`);
  await Promise.all(keys.map((key) => notices.queueMany(queue, range(3), { key })));
  await HOLDS[how]!(notices, queue, keys);
}

for (const how of Object.keys(HOLDS)) {
  describe(`Keys that are ${how}`, () => {
    const open = useInstances();

    simulated('cost an idle worker no calls, and hold up no other key', async () => {
      const pipe = new MemoryPipe();
      const [notices, handled, calls] = [open({ pipe }), new Log(), { jobs: 0, empty: 0 }];
      await holdKeys(notices, 'jobs', how, 200);
      for (const queue of ['jobs', 'empty'] as const)
        open({ pipe: intercepted(pipe, (_, run) => (calls[queue]++, run())) }).work(queue, handled.handler);
      await sleep(5000);
      calls.jobs = calls.empty = 0;
      await sleep(600_000);
      expect(calls.jobs).to.be.at.most(calls.empty + 1);
      await notices.queue('jobs', 'free', { key: 'another' });
      expect(await handled.reach(1)).to.deep.equal(['free']);
    });
  });
}

describe('Keys that are full or paused, on Redis,', () => {
  const server = useRedis();
  const open = useInstances();

  for (const how of ['full', 'paused'])
    it(`are not looked at by a take when 500 are ${how}`, async () => {
      const [notices, admin] = [open({ url: server.url }), new Redis(server.url)];
      await holdKeys(notices, how, how, 500);
      // The first take passes over the turns that the keys had before.
      await notices.dequeue(how);
      await admin.config('RESETSTAT');
      expect(await notices.dequeue(how)).to.equal(undefined);
      const stats = await admin.info('commandstats');
      admin.disconnect();
      const commands = [...stats.matchAll(/:calls=(\d+)/g)].reduce((sum, [, calls]) => sum + Number(calls), 0);
      expect(commands).to.be.within(1, 50);
    });
});
