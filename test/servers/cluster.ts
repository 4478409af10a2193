import assert from 'node:assert/strict';
import { Redis } from 'ioredis';
import { eventually, range } from '../../lib/testing/waiting.js';
import { freePort } from './ports.js';
import { needsRedis, startRedis, type RedisServer } from './redis.js';

const SLOTS = 16_384;
const PRIMARIES = 3;

export interface ClusterNode extends RedisServer {
  readonly id: string;
  /** Runs one command on this node. */
  call(...command: (string | number)[]): Promise<unknown>;
}

export interface RedisCluster {
  /** It names only the first node. */
  readonly url: string;
  /** The three primaries, then any replicas. */
  readonly nodes: ClusterNode[];
  /** The primary that holds `key`, in the view of the node `asked`. */
  ownerOf(key: string, asked?: ClusterNode): Promise<ClusterNode>;
  /** Moves the slot of `key` to another primary a key at a time, and awaits `meanwhile` after each. */
  migrate(key: string, meanwhile: () => Promise<unknown>): Promise<void>;
  stop(): Promise<void>;
}

/** Runs one command on a connection of its own, so that nothing is left to reconnect when the server is killed. */
export async function callRedis(port: number, ...[name, ...args]: (string | number | Buffer)[]): Promise<unknown> {
  const client = new Redis({ host: '127.0.0.1', port, protocol: 2, retryStrategy: null, enableReadyCheck: false, disconnectTimeout: 0 });
  client.on('error', () => {});
  return client.call(String(name), ...args).finally(() => client.disconnect());
}

async function startNode(args: string[]): Promise<ClusterNode & { busPort: number }> {
  // Another process can take a free port before Redis binds it.
  for (let tries = 1; ; tries++) {
    const busPort = await freePort();
    try {
      const server = await startRedis({ args: ['--cluster-enabled', 'yes', '--cluster-port', String(busPort), ...args] });
      const call: ClusterNode['call'] = (...command) => callRedis(server.port, ...command);
      return { ...server, busPort, call, id: String(await call('CLUSTER', 'MYID')) };
    } catch (error) {
      if (tries === 3) throw error;
    }
  }
}

/** Three primaries on loopback. With `replicated`, each has a replica, and a dead node is noticed within about a second. Needs Redis 7. */
export async function startCluster({
  replicated = false,
  args = [],
}: { replicated?: boolean; args?: string[] } = {}): Promise<RedisCluster> {
  const quick = ['--cluster-node-timeout', '1000', '--cluster-replica-validity-factor', '0', '--repl-diskless-sync-delay', '0'];
  const nodes = await Promise.all(
    range(replicated ? 2 * PRIMARIES : PRIMARIES).map(() => startNode([...(replicated ? quick : []), ...args])),
  );
  const stop = async (): Promise<void> => void (await Promise.all(nodes.map((node) => node.stop())));

  async function ownerOf(key: string, asked: ClusterNode = nodes[0]!): Promise<ClusterNode> {
    const slot = Number(await asked.call('CLUSTER', 'KEYSLOT', key));
    const ranges = (await asked.call('CLUSTER', 'SLOTS')) as [first: number, last: number, primary: [host: string, port: number]][];
    const [, , [, port]] = ranges.find(([first, last]) => first <= slot && slot <= last)!;
    return nodes.find((node) => node.port === port)!;
  }

  async function migrate(key: string, meanwhile: () => Promise<unknown>): Promise<void> {
    const from = await ownerOf(key);
    const to = nodes.find((node) => node !== from)!;
    const slot = Number(await from.call('CLUSTER', 'KEYSLOT', key));
    await to.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', from.id);
    await from.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', to.id);
    for (let next; ([next] = (await from.call('CLUSTER', 'GETKEYSINSLOT', slot, 1)) as string[]).length > 0; await meanwhile()) {
      await from.call('MIGRATE', '127.0.0.1', to.port, next!, 0, 5000);
    }
    for (const node of new Set([to, from, ...nodes.slice(0, PRIMARIES)])) await node.call('CLUSTER', 'SETSLOT', slot, 'NODE', to.id);
  }

  try {
    for (const [index, node] of nodes.entries()) {
      const edge = (share: number): number => Math.floor((share * SLOTS) / PRIMARIES);
      await node.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
      if (index < PRIMARIES) await node.call('CLUSTER', 'ADDSLOTSRANGE', edge(index), edge(index + 1) - 1);
      for (const other of nodes.slice(0, index)) await node.call('CLUSTER', 'MEET', '127.0.0.1', other.port, other.busPort);
    }
    for (const [index, node] of nodes.slice(PRIMARIES).entries())
      await eventually(() => node.call('CLUSTER', 'REPLICATE', nodes[index]!.id));
    for (const node of nodes) {
      await eventually(async () => {
        // Without full coverage required, a node is ok before it has heard of every slot.
        assert.match(String(await node.call('CLUSTER', 'INFO')), /cluster_state:ok\s+cluster_slots_assigned:16384/);
        assert.equal(String(await node.call('CLUSTER', 'NODES')).match(/slave/g)?.length ?? 0, nodes.length - PRIMARIES);
        assert.doesNotMatch(String(await node.call('INFO', 'replication')), /master_link_status:down/);
      });
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { url: `${nodes[0]!.url}?cluster`, nodes, ownerOf, migrate, stop };
}

/** Call it in a `describe`: one Cluster for its tests, which are skipped if Redis is not installed. */
export function useCluster(): RedisCluster {
  const cluster = {} as RedisCluster;
  before(async function () {
    needsRedis(this);
    Object.assign(cluster, await startCluster());
  });
  after(() => cluster.stop?.());
  return cluster;
}
