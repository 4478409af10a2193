import { Queue, Worker } from 'groupmq';
import { Redis } from 'ioredis';
import type { Connect } from '../contract.js';

export const connect: Connect = async ({ url, concurrency, callers }) => ({
  jsonOnly: true,
  async open(namespace) {
    const redis = new Redis(url, { maxRetriesPerRequest: null });
    const queue = new Queue({ redis, namespace, keepCompleted: 0, keepFailed: 0, autoBatch: { size: callers, maxWaitMs: 1 } });
    return {
      send: (data, key) => queue.add({ groupId: key!, data }),
      worker: async (handler) => () => new Worker({ queue, concurrency, handler: async (job) => handler(job.data) }).run(),
      size: () => queue.getJobCounts().then(({ waiting, active, delayed }) => waiting + active + delayed),
      // Closing a worker waits out its blocking call. It is idle, so it can stay until the process ends.
      close: async () => {},
    };
  },
});
