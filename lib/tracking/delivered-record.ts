import type { Extra } from '../message/extra.js';
import type { Store } from '../store/store.js';
import type { Lease } from '../work/lease.js';
import { firstRecord, revived, type MessageRecord } from './record.js';

/** The record of a message that has just been delivered, where the store has none or one that has ended. */
export function recordOfDelivery(stored: MessageRecord | undefined, lease: Lease, extra: Extra, store: Store): MessageRecord {
  const { createdAt, redriven, failures, crashes } = lease.delivery;
  const first = firstRecord(lease.delivery, extra);
  if (!stored) {
    // This worker may have lost the message long ago, so the record expires unless a step is saved.
    if (first.hidden && !store.holdsQueues) first.unsent = true;
    // The store has lost it, or its sender was of release 0.2.0 and died before writing it.
    const leftMs = redriven ? 0 : createdAt + (extra.delayMs ?? 0) - lease.manager.runtime.brokerClock.now();
    return extra.delayMs && leftMs > 0 ? { ...first, state: 'delayed', dueAt: store.clock.now() + leftMs } : first;
  }
  // With a separate store, a dead message's delivery may also be a copy, or one whose worker died before telling the broker.
  const isBack = stored.finishedAt === undefined || (redriven && (store.holdsQueues || stored.redriving || failures + crashes === 0));
  if (stored.state === 'dead' && isBack)
    return {
      ...revived(stored),
      ...first,
      parent: stored.parent,
      uid: stored.uid,
      key: stored.key,
      tags: stored.tags,
      debounce: stored.debounce,
      keepMs: stored.keepMs,
      hidden: stored.hidden,
    };
  // Messages that are not tracked may share an id, as a broadcast's copies do.
  return stored.hidden && !stored.debounce && stored.createdAt !== createdAt ? first : stored;
}
