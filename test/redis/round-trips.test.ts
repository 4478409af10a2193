import { expect } from 'chai';
import { Redis } from 'ioredis';
import { RedisPipe } from '../../pipes/redis/index.js';
import { startProxy, type Proxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { eventually, Log, range, useInstances } from '../support/instances.js';

describe('Redis: an acknowledgement and the next dequeue', () => {
  const server = useRedis();
  const open = useInstances();
  let proxy: Proxy;
  beforeEach(async () => (proxy = await startProxy(server.port)));
  afterEach(() => proxy.close());

  it('share a round trip, and each takes effect once if its reply is lost', async () => {
    const [notices, direct] = [open({ url: `redis://127.0.0.1:${proxy.port}` }), open({ url: server.url })];
    notices.on('error', () => {});
    await notices.queueMany('shared', range(4));
    // So that Redis has both scripts.
    await (await notices.dequeue('shared'))!.ack();
    const held = (await notices.dequeue('shared'))!;

    proxy.dropReplies();
    const both = Promise.all([held.ack(), notices.dequeue('shared')]);
    await eventually(async () => expect(await direct.stats('shared')).to.include({ waiting: 1, processing: 1 }));
    proxy.restore();
    proxy.cut();
    const [, next] = await both;
    expect([next!.payload(), next!.attempt]).to.deep.equal([2, 1]);
    expect(await direct.stats('shared')).to.include({ waiting: 1, processing: 1 });
    expect(await direct.activity('shared')).to.include({ finished: 2 });
  });
});

describe('Redis: a lone send beside an idle worker of the same instance', () => {
  const server = useRedis();
  const open = useInstances();
  let admin: Redis;
  before(() => (admin = new Redis(server.url)));
  after(() => admin.disconnect());

  const calls = async (command) => Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(await admin.info('commandstats'))?.[1] ?? 0);

  /** A worker that never polls, once it has handled one message and fallen idle. */
  async function idleWorker(queue) {
    const [notices, handled] = [open({ pipe: new RedisPipe({ url: server.url, pollMs: 3_600_000 }) }), new Log()];
    await notices.queue(queue, 'first');
    await admin.config('RESETSTAT');
    notices.work(queue, handled.handler);
    // It asks once to find the queue empty, and again when it has subscribed.
    await eventually(async () => expect(await calls('zremrangebyscore')).to.be.at.least(2));
    await notices.length(queue);
    return { notices, handled };
  }

  it('reaches it with no wake-up call', async () => {
    const { notices, handled } = await idleWorker('near');
    await admin.config('RESETSTAT');
    await notices.queue('near', 'second');
    expect(await handled.reach(2)).to.deep.equal(['first', 'second']);
    await notices.length('near');
    expect(await calls('publish')).to.equal(0);
  });

  it('reaches it when its take runs first, because Redis has forgotten the script of the send', async () => {
    const { notices, handled } = await idleWorker('overtaken');
    await admin.script('FLUSH');
    await open({ url: server.url }).dequeue('other');
    await notices.queue('overtaken', 'second');
    expect(await handled.reach(2)).to.deep.equal(['first', 'second']);
  });
});
