import type { Socket } from 'node:net';
import type { Redis, RedisOptions } from 'ioredis';
import type { Client } from './options.js';
import { isCluster, nodesOf } from './topology.js';

// All that the pipe uses of ioredis beyond its documented API. That is why package.json pins its version exactly;
// test/redis/driver-internals.test.ts fails when one of these moves. A user's own client is only read, never patched.

/** A connection's present socket. It has none before it first connects. */
export const socketOf = (node: Redis | undefined): Socket | undefined => node?.stream;

/** The db that a connected client is on, after any SELECT since it was made. */
export const selectedDb = (client: Client | undefined): number | undefined => (client as Redis | undefined)?.condition?.select;

// Besides its main connections, ioredis opens others to ask sentinels and Cluster nodes the way. It leaves
// them to time out, which holds a process for seconds after close() when those servers are dead or mute,
// and it reports any failure of theirs, a bad certificate included, as a closed connection.
const discoveryConnections = new WeakMap<Client, Set<Redis>>();

interface SentinelConnector {
  connectToSentinel?: (endpoint: unknown, options?: RedisOptions) => Redis;
}

/** Call it before the client connects, so that `tearDown` knows all its connections. */
export function trackDiscoveryConnections(client: Client): void {
  const open = new Set<Redis>();
  discoveryConnections.set(client, open);
  let lastError: Error | undefined;
  client.on('error', (error: Error & { lastNodeError?: Error }) => {
    if (lastError && (error.lastNodeError ?? error).message.endsWith('Connection is closed.')) error.lastNodeError = lastError;
  });
  const track = (connection: Redis): Redis => {
    open.add(connection);
    connection.on('error', (error: Error) => (lastError = error));
    return connection.once('end', () => open.delete(connection));
  };
  if (isCluster(client)) {
    client.on('+node', (node: Redis) => {
      const duplicate = node.duplicate.bind(node);
      node.duplicate = ((options?: RedisOptions) => track(duplicate(options))) as Redis['duplicate'];
    });
    return;
  }
  const { connector } = client as unknown as { connector: SentinelConnector };
  const connect = connector.connectToSentinel?.bind(connector);
  if (connect) connector.connectToSentinel = (endpoint, options): Redis => track(connect(endpoint, { ...options, disconnectTimeout: 0 }));
}

/** Drops every socket and timer of a client at once. */
export function tearDown(client: Client): void {
  const nodes = nodesOf(client);
  const others = [...(discoveryConnections.get(client) ?? [])];
  // A client that has ended would start a timer for a socket that is gone. An ended Cluster still has its slot timer to stop.
  for (const each of [client, ...others]) if (each.status !== 'end' || isCluster(each)) each.disconnect();
  for (const node of [...nodes, ...others]) socketOf(node)?.destroy();
}
