import type { Hold, Run } from '../history.js';
import { KEY_WINDOW_MS } from '../workloads/tenants.js';
import type { World } from '../world.js';
import type { Invariant } from './invariant.js';
import { loosestLimits, precedes } from './key-settings.js';
import { labels } from './limits.js';

/** Calls `check` as each message with a key starts, with all the runs of that key so far. */
function onKeyedStart({ history }: World, check: (run: Run, key: string, runs: Run[]) => void): void {
  history.on('started', (run) => {
    const { queue, key } = run;
    const isOfKey = (each: Run) => each.queue === queue && each.key === key;
    if (key !== undefined) check(run, key, history.runs.filter(isOfKey));
  });
}

/** No more of a key's messages run at once than its concurrency. */
export const keyConcurrency: Invariant = (world, fail) =>
  onKeyedStart(world, ({ queue }, key, runs) => {
    const running = runs.filter((each) => world.isActive(each));
    if (running.length < 2) return;
    const lastTakenAt = Math.max(...running.map(({ hold }) => hold.takenAt));
    const { places } = loosestLimits(world, queue, key, lastTakenAt, lastTakenAt);
    if (running.length > places) fail(`${labels(running)} ran at once, and their key has a concurrency of ${places}`);
  });

/**
 * A key's messages of one priority are handed out in the order in which they were sent. A redriven one goes to the back.
 * Under a concurrency of 1, each also ends before another starts.
 */
export const keyOrder: Invariant = (world, fail) => {
  const { history, timeline } = world;
  onKeyedStart(world, (run, key, runs) => {
    if (!world.isActive(run) || history.wasDead(run.id)) return;
    const isAlone = loosestLimits(world, run.queue, key, 0, timeline.now).places === 1;
    const firstTaken = history.holds.findIndex(({ id }) => id === run.id);
    const firstRun = runs.find(({ id }) => id === run.id)!;
    for (const other of runs.filter(({ id }) => id !== run.id)) {
      const taken = history.holds.indexOf(other.hold);
      if (isAlone && taken > history.holds.indexOf(firstRun.hold)) fail(`${other.label} ran between two runs of ${run.label}, of its key`);
      const [send, otherSend] = [history.sendOf(run.label), history.sendOf(other.label)];
      // A debounced message has the place of its first call, and the label of its last.
      if (send.options!.debounce || otherSend.options!.debounce || run.priority !== other.priority) continue;
      if (precedes(send, otherSend) && (isAlone || taken < firstTaken))
        fail(`${run.label} ran after ${other.label}, of the same key, which was sent later`);
    }
  });
};

/** In no window do more of a key's attempts start than its own rate, or else the queue's `keyRate`. */
export const keyRate: Invariant = (world, fail) =>
  onKeyedStart(world, ({ queue, startedAt }, key, runs) => {
    const recent = runs.filter((each) => each.startedAt > startedAt - KEY_WINDOW_MS && world.isUndisturbed(each));
    if (recent.length < 2) return;
    // A worker needs a notice and a read to learn of a change.
    const from = Math.min(...recent.map(({ hold }) => hold.takenAt)) - 3 * world.settings.latencyMs;
    const { starts } = loosestLimits(world, queue, key, from, startedAt);
    if (recent.length > starts) fail(`${labels(recent)} started, and their key has a rate of ${starts} in ${KEY_WINDOW_MS} ms`);
  });

/** Once a key's pause is confirmed, none of its messages is handed out until the pause ends. */
export const pausedKeyWaits: Invariant = ({ history }, fail) => {
  history.on('taken', ({ queue, id, key, takenAt }) => {
    if (key === undefined) return;
    for (const pause of history.callsOfKey('pauseQueue', queue, key)) {
      const holds = !pause.error && pause.answeredAt < takenAt && takenAt < pause.calledAt + Number(pause.options!.forMs ?? Infinity);
      if (holds && history.callsOfKey('resumeQueue', queue, key).every((resume) => precedes(resume, pause)))
        fail(`${id} was taken while its key was paused`);
    }
  });
};

/** What a key had before its flush is never handed out after it, except for its dead letters. One that a worker had may be, but does not run. */
export const flushedKeyStaysEmpty: Invariant = ({ history }, fail) => {
  const check = ({ queue, id, key, takenAt }: Hold, what: string): void => {
    const send = history.confirmed.find(({ value }) => value === id);
    if (key === undefined || !send || history.wasDead(id)) return;
    if (history.callsOfKey('flushQueue', queue, key).some((flush) => precedes(send, flush) && !flush.error && flush.answeredAt < takenAt))
      fail(`${send.label} (${id}) was ${what} after its key was flushed`);
  };
  history.on('taken', (hold) => history.holds.some((each) => each !== hold && each.id === hold.id) || check(hold, 'taken'));
  history.on('started', ({ hold }) => check(hold, 'taken and started'));
};
