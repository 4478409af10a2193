import { REUSED_ID, type History, type Hold, type LogEntry, type Run } from '../history.js';
import { PlannedFailure } from '../instance.js';
import type { Invariant } from './invariant.js';

const ownId = (id: string | undefined) => (id?.startsWith(REUSED_ID) ? REUSED_ID : id);
const nameOf = ({ queue, id, attempt }: Hold | LogEntry) => `attempt ${attempt} of ${ownId(id)} on ${queue}`;

/** Whether a cancel, a flush or another copy of its message may have ended it first. */
const mayHaveEnded = (history: History, { queue, id }: Run) =>
  history.callsOf('cancel').some((call) => ownId(call.id) === ownId(id)) ||
  history.callsOf('flushQueue', queue).length > 0 ||
  (history.copies.get(id) ?? 1) > 1;

/** A flow that is undone is logged when it dies. A lease that lapsed meanwhile has raised its attempt. */
const isUndoneLater = ({ runs, holds }: History, { id, hold }: Run) =>
  runs.some((run) => run.id === id && run.ending === 'threw' && run.hold.ending === 'release') &&
  holds.some((each) => each.id === id && each.attempt >= hold.attempt && !each.ending);

/** The logger gets each failed attempt once, with its queue, id and attempt. A fault can lose an entry, but never add one. */
export const failuresAreLogged: Invariant = (world, fail) => ({
  atEnd() {
    const { history } = world;
    const logged = history.logEntries.filter(({ outcome, step }) => outcome && step === undefined).map(nameOf);
    for (const run of history.runs) {
      if (!(run.thrown instanceof PlannedFailure) || logged.includes(nameOf(run.hold))) continue;
      if (world.isUndisturbed(run) && !mayHaveEnded(history, run) && !isUndoneLater(history, run))
        fail(`${nameOf(run.hold)} failed, and was not logged`);
    }
    // A redrive or a second copy can give a message the same attempt again.
    const settled = history.holds.filter(({ ending }) => ending === 'retry' || ending === 'deadLetter' || ending === 'flushed').map(nameOf);
    for (const name of new Set(logged)) {
      const count = (names: string[]) => names.filter((each) => each === name).length;
      if (count(logged) > count(settled)) fail(`${name} was logged ${count(logged)} times, and settled ${count(settled)} times`);
    }
  },
});
