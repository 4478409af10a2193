import pMap from 'p-map';
import { NoticesError, type Notices } from '../index.js';
import { CONCURRENCY, countQueues, hasCode, UNLISTED } from './counts.js';
import { FIGURES, UNKNOWN, type BlockerView, type Overview, type QueueRow } from './views.js';

/** For a read that the page can do without. */
export function orUnknown<T>(reading: Promise<T>): Promise<T | null> {
  return reading.catch((error: unknown) => {
    if (error instanceof NoticesError) return null;
    throw error;
  });
}

async function readQueue(notices: Notices, name: string): Promise<QueueRow> {
  const [[counts], activity, found] = await Promise.all([
    countQueues(notices, [name]),
    orUnknown(notices.activity(name)),
    orUnknown(notices.blockers(name)),
  ]);
  const blockers = JSON.parse(JSON.stringify(found)) as BlockerView[] | null;
  const { finished = null, failed = null, oldestWaitingMs = null, demand = null } = activity ?? {};
  // Its zeros would look like a healthy queue's. Dead letters can outlive their queue.
  if (activity?.exists === false && !counts!.dead)
    return { name, ...UNKNOWN, demand, blockers, error: 'The broker has no queue of this name.' };
  return { ...counts!, finished, failed, oldestWaitingMs, demand, blockers };
}

/** Reads the named queues, or else all that the broker lists. */
export async function readOverview(notices: Notices, names: readonly string[] | undefined): Promise<Overview> {
  const at = Date.now();
  try {
    return { at, queues: await pMap(names ?? (await notices.queues()), (name) => readQueue(notices, name), { concurrency: CONCURRENCY }) };
  } catch (error) {
    if (!hasCode(error, 'UNSUPPORTED', 'REFUSED')) throw error;
    return { at, queues: [], unlisted: error.code === 'UNSUPPORTED' ? UNLISTED : error.message };
  }
}

/** For a name that may be mistyped, which most brokers would report as a healthy, empty queue. */
export async function readOneQueue(notices: Notices, name: string): Promise<Overview> {
  const overview = await readOverview(notices, [name]);
  const [row] = overview.queues;
  // RabbitMQ and SQS, which count no failures, have said already whether the queue exists.
  if (row?.failed !== 0 || row.finished || row.blockers?.length || FIGURES.some((figure) => row[figure])) return overview;
  const names = await orUnknown(notices.queues());
  return { ...overview, queues: [{ ...row, unused: names?.includes(name) === false }] };
}

/** Counts every queue once for all open pages and scrapers, and only while someone asks. */
export class OverviewCache {
  readonly #load: () => Promise<Overview>;
  readonly #keepMs: number;
  #latest: { overview: Promise<Overview>; staleAt: number } | undefined;

  constructor(notices: Notices, names: readonly string[] | undefined, keepMs: number) {
    this.#load = () => readOverview(notices, names);
    this.#keepMs = keepMs;
  }

  read(): Promise<Overview> {
    if (this.#latest && performance.now() < this.#latest.staleAt) return this.#latest.overview;
    const latest = (this.#latest = { overview: this.#load(), staleAt: Infinity });
    latest.overview.then(
      () => (latest.staleAt = performance.now() + this.#keepMs),
      () => (latest.staleAt = 0),
    );
    return latest.overview;
  }

  clear(): void {
    this.#latest = undefined;
  }
}
