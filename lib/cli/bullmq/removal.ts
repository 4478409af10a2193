import { outlinesOf, PAGE_JOBS, type JobList } from './listing.js';
import { readEach, type Run } from './run.js';
import type { Handovers, Scheduler } from './schedulers.js';

/** A list, and what `copyJobs` gave for it. */
export interface Copied extends JobList {
  confirmed: Float64Array;
}

/** BullMQ removes a scheduler's pending job with it, and refuses to remove that job alone. So these go before the jobs. */
export async function removeSchedulers(run: Run, schedulers: Scheduler[], handovers: Handovers, lists: Copied[]): Promise<void> {
  const unconfirmed = new Set(lists.flatMap(({ ids, confirmed }) => ids.filter((id, at) => !confirmed[at] && id.startsWith('repeat:'))));
  for (const { id, settings } of schedulers) {
    run.signal.throwIfAborted();
    if (handovers.get(id) === undefined) continue;
    if (unconfirmed.has(`repeat:${id}:${settings!.next}`)) run.tally.fail('Scheduler', id, 'Its pending job was not copied.');
    else if (await run.from.queue.removeJobScheduler(id)) run.tally.removed++;
  }
}

/** Newest first: BullMQ searches its waiting list from that end, so the other order would take quadratic time. */
export async function removeJobs({ from, tally, signal, progress }: Run, { ids, confirmed }: Copied): Promise<void> {
  for (let end = ids.length; end > 0; end -= PAGE_JOBS) {
    signal.throwIfAborted();
    const start = Math.max(0, end - PAGE_JOBS);
    const page = ids.slice(start, end);
    const outlines = await outlinesOf(from, page);
    // Another job may have the id by now.
    const copied = page.filter((_, at) => confirmed[start + at] && confirmed[start + at] === outlines[at]!.timestamp).toReversed();
    const results = await readEach(
      from,
      copied.map((id) => from.queue.remove(id, { removeChildren: false })),
    );
    for (const [at, result] of results.entries()) {
      if (result.status === 'rejected') tally.fail('Job', copied[at]!, result.reason);
      else if (result.value === 1) tally.removed++;
      else tally.fail('Job', copied[at]!, 'It was copied, but a BullMQ worker has started it, so it runs in both.');
    }
    progress.done += page.length;
  }
}
