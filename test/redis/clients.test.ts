import { expect } from 'chai';
import { Redis } from 'ioredis';
import RedisMock from 'ioredis-mock';
import { RedisPipe } from '../../pipes/redis/index.js';
import { useRedis } from '../servers/redis.js';
import { Log, useInstances } from '../support/instances.js';

// The mock models pub/sub and the client's interface. Its Lua differs from Redis's, so queues are tested on the real one.
describe("RedisPipe on the user's ioredis-mock client", () => {
  const open = useInstances();

  it('carries broadcasts by channel and pattern, until unsubscribe', async () => {
    const client = new RedisMock() as Redis;
    const [publisher, subscriber] = [open({ pipe: new RedisPipe({ client }) }), open({ pipe: new RedisPipe({ client }) })];
    const [exact, wide] = [new Log(), new Log()];
    const subscription = await subscriber.subscribe('order.paid', exact.subscriber);
    await subscriber.subscribe('order.*', wide.subscriber);
    await Promise.all([
      publisher.publish('order.paid', { id: 1 }),
      publisher.publish('user.new', 0),
      publisher.publish('order.sent', new Date(0)),
    ]);
    await wide.reach(2);
    await subscription.unsubscribe();
    await publisher.publish('order.paid', { id: 2 });
    expect(await wide.reach(3)).to.have.deep.members([{ id: 1 }, new Date(0), { id: 2 }]);
    expect(exact.items).to.deep.equal([{ id: 1 }]);
  });

  it('never closes that client', async () => {
    const client = new RedisMock() as Redis;
    const closes = new Log();
    Object.assign(client, { quit: closes.add, disconnect: closes.add });
    const notices = open({ pipe: new RedisPipe({ client }) });
    await notices.subscribe('news', () => {});
    await notices.publish('news', 1);
    await notices.close();
    expect(closes.items).to.deep.equal([]);
  });
});

describe("RedisPipe on the user's real client", () => {
  const server = useRedis();
  const open = useInstances();

  const settings = {
    'default options': {},
    'a key prefix': { keyPrefix: 'app:' },
    RESP2: { protocol: 2 },
    'RESP3 replies': { replyMapping: 'resp3' },
    'lazy connection': { lazyConnect: true },
    'auto-pipelining': { enableAutoPipelining: true },
    'numbers as strings': { stringNumbers: true },
  };
  for (const [title, options] of Object.entries(settings)) {
    it(`works with ${title}, and leaves it open and as it was`, async () => {
      const client = new Redis(server.url, options as never);
      try {
        const listeners = () => ['error', 'ready', 'close', 'end'].map((event) => client.listenerCount(event));
        if (title !== 'lazy connection') await client.ping();
        const before = listeners();
        const notices = open({ pipe: new RedisPipe({ client }), namespace: title });
        const [heard, dead] = [new Log(), new Log()];
        await Promise.all([notices.subscribe('news.*', heard.subscriber), notices.bind('news.*', 'jobs')]);
        notices.on('dead', ({ message }) => dead.add([message.payload(), message.attempt]));
        notices.work('jobs', () => expect.fail(), { attempts: 2, backoffMs: 10 });
        await notices.publish('news.today', 1);
        expect([await heard.first(), await dead.first()]).to.deep.equal([1, [1, 2]]);
        expect(await notices.stats('jobs')).to.deep.equal({ waiting: 0, processing: 0, delayed: 0, dead: 1 });
        expect(await notices.queues()).to.deep.equal(['jobs']);
        await notices.close();
        expect(await client.ping()).to.equal('PONG');
        expect(listeners()).to.deep.equal(before);
      } finally {
        client.disconnect();
      }
    });
  }
});
