import { WaitGroup } from '../async/wait-group.js';
import { addExtra, type Extra } from '../message/extra.js';
import { asNoticesError, monotonicMs, NEVER, NoticesError, type Outgoing } from '../pipe/index.js';
import type { Encoded } from '../send/producer.js';
import { ABSENT, toWrite, type Change } from '../store/store.js';
import { canWake, partOf } from './delays.js';
import { FIRST_VERSION, firstRecord, recordKey, toSave, type MessageRecord } from './record.js';
import type { Records } from './records.js';

type Post = Encoded['post'];

/**
 * Sends tracked messages. The record is made after the message is stored, so none ever stands for a message that does not exist.
 * If the sender dies in between, the worker makes it.
 */
export class TrackedSender {
  readonly #records: Records;
  /** For each flush under way, the messages sent since it began. */
  readonly #flushes = new Set<Set<string>>();
  readonly #creating = new WaitGroup();

  constructor(records: Records) {
    this.#records = records;
  }

  send(message: Outgoing, extra: Extra, post: Post, transaction?: object): Promise<string | undefined> {
    const { store } = this.#records;
    if (store.exists === false) throw store.missing('track');
    if (transaction && !store.holdsQueues)
      throw new NoticesError('UNSUPPORTED', 'track works in a transaction only with no separate store');
    const first = this.#prepare(message, extra);
    const sent = post(store.exists ? undefined : store.require('track')).then((id) => {
      if (id !== message.id) return id;
      const created = transaction ? this.#createIn(transaction, message, first) : this.#create(message, first);
      this.#creating.track(created);
      return created;
    });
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

  /** Runs a flush, and then `cleanUp` once the records of earlier sends exist. `cleanUp` gets the ids of later sends. */
  async aroundFlush(flush: () => Promise<void>, cleanUp: (later: ReadonlySet<string>) => Promise<void>): Promise<void> {
    const later = new Set<string>();
    this.#flushes.add(later);
    try {
      await flush();
      await this.#creating.idle(NEVER);
      await cleanUp(later);
    } finally {
      this.#flushes.delete(later);
    }
  }

  /** Marks the message as tracked, and returns how to make its first record. */
  #prepare(message: Outgoing, extra: Extra): () => Change<MessageRecord> {
    const { store, runtime } = this.#records;
    const { delayMs, key } = message;
    const calledAt = monotonicMs();
    for (const later of this.#flushes) later.add(message.id);
    addExtra(message, delayMs > 0 ? { ...extra, delayMs } : extra);
    // A message that waits behind its key is not among the delayed ones, where the broker would look for it.
    const shorten = (): void => {
      if (key !== undefined || !canWake(runtime.broker)) message.delayMs = partOf(delayMs, 0);
    };
    if (delayMs > 0 && runtime.broker.connection) shorten();
    else if (delayMs > 0) void runtime.broker.loaded.then(shorten);
    return () => {
      const record = firstRecord(message.createdAt, extra);
      if (delayMs === 0) return { value: record, version: FIRST_VERSION };
      const sentAt = Math.floor(store.clock.now() - (monotonicMs() - calledAt));
      return { value: { ...record, state: 'delayed', dueAt: sentAt + delayMs, deliveryAt: sentAt + message.delayMs } };
    };
  }

  async #create(message: Outgoing, first: () => Change<MessageRecord>): Promise<string> {
    const { store } = this.#records;
    // A quick worker has made the record already, and keeps it until this write can no longer come.
    const create = (record: MessageRecord | undefined): Change<MessageRecord> | undefined =>
      !record ? first() : record.staysUntil ? toSave({ ...record, staysUntil: undefined }, store.clock.now()) : undefined;
    try {
      if (!store.clock.known) await store.synchronised();
      await store.update(message.queue!, recordKey(message.id), create, ABSENT);
      return message.id;
    } catch (thrown) {
      const { code, message: text } = asNoticesError(thrown);
      throw new NoticesError(code, `Message ${message.id} was stored, but its record was not: ${text}`, {
        cause: thrown,
        mayBeStored: true,
      });
    }
  }

  async #createIn(transaction: object, message: Outgoing, first: () => Change<MessageRecord>): Promise<string> {
    const transactions = this.#records.runtime.broker.facet('transactions', 'transactions');
    await transactions.create?.(message.queue!, [toWrite(recordKey(message.id), first(), null)], transaction);
    return message.id;
  }
}
