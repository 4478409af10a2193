import FakeTimers from '@sinonjs/fake-timers';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import { NEVER, type Connection, type Host } from '../../lib/pipe/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { callRedis } from '../servers/cluster.js';
import { useRedis } from '../servers/redis.js';
import { errorsOf, eventually, failure, useInstances } from '../support/instances.js';

describe("Redis's clock", () => {
  const server = useRedis();
  const open = useInstances();

  for (const borrowed of [false, true]) {
    it(`stamps the first send of a machine that is ten minutes slow, on ${borrowed ? 'its' : "the pipe's"} own client`, async () => {
      const client = new Redis(server.url);
      await client.ping();
      const [now, queue] = [Date.now(), `jobs${borrowed}`];
      const clock = FakeTimers.install({ now: now - 600_000, toFake: ['Date'] });
      try {
        await open({ pipe: new RedisPipe(borrowed ? { client } : server.url) }).queue(queue, 1, { ttlMs: 60_000 });
      } finally {
        clock.uninstall();
        client.disconnect();
      }
      expect((await open({ url: server.url }).dequeue(queue))?.createdAt().getTime()).to.be.closeTo(now, 10_000);
    });
  }

  it('is read before a take pops anything, so a user without TIME strands no message', async () => {
    await callRedis(server.port, 'ACL', 'SETUSER', 'timeless', 'on', '>secret', '~*', '&*', '+@all', '-time');
    const notices = open({ url: `redis://timeless:secret@127.0.0.1:${server.port}` });
    await notices.queue('untimed', 1);
    await failure(notices.dequeue('untimed'), 'REFUSED');
    expect(await open({ url: server.url }).length('untimed')).to.equal(1);
  });

  it('returns a take to a lone consumer that has stopped renewing it', async () => {
    const pipe = new RedisPipe(server.url);
    let connection!: Connection;
    await open({ pipe: { traits: pipe.traits, open: (host: Host) => (connection = pipe.open(host)) } }).queue('abandoned', 1);
    const consumer = connection.consume('abandoned', { leaseMs: 90, exclusive: false, streaming: false });
    await consumer.take(1, 0, NEVER);
    expect((await consumer.take(1, 10_000, NEVER)).map(({ crashes }) => crashes)).to.deep.equal([1]);
  });
});

describe('a Redis at maxclients', () => {
  const server = useRedis({ args: ['--maxclients', '1'] });
  const open = useInstances();

  for (const options of [{}, { protocol: 2, disableClientInfo: true } as const]) {
    it(`is reported as such ${options.protocol ? 'by its reply' : 'by its hanging up'}, and used once it has room`, async () => {
      const other = new Redis(server.url).on('error', () => {});
      await eventually(() => other.ping());
      const notices = open({ pipe: new RedisPipe({ url: server.url, ...options }) });
      const error = await errorsOf(notices).first();
      other.disconnect();
      expect(error.code).to.equal('UNAVAILABLE');
      expect(error.message).to.include(options.protocol ? 'is at maxclients' : 'at maxclients');
      expect(error.message).to.include('raise maxclients').and.not.include('Start it');
      await notices.queue('jobs', 1);
    });
  }
});
