import QuickLRU from 'quick-lru';
import type { ParentLink } from '../message/extra.js';
import type { QueueStates } from '../store/queue-state.js';
import type { Known, Store } from '../store/store.js';
import { wake } from '../tracking/delays.js';
import { hasEnded, type MessageRecord } from '../tracking/record.js';
import type { Records, Relatives } from '../tracking/records.js';
import { childId, childrenKey, gatherId, gatherKey, readSteps, stepKey, waitKey } from './entries.js';
import type { ChildQueues, Gathering, SavedStep, Wait } from './entries.js';

const GONE_AFTER_MS = 86_400_000;
const LARGEST_PAGE = 1000;

export interface ChildAddress {
  queue: string;
  id: string;
}

/** The records that a parent has read, by gather. With them it can release its children without reading again. */
export type SeenChildren = Map<string, readonly Known<MessageRecord>[]>;

const addressOf = ({ queues, places }: ChildQueues, gather: string, index: number): ChildAddress => ({
  queue: queues[places[index]!]!,
  id: childId(gather, index),
});

const isOver = (gathering: Gathering | undefined): boolean => !gathering || gathering.cursor < 0 || gathering.failed !== undefined;

/** What happens between a parent and its children, and to what a message saved, outside the parent's handler. */
export class Flows implements Relatives {
  readonly records: Records;
  readonly store: Store;
  readonly states: QueueStates;
  /** A gather's children never change, and reading them for each child that ends would take quadratic time. */
  readonly #children = new QuickLRU<string, ChildQueues>({ maxSize: 20 });

  constructor(records: Records, states: QueueStates) {
    this.records = records;
    this.store = records.store;
    this.states = states;
  }

  async childrenOf(queue: string, gather: string): Promise<ChildAddress[]> {
    const { value } = await this.store.get<ChildQueues>(queue, childrenKey(gather));
    return value?.places.map((_, index) => addressOf(value, gather, index)) ?? [];
  }

  async isWaitedFor({ queue, gather }: ParentLink): Promise<boolean> {
    return (await this.store.get(queue, gatherKey(gather))).value !== undefined;
  }

  async childEnded({ parent, state }: MessageRecord): Promise<void> {
    const { queue, id, gather, index } = parent!;
    const fail = (before: Gathering | undefined): { value: Gathering } | undefined =>
      before && before.failed === undefined && state !== 'done' ? { value: { ...before, failed: index } } : undefined;
    const { value: gathering } = await this.store.update(queue, gatherKey(gather), fail);
    if (!gathering || (gathering.cursor !== index && !isOver(gathering))) return;
    if (isOver(await this.advance(queue, gather))) await this.wakeParent(queue, id);
  }

  /**
   * Moves the cursor past the children that are done. A child writes its record and then reads the cursor, and this
   * writes the cursor and then reads that child's record, so one of the two always sees the other.
   */
  async advance(queue: string, gather: string): Promise<Gathering | undefined> {
    let { value: gathering } = await this.store.get<Gathering>(queue, gatherKey(gather));
    if (isOver(gathering)) return gathering;
    const children = this.#children.get(gather) ?? (await this.store.get<ChildQueues>(queue, childrenKey(gather))).value;
    if (!children) return gathering;
    this.#children.set(gather, children);
    for (let size = 4; gathering && !isOver(gathering);) {
      const from = gathering.cursor;
      const page = Array.from({ length: Math.min(size, from + 1) }, (_, offset) => addressOf(children, gather, from - offset));
      const records = await Promise.all(page.map((child) => this.records.read(child.queue, child.id)));
      const found = records.findIndex((record) => record?.state !== 'done');
      const cursor = from - (found < 0 ? page.length : found);
      const failed = records[found] && hasEnded(records[found]) ? cursor : undefined;
      if (cursor === from && failed === undefined) break;
      ({ value: gathering } = await this.store.update<Gathering>(queue, gatherKey(gather), (before) => {
        return before && { value: { ...before, cursor: Math.min(before.cursor, cursor), failed: before.failed ?? failed } };
      }));
      size = found < 0 ? Math.min(size * 16, LARGEST_PAGE) : 1;
    }
    return gathering;
  }

  /** Whether the handler has anything new to find. */
  async isReady(queue: string, { until = Infinity, gathers = [] }: Wait): Promise<boolean> {
    if (until <= this.store.clock.now() || (until === Infinity && gathers.length === 0)) return true;
    return (await Promise.all(gathers.map((gather) => this.advance(queue, gather)))).some(isOver);
  }

  async wakeParent(queue: string, id: string): Promise<void> {
    const deliveryAt = (await this.store.get<Wait>(queue, waitKey(id))).value?.deliveryAt;
    if (deliveryAt !== undefined) await wake(this.records.runtime.broker, queue, id, deliveryAt);
  }

  async cancelChildren(queue: string, id: string): Promise<void> {
    for (const gather of gathersIn(queue, id, await readSteps(this.store, queue, id)))
      await Promise.all((await this.childrenOf(queue, gather)).map((child) => this.records.cancel(child.queue, child.id)));
  }

  /** Deletes what a message saved. Its children's records stay for `keepMs`, as a tracked parent's own does. */
  async clear(queue: string, id: string, keepMs = 0, saved?: readonly SavedStep[], seen?: SeenChildren): Promise<void> {
    const { store, records } = this;
    const steps = saved ?? (await readSteps(store, queue, id));
    const remove = (key: string): Promise<void> => store.put(queue, key, { value: undefined });
    const release = (record: MessageRecord | undefined): MessageRecord | undefined => record && { ...record, parent: undefined, keepMs };
    if (steps.length === 0) return;
    for (const gather of gathersIn(queue, id, steps)) {
      await remove(gatherKey(gather));
      const [children, known] = [await this.childrenOf(queue, gather), seen?.get(gather)];
      await Promise.all(children.map((child, index) => records.update(child.queue, child.id, release, known?.[index])));
      await remove(childrenKey(gather));
      this.#children.delete(gather);
    }
    // Last first, so that whoever finishes this after a crash finds all that is left.
    await Promise.all([...steps.map((_, index) => remove(stepKey(id, steps.length - 1 - index))), remove(waitKey(id))]);
  }

  /** For a message that may be gone. If it comes back, its next delivery takes the mark away. */
  async markLeft(queue: string, id: string): Promise<void> {
    await this.store.update<Wait>(queue, waitKey(id), (wait) => ({ value: { ...wait, leftAt: this.store.clock.now() } }));
  }

  /** A dead letter waits for nothing, and keeps its steps until it is purged. */
  forgetWait(queue: string, id: string): Promise<void> {
    return this.store.put(queue, waitKey(id), { value: undefined });
  }

  /** Clears up after processes that died between acknowledging a message and deleting its steps. */
  async sweep(queue: string): Promise<void> {
    const sweepOne = async (id: string): Promise<void> => {
      const { leftAt = Infinity, deliveryAt = 0 } = (await this.store.get<Wait>(queue, waitKey(id))).value ?? {};
      if (Math.max(leftAt, deliveryAt) + GONE_AFTER_MS > this.store.clock.now()) return;
      await this.clear(queue, id);
      await this.store.put(queue, waitKey(id), { value: undefined });
    };
    await this.records.sweep(queue);
    for await (const ids of this.store.list(queue, 'wait')) await Promise.all(ids.map(sweepOne));
  }

  /** The ids of the queue's messages that have saved anything. */
  async idsWithSteps(queue: string): Promise<string[]> {
    const ids = new Set<string>();
    for await (const keys of this.store.list(queue, 'step')) for (const key of keys) ids.add(key.slice(0, key.lastIndexOf(':')));
    return [...ids];
  }
}

export const gathersIn = (queue: string, id: string, steps: readonly SavedStep[]): string[] =>
  steps.flatMap(({ name, children }) => (children === undefined ? [] : gatherId(queue, id, name)));
