import type { Known } from '../store/draft.js';
import type { Families } from './families.js';
import { cancelled, hasEnded, inState, LATE_COPY_MS, type MessageRecord } from './record.js';
import type { RecordChange } from './records.js';

/** What becomes of records when their messages leave the broker with no worker: by a flush, a deletion, a redrive or a purge. */
export class Emptying {
  readonly #families: Families;

  constructor(families: Families) {
    this.#families = families;
  }

  /** Before a flush, so that no record waits for a deleted message if this process dies. `later` are spared. */
  beforeFlush(queue: string, deleted: boolean, later: ReadonlySet<string>): Promise<void> {
    return this.#forEach(queue, later, (id, known) => this.#cancel(queue, id, known, deleted));
  }

  /** After a flush that began at `startedAt` by the store's clock. A deleted queue's records go too. */
  afterFlush(queue: string, deleted: boolean, startedAt: number, later: ReadonlySet<string>): Promise<void> {
    const { runtime, store } = this.#families.records;
    return this.#forEach(queue, later, async (id, known) => {
      const before = known.value!;
      // Another process may have sent one during the flush, on either side of it. Its record stays to turn it away.
      const wasThere = hasEnded(before) ? before.finishedAt! <= startedAt : runtime.broker.local !== undefined;
      const isGone = wasThere && runtime.broker.traits!.flushesDelayed;
      const record = await this.#cancel(queue, id, known, deleted);
      if (!record || !(deleted || (record.state === 'cancelled' && record.inBroker))) return;
      const staysUntil = isGone || record.state !== 'cancelled' ? 0 : store.clock.now() + LATE_COPY_MS;
      await this.#retire(queue, id, record, { ...(deleted && { keepMs: 0 }), staysUntil: Math.max(staysUntil, record.staysUntil ?? 0) });
    });
  }

  /** Runs a redrive of these dead letters, and makes their records wait again, unless a worker has written them first. */
  async aroundRedrive(queue: string, ids: readonly string[], redrive: () => Promise<number>): Promise<number> {
    const { records } = this.#families;
    const entries = await Promise.all(ids.map((id) => records.get(queue, id)));
    const count = await redrive();
    // Somebody else has taken some of them, and may have purged them. The workers that get the others put their records right.
    if (count < ids.length) return count;
    const revive = (entry: Known<MessageRecord>, index: number): Promise<unknown> | undefined => {
      if (entry.value?.state !== 'dead') return undefined;
      const waiting = inState(entry.value, 'waiting', { attempt: 0, error: undefined });
      return records.change(queue, ids[index]!, (record) => (record === entry.value ? waiting : undefined), entry);
    };
    await Promise.all(entries.flatMap((entry, index) => revive(entry, index) ?? []));
    return count;
  }

  /** Runs a purge of these dead letters, and lets their records and steps expire. */
  async aroundPurge(queue: string, ids: readonly string[], purge: () => Promise<number>): Promise<number> {
    const { records } = this.#families;
    // First, so that they go even if this process dies. One that somebody else redrives meanwhile is written again long before that.
    const doom: RecordChange = (record, now) =>
      record?.state === 'dead' && record.inBroker
        ? { ...record, finishedAt: record.finishedAt ?? now, inBroker: undefined, staysUntil: now + LATE_COPY_MS }
        : undefined;
    const found = await Promise.all(ids.map((id) => records.change(queue, id, doom)));
    const count = await purge();
    if (count < ids.length) return count;
    const more = records.store.holdsQueues ? { staysUntil: undefined } : {};
    await Promise.all(
      found.flatMap(({ record }, index) => (record?.state === 'dead' ? this.#retire(queue, ids[index]!, record, more) : [])),
    );
    return count;
  }

  /** Resolves with the record as it then is. */
  async #cancel(queue: string, id: string, known: Known<MessageRecord>, deleted: boolean): Promise<MessageRecord | undefined> {
    const families = this.#families;
    // A broker that cannot flush what is held leaves a running message to its worker.
    const takesRunning = deleted || families.records.runtime.broker.traits!.flushesDelayed;
    const cancel: RecordChange = (record, now) => {
      if (!record || hasEnded(record) || (record.state === 'running' && !takesRunning)) return undefined;
      const dueAt = record.wait?.until ?? record.dueAt;
      return { ...cancelled(record, now), ...(!takesRunning && dueAt && { staysUntil: dueAt + LATE_COPY_MS }) };
    };
    if (hasEnded(known.value!)) return known.value;
    const { record, changed } = await families.records.change(queue, id, cancel, known);
    if (changed) await families.tellParent(record!);
    return record;
  }

  /** For a record that has ended, and whose message no worker will get. */
  async #retire(queue: string, id: string, record: MessageRecord, more: Partial<MessageRecord>): Promise<void> {
    await this.#families.releaseChildren(queue, { ...record, ...more });
    await this.#families.records.change(queue, id, (found, now) => {
      const isSame = found && found.uid === record.uid && found.state === record.state;
      return isSame ? { ...found, finishedAt: found.finishedAt ?? now, inBroker: undefined, hasChildren: undefined, ...more } : undefined;
    });
  }

  async #forEach(
    queue: string,
    spared: ReadonlySet<string>,
    visit: (id: string, known: Known<MessageRecord>) => Promise<unknown>,
  ): Promise<void> {
    for await (const page of this.#families.records.all(queue))
      await Promise.all(page.flatMap(([id, known]) => (spared.has(id) ? [] : visit(id, known))));
  }
}
