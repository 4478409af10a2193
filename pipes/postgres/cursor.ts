import { LEVEL_SIZE } from './sql/constants.js';

// A statement of the pipe's own has committed this long after it numbered its rows.
const COMMIT_MS = 1000;
// A take from the start that costs less than this is not worth avoiding.
const CHEAP_MS = 2;
// Takes from the start get at most about a tenth of the time.
const RESCAN_SPACING = 10;

export type Start = readonly [rescan: boolean, fromSeqs: number[], fromDue: number, fromChange: number];

/** Lower for a higher priority. */
const levelOf = (seq: number): number => Math.floor(seq / LEVEL_SIZE);

/** What a take says of its search. */
export interface Scan {
  now: number;
  /** The highest `seq` given out so far, to any row. */
  lastSeq: number;
  tookMs: number;
  /** It left delayed messages or keys for the next take to make ready. */
  more: boolean;
}

/**
 * Where a consumer's next take starts to search. Deleted rows stay in the index until a vacuum, which any open transaction
 * holds back, so a search from the start can cross millions of them. Most takes therefore go on from where the last ended.
 * Now and then one rescans from the start, and finds what was handed back, what lapsed and what a user committed late.
 */
export class Cursor {
  /** When the next rescan is due, by `performance.now()`. */
  rescanAt = 0;
  /** A value of the sequence for each level that this consumer has met. Others are searched from their start. */
  readonly #positions = new Map([[0, 0]]);
  #from: [due: number, change: number] = [0, 0];
  /** No send that is still running has a `seq` below this. The cursor stays behind it, so that it passes over none of them. */
  #committedSeq = 0;
  #sample: { seq: number; at: number } | undefined;

  start(): Start {
    const now = performance.now();
    if (this.#sample && now - this.#sample.at >= COMMIT_MS) {
      this.#committedSeq = this.#sample.seq;
      this.#sample = undefined;
    }
    if (now >= this.rescanAt) return [true, [], 0, 0];
    const seqs = Array.from(this.#positions, ([level, position]) => level * LEVEL_SIZE + position);
    return [false, seqs.toSorted((a, b) => a - b), ...this.#from];
  }

  /** Forgets where it was, as it must after a crash or a failover, when the sequence may have gone back. */
  reset(): void {
    this.rescanAt = this.#committedSeq = 0;
    this.#from = [0, 0];
    for (const level of this.#positions.keys()) this.#positions.set(level, 0);
    this.#sample = undefined;
  }

  advance([rescan, , fromDue, fromChange]: Start, { now, lastSeq, tookMs, more }: Scan, lastTaken: number | undefined): void {
    if (lastSeq < (this.#sample?.seq ?? this.#committedSeq)) return this.reset();
    const at = performance.now();
    this.#sample ??= { seq: lastSeq, at };
    if (rescan && this.rescanAt <= at) this.rescanAt = tookMs < CHEAP_MS ? 0 : at + tookMs * RESCAN_SPACING;
    const last = lastTaken === undefined ? Infinity : levelOf(lastTaken);
    if (lastTaken !== undefined) this.#positions.set(last, Math.min(this.#committedSeq, lastTaken - last * LEVEL_SIZE + 1));
    for (const level of this.#positions.keys()) {
      if (level < last) this.#positions.set(level, this.#committedSeq);
      // It did not get that far.
      else if (level > last && rescan) this.#positions.set(level, 0);
    }
    this.#from = more ? [fromDue, fromChange] : [now - COMMIT_MS, this.#committedSeq];
  }
}
