import { expect } from 'chai';
import { Redis } from 'ioredis';
import { newId } from '../../lib/pipe/index.js';
import { useRedis } from '../servers/redis.js';
import { Log, range, useInstances } from '../support/instances.js';

// The fixtures have a few keyed messages. These chains are in their format, and long enough to be upgraded in many pieces.
describe('Long chains of keyed messages that 0.1.0 or 0.2.0 left in Redis', () => {
  const server = useRedis();
  const open = useInstances();
  const STEM = 'notices:{jobs}:';

  async function load(lengths: Record<string, number>, dueAt: (n: number) => number = () => 0): Promise<void> {
    const redis = new Redis(server.url);
    const commands = redis.pipeline().flushall();
    for (const [key, length] of Object.entries(lengths)) {
      const ids = range(length).map(() => newId());
      for (const [n, id] of ids.entries()) {
        const entry = `1|${id}|${Date.now()}|{"key":"${key}"}|${n}`;
        if (n === 0) commands.rpush(`${STEM}waiting`, entry);
        else commands.hset(`${STEM}next`, ids[n - 1]!, `${dueAt(n)}|${entry}`);
      }
      commands.hset(`${STEM}tails`, key, ids.at(-1)!);
    }
    await commands.exec();
    redis.disconnect();
  }

  it('keep their order, ahead of new messages, whichever instance comes first', async () => {
    const lengths = { long: 1700, short: 3, ...Object.fromEntries(range(600).map((n) => [`lone ${n}`, 1])) };
    await load(lengths);
    const [sender, handled] = [open({ url: server.url }), new Log<[string, unknown]>()];
    open({ url: server.url }).work('jobs', (message) => handled.add([message.key!, message.payload()]), { concurrency: 8 });
    await Promise.all(Object.entries(lengths).map(([key, length]) => sender.queue('jobs', length, { key })));
    const all = await handled.reach(1701 + 4 + 1200);
    for (const [key, length] of Object.entries(lengths))
      expect(all.flatMap((each) => (each[0] === key ? [each[1]] : []))).to.deep.equal(range(length + 1));
  });

  it('are counted, paused and flushed by key, where the first of each counts as running', async () => {
    await load({ a: 1200, b: 3, c: 2 });
    const [notices, handled] = [open({ url: server.url }), new Log()];
    expect((await notices.keys('jobs')).map((each) => Object.values(each).join(' '))).to.deep.equal(['a 1199 1', 'b 2 1', 'c 1 1']);
    await notices.pauseQueue('jobs', { key: 'b' });
    await notices.flushQueue('jobs', { key: 'a' });
    for (let message; (message = await notices.dequeue('jobs', { autoAck: true }));) handled.add(`${message.key}${message.payload()}`);
    expect(handled.items).to.deep.equal(['a0', 'b0', 'c0', 'c1']);
    expect(await notices.stats('jobs')).to.deep.equal({ waiting: 2, processing: 0, delayed: 0, dead: 0 });
  });

  it('keep a delay in the middle, which holds up those behind it', async () => {
    await load({ a: 4 }, (n) => (n === 2 ? Date.now() + 3_600_000 : 0));
    const notices = open({ url: server.url });
    for (const n of range(2)) expect((await notices.dequeue('jobs', { waitMs: 5000, autoAck: true }))!.payload()).to.equal(n);
    expect(await notices.dequeue('jobs')).to.equal(undefined);
    expect(await notices.stats('jobs', { key: 'a' })).to.deep.equal({ waiting: 1, processing: 0, delayed: 1, dead: 0 });
  });
});
