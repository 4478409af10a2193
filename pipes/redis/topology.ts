import { Command, type Cluster, type Redis } from 'ioredis';
import type { Client } from './options.js';

export const isCluster = (client: Client): client is Cluster => client.isCluster;

/** The single connections behind a client. */
export const nodesOf = (client: Client): Redis[] => (isCluster(client) ? client.nodes('all') : [client]);

/** The `host:port` of the primary that holds `key`, as far as the client knows. */
export function addressFor(cluster: Cluster, key: string): string | undefined {
  return cluster.slots[new Command('get', [(cluster.options.keyPrefix ?? '') + key]).getSlot()!]?.[0];
}

/** The connection that a command on `key` goes to. A Cluster has none from losing a node until it next reads its slots. */
export function nodeFor(client: Client, key: string): Redis | undefined {
  if (!isCluster(client)) return client;
  const address = addressFor(client, key);
  return client.nodes('master').find(({ options }) => `${options.host}:${options.port}` === address);
}

/** For `catch`: gives `undefined` if Redis refused the command, as it may an optional one, and rethrows a connection's failure. */
export function ignoreRefusal(error: Error): undefined {
  if (error.name !== 'ReplyError') throw error;
}

/** HELLO tells the role and, unlike ROLE and INFO, is open to every user. `undefined` where a proxy does not know it. */
export async function roleOf(node: Redis): Promise<string | undefined> {
  const reply = await node.call('HELLO').catch(ignoreRefusal);
  return Array.isArray(reply) ? (reply[reply.indexOf('role') + 1] as string) : undefined;
}
