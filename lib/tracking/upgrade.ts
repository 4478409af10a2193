import QuickLRU from 'quick-lru';
import { v5 } from 'uuid';
import type { Draft } from '../store/draft.js';
import type { Store } from '../store/store.js';
import { entryKey, type JournalEntry } from './journal.js';
import { hasEnded, inState, recordKey, saveRecord, type MessageRecord, type Wait } from './record.js';

// Release 0.2.0 kept three kinds of entry beside a record: `step:ID:N`, `wait:ID` and `committed:ID`. This file moves them into
// the record and its journal. Its records need no change, and nothing else here knows of that format.

const GATHER_IDS = '3c8a3a52-0c0b-4f0e-8a55-0f6b1d7c9e44';
const AT_ONCE = 50;

/** The record of a message that had steps and no record. It may be a dead letter or not, so it has no `finishedAt`, and any delivery goes on. */
const UNKNOWN: MessageRecord = { state: 'dead', attempt: 0, createdAt: 0, keepMs: 0, hidden: true, inBroker: true };

async function readSteps(store: Store, queue: string, id: string): Promise<JournalEntry[]> {
  const steps: JournalEntry[] = [];
  for await (const page of store.range<JournalEntry>(queue, { prefix: `step:${id}:` }))
    for (const { key, value } of page) if (key.slice(5, key.lastIndexOf(':')) === id) steps[Number(key.slice(6 + id.length))] = value!;
  return steps.map((step, index): JournalEntry => {
    const entry = { ...step, started: index };
    if (step.children === undefined) return { ...entry, kind: step.until === undefined ? 'step' : 'sleep' };
    return { ...entry, kind: 'gather', gather: v5(`${queue}\n${id}\n${step.name}`, GATHER_IDS) };
  });
}

function convert(draft: Draft, id: string, steps: JournalEntry[], store: Store): void {
  const [wait, committed] = [draft.get<Partial<Wait>>(`wait:${id}`), draft.get(`committed:${id}`)];
  // Another instance may have converted them meanwhile.
  const hasSteps = steps.length > 0 && draft.get(`step:${id}:0`) !== undefined;
  if (!hasSteps && !wait && !committed) return;
  const now = store.clock.now();
  let record = draft.get<MessageRecord>(recordKey(id)) ?? UNKNOWN;
  if (hasSteps) {
    const [journal, oldGathers] = [store.broker.clock.newId(), steps.flatMap(({ gather }) => gather ?? [])];
    record = {
      ...record,
      journal,
      ...(oldGathers.length > 0 && { hasChildren: true, oldGathers }),
      ...(record.state === 'dead' && { inBroker: true }),
    };
    steps.forEach((step, index) => {
      draft.set(entryKey(journal, index), { value: step });
      draft.set(`step:${id}:${index}`, { value: undefined });
    });
  }
  if (committed && record.state !== 'done') record = inState(record, 'done', { finishedAt: now, error: undefined, resultLost: true });
  else if (wait?.since !== undefined && (record.hidden || !hasEnded(record)) && record.state !== 'running')
    record = inState(record, 'delayed', { wait: { until: wait.until, gathers: wait.gathers, since: wait.since } });
  if (record !== UNKNOWN) saveRecord(draft, id, record, now);
  for (const kind of ['wait', 'committed']) draft.set(`${kind}:${id}`, { value: undefined });
}

async function upgrade(store: Store, queue: string): Promise<void> {
  const convertOne = async (id: string): Promise<void> => {
    const steps = await readSteps(store, queue, id);
    await store.transact(queue, (draft) => convert(draft, id, steps, store));
  };
  const kinds = ['step', 'wait', 'committed'];
  const found = await Promise.all(kinds.map((kind) => store.hasAny(queue, `${kind}:`)));
  for (const kind of kinds.filter((_, index) => found[index])) {
    for await (const keys of store.list(queue, kind)) {
      const ids = [...new Set(kind === 'step' ? keys.map((key) => key.slice(0, key.lastIndexOf(':'))) : keys)];
      while (ids.length > 0) await Promise.all(ids.splice(0, AT_ONCE).map(convertOne));
    }
  }
}

/** Converts a queue's entries before this instance first uses its records. */
export class Upgrades {
  readonly #store: Store;
  /** `true` once it is done. */
  readonly #queues = new QuickLRU<string, Promise<void> | true>({ maxSize: 10_000 });

  constructor(store: Store) {
    this.#store = store;
  }

  /** Returns what to wait for, if anything. */
  of(queue: string): Promise<void> | undefined {
    const known = this.#queues.get(queue);
    if (known) return known === true ? undefined : known;
    const upgrading = upgrade(this.#store, queue);
    this.#queues.set(queue, upgrading);
    upgrading.then(
      () => this.#queues.set(queue, true),
      () => this.#queues.delete(queue),
    );
    return upgrading;
  }
}
