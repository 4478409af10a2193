import type { EventOptions } from '../api/features.js';
import { label, NoticesError, show } from '../pipe/index.js';
import { Draft, type Known, type KnownEntries } from '../store/draft.js';
import { pack, readValue, type Packed } from '../store/values.js';
import { notFound } from '../tracking/errors.js';
import { eventsPrefix, inboxKey, type Inbox } from '../tracking/journal.js';
import { RESULT_BYTES } from '../tracking/outcome.js';
import { hasEnded, isForgotten, recordKey, saveRecord, type MessageRecord } from '../tracking/record.js';
import type { Records } from '../tracking/records.js';
import type { TrackedDelivery } from '../tracking/tracked-delivery.js';
import type { CallHistory } from './history.js';

const MOST_EVENTS = 1000;

/** `event:RUN:LENGTH:NAME:POSITION`: an event that has not been received. */
export interface StoredEvent {
  value: Packed;
  /** By the store's clock. */
  at: number;
  dedupeId?: string | undefined;
}

/** With its length, no name's keys start like another's. */
const prefixOf = (run: string, name: string): string => `${eventsPrefix(run)}${name.length}:${name}:`;

const seenKey = (run: string, dedupeId: string): string => `${eventsPrefix(run)}seen:${dedupeId}`;

/** A flow that starts again has lost the events that these waits received, so they may be sent again. */
export function forgetDedupeIds(draft: Draft, run: string, forgotten: readonly CallHistory[]): void {
  for (const dedupeId of new Set(forgotten.flatMap(({ outcome }) => outcome?.dedupeId ?? [])))
    draft.set(seenKey(run, dedupeId), { value: undefined });
}

/** The events of one pass's message. */
export class Mailbox {
  readonly #tracked: TrackedDelivery;
  /** For each name, the inbox's `mark` when no event of it was there. */
  readonly #emptyAt = new Map<string, string>();
  /** The `mark` before the latest look. */
  mark: string | undefined;
  #hasLooked = false;

  constructor(tracked: TrackedDelivery) {
    this.#tracked = tracked;
  }

  /** The earliest event of this name. */
  async first(name: string): Promise<(StoredEvent & { key: string }) | undefined> {
    const { lease, record, families, fence } = this.#tracked;
    const [{ store }, { queue }, run] = [families.records, lease.manager, record.uid ?? lease.delivery.id];
    const inbox = await this.#inbox(run);
    const mark = (this.mark = inbox.value?.mark);
    fence.known.set(inboxKey(run), inbox);
    if (mark === undefined || this.#emptyAt.get(name) === mark) return undefined;
    for await (const [entry] of store.range<StoredEvent>(queue, { prefix: prefixOf(run, name), limit: 1 }))
      return { ...entry!.value!, key: entry!.key };
    this.#emptyAt.set(name, mark);
    return undefined;
  }

  /** A message that an event has woken has just read its inbox. If that is stale by now, it is woken again. */
  #inbox(run: string): Known<Inbox> | Promise<Known<Inbox>> {
    const { lease, families, fence } = this.#tracked;
    const known = this.#hasLooked ? undefined : fence.known.get(inboxKey(run));
    this.#hasLooked = true;
    return known?.value ? (known as Known<Inbox>) : families.records.store.get<Inbox>(lease.manager.queue, inboxKey(run));
  }
}

/** `sendEvent`. An event is stored beside its message's record, and wakes the message if that waits for it. */
export class EventSender {
  readonly #records: Records;
  /** Keeps this instance's events in order where the inbox cannot, as within one transaction. */
  #position = 0;

  constructor(records: Records) {
    this.#records = records;
  }

  /** Checks and encodes the event now, and returns how to send it. */
  prepare(queue: string, id: string, name: string, payload: unknown, { dedupeId, transaction }: EventOptions): () => Promise<boolean> {
    const { runtime, store } = this.#records;
    label(name, "The event's name");
    const value = pack(runtime.codec, payload ?? null, `The payload of event ${show(name)}`, RESULT_BYTES)!;
    if (transaction && !store.holdsQueues)
      throw new NoticesError('UNSUPPORTED', 'sendEvent works in a transaction only with no separate store.');
    const add = (draft: Draft, record: MessageRecord, inbox: Inbox | undefined): void => {
      const [run, at] = [record.uid ?? id, store.clock.now()];
      if (dedupeId !== undefined && draft.get(seenKey(run, dedupeId))) return;
      const { sent = 0, position: last = 0 } = inbox ?? {};
      if (sent - (record.eventsReceived ?? 0) >= MOST_EVENTS)
        throw new NoticesError(
          'QUEUE_FULL',
          `Message ${show(id)} has ${MOST_EVENTS} events that it has not received. Send ${show(name)} later.`,
        );
      const position = (this.#position = Math.max(at * 1000, last + 1, this.#position + 1));
      draft.set<StoredEvent>(`${prefixOf(run, name)}${position}:${draft.version}`, { value: { value, at, dedupeId } });
      draft.set<Inbox>(inboxKey(run), { value: { sent: Math.max(sent, record.eventsReceived ?? 0) + 1, position, mark: draft.version } });
      if (dedupeId !== undefined) draft.set(seenKey(run, dedupeId), { value: true });
    };
    if (!transaction) return () => this.#send(queue, id, name, add);
    const pinned = runtime.broker.connection?.transactions?.pin(transaction) ?? transaction;
    return () => this.#sendInTransaction(queue, id, pinned, add);
  }

  async #send(queue: string, id: string, name: string, add: AddEvent): Promise<boolean> {
    const { store } = this.#records;
    const entries: KnownEntries = new Map([[recordKey(id), await this.#records.get(queue, id)]]);
    const plan = (draft: Draft): boolean | NoticesError => {
      const record = draft.get<MessageRecord>(recordKey(id));
      if (!record || isForgotten(record, store.clock.now())) return notFound(queue, id);
      if (hasEnded(record)) return false;
      add(draft, record, draft.get<Inbox>(inboxKey(record.uid ?? id)));
      const wakes = draft.changesAnything && record.wait?.events?.includes(name);
      if (wakes) this.#records.wake(draft, id);
      if (wakes || !record.hasEvents)
        saveRecord(draft, id, { ...record, hasEvents: true, ...(wakes && { state: 'waiting', wait: undefined }) }, store.clock.now());
      return true;
    };
    const stored = await store.transact(queue, plan, entries);
    if (stored instanceof NoticesError) throw stored;
    return stored;
  }

  /** The user's transaction cannot be tried again after a conflict, so its commit expects nothing that a worker or another sender changes. */
  async #sendInTransaction(queue: string, id: string, transaction: object, add: AddEvent): Promise<boolean> {
    const { store, runtime } = this.#records;
    const transactions = runtime.broker.facet('transactions', 'transactions');
    const withEvents = (found: MessageRecord | undefined): MessageRecord | undefined =>
      found && !found.hasEvents && !hasEnded(found) ? { ...found, hasEvents: true } : undefined;
    const entries: KnownEntries = new Map();
    let [{ record }, isOwn] = [await this.#records.change(queue, id, withEvents), false];
    if (!record || hasEnded(record)) {
      // The same transaction may have sent it.
      const [entry] = await transactions.get(queue, [recordKey(id)], transaction);
      const own = entry && readValue<MessageRecord>(entry.value);
      if (own && (!record || own.uid !== record.uid)) {
        const draft = new Draft(new Map([[recordKey(id), { value: own, version: entry.version }]]), store.newVersion());
        saveRecord(draft, id, { ...draft.get<MessageRecord>(recordKey(id))!, hasEvents: true }, store.clock.now());
        await transactions.commit(queue, draft, transaction);
        [record, isOwn] = [own, true];
      }
    }
    if (!record || isForgotten(record, store.clock.now())) throw notFound(queue, id);
    if (hasEnded(record)) return false;
    const draft = new Draft(entries, store.newVersion());
    if (!isOwn) {
      // The record may expire before the commit, and nothing would then remove the event. This entry expires with it, and never changes.
      const key = `${eventsPrefix(record.uid ?? id)}open`;
      entries.set(key, await store.update(queue, key, (isThere) => (isThere ? undefined : { value: true })));
      draft.get(key);
    }
    add(draft, record, (await store.get<Inbox>(queue, inboxKey(record.uid ?? id))).value);
    this.#records.wake(draft, id);
    await transactions.commit(queue, draft, transaction);
    return true;
  }
}

type AddEvent = (draft: Draft, record: MessageRecord, inbox: Inbox | undefined) => void;
