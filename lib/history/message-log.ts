import type { PassProgress } from '../flows/pass.js';
import { Deque } from '../pipe/index.js';
import { pack } from '../store/values.js';
import { RESULT_BYTES } from '../tracking/outcome.js';
import type { LogMark } from '../tracking/record.js';
import type { Save } from '../tracking/saves.js';
import type { TrackedDelivery } from '../tracking/tracked-delivery.js';
import { LogWriter } from './log-writer.js';
import { MOST_BYTES, MOST_LINES, sizeOf, type Line } from './log.js';

// A later attempt compares this many lines, of those that follow the last saved outcome.
const MOST_HASHES = 50;

/** A line, and where in its pass it was logged. */
interface PlacedLine {
  line: Line;
  /** `count` includes this line. */
  mark: LogMark;
  hash: number | undefined;
  /** It came after the pass began something that no earlier one did. */
  isNew: boolean;
}

/** FNV-1a. A false match only drops a line that a retried flow logs at the very place where it logged another. */
function hashOf(text = ''): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}

/**
 * `message.log` for one delivery. A flow runs from its top on every pass, so this leaves out the lines that an earlier pass logged:
 *
 * - those that come before an outcome which the journal has;
 * - after the last of those, as many as the same attempt logged there before, or those that an earlier attempt logged there alike.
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
  #mark: LogMark | undefined;

  constructor(tracked: TrackedDelivery, save: (save: Save) => Promise<unknown>, progress: () => PassProgress | undefined) {
    const { journal, log } = tracked.record;
    [this.#tracked, this.#progress, this.#earlier, this.#mayReplay] = [tracked, progress, log?.mark, journal !== undefined];
    this.#writer = new LogWriter(tracked, save);
  }

  append(value: unknown): Promise<unknown> | undefined {
    const { lease, families, record } = this.#tracked;
    const line: Line = [
      Math.round(families.records.store.clock.now()),
      pack(lease.manager.runtime.codec, value, 'A log entry', RESULT_BYTES),
    ];
    const { position = 0, isSilent, hasBegun = false } = this.#progress() ?? {};
    if (isSilent) return undefined;
    const before = this.#mark?.position === position ? this.#mark : { position, attempt: record.attempt, count: 0, hashes: [] };
    const hash = position > 0 && before.count < MOST_HASHES ? hashOf(line[1]?.[1]) : undefined;
    const hashes = hash === undefined ? before.hashes : [...before.hashes, hash];
    const mark = (this.#mark = { position, attempt: before.attempt, count: before.count + 1, hashes });
    if (!this.#mayReplay) return (this.#writer.add(line, mark), this.#writer.save());
    this.#held.push({ line, mark, hash, isNew: hasBegun });
    this.#heldBytes += sizeOf(line);
    while (this.#held.length > MOST_LINES || this.#heldBytes > MOST_BYTES) this.#heldBytes -= sizeOf(this.#held.shift()!.line);
    return this.#progress()?.hasCaughtUp && this.release() ? this.#writer.save() : undefined;
  }

  /** While the message runs: saves the lines that are held, if the pass will replay no more. */
  check(): Promise<unknown> | undefined {
    const { hasCaughtUp, hasBegun } = this.#progress() ?? {};
    return (hasCaughtUp || hasBegun) && this.release() ? this.#writer.save() : undefined;
  }

  /** Lets the new ones of the lines that are held go with the next write. Returns whether there are any. */
  release(): boolean {
    const { replayedTo = 0 } = this.#progress() ?? {};
    let hasNew = false;
    for (let held; (held = this.#held.shift());) {
      if (this.#isRepeat(held, replayedTo)) continue;
      this.#writer.add(held.line, held.mark);
      hasNew = true;
    }
    this.#heldBytes = 0;
    return hasNew;
  }

  #isRepeat({ mark, hash, isNew }: PlacedLine, replayedTo: number): boolean {
    const earlier = this.#earlier;
    if (isNew || mark.position < replayedTo) return !isNew;
    if (earlier?.position !== mark.position) return false;
    return earlier.attempt === mark.attempt ? mark.count <= earlier.count : hash !== undefined && earlier.hashes[mark.count - 1] === hash;
  }
}
