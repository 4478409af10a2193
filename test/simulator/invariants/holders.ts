import type { Invariant } from './invariant.js';

/** Two handlers never have one message, unless the first has lost its lease. A broker that stores copies cannot promise this. */
export const oneHolder: Invariant = (world, fail) => {
  const { history, settings } = world;
  if (settings.separateStore) return;
  history.on('started', (run) => {
    const other = history.runs.find((each) => each !== run && each.id === run.id && world.isActive(each));
    if (other && world.isActive(run)) fail(`${run.label} started on ${run.machine.name} while ${other.machine.name} held it`);
  });
};
