import type { Child } from '../api/features.js';
import { retry } from '../async/retry.js';
import type { ParentLink } from '../message/extra.js';
import { checkOptions, invalid, NoticesError, queueName, record, show } from '../pipe/index.js';
import { SEND_OVERHEAD_BYTES } from '../runtime/send-buffer.js';
import type { Draft } from '../store/draft.js';
import { unpack } from '../store/values.js';
import { failureOf } from './errors.js';
import { childId, childrenKey, gatherKey, type ChildQueues, type Gathering } from './journal.js';
import { hasEnded, type MessageRecord } from './record.js';
import type { Save, TrackedDelivery } from './tracked-delivery.js';

const MOST_CHILDREN = 100_000;
// Children are queued a page at a time, so that a large `gather` fills neither memory nor the send buffer.
const PAGE_CHILDREN = 1000;
const PAGE_BYTES = 4 * 1024 * 1024;

/** Queues a child unless it has a record, and tells `encoded` the size of its body as soon as that is known. */
export type SendChild = (child: Child, id: string, parent: ParentLink, encoded: (bytes: number) => void) => Promise<unknown>;

// `queue` checks the values.
const anything = (): void => {};
const CHILD_OPTIONS = { queue: anything, payload: anything, delayMs: anything, ttlMs: anything, headers: anything, key: anything };

export function checkChildren(children: readonly Child[]): void {
  if (!Array.isArray(children)) throw invalid('children', 'an array', children);
  if (children.length > MOST_CHILDREN)
    throw new NoticesError('TOO_LARGE', `gather takes at most ${MOST_CHILDREN} children. Let children gather too.`);
  for (const child of children as Child[]) {
    record(child, 'A child');
    checkOptions(child, CHILD_OPTIONS, 'A child of gather');
    queueName(child.queue, "A child's queue");
  }
}

/** What a gather needs of the delivery whose handler called it. */
export interface Parent {
  tracked: TrackedDelivery;
  save(save: Save): Promise<void>;
  sendChild: SendChild;
}

/** One call of `gather`. */
export class Gather {
  readonly #parent: Parent;
  readonly #id: string;
  readonly #name: string;
  readonly #children: readonly Child[];

  constructor(parent: Parent, id: string, name: string, children: readonly Child[]) {
    this.#parent = parent;
    this.#id = id;
    this.#name = name;
    this.#children = children;
  }

  /** Adds its entries to the commit that first saves it. Children on other queues cannot be in that commit, so they are sent after it. */
  begin(draft: Draft): void {
    const places = new Map<string, number>();
    for (const { queue } of this.#children) if (!places.has(queue)) places.set(queue, places.size);
    const queues: ChildQueues = { queues: [...places.keys()], places: this.#children.map(({ queue }) => places.get(queue)!) };
    draft.set(childrenKey(this.#id), { value: queues });
    draft.set<Gathering>(gatherKey(this.#id), { value: { cursor: this.#children.length - 1 } });
  }

  /** Queues the children if that is still to do, and gives their results, or `undefined` while it must wait. Throws if a child failed. */
  async run(isNew: boolean): Promise<unknown[] | undefined> {
    const { families, lease, fence } = this.#parent.tracked;
    const parent = { queue: lease.manager.queue, id: lease.delivery.id };
    if (isNew || !(await families.records.store.get<Gathering>(parent.queue, gatherKey(this.#id))).value?.sent) {
      // Release 0.2.0 saved the step before these entries.
      if (!isNew) await this.#parent.save((draft) => (draft.get(childrenKey(this.#id)) ? undefined : this.begin(draft)));
      await this.#sendChildren(parent);
      await this.#change({ sent: true, ...(!isNew && { interrupted: true }) });
    }
    for (;;) {
      const known = await families.advance(parent, this.#id);
      const { cursor, failed } = known.value!;
      fence.known.set(gatherKey(this.#id), known);
      if (failed === undefined) return cursor < 0 ? this.#results() : undefined;
      const child = await families.records.current(this.#children[failed]!.queue, childId(this.#id, failed));
      if (child && hasEnded(child) && child.state !== 'done') throw this.#failure(failed, child);
      // It has been redriven.
      await this.#change({ failed: undefined });
    }
  }

  #change(fields: Partial<Gathering>): Promise<void> {
    const key = gatherKey(this.#id);
    return this.#parent.save((draft) => draft.set(key, { value: { ...draft.get<Gathering>(key), ...fields } }));
  }

  async #sendChildren(parent: { queue: string; id: string }): Promise<void> {
    const { tracked, sendChild } = this.#parent;
    const { clock, limits } = tracked.lease.manager.runtime;
    const pageBytes = Math.min(PAGE_BYTES, limits.maxPendingBytes / 4);
    // Other parents and senders share the buffer.
    const when = (thrown: unknown): boolean => (thrown as NoticesError).code === 'BACKPRESSURE' && tracked.lease.state === 'held';
    for (let next = 0; next < this.#children.length;) {
      const page: Promise<unknown>[] = [];
      let bytes = 0;
      const count = (size: number): void => void (bytes += size + SEND_OVERHEAD_BYTES);
      const send = (index: number): Promise<unknown> =>
        retry(clock, () => sendChild(this.#children[index]!, childId(this.#id, index), { ...parent, gather: this.#id, index }, count), {
          when,
        });
      while (next < this.#children.length && page.length < PAGE_CHILDREN && bytes < pageBytes) page.push(send(next++));
      await Promise.all(page);
    }
  }

  async #results(): Promise<unknown[]> {
    const { tracked } = this.#parent;
    const { records } = tracked.families;
    const entries = await Promise.all(this.#children.map((child, index) => records.get(child.queue, childId(this.#id, index))));
    (tracked.seen ??= new Map()).set(this.#id, entries);
    const unreadable = entries.findIndex(({ value }) => !value || value.error || value.resultLost);
    if (unreadable >= 0) throw this.#failure(unreadable, entries[unreadable]!.value);
    return entries.map(({ value }) => unpack(records.runtime.codec, value!.result));
  }

  #failure(index: number, child: MessageRecord | undefined): NoticesError {
    const what = `Child ${index} of ${show(this.#name)}`;
    if (child?.resultLost)
      return new NoticesError('FAILED', `${what} was acknowledged in a transaction, but its worker died before giving its result.`);
    const error = child ? failureOf(child, what) : new NoticesError('NOT_FOUND', `${what} has lost its record.`);
    return error.code === 'FAILED' ? error : new NoticesError('FAILED', error.message, { cause: error });
  }
}
