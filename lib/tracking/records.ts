import { extraOf } from '../message/extra.js';
import type { Envelope } from '../pipe/index.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Draft, Known } from '../store/draft.js';
import type { Store } from '../store/store.js';
import { inState, isAlive, recordAt, recordKey, saveRecord, type MessageRecord } from './record.js';
import { Upgrades } from './upgrade.js';

/** Returns the record to write in its place, if any. It may run several times. */
export type RecordChange = (record: MessageRecord | undefined, now: number, draft: Draft) => MessageRecord | undefined;

export type FoundRecord = [id: string, known: Known<MessageRecord>];

/** Reads records, and changes them for those who do not hold their messages. */
export class Records {
  readonly store: Store;
  readonly runtime: Runtime;
  readonly upgrades: Upgrades;

  constructor(runtime: Runtime, store: Store) {
    this.runtime = runtime;
    this.store = store;
    this.upgrades = new Upgrades(store);
  }

  /** The entry as it is stored. */
  get(queue: string, id: string): Promise<Known<MessageRecord>> {
    const get = (): Promise<Known<MessageRecord>> => this.store.get(queue, recordKey(id));
    return this.upgrades.of(queue)?.then(get) ?? get();
  }

  /** The record as users see it now. */
  async current(queue: string, id: string): Promise<MessageRecord | undefined> {
    const { clock } = this.store;
    let { value: record } = await this.get(queue, id);
    // The worker may only be stalled. Writing that the result is lost keeps it from coming after somebody was told so.
    const giveUp: RecordChange = (found, now) => {
      if (!found?.resultDueFrom || isAlive(found, now)) return undefined;
      if (found.aliveUntil === undefined) return { ...found, aliveUntil: now + found.aliveForMs! };
      return inState(found, 'done', { finishedAt: now, resultLost: true, inBroker: found.inBroker });
    };
    if (record?.resultDueFrom && !isAlive(record, clock.now())) ({ record } = await this.change(queue, id, giveUp));
    return record && recordAt(record, clock.now());
  }

  /** Resolves with the record as it then is. `known` saves a read, and `ABSENT` will do for a record that is probably not there. */
  async change(
    queue: string,
    id: string,
    change: RecordChange,
    known?: Known<MessageRecord>,
  ): Promise<{ record: MessageRecord | undefined; changed: boolean }> {
    const { store } = this;
    const plan = (draft: Draft): { record: MessageRecord | undefined; changed: boolean } => {
      const [before, now] = [draft.get<MessageRecord>(recordKey(id)), store.clock.now()];
      const after = change(before, now, draft);
      if (after) saveRecord(draft, id, after, now);
      return { record: after ?? before, changed: after !== undefined };
    };
    return store.transact(queue, plan, new Map([[recordKey(id), known ?? (await this.get(queue, id))]]));
  }

  /** As `change`, for several messages of one queue, in one commit. */
  async changeAll(queue: string, ids: readonly string[], change: RecordChange, known?: readonly Known<MessageRecord>[]): Promise<void> {
    const [keys, found] = [ids.map(recordKey), known ?? (await Promise.all(ids.map((id) => this.get(queue, id))))];
    const plan = (draft: Draft): void => {
      const now = this.store.clock.now();
      for (const [index, key] of keys.entries()) {
        const after = change(draft.get<MessageRecord>(key), now, draft);
        if (after) saveRecord(draft, ids[index]!, after, now, key);
      }
    };
    await this.store.transact(queue, plan, new Map(keys.map((key, index) => [key, found[index]!])));
  }

  /** Adds to a draft that the broker is to deliver the message now, if it can end a delay. */
  wake(draft: Draft, id: string): void {
    if (this.store.holdsQueues) draft.wake = [id];
  }

  async hasAny(queue: string): Promise<boolean> {
    await this.upgrades.of(queue);
    return this.store.hasAny(queue, recordKey(''));
  }

  /** The queue's records, a page at a time, except those whose id or `uid` is in `spared`. */
  async *all(queue: string, spared: ReadonlySet<string>): AsyncGenerator<FoundRecord[]> {
    await this.upgrades.of(queue);
    for await (const page of this.store.range<MessageRecord>(queue, { prefix: recordKey('') }))
      yield page
        .map((entry): FoundRecord => [entry.key.slice(recordKey('').length), entry])
        .filter(([id, { value }]) => !spared.has(id) && !spared.has(value!.uid!));
  }

  /** The records that these messages have. */
  async of(queue: string, messages: readonly Envelope[]): Promise<FoundRecord[]> {
    const found = await Promise.all(messages.map(async ({ id }): Promise<FoundRecord> => [id, await this.get(queue, id)]));
    return found.filter(([, { value }], index) => value && value.uid === extraOf(messages[index]!)?.uid);
  }
}
