import { NoticesError, type Disposition } from '../pipe/index.js';
import type { Draft } from '../store/draft.js';
import type { Fence } from './fence.js';
import type { MessageRecord } from './record.js';

/** Adds writes to a draft, and returns the record to write with them, if it changes. It may run several times. */
export type Save = (draft: Draft, record: MessageRecord) => MessageRecord | void;

/** Saves that share a commit. */
interface Group {
  saves: Save[];
  saved?: Promise<unknown>;
  isSaved?: true;
}

/** The writes that are made while a message runs. Those that wait for their turn share a commit. */
export class Saves {
  readonly #fence: Fence;
  readonly #plan: (draft: Draft, saves: readonly Save[]) => Disposition;
  #waiting: Group | undefined;
  #latest: Group | undefined;

  constructor(fence: Fence, plan: (draft: Draft, saves: readonly Save[]) => Disposition) {
    this.#fence = fence;
    this.#plan = plan;
  }

  add(save: Save): Promise<unknown> {
    if (this.#waiting) return (this.#waiting.saves.push(save), this.#waiting.saved!);
    const ahead = this.#fence.isIdle ? undefined : this.#latest;
    const group: Group = (this.#waiting = this.#latest = { saves: [save] });
    const plan = (draft: Draft): Disposition => {
      if (this.#waiting === group) this.#waiting = undefined;
      // These may build on the saves that they waited behind, so they fail with those.
      if (ahead && !ahead.isSaved) throw new NoticesError('UNAVAILABLE', 'An earlier save of this message failed.');
      return this.#plan(draft, group.saves);
    };
    return (group.saved = this.#fence.commit(plan, () => (group.isSaved = true)));
  }
}
