import type { Invariant } from './invariant.js';

/** While a schedule has `overlap: false`, two of its messages never run at once. A flush ends a run as far as the schedule knows. */
export const noOverlap: Invariant = (world, fail) => {
  const { history } = world;
  history.on('started', ({ queue }) => {
    const { overlap = true, isRemoved } = world.schedules.get(queue) ?? {};
    if (overlap || isRemoved || history.callsOf('flushQueue', queue).length > 0) return;
    const running = history.runs.filter((run) => run.queue === queue && world.isActive(run) && world.isUndisturbed(run));
    const ids = new Set(running.map(({ id }) => id));
    if (ids.size > 1) fail(`${[...ids].join(' and ')} ran at once`);
  });
};

/** With `missed: 'all'`, every tick between the first and the last is delivered. */
export const noTickIsMissed: Invariant = ({ history, schedules }, fail) => ({
  atEnd() {
    for (const [queue, { everyMs, overlap, missed }] of schedules) {
      if (missed !== 'all' || !overlap || history.callsOf('flushQueue', queue).length > 0) continue;
      if (history.callsOf('runSchedule', queue).length > 0) continue;
      const times = history.runs.filter((run) => run.queue === queue).map((run) => run.scheduledAt!);
      const due = times.length > 0 ? (Math.max(...times) - Math.min(...times)) / everyMs + 1 : 0;
      // One that spent its attempts on lapsed leases has been delivered, and has never run.
      const delivered = new Set(history.holds.filter((hold) => hold.queue === queue).map(({ id }) => id)).size;
      if (!Number.isInteger(due) || delivered < due) fail(`${delivered} ticks were delivered where ${due} were due`);
    }
  },
});
