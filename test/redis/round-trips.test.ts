import { expect } from 'chai';
import { startProxy, type Proxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { eventually, range, useInstances } from '../support/instances.js';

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
