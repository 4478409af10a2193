import assert from 'node:assert/strict';
import { type RabbitMQServer, startEpmd, startNode } from './rabbitmq-node.js';

export interface RabbitMQCluster {
  readonly nodes: RabbitMQServer[];
  /** Every node's URL, beginning with that of `first`. */
  urlsFrom(first: RabbitMQServer): string[];
  leaderOf(queue: string): Promise<RabbitMQServer>;
  /** By name, each queue's messages: ready, delivered, or due and not yet passed on. The figures can be 5 s old. */
  depths(): Promise<{ name: string; messages: number }[]>;
}

/** Call it in a `describe`: three nodes of RabbitMQ 4 on loopback, which keep their definitions in Khepri or in Mnesia. */
export function useRabbitMQCluster({ khepri }: { khepri: boolean }): RabbitMQCluster {
  const nodes: RabbitMQServer[] = [];
  let stopEpmd: (() => Promise<void>) | undefined;

  before(async function () {
    this.timeout(300_000);
    const epmd = await startEpmd();
    stopEpmd = () => epmd.stop();
    await Promise.all([1, 2, 3].map(async () => nodes.push(await startNode(epmd, { management: true }))));
    const [first, ...others] = nodes as [RabbitMQServer, ...RabbitMQServer[]];
    for (const node of others) {
      await node.ctl('stop_app');
      await node.ctl('join_cluster', first.name);
      await node.ctl('start_app');
    }
    if (khepri) await first.ctl('enable_feature_flag', '--experimental', 'khepri_db');
    const state = await first.ctl('eval', '{length(rabbit_nodes:list_running()), rabbit_khepri:is_enabled()}.');
    assert.equal(state.replaceAll(/\s/g, ''), `{3,${khepri}}`);
  });
  after(async () => {
    await Promise.all(nodes.map((node) => node.stop()));
    await stopEpmd?.();
  });

  return {
    nodes,
    urlsFrom: (first) => [first, ...nodes.filter((node) => node !== first)].map(({ url }) => url),
    depths: async () => JSON.parse(await nodes[0]!.ctl('list_queues', 'name', 'messages', '--formatter=json')),
    async leaderOf(queue) {
      const rows: { name: string; leader: string }[] = JSON.parse(await nodes[0]!.ctl('list_queues', 'name', 'leader', '--formatter=json'));
      const leader = rows.find(({ name }) => name === queue)?.leader;
      return nodes.find(({ name }) => name === leader) ?? assert.fail(`${queue} has no leader`);
    },
  };
}
