import { connect } from 'amqplib';
import { Redis } from 'ioredis';
import pg from 'pg';
import { startPostgres } from '../servers/postgres.js';
import { startRabbitMQ } from '../servers/rabbitmq.js';
import { startRedis, type RedisServer } from '../servers/redis.js';

export interface Broker {
  start(options: { brokerDefaults?: boolean | undefined }): Promise<RedisServer>;
  keyed: boolean;
  /** Where handlers can acknowledge in transactions: the id in each row that they have written. */
  effects?(url: string): Promise<string[]>;
  /** Deletes a waiting message of the queue `plain` behind the library's back, and gives its bytes as text. */
  steal(url: string): Promise<string | undefined>;
}

async function rowsOf(url: string, sql: string): Promise<any[]> {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows;
}

export const BROKERS = {
  redis: {
    start: () => startRedis({ args: ['--appendonly', 'yes', '--appendfsync', 'always'] }),
    keyed: true,
    async steal(url) {
      const client = new Redis(url);
      return (await client.lpop('notices:{plain}:waiting').finally(() => client.disconnect())) ?? undefined;
    },
  },
  postgres: {
    async start() {
      const server = await startPostgres();
      await rowsOf(server.url, 'CREATE TABLE effects (id text)');
      return server;
    },
    keyed: true,
    effects: async (url) => (await rowsOf(url, 'SELECT id FROM effects')).map(({ id }) => id),
    async steal(url) {
      const sql = `DELETE FROM notices.messages WHERE ctid = (
        SELECT ctid FROM notices.messages WHERE queue = E'\\tplain' AND due = 0 AND (seq, turn) NOT IN (SELECT * FROM notices.leased(queue, 0, 0))
        ORDER BY seq DESC LIMIT 1
      ) RETURNING content`;
      return (await rowsOf(url, sql))[0]?.content;
    },
  },
  rabbitmq: {
    start: (options) => startRabbitMQ(options),
    keyed: false,
    async steal(url) {
      const connection = await connect(url);
      try {
        const channel = await connection.createChannel();
        const message = await channel.get('plain');
        if (message) channel.ack(message);
        await channel.close();
        return message ? message.content.toString() : undefined;
      } finally {
        await connection.close();
      }
    },
  },
} satisfies Record<string, Broker>;
