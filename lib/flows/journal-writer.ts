import type { Draft } from '../store/draft.js';
import { entryKey, type JournalEntry } from '../tracking/journal.js';
import type { MessageRecord } from '../tracking/record.js';
import type { Save } from '../tracking/saves.js';
import type { TrackedDelivery } from '../tracking/tracked-delivery.js';

/** What a flow needs of the delivery whose handler it serves. */
export interface FlowOwner {
  tracked: TrackedDelivery;
  /** Makes sure that the record says that this delivery runs. Resolves with false if it must not, and has been settled. */
  start(): Promise<boolean>;
  save(save: Save): Promise<unknown>;
}

/** Adds other writes to an entry's commit, and returns the fields of the record to change. */
export type WithEntry = (draft: Draft, record: MessageRecord) => Partial<MessageRecord> | void;

/** Appends to a message's journal. */
export class JournalWriter {
  readonly id: string;
  readonly #owner: FlowOwner;
  #nextIndex: number;

  constructor(owner: FlowOwner, id: string, nextIndex: number) {
    this.id = id;
    this.#owner = owner;
    this.#nextIndex = nextIndex;
  }

  /** Takes the next place. A failure takes one when the handler is told, and is saved there later or never. */
  reserve(): number {
    return this.#nextIndex++;
  }

  append(entry: JournalEntry, more?: WithEntry, index = this.reserve()): Promise<unknown> {
    this.#owner.tracked.lease.hasSteps = true;
    return this.#owner.save((draft, record) => {
      draft.set(entryKey(this.id, index), { value: entry });
      const fields = more?.(draft, record);
      const isKnown = record.journal && (record.undoable || !entry.undoable) && !fields;
      return isKnown
        ? record
        : Object.assign({}, record, { journal: this.id, unsent: undefined, undoable: record.undoable ?? entry.undoable }, fields);
    });
  }
}
