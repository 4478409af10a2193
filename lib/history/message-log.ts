import type { PassProgress } from '../flows/pass.js';
import { Deque } from '../pipe/index.js';
import { pack } from '../store/values.js';
import { RESULT_BYTES } from '../tracking/outcome.js';
import type { LogMark } from '../tracking/record.js';
import type { TrackedDelivery } from '../tracking/tracked-delivery.js';
import { LogWriter } from './log-writer.js';
import { lineOf, MOST_BYTES, MOST_LINES, sizeOf, textOf, type Line } from './log.js';

// A flow's record has a hash of this many of its latest lines.
const MOST_HASHES = 50;

/** A line, and where in its pass it was logged. */
interface PlacedLine {
  line: Line;
  /** `count` includes this line. */
  mark: Omit<LogMark, 'hashes'>;
  hash: number | undefined;
  isNew: boolean;
}

/** FNV-1a. A false match only drops a line that a flow logs right after its replay. */
function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}

/**
 * `message.log` for one delivery. A flow runs from its top on every pass, so this leaves out the lines that an earlier pass logged:
 *
 * - those that come before an outcome which the journal has;
 * - after the last of those, as many as it logged there before it waited, and any that is the same as one of the log's latest.
 *
 * Which outcomes the handler will ask for is not known in advance, so a pass that replays holds its lines until it has caught up.
 */
export class MessageLog {
  readonly #tracked: TrackedDelivery;
  readonly #writer: LogWriter;
  readonly #progress: () => PassProgress | undefined;
  readonly #earlier: LogMark | undefined;
  readonly #mayReplay: boolean;
  readonly #held = new Deque<PlacedLine>();
  #heldBytes = 0;
  #mark: PlacedLine['mark'] | undefined;
  #hashes: readonly number[];
  /** Those of earlier passes' lines that no line of this one has matched. */
  readonly #unmatched: number[];

  constructor(tracked: TrackedDelivery, save: () => Promise<unknown>, progress: () => PassProgress | undefined) {
    const { journal, log } = tracked.record;
    [this.#tracked, this.#progress, this.#earlier, this.#mayReplay] = [tracked, progress, log?.mark, journal !== undefined];
    this.#hashes = log?.mark.hashes ?? [];
    this.#unmatched = [...this.#hashes];
    this.#writer = new LogWriter(tracked, save);
  }

  append(value: unknown): Promise<unknown> | undefined {
    const { lease, families, record } = this.#tracked;
    const line = lineOf(
      Math.round(families.records.store.clock.now()),
      pack(lease.manager.runtime.codec, value, 'A log entry', RESULT_BYTES),
    );
    const progress = this.#progress();
    const { position = 0, isSilent, isNew = false } = progress ?? {};
    if (isSilent) return undefined;
    const count = this.#mark?.position === position ? this.#mark.count + 1 : 1;
    const mark = (this.#mark = { position, attempt: record.attempt, count });
    const placed = { line, mark, hash: progress || this.#mayReplay ? hashOf(textOf(line)) : undefined, isNew };
    if (!this.#mayReplay) return (this.#add(placed), this.#writer.save());
    this.#held.push(placed);
    this.#heldBytes += sizeOf(line);
    while (this.#held.length > MOST_LINES || this.#heldBytes > MOST_BYTES) this.#heldBytes -= sizeOf(this.#held.shift()!.line);
    return progress?.hasCaughtUp && this.release() ? this.#writer.save() : undefined;
  }

  /** While the message runs: saves the lines that are held, if the pass will replay no more. */
  check(): Promise<unknown> | undefined {
    const { hasCaughtUp, hasBegun } = this.#progress() ?? {};
    return (hasCaughtUp || hasBegun) && this.release() ? this.#writer.save() : undefined;
  }

  /** Lets the new ones of the lines that are held go with the next write. Returns whether there are any. */
  release(): boolean {
    const progress = this.#progress();
    let hasNew = false;
    for (let held; (held = this.#held.shift());) {
      if (this.#isRepeat(held, progress)) continue;
      this.#add(held);
      hasNew = true;
    }
    this.#heldBytes = 0;
    return hasNew;
  }

  #add({ line, mark: { position, attempt, count }, hash }: PlacedLine): void {
    if (hash !== undefined) this.#hashes = [...this.#hashes.slice(1 - MOST_HASHES), hash];
    this.#writer.add(line, { position, attempt, count, hashes: this.#hashes });
  }

  #isRepeat({ mark, hash, isNew }: PlacedLine, progress: PassProgress | undefined): boolean {
    // An attempt that never came to a step has replayed nothing.
    if (isNew || !progress) return false;
    const [earlier, match] = [this.#earlier, this.#unmatched.indexOf(hash!)];
    if (match >= 0) this.#unmatched.splice(match, 1);
    const isSamePlace = progress.resumesWait && earlier?.attempt === mark.attempt && earlier.position === mark.position;
    return match >= 0 || mark.position < progress.replayedTo || (isSamePlace && mark.count <= earlier.count);
  }
}
