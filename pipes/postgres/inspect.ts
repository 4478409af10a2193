import type { Facets, Page, Peeked, QueueActivity, QueueDemand } from '../../lib/pipe/index.js';
import { FIELD, readRow, ROW, type Row } from './wire.js';

const MOST_ROWS = 1000;

/** Calls one of the schema's functions, with the queue as its first argument. */
export type CallOn = (queue: string, name: string, ...values: unknown[]) => Promise<string>;

/** A page of the dead letters, or of the waiting messages. */
export async function readPage(callOn: CallOn, queue: string, dead: boolean, { offset, limit }: Page): Promise<Row[]> {
  const most = Math.min(limit, MOST_ROWS);
  if (!dead) await releaseKeys(callOn, queue, offset + most);
  const [ttlMs, ...rows] = (await callOn(queue, 'page', dead, offset, most)).split(ROW);
  return rows.map((row) => readRow(row, ttlMs ? Number(ttlMs) : undefined));
}

/** A message with a key is ready only once its key has been looked at. This looks at enough keys for a page, and lets takes in between. */
async function releaseKeys(callOn: CallOn, queue: string, wanted: number): Promise<void> {
  let from: number | null = 0;
  while (wanted > 0 && from !== null) {
    const { released, next } = JSON.parse(await callOn(queue, 'release_keys', from)) as { released: number; next: number | null };
    wanted -= released;
    from = next;
  }
}

/** Reads the reply of `page_of_state` or `page_of_key`. */
export function readDatedPage(reply: string): Peeked[] {
  const [ttlMs, ...rows] = reply.split(ROW);
  return rows.map((row) => {
    const end = row.indexOf(FIELD);
    return { ...readRow(row.slice(end + 1), ttlMs ? Number(ttlMs) : undefined), dueAt: Number(row.slice(0, end)) || undefined };
  });
}

export function inspectionFacets(callOn: CallOn): Required<Pick<Facets, 'peek' | 'peekState' | 'activity' | 'demand'>> {
  return {
    peek: (queue, page) => readPage(callOn, queue, false, page),
    peekState: async (queue, state, { offset, limit }) =>
      readDatedPage(await callOn(queue, 'page_of_state', state === 'delayed', offset, Math.min(limit, MOST_ROWS))),
    activity: async (queue) => JSON.parse(await callOn(queue, 'read_activity')) as QueueActivity,
    demand: async (queue, most) => JSON.parse(await callOn(queue, 'read_demand', most)) as QueueDemand,
  };
}
