import type { Extra } from '../message/extra.js';
import { asNoticesError, NoticesError } from '../pipe/index.js';
import type { Store } from '../store/store.js';
import { loadLastCall } from '../tracking/debounced.js';
import type { TrackedDelivery } from '../tracking/tracked-delivery.js';
import type { Lease } from '../work/lease.js';
import type { ConsumerParts } from './parts.js';

// With `overlap: false`, how often a message that waits for its turn asks again. SQS has no shorter delay.
const TURN_MS = 1000;
const LOCKED_MS = 500;

interface Candidate {
  lease: Lease;
  extra: Extra;
  tracked: TrackedDelivery | undefined;
  /** Writes in its record that it runs, and resolves with whether it may. */
  start: () => Promise<boolean>;
}

/** Asks the record, the schedule and the key's rate whether a message may start. If not, it has been settled. */
export async function admit(parts: ConsumerParts<never>, { lease, extra, tracked, start }: Candidate): Promise<boolean> {
  const { store, schedules, keyRates, forwarding } = parts;
  const { queue } = lease.manager;
  const { id, key } = lease.delivery;
  const { schedule, scheduledAt } = extra;
  if (tracked && !(await tracked.look())) return false;
  const { journal, undoing, cancelling, debounce } = tracked?.record ?? {};
  if (debounce?.call && !(await loadLastCall(store, lease))) return false;
  lease.hasSteps = journal !== undefined;
  if (undoing ?? cancelling) {
    if (lease.execution?.hasHandler && !forwarding) return start();
    if (await forwarding?.sharesRecords()) return (tracked!.passesOn = true);
    return (
      lease.deadLetter(new NoticesError('UNSUPPORTED', 'Its steps have to be undone, which only a handler of work() can do.')), false
    );
  }
  if (lease.rejectIfPoisoned() || lease.expire()) return false;
  const needsTurn = tracked && schedule !== undefined && scheduledAt !== undefined && !forwarding;
  if (needsTurn && !(await schedules.admit(queue, { schedule, id, scheduledAt, key }))) return (lease.postpone(TURN_MS), false);
  if (key !== undefined && keyRates.exist && !(await keyRates.admit(lease))) return false;
  if (!tracked?.hasRecord) return true;
  if (await forwarding?.sharesRecords()) return (tracked.passesOn = true);
  tracked.movesTo = forwarding?.target;
  return debounce ? startDebounced(store, tracked, start, debounce.call) : start();
}

/** `loaded` is the call whose content the lease has. Another can join it until it starts. */
async function startDebounced(
  store: Store,
  tracked: TrackedDelivery,
  start: Candidate['start'],
  loaded: string | undefined,
): Promise<boolean> {
  try {
    if (!(await start())) return false;
  } catch (thrown) {
    if (asNoticesError(thrown).code !== 'BACKPRESSURE') throw thrown;
    // A call in an open transaction has locked its record, so it goes back with no write to that.
    tracked.hasRecord = false;
    return (tracked.lease.postpone(LOCKED_MS), false);
  }
  return tracked.record.debounce!.call === loaded || loadLastCall(store, tracked.lease);
}
