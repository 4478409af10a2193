import { counted } from './terminal.js';

export type LineResult = 'queued' | 'notQueued' | 'uncertain';
type Range = [first: number, last: number];

/** What became of each line of a file. Consecutive lines with the same result share a range, so a clean run costs no memory. */
export class ImportReport {
  queued = 0;
  readonly lines: Record<LineResult, Range[]> = { queued: [], notQueued: [], uncertain: [] };
  /** Nothing from this line on was sent. */
  nextLine: number;
  #latest: LineResult | undefined;

  constructor(fromLine: number) {
    this.nextLine = fromLine;
  }

  /** Call it in the order of the file. */
  record(line: number, result: LineResult): void {
    if (result === 'queued') this.queued++;
    if (result === this.#latest) this.lines[result].at(-1)![1] = line;
    else this.lines[result].push([line, line]);
    this.#latest = result;
    this.nextLine = line + 1;
  }

  /** Where a second run can start with no line lost or repeated, if there is such a place. */
  get resumeAt(): number | undefined {
    const { notQueued, uncertain } = this.lines;
    if (uncertain.length > 0 || notQueued.length > (this.#latest === 'notQueued' ? 1 : 0)) return undefined;
    return notQueued[0]?.[0] ?? this.nextLine;
  }

  describe(complete: boolean): string[] {
    const { queued, notQueued, uncertain } = this.lines;
    if (complete) return [`Queued ${counted(this.queued, 'message')}.`];
    return [
      `Queued ${counted(this.queued, 'message')}${queued.length > 0 ? `: ${listed(queued)}` : ''}.`,
      notQueued.length > 0 && `Not queued: ${listed(notQueued)}.`,
      uncertain.length > 0 && `Sent but not confirmed, so perhaps queued: ${listed(uncertain)}.`,
      `Nothing from line ${this.nextLine} on was sent.`,
      this.resumeAt !== undefined && `To go on, run it again with --from-line ${this.resumeAt}.`,
    ].filter((sentence) => sentence !== false);
  }
}

function listed(ranges: Range[]): string {
  const text = ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(', ');
  return /\D/.test(text) ? `lines ${text}` : `line ${text}`;
}
