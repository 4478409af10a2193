import { copyJobs } from './jobs.js';
import { idsIn, listJobs, outlinesOf, type JobList } from './listing.js';
import { keepsNumbers, levelsFor, priorityFor, type Levels } from './priorities.js';
import { removeJobs, removeSchedulers, type Copied } from './removal.js';
import { sourceOf, type Run } from './run.js';
import { copySchedulers, readSchedulers, type Scheduler } from './schedulers.js';

async function copySettings(run: Run): Promise<void> {
  const { from, notices, intake, tally } = run;
  const { paused, max, concurrency } = await from.queue.getMeta();
  if (max) tally.leave('rateLimit');
  if (concurrency) tally.leave('concurrency');
  // A later run must not pause a queue that was resumed here.
  const source = sourceOf(run, 'paused');
  if (!paused || (await intake.recall(source))) return;
  tally.paused = true;
  if (tally.dryRun) return;
  await notices.pauseQueue(tally.queue);
  await intake.remember(source);
}

/** The levels are saved, since a later run may see only some of the priorities. */
async function chooseLevels(run: Run, lists: JobList[], schedulers: Scheduler[]): Promise<Levels> {
  const { from, notices, intake, tally } = run;
  const priorities = new Set(schedulers.map(({ settings }) => settings?.template?.opts?.priority ?? 0).concat(run.priorities ?? []));
  for (const { state, pages } of lists.filter((list) => list.state !== 'waiting')) {
    for (const page of pages) {
      run.signal.throwIfAborted();
      for (const { priority } of await outlinesOf(from, idsIn(state, page).ids)) priorities.add(priority);
    }
  }
  priorities.delete(0);
  if (priorities.size === 0) return [];
  if (!(await notices.capabilities()).priority) {
    tally.notes.push('This broker has no priorities. Prioritized jobs are queued in their order, and later messages do not pass them.');
    return [];
  }
  const source = sourceOf(run, 'priorities');
  const seen = [...priorities].toSorted((a, b) => a - b);
  const earlier = (await intake.recall<Levels>(source)) ?? [];
  const levels = run.priorities ?? levelsFor(seen, earlier);
  if (!tally.dryRun) await intake.remember(source, levels);
  tally.priorities = seen.map((priority) => ({ from: priority, to: priorityFor(priority, levels) }));
  if (earlier.some((first, index) => first !== levels[index]))
    tally.notes.push('An earlier run gave other levels to the priorities. The jobs that it copied keep those.');
  if (!run.priorities && earlier.length === 0 && !keepsNumbers(seen, levels))
    tally.notes.push(
      'Some priorities are over 10, so their levels depend on which are in the queue now. To fix them, name all with --priorities.',
    );
  if (new Set(tally.priorities.map(({ to }) => to)).size < seen.length)
    tally.notes.push('Some priorities share a level. The waiting jobs of one run keep their order within it.');
  return levels;
}

export async function importQueue(run: Run, move: boolean): Promise<void> {
  const { from, tally, progress } = run;
  const [{ lists, others }, schedulers] = await Promise.all([listJobs(from, run.signal), readSchedulers(from)]);
  progress.total += lists.reduce((sum, { count }) => sum + count, 0) * (move ? 2 : 1);
  tally.leave('active', others.active);
  tally.leave('completed', others.completed);
  tally.leave('flows', others.parents);

  const levels = await chooseLevels(run, lists, schedulers);
  const [failed, ...toRun] = lists;
  await copySettings(run);
  // Failed jobs go first: any other message, or a tick, would put the queue in use. See `settleFailed`.
  const copied: Copied[] = [{ ...failed!, confirmed: await copyJobs(run, failed!, levels, new Map()) }];
  const handovers = await copySchedulers(run, schedulers, levels);
  for (const list of toRun) copied.push({ ...list, confirmed: await copyJobs(run, list, levels, handovers) });
  if (!move) return;
  await removeSchedulers(run, schedulers, handovers, copied);
  for (const list of copied) await removeJobs(run, list);
}
