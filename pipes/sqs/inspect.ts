import type { DeadLetterRecord, Envelope, Page, Selection, Stats, Stored } from '../../lib/pipe/index.js';
import { NoticesError, reasonOf } from '../../lib/pipe/index.js';
import { BATCH_SIZE, throwFirst } from './batches.js';
import { revived } from './entries.js';
import { isDenied, orMissing } from './errors.js';
import { type Lease, Poller } from './poller.js';
import type { Queue } from './queue.js';
import type { Station } from './station.js';
import { type Parcel, unpack, unwrap } from './wire.js';

// SQS can only be read by receiving. What is read stays hidden this long if the process dies meanwhile.
const HOLD_S = 60;
// SQS keeps no order, so at least this many are read and sorted. Up to here, pages are exact.
const SORTED = 200;
// The most that one call of `redrive` or `purgeDeadLetters` moves.
const MOVED = 200;
const RECEIVES_AT_ONCE = 8;

interface Letter {
  lease: Lease;
  parcel: Parcel;
  buried: DeadLetterRecord;
}

const byAge = (a: Envelope, b: Envelope): number => a.createdAt - b.createdAt || a.id.localeCompare(b.id);

const turns = new WeakMap<Queue, Promise<unknown>>();

/** Two readers of a queue would each hide messages from the other. */
function inTurn<T>(queue: Queue, work: () => Promise<T>): Promise<T> {
  const result = (turns.get(queue) ?? Promise.resolve()).then(work);
  turns.set(
    queue,
    result.catch(() => {}),
  );
  return result;
}

/** Receives until the queue seems empty or `take` returns false. `take` gets everything received, even when a request beside it fails. */
async function scan(queue: Queue, poller: Poller, take: (leases: Lease[]) => boolean | Promise<boolean>): Promise<void> {
  // It must be over before its caller is told so, and leave time to put back what it holds.
  const budgetMs = Math.min(queue.link.timeoutMs * 1.5, HOLD_S * 500);
  const startedAt = performance.now();
  for (let width = 1, count = 0; ;) {
    if (performance.now() - startedAt > budgetMs) {
      const remedy = 'Repeat a flush to go on with it, or ask for an earlier page or fewer ids.';
      throw new NoticesError(
        'TIMED_OUT',
        `SQS gives ten messages a request, and ${budgetMs} ms got through only ${count} of ${queue.name}. ${remedy}`,
      );
    }
    const round = await Promise.allSettled(
      Array.from({ length: width }, () =>
        orMissing(width === 1 ? poller.search(BATCH_SIZE, HOLD_S) : poller.glance(BATCH_SIZE, HOLD_S), []),
      ),
    );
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

function toLetter(lease: Lease): Letter {
  const parcel = unpack(lease.message, false);
  const diedAt = Number(lease.message.Attributes?.SentTimestamp);
  const { obituary = { attempt: 1, diedAt, error: { message: 'No error was recorded with this dead letter.' } } } = parcel.meta;
  const death = { attempt: obituary.attempt, diedAt: obituary.diedAt, error: obituary.error };
  return { lease, parcel, buried: { ...unwrap(parcel), ...death, raw: lease.message } };
}

/** Holds dead letters until there are `enough`, lends them to `use` oldest first, and shows again those that it did not remove. */
function withLetters<T>(
  { dead }: Station,
  wanted: { enough: number; ids?: readonly string[] | undefined },
  use: (letters: Letter[], remove: (letters: Letter[]) => Promise<void>) => T | Promise<T>,
): Promise<T> {
  return inTurn(dead, async () => {
    const held = new Map<string, Lease>();
    const ids = wanted.ids && new Set(wanted.ids);
    const letters = new Map<string, Letter>();
    const remove = async (some: Letter[]): Promise<void> => {
      const results = await dead.remove(some.map(({ lease }) => lease.message));
      for (const [index, { error }] of results.entries()) if (!error) held.delete(some[index]!.lease.message.MessageId!);
      throwFirst(results);
    };
    try {
      await scan(dead, new Poller(dead, async () => {}), (leases) => {
        const chosen = leases.map(toLetter).filter(({ buried }) => !ids || ids.has(buried.id));
        for (const letter of chosen) letters.set(letter.lease.message.MessageId!, letter);
        // A search by id may pass a great many, so only their receipts are kept.
        const receipts = leases.map(({ message: { MessageId, ReceiptHandle }, ...times }) => ({
          ...times,
          message: { MessageId, ReceiptHandle },
        }));
        return hold(held, receipts) && letters.size < wanted.enough;
      });
      const sorted = [...letters.values()].toSorted(({ buried: a }, { buried: b }) => a.diedAt - b.diedAt || byAge(a, b));
      return await use(sorted, remove);
    } finally {
      const left = [...held.values()];
      for (let start = 0; start < left.length; start += MOVED)
        await dead.hide(left.slice(start, start + MOVED).map(({ message }) => [message, 0]));
      dead.unseen = left.length;
    }
  });
}

export async function stats({ queue, dead }: Station): Promise<Stats> {
  // A policy written for one existing queue may not reach its dead letters.
  const unknownIfDenied = (error: unknown): undefined => {
    if (!isDenied(error)) throw error;
  };
  const [live, buried] = await Promise.all([queue.counts(), dead.counts().catch(unknownIfDenied)]);
  return { waiting: live.waiting, processing: live.hidden, delayed: live.delayed, dead: buried && buried.waiting + buried.hidden };
}

export function deadLetters(station: Station, { offset, limit }: Page): Promise<DeadLetterRecord[]> {
  return withLetters(station, { enough: Math.max(offset + limit, SORTED) }, (letters) =>
    letters.slice(offset, offset + limit).map(({ buried }) => buried),
  );
}

/** Removes dead letters, after sending each back to its queue if `redrive` is set. */
export function moveLetters(station: Station, { limit, ids }: Selection, redrive: boolean): Promise<number> {
  const { queue } = station;
  return withLetters(station, { enough: ids ? new Set(ids).size : SORTED, ids }, async (letters, remove) => {
    const chosen = letters.slice(0, ids ? limit : Math.min(limit, MOVED));
    const sent = redrive ? await queue.send(chosen.map(({ parcel }) => revived(parcel, queue.fifo))) : [];
    const moved = chosen.filter((_, index) => !sent[index]?.error);
    await remove(moved);
    // Otherwise the count of those that moved would be lost. Lib's next call meets the failure again.
    if (moved.length === 0 || ids) throwFirst(sent);
    return moved.length;
  });
}

/** Receives the messages and sends copies back, which spends no attempt. */
export function peek(station: Station, { offset, limit }: Page): Promise<Stored[]> {
  if (station.queue.fifo)
    throw new NoticesError('UNSUPPORTED', 'An SQS FIFO queue shows only the first message of each key, so it cannot be peeked.');
  return inTurn(station.queue, async () => {
    const held = new Map<string, Lease>();
    try {
      await scan(station.queue, station.poller, (leases) => hold(held, leases) && held.size < Math.max(offset + limit, SORTED));
    } catch (error) {
      await station.giveBack([...held.values()]);
      throw error;
    }
    const waiting = (await station.admit([...held.values()])).toSorted(byAge);
    for (let start = 0; start < waiting.length; start += MOVED) await station.release(waiting.slice(start, start + MOVED));
    return waiting.slice(offset, offset + limit);
  });
}

/** Receives and deletes. `PurgeQueue` is quicker, but for a minute it may also delete what is sent after it. */
function drain({ queue, poller }: Station): Promise<void> {
  return inTurn(queue, async () => {
    const startedAt = queue.link.clock.now();
    let expected = Math.max((await queue.counts()).waiting, queue.unseen);
    await scan(queue, poller, async (leases) => {
      throwFirst(await queue.remove(leases.map(({ message }) => message)));
      expected -= leases.length;
      // A busy sender must not keep this going for ever.
      return expected >= 0 || leases.some(({ message }) => Number(message.Attributes?.SentTimestamp) <= startedAt);
    });
  });
}

export async function flush(station: Station, warn: (error: NoticesError) => void): Promise<void> {
  // Another account's queue cannot be tagged, but can be emptied.
  const warnIfDenied = (cause: unknown): void => {
    if (!isDenied(cause)) throw cause;
    warn(new NoticesError('REFUSED', `A dedupeId sent before the flush still counts for up to 5 minutes. ${reasonOf(cause)}`, { cause }));
  };
  try {
    await drain(station);
  } finally {
    // Last, or a message sent meanwhile could be deleted and its dedupeId remembered.
    if (station.queue.fifo) await orMissing(station.notes.markFlush(), undefined).catch(warnIfDenied);
  }
}
