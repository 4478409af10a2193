import { setTimeout as sleep } from 'node:timers/promises';
import { timed } from '../clock.js';
import type { Scenario, Setup } from '../contract.js';
import { emptied, fill, newName, payloadsFor } from './steps.js';

const HANDLER = new URL('thread-handler.js', import.meta.url);

interface Running {
  handled(): number;
  pause(): unknown;
  resume(): unknown;
}

async function ourWorker(name: string, { url, concurrency, mixin }: Setup): Promise<Running> {
  const notices = (await import('notices')).createNotices(url);
  const worker = mixin ? notices.notify({}).notifyWork(name, HANDLER, { concurrency }) : notices.work(name, HANDLER, { concurrency });
  return { handled: () => notices.health().workers[0]!.handled, pause: () => worker.pause(), resume: () => worker.resume() };
}

async function bullWorker(name: string, { url, concurrency }: Setup): Promise<Running> {
  const [{ Worker }, { Redis }] = await Promise.all([import('bullmq'), import('ioredis')]);
  const worker = new Worker(name, HANDLER, {
    connection: new Redis(url, { maxRetriesPerRequest: null }),
    concurrency,
    useWorkerThreads: true,
  });
  let handled = 0;
  worker.on('completed', () => handled++);
  return { handled: () => handled, pause: () => worker.pause(), resume: () => worker.resume() };
}

/** Works off a backlog in threads. The passes share one worker, so the warm-up has started its threads. */
export const threads: Scenario = async (client, setup, job) => {
  const name = newName();
  const queue = await client.open!(name);
  const worker = await (job.client === 'notices' ? ourWorker : bullWorker)(name, setup);
  return async (count) => {
    await worker.pause();
    const total = worker.handled() + count;
    await fill(queue, payloadsFor(client, setup), setup, count);
    return timed(count, async () => {
      worker.resume();
      while (worker.handled() < total) await sleep(1);
      await emptied(queue);
    });
  };
};
