import type { Options, SocketOptions } from 'amqplib';
import {
  asNoticesError,
  boolean,
  checkOptions,
  isRecord,
  NoticesError,
  record,
  rule,
  show,
  text,
  type Check,
} from '../../lib/pipe/index.js';

export type DeclareOptions = Omit<Options.AssertQueue, 'exclusive'>;
export type PublishOptions = Pick<Options.Publish, 'appId' | 'correlationId' | 'persistent' | 'priority' | 'replyTo' | 'type' | 'userId'>;
export type ConsumeOptions = Pick<Options.Consume, 'arguments' | 'priority'>;

type PerQueue<T> = T | ((queue: string) => T | undefined);

export interface RabbitMQOptions {
  /** One node, or several in an array or joined by commas. Default `amqp://localhost`. */
  url?: string | readonly string[] | undefined;
  /** The management API, for `queues()` and a fuller `diagnose()`. With no user of its own, it takes that of `url`. */
  management?: string | undefined;
  /** amqplib's socket options: `ca`, `cert`, `key`, `servername`, `credentials`, `clientProperties` and so on. */
  socket?: SocketOptions | undefined;
  /** The highest prefetch count of a worker's queue, for a broker that limits unacknowledged messages. */
  maxPrefetch?: number | undefined;
  /** amqplib's options for the queues that this pipe creates, or a function of the queue's name. Default: durable quorum queues. */
  declare?: PerQueue<DeclareOptions> | undefined;
  /** amqplib's `priority` and `arguments` for consumers, or a function of the queue's name. */
  consume?: PerQueue<ConsumeOptions> | undefined;
  /** AMQP properties for all that is sent, or a function of the name of the queue or channel. */
  publish?: PerQueue<PublishOptions> | undefined;
}

export interface WorkOptions {
  declare: DeclareOptions | undefined;
  consume: ConsumeOptions;
}

export interface Node {
  /** Host and port: safe to show. */
  address: string;
  connect: Options.Connect & { vhost: string; username: string; password: string };
}

export interface Management {
  /** Holds no password, and ends in a slash. */
  url: string;
  authorization: string;
}

export interface Config {
  nodes: Node[];
  management: Management | undefined;
  socket: SocketOptions;
  maxPrefetch: number;
  declare(queue: string): DeclareOptions;
  consume(queue: string): ConsumeOptions;
  publish(name: string): PublishOptions;
}

const upTo = (most: number): Check =>
  rule(`a whole number up to ${most}`, (v) => Number.isInteger(v) && (v as number) >= 0 && (v as number) <= most);
const number = upTo(Number.MAX_SAFE_INTEGER);
const short = rule('text of at most 255 bytes', (v) => typeof v === 'string' && Buffer.byteLength(v) < 256);
const perQueue = rule('an object, or a function that returns one', (v) => isRecord(v) || typeof v === 'function');
const urls = rule('a URL or an array of URLs', (v) => [v].flat().length > 0 && [v].flat().every((url) => typeof url === 'string'));

// A value that amqplib cannot encode would end the whole connection.
const isField = (value: unknown): boolean =>
  typeof value === 'object'
    ? value === null ||
      Buffer.isBuffer(value) ||
      Object.entries(value).every(([key, each]) => Buffer.byteLength(key) < 256 && isField(each))
    : value === undefined || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value);
const table = rule('an object of strings, finite numbers, booleans, arrays and objects', (v) => isRecord(v) && isField(v));

const DECLARE = {
  arguments: table,
  autoDelete: boolean,
  deadLetterExchange: short,
  deadLetterRoutingKey: short,
  durable: boolean,
  expires: number,
  maxLength: number,
  maxPriority: upTo(255),
  messageTtl: number,
  overflow: short,
  queueMode: short,
};
const CONSUME = { arguments: table, priority: rule('an integer', Number.isSafeInteger) };
const SEND = { appId: short, correlationId: short, priority: upTo(255), replyTo: short, type: short };
const PUBLISH = { ...SEND, persistent: boolean, userId: short };
// The most that AMQP can express.
const MOST_PREFETCH = 65_535;
const prefetch = rule(
  `a whole number from 1 to ${MOST_PREFETCH}`,
  (v) => Number.isInteger(v) && (v as number) >= 1 && (v as number) <= MOST_PREFETCH,
);
const TUNING = { heartbeat: upTo(65_535), frameMax: upTo(2 ** 31), channelMax: upTo(65_535), maxPrefetch: prefetch };

function withoutUndefined<T extends object>(options: T | undefined, checks: Record<string, Check>, owner: string): T {
  checkOptions(options, checks, owner);
  return Object.fromEntries(Object.entries(options ?? {}).filter(([, value]) => value !== undefined)) as T;
}

function resolver<T extends object>(given: PerQueue<T> | undefined, checks: Record<string, Check>, owner: string): (name: string) => T {
  const checked = (options: T | undefined): T => withoutUndefined(options, checks, owner);
  if (typeof given !== 'function') {
    const fixed = checked(given);
    return () => fixed;
  }
  return (name) => {
    try {
      return checked(given(name));
    } catch (thrown) {
      throw asNoticesError(thrown, 'INVALID_ARGUMENT');
    }
  };
}

/** Checks the `amqp` option of one send. */
export const sendOptions = (amqp: object): PublishOptions => withoutUndefined(amqp, SEND, 'amqp');

/** Checks the `amqp` option of one worker, and gives what it says for this queue. */
export function workOptions(amqp: Pick<RabbitMQOptions, 'declare' | 'consume'>, queue: string): WorkOptions {
  checkOptions(amqp, { declare: perQueue, consume: perQueue }, 'amqp');
  return {
    declare: amqp.declare && resolver(amqp.declare, DECLARE, 'amqp.declare')(queue),
    consume: resolver(amqp.consume, CONSUME, 'amqp.consume')(queue),
  };
}

// No part of a bad URL is shown, or kept as a cause: a stray character can move the password anywhere.
function parse(url: string, schemes: string[], what: string): { url: URL; username: string; password: string; path: string } {
  try {
    const parsed = new URL(url);
    const [username, password, path] = [parsed.username, parsed.password, parsed.pathname.slice(1)].map(decodeURIComponent);
    const valid =
      schemes.includes(parsed.protocol.slice(0, -1)) && parsed.hostname !== '' && !parsed.hash && !parsed.pathname.includes('@');
    if (valid) return { url: parsed, username: username!, password: password!, path: path! };
  } catch {
    // Reported below.
  }
  const form = schemes.map((scheme) => `${scheme}://user:password@host:port`).join(' or ');
  throw new NoticesError(
    'INVALID_ARGUMENT',
    `${what} must look like ${form}, with any of % / ? # @ in the password or path percent-encoded.`,
  );
}

function readNode(given: string): Node & { management: string | undefined; maxPrefetch: number | undefined } {
  const { url, username, password, path } = parse(given.trim(), ['amqp', 'amqps'], 'A RabbitMQ URL');
  const tuning: Record<string, number> = {};
  for (const [name, value] of url.searchParams) {
    if (name === 'management') continue;
    if (!Object.hasOwn(TUNING, name)) {
      const shown = /^\w+$/.test(name) ? ` ${show(name)}` : ' of that name';
      throw new NoticesError(
        'INVALID_ARGUMENT',
        `A RabbitMQ URL has no parameter${shown}; it takes management, ${Object.keys(TUNING).join(', ')}`,
      );
    }
    tuning[name] = /^\d+$/.test(value) ? Number(value) : NaN;
    TUNING[name as keyof typeof TUNING](tuning[name], name);
  }
  const { maxPrefetch, ...agreed } = tuning;
  const protocol = url.protocol.slice(0, -1);
  const port = Number(url.port) || (protocol === 'amqps' ? 5671 : 5672);
  const login = username || password ? { username, password } : { username: 'guest', password: 'guest' };
  return {
    address: `${url.hostname}:${port}`,
    // amqplib decodes the virtual host itself.
    connect: {
      protocol,
      hostname: url.hostname.replace(/^\[|\]$/g, ''),
      port,
      vhost: encodeURIComponent(path || '/'),
      ...login,
      ...agreed,
    },
    maxPrefetch,
    management: url.searchParams.get('management') ?? undefined,
  };
}

function readManagement(given: string, node: Node): Management {
  const { url, ...own } = parse(given, ['http', 'https'], 'The management URL');
  const { username, password } = own.username ? own : node.connect;
  return {
    url: `${url.origin}${url.pathname.replace(/\/*$/, '/')}`,
    authorization: `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`,
  };
}

export function readOptions(options: RabbitMQOptions = {}): Config {
  checkOptions(
    options,
    { url: urls, management: text, socket: record, maxPrefetch: prefetch, declare: perQueue, consume: perQueue, publish: perQueue },
    'RabbitMQPipe',
  );
  const nodes = [options.url ?? 'amqp://localhost']
    .flat()
    .flatMap((url) => url.split(/,\s*(?=amqps?:\/\/)/i))
    .map(readNode);
  const management = options.management ?? nodes.find((node) => node.management !== undefined)?.management;
  return {
    nodes,
    management: management === undefined ? undefined : readManagement(management, nodes[0]!),
    socket: options.socket ?? {},
    maxPrefetch: options.maxPrefetch ?? Math.min(...nodes.map((node) => node.maxPrefetch ?? MOST_PREFETCH)),
    declare: resolver(options.declare, DECLARE, "RabbitMQPipe's declare"),
    consume: resolver(options.consume, CONSUME, "RabbitMQPipe's consume"),
    publish: resolver(options.publish, PUBLISH, "RabbitMQPipe's publish"),
  };
}
