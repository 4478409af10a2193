import assert from 'node:assert/strict';
import { expect } from 'chai';
import type { Message, Notices } from '../../lib/index.js';
import { callRedis } from '../servers/cluster.js';
import { startProxy, type Proxy } from '../servers/proxy.js';
import { needsRedis, startRedis, type RedisServer } from '../servers/redis.js';
import { errorsOf, eventually, failure, range, useInstances } from '../support/instances.js';

interface Setback {
  /** From now on, what the server is given will be lost. */
  beginLoss(): Promise<void>;
  /** Ends the server, and gives the one that takes its place. */
  strike(): Promise<RedisServer>;
}

const drainedFrom = async (notices: Notices): Promise<unknown[]> =>
  (await notices.dequeue('jobs', { count: 100, autoAck: true })).map((message) => message.payload());

describe('Redis, when it loses its latest writes', () => {
  const open = useInstances();
  const started: { stop(): Promise<void> }[] = [];
  before(function () {
    needsRedis(this);
  });
  afterEach(() => Promise.all(started.splice(0).map((each) => each.stop())));

  async function start(...args: string[]): Promise<RedisServer> {
    const server = await startRedis({ args: ['--repl-diskless-sync-delay', '0', ...args] });
    started.push(server);
    return server;
  }

  const SETBACKS: Record<string, (server: RedisServer) => Promise<Setback>> = {
    'a restart from an old snapshot': async (server) => ({
      beginLoss: async () => void (await callRedis(server.port, 'SAVE')),
      strike: () => server.kill().then(() => server.start().then(() => server)),
    }),
    async 'a failover to a lagging replica'(server) {
      const replica = await start('--replicaof', '127.0.0.1', String(server.port));
      return {
        async beginLoss() {
          await callRedis(server.port, 'SET', 'caught up', 'yes');
          await eventually(async () => assert.equal(await callRedis(replica.port, 'GET', 'caught up'), 'yes'));
          await callRedis(replica.port, 'REPLICAOF', 'NO', 'ONE');
        },
        strike: () => server.kill().then(() => replica),
      };
    },
  };

  for (const [name, prepare] of Object.entries(SETBACKS)) {
    describe(`by ${name}`, () => {
      let [setback, proxy, old, witness] = [] as unknown as [Setback, Proxy, Notices, Notices];

      beforeEach(async () => {
        const server = await start();
        [setback, proxy] = [await prepare(server), await startProxy(server.port)];
        started.push({ stop: () => proxy.close() });
        old = open({ url: `redis://127.0.0.1:${proxy.port}` });
        witness = open({ url: server.url });
        errorsOf(old);
        // So that the server remembers this instance's earlier calls.
        await old.queue('jobs', 'earlier');
        await old.dequeue('jobs').then((message) => message!.ack());
      });

      /** Gives an instance on the new server. `old` is kept out until `proxy.restore()`. */
      async function strike(): Promise<Notices> {
        proxy.refuse();
        await witness.close();
        const server = await setback.strike();
        proxy.retarget(server.port);
        return open({ url: server.url });
      }

      const SETTLINGS: ((message: Message) => Promise<unknown>)[] = [
        (message) => message.ack(),
        (message) => message.requeue({ delayMs: 60_000 }),
        (message) => message.postpone(60_000),
        (message) => message.reject('old'),
        (message) => message.extend(1000),
        (message) => message.extend(600_000),
      ];

      for (const taker of ['nobody', 'the same instance']) {
        it(`lets no delivery from before touch a later message that ${taker} holds`, async () => {
          const send = (notices: Notices, age: string) =>
            Promise.all(range(12).map((n) => notices.queue('jobs', `${age} ${n}`, n < 6 ? {} : { key: `k${n}` })));
          await setback.beginLoss();
          await send(old, 'old');
          const stale = await old.dequeue('jobs', { count: 12 });
          const fresh = await strike();
          await send(fresh, 'new');
          proxy.restore();
          const held = taker === 'nobody' ? [] : await old.dequeue('jobs', { count: 12 });
          await Promise.all(stale.map((message, n) => failure(SETTLINGS[n % 6]!(message), 'LEASE_LOST')));
          expect(await fresh.stats('jobs')).to.deep.equal({ waiting: 12 - held.length, processing: held.length, delayed: 0, dead: 0 });
          await Promise.all(held.map((message) => message.requeue()));
          expect(await drainedFrom(fresh)).to.have.members(range(12).map((n) => `new ${n}`));
        });
      }

      it("lets a repeated acknowledgement free its key once, and not a later message's", async () => {
        await old.queue('jobs', 'old', { key: 'k' });
        const message = (await old.dequeue('jobs'))!;
        await setback.beginLoss();
        proxy.dropReplies();
        const acknowledged = message.ack();
        await eventually(async () => expect(await witness.stats('jobs')).to.include({ processing: 0 }));
        const fresh = await strike();
        await fresh.queueMany('jobs', ['new 0', 'new 1'], { key: 'k' });
        await fresh.requeueExpired('jobs', 0);
        await (await fresh.dequeue('jobs'))!.ack();
        const first = (await fresh.dequeue('jobs'))!;
        proxy.restore();
        await failure(acknowledged, 'LEASE_LOST');
        expect([first.payload(), await fresh.dequeue('jobs')]).to.deep.equal(['new 0', undefined]);
        await first.ack();
        expect(await drainedFrom(fresh)).to.deep.equal(['new 1']);
      });

      it('stores a repeated send once, and every send after it', async () => {
        await setback.beginLoss();
        await old.queue('jobs', 'lost', { dedupeId: 'a' });
        proxy.dropReplies();
        const sends = [old.queue('jobs', 'repeated')];
        await eventually(async () => expect(await witness.stats('jobs')).to.include({ waiting: 2 }));
        const fresh = await strike();
        await fresh.queue('jobs', 'new', { dedupeId: 'a' });
        sends.push(old.queue('jobs', 'behind the repeat'));
        proxy.restore();
        await Promise.all(sends);
        await old.queue('jobs', 'last');
        expect(await drainedFrom(fresh)).to.deep.equal(['new', 'repeated', 'behind the repeat', 'last']);
      });
    });
  }
});
