import { Deque } from '../pipe/index.js';
import type { Draft } from '../store/draft.js';
import { merged } from '../store/merged.js';
import { logPrefix, numbered } from '../tracking/history.js';
import type { LogEnd, LogMark, MessageRecord } from '../tracking/record.js';
import type { Save } from '../tracking/saves.js';
import type { TrackedDelivery } from '../tracking/tracked-delivery.js';
import { deleteDropped, isDropped, MOST_BYTES, MOST_LINES, sizeOf, type Chunk, type Line } from './log.js';

const CHUNK_LINES = 1000;
const CHUNK_BYTES = 64 * 1024;
// Past its limits, a log is cut each time that it has grown by this much.
const CUT_LINES = 2000;
const CUT_BYTES = 1024 * 1024;

/** Lines that wait to be saved. Of more than a log can hold, the oldest are only counted. */
export class PendingLines<T> {
  readonly items = new Deque<T>();
  readonly dropped: LogEnd = { lines: 0, bytes: 0 };
  readonly #sizeOf: (item: T) => number;
  #bytes = 0;

  constructor(size: (item: T) => number) {
    this.#sizeOf = size;
  }

  add(item: T): void {
    this.items.push(item);
    this.#bytes += this.#sizeOf(item);
    while (this.items.length > MOST_LINES || this.#bytes > MOST_BYTES) {
      const bytes = this.#sizeOf(this.items.shift()!);
      this.#bytes -= bytes;
      this.dropped.lines++;
      this.dropped.bytes += bytes;
    }
  }

  *[Symbol.iterator](): Generator<T> {
    for (let index = 0; index < this.items.length; index++) yield this.items.at(index)!;
  }
}

/** Lines that share a save. More join until that is drafted. */
interface Batch {
  lines: PendingLines<Line>;
  mark: LogMark;
  saved: Promise<unknown>;
}

/** Appends one delivery's lines to its message's log. */
export class LogWriter {
  /** Resolves once all the lines so far have their answers. */
  idle: Promise<unknown> | undefined;
  readonly #tracked: TrackedDelivery;
  readonly #save: (save: Save) => Promise<unknown>;
  #open: Batch | undefined;
  /** An acknowledgement in a transaction writes the record as it was then, so the record may know of fewer lines than this. */
  #end: LogEnd = { lines: 0, bytes: 0 };

  constructor(tracked: TrackedDelivery, save: (save: Save) => Promise<unknown>) {
    this.#tracked = tracked;
    this.#save = save;
  }

  append(line: Line, mark: LogMark): Promise<unknown> {
    if (this.#open) {
      this.#open.lines.add(line);
      this.#open.mark = mark;
      return this.#open.saved;
    }
    const batch = (this.#open = { lines: new PendingLines(sizeOf), mark } as Batch);
    batch.lines.add(line);
    const close = (): void => void (this.#open === batch && (this.#open = undefined));
    let [from, to] = [this.#end, this.#end];
    const save: Save = (draft, record) => {
      close();
      from = record.log && record.log.lines > this.#end.lines ? record.log : this.#end;
      to = this.#addChunks(draft, record, batch.lines, from);
      return merged(record, { log: { lines: to.lines, bytes: to.bytes, mark: batch.mark } });
    };
    batch.saved = this.#save(save).then(() => this.#saved(from, to));
    this.idle = batch.saved.catch(close);
    return batch.saved;
  }

  /** Returns where the log then ends. */
  #addChunks(draft: Draft, record: MessageRecord, lines: PendingLines<Line>, from: LogEnd): LogEnd {
    const end = { lines: from.lines + lines.dropped.lines, bytes: from.bytes + lines.dropped.bytes };
    const chunks: Chunk[] = [];
    for (const line of lines) {
      const last = chunks.at(-1);
      if (last && last.lines.length < CHUNK_LINES && end.bytes - last.offset < CHUNK_BYTES) last.lines.push(line);
      else chunks.push({ attempt: this.#tracked.record.attempt, index: end.lines, offset: end.bytes, lines: [line] });
      end.lines++;
      end.bytes += sizeOf(line);
    }
    const prefix = logPrefix(this.#tracked.lease.delivery.id, record);
    for (const chunk of chunks) draft.set(prefix + numbered(chunk.index), { value: chunk });
    return end;
  }

  #saved(from: LogEnd, to: LogEnd): void {
    this.#end = to;
    const passes = (size: keyof LogEnd, step: number): boolean => Math.floor(from[size] / step) < Math.floor(to[size] / step);
    if (!isDropped(0, 0, to) || !(passes('lines', CUT_LINES) || passes('bytes', CUT_BYTES))) return;
    const { lease, families, record } = this.#tracked;
    const { store } = families.records;
    // What a failed cut leaves goes with the next.
    store.pending.track(deleteDropped(store, lease.manager.queue, logPrefix(lease.delivery.id, record), to).catch(() => {}));
  }
}
