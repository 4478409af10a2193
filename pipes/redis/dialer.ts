import { isIP } from 'node:net';
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { loginRefused, NoticesError, reasonOf, unreachable } from '../../lib/pipe/index.js';
import type { Client, RedisPipeOptions } from './options.js';

/** A client makes one attempt and keeps nothing for later: lib decides what is repeated, and a `Line` redials. */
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

// Redis answered, but cannot serve this just now.
const PASSING = /^(LOADING|BUSY |READONLY|MASTERDOWN|CLUSTERDOWN|TRYAGAIN|NOREPLICAS|UNBLOCKED)|-READONLY /;

const REMEDIES: [RegExp, string][] = [
  [/\bOOM\b/, 'It is at maxmemory: let workers drain the queues, or give it more memory.'],
  [/NOPERM|can't (run|access|publish)/, 'Give this user the ACL in docs/redis.md.'],
  [/WRONGTYPE/, 'Another program uses one of our keys: remove it, or set a namespace.'],
  [/^(MOVED|CROSSSLOT)/, 'It is a Cluster: add ?cluster to the URL.'],
  [/MISCONF/, 'It cannot write to its disk: see its log.'],
];

export const isCluster = (client: Client): client is Cluster => client.isCluster;

/** The single connections behind a client. */
export const nodesOf = (client: Client): Redis[] => (isCluster(client) ? client.nodes('all') : [client]);

/** Makes clients, and puts their errors in our terms. */
export class Dialer {
  /** The user's own client. */
  readonly borrowed: Client | undefined;
  readonly db: number;
  readonly keyPrefix: string;
  readonly #options: RedisPipeOptions;
  readonly #address: string;
  readonly #secrets: string[];

  constructor(options: RedisPipeOptions) {
    const { client } = options;
    const inUse: RedisPipeOptions = client ? (isCluster(client) ? { ...client.options.redisOptions, ...client.options } : client.options) as RedisPipeOptions : options;
    const first = options.cluster?.[0] ?? inUse.sentinels?.[0] ?? (client && nodesOf(client)[0]?.options) ?? inUse;
    const { host = 'localhost', port = 6379 } = typeof first === 'object' ? first : { host: 'a Cluster node', port: '' };
    this.#options = options;
    this.#address = inUse.path ?? `${host}:${port}`;
    this.#secrets = [inUse.password, inUse.sentinelPassword].filter((secret): secret is string => Boolean(secret));
    this.borrowed = client;
    // A client that is connected knows of any SELECT since it was made.
    this.db = Number((client as Redis | undefined)?.condition?.select ?? inUse.db ?? 0);
    this.keyPrefix = inUse.keyPrefix ?? '';
  }

  commands(): Client {
    const { cluster, dnsLookup, replicas: _replicas, client: _client, url: _url, ...given } = this.#options;
    const options = { failoverDetector: true, sentinelCommandTimeout: 2000, ...given, ...ONE_ATTEMPT };
    // Node sends no server name by itself, and most hosted servers need one.
    if (options.tls && options.host && !isIP(options.host) && !cluster && !options.sentinels) options.tls = { servername: options.host, ...(options.tls as object) };
    if (!cluster) return new Redis(options);
    const { host: _host, port: _port, keyPrefix, natMap, retryStrategy: _retry, enableOfflineQueue: _offline, lazyConnect: _lazy, ...redisOptions } = options;
    return new Cluster(cluster, {
      clusterRetryStrategy: null,
      enableOfflineQueue: false,
      enableReadyCheck: false,
      // Anything above 0 repeats a write unasked.
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      slotsRefreshInterval: 5000,
      keyPrefix,
      natMap,
      ...(dnsLookup && { dnsLookup }),
      redisOptions,
    });
  }

  /** Always one plain connection: every node of a Cluster hears every broadcast, and we must see each gap. */
  subscriber(commands: Client | undefined): Redis | undefined {
    if (!this.borrowed && !this.#options.cluster) return this.commands() as Redis;
    const nodes = commands ? nodesOf(commands) : [];
    return nodes[Math.floor(Math.random() * nodes.length)]?.duplicate({ ...ONE_ATTEMPT, readOnly: false });
  }

  /** Why there is no connection. */
  down(thrown: unknown): NoticesError {
    const reason = this.#reason(thrown);
    if (/^(WRONGPASS|NOAUTH)|invalid (username-)?password|ERR AUTH/.test(reason)) return loginRefused('Redis', this.#address, reason);
    if (/DB index|SELECT is not allowed|NOPERM|certificate|cluster support disabled/i.test(reason)) {
      return new NoticesError('REFUSED', `Cannot use Redis at ${this.#address} (${reason}). Correct the URL, the user's ACL or the TLS options.`, { cause: new Error(reason) });
    }
    return unreachable('Redis', this.#address, reason);
  }

  /** Why a command that was sent failed. The driver's error is not kept: it holds the command's arguments. */
  failed(thrown: unknown): NoticesError {
    const reason = this.#reason(thrown);
    const cause = new Error(reason);
    const answered = (thrown as Error | undefined)?.name === 'ReplyError';
    if (!answered || PASSING.test(reason)) {
      // The user's client may have repeated the command by itself.
      return new NoticesError('UNAVAILABLE', `Redis at ${this.#address} is unavailable (${reason}).`, { cause, mayBeStored: !answered || !!this.borrowed });
    }
    if (reason.startsWith('NOAUTH')) return this.down(thrown);
    const remedy = REMEDIES.find(([sign]) => sign.test(reason))?.[1] ?? 'See its log.';
    return new NoticesError('REFUSED', `Redis at ${this.#address} refused the call (${reason}). ${remedy}`, { cause });
  }

  #reason(thrown: unknown): string {
    const { errors, lastNodeError } = Object(thrown) as { errors?: unknown[]; lastNodeError?: unknown };
    const reason = reasonOf(lastNodeError ?? errors?.[0] ?? thrown).replace(/ script: \w+, on @user_script.*/, '');
    return this.#secrets.reduce((text, secret) => text.replaceAll(secret, '***'), reason);
  }
}
