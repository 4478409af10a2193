import { Broker } from 'smqp';
import type { Connect } from '../contract.js';

export const connect: Connect = async ({ concurrency }) => {
  const broker = new Broker();
  broker.assertExchange('events', 'topic');
  return {
    subscribe: (pattern, handler) =>
      broker.subscribeTmp('events', pattern, (_key, message) => void handler(message.content), { noAck: true }),
    publish: (channel, payload) => broker.publish('events', channel, payload),
    async open(name) {
      const queue = broker.assertQueue(name, { autoDelete: false });
      return {
        send: async (payload) => broker.sendToQueue(name, payload),
        worker: async (handler) => () =>
          broker.consume(
            name,
            (_key, message) => {
              void handler(message.content);
              // Acknowledging inside the delivery recurses, and a backlog overflows the stack.
              queueMicrotask(() => message.ack());
            },
            { prefetch: concurrency },
          ),
        size: async () => queue.messageCount,
        close: async () => broker.deleteQueue(name),
      };
    },
  };
};
