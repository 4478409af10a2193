import { readFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { expect } from 'chai';
import { Cluster, Redis } from 'ioredis';
import { selectedDb, socketOf, tearDown, trackDiscoveryConnections } from '../../pipes/redis/driver-internals.js';
import { startProxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { eventually } from '../support/instances.js';

describe('What the Redis pipe uses of ioredis beyond its API', () => {
  const server = useRedis();

  it('is pinned to one version', () => {
    const { dependencies } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
    expect(dependencies.ioredis).to.match(/^\d+\.\d+\.\d+$/);
  });

  it("gives a connection's socket and the db that it has selected", async () => {
    const client = new Redis(server.url);
    try {
      await client.select(3);
      expect(socketOf(client)).to.be.instanceOf(Socket).with.property('remotePort', server.port);
      expect(selectedDb(client)).to.equal(3);
    } finally {
      client.disconnect();
    }
  });

  // Left to ioredis, these connections would outlast the test.
  const patient = { lazyConnect: true, connectTimeout: 600_000, disconnectTimeout: 600_000 };
  const clients = {
    sentinel: (port: number) => new Redis({ sentinels: [{ host: '127.0.0.1', port }], name: 'main', ...patient }),
    'Cluster node': (port: number) =>
      new Cluster([{ host: '127.0.0.1', port }], { lazyConnect: true, slotsRefreshTimeout: 600_000, redisOptions: patient }),
  };
  for (const [kind, create] of Object.entries(clients)) {
    it(`closes the connection that asks a mute ${kind} for the primary`, async () => {
      const sockets = (): number => process.getActiveResourcesInfo().filter((resource) => resource === 'TCPSocketWrap').length;
      const proxy = await startProxy(server.port);
      proxy.mute();
      const client = create(proxy.port);
      try {
        trackDiscoveryConnections(client);
        client.connect().catch(() => {});
        await eventually(() => expect(proxy.connections).to.equal(1));
        const before = sockets();
        tearDown(client);
        await eventually(() => expect(sockets()).to.be.below(before));
      } finally {
        await proxy.close();
      }
    });
  }
});
