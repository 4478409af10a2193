import type { PassProgress } from '../flows/pass.js';
import { pack } from '../store/values.js';
import { RESULT_BYTES } from '../tracking/outcome.js';
import type { LogMark } from '../tracking/record.js';
import type { Save } from '../tracking/saves.js';
import type { TrackedDelivery } from '../tracking/tracked-delivery.js';
import { LogWriter, PendingLines } from './log-writer.js';
import { sizeOf, type Line } from './log.js';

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
  #held: PendingLines<PlacedLine> | undefined;
  #mark: LogMark | undefined;

  constructor(tracked: TrackedDelivery, save: (save: Save) => Promise<unknown>, progress: () => PassProgress | undefined) {
    const { journal, log } = tracked.record;
    [this.#tracked, this.#progress, this.#earlier, this.#mayReplay] = [tracked, progress, log?.mark, journal !== undefined];
    this.#writer = new LogWriter(tracked, save);
  }

  get idle(): Promise<unknown> | undefined {
    return this.#writer.idle;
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
    if (!this.#mayReplay) return this.#writer.append(line, mark);
    (this.#held ??= new PendingLines((held) => sizeOf(held.line))).add({ line, mark, hash, isNew: hasBegun });
    return this.release(false);
  }

  /** Appends the lines that are held, once it is known which are new. With `now`, the pass will replay no more. */
  release(now: boolean): Promise<unknown> | undefined {
    const progress = this.#held && this.#progress();
    if (!this.#held || !(now || progress?.hasCaughtUp)) return undefined;
    let saved: Promise<unknown> | undefined;
    for (const held of this.#held) if (!this.#isRepeat(held, progress?.replayedTo ?? 0)) saved = this.#writer.append(held.line, held.mark);
    this.#held = undefined;
    return saved;
  }

  #isRepeat({ mark, hash, isNew }: PlacedLine, replayedTo: number): boolean {
    const earlier = this.#earlier;
    if (isNew || mark.position < replayedTo) return !isNew;
    if (earlier?.position !== mark.position) return false;
    return earlier.attempt === mark.attempt ? mark.count <= earlier.count : hash !== undefined && earlier.hashes[mark.count - 1] === hash;
  }
}
