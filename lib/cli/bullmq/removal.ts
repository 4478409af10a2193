import type { Confirmed } from './jobs.js';
import { idsIn, outlinesOf, type JobList, type Outline } from './listing.js';
import { readEach, type Run } from './run.js';
import type { Handovers, Scheduler } from './schedulers.js';

/** A list, and what `copyJobs` gave for it. */
export interface Copied extends JobList {
  confirmed: Confirmed;
}

/** BullMQ removes a scheduler's pending job with it, and refuses to remove that job alone. So these go before the jobs. */
export async function removeSchedulers(run: Run, schedulers: Scheduler[], handovers: Handovers, lists: Copied[]): Promise<void> {
  const unconfirmedTicks = ({ state, pages, confirmed }: Copied): string[] =>
    pages.flatMap((page, number) => idsIn(state, page).ids.filter((id, at) => !confirmed[number]![at] && id.startsWith('repeat:')));
  const unconfirmed = new Set(lists.flatMap(unconfirmedTicks));
  for (const { id, settings } of schedulers) {
    run.signal.throwIfAborted();
    if (handovers.get(id) === undefined) continue;
    if (unconfirmed.has(`repeat:${id}:${settings!.next}`)) run.tally.fail('Scheduler', id, 'Its pending job was not copied.');
    else if (await run.from.queue.removeJobScheduler(id)) run.tally.removed++;
  }
}

/** Newest first: BullMQ searches its waiting list from that end, so the other order would take quadratic time. */
export async function removeJobs({ from, tally, signal, progress }: Run, { state, pages, confirmed }: Copied): Promise<void> {
  for (let page = pages.length - 1; page >= 0; page--) {
    signal.throwIfAborted();
    const [{ ids }, timestamps] = [idsIn(state, pages[page]!), confirmed[page]!];
    const outlines = await outlinesOf(from, ids);
    // Another job may have the id by now. A failed job that was retried since has to run, so it is left for the next import.
    const isCopied = ({ timestamp, finished }: Outline, at: number): boolean =>
      timestamp > 0 && timestamp === timestamps[at] && (state !== 'failed' || finished);
    const copied = ids.filter((_, at) => isCopied(outlines[at]!, at)).toReversed();
    const results = await readEach(
      from,
      copied.map((id) => from.queue.remove(id, { removeChildren: false })),
    );
    for (const [at, result] of results.entries()) {
      if (result.status === 'rejected') tally.fail('Job', copied[at]!, result.reason);
      else if (result.value === 1) tally.removed++;
      else tally.fail('Job', copied[at]!, 'It was copied, but a BullMQ worker has started it, so it runs in both.');
    }
    progress.done += ids.length;
  }
}
