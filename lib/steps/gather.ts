import type { Child } from '../api/features.js';
import { retry } from '../async/retry.js';
import type { ParentLink } from '../message/extra.js';
import { checkOptions, invalid, NoticesError, queueName, record, show } from '../pipe/index.js';
import { SEND_OVERHEAD_BYTES } from '../send/send-buffer.js';
import { ABSENT } from '../store/store.js';
import { unpack } from '../store/values.js';
import { failureOf } from '../tracking/errors.js';
import { hasEnded, recordKey, type MessageRecord } from '../tracking/record.js';
import { childId, childrenKey, gatherId, gatherKey, type ChildQueues, type Gathering } from './entries.js';
import type { Flows, SeenChildren } from './flows.js';

const MOST_CHILDREN = 100_000;
// Children are queued a page at a time, so that a large `gather` fills neither memory nor the send buffer.
const PAGE_CHILDREN = 1000;
const PAGE_BYTES = 4 * 1024 * 1024;

/** Queues a child, and tells `encoded` the size of its body as soon as that is known. */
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

interface Call {
  queue: string;
  id: string;
  name: string;
  /** Whether the parent is still this worker's. */
  isHeld: () => boolean;
  seen: SeenChildren;
}

/** Queues the children if that is still to do, and gives their results, or the id to wait for. Throws if a child failed. */
export async function gather(
  flows: Flows,
  call: Call,
  children: readonly Child[],
  send: SendChild,
): Promise<{ results: unknown[] } | { waitsFor: string }> {
  const { store, records } = flows;
  const { queue, id, name } = call;
  const gathered = gatherId(queue, id, name);
  const readChild = (index: number): Promise<MessageRecord | undefined> => records.read(children[index]!.queue, childId(gathered, index));
  const change = (fields: Partial<Gathering>): Promise<unknown> =>
    store.update<Gathering>(queue, gatherKey(gathered), (before) => before && { value: { ...before, ...fields } });

  let isNew = false;
  const start = (before: Gathering | undefined): { value: Gathering } | undefined => {
    isNew = !before;
    return isNew ? { value: { cursor: children.length - 1 } } : undefined;
  };
  const { value: begun } = await store.update(queue, gatherKey(gathered), start, ABSENT);
  if (!begun!.sent) {
    await store.put(queue, childrenKey(gathered), { value: queuesOf(children) });
    const sendOne = (index: number, encoded: (bytes: number) => void): Promise<unknown> =>
      retry(
        flows.records.runtime.clock,
        () => send(children[index]!, childId(gathered, index), { queue, id, gather: gathered, index }, encoded),
        {
          // Other parents and senders share the buffer.
          when: (thrown) => (thrown as NoticesError).code === 'BACKPRESSURE' && call.isHeld(),
        },
      );
    const all = children.map((_, index) => index);
    const found = isNew ? [] : await Promise.all(all.map(readChild));
    await inPages(
      all.filter((index) => !found[index]),
      Math.min(PAGE_BYTES, records.runtime.limits.maxPendingBytes / 4),
      sendOne,
    );
    await change({ sent: true });
  }

  for (;;) {
    const gathering = await flows.advance(queue, gathered);
    if (gathering?.failed === undefined && gathering?.cursor !== -1) return { waitsFor: gathered };
    if (gathering.failed === undefined) break;
    const child = await readChild(gathering.failed);
    if (child && hasEnded(child) && child.state !== 'done') throw childFailed(name, gathering.failed, child);
    // It has been redriven.
    await change({ failed: undefined });
  }
  const entries = await Promise.all(
    children.map((child, index) => store.get<MessageRecord>(child.queue, recordKey(childId(gathered, index)))),
  );
  call.seen.set(gathered, entries);
  const ended = entries.map(({ value }) => value);
  const unreadable = ended.findIndex((child) => !child || child.error);
  if (unreadable >= 0) throw childFailed(name, unreadable, ended[unreadable]);
  return { results: ended.map((child) => unpack(records.runtime.codec, child!.result)) };
}

async function inPages(
  indexes: readonly number[],
  pageBytes: number,
  send: (index: number, encoded: (bytes: number) => void) => Promise<unknown>,
): Promise<void> {
  for (let next = 0; next < indexes.length;) {
    const page: Promise<unknown>[] = [];
    let bytes = 0;
    const count = (size: number): void => void (bytes += size + SEND_OVERHEAD_BYTES);
    while (next < indexes.length && page.length < PAGE_CHILDREN && bytes < pageBytes) page.push(send(indexes[next++]!, count));
    await Promise.all(page);
  }
}

function queuesOf(children: readonly Child[]): ChildQueues {
  const places = new Map<string, number>();
  for (const { queue } of children) if (!places.has(queue)) places.set(queue, places.size);
  return { queues: [...places.keys()], places: children.map(({ queue }) => places.get(queue)!) };
}

function childFailed(name: string, index: number, child: MessageRecord | undefined): NoticesError {
  const what = `Child ${index} of ${show(name)}`;
  const error = child ? failureOf(child, what) : new NoticesError('NOT_FOUND', `${what} has lost its record.`);
  return error.code === 'FAILED' ? error : new NoticesError('FAILED', error.message, { cause: error });
}
