import { counted } from './terminal.js';

export type Fate = 'queued' | 'notQueued' | 'uncertain';
type Range = [first: number, last: number];

/** What became of each line of a file. Neighbours with one fate share a range, so a clean run costs no memory. */
export class Account {
  queued = 0;
  readonly lines: Record<Fate, Range[]> = { queued: [], notQueued: [], uncertain: [] };
  /** Nothing from this line on was sent. */
  nextLine: number;
  #latest: Fate | undefined;

  constructor(fromLine: number) {
    this.nextLine = fromLine;
  }

  /** Call it in the order of the file. */
  enter(line: number, fate: Fate): void {
    if (fate === 'queued') this.queued++;
    if (fate === this.#latest) this.lines[fate].at(-1)![1] = line;
    else this.lines[fate].push([line, line]);
    this.#latest = fate;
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
