import { retry } from '../async/retry.js';
import { WaitGroup } from '../async/wait-group.js';
import { addExtra, type Extra } from '../message/extra.js';
import { asNoticesError, NEVER, NoticesError, type Outgoing } from '../pipe/index.js';
import type { Encoded } from '../send/options.js';
import { ABSENT, type Change } from '../store/store.js';
import { canWake, partOf } from './delays.js';
import { notFound } from './errors.js';
import { FIRST_VERSION, firstRecord, recordKey, toSave, type MessageRecord } from './record.js';
import type { Records } from './records.js';
import { TransactionRecords } from './transaction-records.js';

// About a third of a second in all.
const RECORD_LOOKS = 4;

const idOf = ({ id, keptId }: Outgoing): string => keptId ?? id;

type Post = Encoded['post'];

/**
 * Sends tracked messages. The record is made with the message or after it, so none ever stands for a message that does not exist.
 * If the sender dies in between, the worker makes it.
 */
export class TrackedSender {
  readonly #records: Records;
  /** For each flush under way, the messages sent since it began. */
  readonly #flushes = new Set<Set<string>>();
  readonly #creating = new WaitGroup();
  /** The sends of this tick that are in a transaction. */
  readonly #groups = new Map<object, TransactionRecords>();

  constructor(records: Records) {
    this.#records = records;
  }

  send(message: Outgoing, extra: Extra, post: Post, transaction?: object): Promise<string | undefined> {
    const { store } = this.#records;
    if (store.exists === false) throw store.missing('track');
    if (transaction && !store.holdsQueues)
      throw new NoticesError('UNSUPPORTED', 'track works in a transaction only with no separate store');
    const first = this.#prepare(message, extra);
    if (!transaction && this.#createsWithSend(message)) {
      message.entry = store.toWrite(recordKey(message.id), first(), null) as Outgoing['entry'];
      return post();
    }
    const group = transaction && this.#groupOf(transaction);
    const posted = post(store.exists ? undefined : store.require('track'));
    const sent = group
      ? group.add(message, posted, () => store.synchronised().then(() => store.toWrite(recordKey(idOf(message)), first(), null)))
      : posted.then((id) => (id === idOf(message) ? this.#create(message, first) : this.#awaitRecord(message.queue!, id!)));
    store.pending.track(sent);
    return sent;
  }

  /** Sends a child of `gather` unless it was sent before. Where the store holds the queues, that is certain. */
  async sendOnce(message: Outgoing, extra: Extra, post: Post): Promise<string> {
    const { store } = this.#records;
    if (!store.holdsQueues) await this.send(message, extra, post);
    else {
      const first = this.#prepare(message, extra);
      await store.update<MessageRecord>(
        message.queue!,
        recordKey(message.id),
        (record) => (record ? undefined : { ...first(), send: [message] }),
        ABSENT,
      );
    }
    return message.id;
  }

  /** Runs a flush. It gets the ids of the sends made since it began, and a wait for the records of those made before. */
  async aroundFlush(flush: (later: ReadonlySet<string>, recorded: () => Promise<void>) => Promise<void>): Promise<void> {
    const later = new Set<string>();
    this.#flushes.add(later);
    try {
      await flush(later, () => this.#creating.idle(NEVER));
    } finally {
      this.#flushes.delete(later);
    }
  }

  /** The record's times must be right from the start, and a shovelled message may have a record already. */
  #createsWithSend({ keptId, delayMs }: Outgoing): boolean {
    const { store, runtime } = this.#records;
    const able = store.holdsQueues && runtime.broker.connection?.store?.createsWithSends === true;
    return able && keptId === undefined && runtime.brokerClock.known && (delayMs === 0 || store.clock.known);
  }

  #groupOf(transaction: object): TransactionRecords {
    if (!this.#groups.has(transaction)) {
      this.#groups.set(transaction, new TransactionRecords(this.#records.runtime.broker, transaction));
      void Promise.resolve().then(() => this.#groups.delete(transaction));
    }
    return this.#groups.get(transaction)!;
  }

  /** Marks the message as tracked, and returns how to make its first record. */
  #prepare(message: Outgoing, extra: Extra): () => Change<MessageRecord> {
    const { store, runtime } = this.#records;
    const { delayMs } = message;
    const calledAt = this.#records.runtime.clock.monotonicMs();
    for (const later of this.#flushes) later.add(idOf(message));
    addExtra(message, delayMs > 0 ? { ...extra, delayMs } : extra);
    const shorten = (): void => {
      if (!canWake(runtime.broker)) message.delayMs = partOf(delayMs, 0);
    };
    if (delayMs > 0 && runtime.broker.connection) shorten();
    else if (delayMs > 0) void runtime.broker.loaded.then(shorten);
    return () => {
      const record = firstRecord(message.createdAt, extra);
      if (delayMs === 0) return { value: record, version: FIRST_VERSION };
      const sentAt = Math.floor(store.clock.now() - (this.#records.runtime.clock.monotonicMs() - calledAt));
      return { value: { ...record, state: 'delayed', dueAt: sentAt + delayMs, deliveryAt: sentAt + message.delayMs } };
    };
  }

  async #create(message: Outgoing, first: () => Change<MessageRecord>): Promise<string> {
    const { store } = this.#records;
    // A quick worker has made the record already, and keeps it until this write can no longer come.
    const create = (record: MessageRecord | undefined): Change<MessageRecord> | undefined =>
      !record || record.moved ? first() : record.staysUntil ? toSave({ ...record, staysUntil: undefined }, store.clock.now()) : undefined;
    this.#creating.count++;
    try {
      if (!store.clock.known) await store.synchronised();
      await store.update(message.queue!, recordKey(idOf(message)), create, ABSENT);
      return idOf(message);
    } catch (thrown) {
      const { code, message: text } = asNoticesError(thrown);
      throw new NoticesError(code, `Message ${idOf(message)} was stored, but its record was not: ${text}`, {
        cause: thrown,
        mayBeStored: true,
      });
    } finally {
      this.#creating.end();
    }
  }

  /** A duplicate's caller gets the id of the first message, whose sender may be about to make its record. */
  async #awaitRecord(queue: string, id: string): Promise<string> {
    const look = async (): Promise<void> => {
      if (!(await this.#records.read(queue, id))) throw notFound(queue, id);
    };
    // The first may not have been tracked, or its record may have expired.
    const when = (thrown: unknown, tries: number): boolean => asNoticesError(thrown).code === 'NOT_FOUND' && tries < RECORD_LOOKS;
    await retry(this.#records.runtime.clock, look, { when }).catch(() => {});
    return id;
  }
}
