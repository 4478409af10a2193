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

/** A key's messages run one at a time, in the order in which they were sent. A redriven one goes to the back. */
export const keyOrder: Invariant = (world, fail) => {
  const { history } = world;
  const sendOf = (label: string) => history.calls.find((call) => call.label === label)!;
  const wasDead = (id: string) => history.holds.some((hold) => hold.id === id && hold.ending === 'deadLetter');
  history.on('started', (run) => {
    if (run.key === undefined || !world.isActive(run)) return;
    for (const other of history.runs) {
      if (other.key !== run.key || other.queue !== run.queue || other.id === run.id) continue;
      if (world.isActive(other)) fail(`${run.label} started while ${other.label}, of the same key, was running`);
      const send = sendOf(run.label);
      if (!send.error && send.answeredAt < sendOf(other.label).calledAt && !wasDead(run.id))
        fail(`${run.label} ran after ${other.label}, of the same key, which was sent later`);
    }
  });
};
