import { expect } from 'chai';
import { Redis } from 'ioredis';
import RedisMock from 'ioredis-mock';
import { RedisPipe } from '../../pipes/redis/index.js';
import { documentedAcl, LOGIN } from '../faults/acl.js';
import { eventually, failure, Log, range, scenarios, type Rig } from '../faults/rig.js';
import { useCluster } from '../servers/cluster.js';
import { useRedis } from '../servers/redis.js';
import { messageFor, openStore, put, storeContract } from '../support/store-contract.js';

async function storeOn(rig: Rig, where: string | Redis) {
  const opened = await openStore(new RedisPipe(where));
  rig.defer(() => opened.notices.close({ timeoutMs: 0 }));
  return opened;
}

describe("Redis's store", () => {
  describe('on a Cluster, with the documented ACL,', () => {
    const cluster = useCluster();
    before(() => Promise.all(cluster.nodes.map((node) => node.call(...documentedAcl()))));
    storeContract(() => new RedisPipe(cluster.url.replace('//', `//${LOGIN}@`)));
  });

  describe("on the user's client, with a db, a key prefix and numbers as strings,", () => {
    const server = useRedis();
    let client: Redis;
    before(() => void (client = new Redis(server.url, { db: 2, keyPrefix: 'app:', stringNumbers: true }).on('error', () => {})));
    after(() => client?.disconnect());
    storeContract(() => new RedisPipe(client));
  });

  describe('by itself', () => {
    const it = scenarios();

    it('leaves no key behind once its entries have expired or been deleted, with no process alive', async (rig) => {
      const server = await rig.redis();
      const { store, notices } = await storeOn(rig, server.url);
      await store.write('jobs', [put('a:kept', 'v1'), put('a:long', 'v1', { ttlMs: 600_000 }), put('a:0', 'v0')]);
      await store.write(
        'jobs',
        range(500).map((n) => put(`a:${n}`, 'v1', { ttlMs: 200 + n })),
      );
      await store.write('jobs', [put('a:kept', 'v2', { value: undefined }), put('a:long', 'v2', { value: undefined })]);
      await notices.close();
      await eventually(async () => expect(await server.call('KEYS', '*')).to.deep.equal([]));
    });

    it("takes a worker's writes at maxmemory, and refuses a producer's whole", async (rig) => {
      const server = await rig.redis();
      const { store, notices } = await storeOn(rig, server.url);
      await store.write('jobs', [put('a:1', 'v1')]);
      await server.call('CONFIG', 'SET', 'maxmemory', 1);
      await store.write('jobs', [put('a:1', 'v2', { ifVersion: 'v1', ttlMs: 600_000, send: [messageFor('jobs', 1)] }), put('b:1', 'v1')]);
      await failure(store.write('jobs', [put('a:2', 'v1', { ifVersion: null, send: [messageFor('jobs', 2)] })]), 'REFUSED');
      const { entries } = await store.get('jobs', ['a:1', 'b:1', 'a:2']);
      expect([entries.map((entry) => entry?.version), await notices.length('jobs')]).to.deep.equal([['v2', 'v1', undefined], 1]);
    });

    it('tells a watcher that it may have missed writes, after a gap', async (rig) => {
      const server = await rig.redis();
      const [{ store }, told] = [await storeOn(rig, server.url), new Log()];
      await store.watch('jobs', 'a', told.add);
      await server.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
      expect(await told.first()).to.equal(undefined);
    });

    it('keeps telling a watcher so when its user may not subscribe', async (rig) => {
      const server = await rig.redis();
      await server.call(...documentedAcl(), '-subscribe');
      const [{ store, notices }, told] = [await storeOn(rig, server.url.replace('//', `//${LOGIN}@`)), new Log()];
      notices.on('error', () => {});
      await store.watch('jobs', 'a', told.add);
      expect(await told.reach(2)).to.deep.equal([undefined, undefined]);
    });

    it('can be read and watched on ioredis-mock', async (rig) => {
      const { store } = await storeOn(rig, new RedisMock() as Redis);
      await store.watch('jobs', 'a', () => {});
      expect((await store.get('jobs', ['a:1'])).entries).to.deep.equal([undefined]);
    });
  });
});
