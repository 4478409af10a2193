import { v5 } from 'uuid';
import type { Child } from '../api/features.js';
import { retry } from '../async/retry.js';
import type { PayloadCodec } from '../message/codec.js';
import { extraOf, type Extra } from '../message/extra.js';
import { KEEP_MS, readTags } from '../message/tracking.js';
import { asNoticesError, checkOptions, invalid, NoticesError, queueName, record, show } from '../pipe/index.js';
import { SEND_OVERHEAD_BYTES } from '../runtime/send-buffer.js';
import type { Draft } from '../store/draft.js';
import { pack, unpack } from '../store/values.js';
import { failureOf } from '../tracking/errors.js';
import type { Address } from '../tracking/families.js';
import { childId, childrenKey, gatherKey, type ChildQueues, type Gathering } from '../tracking/journal.js';
import { hasEnded, type MessageRecord } from '../tracking/record.js';
import type { TrackedDelivery } from '../tracking/tracked-delivery.js';
import type { Lease } from '../work/lease.js';
import type { Call } from './call.js';
import { expireChildren, firstExpiry } from './child-expiry.js';
import type { Pass } from './pass.js';
import type { Ending } from './waits.js';

const MOST_CHILDREN = 100_000;
// Children are queued a page at a time, so that a large `gather` fills neither memory nor the send buffer.
const PAGE_CHILDREN = 1000;
const PAGE_BYTES = 4 * 1024 * 1024;
// These say nothing of the children, so the handler must not see them as the gather's outcome.
const INTERRUPTIONS = ['UNAVAILABLE', 'BACKPRESSURE', 'LEASE_LOST', 'CANCELLED', 'CLOSED'];

/** Queues a child unless it has a record, and tells `encoded` the size of its body as soon as that is known. */
export type SendChild = (child: Child, id: string, extra: Extra, encoded: (bytes: number) => void) => Promise<unknown>;

// `queue` checks the values.
const anything = (): void => {};
const CHILD_OPTIONS = {
  queue: anything,
  payload: anything,
  delayMs: anything,
  ttlMs: anything,
  headers: anything,
  key: anything,
  priority: anything,
  tags: anything,
};

export function checkChildren(name: string, children: readonly Child[], { manager, delivery }: Lease): void {
  const what = `A child of ${show(name)}`;
  if (!Array.isArray(children)) throw invalid(`The children of ${show(name)}`, 'an array', children);
  if (children.length > MOST_CHILDREN)
    throw new NoticesError('TOO_LARGE', `Gather ${show(name)} may have at most ${MOST_CHILDREN} children. Let children gather too.`);
  for (const child of children as Child[]) {
    record(child, what);
    checkOptions(child, CHILD_OPTIONS, what);
    queueName(child.queue, "A child's queue");
    if (child.tags !== undefined) readTags([...(extraOf(delivery)?.tags ?? []), ...(readTags(child.tags) ?? [])]);
    if (child.key !== undefined && child.key === delivery.key && child.queue === manager.queue)
      throw new NoticesError('INVALID_ARGUMENT', `${what} has its parent's queue and key, so each would wait for the other for ever.`);
  }
}

/** Changes if the children's queues, payloads or order do. */
export function digestOf(name: string, children: readonly Child[], codec: PayloadCodec): string {
  let [digest, text] = [v5.URL, ''];
  for (const [index, { queue, payload }] of children.entries()) {
    try {
      text += `${queue}\n${pack(codec, payload, 'It', Infinity)?.[1]}\n`;
    } catch (thrown) {
      const { code, message, path } = asNoticesError(thrown);
      throw new NoticesError(code, `Child ${index} of ${show(name)} cannot be sent. ${message}`, { cause: thrown, path });
    }
    if (text.length > PAGE_BYTES) [digest, text] = [v5(new TextEncoder().encode(text), digest), ''];
  }
  return v5(new TextEncoder().encode(text), digest);
}

/** One call of `gather`. */
export class Gather {
  readonly #pass: Pass;
  readonly #tracked: TrackedDelivery;
  readonly #parent: Address;
  readonly #sendChild: SendChild;
  readonly #call: Call;
  readonly #id: string;
  readonly #children: readonly Child[];

  constructor(pass: Pass, sendChild: SendChild, call: Call, id: string, children: readonly Child[]) {
    [this.#pass, this.#sendChild, this.#call, this.#id, this.#children] = [pass, sendChild, call, id, children];
    this.#tracked = pass.owner.tracked;
    this.#parent = { queue: pass.lease.manager.queue, id: pass.lease.delivery.id };
  }

  /** For a gather that has ended well. Its results stay in its children's records. */
  async replay(): Promise<void> {
    const [pass, call] = [this.#pass, this.#call];
    const known = pass.outcomes.expect(call.history!.outcome!.index, false);
    const results = await this.#results().catch(pass.giveUp);
    known(() => (results instanceof Error ? call.fail(results) : results ? call.answer(() => results) : pass.refuse(call)));
  }

  /** Queues the children if that is still to do, and waits for them. */
  async run(digest: string): Promise<void> {
    const pass = this.#pass;
    try {
      await this.#send(digest);
    } catch (thrown) {
      if (!INTERRUPTIONS.includes(asNoticesError(thrown).code)) return pass.fail(this.#call, 'gather', thrown);
      pass.giveUp(thrown);
      return pass.refuse(this.#call);
    }
    if (this.#tracked.isCancelling && !this.#call.history) throw this.#tracked.refuseForCancel(this.#call.name);
    const look = (now: number): Promise<Ending | undefined> => this.#look(wait, now);
    const wait = { kind: 'gather' as const, name: this.#call.name, until: undefined as number | undefined, gather: this.#id, look };
    pass.waits.add(wait);
  }

  /** Children on other queues cannot be in the parent's commit. So the gather is saved first, and they are sent by ids that follow from it. */
  async #send(digest: string): Promise<void> {
    const { owner, store, journal } = this.#pass;
    const { name, started, history } = this.#call;
    if (!history) {
      const entry = { kind: 'gather', name, started, gather: this.#id, children: this.#children.length, digest } as const;
      await journal.append(entry, (draft) => (this.#addEntries(draft), { hasChildren: true }));
    } else {
      if ((await store.get<Gathering>(this.#parent.queue, gatherKey(this.#id))).value?.sent) return;
      // Release 0.2.0 saved the step before these entries.
      await owner.save((draft) => (draft.get(childrenKey(this.#id)) ? undefined : this.#addEntries(draft)));
    }
    if (this.#tracked.isCancelling) return;
    const [checkAt] = await Promise.all([firstExpiry(this.#tracked.families, this.#children), this.#sendChildren()]);
    await this.#change({ sent: true, checkAt, ...(history && { interrupted: true }) });
  }

  #addEntries(draft: Draft): void {
    const places = new Map<string, number>();
    for (const { queue } of this.#children) if (!places.has(queue)) places.set(queue, places.size);
    const queues: ChildQueues = { queues: [...places.keys()], places: this.#children.map(({ queue }) => places.get(queue)!) };
    draft.get(gatherKey(this.#id));
    draft.set(childrenKey(this.#id), { value: queues });
    draft.set<Gathering>(gatherKey(this.#id), { value: { cursor: this.#children.length - 1 } });
  }

  async #sendChildren(): Promise<void> {
    const { lease } = this.#pass;
    const { limits, clock } = lease.manager.runtime;
    const [{ priority }, { tags: inherited, hidden }] = [lease.delivery, this.#tracked.record];
    const pageBytes = Math.min(PAGE_BYTES, limits.maxPendingBytes / 4);
    // Other parents and senders share the buffer.
    const when = (thrown: unknown): boolean => (thrown as NoticesError).code === 'BACKPRESSURE' && lease.state === 'held';
    for (let next = 0; next < this.#children.length;) {
      const page: Promise<unknown>[] = [];
      let bytes = 0;
      const count = (size: number): void => void (bytes += size + SEND_OVERHEAD_BYTES);
      const send = (index: number): Promise<unknown> => {
        const link = { queue: this.#parent.queue, id: this.#parent.id, gather: this.#id, index };
        const given = this.#children[index]!;
        const child = priority === undefined ? given : { ...given, priority: given.priority ?? priority };
        const tags = given.tags ? readTags([...(inherited ?? []), ...given.tags]) : inherited;
        // It is kept for as long as its parent. If that is not tracked, a child's own tags give it the usual time.
        const extra = { keepMs: hidden && given.tags ? KEEP_MS : 0, tags, parent: link };
        const once = (): Promise<unknown> => this.#sendChild(child, childId(this.#id, index), extra, count);
        return once().catch((thrown: unknown) => (when(thrown) ? retry(clock, once, { when }) : Promise.reject(thrown)));
      };
      while (next < this.#children.length && page.length < PAGE_CHILDREN && bytes < pageBytes) page.push(send(next++));
      await Promise.all(page);
    }
  }

  async #look(wait: { until: number | undefined }, now: number): Promise<Ending | undefined> {
    const [pass, { families, fence }] = [this.#pass, this.#tracked];
    const ending = (outcome: unknown[] | NoticesError, at: number): Ending => ({
      at,
      end: () =>
        outcome instanceof Error ? pass.fail(this.#call, 'gather', outcome) : pass.finish(this.#call, { kind: 'ended' }, () => outcome),
    });
    for (;;) {
      const known = await families.advance(this.#parent, this.#id);
      const { cursor, failed, checkAt, endedAt = now } = known.value!;
      fence.known.set(gatherKey(this.#id), known);
      wait.until = checkAt;
      if (failed !== undefined) {
        const child = await families.records.current(this.#children[failed]!.queue, childId(this.#id, failed));
        if (child && hasEnded(child) && child.state !== 'done') return ending(this.#failure(failed, child), endedAt);
        // It has been redriven.
        await this.#change({ failed: undefined });
      } else if (cursor < 0) return ending(await this.#results(), endedAt);
      else if (checkAt === undefined || checkAt > now) return undefined;
      else await this.#change({ checkAt: await expireChildren(families, this.#id, this.#children.slice(0, cursor + 1)) });
    }
  }

  #change(fields: Partial<Gathering>): Promise<unknown> {
    const key = gatherKey(this.#id);
    return this.#pass.owner.save((draft) => draft.set(key, { value: { ...draft.get<Gathering>(key), ...fields } }));
  }

  async #results(): Promise<unknown[] | NoticesError> {
    const { records } = this.#tracked.families;
    const entries = await Promise.all(this.#children.map((child, index) => records.get(child.queue, childId(this.#id, index))));
    (this.#tracked.seen ??= new Map()).set(this.#id, entries);
    const unreadable = entries.findIndex(({ value }) => !value || value.error || value.resultLost);
    if (unreadable >= 0) return this.#failure(unreadable, entries[unreadable]!.value);
    return entries.map(({ value }) => unpack(records.runtime.codec, value!.result));
  }

  #failure(index: number, child: MessageRecord | undefined): NoticesError {
    const what = `Child ${index} of ${show(this.#call.name)}`;
    if (child?.resultLost)
      return new NoticesError('FAILED', `${what} was acknowledged in a transaction, but its worker died before giving its result.`);
    const error = child ? failureOf(child, what) : new NoticesError('NOT_FOUND', `${what} has lost its record.`);
    return error.code === 'FAILED' ? error : new NoticesError('FAILED', error.message, { cause: error });
  }
}
