import type { Hold } from '../history.js';
import type { Invariant } from './invariant.js';

/** However a message came back, it has the priority that it was sent with. A child has its parent's. */
export const priorityIsKept: Invariant = ({ history }, fail) => {
  history.on('started', ({ label, priority }) => {
    const parent = history.runs.find((run) => `${run.label}.child` === label);
    const { options } = history.sendOf(label) ?? {};
    // Any of a debounced message's calls may have been the one that sent it.
    const sends = options?.debounce ? history.debouncedCalls(options.debounce.id).map((call) => call.options) : [options];
    const given = parent ? [parent.priority] : sends.map((each) => each?.priority ?? 0);
    if (!given.includes(priority)) fail(`${label} has the priority ${priority}, and was given ${given.join(' or ')}`);
  });
};

/** A take never passes a message of a higher priority that could start. Each is judged when it is taken, which shows that it was there. */
export const higherGoesFirst: Invariant = ({ history }, fail) => {
  const earlierHolds = (hold: Hold) => history.holds.slice(0, history.holds.indexOf(hold));
  const hadPlace = (hold: Hold) => earlierHolds(hold).some(({ id, isUnstarted }) => id === hold.id && !isUnstarted);

  /** When it was certainly waiting. */
  function dueAt(hold: Hold): number {
    const last = earlierHolds(hold).findLast(({ id }) => id === hold.id);
    if (last?.ending) return last.backAt ?? Infinity;
    // One lease covers all of a take.
    if (last) return 1 + Math.max(...history.holds.filter(({ takenAt }) => takenAt === last.takenAt).map(({ until }) => until));
    const send = history.confirmed.find(({ value }) => value === hold.id);
    return send ? send.answeredAt + (send.options?.debounce?.ms ?? send.options?.delayMs ?? 0) : Infinity;
  }

  /** Whether its key certainly did not hold it back when `other` was taken. */
  function keyAllowed(hold: Hold, other: Hold): boolean {
    const { queue, key } = hold;
    if (key === undefined) return true;
    const isRescheduled = (id: unknown) => history.callsOf('reschedule', queue).some((call) => call.id === id);
    const sends = history.callsOfKey('queue', queue, key);
    const wasHeldUp = sends.some(({ options, value }) => options!.delayMs ?? options!.debounce ?? isRescheduled(value));
    if (other.key === key && !hadPlace(other)) return !wasHeldUp;
    const changes = ['pauseQueue', 'flushQueue', 'configureKey', 'configureQueue'].flatMap((method) => history.callsOf(method, queue));
    const wasLimited = earlierHolds(hold).some((each) => each.key === key && each.isUnstarted);
    return hadPlace(hold) && !history.wasDead(hold.id) && !wasLimited && changes.every(({ calledAt }) => calledAt > other.takenAt);
  }

  history.on('taken', (hold) => {
    const lower = earlierHolds(hold).filter(({ queue, priority }) => queue === hold.queue && priority < hold.priority);
    const passed = lower.find((other) => other.takenAt > dueAt(hold) && keyAllowed(hold, other));
    if (passed) fail(`${passed.id} was taken at ${passed.takenAt}, ahead of ${hold.id}, which has a higher priority`);
  });
};
