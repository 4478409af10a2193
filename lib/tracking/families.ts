import pMap from 'p-map';
import QuickLRU from 'quick-lru';
import type { Draft, Known } from '../store/draft.js';
import { merged } from '../store/merged.js';
import { childId, childrenKey, gatherKey, readJournal, type ChildQueues, type Gathering } from './journal.js';
import { cancelled, hasEnded, inState, LATE_COPY_MS, recordAt, type MessageRecord } from './record.js';
import type { RecordChange, Records } from './records.js';

const LARGEST_PAGE = 1000;
// Children are released this many to a commit, while their results are short.
const LONGEST_RUN = 25;
const SHORT_RESULT = 10_000;

export interface Address {
  queue: string;
  id: string;
}

/** The children's records that a parent has read, by gather. With them it can release its children without reading again. */
export type SeenChildren = Map<string, readonly Known<MessageRecord>[]>;

const addressOf = ({ queues, places }: ChildQueues, gather: string, index: number): Address => ({
  queue: queues[places[index]!]!,
  id: childId(gather, index),
});

/** Where each run of children that can share a commit starts and ends. */
function runsOf(children: readonly Address[], known: readonly Known<MessageRecord>[] | undefined): [number, number][] {
  const runs: [number, number][] = [];
  for (const [index, { queue }] of children.entries()) {
    const run = runs.at(-1);
    const isShort = known !== undefined && (known[index]!.value?.result?.[1].length ?? 0) < SHORT_RESULT;
    if (run && isShort && index - run[0] < LONGEST_RUN && children[run[0]]!.queue === queue) run[1]++;
    else runs.push([index, index + 1]);
  }
  return runs;
}

/** Whether a worker that was cut off may still queue some of its children. */
const mayComeLate = (gathering: Gathering | undefined): boolean => !gathering?.sent || gathering.interrupted === true;

/** A record that takes the id of a child which was never queued. */
const neverQueued = (now: number): MessageRecord => ({
  state: 'cancelled',
  attempt: 0,
  createdAt: now,
  keepMs: 0,
  finishedAt: 0,
  staysUntil: now + LATE_COPY_MS,
});

export const isOver = (gathering: Gathering | undefined): boolean => !gathering || gathering.cursor < 0 || gathering.failed !== undefined;

/**
 * What passes between a parent and its children, and cancelling, which passes down. A child may be on another queue, so none of
 * this can be in the parent's or the child's own commit. Each part is safe to repeat, and the parent's next delivery repeats it.
 */
export class Families {
  readonly records: Records;
  /** A gather's children never change, and reading them for each child that ends would take quadratic time. */
  readonly #children = new QuickLRU<string, ChildQueues>({ maxSize: 20 });
  readonly #untold = new Map<string, MessageRecord[]>();

  constructor(records: Records) {
    this.records = records;
  }

  async childrenOf(queue: string, gather: string): Promise<Address[]> {
    const children = await this.#queuesOf(queue, gather);
    return children?.places.map((_, index) => addressOf(children, gather, index)) ?? [];
  }

  /** Resolves with whether it had not ended. */
  async cancel(queue: string, id: string): Promise<boolean> {
    const { records } = this;
    const { record, changed } = await records.change(queue, id, (found, now, draft) => {
      if (!found || found.hidden || hasEnded(found)) return undefined;
      if (found.undoing) return found;
      // A worker then undoes its steps or throws it away, which frees its key and its place in the counts.
      if (found.state === 'delayed') records.wake(draft, id);
      // Even a worker that seems dead may be about to finish a step that has an undo.
      return found.state === 'running' || found.undoable ? { ...found, cancelling: true } : cancelled(found, now);
    });
    if (changed) await Promise.all([this.cancelChildren(queue, record!), this.tellParent(record!)]);
    return changed;
  }

  async cancelChildren(queue: string, parent: MessageRecord): Promise<void> {
    for (const gather of await this.#gathersOf(queue, parent)) await this.cancelGather(queue, gather);
  }

  async cancelGather(queue: string, gather: string): Promise<void> {
    await pMap(await this.childrenOf(queue, gather), (child) => this.cancel(child.queue, child.id), { concurrency: LARGEST_PAGE });
  }

  /** As `cancelGather`, and it also turns away the children that a worker which was cut off has yet to queue. */
  async abandonGather(queue: string, gather: string): Promise<void> {
    const { records } = this;
    const block = (child: Address): Promise<unknown> =>
      records.change(child.queue, child.id, (found, now) => (found ? undefined : neverQueued(now)));
    if (mayComeLate((await records.store.get<Gathering>(queue, gatherKey(gather))).value))
      await pMap(await this.childrenOf(queue, gather), block, { concurrency: LARGEST_PAGE });
    await this.cancelGather(queue, gather);
  }

  /** For a parent that has ended for good. Its children's records then stay for its `keepMs`, as its own does, and at least `until`. */
  async releaseChildren(queue: string, parent: MessageRecord, seen?: SeenChildren, until?: number): Promise<void> {
    const { records } = this;
    if (parent.state === 'cancelled' && !parent.moved) await this.cancelChildren(queue, parent);
    for (const gather of await this.#gathersOf(queue, parent)) {
      const [{ value: gathering }, children] = await Promise.all([
        records.store.get<Gathering>(queue, gatherKey(gather)),
        this.childrenOf(queue, gather),
      ]);
      const isOpen = mayComeLate(gathering);
      const release: RecordChange = (child, now) => {
        if (!child) return isOpen ? neverQueued(now) : undefined;
        const staysUntil = isOpen ? now + LATE_COPY_MS : (until ?? child.staysUntil);
        const formerParent = child.parent && { queue: child.parent.queue, id: child.parent.id };
        return (
          formerParent && merged(child, { parent: undefined, formerParent, keepMs: Math.max(parent.keepMs, child.keepMs), staysUntil })
        );
      };
      const known = seen?.get(gather);
      const releaseRun = ([from, to]: [number, number]): Promise<void> =>
        records.changeAll(
          children[from]!.queue,
          children.slice(from, to).map(({ id }) => id),
          release,
          known?.slice(from, to),
        );
      await pMap(runsOf(children, known), releaseRun, { concurrency: LARGEST_PAGE / LONGEST_RUN });
      this.#children.delete(gather);
    }
  }

  /** Wakes the parent of these children of one gather, if they end its wait. */
  async tellParent(...children: MessageRecord[]): Promise<void> {
    const ended = children.filter((child) => child.parent && hasEnded(child));
    if (ended.length === 0) return;
    const { queue, id, gather } = ended[0]!.parent!;
    const known = await this.records.store.get<Gathering>(queue, gatherKey(gather));
    if (isOver(known.value)) return;
    const failed = ended.find(({ state }) => state !== 'done');
    if (failed) await this.#move({ queue, id }, gather, known, Infinity, failed.parent!.index);
    else if (ended.some(({ parent }) => parent!.index === known.value!.cursor)) await this.advance({ queue, id }, gather, known);
  }

  /** The same in the background, together with the siblings that end in the same batch. */
  tellParentSoon(child: MessageRecord): void {
    const { gather } = child.parent!;
    if (this.#untold.get(gather)?.push(child)) return;
    const [children, { store, runtime }] = [[child], this.records];
    const tell = (): Promise<void> => (this.#untold.delete(gather), this.tellParent(...children));
    this.#untold.set(gather, children);
    store.pending.track(Promise.resolve().then(tell).catch(runtime.events.report));
  }

  /**
   * Moves the cursor past the children that are done. A child writes its record and then reads the cursor, and this
   * writes the cursor and then reads that child's record, so one of the two always sees the other.
   */
  async advance(parent: Address, gather: string, given?: Known<Gathering>): Promise<Known<Gathering>> {
    let known = given ?? (await this.records.store.get<Gathering>(parent.queue, gatherKey(gather)));
    const children = isOver(known.value) ? undefined : await this.#queuesOf(parent.queue, gather);
    for (let size = 4; children && !isOver(known.value);) {
      const from = known.value!.cursor;
      const page = Array.from({ length: Math.min(size, from + 1) }, (_, offset) => addressOf(children, gather, from - offset));
      const records = await Promise.all(page.map((child) => this.records.current(child.queue, child.id)));
      const found = records.findIndex((record) => record?.state !== 'done');
      const cursor = from - (found < 0 ? page.length : found);
      const failed = records[found] && hasEnded(records[found]) ? cursor : undefined;
      if (cursor === from && failed === undefined) break;
      known = await this.#move(parent, gather, known, cursor, failed);
      size = found < 0 ? Math.min(size * 16, LARGEST_PAGE) : 1;
    }
    return known;
  }

  /** A parent goes to sleep only if its gathers are as it last saw them. So it either sees this write, or is asleep for its wake. */
  async #move(
    parent: Address,
    gather: string,
    known: Known<Gathering>,
    cursor: number,
    failed: number | undefined,
  ): Promise<Known<Gathering>> {
    const [key, { records }] = [gatherKey(gather), this];
    const entries = new Map<string, Known<unknown>>([[key, known]]);
    const plan = (draft: Draft): void => {
      const before = draft.get<Gathering>(key);
      // Many children may fail at once. If each wrote, each would make all the others try again.
      if (!before || isOver(before)) return;
      const value = { ...before, cursor: Math.min(before.cursor, cursor), failed: before.failed ?? failed };
      if (isOver(value) && !isOver(before)) value.endedAt = records.store.clock.now();
      draft.set(key, { value });
      if (isOver(value)) records.wake(draft, parent.id);
    };
    await records.store.transact(parent.queue, plan, entries);
    return entries.get(key) as Known<Gathering>;
  }

  async #gathersOf(queue: string, { hasChildren, journal }: MessageRecord): Promise<string[]> {
    return hasChildren ? (await readJournal(this.records.store, queue, journal)).flatMap(({ gather }) => gather ?? []) : [];
  }

  async #queuesOf(queue: string, gather: string): Promise<ChildQueues | undefined> {
    const children = this.#children.get(gather) ?? (await this.records.store.get<ChildQueues>(queue, childrenKey(gather))).value;
    if (children) this.#children.set(gather, children);
    return children;
  }
}

/** Resolves with whether the message was waiting or delayed. */
export async function reschedule(records: Records, queue: string, id: string, delayMs: number): Promise<boolean> {
  const change: RecordChange = (found, now, draft) => {
    if (
      !found ||
      found.hidden ||
      found.wait ||
      found.undoing ||
      found.cancelling ||
      hasEnded(found) ||
      recordAt(found, now).state === 'running'
    )
      return undefined;
    const dueAt = (delayMs === 0 ? now : records.store.clock.latest()) + delayMs;
    // A message that comes too early is delayed again by the worker that gets it.
    if (dueAt < (found.dueAt ?? 0)) records.wake(draft, id);
    return inState(found, 'delayed', { dueAt, unsent: found.unsent });
  };
  return (await records.change(queue, id, change)).changed;
}
