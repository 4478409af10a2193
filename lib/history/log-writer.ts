import { Deque } from '../pipe/index.js';
import { attempt } from '../runtime/reporting-promise.js';
import { merged } from '../store/merged.js';
import { logPrefix, numbered } from '../tracking/history.js';
import type { LogEnd, LogMark } from '../tracking/record.js';
import type { Save } from '../tracking/saves.js';
import type { TrackedDelivery } from '../tracking/tracked-delivery.js';
import { deleteDropped, isDropped, isGone, sizeOf, type Chunk, type Line } from './log.js';

const CHUNK_LINES = 1000;
const CHUNK_BYTES = 64 * 1024;
// Past its limits, a log is cut each time that it has grown by this much.
const CUT_LINES = 2000;
const CUT_BYTES = 1024 * 1024;

const cutsBy = ({ lines, bytes }: LogEnd): number => Math.floor(lines / CUT_LINES + bytes / CUT_BYTES);

/**
 * Appends one delivery's lines to its message's log. Only the holder of the lease does, so it can number them at once.
 * Each write, and the disposition too, carries all the lines that the record does not count yet. So a write that fails loses none.
 */
export class LogWriter {
  readonly #tracked: TrackedDelivery;
  readonly #save: () => Promise<unknown>;
  readonly #unsaved = new Deque<Chunk>();
  /** A chunk takes no more lines once it has been drafted, since a reader may have passed it. */
  #open: Chunk | undefined;
  #end: LogEnd;
  /** How many times it has grown by enough for a cut. */
  #cuts: number;
  #mark: LogMark | undefined;
  #next: Promise<unknown> | undefined;

  constructor(tracked: TrackedDelivery, save: () => Promise<unknown>) {
    const { lines = 0, bytes = 0 } = tracked.record.log ?? {};
    [this.#tracked, this.#save, this.#end, this.#cuts] = [tracked, save, { lines, bytes }, cutsBy({ lines, bytes })];
    tracked.saveLog = this.#draft;
  }

  add(line: Line, mark: LogMark): void {
    const { lines, bytes } = this.#end;
    if (!this.#open || this.#open.lines.length === CHUNK_LINES || bytes - this.#open.offset >= CHUNK_BYTES) {
      while (this.#unsaved.length > 0 && isGone(this.#unsaved.at(0)!, this.#end)) this.#unsaved.shift();
      this.#unsaved.push((this.#open = { attempt: mark.attempt, index: lines, offset: bytes, at: line[0], lines: [] }));
    }
    line[0] -= this.#open.at;
    this.#open.lines.push(line);
    this.#end = { lines: lines + 1, bytes: bytes + sizeOf(line) };
    this.#mark = mark;
  }

  /** Resolves once the lines so far are saved. Those of one turn share a write, and this promise. */
  save(): Promise<unknown> {
    if (this.#next) return this.#next;
    const write = async (): Promise<void> => {
      await Promise.resolve();
      this.#next = undefined;
      const end = this.#end;
      await this.#save();
      this.#cut(end);
    };
    return (this.#next = attempt(this.#tracked.lease.manager.runtime.events, write));
  }

  readonly #draft: Save = (draft, record) => {
    const unsaved = this.#unsaved;
    while (unsaved.length > 0 && unsaved.at(0)!.index < (record.log?.lines ?? 0)) unsaved.shift();
    this.#open = undefined;
    if (unsaved.length === 0 && (record.log?.lines ?? 0) >= this.#end.lines) return record;
    const prefix = logPrefix(this.#tracked.lease.delivery.id, record);
    for (let place = 0, chunk; (chunk = unsaved.at(place)); place++) draft.set(prefix + numbered(chunk.index), { value: chunk });
    return merged(record, { log: { lines: this.#end.lines, bytes: this.#end.bytes, mark: this.#mark! } });
  };

  #cut(end: LogEnd): void {
    if (!isDropped(0, 0, end) || cutsBy(end) <= this.#cuts) return;
    this.#cuts = cutsBy(end);
    const { lease, families, record } = this.#tracked;
    const { store } = families.records;
    // What a failed cut leaves goes with the next.
    store.pending.track(deleteDropped(store, lease.manager.queue, logPrefix(lease.delivery.id, record), end).catch(() => {}));
  }
}
