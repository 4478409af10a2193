import type { Run } from '../history.js';
import type { Invariant } from './invariant.js';

export const labels = (runs: Run[]) => runs.map(({ label, startedAt }) => `${label} (${startedAt})`).join(', ');

/** No more handlers run at once than the queue's `concurrency`. */
export const concurrencyLimit: Invariant = (world, fail) => {
  world.history.on('started', ({ queue }) => {
    const { concurrency = Infinity } = world.queues.get(queue)!;
    const running = world.history.runs.filter(
      (run) => run.queue === queue && !run.isWaiting && world.isActive(run) && world.isUndisturbed(run),
    );
    if (running.length > concurrency) fail(`${labels(running)} ran at once under a concurrency of ${concurrency}`);
  });
};

/** In no window do more attempts start than the queue's `rate`. */
export const rateLimit: Invariant = (world, fail) => {
  world.history.on('started', ({ queue, startedAt }) => {
    const { rate } = world.queues.get(queue)!;
    if (!rate) return;
    const recent = world.history.runs.filter((run) => run.queue === queue && run.startedAt > startedAt - rate.perMs);
    const counted = recent.filter((run) => world.isUndisturbed(run));
    if (counted.length > rate.max) fail(`${labels(counted)} started under a rate of ${rate.max} in ${rate.perMs} ms`);
  });
};
