import { reasonOf } from '../../pipe/index.js';
import { counted, format, note, quoted } from '../terminal.js';

const NOT_CARRIED = {
  active: 'active jobs, left in BullMQ',
  completed: 'completed jobs, left in BullMQ',
  flows: 'parents and children of flows, left in BullMQ',
  legacyRepeatables: 'legacy repeatable jobs, left in BullMQ',
  changed: 'jobs that BullMQ finished or removed during the import',
  attempts: 'jobs and schedulers with their own attempts or backoff: give those to work()',
  attemptsMade: 'jobs that were between attempts: they start again from the first',
  deduplication: 'jobs with a deduplication id: it holds no later message back',
  customIds: 'jobs with an id of your own: a message has a new id, and it holds no later message back',
  progress: 'jobs with progress',
  rateLimit: 'global rate limit: set it with configureQueue()',
  concurrency: 'global concurrency: set it with configureQueue()',
};

export type NotCarried = keyof typeof NOT_CARRIED;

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
  /** Each of our priorities, and the first of BullMQ's that became it. */
  priorities: { from: number; to: number }[] = [];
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

  describe(): string[] {
    const { schedulers, ...jobs } = this.copied;
    const counts = Object.entries(jobs).map(([state, count]) => `${format(count)} ${state}`);
    const details = [
      this.alreadyCopied > 0 && `Copied before: ${format(this.alreadyCopied)}.`,
      this.removed > 0 && `Removed from BullMQ: ${format(this.removed)}.`,
      this.paused && 'It is paused, as in BullMQ. Start it with: notices resume',
      this.priorities.length > 0 && `Priorities: none is 0, ${this.priorities.map(({ from, to }) => `${from} is ${to}`).join(', ')}.`,
      ...this.notes,
      ...Object.entries(this.notCarried).map(([what, count]) => `Not carried over: ${format(count)} × ${NOT_CARRIED[what as NotCarried]}.`),
    ];
    return [
      `${this.queue}: ${this.dryRun ? 'would copy' : 'copied'} ${counts.join(', ')} and ${counted(schedulers, 'scheduler')}.`,
      ...details.flatMap((line) => (line ? `  ${line}` : [])),
    ];
  }
}
