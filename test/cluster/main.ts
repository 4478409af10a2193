// `npm run test:cluster`. It takes minutes and needs RabbitMQ 4, so `npm test` leaves it out.
// KILLS=40 repeats the kill of a queue's leader that often.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { createNotices, type Notices } from '../../lib/index.js';
import { newId } from '../../lib/pipe/index.js';
import { conformance } from '../../lib/testing/index.js';
import { RabbitMQPipe } from '../../pipes/rabbitmq/index.js';
import { overlapping } from '../faults/together.js';
import { type RabbitMQCluster, useRabbitMQCluster } from '../servers/rabbitmq-cluster.js';
import { Load, waitOut } from './load.js';

const KILLS = Number(process.env.KILLS ?? 1);

function losingNodes(cluster: RabbitMQCluster): void {
  const { nodes } = cluster;
  let namespace: string;
  let instances: Notices[];
  let load: Load;

  function open(url: string | string[]): Notices {
    const notices = createNotices({ pipe: new RabbitMQPipe({ url }), namespace });
    notices.on('error', () => {});
    instances.push(notices);
    return notices;
  }

  /** Resolves with the numbers that it hears from then on. */
  async function listen(url: string | string[]): Promise<Set<unknown>> {
    const heard = new Set();
    await open(url).subscribe('news', (error, number) => error || heard.add(number));
    return heard;
  }

  async function hearsMore(heard: Set<unknown>): Promise<void> {
    const before = heard.size;
    await waitOut(() => heard.size < before + 10 && 'The subscriber hears nothing.');
  }

  beforeEach(async () => {
    [namespace, instances] = [newId().slice(0, 8), []];
    await open(nodes[1]!.url).bind('news', 'jobs');
  });
  afterEach(async () => {
    load.stop();
    await Promise.all(nodes.map((node) => node.start()));
    const onTheWay = new RegExp(`^notices\\.${namespace}:(queue|delay|dead):`);
    const holders = async () => (await cluster.depths()).filter(({ name, messages }) => onTheWay.test(name) && messages !== 0);
    console.log(`      ${JSON.stringify(await load.ledger.audit(holders))}`);
    await Promise.allSettled(instances.map((notices) => notices.close({ timeoutMs: 2000 })));
  });

  for (let kill = 1; kill <= KILLS; kill++) {
    it(`loses nothing, and sends and work go on, when a queue's leader is killed (${kill} of ${KILLS})`, async () => {
      const leader = await cluster.leaderOf(`notices.${namespace}:queue:jobs`);
      load = new Load(open(cluster.urlsFrom(leader)));
      for (const node of nodes) open(cluster.urlsFrom(node)).work('jobs', load.handler, { concurrency: 10, backoffMs: 20 });
      await load.flows();
      await leader.kill();
      await load.flows();
      await leader.start();
      await load.flows();
      await load.finish();
    });
  }

  it("goes on publishing when a subscriber's node is killed", async () => {
    const [survivor, , victim] = nodes;
    const [, moved, untouched] = await Promise.all([listen(victim!.url), listen(cluster.urlsFrom(victim!)), listen(survivor!.url)]);
    load = new Load(open(survivor!.url));
    open(survivor!.url).work('jobs', load.handler, { concurrency: 10, backoffMs: 20 });
    await load.flows();
    await victim!.kill();
    await load.flows();
    await Promise.all([hearsMore(moved), hearsMore(untouched)]);
    await load.finish();
  });

  it("has a standby take over when an exclusive worker's node is killed, and stay the only one when it returns", async () => {
    const [survivor, victim] = nodes;
    const ran = { first: 0, standby: 0 };
    const work = (name: keyof typeof ran, url: string) =>
      open(url).work('jobs', (message) => (ran[name]++, load.handler(message)), { exclusive: true, concurrency: 10, backoffMs: 20 });
    load = new Load(open(survivor!.url));
    work('first', victim!.url);
    await load.flows();
    work('standby', survivor!.url);
    await load.flows();
    expect(ran.standby).to.equal(0);
    await victim!.kill();
    await load.flows();
    const { first } = ran;
    await victim!.start();
    await waitOut(() => instances.some((notices) => notices.health().state !== 'connected') && 'The first worker did not reconnect.');
    await load.flows();
    await load.finish();
    expect(ran.first).to.equal(first);
  });

  it('loses nothing, and sends, broadcasts and an exclusive worker go on, through a rolling restart', async () => {
    const heard = await listen(cluster.urlsFrom(nodes[2]!));
    load = new Load(open(cluster.urlsFrom(nodes[0]!)));
    for (const node of nodes) open(cluster.urlsFrom(node)).work('jobs', load.handler, { exclusive: true, concurrency: 10, backoffMs: 20 });
    await load.flows();
    for (const node of nodes) {
      await node.shutDown();
      await Promise.all([load.flows(), hearsMore(heard)]);
      await node.start();
      await load.flows();
    }
    await load.finish();
  });
}

/** Khepri confirms a change once most nodes have it, so another can route by older bindings for a while. */
function laggingNode(cluster: RabbitMQCluster): void {
  let onLagging: Notices;
  let upToDate: Notices;
  const take = async (queue: string) => (await upToDate.dequeue(queue, { waitMs: 60_000, autoAck: true }))?.payload();

  async function whileLagging(work: () => Promise<unknown>): Promise<void> {
    const [leader, , lagging] = cluster.nodes;
    await leader!.ctl('eval', `ra:transfer_leadership({rabbitmq_metadata, node()}, {rabbitmq_metadata, node()}).`);
    await lagging!.ctl('eval', 'sys:suspend(rabbitmq_metadata).');
    await work().finally(() => lagging!.ctl('eval', 'sys:resume(rabbitmq_metadata).'));
  }

  beforeEach(async () => {
    const namespace = newId().slice(0, 8);
    [onLagging, upToDate] = [2, 0].map((index) => createNotices({ url: cluster.nodes[index]!.url, namespace })) as [Notices, Notices];
    // The node that creates a delay queue leads it, and so passes its messages on.
    for (const notices of [onLagging, upToDate]) await notices.queue('old', 0, { delayMs: 10 });
    expect([await take('old'), await take('old')]).to.deep.equal([0, 0]);
  });
  afterEach(() => Promise.all([onLagging.close(), upToDate.close()]));

  it("delivers a queue's first delayed message, though the node that passes it on is 25 s behind", async () => {
    await upToDate.queue('new', 'at once');
    expect(await take('new')).to.equal('at once');
    await whileLagging(async () => {
      await upToDate.queue('new', 'delayed', { delayMs: 10 });
      expect(await upToDate.dequeue('new', { waitMs: 25_000 }), 'the node did not lag').to.equal(undefined);
    });
    expect(await take('new')).to.equal('delayed');
  });

  it("drops a deleted queue's delayed message, and delivers one sent later through a node that has yet to hear of that", async () => {
    await onLagging.queue('old', 'before', { delayMs: 20_480 });
    let sent: Promise<unknown> | undefined;
    await whileLagging(async () => {
      await upToDate.deleteQueue('old');
      sent = onLagging.queue('old', 'after', { delayMs: 20_480 });
      await Promise.race([sent, sleep(1000)]);
    });
    await sent;
    expect(await take('old')).to.equal('after');
  });
}

for (const khepri of [false, true]) {
  describe(`A RabbitMQ cluster on ${khepri ? 'Khepri' : 'Mnesia'}`, function () {
    this.timeout(600_000);

    describe('with all nodes up', () => {
      const cluster = useRabbitMQCluster({ khepri });
      let turn = 0;
      // Instances connect to the nodes in turn, as behind a load balancer.
      const pipe = () => {
        const node = cluster.nodes[turn++ % 3]!;
        return new RabbitMQPipe({ url: cluster.urlsFrom(node), management: node.managementUrl });
      };
      conformance(pipe, { ...overlapping(), exactStats: false });
    });

    describe('with faults', () => {
      const cluster = useRabbitMQCluster({ khepri });
      if (khepri) describe('of a node that lags', () => laggingNode(cluster));
      describe('of nodes that are lost', () => losingNodes(cluster));
    });
  });
}
