import type { Job } from 'bullmq';
import type { Incoming } from '../../intake/index.js';
import { format } from '../terminal.js';
import { outlinesOf, PAGE_JOBS, type JobList, type State } from './listing.js';
import { priorityFor } from './priorities.js';
import { isOwnFault, readEach, sourceOf, type Run } from './run.js';
import type { Handovers } from './schedulers.js';
import type { Tally } from './tally.js';

// An instance's default maxMessageBytes. It also bounds the data that is read at once.
const MOST_BYTES = 8 * 1024 * 1024;

/** A job, and its place in its list. */
interface Found {
  index: number;
  job: Job;
}

async function read(run: Run, { state, ids }: JobList, indexes: number[]): Promise<Found[]> {
  const { from, tally } = run;
  const results = await readEach(
    from,
    indexes.map((index) => from.queue.getJob(ids[index]!)),
  );
  return results.flatMap((result, at) => {
    const index = indexes[at]!;
    if (result.status === 'rejected') tally.fail('Job', ids[index]!, result.reason);
    else if (!result.value || Boolean(result.value.finishedOn) !== (state === 'failed')) tally.leave('changed');
    else if (result.value.parentKey) tally.leave('flows');
    else return { index, job: result.value };
    return [];
  });
}

/** The jobs that can be copied, in pages of bounded count and size. */
async function* pagesOf(run: Run, list: JobList): AsyncGenerator<Found[]> {
  const { tally, progress } = run;
  for (let start = 0; start < list.ids.length; start += PAGE_JOBS) {
    const outlines = await outlinesOf(run.from, list.ids.slice(start, start + PAGE_JOBS));
    const page: number[] = [];
    let pageBytes = 0;
    for (const [offset, { bytes, locked, hasChildren }] of outlines.entries()) {
      if (locked) tally.leave('active');
      else if (hasChildren) tally.leave('flows');
      else if (bytes > MOST_BYTES) tally.fail('Job', list.ids[start + offset]!, `Its data is over ${format(MOST_BYTES)} bytes.`);
      else {
        if ((pageBytes += bytes) > MOST_BYTES) {
          yield read(run, list, page.splice(0));
          pageBytes = bytes;
        }
        page.push(start + offset);
      }
    }
    yield read(run, list, page);
    progress.done += outlines.length;
  }
}

function failureOf({ failedReason, stacktrace, attemptsMade, finishedOn }: Job): Incoming['failure'] {
  const error = Object.assign(new Error(failedReason), { stack: stacktrace?.at(-1) });
  return { attempt: Math.max(1, attemptsMade), diedAt: finishedOn!, error };
}

function countLosses(tally: Tally, state: State, job: Job): void {
  if (job.opts.backoff || job.opts.attempts! > 1) tally.leave('attempts');
  if (job.attemptsMade > 0 && state !== 'failed') tally.leave('attemptsMade');
  if (job.deduplicationId) tally.leave('deduplication');
  if (job.opts.jobId && !job.repeatJobKey) tally.leave('customIds');
  if (job.progress) tally.leave('progress');
}

/** Whether a scheduler answers for this job: ours, which will fire that tick, or one that stays in BullMQ. */
function ownerOf({ id, repeatJobKey }: Job, state: State, handovers: Handovers): 'ours' | 'theirs' | undefined {
  if (state === 'failed' || !repeatJobKey || !handovers.has(repeatJobKey)) return undefined;
  const startAt = handovers.get(repeatJobKey);
  if (startAt === undefined) return 'theirs';
  return Number(id!.split(':').at(-1)) >= startAt ? 'ours' : undefined;
}

/** Copies one state's jobs in order. Resolves with the timestamp of each job that our broker answers for, and 0 for the others. */
export async function copyJobs(run: Run, list: JobList, levels: number[], handovers: Handovers): Promise<Float64Array> {
  const { intake, tally } = run;
  const { state, ids, dueAt } = list;
  const confirmed = new Float64Array(ids.length);
  // BullMQ gives an id out again once its job is gone.
  const nameOf = (job: Job): string => sourceOf(run, 'job', job.id!, job.timestamp);
  let settling = state === 'failed' && ids.length > 0 && !tally.dryRun && (await intake.isUnused());
  let unsettled = 0;
  // A delay starts when the broker gets it. So a page must not be due before the last one, however long that took to arrive.
  let earliest = 0;

  for await (const found of pagesOf(run, list)) {
    run.signal.throwIfAborted();
    const page: Found[] = [];
    for (const each of found) {
      const owner = ownerOf(each.job, state, handovers);
      if (!owner) page.push(each);
      if (owner !== 'ours' || tally.dryRun) continue;
      await intake.remember(nameOf(each.job));
      confirmed[each.index] = each.job.timestamp;
    }
    const now = Date.now();
    const messages = page.map(({ index, job }): Incoming => {
      const delayMs = dueAt && Math.max(0, Math.max(dueAt[index]!, earliest) - now);
      // A job in the waiting list runs before all prioritized ones, even if it has a priority.
      const priority = state === 'waiting' ? 0 : priorityFor(job.priority ?? 0, levels);
      const failure = state === 'failed' ? failureOf(job) : undefined;
      return {
        source: nameOf(job),
        payload: JSON.stringify(job.data),
        options: { headers: { name: job.name }, priority, delayMs },
        failure,
      };
    });
    const results = await (tally.dryRun
      ? Promise.allSettled(messages.map(async ({ source }) => !(await intake.recall(source))))
      : intake.add(messages));

    const before = tally.copied[state];
    for (const [at, result] of results.entries()) {
      const { index, job } = page[at]!;
      if (result.status === 'rejected') {
        if (!isOwnFault(result.reason)) throw result.reason;
        tally.fail('Job', job.id!, result.reason);
        continue;
      }
      confirmed[index] = job.timestamp;
      if (result.value) tally.copied[state]++;
      else tally.alreadyCopied++;
      countLosses(tally, state, job);
    }
    const added = tally.copied[state] - before;
    if (added === 0 || tally.dryRun) continue;
    const lastDelayMs = messages.at(-1)!.options.delayMs;
    if (lastDelayMs) earliest = Date.now() + lastDelayMs;
    if (state === 'failed') unsettled += added - (settling ? await intake.settleFailed(added) : 0);
    settling &&= unsettled === 0;
  }
  if (unsettled > 0)
    tally.notes.push(
      `The queue may be in use, so failed jobs (${format(unsettled)}) count as waiting until a worker makes them dead letters. No handler gets them.`,
    );
  return confirmed;
}
