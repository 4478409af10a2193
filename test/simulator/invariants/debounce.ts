import type { Call, Run } from '../history.js';
import type { Invariant } from './invariant.js';
import { precedes } from './key-settings.js';

/** Of the messages with one debounce id, none starts until the last has ended, retries and waits included. */
export const debouncedRunAlone: Invariant = (world, fail) => {
  const { history } = world;
  const idOf = ({ label }: Run) => history.sendOf(label)?.options?.debounce?.id;
  history.on('started', (run) => {
    if (idOf(run) === undefined || !world.isActive(run) || !world.isUndisturbed(run)) return;
    const runs = history.runs.filter((each) => idOf(each) === idOf(run) && world.isUndisturbed(each));
    const firstRun = runs.findIndex(({ id }) => id === run.id);
    for (const [place, other] of runs.entries()) {
      // A flush ends a record at once, and cannot stop its handler.
      if (other.id === run.id || history.mayHaveActed('flushQueue', run.queue, Math.min(other.hold.takenAt, run.hold.takenAt))) continue;
      if (world.isActive(other) && !other.hasSettled)
        fail(`${run.label} started while ${other.label}, with the same debounce id, was running`);
      if (place > firstRun && !history.wasDead(run.id)) fail(`${other.label} ran between two runs of ${run.label}`);
    }
  });
};

/** A debounced message starts no sooner than `ms` after the call whose payload it has, or `maxMs` after its first. */
export const debounceWaits: Invariant = ({ history }, fail) => {
  history.on('started', ({ id, label, startedAt }) => {
    const last = history.sendOf(label);
    if (!last?.options?.debounce || history.callsOf('reschedule').some((call) => call.id === id && call.value !== false)) return;
    const { id: debounceId, ms, maxMs = Infinity } = last.options.debounce;
    const first = history.debouncedCalls(debounceId).find(({ value = id }) => value === id) ?? last;
    const dueAt = Math.min(last.calledAt + ms, first.calledAt + maxMs);
    if (startedAt < dueAt) fail(`${label} started ${dueAt - startedAt} ms early`);
  });
};

/** The message whose id a call got runs with that call's payload or a later one's, and was not cancelled before the call. */
export const lastCallIsHandled: Invariant = ({ history }, fail) => {
  const isEarlier = (a: Call, b: Call) =>
    precedes(a, b) || (!a.error && a.machine === b.machine && history.calls.indexOf(a) < history.calls.indexOf(b));
  return {
    atEnd() {
      for (const call of history.confirmed.filter(({ options }) => options?.debounce)) {
        const { label, value: id } = call;
        const stale = history.runs.find((run) => run.id === id && isEarlier(history.sendOf(run.label), call));
        if (stale) fail(`${label} was given ${id}, which ran with the earlier payload of ${stale.label}`);
        if (history.callsOf('cancel').some((cancel) => cancel.id === id && cancel.value === true && precedes(cancel, call)))
          fail(`${label} was given ${id}, which had been cancelled`);
      }
    },
  };
};

/** For one debounce id only one message waits: a call gets a new one only if the last was taken, cancelled or flushed. */
export const debouncedCallsJoin: Invariant = ({ history }, fail) => {
  history.on('answered', (call) => {
    if (!call.options?.debounce || call.error) return;
    const earlier = history.debouncedCalls(call.options.debounce.id).filter((each) => precedes(each, call) && each.value !== call.value);
    for (const { queue, label, value: id, calledAt } of earlier) {
      const hasLeft =
        history.holds.some((hold) => hold.id === id) ||
        history.callsOf('cancel').some((cancel) => cancel.id === id) ||
        history.mayHaveActed('flushQueue', queue, calledAt);
      if (!hasLeft) fail(`${call.label} got a message of its own while that of ${label} was waiting`);
    }
  });
};
