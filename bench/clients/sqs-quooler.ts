import { Agent } from 'node:http';
import SQS from 'aws-sdk/clients/sqs.js';
import { Queue } from 'sqs-quooler';
import type { Connect } from '../contract.js';
import { queueAt, tens } from './sqs.js';

export const connect: Connect = async ({ url, concurrency = 10 }) => ({
  async open(name) {
    const { queueUrl, clientOptions, create, size } = queueAt(url, name);
    await create();
    const sqs = new SQS({ ...clientOptions, computeChecksums: false, httpOptions: { agent: new Agent({ keepAlive: true }) } });
    // This SDK would send to the host in the queue's URL.
    Object.assign(sqs, { buildEndpoint: () => {} });
    const queues = tens(concurrency, () => new Queue<unknown>({ sqs, endpoint: queueUrl, concurrency: 10 }));
    return {
      send: (payload) => Promise.resolve(queues[0]!.push(payload)),
      worker: async (handler) => () => queues.forEach((queue) => void queue.startProcessing(handler)),
      size,
      close: () => Promise.all(queues.map((queue) => Promise.resolve(queue.stopProcessing()))),
    };
  },
});
