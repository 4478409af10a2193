import type { BlockerView, Overview, QueueRow } from '../views.js';

const HOLD_MS = 10_000;
const HOLD_READINGS = 5;

type Sighting = { blocker: BlockerView; at: number };

const sightings = new Map<string, Sighting[]>();

/**
 * A queue that is held to a rate is under it for a moment whenever a start leaves the window, and a reading may fall in that moment.
 * So a rate limit stays on show for a while after it was last seen, as long as messages wait.
 */
export function withSteadyBlockers(overview: Overview, refreshMs: number): Overview {
  const { at } = overview;
  const since = at - Math.max(HOLD_MS, HOLD_READINGS * refreshMs);
  const steady = (row: QueueRow): QueueRow => {
    const { name, blockers, waiting } = row;
    if (!blockers) return row;
    const seen = blockers.filter(({ reason }) => reason === 'rate' || reason === 'keyRate').map((blocker) => ({ blocker, at }));
    const held = (sightings.get(name) ?? []).filter(
      (last) => waiting && last.at > since && !blockers.some(({ reason }) => reason === last.blocker.reason),
    );
    sightings.set(name, [...seen, ...held]);
    return { ...row, blockers: [...blockers, ...held.map(({ blocker }) => blocker)] };
  };
  return { ...overview, queues: overview.queues.map(steady) };
}
