import { isIP } from 'node:net';
import { Cluster, Redis, type ClusterNode, type RedisOptions } from 'ioredis';
import { loginRefused, NoticesError, reasonOf, unreachable } from '../../lib/pipe/index.js';
import { selectedDb, trackDiscoveryConnections } from './driver-internals.js';
import type { Client, RedisPipeOptions } from './options.js';
import { isCluster, nodeFor, nodesOf } from './topology.js';

/** A client makes one attempt and keeps nothing for later: lib decides what is repeated, and a `ReconnectingClient` reconnects. */
const ONE_ATTEMPT = {
  retryStrategy: null,
  sentinelRetryStrategy: () => null,
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  autoResubscribe: false,
  enableAutoPipelining: false,
  // It needs INFO, which a restricted user may lack.
  enableReadyCheck: false,
  lazyConnect: false,
  disconnectTimeout: 0,
} as const satisfies RedisOptions;

// How long a sentinel or a Cluster node has to say where the data is, before the next is asked.
const DISCOVERY_MS = 2000;

// Redis answered, but cannot serve this just now.
const PASSING = /^(LOADING|BUSY |READONLY|MASTERDOWN|CLUSTERDOWN|TRYAGAIN|NOREPLICAS|UNBLOCKED)|-READONLY /;
const FULL = /max number of clients/;

const REMEDIES: [RegExp, string][] = [
  [/\bOOM\b/, 'It is at maxmemory: let workers drain the queues, or give it more memory.'],
  [/NOPERM|can't (run|access|publish)/, 'Give this user the ACL in docs/reference/redis.md.'],
  [/WRONGTYPE/, 'Another program uses one of our keys: remove it, or set a namespace.'],
  [/^(MOVED|CROSSSLOT)/, 'It is a Cluster: add ?cluster to the URL.'],
  [/MISCONF/, 'It cannot write to its disk: see its log.'],
];

/** Some hosted servers lack these commands. */
const WITHOUT: Record<string, string> = {
  PSUBSCRIBE: 'Subscribe to channels by name, without wildcards, or bind the pattern to a queue.',
  WAIT: 'Leave out the replicas option.',
};

/** Makes clients, and puts their errors in our terms. */
export class ClientFactory {
  /** The user's own client. */
  readonly borrowed: Client | undefined;
  readonly db: number;
  readonly keyPrefix: string;
  readonly hasSentinels: boolean;
  readonly cluster: boolean;
  readonly #options: RedisPipeOptions;
  readonly #address: string;
  readonly #secrets: string[];
  /** The nodes that the Cluster last named, and how many tries have failed since. */
  #lastSeen: { nodes: ClusterNode[]; tries: number } = { nodes: [], tries: 0 };

  constructor(options: RedisPipeOptions) {
    // Every version of ioredis that fits the option has all that we call.
    const client = options.client as Client | undefined;
    const inUse: RedisPipeOptions = client
      ? ((isCluster(client) ? { ...client.options.redisOptions, ...client.options } : client.options) as RedisPipeOptions)
      : options;
    const first = options.cluster?.[0] ?? inUse.sentinels?.[0] ?? (client && nodesOf(client)[0]?.options) ?? inUse;
    const { host = 'localhost', port = 6379 } = typeof first === 'object' ? first : { host: 'a Cluster node', port: '' };
    this.#options = options;
    this.#address = inUse.path ?? `${host}:${port}`;
    this.#secrets = [inUse.password, inUse.sentinelPassword].filter((secret): secret is string => Boolean(secret));
    this.borrowed = client;
    this.hasSentinels = inUse.sentinels !== undefined && inUse.sentinels !== null;
    this.cluster = client ? isCluster(client) : options.cluster !== undefined;
    this.db = Number(selectedDb(client) ?? inUse.db ?? 0);
    this.keyPrefix = inUse.keyPrefix ?? '';
  }

  commands(): Client {
    const { cluster, dnsLookup: _lookup, replicas: _replicas, pollMs: _poll, client: _client, url: _url, ...given } = this.#options;
    // Left to itself, ioredis ignores `tls` once there are sentinels, and sends the password in the clear.
    const viaSentinels = given.sentinels && {
      failoverDetector: true,
      sentinelCommandTimeout: DISCOVERY_MS,
      enableTLSForSentinelMode: Boolean(given.tls),
    };
    const options = { ...viaSentinels, ...given, ...ONE_ATTEMPT, lazyConnect: true };
    // Node sends no server name by itself, and most hosted servers need one.
    if (options.tls && options.host && !isIP(options.host) && !cluster && !options.sentinels)
      options.tls = { servername: options.host, ...(options.tls as object) };
    const client = cluster ? this.#cluster(cluster, options) : new Redis(options);
    trackDiscoveryConnections(client);
    // Its 'error' and 'end' events tell of a failure.
    client.connect().catch(() => {});
    return client;
  }

  /** One plain connection, which does not hide a gap by reconnecting. In a Cluster it goes to the primary that holds `key`. */
  single(commands: Client | undefined, key: string): Redis | undefined {
    if (!this.borrowed && !this.#options.cluster) return this.commands() as Redis;
    const { db, keyPrefix } = this;
    // It may rightly hear nothing for long.
    const patient = { socketTimeout: undefined, commandTimeout: undefined };
    return commands && nodeFor(commands, key)?.duplicate({ ...ONE_ATTEMPT, ...patient, db, keyPrefix, readOnly: false });
  }

  /** Why there is no connection. `opening` says that it failed before it was up. */
  down(thrown: unknown, opening = false): NoticesError {
    const reason = this.#reason(thrown);
    const cause = new Error(reason);
    const full = FULL.test(reason);
    // Redis closes at once, so the handshake often fails before its reason is read.
    if (full || (opening && /EPIPE|ECONNRESET|^the connection closed$/.test(reason))) {
      const why = full ? 'it is at maxclients' : 'it closed the connection as soon as it opened, as it does at maxclients';
      const remedy = `Close idle clients or raise maxclients${full ? '' : ', or else check any proxy in between'}.`;
      return new NoticesError('UNAVAILABLE', `Cannot reach Redis at ${this.#address}: ${why} (${reason}). ${remedy}`, { cause });
    }
    if (/^(WRONGPASS|NOAUTH)|invalid (username-)?password|ERR AUTH/.test(reason)) return loginRefused('Redis', this.#address, reason);
    if (/DB index|SELECT is not allowed|NOPERM|certificate|cluster support disabled/i.test(reason)) {
      const remedy = "Correct the URL, the user's ACL or the TLS options.";
      return new NoticesError('REFUSED', `Cannot use Redis at ${this.#address} (${reason}). ${remedy}`, { cause });
    }
    return unreachable('Redis', this.#address, reason);
  }

  /** Why a command that was sent failed. The driver's error is not kept: it holds the command's arguments. */
  failed(thrown: unknown): NoticesError {
    const reason = this.#reason(thrown);
    if (FULL.test(reason)) return this.down(thrown);
    const cause = new Error(reason);
    const answered = (thrown as Error | undefined)?.name === 'ReplyError';
    if (!answered || PASSING.test(reason)) {
      // The user's client may have repeated the command by itself.
      const mayBeStored = !answered || !!this.borrowed;
      return new NoticesError('UNAVAILABLE', `Redis at ${this.#address} is unavailable (${reason}).`, { cause, mayBeStored });
    }
    if (reason.startsWith('NOAUTH')) return this.down(thrown);
    const missing = /^ERR unknown command .(\w+)/.exec(reason)?.[1]?.toUpperCase();
    if (missing)
      return new NoticesError(
        'UNSUPPORTED',
        `Redis at ${this.#address} has no ${missing} command. ${WITHOUT[missing] ?? 'Use Redis 6.2 or later, with it enabled.'}`,
      );
    const remedy = REMEDIES.find(([sign]) => sign.test(reason))?.[1] ?? 'See its log.';
    return new NoticesError('REFUSED', `Redis at ${this.#address} refused the call (${reason}). ${remedy}`, { cause });
  }

  #cluster(given: ClusterNode[], options: RedisOptions): Cluster {
    const { host: _host, port: _port, keyPrefix, natMap, ...forNodes } = options;
    const { retryStrategy: _retry, enableOfflineQueue: _offline, lazyConnect: _lazy, ...redisOptions } = forNodes;
    // The given nodes may be gone for good, and ioredis fails a whole list for one name that does not resolve.
    const lists = [given, this.#lastSeen.nodes, ...given.map((node) => [node])].filter((nodes) => nodes.length > 0);
    // A certificate names a host, not the address that it has.
    const dnsLookup = this.#options.dnsLookup ?? (options.tls ? (name, found): void => found(null, name) : undefined);
    const cluster = new Cluster(lists[this.#lastSeen.tries++ % lists.length]!, {
      clusterRetryStrategy: null,
      // A call waits only while its own node connects: a Cluster that is not ready is never used.
      enableOfflineQueue: true,
      enableReadyCheck: false,
      lazyConnect: true,
      // Anything above 0 repeats a write unasked.
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      slotsRefreshInterval: 5000,
      slotsRefreshTimeout: DISCOVERY_MS,
      keyPrefix,
      natMap,
      ...(dnsLookup && { dnsLookup }),
      redisOptions,
    });
    return cluster.on('refresh', () => {
      this.#lastSeen = { nodes: cluster.nodes('all').map(({ options: { host, port } }) => ({ host, port })), tries: 0 };
    });
  }

  #reason(thrown: unknown): string {
    const { errors, lastNodeError } = Object(thrown) as { errors?: unknown[]; lastNodeError?: unknown };
    const reason = reasonOf(lastNodeError ?? errors?.[0] ?? thrown)
      .replace(/ script: \w+, on @user_script.*/, '')
      .replace(
        /^All sentinels are unreachable and retry is disabled\.($|.*No such master.*)/,
        () => `no sentinel knows a group named ${JSON.stringify(this.#options.name)}`,
      )
      .replace(/^All sentinels are unreachable.* Last error: (.*)/, '$1; no sentinel could be asked');
    return this.#secrets.reduce((text, secret) => text.replaceAll(secret, '***'), reason);
  }
}
