import { expect } from 'chai';
import { Cluster } from 'ioredis';
import { conformance } from '../../lib/testing/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { startCluster, useCluster, type RedisCluster } from '../servers/cluster.js';
import { documentedAcl, LOGIN } from './acl.js';
import {
  codesOf,
  counts,
  eventually,
  failure,
  healthy,
  Log,
  missedIn,
  range,
  reaches,
  scenarios,
  sleep,
  unhealthy,
  type Rig,
} from './rig.js';
import { overlapping } from './together.js';
import { QUEUES, Traffic } from './traffic.js';

const BROADCASTS = 'notices:{@}:';
const QUICK = { sendTimeoutMs: 10_000 };

function usersClient(rig: Rig, cluster: RedisCluster): { pipe: RedisPipe } {
  const client = new Cluster([{ host: '127.0.0.1', port: cluster.nodes[0]!.port }]);
  rig.defer(() => client.disconnect());
  return { pipe: new RedisPipe(client) };
}

describe('Redis Cluster', () => {
  const cluster = useCluster();

  describe('by URL, as a user with only the documented ACL,', () => {
    before(() => Promise.all(cluster.nodes.map((node) => node.call(...documentedAcl()))));
    conformance(() => new RedisPipe(cluster.url.replace('//', `//${LOGIN}@`)), overlapping());
  });

  describe('with default options', () => {
    const it = scenarios();

    it('spreads queues over all three primaries', async (rig) => {
      const notices = rig.open(cluster);
      await Promise.all(QUEUES.map((queue) => notices.queue(queue, 1)));
      for (const node of cluster.nodes) expect(await node.call('KEYS', 'notices:{[abc]}:waiting')).to.have.length(1);
    });

    it('answers calls that cannot be repeated while it is still connecting to their nodes', async (rig) => {
      const notices = rig.open(cluster, { namespace: 'first-use' });
      expect(await Promise.all(range(30).map((index) => notices.redrive(`jobs${index}`, { limit: 1 })))).to.deep.equal(Array(30).fill(0));
    });

    it('tells someone who left ?cluster out of the URL to add it', async (rig) => {
      const notices = rig.open(cluster.nodes[0]!, { namespace: 'unaware' });
      const error = await failure(Promise.all(QUEUES.map((queue) => notices.queue(queue, 1))), 'REFUSED');
      expect(error.message).to.include('?cluster');
    });

    it('is reached through any one of the nodes in the URL', async (rig) => {
      const dead = await rig.proxy(cluster.nodes[0]!);
      dead.refuse();
      await rig.open({ url: `${dead.url}?cluster&node=127.0.0.1:${cluster.nodes[1]!.port}` }, { namespace: 'seeds' }).queue('jobs', 1);
    });
  });
});

describe('Redis Cluster keeps working', () => {
  const it = scenarios(6);

  for (const borrowed of [false, true]) {
    const whose = borrowed ? "on the user's client" : 'by URL';

    for (const death of ['SIGKILL', 'SIGSTOP'] as const) {
      if (borrowed && death === 'SIGSTOP') continue;
      it(`${whose} through a failover after ${death}, and with replicas=1 loses nothing`, async (rig) => {
        const cluster = await rig.keep(startCluster({ replicated: true }));
        const victim = await cluster.ownerOf(BROADCASTS);
        const witness = cluster.nodes.find((node) => node !== victim)!;
        const pid = Number(/process_id:(\d+)/.exec(String(await victim.call('INFO', 'server')))![1]);
        const client = borrowed ? new Cluster([{ host: '127.0.0.1', port: victim.port }]) : undefined;
        rig.defer(() => client?.disconnect());
        const pipe = new RedisPipe({ ...(client ? { client } : { url: `${victim.url}?cluster` }), replicas: 1 });
        const [sender, worker, heard] = [rig.open({ pipe }, QUICK), rig.open({ pipe }, QUICK), new Log()];
        await worker.subscribe('news', heard.subscriber);
        const traffic = await Traffic.start(rig, sender, worker);

        if (death === 'SIGKILL') await victim.kill();
        else process.kill(pid, death);
        await eventually(async () => expect((await cluster.ownerOf(BROADCASTS, witness)).port).not.to.equal(victim.port));
        // The subscriber must find the new primary while the old one is still away.
        await reaches(rig.open({ url: `${witness.url}?cluster` }, QUICK), 'news', heard);
        expect(missedIn(heard)).to.be.at.least(1);
        // It comes back as the new primary's replica, which sends are waiting for.
        if (death === 'SIGKILL') await victim.start();
        else process.kill(pid, 'SIGCONT');
        await traffic.finish();
        await healthy(worker);
      });
    }

    it(`${whose} while the slots of a queue and of the bindings migrate, with no failure or duplicate`, async (rig) => {
      const cluster = await rig.keep(startCluster());
      const where = borrowed ? usersClient(rig, cluster) : cluster;
      const [sender, worker, heard] = [rig.open(where), rig.open(where), new Log()];
      await worker.subscribe('news', heard.subscriber);
      const traffic = await Traffic.start(rig, sender, worker, { leaseMs: 60_000 });
      await Promise.all([sender.queueMany('{held}', range(3), { key: 'k' }), sender.queue('{held}', 3, { delayMs: 60_000 })]);
      const held = (await worker.dequeue('{held}', { leaseMs: 60_000 }))!;

      for (const key of ['notices:{a}:', BROADCASTS]) await cluster.migrate(key, () => sleep(40));
      let acknowledged: Promise<void> | undefined;
      await cluster.migrate('notices:{%7Bheld%7D}:', () => ((acknowledged ??= held.ack()), sleep(40)));
      await acknowledged;
      await counts(sender, '{held}', { waiting: 2, delayed: 1 });
      expect(await traffic.finish()).to.include({ failed: 0, duplicates: 0 });
      await reaches(sender, 'news', heard);
      expect(codesOf(sender)).not.to.include('REFUSED');
    });
  }

  for (const borrowed of [false, true]) {
    it(`${borrowed ? "on the user's client" : 'by URL'} through lost replies, with no failure or duplicate`, async (rig) => {
      const cluster = await rig.keep(startCluster());
      const proxies = await Promise.all(cluster.nodes.map((node) => rig.proxy(node)));
      const seeds = proxies.map(({ port }) => ({ host: '127.0.0.1', port }));
      const natMap = Object.fromEntries(cluster.nodes.map(({ port }, index) => [`127.0.0.1:${port}`, seeds[index]!]));
      const client = borrowed ? new Cluster(seeds, { natMap }).on('error', () => {}) : undefined;
      rig.defer(() => client?.disconnect());
      const pipe = new RedisPipe(client ?? { cluster: seeds, natMap });
      const traffic = await Traffic.start(rig, rig.open({ pipe }), rig.open({ pipe }), { leaseMs: 60_000 });
      for (const proxy of [...proxies, ...proxies]) {
        proxy.dropReplies();
        await sleep(30);
        proxy.restore();
        proxy.cut();
        await traffic.flows();
      }
      expect(await traffic.finish()).to.include({ duplicates: 0, failed: 0 });
    });
  }

  it('after every node was down, which health shows, though the node in the URL never returns', async (rig) => {
    const cluster = await rig.keep(startCluster({ args: ['--cluster-require-full-coverage', 'no'] }));
    const [alive, seed] = [await cluster.ownerOf('notices:{a}:'), await cluster.ownerOf('notices:{b}:')];
    const notices = rig.open({ url: `${seed.url}?cluster` });
    await notices.queue('a', 1);
    await Promise.all(cluster.nodes.map((node) => node.kill()));
    await unhealthy(notices);
    await Promise.all(cluster.nodes.filter((node) => node !== seed).map((node) => node.start()));
    await notices.queue('a', 2);
    expect(await alive.call('LLEN', 'notices:{a}:waiting')).to.equal(1);
  });
});
