import type { Facets } from '../../lib/pipe/index.js';
import { FIELD, readRow, ROW } from './wire.js';

const MOST_ROWS = 1000;

/** `callOn` calls one of the schema's functions, with the queue as its first argument. */
export function inspectionFacets(
  callOn: (queue: string, name: string, ...values: unknown[]) => Promise<string>,
): Required<Pick<Facets, 'peekState' | 'activity'>> {
  return {
    async peekState(queue, state, { offset, limit }) {
      const [ttlMs, ...rows] = (await callOn(queue, 'page_of_state', state === 'delayed', offset, Math.min(limit, MOST_ROWS))).split(ROW);
      return rows.map((row) => {
        const end = row.indexOf(FIELD);
        return { ...readRow(row.slice(end + 1), ttlMs ? Number(ttlMs) : undefined), dueAt: Number(row.slice(0, end)) || undefined };
      });
    },
    async activity(queue) {
      const [totals, page] = await Promise.all([callOn(queue, 'read_totals'), callOn(queue, 'page', false, 0, 1)]);
      const [, next] = page.split(ROW);
      const { finished, failed } = JSON.parse(totals) as { finished: number; failed: number };
      return { finished, failed, nextCreatedAt: next === undefined ? null : readRow(next, undefined).createdAt };
    },
  };
}
