import type { Activity } from '../../../lib/index.js';
import type { Call, History } from '../history.js';
import type { Invariant } from './invariant.js';

// Where counts are not exact, a worker first waits for a second of quiet.
const STOP_MS = 3000;

/** The sends whose messages have certainly been due, and have waited or run, from before `since` until now. */
function dueSince(history: History, queue: string, since: number): (Call & { value: string })[] {
  if (history.callsOf('flushQueue', queue).length > 0) return [];
  const sends = history.callsOf('queue', queue);
  return history.confirmed.filter((send) => {
    const { value: id, answeredAt, options: { key, delayMs = 0, dedupeId } = {} } = send;
    if (send.queue !== queue || dedupeId) return false;
    if (history.calls.some((call) => call.id === id && (call.method === 'cancel' || call.method === 'reschedule'))) return false;
    // It may be behind a delayed message of its key.
    if (key !== undefined && sends.some((other) => other !== send && other.options?.key === key)) return false;
    const ended = history.holds.findLast((hold) => hold.id === id && hold.ending);
    return (ended ? (ended.backAt ?? Infinity) : answeredAt + delayMs) < since;
  });
}

/** `demand` counts each message that waits or runs throughout the call. */
export const demandShowsWork: Invariant = ({ history }, fail) => {
  history.on('answered', ({ method, queue, calledAt, value }) => {
    const demand = method === 'activity' ? (value as Activity | undefined)?.demand : undefined;
    if (demand === undefined) return;
    const due = dueSince(history, queue, calledAt);
    if (demand < due.length) fail(`demand was ${demand} while ${due.map(({ label }) => label).join(', ')} waited or ran`);
  });
};

/** A queue that has emptied has no demand. */
export const demandEndsAtZero: Invariant = ({ queues, auditor }, fail) => ({
  async atEnd() {
    for (const queue of queues.keys()) {
      const { demand } = await auditor.activity(queue);
      if (demand !== 0) fail(`${queue} has a demand of ${demand}`);
    }
  },
});

/** A worker with `untilEmpty` does not stop while a message has waited for as long as the worker has been idle. */
export const untilEmptyLeavesNothing: Invariant = ({ history }, fail) => {
  history.on('stopped', ({ queue, machine, idleSince }) => {
    const wasHeld = (id: string) => history.holds.some((hold) => hold.id === id && !hold.ending && hold.until >= idleSince);
    const left = dueSince(history, queue, idleSince).find(({ value }) => !wasHeld(value));
    if (left) fail(`the worker on ${machine.name} stopped while ${left.label} (${left.value}) waited`);
  });
};

/** Once its queue is empty, a worker with `untilEmpty` stops by itself. */
export const untilEmptyStops: Invariant = ({ history, timeline }, fail) => ({
  async atEnd() {
    const working = history.untilEmptyWorkers.filter(({ machine, hasStopped }) => !hasStopped && !machine.isDead);
    if (working.length > 0) await timeline.sleep(STOP_MS);
    for (const { queue, machine, hasStopped } of working)
      if (!hasStopped) fail(`the worker of ${queue} on ${machine.name} has not stopped`);
  },
});
