import { connect } from 'amqplib';
import { Redis } from 'ioredis';
import pg from 'pg';
import { startPostgres } from '../test/servers/postgres.js';
import { startProxy } from '../test/servers/proxy.js';
import { startRabbitMQ } from '../test/servers/rabbitmq.js';
import { startRedis } from '../test/servers/redis.js';
import type { Broker } from './rows/row.js';

export interface Server {
  url: string;
  /** The URL of a separate store. */
  store?: string;
  version: string;
  /** Clears up after a run, and gives what the server saw of it. */
  afterRun?(): Promise<Record<string, number>>;
  stop(): Promise<unknown>;
}

async function redis(delayMs: number): Promise<Server> {
  const server = await startRedis({ args: ['--slowlog-log-slower-than', '500', '--slowlog-max-len', '100000'] });
  const proxy = delayMs > 0 ? await startProxy(server.port, { delayMs }) : undefined;
  const admin = new Redis(server.url);
  return {
    url: proxy ? `redis://127.0.0.1:${proxy.port}` : server.url,
    version: `Redis ${/redis_version:(\S+)/.exec(await admin.info('server'))![1]}`,
    async afterRun() {
      const entries = (await admin.slowlog('GET', -1)) as [id: number, at: number, microseconds: number, command: string[]][];
      await admin.flushall('SYNC');
      await admin.slowlog('RESET');
      const scripts = entries.filter(([, , , command]) => /^eval/i.test(command[0]!));
      return { scriptMs: scripts.reduce((longest, [, , microseconds]) => Math.max(longest, microseconds / 1000), 0) };
    },
    async stop() {
      admin.disconnect();
      await proxy?.close();
      await server.stop();
    },
  };
}

async function postgres(): Promise<Server> {
  const server = await startPostgres();
  const admin = new pg.Client(server.url);
  await admin.connect();
  const { rows } = await admin.query<{ server_version: string }>('SHOW server_version');
  return {
    url: server.url,
    version: `PostgreSQL ${rows[0]!.server_version.split(' ')[0]}`,
    async afterRun() {
      // So that no run pays for another's vacuum or checkpoint.
      await admin.query('DROP SCHEMA IF EXISTS notices, graphile_worker, pgboss, dbos CASCADE');
      await admin.query('CHECKPOINT');
      return {};
    },
    stop: () => admin.end().then(server.stop),
  };
}

async function rabbitmq(): Promise<Server> {
  const { url, stop } = await startRabbitMQ();
  const probe = await connect(url);
  const { version } = probe.connection.serverProperties;
  await probe.close();
  return { url, stop, version: `RabbitMQ ${version}` };
}

async function rabbitmqWithRedis(): Promise<Server> {
  const [broker, store] = await Promise.all([rabbitmq(), startRedis()]);
  return { ...broker, store: store.url, stop: () => Promise.all([broker.stop(), store.stop()]) };
}

async function sqs(): Promise<Server> {
  const { url, kill } = await (await import('../test/servers/sqs.js')).startSqs({ delayMs: 20 });
  // `stop` would wait out the long polls of processes that have ended.
  return { url, stop: kill, version: 'the fauxqs emulator' };
}

export const startServer: Record<Broker, () => Promise<Server>> = {
  memory: async () => ({ url: 'memory://', version: '', stop: async () => {} }),
  redis: () => redis(0),
  'distant redis': () => redis(2),
  postgres,
  rabbitmq,
  'rabbitmq with redis': rabbitmqWithRedis,
  sqs,
};
