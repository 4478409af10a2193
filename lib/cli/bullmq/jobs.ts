import type { Job } from 'bullmq';
import type { Incoming } from '../../intake/index.js';
import { format } from '../terminal.js';
import { idsIn, outlinesOf, type JobList, type State } from './listing.js';
import { priorityFor, type Levels } from './priorities.js';
import { isOwnFault, readEach, sourceOf, type Run } from './run.js';
import type { Handovers } from './schedulers.js';
import type { Tally } from './tally.js';

// An instance's default maxMessageBytes. It also bounds the data that is read at once.
const MOST_BYTES = 8 * 1024 * 1024;

/** For each page of a list, the timestamp of each job that our broker answers for, and 0 for the others. */
export type Confirmed = Float64Array[];

/** A job, and its place in its list. */
interface Place {
  id: string;
  page: number;
  index: number;
  dueAt: number | undefined;
}

interface Found extends Place {
  job: Job;
}

async function read({ from, tally }: Run, state: State, places: Place[]): Promise<Found[]> {
  const results = await readEach(
    from,
    places.map(({ id }) => from.queue.getJob(id)),
  );
  return results.flatMap((result, at) => {
    const place = places[at]!;
    if (result.status === 'rejected') tally.fail('Job', place.id, result.reason);
    else if (!result.value || Boolean(result.value.finishedOn) !== (state === 'failed')) tally.leave('changed');
    else if (result.value.parentKey) tally.leave('flows');
    else return { ...place, job: result.value };
    return [];
  });
}

/** The jobs that can be copied, in batches of bounded count and size. It adds each page to `confirmed`. */
async function* batchesOf(run: Run, { state, pages }: JobList, confirmed: Confirmed): AsyncGenerator<Found[]> {
  const { tally, progress } = run;
  for (const [page, bytesOfIds] of pages.entries()) {
    const { ids, dueAt } = idsIn(state, bytesOfIds);
    confirmed.push(new Float64Array(ids.length));
    const batch: Place[] = [];
    let batchBytes = 0;
    for (const [index, { bytes, locked, hasChildren }] of (await outlinesOf(run.from, ids)).entries()) {
      if (locked) tally.leave('active');
      else if (hasChildren) tally.leave('flows');
      else if (bytes > MOST_BYTES) tally.fail('Job', ids[index]!, `Its data is over ${format(MOST_BYTES)} bytes.`);
      else {
        if ((batchBytes += bytes) > MOST_BYTES) {
          yield read(run, state, batch.splice(0));
          batchBytes = bytes;
        }
        batch.push({ id: ids[index]!, page, index, dueAt: dueAt?.[index] });
      }
    }
    yield read(run, state, batch);
    progress.done += ids.length;
  }
}

function failureOf({ failedReason, stacktrace, attemptsMade, timestamp, finishedOn }: Job): Incoming['failure'] {
  const error = Object.assign(new Error(failedReason), { stack: stacktrace?.at(-1) });
  return { attempt: Math.max(1, attemptsMade), createdAt: timestamp, diedAt: finishedOn!, error };
}

function countLosses(tally: Tally, state: State, job: Job): void {
  if (job.opts.backoff || job.opts.attempts! > 1) tally.leave('attempts');
  if (job.attemptsMade > 0 && state !== 'failed') tally.leave('attemptsMade');
  if (job.deduplicationId) tally.leave('deduplication');
  if (job.opts.jobId && !job.repeatJobKey) tally.leave('customIds');
  if (job.priority && state === 'waiting') tally.leave('priority');
  if (job.progress) tally.leave('progress');
}

/** Whether a scheduler answers for this job: ours, which will fire that tick, or one that stays in BullMQ. */
function ownerOf({ id, repeatJobKey }: Job, state: State, handovers: Handovers): 'ours' | 'theirs' | undefined {
  if (state === 'failed' || !repeatJobKey || !handovers.has(repeatJobKey)) return undefined;
  const startAt = handovers.get(repeatJobKey);
  if (startAt === undefined) return 'theirs';
  return Number(id!.split(':').at(-1)) >= startAt ? 'ours' : undefined;
}

/** Copies one state's jobs in order. */
export async function copyJobs(run: Run, list: JobList, levels: Levels, handovers: Handovers): Promise<Confirmed> {
  const { intake, tally } = run;
  const { state, count } = list;
  const confirmed: Confirmed = [];
  // BullMQ gives an id out again once its job is gone.
  const nameOf = (job: Job): string => sourceOf(run, 'job', job.id!, job.timestamp);
  // A failure has a name of its own, so that the job is copied to run if BullMQ retries it. One that was copied to run needs no dead letter.
  const sourceFor = async (job: Job): Promise<string> =>
    state === 'failed' && !(await intake.recall(nameOf(job))) ? sourceOf(run, 'failure', job.id!, job.timestamp) : nameOf(job);
  let settling = state === 'failed' && count > 0 && !tally.dryRun && (await intake.isUnused());
  let unsettled = 0;
  // A delay starts when the broker gets it. So a batch must not be due before the last one, however long that took to arrive.
  let earliest = 0;

  for await (const found of batchesOf(run, list, confirmed)) {
    run.signal.throwIfAborted();
    const batch: Found[] = [];
    for (const each of found) {
      const owner = ownerOf(each.job, state, handovers);
      if (!owner) batch.push(each);
      if (owner !== 'ours' || tally.dryRun) continue;
      await intake.remember(nameOf(each.job));
      confirmed[each.page]![each.index] = each.job.timestamp;
    }
    const sources = await Promise.all(batch.map(({ job }) => sourceFor(job)));
    const now = Date.now();
    const messages = batch.map(({ dueAt, job }, at): Incoming => {
      const delayMs = dueAt && Math.max(0, Math.max(dueAt, earliest) - now);
      // A job in the waiting list runs before all prioritized ones, even if it has a priority.
      const priority = state === 'waiting' ? 0 : priorityFor(job.priority ?? 0, levels);
      const failure = state === 'failed' ? failureOf(job) : undefined;
      return {
        source: sources[at]!,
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
      const { page, index, job } = batch[at]!;
      if (result.status === 'rejected') {
        if (!isOwnFault(result.reason)) throw result.reason;
        tally.fail('Job', job.id!, result.reason);
        continue;
      }
      confirmed[page]![index] = job.timestamp;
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
