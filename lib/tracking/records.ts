import type { ParentLink } from '../message/extra.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Known, Store } from '../store/store.js';
import { wake } from './delays.js';
import { committedKey, hasEnded, hasLapsed, inState, recordAt, recordKey, toSave, type MessageRecord } from './record.js';

// A cancelled message that a flush may have left in the broker is delivered long before this.
const FLUSHED_STAYS_MS = 86_400_000;

/** What `gather` must hear of. */
export interface Relatives {
  childEnded(record: MessageRecord): Promise<void>;
  cancelChildren(queue: string, id: string): Promise<void>;
  /** Deletes what a message saved. */
  clear(queue: string, id: string, keepMs?: number): Promise<void>;
  /** Whether the parent has yet to end. */
  isWaitedFor(parent: ParentLink): Promise<boolean>;
}

type RecordChange = (record: MessageRecord | undefined, now: number) => MessageRecord | undefined;

/** The changes to records that callers, not workers, make. */
export class Records {
  readonly store: Store;
  readonly runtime: Runtime;
  relatives!: Relatives;

  constructor(runtime: Runtime, store: Store) {
    this.runtime = runtime;
    this.store = store;
  }

  /** The record as it is stored. */
  async read(queue: string, id: string): Promise<MessageRecord | undefined> {
    return (await this.store.get<MessageRecord>(queue, recordKey(id))).value;
  }

  /** The record as it stands now. Reading it finishes what a process that died left half done. */
  async current(queue: string, id: string): Promise<MessageRecord | undefined> {
    let { value: record } = await this.store.get<MessageRecord>(queue, recordKey(id));
    if (record && hasLapsed(record, this.store.clock.now()) && (await this.store.get(queue, committedKey(id))).value)
      record = await this.#finishCommitted(queue, id);
    const now = this.store.clock.now();
    // It was rescheduled and is due, but the broker may not have been told.
    if (record?.state === 'delayed' && record.dueAt! <= now) await this.wake(queue, id, record);
    return record && recordAt(record, now);
  }

  /** As `Store.update`, with the time to live worked out. */
  update(queue: string, id: string, change: RecordChange, guess?: Known<MessageRecord>): Promise<Known<MessageRecord>> {
    const { store } = this;
    return store.update(
      queue,
      recordKey(id),
      (record) => {
        const now = store.clock.now();
        const next = change(record, now);
        return next && toSave(next, now);
      },
      guess,
    );
  }

  async cancel(queue: string, id: string): Promise<boolean> {
    const { before, after } = await this.#change(queue, id, (record, now) => {
      if (hasEnded(record)) return undefined;
      return record.state === 'running'
        ? { ...record, cancelling: true }
        : inState(record, 'cancelled', { finishedAt: now, inBroker: true });
    });
    if (!after) return false;
    // A worker then throws the message away, which frees its key and its place in the counts.
    await Promise.all([this.wake(queue, id, before), this.relatives.cancelChildren(queue, id), this.ended(after)]);
    return true;
  }

  async reschedule(queue: string, id: string, delayMs: number): Promise<boolean> {
    const { after } = await this.#change(queue, id, (record, now) => {
      if (record.asleep || (record.state !== 'waiting' && record.state !== 'delayed')) return undefined;
      return inState(record, 'delayed', {
        dueAt: (delayMs === 0 ? now : this.store.clock.latest()) + delayMs,
        deliveryAt: record.deliveryAt,
      });
    });
    // A message that comes too early is delayed again by the worker that gets it.
    if (after && after.dueAt! < (after.deliveryAt ?? 0)) await this.wake(queue, id, after);
    return after !== undefined;
  }

  /** Tells a record's parent if it has ended. */
  ended(record: MessageRecord): Promise<void> | undefined {
    return record.parent && hasEnded(record) ? this.relatives.childEnded(record) : undefined;
  }

  /** Has the broker deliver the message now, if it is delayed there. */
  wake(queue: string, id: string, record: Pick<MessageRecord, 'deliveryAt'> | undefined): Promise<void> | undefined {
    const deliveryAt = record?.deliveryAt ?? 0;
    return deliveryAt > this.store.clock.now() ? wake(this.runtime.broker, queue, id, deliveryAt) : undefined;
  }

  /** Clears up after workers that died between a commit and its record. */
  async sweep(queue: string): Promise<void> {
    const sweepOne = async (id: string): Promise<void> => {
      const record = await this.read(queue, id);
      if (record?.state !== 'running' || hasLapsed(record, this.store.clock.now())) await this.#finishCommitted(queue, id);
    };
    for await (const ids of this.store.list(queue, 'committed')) await Promise.all(ids.map(sweepOne));
  }

  /** Runs a redrive of these dead letters, and makes their records wait again, unless a worker has written them first. */
  async aroundRedrive(queue: string, ids: readonly string[], redrive: () => Promise<number>): Promise<number> {
    const entries = await Promise.all(ids.map((id) => this.store.get<MessageRecord>(queue, recordKey(id))));
    const count = await redrive();
    const revive = (entry: Known<MessageRecord>, index: number): Promise<unknown> | undefined => {
      if (entry.value?.state !== 'dead') return undefined;
      const waiting = inState(entry.value, 'waiting', { attempt: 0, error: undefined });
      return this.update(queue, ids[index]!, (record) => (record === entry.value ? waiting : undefined), entry);
    };
    await Promise.all(entries.flatMap((entry, index) => revive(entry, index) ?? []));
    return count;
  }

  /** Before a flush, so that no record waits for a deleted message if this process dies. `later` are spared. */
  emptying(queue: string, later: ReadonlySet<string>): Promise<void> {
    return this.#cancelAll(queue, later, (record, now) =>
      hasEnded(record) || record.state === 'running' ? undefined : inState(record, 'cancelled', { finishedAt: now, inBroker: true }),
    );
  }

  /** After a flush that began at `startedAt` by the broker's clock. A deleted queue's records go too. `later` are spared. */
  emptied(queue: string, deleted: boolean, startedAt: number, later: ReadonlySet<string>): Promise<void> {
    const thorough = this.runtime.broker.traits!.flushesDelayed === true;
    return this.#cancelAll(queue, later, (record, now) => {
      // One that another process sent during the flush may be on either side of it.
      const isGone = thorough && record.createdAt <= startedAt;
      const rest = { keepMs: deleted ? 0 : record.keepMs, staysUntil: isGone ? undefined : now + FLUSHED_STAYS_MS, inBroker: undefined };
      if (record.inBroker) return { ...record, ...rest };
      if (hasEnded(record)) return deleted ? { ...record, keepMs: 0 } : undefined;
      const goesOn = record.state === 'running' && !thorough && !deleted;
      return goesOn ? undefined : inState(record, 'cancelled', { ...rest, finishedAt: now });
    });
  }

  /** For a message whose worker died after its transaction had acknowledged it. What the handler would have returned is lost. */
  async #finishCommitted(queue: string, id: string): Promise<MessageRecord | undefined> {
    const { value } = await this.update(queue, id, (record, now) =>
      record && record.state !== 'done' ? inState(record, 'done', { finishedAt: now, error: undefined, transactional: true }) : undefined,
    );
    await Promise.all([value && this.ended(value), this.relatives.clear(queue, id, value?.keepMs)]);
    await this.store.put(queue, committedKey(id), { value: undefined });
    return value;
  }

  async #cancelAll(
    queue: string,
    spared: ReadonlySet<string>,
    change: (record: MessageRecord, now: number) => MessageRecord | undefined,
  ): Promise<void> {
    const cancelOne = async (id: string): Promise<void> => {
      const { before, after } = await this.#change(queue, id, (record, now) => (spared.has(id) ? undefined : change(record, now)));
      if (after && !hasEnded(before!)) await Promise.all([this.ended(after), this.relatives.cancelChildren(queue, id)]);
    };
    for await (const ids of this.store.list(queue, 'record')) await Promise.all(ids.map(cancelOne));
  }

  /** Changes an existing record, which `change` sees as it stands now. There is no `after` if it was left alone. */
  async #change(
    queue: string,
    id: string,
    change: (record: MessageRecord, now: number) => MessageRecord | undefined,
  ): Promise<{ before: MessageRecord | undefined; after: MessageRecord | undefined }> {
    let before: MessageRecord | undefined;
    let after: MessageRecord | undefined;
    await this.update(queue, id, (record, now) => {
      before = record && recordAt(record, now);
      return (after = before && change(before, now));
    });
    return { before, after };
  }
}
