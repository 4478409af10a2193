import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import { withConnections } from '../../lib/testing/overrides.js';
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

describe('Redis: a worker with two takes in flight', () => {
  const server = useRedis();
  const open = useInstances();
  const COUNT = 20_000;

  it('keeps the order though a schema is slower for the earlier take', async () => {
    const validate = async (value) => (value % 2000 === 0 && (await sleep(20)), { value });
    const notices = open({ url: server.url, schemas: { queues: { checked: { '~standard': { version: 1, vendor: 'test', validate } } } } });
    await open({ url: server.url }).queueMany('checked', range(COUNT));
    const handled = new Log();
    notices.work('checked', handled.handler);
    expect((await handled.reach(COUNT)).findIndex((value, index) => value !== index)).to.equal(-1);
  });

  it("keeps the order when the user's client gives up on the earlier take alone", async () => {
    const client = new Redis(server.url);
    const evalsha = (client as any).evalshaBuffer.bind(client);
    let [inFlight, failed] = [0, false];
    async function failOnceWhenFollowed(...args) {
      inFlight++;
      // A quick reply can come before the next take leaves.
      const reply = await evalsha(...args)
        .finally(() => failed || sleep(50))
        .finally(() => inFlight--);
      if (failed || inFlight === 0) return reply;
      failed = true;
      throw new Error('Command timed out');
    }
    const [notices, handled] = [open({ pipe: new RedisPipe(Object.assign(client, { evalshaBuffer: failOnceWhenFollowed })) }), new Log()];
    await notices.queueMany('late', range(COUNT));
    notices.work('late', handled.handler);
    try {
      expect([(await handled.reach(COUNT)).findIndex((value, index) => value !== index), failed]).to.deep.equal([-1, true]);
    } finally {
      await notices.close();
      client.disconnect();
    }
  });

  it('keeps the order, and spends no attempt, when the replies to both are lost', async () => {
    const proxy = await startProxy(server.port);
    const [notices, handled] = [open({ url: `redis://127.0.0.1:${proxy.port}` }), new Log()];
    notices.on('error', () => {});
    await notices.queueMany('cut', range(COUNT));
    const loseReplies = (): void => {
      proxy.dropReplies();
      setTimeout(() => (proxy.restore(), proxy.cut()), 100);
    };
    notices.work('cut', (message) => {
      if (message.payload() % 6000 === 5000) loseReplies();
      handled.add(message.attempt === 1 && message.payload());
    });
    try {
      expect((await handled.reach(COUNT)).findIndex((value, index) => value !== index)).to.equal(-1);
    } finally {
      await notices.close();
      await proxy.close();
    }
  });
});

describe('Redis: sends that share a batch with a bound broadcast', () => {
  const server = useRedis();
  const open = useInstances();

  it('keep their own bodies, even where their ids are equal', async () => {
    const batchSizes = [];
    const pipe = withConnections(new RedisPipe({ url: server.url }), (connection) => ({
      send(batch, request) {
        batchSizes.push(batch.length);
        for (const item of batch) if (item.queue) item.id = 'derived';
        return connection.send(batch, request);
      },
    }));
    const notices = open({ pipe });
    await Promise.all(['a', 'b'].map((queue) => notices.bind('news', queue)));
    await Promise.all([notices.queue('a', 'for a'), notices.publish('news', 'for both'), notices.queue('b', 'for b')]);
    const payloadsIn = async (queue) => (await notices.peek(queue)).map((message) => message.payload());
    expect(batchSizes).to.deep.equal([3]);
    expect(await payloadsIn('a')).to.deep.equal(['for a', 'for both']);
    expect(await payloadsIn('b')).to.deep.equal(['for both', 'for b']);
  });
});
