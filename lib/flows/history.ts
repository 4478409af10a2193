import type { JournalEntry, NumberedEntry } from '../tracking/journal.js';

/** What the journal says of one call of the handler's. */
export interface CallHistory {
  name: string;
  /** Orders the calls by when they were started. */
  started: number;
  /** The start of a wait, or a step's latest failed try. */
  start?: JournalEntry;
  /** What the handler was told. */
  outcome?: NumberedEntry;
  undo?: JournalEntry;
  /** Why its latest undo failed. It stays when the flow gives up on that. */
  undoError?: string | undefined;
}

/** The `nth` of a patch. */
export const PATCH = -1;

/** Steps, sleeps and gathers share their names. Waits for events and patches have their own. */
export const callKey = ({ name, nth }: Pick<JournalEntry, 'name' | 'nth'>): string => (nth === undefined ? name : `${name}\n${nth}`);

const isUndone = ({ undo }: CallHistory): boolean => undo !== undefined && undo.error === undefined;

/** A journal, read by call. */
export class History {
  readonly calls = new Map<string, CallHistory>();
  /** The index of the next entry. A failure that was never saved leaves a gap. */
  nextIndex = 0;
  gathers = 0;
  /** Whether an undo has run since the flow last started again. */
  hasUndos = false;

  constructor(entries: readonly NumberedEntry[]) {
    for (const entry of entries) this.#add(entry);
  }

  /** The finished steps that have an undo which has yet to run, the latest started first. */
  toUndo(): CallHistory[] {
    return [...this.calls.values()].filter(({ outcome, undo }) => outcome?.undoable && !undo).toSorted((a, b) => b.started - a.started);
  }

  /**
   * Whether older code went past the point that a pass has reached, when it has been told the outcomes before `position`.
   * It did if it started, after the last of those, something that this pass has not asked for.
   */
  goesPast(position: number, asked: ReadonlySet<string>): boolean {
    const calls = [...this.calls].filter(([, { outcome }]) => outcome?.kind !== 'patch');
    const told = calls.filter(([key, { outcome }]) => asked.has(key) && outcome && outcome.index < position);
    const latest = told.reduce((most, [, { started }]) => Math.max(most, started), 0);
    return calls.some(([key, { started }]) => started >= latest && !asked.has(key));
  }

  /** Forgets the earliest step that was undone, and all that was started after it, and returns those. A step whose undo failed still stands, so it stays. */
  restart(): CallHistory[] {
    const forgotten: CallHistory[] = [];
    let earliest = Infinity;
    for (const call of this.calls.values()) if (isUndone(call)) earliest = Math.min(earliest, call.started);
    for (const [key, call] of this.calls) {
      if (call.started >= earliest && (isUndone(call) || !call.outcome?.undoable) && this.calls.delete(key)) forgotten.push(call);
      delete call.undo;
    }
    this.hasUndos = false;
    return forgotten;
  }

  #add(entry: NumberedEntry): void {
    const { kind, name, started = 0 } = entry;
    this.nextIndex = entry.index + 1;
    if (kind === 'restart') return void this.restart();
    if (kind === 'gaveUp') return this.calls.forEach((call) => isUndone(call) || delete call.undo);
    if (kind === 'uncaught') return void this.calls.delete(name);
    const call = this.calls.get(callKey(entry)) ?? { name, started };
    this.calls.set(callKey(entry), call);
    if (kind === 'gather') this.gathers++;
    if (kind === 'undo') [call.undo, call.undoError, this.hasUndos] = [entry, entry.error, true];
    else if (kind === 'step' || kind === 'failure' || kind === 'ended' || kind === 'patch') call.outcome = entry;
    else call.start = entry;
  }
}
