import { createPostgresBackend, Job, Queue, setDefaultBackendFactory, Worker, type JobsOptions } from 'bullmq';
import { Redis } from 'ioredis';
import type { Connect, Handler, Setup } from '../contract.js';

async function tracer() {
  await import('./tracing.js');
  return new (await import('bullmq-otel')).BullMQOtel({ tracerName: 'bench' });
}

/** BullMQ's manual pattern, where finishing a job also fetches the next. */
async function takeByHand(worker: Worker, token: string, handler: Handler): Promise<void> {
  for (let job = await worker.getNextJob(token, { block: false }); job;) {
    void handler(job.data);
    const [data, id] = (await job.moveToCompleted(undefined, token, true)) ?? [];
    if (!data) return;
    job = Job.fromJSON(worker, data, id);
  }
}

function optionsFor({ id }: { id: number }, { priorities, debounceIds }: Setup): JobsOptions | undefined {
  if (priorities) return { priority: 1 + (id % priorities) };
  return debounceIds
    ? { delay: 60_000, deduplication: { id: `d${id % debounceIds}`, ttl: 60_000, extend: true, replace: true } }
    : undefined;
}

/** Its classes are typed for Redis unless each is given the backend. */
function onPostgres(connectionString: string): Redis {
  setDefaultBackendFactory(createPostgresBackend as never);
  return { connectionString, migrate: true } as never;
}

export const connect: Connect = async (setup) => {
  const { url, concurrency = 1, delayMs, failing, attempts = failing ? 10 : 1, dequeue, traced } = setup;
  const connection = url.startsWith('postgres') ? onPostgres(url) : new Redis(url, { maxRetriesPerRequest: null });
  const shared = { connection, ...(traced && { telemetry: await tracer() }) };
  const defaultJobOptions = { removeOnComplete: true, ...(attempts > 1 && { attempts }), ...(delayMs && { delay: delayMs }) };
  return {
    jsonOnly: true,
    async open(name) {
      // Events cannot be turned off, so their stream is kept as short as it can be.
      const queue = new Queue(name, { ...shared, defaultJobOptions, streams: { events: { maxLen: 1 } } });
      await queue.waitUntilReady();
      let worker: Worker | undefined;
      return {
        send: (payload) => queue.add('m', payload, optionsFor(payload, setup)),
        sendMany: (payloads) => queue.addBulk(payloads.map((data) => ({ name: 'm', data }))),
        async worker(handler) {
          const started = (worker = new Worker(name, dequeue ? null : async (job) => handler(job.data), {
            ...shared,
            concurrency,
            autorun: false,
            ...(setup.perSecond && { limiter: { max: setup.perSecond, duration: 1000 } }),
          }));
          await started.waitUntilReady();
          return () =>
            dequeue ? Promise.all(Array.from({ length: dequeue }, (_, id) => takeByHand(started, `t${id}`, handler))) : started.run();
        },
        size: () => queue.getJobCountByTypes('wait', 'active', 'delayed', 'prioritized'),
        redrive: () => queue.retryJobs(),
        // On PostgreSQL a worker reports its own closing as an error.
        close: async () => worker?.on('error', () => {}).close(true),
      };
    },
  };
};
