import { Connection, type Consumer } from 'rabbitmq-client';
import type { Connect } from '../contract.js';
import { QUORUM } from './amqplib.js';

export const connect: Connect = async ({ url, concurrency = 1, prefetch = concurrency }) => {
  const connection = new Connection({ url, noDelay: true });
  const publisher = connection.createPublisher({ confirm: true });
  return {
    async open(queue) {
      await connection.queueDeclare({ queue, ...QUORUM });
      let consumer: Consumer;
      return {
        send: (payload) => publisher.send({ routingKey: queue, durable: true }, payload),
        async worker(handler) {
          const options = { queue, queueOptions: { passive: true }, concurrency, qos: { prefetchCount: prefetch }, lazy: true };
          consumer = connection.createConsumer(options, (message) => handler(message.body));
          return () => consumer.start();
        },
        release: () => consumer.close(),
        size: async () => (await connection.queueDeclare({ queue, passive: true })).messageCount,
        close: () => connection.queueDelete(queue),
      };
    },
  };
};
