import type { Checkout } from './checkout.js';
import { jobFor, runsOf, runOnce, runSized, type Settings } from './contest.js';
import type { Sample } from './contract.js';
import type { Entrant, Row } from './rows/row.js';
import type { Server } from './servers.js';

/** The samples of the working tree and of the other commit, or why that commit cannot run this entrant. */
export type Comparison = { now: Sample[]; before: Sample[] } | { unable: string };

/** Runs one entrant on both in turn, with the same number of messages, and starts each round with the other one. */
export async function compare(row: Row, entrant: Entrant, server: Server, settings: Settings, other: Checkout): Promise<Comparison> {
  const job = jobFor(row, entrant, server, settings);
  // This run is not counted. It finds the count, and shows that a failure of the other commit is that commit's own.
  await runSized(job, entrant.label, server, job.count === undefined);
  const [now, before]: [Sample[], Sample[]] = [[], []];
  const turns = [
    async () => before.push(await runOnce(job, other.label, server, other.program)),
    async () => now.push(await runOnce(job, entrant.label, server)),
  ];
  try {
    for (let round = 0; round < runsOf(row, settings); round++) for (const turn of round % 2 ? turns.toReversed() : turns) await turn();
  } catch (error) {
    if (before.length > 0) throw error;
    return { unable: (error as Error).message };
  }
  return { now, before };
}
