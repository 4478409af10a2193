import { reasonOf } from '../../pipe/index.js';
import { counted, format, note, quoted } from '../terminal.js';
import { describePriorities } from './priorities.js';
import { describeCall, type ScheduleCall } from './schedule-call.js';

const LEFT = {
  active: 'active jobs',
  completed: 'completed jobs',
  flows: 'parents and children of flows',
  legacyRepeatables: 'legacy repeatable jobs',
  changed: 'jobs that BullMQ finished or removed during the import',
};

const COPIED_WITHOUT = {
  attempts: 'their own attempts or backoff: give those to work()',
  attemptsMade: 'the attempts already made: they start again from the first',
  deduplication: 'their deduplication id: it holds no later message back',
  customIds: 'your own id: a message has a new id, and it holds no later message back',
  priority: 'their priority: they were in the waiting list, which BullMQ runs first, so they have 0',
  progress: 'their progress',
  rateLimit: "the queue's global rate limit: set it with configureQueue()",
  concurrency: "the queue's global concurrency: set it with configureQueue()",
};

export type NotCarried = keyof typeof LEFT | keyof typeof COPIED_WITHOUT;

const section = (heading: string, lines: string[]): string[] => (lines.length > 0 ? [heading, ...lines.map((line) => `  ${line}`)] : []);

/** What became of one queue. Its fields are the command's JSON. */
export class Tally {
  readonly queue: string;
  readonly dryRun: boolean;
  readonly copied = { waiting: 0, prioritized: 0, delayed: 0, failed: 0, schedulers: 0 };
  alreadyCopied = 0;
  removed = 0;
  /** Jobs and schedulers that could not be copied, or removed. */
  errors = 0;
  paused = false;
  /** Each of BullMQ's priorities that was seen or named, and ours for it. */
  priorities: { from: number; to: number }[] = [];
  readonly schedules: ScheduleCall[] = [];
  readonly notCarried: Partial<Record<NotCarried, number>> = {};
  readonly notes: string[] = [];

  constructor(queue: string, dryRun: boolean) {
    this.queue = queue;
    this.dryRun = dryRun;
  }

  leave(what: NotCarried, count = 1): void {
    if (count > 0) this.notCarried[what] = (this.notCarried[what] ?? 0) + count;
  }

  /** Printed at once, since there may be too many to keep. */
  fail(kind: 'Job' | 'Scheduler', id: string, reason: unknown): void {
    this.errors++;
    note(`${kind} ${quoted(id)} of ${quoted(this.queue)} stays in BullMQ: ${reasonOf(reason)}`);
  }

  #lines(texts: Partial<Record<NotCarried, string>>, line: (text: string, count: string) => string): string[] {
    return Object.entries(texts).flatMap(([what, text]) => {
      const count = this.notCarried[what as NotCarried];
      return count ? line(text, format(count)) : [];
    });
  }

  describe(): string[] {
    const { schedulers, ...jobs } = this.copied;
    const counts = Object.entries(jobs).map(([state, count]) => `${format(count)} ${state}`);
    const details = [
      this.alreadyCopied > 0 && `Copied before: ${format(this.alreadyCopied)}.`,
      this.removed > 0 && `Removed from BullMQ: ${format(this.removed)}.`,
      this.paused && 'It is paused, as in BullMQ. Start it with: notices resume',
      ...section('Priorities:', describePriorities(this.priorities)),
      ...section('Schedules, as your code would declare them:', this.schedules.map(describeCall)),
      ...section(
        'Left in BullMQ:',
        this.#lines(LEFT, (text, count) => `${count} × ${text}`),
      ),
      ...section(
        'Copied without:',
        this.#lines(COPIED_WITHOUT, (text, count) => `${text} (${count} ×)`),
      ),
      ...this.notes,
    ];
    return [
      `${this.queue}: ${this.dryRun ? 'would copy' : 'copied'} ${counts.join(', ')} and ${counted(schedulers, 'scheduler')}.`,
      ...details.flatMap((line) => (line ? `  ${line}` : [])),
    ];
  }
}
