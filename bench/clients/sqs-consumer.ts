import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { Consumer } from 'sqs-consumer';
import type { Connect } from '../contract.js';
import { queueAt, tens } from './sqs.js';

export const connect: Connect = async ({ url, concurrency = 10 }) => ({
  async open(name) {
    const { queueUrl, clientOptions, create, size } = queueAt(url, name);
    await create();
    const sqs = new SQSClient({ ...clientOptions, md5: false, requestHandler: { httpAgent: { maxSockets: 200 } } });
    let consumers: Consumer[] = [];
    return {
      // It has no sender of its own.
      send: (payload) => sqs.send(new SendMessageCommand({ QueueUrl: queueUrl, MessageBody: JSON.stringify(payload) })),
      async worker(handler) {
        consumers = tens(concurrency, () =>
          Consumer.create({
            sqs,
            queueUrl,
            batchSize: 10,
            // Unlike handleMessage, this deletes ten in one request.
            handleMessageBatch: (messages) =>
              Promise.all(messages.map(async (message) => (await handler(JSON.parse(message.Body!)), message))),
          }),
        );
        return () => consumers.forEach((consumer) => consumer.start());
      },
      size,
      close: async () => consumers.forEach((consumer) => consumer.stop()),
    };
  },
});
