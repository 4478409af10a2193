import { connect as dial } from 'amqplib';
import type { Connect } from '../contract.js';

export const QUORUM = { durable: true, arguments: { 'x-queue-type': 'quorum' } } as const;

export const connect: Connect = async ({ url, concurrency = 1, prefetch = concurrency }) => {
  const connection = await dial(url, { noDelay: true });
  const channel = await connection.createConfirmChannel();
  return {
    async open(name) {
      await channel.assertQueue(name, QUORUM);
      const consuming = await connection.createChannel();
      await consuming.prefetch(prefetch);
      return {
        send: (payload) =>
          new Promise<void>((resolve, reject) => {
            channel.sendToQueue(name, Buffer.from(JSON.stringify(payload)), { persistent: true }, (error) =>
              error ? reject(error) : resolve(),
            );
          }),
        // The RabbitMQ rows' handlers return at once, so no prefetch makes them overlap.
        worker: async (handler) => () =>
          consuming.consume(
            name,
            (message) => {
              void handler(JSON.parse(message!.content.toString()));
              consuming.ack(message!);
            },
            { consumerTag: name },
          ),
        // A quorum queue can lose the last acknowledgements of a channel that closes without cancelling first.
        release: () => consuming.cancel(name).then(() => consuming.close()),
        size: async () => (await channel.checkQueue(name)).messageCount,
        close: () => channel.deleteQueue(name),
      };
    },
  };
};
