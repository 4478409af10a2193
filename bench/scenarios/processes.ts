import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { timed } from '../clock.js';
import type { Scenario } from '../contract.js';
import { expectCount, fill, newName, payloadsFor } from './steps.js';

const ask = (worker: ChildProcess, order: string): Promise<number> => (
  worker.send(order),
  once(worker, 'message').then(([answer]) => answer)
);

/** Four worker processes share a backlog. */
export const processes: Scenario = (client, setup, job) => {
  const workers = Array.from({ length: 4 }, () => fork(new URL('worker-process.js', import.meta.url), [JSON.stringify(job)]));
  for (const worker of workers) worker.once('exit', () => process.exit(1));
  const askAll = (order: string): Promise<number[]> => Promise.all(workers.map((worker) => ask(worker, order)));
  return async (count) => {
    const name = newName();
    const queue = await client.open!(name);
    await fill(queue, payloadsFor(client, setup), setup, count);
    await askAll(name);
    const sample = await timed(count, async () => {
      for (const worker of workers) worker.send('start');
      // Asking more often would take Redis's time from the workers.
      while ((await queue.size()) > 0) await sleep(5);
    });
    expectCount(
      'handled messages',
      (await askAll('stop')).reduce((sum, handled) => sum + handled),
      count,
    );
    return sample;
  };
};
