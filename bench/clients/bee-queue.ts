import BeeQueue from 'bee-queue';
import type { Connect } from '../contract.js';

export const connect: Connect = async ({ url, concurrency = 1, delayMs, failing }) => {
  const settings = { getEvents: false, sendEvents: false, storeJobs: false, removeOnSuccess: true };
  // Its queues share this command connection, as its README advises.
  const first = await new BeeQueue('connection', { ...settings, redis: { url }, isWorker: false }).ready();
  const redis = (first as any).client.setMaxListeners(0);
  return {
    jsonOnly: true,
    async open(name) {
      // By default it holds delayed jobs for up to a second more, to raise them together.
      const queue = await new BeeQueue(name, { ...settings, redis, activateDelayedJobs: Boolean(delayMs), delayedDebounce: 10 }).ready();
      const create = (payload: unknown) => {
        const job = queue.createJob(payload);
        if (failing) job.retries(9);
        return delayMs ? job.delayUntil(Date.now() + delayMs) : job;
      };
      return {
        send: (payload) => create(payload).save(),
        sendMany: (payloads) => queue.saveAll(payloads.map(create)),
        worker: async (handler) => () => queue.process(concurrency, async (job: { data: unknown }) => handler(job.data)),
        size: () => queue.checkHealth().then(({ waiting, active, delayed }) => waiting + active + delayed),
        close: () => queue.close(),
      };
    },
  };
};
