import { connect } from 'amqplib';
import { Redis } from 'ioredis';
import { startRabbitMQ } from '../servers/rabbitmq.js';
import { startRedis, type RedisServer } from '../servers/redis.js';

export interface Broker {
  start(): Promise<RedisServer>;
  keyed: boolean;
  /** Deletes a waiting message of the queue `plain` behind the library's back, and gives its bytes as text. */
  steal(url: string): Promise<string | undefined>;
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
  rabbitmq: {
    start: () => startRabbitMQ(),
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
