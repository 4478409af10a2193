import type { Draft } from '../store/draft.js';
import type { Store } from '../store/store.js';
import { isOver } from './families.js';
import { gatherKey, inboxKey, type Gathering, type Inbox } from './journal.js';
import type { MessageRecord } from './record.js';

// A delay that may have to end early is given to a broker that cannot end one in parts, each a quarter of the message's age.
// So a young message answers at once, and an old one costs two deliveries a minute.
const SHORTEST_PART_MS = 250;
const LONGEST_PART_MS = 30_000;
// A parent that nobody woke, because a process died at that moment, looks for itself after as long again as it has waited.
const SHORTEST_LOOK_MS = 5000;
const LONGEST_LOOK_MS = 10 * 60_000;
// A wait for an event may have no end, but a delay must.
const LONGEST_DELAY_MS = 10 * 365 * 86_400_000;

export const partOf = (delayMs: number, ageMs: number): number =>
  Math.ceil(Math.min(delayMs, Math.max(SHORTEST_PART_MS, Math.min(ageMs / 4, LONGEST_PART_MS))));

/** For a message that waits for another of its kind to end. Only a debounced one that has not started is woken then. */
export const waitForOtherMs = (store: Store, { debounce, dueAt, createdAt }: MessageRecord, now: number): number =>
  store.holdsQueues && debounce?.openedAt ? LONGEST_LOOK_MS : partOf(Infinity, now - (dueAt ?? createdAt));

/** How long the broker is to keep the message of this record. The draft then expects its gathers and events to be as they were last seen. */
export function brokerDelayMs(store: Store, draft: Draft, id: string, record: MessageRecord, now: number): number {
  const { dueAt = 0, wait, hidden, createdAt, uid = id } = record;
  const { until = wait ? Infinity : dueAt, gathers = [], since = createdAt } = wait ?? {};
  if (gathers.filter((gather) => isOver(draft.get<Gathering>(gatherKey(gather)))).length > 0) return 0;
  if (wait?.events && draft.get<Inbox>(inboxKey(uid))?.mark !== wait.mark) return 0;
  const leftMs = Math.min(Math.max(0, until - now), LONGEST_DELAY_MS);
  // Without a wake, only a delivery can find that the children are done, or that the message was cancelled or rescheduled.
  if (!store.holdsQueues && (gathers.length > 0 || !hidden || record.debounce?.openedAt)) return partOf(leftMs, now - since);
  // A test instance has no other process that could die before waking it.
  const looks = gathers.length > 0 && !store.broker.clock.poll;
  return Math.ceil(looks ? Math.min(leftMs, Math.max(now - since, SHORTEST_LOOK_MS), LONGEST_LOOK_MS) : leftMs);
}
