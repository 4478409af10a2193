import { WaitGroup } from '../async/wait-group.js';
import { addExtra, extraOf, type Extra } from '../message/extra.js';
import { asNoticesError, NoticesError, type Outgoing } from '../pipe/index.js';
import type { Encoded } from '../send/options.js';
import { pinAfterSend, sendAgain } from '../send/pinned.js';
import { Draft, type KnownEntries } from '../store/draft.js';
import { merged } from '../store/merged.js';
import { partOf } from './delays.js';
import { savePayload } from './history.js';
import {
  deleteRecord,
  expireSaved,
  firstRecord,
  firstVersion,
  hasEnded,
  isForgotten,
  recordKey,
  saveRecord,
  type MessageRecord,
} from './record.js';
import type { Records } from './records.js';

const DUPLICATE = new NoticesError('REFUSED', 'This id has a record already.');

const idOf = ({ id, keptId }: Outgoing): string => keptId ?? id;

/** Sends tracked messages, each with its first record. One whose id has a record already is not stored. */
export class TrackedSender {
  readonly flushing = new WaitGroup();
  readonly #records: Records;
  /** For each flush under way, the messages that are sure to reach the broker after it. */
  readonly #flushes = new Set<Set<string>>();

  /** By queue and id, what a later call about that message waits for. */
  readonly #latestCalls = new Map<string, Promise<unknown>>();

  /** `start` is the first eight digits of that id. */
  #lastId = { createdAt: -1, start: 0 };

  constructor(records: Records) {
    this.#records = records;
  }

  send(encoded: Encoded, given: Extra): Promise<string | undefined> {
    const { store } = this.#records;
    const { message, transaction } = encoded;
    if (store.exists === false) throw store.missing('track');
    if (transaction && !store.holdsQueues)
      throw new NoticesError('UNSUPPORTED', 'track works in a transaction only with no separate store');
    // A flush holds back later sends, but not one that goes through the store or a transaction. That may still reach the broker first.
    const mayPassFlush = store.holdsQueues && !store.broker.local && (given.parent ?? transaction) !== undefined;
    const extra = merged(given, {
      delayMs: message.delayMs || undefined,
      uid: message.keptId === undefined ? undefined : store.newVersion(),
    });
    // An id of the user's may also be that of a message which the flush removes.
    if (!mayPassFlush) this.spareFromFlushes(extra.uid ?? message.id);
    addExtra(message, extra);
    if (given.parent && store.holdsQueues) return this.#sendThroughStore(message, extra);
    const sent = store.holdsQueues ? this.#sendWithRecord(encoded, extra) : this.#recordThenSend(encoded, extra);
    if (message.keptId !== undefined) this.#holdBack(message.queue!, message.keptId, sent);
    return sent;
  }

  /** For a message that goes with a commit of the library's own. */
  addRecordOf(draft: Draft, message: Outgoing): void {
    const extra = extraOf(message);
    if (extra?.keepMs !== undefined) this.#addRecord(draft, message, extra);
  }

  /** Gives a new message an id that sorts after those of this millisecond's earlier ones, so that `find` lists them in order. */
  orderId(message: Outgoing): void {
    if (message.keptId !== undefined) return;
    const isSameTime = message.createdAt === this.#lastId.createdAt;
    const start = isSameTime ? (this.#lastId.start + 1) >>> 0 : Number.parseInt(message.id.slice(0, 8), 16);
    this.#lastId = { createdAt: message.createdAt, start };
    if (isSameTime) message.id = start.toString(16).padStart(8, '0') + message.id.slice(8);
  }

  /** A caller who chose an id can use it before its send is answered. This runs `action` after that send, and after earlier calls that `holdBack`. */
  inOrder<T>(queue: string, id: string, action: () => Promise<T>, holdsBack: boolean): Promise<T> {
    const earlier = this.#latestCalls.size > 0 ? this.#latestCalls.get(`${queue}\n${id}`) : undefined;
    const result = earlier ? earlier.then(action) : action();
    if (holdsBack) this.#holdBack(queue, id, result);
    return result;
  }

  /** For a message that is sure to reach the broker after the flushes that are under way. */
  spareFromFlushes(uidOrId: string): void {
    for (const later of this.#flushes) later.add(uidOrId);
  }

  /** Runs a flush, which gets the `uid`, or else the id, of each send that waits for it. */
  async aroundFlush(flush: (later: Set<string>) => Promise<void>): Promise<void> {
    const later = new Set<string>();
    this.#flushes.add(later);
    const flushed = flush(later).finally(() => this.#flushes.delete(later));
    this.flushing.track(flushed);
    await flushed;
  }

  #holdBack(queue: string, id: string, call: Promise<unknown>): void {
    const name = `${queue}\n${id}`;
    const latest: Promise<unknown> = Promise.allSettled([call, this.#latestCalls.get(name)]).then(
      () => this.#latestCalls.get(name) === latest && this.#latestCalls.delete(name),
    );
    this.#latestCalls.set(name, latest);
  }

  /** Adds the message's first record to a draft, unless its id has one. Returns that one. */
  #addRecord(draft: Draft, message: Outgoing, extra: Extra, more?: Partial<MessageRecord>): MessageRecord | undefined {
    const { clock, holdsQueues } = this.#records.store;
    const [now, key] = [clock.now(), recordKey(idOf(message))];
    const found = draft.get<MessageRecord>(key);
    // A shovel may bring a message back before it has acknowledged taking it away.
    if (found && (extra.uid === undefined || !(found.moved || isForgotten(found, now)))) return found;
    if (found) expireSaved(draft, idOf(message), found);
    const first = firstRecord(message, extra);
    // With a separate store only the record keeps the delay, so it must not err on the early side.
    const delay = extra.delayMs && ({ state: 'delayed', dueAt: (holdsQueues ? now : clock.latest()) + extra.delayMs } as const);
    saveRecord(draft, idOf(message), delay || more ? Object.assign(first, delay, more) : first, now, key);
    savePayload(draft, idOf(message), first, message);
    return undefined;
  }

  async #sendWithRecord({ message, post, transaction }: Encoded, extra: Extra): Promise<string | undefined> {
    const { store, runtime } = this.#records;
    const entries: KnownEntries = new Map();
    let draft!: Draft;
    const addRecord = (): boolean => {
      message.commit = draft = new Draft(entries, firstVersion(extra));
      return !this.#addRecord(draft, message, extra);
    };
    // The record's times need the store's clock. A transaction may not last while that is read.
    const mayGoNow = store.exists && (store.clock.known || store.broker.local || transaction);
    const ready = mayGoNow
      ? void addRecord()
      : store
          .require('track')
          .then(() => store.synchronised())
          .then(addRecord);
    const sent = post(ready);
    const pinned = transaction && extra.uid !== undefined ? pinAfterSend(runtime, transaction) : undefined;
    for (let answer = await sent; ; answer = await (pinned ? sendAgain(runtime, message, await pinned) : post())) {
      if (typeof answer !== 'object') return answer;
      draft.answered(answer);
      if (!addRecord()) return idOf(message);
    }
  }

  /** For a child of `gather`, which a full queue must not refuse. */
  async #sendThroughStore(message: Outgoing, extra: Extra): Promise<string> {
    const draft = new Draft(new Map(), firstVersion(extra));
    this.#addRecord(draft, message, extra);
    draft.send = [message];
    await this.#records.store.commit(message.queue!, draft);
    return message.id;
  }

  /**
   * For a separate store. The record comes first, so that a flush cannot miss it. Until the broker has confirmed the message it is
   * `unsent`: it then expires by itself, and another send with its id sends the message again.
   */
  #recordThenSend({ message, post }: Encoded, extra: Extra): Promise<string | undefined> {
    const records = this.#records;
    const { store } = records;
    const [queue, id] = [message.queue!, idOf(message)];
    let { uid } = extra;
    message.delayMs = partOf(message.delayMs, 0);
    const writeRecord = async (): Promise<void> => {
      await store.synchronised();
      const found = await store.transact(queue, (draft) => this.#addRecord(draft, message, extra, { unsent: true }));
      if (found && !found.unsent) throw DUPLICATE;
      if (found) addExtra(message, { ...extra, uid: (uid = found.uid) });
    };
    const conclude = (isStored: boolean): Promise<unknown> =>
      records.change(queue, id, (found, now, draft) => {
        if (!found?.unsent || found.uid !== uid) return undefined;
        if (isStored) return { ...found, unsent: undefined };
        // Events that came meanwhile expire with the record, or go to the next send of this id.
        if (!hasEnded(found) && !found.hasEvents) deleteRecord(draft, id, found, now);
        return undefined;
      });
    const send = async (): Promise<string | undefined> => {
      const written = writeRecord();
      try {
        const stored = (await post(written)) as string;
        // If this fails the message is stored all the same, and its worker puts the record right.
        await conclude(stored === id).catch(() => {});
        return stored;
      } catch (thrown) {
        const error = asNoticesError(thrown);
        if (error.cause === DUPLICATE) return id;
        if (!error.mayBeStored && uid === extra.uid) store.pending.track(written.then(() => conclude(false)));
        throw error;
      }
    };
    const sent = send();
    store.pending.track(sent);
    return sent;
  }
}
