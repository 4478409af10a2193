import { hasEnded, type MessageRecord } from '../../../lib/tracking/record.js';
import { EPOCH } from '../machine.js';
import type { Invariant } from './invariant.js';

/** An id of the user's goes to a new message only once the last has ended, and its `keepMs` has passed. */
export const oneMessagePerId: Invariant = ({ history, timeline }, fail) => {
  const latest = new Map<string, MessageRecord>();
  history.on('recorded', (id, record) => {
    const before = latest.get(id);
    if (record) latest.set(id, record);
    // A send that the broker refused takes its record back.
    else if (before?.unsent) latest.delete(id);
    if (!before || !record || before.uid === record.uid) return;
    if (!hasEnded(before) || before.finishedAt! + before.keepMs > EPOCH + timeline.now)
      fail(`${id} went to a new message while the last was ${before.state}`);
  });
};
