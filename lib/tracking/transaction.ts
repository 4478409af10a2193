import { extraOf } from '../message/extra.js';
import { NoticesError, within, type Commit, type Outgoing } from '../pipe/index.js';
import { Draft } from '../store/draft.js';
import { TIMEOUT_MS } from '../work/executions.js';
import { unindexUnseen } from './indexes.js';
import { done } from './outcome.js';
import { recordKey, saveRecord, type MessageRecord } from './record.js';
import type { TrackedDelivery } from './tracked-delivery.js';

/**
 * The record of a message that is acknowledged in the user's transaction. It becomes `done` in that transaction, so nothing has to
 * guess whether that was committed. Only the result comes later, since the handler returns after its commit.
 */
export class TransactionRecord {
  readonly #tracked: TrackedDelivery;
  /** Names this delivery in `resultDueFrom`. */
  readonly #name: string;

  constructor(tracked: TrackedDelivery) {
    const { store } = tracked.families.records;
    if (!store.holdsQueues)
      throw new NoticesError(
        'UNSUPPORTED',
        'A message that is tracked or has steps can be acknowledged in a transaction only with no separate store.',
      );
    this.#tracked = tracked;
    this.#name = store.newVersion();
  }

  commit(): Commit {
    const { lease, record, progress, families } = this.#tracked;
    const [{ store }, { id }] = [families.records, lease.delivery];
    const [draft, now] = [
      new Draft(new Map([[recordKey(id), { value: record, version: undefined }]]), store.newVersion()),
      store.clock.now(),
    ];
    const needsCopy = record.hasChildren ?? ((record.excludes ?? extraOf(lease.delivery)?.schedule) === undefined ? undefined : true);
    const pending = lease.execution?.canSuspend ? { resultDueFrom: this.#name, aliveForMs: lease.leaseMs } : undefined;
    saveRecord(draft, id, { ...done({ ...this.#withLog(draft, record), ...progress }, lease, now), ...pending, inBroker: needsCopy }, now);
    unindexUnseen(draft, id, record);
    // No worker is certain to be alive after the commit. The one that gets this copy finds the record done,
    // and releases the children, or lets the schedule or the next debounced message go on.
    if (needsCopy) draft.send = [this.#copy()];
    return draft;
  }

  isCommitted(record: MessageRecord | undefined): boolean {
    return record?.resultDueFrom === this.#name;
  }

  /** For a handler that goes on after its commit: saves its progress and its log, and shows that its worker is alive. Resolves with whether it did. */
  async keepAlive(): Promise<boolean> {
    const { lease, progress } = this.#tracked;
    return (await this.#change((record, now) => ({ ...record, ...progress, aliveUntil: now + lease.leaseMs }))).changed;
  }

  /** Waits for the commit, and adds the result. Resolves with whether it saw the commit. */
  async finish(): Promise<boolean> {
    const { lease, progress, families, record: started } = this.#tracked;
    const { runtime } = lease.manager;
    const giveUpAt = runtime.clock.monotonicMs() + TIMEOUT_MS;
    for (let tries = 0; ; tries++) {
      const isLastLook = runtime.phase !== 'open' || runtime.clock.monotonicMs() > giveUpAt;
      const { record, changed } = await this.#change((found, now) => ({
        ...done({ ...found, ...progress }, lease, now),
        inBroker: found.inBroker,
        staysUntil: found.staysUntil,
      }));
      if (changed || (record?.state === 'done' && !record.resultDueFrom)) return families.tellParent(record!).then(() => true);
      // After a rollback, the next delivery changes the record.
      if (isLastLook || (record && (record.state !== started.state || record.attempt !== started.attempt))) return false;
      // Whoever reads the record gives up the result a lease after the commit.
      await within(runtime.clock, lease.leaseMs / 3, families.records.store.broker.pause(tries));
    }
  }

  #change(change: (record: MessageRecord, now: number) => MessageRecord): Promise<{ record: MessageRecord | undefined; changed: boolean }> {
    const { lease, families } = this.#tracked;
    // A first step between the acknowledgement and the commit began a journal that the committed record does not name.
    const { journal } = this.#tracked.record;
    return families.records.change(lease.manager.queue, lease.delivery.id, (found, now, draft) =>
      this.isCommitted(found) ? change(this.#withLog(draft, { journal, ...found! }), now) : undefined,
    );
  }

  #withLog(draft: Draft, record: MessageRecord): MessageRecord {
    return this.#tracked.saveLog?.(draft, record) ?? record;
  }

  #copy(): Outgoing {
    const { delivery, manager } = this.#tracked.lease;
    const { id, createdAt, contentType = '', body, headers } = delivery;
    const absent = { expiresAt: undefined, key: undefined, channel: undefined, dedupe: undefined };
    return {
      id: manager.runtime.clock.newId(),
      keptId: id,
      queue: manager.queue,
      createdAt,
      contentType,
      body,
      headers,
      delayMs: 0,
      mandatory: false,
      ...absent,
    };
  }
}
