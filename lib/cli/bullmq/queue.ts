import { copyJobs } from './jobs.js';
import { idsIn, listJobs, outlinesOf, type JobList } from './listing.js';
import { levelsFor } from './priorities.js';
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
async function chooseLevels(run: Run, lists: JobList[], schedulers: Scheduler[]): Promise<number[]> {
  const { from, notices, intake, tally } = run;
  const priorities = new Set(schedulers.map(({ settings }) => settings?.template?.opts?.priority ?? 0));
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
  const levels = levelsFor(priorities, (await intake.recall<number[]>(source)) ?? []);
  if (!tally.dryRun) await intake.remember(source, levels);
  tally.priorities = levels.map((first, index) => ({ from: first, to: -1 - index }));
  if ([...priorities].some((priority) => !levels.includes(priority)))
    tally.notes.push('Priorities between those share the level before them. Waiting jobs keep their order within a level.');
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
