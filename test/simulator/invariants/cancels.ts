import { PROGRAM_QUEUE } from '../workloads/programs.js';
import type { Invariant } from './invariant.js';

/** `cancel` says `true` if and only if the message had not ended, and the message is then never retried. */
export const cancelIsCertain: Invariant = (world, fail) => {
  const { history, auditor, settings, timeline } = world;
  const states = new Map<string, string | undefined>();
  const firstSeenAt = new Map<string, number>();
  const everEnded = new Set<string>();
  history.on('status', (_, id, status) => {
    if (!states.has(id)) firstSeenAt.set(id, timeline.now);
    states.set(id, status?.state ?? states.get(id));
    if (!status || status.finishedAt) everEnded.add(id);
  });
  history.on('answered', ({ method, id, value, calledAt }) => {
    // An own id can be cancelled before it has a record.
    if (method === 'cancel' && value === false && firstSeenAt.get(id!)! <= calledAt && !everEnded.has(id!))
      fail(`cancel said false of ${id}, which is ${states.get(id!)}`);
  });
  history.on('started', (run) => {
    const cancel = history.callsOf('cancel').find(({ id, value }) => id === run.id && value === true);
    // A flow's handler runs again to reach its undos, and noStepAfterCancel watches that.
    if (run.queue !== PROGRAM_QUEUE && cancel && cancel.answeredAt < run.startedAt - 2 * settings.latencyMs && world.isUndisturbed(run))
      fail(`${run.label} started after cancel said true`);
  });
  return {
    async atEnd() {
      for (const { queue, value: id, label } of history.confirmed) {
        const cancels = history.callsOf('cancel').filter((call) => call.id === id);
        if (cancels.length === 0) continue;
        const state = (await auditor.status(queue, id))?.state;
        // A flow also dies if an undo fails, or if it was already undoing its steps after a failure.
        const diedUndoing =
          history.flows.get(id)?.endings.some((ending) => ending.state === 'dead') && history.flows.get(id)!.record!.undoable;
        if (cancels.some(({ value }) => value) && !diedUndoing && state !== 'cancelled' && state !== 'done')
          fail(`${label} was cancelled, and is ${state}`);
        if (cancels.every(({ value }) => value === false) && state === 'cancelled' && history.callsOf('flushQueue', queue).length === 0)
          fail(`${label} is cancelled, though every cancel said false`);
      }
    },
  };
};
