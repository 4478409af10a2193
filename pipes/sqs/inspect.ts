import type { DeadLetterRecord, Envelope, Page, QueueActivity, Selection, Stats, Stored } from '../../lib/pipe/index.js';
import { deadLetterRef, NoticesError, reasonOf } from '../../lib/pipe/index.js';
import { BATCH_SIZE, throwFirst } from './batches.js';
import { toRedriveEntry } from './entries.js';
import { isDenied, orMissing } from './errors.js';
import { type Lease, Poller } from './poller.js';
import type { QueueAdapter } from './queue-adapter.js';
import { type SqsMessage, unpack, unwrap } from './wire.js';

// SQS can only be read by receiving. What is read stays hidden this long if the process dies meanwhile.
const HOLD_S = 60;
// SQS keeps no order, so at least this many are read and sorted. Up to here, pages are exact.
const SORTED = 200;
// The most that one call of `redrive` or `purge` moves.
const MOVED = 200;
const RECEIVES_AT_ONCE = 8;

interface HeldDeadLetter {
  lease: Lease;
  sqsMessage: SqsMessage;
  record: DeadLetterRecord;
}

const byAge = (a: Envelope, b: Envelope): number => a.createdAt - b.createdAt || a.id.localeCompare(b.id);

/** Receives until the queue seems empty or `take` returns false. `take` gets everything received, even when a request beside it fails. */
async function scan(poller: Poller, take: (leases: Lease[]) => boolean | Promise<boolean>): Promise<void> {
  const { queue } = poller;
  // It must end before lib's own timeout, and leave time to put back what it holds.
  const budgetMs = Math.min(queue.requests.timeoutMs * 1.5, HOLD_S * 500);
  const startedAt = performance.now();
  for (let width = 1, count = 0; ;) {
    if (performance.now() - startedAt > budgetMs) {
      const fact = `SQS gives ten messages a request, and ${budgetMs} ms got through only ${count} of ${queue.name}.`;
      throw new NoticesError('TIMED_OUT', `${fact} Repeat a flush to go on with it, or ask for an earlier page or fewer ids.`);
    }
    const receive = (): Promise<Lease[]> => (width === 1 ? poller.search(BATCH_SIZE, HOLD_S) : poller.shortPoll(BATCH_SIZE, HOLD_S));
    const round = await Promise.allSettled(Array.from({ length: width }, () => orMissing(receive(), [])));
    const leases = round.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
    const more = leases.length > 0 ? await take(leases) : width > 1;
    for (const each of round) if (each.status === 'rejected') throw each.reason;
    if (!more) return;
    count += leases.length;
    width = leases.length === width * BATCH_SIZE ? Math.min(width * 2, RECEIVES_AT_ONCE) : 1;
  }
}

/** Adds to `held` by SQS's id, since it may deliver a message twice. Tells whether any was new. */
function hold(held: Map<string, Lease>, leases: Lease[]): boolean {
  const before = held.size;
  for (const lease of leases) held.set(lease.message.MessageId!, lease);
  return held.size > before;
}

function toDeadLetter(lease: Lease): HeldDeadLetter {
  const sqsMessage = unpack(lease.message, false);
  const sentAt = Number(lease.message.Attributes?.SentTimestamp);
  const unrecorded = { attempt: 1, diedAt: sentAt, error: { message: 'No error was recorded with this dead letter.' } };
  const { attempt, diedAt, error } = sqsMessage.meta.obituary ?? unrecorded;
  const stored = unwrap(sqsMessage);
  const ref = deadLetterRef(stored.id, lease.message.MessageId!);
  return { lease, sqsMessage, record: { ...stored, ref, attempt, diedAt, error, raw: lease.message } };
}

/** Holds dead letters until there are `enough`, passes them to `use` oldest first, and shows again those that it did not remove. */
function withDeadLetters<T>(
  { dead, readDead }: QueueAdapter,
  wanted: { enough: number; ids?: readonly string[] | undefined },
  use: (letters: HeldDeadLetter[], remove: (letters: HeldDeadLetter[]) => Promise<void>) => T | Promise<T>,
): Promise<T> {
  return readDead(async () => {
    const held = new Map<string, Lease>();
    const ids = wanted.ids && new Set(wanted.ids);
    const letters = new Map<string, HeldDeadLetter>();
    const remove = async (some: HeldDeadLetter[]): Promise<void> => {
      const results = await dead.remove(some.map(({ lease }) => lease.message));
      for (const [index, { error }] of results.entries()) if (!error) held.delete(some[index]!.lease.message.MessageId!);
      throwFirst(results);
    };
    try {
      await scan(new Poller(dead, async () => {}), (leases) => {
        const chosen = leases.map(toDeadLetter).filter(({ record }) => !ids || ids.has(record.id) || ids.has(record.ref!));
        for (const letter of chosen) letters.set(letter.lease.message.MessageId!, letter);
        // A search by id may pass a great many, so only their receipts are kept.
        const receipts = leases.map(({ message: { MessageId, ReceiptHandle }, ...times }) => ({
          ...times,
          message: { MessageId, ReceiptHandle },
        }));
        return hold(held, receipts) && letters.size < wanted.enough;
      });
      const sorted = [...letters.values()].toSorted(({ record: a }, { record: b }) => a.diedAt - b.diedAt || byAge(a, b));
      return await use(sorted, remove);
    } finally {
      const left = [...held.values()];
      for (let start = 0; start < left.length; start += MOVED)
        await dead.hide(left.slice(start, start + MOVED).map(({ message }) => [message, 0]));
      dead.unseen = left.length;
    }
  });
}

export async function stats({ queue, dead }: QueueAdapter): Promise<Stats> {
  // A policy written for one existing queue may not reach its dead letters.
  const unknownIfDenied = (error: unknown): undefined => {
    if (!isDenied(error)) throw error;
  };
  const [live, letters] = await Promise.all([queue.counts(), dead.counts().catch(unknownIfDenied)]);
  return { waiting: live.waiting, processing: live.hidden, delayed: live.delayed, dead: letters && letters.waiting + letters.hidden };
}

/** SQS gives its totals and ages to CloudWatch alone. */
export async function activity({ queue }: QueueAdapter): Promise<QueueActivity> {
  const exists = (await orMissing(queue.attributes('QueueArn'), undefined)) !== undefined;
  return { finished: undefined, failed: undefined, nextCreatedAt: undefined, exists };
}

export function deadLetters(adapter: QueueAdapter, { offset, limit }: Page): Promise<DeadLetterRecord[]> {
  return withDeadLetters(adapter, { enough: Math.max(offset + limit, SORTED) }, (letters) =>
    letters.slice(offset, offset + limit).map(({ record }) => record),
  );
}

/** Removes dead letters, after sending each back to its queue if `redrive` is set. */
export function removeDeadLetters(adapter: QueueAdapter, { limit, ids }: Selection, redrive: boolean): Promise<number> {
  const { queue } = adapter;
  return withDeadLetters(adapter, { enough: ids ? new Set(ids).size : SORTED, ids }, async (letters, remove) => {
    const chosen = letters.slice(0, ids ? limit : Math.min(limit, MOVED));
    const sent = redrive ? await queue.send(chosen.map(({ sqsMessage }) => toRedriveEntry(sqsMessage, queue.fifo))) : [];
    const moved = chosen.filter((_, index) => !sent[index]?.error);
    await remove(moved);
    // Otherwise the count of those that moved would be lost. Lib's next call meets the failure again.
    if (moved.length === 0 || ids) throwFirst(sent);
    return moved.length;
  });
}

/** Receives the messages and sends copies back, which spends no attempt. */
export function peek(adapter: QueueAdapter, { offset, limit }: Page): Promise<Stored[]> {
  if (adapter.queue.fifo)
    throw new NoticesError('UNSUPPORTED', 'An SQS FIFO queue shows only the first message of each key, so it cannot be peeked.');
  return adapter.readQueue(async () => {
    const held = new Map<string, Lease>();
    try {
      await scan(adapter.poller, (leases) => hold(held, leases) && held.size < Math.max(offset + limit, SORTED));
    } catch (error) {
      await adapter.giveBack([...held.values()]);
      throw error;
    }
    const waiting = (await adapter.admit([...held.values()])).toSorted(byAge);
    for (let start = 0; start < waiting.length; start += MOVED) await adapter.release(waiting.slice(start, start + MOVED));
    return waiting.slice(offset, offset + limit);
  });
}

/** Receives and deletes. `PurgeQueue` is quicker, but for a minute it may also delete what is sent after it. */
function drain({ queue, poller, readQueue }: QueueAdapter): Promise<void> {
  return readQueue(async () => {
    const startedAt = queue.requests.clock.now();
    let expected = Math.max((await queue.counts()).waiting, queue.unseen);
    await scan(poller, async (leases) => {
      throwFirst(await queue.remove(leases.map(({ message }) => message)));
      expected -= leases.length;
      // A busy sender must not keep this going for ever.
      return expected >= 0 || leases.some(({ message }) => Number(message.Attributes?.SentTimestamp) <= startedAt);
    });
  });
}

export async function flush(adapter: QueueAdapter, warn: (error: NoticesError) => void): Promise<void> {
  // Another account's queue cannot be tagged, but can be emptied.
  const warnIfDenied = (cause: unknown): void => {
    if (!isDenied(cause)) throw cause;
    warn(new NoticesError('REFUSED', `A dedupeId sent before the flush still counts for up to 5 minutes. ${reasonOf(cause)}`, { cause }));
  };
  try {
    await drain(adapter);
  } finally {
    // Last, or a message sent meanwhile could be deleted and its dedupeId remembered.
    if (adapter.queue.fifo) await orMissing(adapter.metadata.markFlush(), undefined).catch(warnIfDenied);
  }
}
