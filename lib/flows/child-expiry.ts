import pMap from 'p-map';
import type { Child } from '../api/features.js';
import { shortError } from '../message/errors.js';
import { NoticesError } from '../pipe/index.js';
import type { Families } from '../tracking/families.js';
import { childId } from '../tracking/journal.js';
import { hasEnded, inState } from '../tracking/record.js';
import type { RecordChange } from '../tracking/records.js';

// A broker finds that a message has expired only when a worker takes it. So the parent looks for itself, when a child's time is up.

// Each look reads the children that can expire, so children with many different times share one.
const SHORTEST_GAP_MS = 1000;
const AT_ONCE = 1000;

/** The time to live of each child: its own or its queue's. */
async function ttlsOf({ records }: Families, children: readonly Child[]): Promise<number[]> {
  const { broker } = records.runtime;
  const read = async (queue: string): Promise<[string, number | undefined]> => [
    queue,
    (await broker.request(async () => broker.connection!.settings?.read(queue)))?.ttlMs,
  ];
  const ofQueue = new Map(await pMap(new Set(children.map(({ queue }) => queue)), read, { concurrency: 10 }));
  return children.map(({ queue, ttlMs = Infinity }) => Math.min(ttlMs, ofQueue.get(queue) ?? Infinity));
}

/** When the first of these children can expire if they are sent now, by the store's clock. */
export async function firstExpiry(families: Families, children: readonly Child[]): Promise<number | undefined> {
  const ttlMs = (await ttlsOf(families, children)).reduce((least, each) => Math.min(least, each), Infinity);
  return ttlMs < Infinity ? families.records.store.clock.latest() + Math.ceil(ttlMs) : undefined;
}

/** Ends the children that have expired unstarted. Resolves with when to look again, if ever. */
export async function expireChildren(families: Families, gather: string, children: readonly Child[]): Promise<number | undefined> {
  const { records } = families;
  const ttls = await ttlsOf(families, children);
  let soonestMs = Infinity;
  const lookAt = async ({ queue }: Child, index: number): Promise<void> => {
    if (ttls[index] === Infinity) return;
    const expire: RecordChange = (record, now) => {
      if (!record || hasEnded(record) || record.attempt > 0 || record.redriven) return undefined;
      const leftMs = record.createdAt + ttls[index]! - records.runtime.brokerClock.now();
      if (leftMs > 0) return void (soonestMs = Math.min(soonestMs, leftMs));
      const error = shortError(new NoticesError('TIMED_OUT', 'The message expired (ttlMs) before it could be handled.'));
      // The worker that takes it makes it a dead letter.
      return inState(record, 'dead', { finishedAt: now, attempt: 1, error, inBroker: true });
    };
    const { record, changed } = await records.change(queue, childId(gather, index), expire);
    if (changed) await families.tellParent(record!);
  };
  await pMap(children, lookAt, { concurrency: AT_ONCE });
  return soonestMs < Infinity ? records.store.clock.latest() + Math.ceil(Math.max(soonestMs, SHORTEST_GAP_MS)) : undefined;
}
