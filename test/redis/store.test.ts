import { expect } from 'chai';
import { Redis } from 'ioredis';
import RedisMock from 'ioredis-mock';
import { NEVER, type Commit } from '../../lib/pipe/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { documentedAcl, LOGIN } from '../faults/acl.js';
import { eventually, failure, Log, range, scenarios, type Rig, type Server } from '../faults/rig.js';
import { useCluster } from '../servers/cluster.js';
import { useRedis } from '../servers/redis.js';
import { messageFor, openStore, put, request, storeContract } from '../support/store-contract.js';

async function storeOn(rig: Rig, where: string | Redis) {
  const opened = await openStore(new RedisPipe(where));
  rig.defer(() => opened.notices.close({ timeoutMs: 0 }));
  const commit = (...commits: Commit[]) => opened.store.commit('jobs', commits, request());
  const send = (...messages) => opened.connection.send(messages, request());
  const consume = () => opened.connection.consume('jobs', { leaseMs: 60_000, exclusive: false, streaming: false });
  return { ...opened, commit, send, consume };
}

const STEM = 'notices:{jobs}:';
const HOUR_MS = 3_600_000;
const waking = (...wake: string[]): Commit => ({ version: 'w', expect: [], writes: [], wake });

/** The queue's keys, apart from the numbers of its callers' last calls, which Redis expires. */
async function keysOn(server: Server): Promise<string[]> {
  const keys = ((await server.call('KEYS', `${STEM}*`)) as string[]).map((key) => key.slice(STEM.length));
  for (const key of keys) expect(Number(await server.call('PTTL', STEM + key)) > 0, `${key} has a TTL`).to.equal(key.startsWith('last:'));
  return keys.filter((key) => !key.startsWith('last:')).toSorted();
}

/** How many commands Redis runs for `action`, those inside scripts included. */
async function commandsOf(server: Server, action: () => Promise<unknown>): Promise<number> {
  await server.call('CONFIG', 'RESETSTAT');
  await action();
  const counts = String(await server.call('INFO', 'commandstats')).matchAll(/:calls=(\d+)/g);
  return [...counts].reduce((sum, [, calls]) => sum + Number(calls), 0);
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

    it('leaves no key behind once its entries have expired or been deleted, while an instance is idle', async (rig) => {
      const server = await rig.redis();
      const { commit } = await storeOn(rig, server.url);
      await commit(put('a:kept', 'v1'), put('a:long', 'v1', { ttlMs: 600_000 }), put('a:0', 'v0'));
      await commit(...range(900).map((n) => put(`b:${n}`, 'v1', { value: n % 2 ? '' : 'owned' })));
      await commit(...range(900).map((n) => put(`a:${n}`, 'v1', { ttlMs: 200 + n, owns: n === 7 ? ['b:'] : undefined })));
      await commit(put('a:kept', 'v2', { value: undefined }), put('a:long', 'v2', { value: undefined }));
      await eventually(async () => expect(await keysOn(server)).to.deep.equal([]));
    });

    it('removes what a closed instance left to expire, once another reads the store', async (rig) => {
      const server = await rig.redis();
      const { send, notices } = await storeOn(rig, server.url);
      await send(messageFor('jobs', 1, { dedupe: { id: 'once', ms: 50 }, commit: put('a:1', 'v1', { ttlMs: 50 }) }));
      await notices.close();
      expect(await keysOn(server)).to.include.members(['seen', 'values']);
      await (await storeOn(rig, server.url)).store.get('jobs', ['a:other']);
      await eventually(async () => expect(await keysOn(server)).to.deep.equal(['settings', 'waiting']));
    });

    it('removes expired de-duplication ids of a queue that has no store entry', async (rig) => {
      const server = await rig.redis();
      await rig.open(server).queue('jobs', 1, { dedupeId: 'once', dedupeMs: 50 });
      await eventually(async () => expect(await keysOn(server)).to.deep.equal(['settings', 'waiting']));
    });

    it('reads past thousands of entries that have expired and are not yet removed', async (rig) => {
      const server = await rig.redis();
      const { store, commit } = await storeOn(rig, server.url);
      await commit(put('a:last', 'v1'));
      await server.call('ZADD', `${STEM}keys`, ...range(5000).flatMap((n) => [0, `a:${n}`]));
      await server.call('HSET', `${STEM}heads`, ...range(5000).flatMap((n) => [`a:${n}`, '1|0|v1|']));
      const { entries, more } = await store.range('jobs', { prefix: 'a:', limit: 1 });
      expect([entries.map(({ key }) => key), more]).to.deep.equal([['a:last'], false]);
    });

    it('keeps only the key of an entry with an empty value', async (rig) => {
      const server = await rig.redis();
      await (await storeOn(rig, server.url)).commit(put('a:1', 'v1', { value: '' }));
      expect(await keysOn(server)).to.deep.equal(['keys']);
    });

    it('runs as many commands for 300 commits as for 3, on sends, renewals and acknowledgements', async (rig) => {
      const server = await rig.redis();
      const { send, consume } = await storeOn(rig, server.url);
      const consumer = consume();
      async function costs(count: number): Promise<number[]> {
        const key = (n: number) => `a:${count}:${n}`;
        const messages = range(count).map((n) => messageFor('jobs', n, { commit: put(key(n), 'v1', { ifVersion: null }) }));
        const sending = await commandsOf(server, () => send(...messages));
        const deliveries = await consumer.take(count, 0, NEVER);
        const settle = (action, commit) => async () =>
          expect(
            await consumer.settle(
              deliveries.map((delivery, n) => ({ ...action, delivery, commit: commit(key(n)) })),
              request(),
            ),
          ).to.deep.equal([]);
        return [
          sending,
          await commandsOf(
            server,
            settle({ kind: 'renew', leaseMs: 60_000 }, (name) => put(name, 'v2', { ifVersion: 'v1' })),
          ),
          await commandsOf(
            server,
            settle({ kind: 'ack' }, (name) => put(name, 'v3', { ifVersion: 'v2', ttlMs: HOUR_MS })),
          ),
        ];
      }
      await costs(1);
      const [few, many] = [await costs(3), await costs(300)];
      // A connection's own checks may come in between.
      for (const n of range(3)) expect(many[n]).to.be.closeTo(few[n]!, 5);
    });

    it('wakes one of thousands in a few commands, and forgets where a message was once its delay is over', async (rig) => {
      const server = await rig.redis();
      const { send, commit, notices } = await storeOn(rig, server.url);
      const delayed = (delayMs: number, key?: string) => messageFor('jobs', 0, { delayMs, key, commit: waking() });
      const many = range(2000).map(() => delayed(HOUR_MS));
      await Promise.all([send(...many.slice(0, 1000)), send(...many.slice(1000)), commit()]);
      expect(await commandsOf(server, () => commit(waking(many.at(-1)!.id)))).to.be.below(40);
      expect(await notices.stats('jobs')).to.include({ waiting: 1, delayed: 1999 });
      await notices.flushQueue('jobs');
      await send(delayed(1, 'k'), delayed(1, 'k'), delayed(200, 'k'));
      for (const _ of range(3)) await (await notices.dequeue('jobs', { waitMs: 20_000 }))!.ack();
      expect(await server.call('EXISTS', `${STEM}wakeable`)).to.equal(0);
    });

    it('tells a repeat that lacks some items which of the rest were refused', async (rig) => {
      const { send, consume, store } = await storeOn(rig, (await rig.redis()).url);
      await send(...range(3).map((n) => messageFor('jobs', n)));
      const [consumer, again] = [consume(), request()];
      const acks = (await consumer.take(3, 0, NEVER)).map((delivery, n) => ({
        kind: 'ack' as const,
        delivery,
        commit: put(`a:${n}`, 'v1', { ifVersion: n === 1 ? 'other' : null }),
      }));
      expect(await consumer.settle(acks, again)).to.deep.equal([{ index: 1, conflict: [undefined] }]);
      expect(await consumer.settle(acks.slice(1), again)).to.deep.equal([{ index: 0, conflict: [undefined] }]);
      expect((await store.range('jobs', { prefix: 'a:', limit: 9 })).entries.map(({ key }) => key)).to.deep.equal(['a:0', 'a:2']);
    });

    it("takes a worker's writes at maxmemory, and refuses a producer's whole", async (rig) => {
      const server = await rig.redis();
      const { store, notices, commit, send, consume } = await storeOn(rig, server.url);
      await commit(put('a:1', 'v1'));
      await server.call('CONFIG', 'SET', 'maxmemory', 1);
      await commit(put('a:1', 'v2', { ifVersion: 'v1', ttlMs: 600_000, send: [messageFor('jobs', 1)] }), put('b:1', 'v1'));
      await failure(commit(put('a:2', 'v1', { ifVersion: null, send: [messageFor('jobs', 2)] })), 'REFUSED');
      for (const more of [{}, { delayMs: HOUR_MS }, { key: 'k' }, { dedupe: { id: 'once', ms: HOUR_MS } }])
        await failure(send(messageFor('jobs', 3, { ...more, commit: put('a:2', 'v1') })), 'REFUSED');
      const consumer = consume();
      const [delivery] = await consumer.take(1, 0, NEVER);
      await consumer.settle([{ kind: 'ack', delivery: delivery!, commit: put('a:3', 'v1', { send: [messageFor('jobs', 4)] }) }], request());
      const { entries } = await store.get('jobs', ['a:1', 'b:1', 'a:2', 'a:3']);
      expect([entries.map((entry) => entry?.version), await notices.length('jobs')]).to.deep.equal([['v2', 'v1', undefined, 'v1'], 1]);
    });

    it('stores no message whose commit meets a key of the wrong type', async (rig) => {
      const server = await rig.redis();
      const { send } = await storeOn(rig, server.url);
      for (const key of ['keys', 'heads', 'values', 'expiries']) {
        await server.call('SET', STEM + key, 'other');
        await failure(send(messageFor('jobs', 1, { commit: put('a:1', 'v1', { ttlMs: HOUR_MS }) })), 'REFUSED');
        expect(await keysOn(server)).to.deep.equal([key]);
        await server.call('DEL', STEM + key);
      }
    });

    it('moves what 0.2.0 stored in pieces, on a full server, and can then wake its delayed messages', async (rig) => {
      const server = await rig.redis();
      const { store, commit, send, notices } = await storeOn(rig, server.url);
      // Without a commit, these are stored as 0.2.0 did.
      const delayed = range(600).map((n) => messageFor('jobs', n, { delayMs: HOUR_MS, key: n < 2 ? 'k' : undefined }));
      await send(...delayed);
      const keys = range(700).map((n) => `record:${n}`);
      await server.call('MSET', ...keys.flatMap((key) => [`${STEM}store:${key}`, `1|old|${key}|é`]));
      await server.call('SADD', `${STEM}kept:record`, ...keys);
      await server.call('SET', `${STEM}store:rate:`, '1|old|log', 'PX', HOUR_MS);
      await server.call('ZADD', `${STEM}expiring:rate`, Date.now() + HOUR_MS, 'rate:', 1, 'rate:gone');
      await server.call('CONFIG', 'SET', 'maxmemory', 1);
      await server.call('CONFIG', 'RESETSTAT');

      const { conflicts } = await commit(put('record:0', 'new', { ifVersion: null }), waking(...[0, 1, 599].map((n) => delayed[n]!.id)));
      expect(conflicts).to.deep.equal([{ index: 0, conflict: [{ version: 'old', value: 'record:0|é' }] }]);
      expect(Number(/cmdstat_evalsha:calls=(\d+)/.exec(String(await server.call('INFO', 'commandstats')))![1])).to.be.above(5);
      const { entries } = await store.range('jobs', { prefix: 'record:', limit: 1000 });
      expect(entries).to.deep.equal(keys.toSorted().map((key) => ({ key, version: 'old', value: `${key}|é` })));
      expect(Number(await server.call('ZSCORE', `${STEM}expiries`, 'rate:'))).to.be.closeTo(Date.now() + HOUR_MS, 20_000);
      expect((await keysOn(server)).filter((key) => /^(store|kept|expiring|upgrade)/.test(key))).to.deep.equal([]);
      for (const n of [0, 599, 1]) {
        const message = (await notices.dequeue('jobs'))!;
        expect(message.payload()).to.equal(n);
        await message.ack();
      }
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
