import { extraOf } from '../message/extra.js';
import type { Envelope } from '../pipe/index.js';
import type { Known } from '../store/draft.js';
import type { Families } from './families.js';
import { leaveQueue } from './one-at-a-time.js';
import { cancelled, firstRecord, hasEnded, inState, revived, LATE_COPY_MS, type MessageRecord } from './record.js';
import type { FoundRecord, RecordChange } from './records.js';

/** Whether it has ended, and a worker has yet to throw its message away, or to release its children. A flush takes that work over. */
const awaitsWorker = ({ state, inBroker, resultDueFrom }: MessageRecord): boolean =>
  inBroker === true && state !== 'dead' && !resultDueFrom;

const revive: RecordChange = (record) => (record?.redriving ? revived(record) : undefined);

const NOT_UNDONE = { name: 'NoticesError', code: 'CANCELLED', message: 'It was flushed, and a flush runs no undo. Check its steps.' };

/** Without the error, it would look like a flow whose steps were undone. */
const flushed = (record: MessageRecord, now: number): MessageRecord => ({
  ...cancelled(record, now),
  ...(record.undoable && { error: NOT_UNDONE }),
});

type Pages = AsyncIterable<FoundRecord[]> | FoundRecord[][];

async function forEach(pages: Pages, visit: (...found: FoundRecord) => Promise<unknown>): Promise<void> {
  for await (const page of pages) await Promise.all(page.map((found) => visit(...found)));
}

/** What becomes of records when their messages leave the broker with no worker: by a flush, a deletion, a redrive or a purge. */
export class Emptying {
  readonly #families: Families;

  constructor(families: Families) {
    this.#families = families;
  }

  /** Before a flush, so that no record waits for a deleted message if this process dies. */
  beforeFlush(queue: string, pages: Pages): Promise<void> {
    // An open transaction may have acknowledged one that is running, and only the flush itself finds that out.
    const mayBeAcknowledged = this.#families.records.runtime.broker.connection?.transactions !== undefined;
    return forEach(pages, async (id, known) =>
      mayBeAcknowledged && known.value!.state === 'running' ? undefined : this.#cancel(queue, id, known),
    );
  }

  /** After a flush that began at `startedAt` by the store's clock. A deleted queue's records go too. */
  afterFlush(queue: string, pages: Pages, deleted: boolean, startedAt: number): Promise<void> {
    const { runtime, store } = this.#families.records;
    let letters: Promise<Set<string>> | undefined;
    return forEach(pages, async (id, found) => {
      // The record is `dead`, but its message may have been on the queue. If there is no such dead letter, it was.
      const { redriving, unconfirmed } = found.value!;
      const wasQueued = (redriving ?? unconfirmed) && !(await (letters ??= this.#deadLetterIds(queue))).has(id);
      if (wasQueued && redriving) await this.#families.records.change(queue, id, revive, found);
      else if (wasQueued) await this.#letExpire(queue, id, found, true);
      const known = wasQueued ? await this.#families.records.get(queue, id) : found;
      if (!known.value) return;
      const before = known.value;
      // Another process may have sent one during the flush, on either side of it. Its record stays to turn it away.
      const wasThere = hasEnded(before) ? before.finishedAt! <= startedAt : runtime.broker.local !== undefined;
      const isGone = wasThere && runtime.broker.traits!.flushesDelayed;
      const record = await this.#cancel(queue, id, known);
      if (!record || !(deleted || awaitsWorker(record))) return;
      const staysUntil = isGone || !(record.state === 'cancelled' || awaitsWorker(record)) ? 0 : store.clock.now() + LATE_COPY_MS;
      await this.#retire(queue, id, record, { ...(deleted && { keepMs: 0 }), staysUntil: Math.max(staysUntil, record.staysUntil ?? 0) });
    });
  }

  /**
   * For messages that a key's flush is about to delete, or that are held and are deleted if they come back. Once they are gone
   * nothing leads to their records, so those are left to expire first. They stay long enough to turn away a message that remains.
   * One that runs is cancelled as by `cancel`, and left to its worker. Resolves with the ids of the others.
   */
  async beforeKeyFlush(queue: string, messages: readonly Envelope[], areHeld: boolean): Promise<string[]> {
    const { records } = this.#families;
    const ids = new Set(messages.map(({ id }) => id));
    // One that has no record gets one, so that it cannot save a first step that nobody would remove.
    const add = (message: Envelope): Promise<unknown> =>
      records.change(queue, message.id, (found, now) =>
        found ? undefined : inState(firstRecord(message, {}), 'cancelled', { finishedAt: now, staysUntil: now + LATE_COPY_MS }),
      );
    if (areHeld) await Promise.all(messages.filter((message) => extraOf(message)?.keepMs === undefined).map(add));
    if (ids.size === 0 || !(await records.hasAny(queue))) return [...ids];
    await forEach([await records.of(queue, messages)], async (id, known) => {
      const { dueAt = 0, wait, staysUntil = 0, redriving } = known.value!;
      if (redriving) await records.change(queue, id, revive, known);
      const cancel: RecordChange = (found, now) => {
        if (!found || hasEnded(found)) return undefined;
        return found.state === 'running' && areHeld ? { ...found, cancelling: true } : flushed(found, now);
      };
      const { record, changed } = await records.change(queue, id, cancel, redriving ? undefined : known);
      if (record && !hasEnded(record)) return ids.delete(id);
      if (changed) await this.#families.tellParent(record!);
      const comesAt = Math.max(records.store.clock.now(), wait?.until ?? dueAt);
      if (record && awaitsWorker(record))
        await this.#retire(queue, id, record, { staysUntil: Math.max(staysUntil, comesAt + LATE_COPY_MS) });
    });
    return [...ids];
  }

  /** Runs a redrive of these dead letters, and makes their records wait again, unless a worker has written them first. */
  async aroundRedrive(queue: string, ids: readonly string[], redrive: () => Promise<number>): Promise<number> {
    const { records } = this.#families;
    // First, so that a worker or a flush knows of it even if this process dies.
    const mark: RecordChange = (record) => (record?.state === 'dead' ? { ...record, redriving: true } : undefined);
    await Promise.all(ids.map((id) => records.change(queue, id, mark)));
    const count = await redrive();
    // Somebody else has taken some of them, and may have purged them. The workers that get the others put their records right.
    if (count < ids.length) return count;
    await Promise.all(ids.map((id) => records.change(queue, id, revive)));
    return count;
  }

  /** Runs a purge of these dead letters, and lets their records and steps expire. */
  async aroundPurge(queue: string, ids: readonly string[], purge: () => Promise<number>): Promise<number> {
    const { records } = this.#families;
    // First, so that they go even if this process dies. One that somebody else redrives meanwhile has a day to go on.
    const found = await Promise.all(ids.map(async (id) => this.#letExpire(queue, id, await records.get(queue, id))));
    const count = await purge();
    if (count < ids.length) return count;
    const retire = async (id: string, record: MessageRecord | undefined): Promise<void> => {
      if (record?.state === 'dead') return this.#retire(queue, id, record, records.store.holdsQueues ? { staysUntil: undefined } : {});
      if (!record?.hidden || hasEnded(record) || records.store.holdsQueues) return;
      // A message that is not tracked can die without a word to a separate store, as when that is away.
      const ended = await this.#cancel(queue, id, await records.get(queue, id));
      if (ended) await this.#retire(queue, id, ended, { staysUntil: records.store.clock.now() + LATE_COPY_MS });
    };
    await Promise.all(ids.map((id, index) => retire(id, found[index])));
    return count;
  }

  /** For a `dead` record whose message is leaving the broker. With `unconfirmed`, its worker can still say that the broker has it. */
  async #letExpire(queue: string, id: string, known: Known<MessageRecord>, unconfirmed?: true): Promise<MessageRecord | undefined> {
    const { records } = this.#families;
    if (known.value?.state !== 'dead' || !(known.value.inBroker ?? known.value.unconfirmed)) return known.value;
    const staysUntil = records.store.clock.now() + LATE_COPY_MS;
    await this.#families.releaseChildren(queue, known.value, undefined, staysUntil);
    const change: RecordChange = (record, now) =>
      record?.state === 'dead' && (record.unconfirmed || !unconfirmed)
        ? { ...record, finishedAt: record.finishedAt ?? now, inBroker: undefined, redriving: undefined, unconfirmed, staysUntil }
        : undefined;
    return (await records.change(queue, id, change, known)).record;
  }

  async #deadLetterIds(queue: string): Promise<Set<string>> {
    const { broker } = this.#families.records.runtime;
    const ids = new Set<string>();
    for (let offset = 0; ;) {
      const page = await broker.request(() => broker.facet('deadLetters', 'dead letters').list(queue, { offset, limit: 1000 }));
      if (page.length === 0) return ids;
      for (const { id } of page) ids.add(id);
      offset += page.length;
    }
  }

  /** Resolves with the record as it then is. */
  async #cancel(queue: string, id: string, known: Known<MessageRecord>): Promise<MessageRecord | undefined> {
    const families = this.#families;
    const { flushesDelayed } = families.records.runtime.broker.traits!;
    // One that is `running` is cancelled too, even where a flush leaves what is held: its worker may have died, and its message be waiting.
    const cancel: RecordChange = (record, now) => {
      if (!record || hasEnded(record)) return undefined;
      const dueAt = record.wait?.until ?? record.dueAt;
      return { ...flushed(record, now), ...(!flushesDelayed && dueAt && { staysUntil: dueAt + LATE_COPY_MS }) };
    };
    if (!known.value || hasEnded(known.value)) return known.value;
    const { record, changed } = await families.records.change(queue, id, cancel, known);
    if (changed) await families.tellParent(record!);
    return record;
  }

  /** For a record that has ended, and whose message no worker will get. */
  async #retire(queue: string, id: string, record: MessageRecord, more: Partial<MessageRecord>): Promise<void> {
    await this.#families.releaseChildren(queue, { ...record, ...more });
    const { records } = this.#families;
    await records.change(queue, id, (found, now, draft) => {
      const isSame = found && found.uid === record.uid && found.state === record.state;
      if (isSame) leaveQueue(records, draft, id, found);
      return isSame ? { ...found, finishedAt: found.finishedAt ?? now, inBroker: undefined, hasChildren: undefined, ...more } : undefined;
    });
  }
}
