import type { Cluster, ClusterNode, ClusterOptions, Redis, RedisOptions } from 'ioredis';
import {
  checkOptions,
  isRecord,
  NoticesError,
  positiveInteger,
  record,
  rule,
  text,
  type Check,
  type Server,
} from '../../lib/pipe/index.js';

export type Client = Redis | Cluster;

/** A `Redis` or `Cluster` of ioredis 5 or 6. The classes have private members, so naming them would admit only our own copy's. */
export interface RedisClientLike {
  readonly isCluster: boolean;
  readonly status: string;
  duplicate(...args: never[]): unknown;
  evalsha(...args: never[]): unknown;
}

// The rest of ioredis's options govern retries, queueing and replies, which the pipe must decide itself.
const DRIVER_OPTIONS = [
  'host',
  'port',
  'path',
  'family',
  'db',
  'username',
  'password',
  'tls',
  'keyPrefix',
  'connectionName',
  'connectTimeout',
  'keepAlive',
  'noDelay',
  'protocol',
  'disableClientInfo',
  'Connector',
  'natMap',
  'sentinels',
  'name',
  'sentinelUsername',
  'sentinelPassword',
  'sentinelTLS',
  'enableTLSForSentinelMode',
  'sentinelCommandTimeout',
  'sentinelMaxConnections',
  'updateSentinels',
  'failoverDetector',
] as const;

// These are common in options shared with other ioredis clients, and how the pipe reconnects meets the same need.
const MOOT_OPTIONS = ['maxRetriesPerRequest', 'retryStrategy', 'enableReadyCheck', 'enableOfflineQueue', 'lazyConnect'] as const;

/** Beside these, it takes ioredis's options for reaching a server, such as `host`, `tls` and `keyPrefix`. */
export interface RedisPipeOptions extends Pick<RedisOptions, (typeof DRIVER_OPTIONS)[number] | (typeof MOOT_OPTIONS)[number]> {
  /** A `redis://` or `rediss://` URL. Other options win over it. */
  url?: string | undefined;
  /** Your own ioredis client. It is used for commands, duplicated for the other connections, and never closed. */
  client?: RedisClientLike | undefined;
  /** Some nodes of a Redis Cluster. */
  cluster?: ClusterNode[] | undefined;
  /** How to resolve the names of a Cluster's nodes, as in ioredis. */
  dnsLookup?: ClusterOptions['dnsLookup'];
  /** A send, `bind` or `unbind` resolves only once this many replicas have it. Default: no wait. */
  replicas?: number | undefined;
  /** How often an idle consumer looks at its queue without being called. Default 1000. */
  pollMs?: number | undefined;
}

const isClient = (value: unknown): value is RedisClientLike =>
  isRecord(value) && typeof value.duplicate === 'function' && typeof value.evalsha === 'function';

const anything: Check = () => {};
const OPTIONS: Record<string, Check> = {
  url: text,
  client: rule('an ioredis client', (value) => isClient(value)),
  cluster: rule('a list of nodes', (value) => Array.isArray(value) && value.length > 0),
  replicas: positiveInteger,
  pollMs: positiveInteger,
  ...Object.fromEntries([...DRIVER_OPTIONS, ...MOOT_OPTIONS, 'dnsLookup'].map((name) => [name, anything])),
};

const badOptions = (message: string): NoticesError => new NoticesError('INVALID_ARGUMENT', message);
// The URL itself is never shown: it could hold a password.
const badUrl = (problem: string): NoticesError => badOptions(`The Redis URL ${problem}`);

function nodeOf(url: URL, defaultPort: number): { host: string; port: number } {
  return { host: url.hostname.replace(/^\[|]$/g, '') || 'localhost', port: Number(url.port || defaultPort) };
}

function parse(source: string): URL {
  const url = URL.parse(source);
  if (!url || !/^rediss?:$/.test(url.protocol))
    throw badUrl('must look like redis://user:password@host:6379/0, with special characters percent-encoded');
  return url;
}

function decode(part: string): string | undefined {
  try {
    return decodeURIComponent(part) || undefined;
  } catch {
    throw badUrl('has a % in its user name or password; write it as %25');
  }
}

function fromUrl(source: string): RedisPipeOptions {
  const url = parse(source);
  const query = url.searchParams;
  if (!/^\/?\d*$/.test(url.pathname) || url.hash)
    throw badUrl('must have a db number or nothing as its path, with any / or # in a password percent-encoded');
  if ([...query.keys()].some((name) => !['cluster', 'sentinel', 'node', 'replicas', 'pollMs', 'family', 'db'].includes(name))) {
    throw badUrl('has an unknown parameter; it takes cluster, sentinel, node, replicas, pollMs, family and db');
  }
  if (!['', 'true', null].includes(query.get('cluster'))) throw badUrl('takes ?cluster with no value');
  if (query.has('node') && !query.has('cluster') && !query.has('sentinel'))
    throw badUrl('takes node only beside ?cluster or ?sentinel=NAME');
  if (!/^\d*$/.test(query.get('db') ?? '')) throw badUrl('must have a number as its db');
  const port = query.has('sentinel') ? 26_379 : 6379;
  const nodes = [url, ...query.getAll('node').map((node) => parse(`redis://${node}`))].map((node) => nodeOf(node, port));
  const secure = url.protocol === 'rediss:';
  return {
    username: decode(url.username),
    password: decode(url.password),
    db: Number(query.get('db') ?? url.pathname.slice(1)),
    ...(secure && { tls: {} }),
    ...Object.fromEntries(['family', 'replicas', 'pollMs'].flatMap((name) => (query.has(name) ? [[name, Number(query.get(name))]] : []))),
    ...(query.has('cluster') && { cluster: nodes }),
    ...(query.has('sentinel') && { sentinels: nodes, name: query.get('sentinel')! }),
    ...nodes[0],
  };
}

/** Options that are given outright win over those in the URL. */
export function readOptions(given: string | RedisClientLike | RedisPipeOptions = {}): RedisPipeOptions {
  const outright = typeof given === 'string' ? { url: given } : isClient(given) ? { client: given } : given;
  record(outright, 'The options of RedisPipe');
  checkOptions(outright, OPTIONS, 'RedisPipe');
  const { url, ...rest } = Object.fromEntries(Object.entries(outright).filter(([, value]) => value !== undefined)) as RedisPipeOptions;
  const options = { ...(url && fromUrl(url)), ...rest };
  checkOptions(options, OPTIONS, 'RedisPipe');
  if (options.client && Object.keys(options).some((name) => !['client', 'replicas', 'pollMs'].includes(name))) {
    throw badOptions('RedisPipe takes either a client or connection options, not both');
  }
  if (options.cluster && options.sentinels) throw badOptions('RedisPipe takes either a Cluster or sentinels, not both');
  if (options.sentinels && !(options.sentinels.length > 0 && options.name)) {
    throw badOptions("Sentinel needs at least one sentinel and the group's name, as in redis://host:26379?sentinel=NAME");
  }
  // The URL's own host is then a sentinel.
  if (options.sentinels && url?.startsWith('rediss:')) options.sentinelTLS ??= options.tls as RedisOptions['sentinelTLS'];
  if (options.cluster && options.db) throw badOptions('Redis Cluster has only db 0; use the namespace option instead');
  return options;
}

/** `undefined` for Sentinel and Cluster, where the server that does the work is found later, and changes. */
export function serverOf(options: RedisPipeOptions): Server | undefined {
  const client = options.client as Client | undefined;
  const { path, host = 'localhost', port = 6379, sentinels } = (client?.options ?? options) as RedisPipeOptions;
  if (options.cluster || client?.isCluster || sentinels) return undefined;
  return path ? { address: path } : { address: host, port };
}
