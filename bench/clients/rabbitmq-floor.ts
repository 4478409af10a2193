// Bare amqplib, doing the least that is still correct. Each message has an id, a time and a type, and a send fails if no queue took it.
import { randomUUID } from 'node:crypto';
import { connect as dial, type Message } from 'amqplib';
import type { Connect } from '../contract.js';
import { QUORUM } from './amqplib.js';

// The most that a worker of ours reads ahead.
const PREFETCH = 2048;

export const connect: Connect = async ({ url }) => {
  const connection = await dial(url, { noDelay: true });
  const channel = await connection.createConfirmChannel();
  const returned = new Set<string>();
  channel.on('return', ({ properties }: Message) => returned.add(properties.messageId));
  return {
    async open(name) {
      await channel.assertQueue(name, QUORUM);
      const consuming = await connection.createChannel();
      await consuming.prefetch(PREFETCH);
      let unacknowledged: Message | undefined;
      const acknowledge = (): void => {
        if (unacknowledged) consuming.ack(unacknowledged, true);
        unacknowledged = undefined;
      };
      return {
        send: (payload) =>
          new Promise<void>((resolve, reject) => {
            const [messageId, timestamp] = [randomUUID(), Math.floor(Date.now() / 1000)];
            const properties = { persistent: true, mandatory: true, contentType: 'application/json', messageId, timestamp };
            channel.sendToQueue(name, Buffer.from(JSON.stringify(payload)), properties, (error) =>
              error || returned.delete(messageId) ? reject(error ?? new Error('No queue took the message.')) : resolve(),
            );
          }),
        // One acknowledgement covers all that a turn of the event loop brought.
        worker: async (handler) => () =>
          consuming.consume(
            name,
            (message) => {
              void handler(JSON.parse(message!.content.toString()));
              if (!unacknowledged) setImmediate(acknowledge);
              unacknowledged = message!;
            },
            { consumerTag: name },
          ),
        async release() {
          acknowledge();
          await consuming.cancel(name);
          await consuming.close();
        },
        size: async () => (await channel.checkQueue(name)).messageCount,
        close: () => channel.deleteQueue(name),
      };
    },
  };
};
