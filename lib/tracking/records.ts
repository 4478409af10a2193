import type { Runtime } from '../runtime/runtime.js';
import type { Known, Store } from '../store/store.js';
import { wake } from './delays.js';
import { hasEnded, inState, recordKey, stateOf, toSave, type MessageRecord } from './record.js';

// A cancelled message that a flush may have left in the broker is delivered long before this.
const FLUSHED_STAYS_MS = 86_400_000;

/** What `gather` must hear of. */
export interface Relatives {
  childEnded(record: MessageRecord): Promise<void>;
  cancelChildren(queue: string, id: string): Promise<void>;
}

/** The changes to records that callers, not workers, make. */
export class Records {
  readonly store: Store;
  readonly runtime: Runtime;
  relatives!: Relatives;

  constructor(runtime: Runtime, store: Store) {
    this.runtime = runtime;
    this.store = store;
  }

  async read(queue: string, id: string): Promise<MessageRecord | undefined> {
    return (await this.store.get<MessageRecord>(queue, recordKey(id))).value;
  }

  /** As `Store.update`, with the time to live worked out. */
  update(
    queue: string,
    id: string,
    change: (record: MessageRecord | undefined, now: number) => MessageRecord | undefined,
    guess?: Known<MessageRecord>,
  ): Promise<Known<MessageRecord>> {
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
    let before = undefined as MessageRecord | undefined;
    const { value: after } = await this.update(queue, id, (record, now) => {
      before = record && !hasEnded(record) ? record : undefined;
      if (!before) return undefined;
      if (stateOf(before, now) === 'running') return { ...before, cancelling: true };
      return inState(before, 'cancelled', { finishedAt: now, inBroker: true });
    });
    if (!before) return false;
    // A worker then throws the message away, which frees its key and its place in the counts.
    await Promise.all([this.#wake(queue, id, before), this.relatives.cancelChildren(queue, id), this.ended(after!)]);
    return true;
  }

  async reschedule(queue: string, id: string, delayMs: number): Promise<boolean> {
    let before = undefined as MessageRecord | undefined;
    const { value: after } = await this.update(queue, id, (record, now) => {
      before = record && !record.asleep && /^(waiting|delayed)$/.test(stateOf(record, now)) ? record : undefined;
      return before && inState(before, 'delayed', { dueAt: now + delayMs, deliveryAt: before.deliveryAt });
    });
    // A message that comes too early is delayed again by the worker that gets it.
    if (before && after!.dueAt! < (before.deliveryAt ?? 0)) await this.#wake(queue, id, before);
    return before !== undefined;
  }

  /** Tells a record's parent if it has ended. */
  ended(record: MessageRecord): Promise<void> | undefined {
    return record.parent && hasEnded(record) ? this.relatives.childEnded(record) : undefined;
  }

  /** For dead letters that have been redriven, unless they have died again since `startedAt`. */
  async redriven(queue: string, ids: readonly string[], startedAt: number): Promise<void> {
    const revive = (record: MessageRecord | undefined): MessageRecord | undefined =>
      record?.state === 'dead' && record.finishedAt! <= startedAt
        ? inState(record, 'waiting', { attempt: 0, error: undefined })
        : undefined;
    await Promise.all(ids.map((id) => this.update(queue, id, revive)));
  }

  /** Cancels the messages that a flush deleted, which are those that `went` picks. A deleted queue's records go too. */
  async emptied(queue: string, deleted: boolean, went: (id: string, record: MessageRecord) => boolean): Promise<void> {
    const thorough = this.runtime.broker.traits!.flushesDelayed === true;
    const end = async (id: string): Promise<void> => {
      let cancelled = false;
      const { value } = await this.update(queue, id, (record, now) => {
        cancelled = false;
        if (!record || !went(id, record)) return undefined;
        const rest = { keepMs: deleted ? 0 : record.keepMs, staysUntil: thorough ? undefined : now + FLUSHED_STAYS_MS };
        if (hasEnded(record))
          return record.inBroker ? { ...record, ...rest, inBroker: undefined } : deleted ? { ...record, keepMs: 0 } : undefined;
        cancelled = thorough || deleted || stateOf(record, now) !== 'running';
        return cancelled ? inState(record, 'cancelled', { ...rest, finishedAt: now }) : undefined;
      });
      if (cancelled) await Promise.all([this.ended(value!), this.relatives.cancelChildren(queue, id)]);
    };
    for await (const ids of this.store.list(queue, 'record')) await Promise.all(ids.map(end));
  }

  #wake(queue: string, id: string, { state, deliveryAt = 0, attempt }: MessageRecord): Promise<void> | undefined {
    return state === 'delayed' && deliveryAt > this.store.clock.now()
      ? wake(this.runtime.broker, queue, id, deliveryAt, attempt > 0)
      : undefined;
  }
}
