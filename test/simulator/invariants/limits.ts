import type { Run } from '../history.js';
import type { Invariant } from './invariant.js';

const labels = (runs: Run[]) => runs.map(({ label, startedAt }) => `${label} (${startedAt})`).join(', ');

/** No more handlers run at once than the queue's `concurrency`. */
export const concurrencyLimit: Invariant = (world, fail) => {
  world.history.on('started', ({ queue }) => {
    const { concurrency = Infinity } = world.queues.get(queue)!;
    const running = world.history.runs.filter((run) => run.queue === queue && world.isActive(run) && world.isUndisturbed(run));
    if (running.length > concurrency) fail(`${labels(running)} ran at once under a concurrency of ${concurrency}`);
  });
};

/** In no window do more attempts start than the queue's `rate`, or for one key its `keyRate`. */
export const rateLimit: Invariant = (world, fail) => {
  world.history.on('started', ({ queue, key, startedAt }) => {
    const { rate, keyRate } = world.queues.get(queue)!;
    const check = ({ max, perMs }: { max: number; perMs: number }, counts: (run: Run) => boolean) => {
      const recent = world.history.runs.filter((run) => run.queue === queue && run.startedAt > startedAt - perMs);
      const counted = recent.filter((run) => counts(run) && world.isUndisturbed(run));
      if (counted.length > max) fail(`${labels(counted)} started under a rate of ${max} in ${perMs} ms`);
    };
    if (rate) check(rate, () => true);
    if (keyRate && key !== undefined) check(keyRate, (run) => run.key === key);
  });
};
