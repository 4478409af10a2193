const realSetTimeout = setTimeout;
const startedAt = Date.now() - performance.now();
// A smaller difference from the machine's clock is left alone, so that a snapshot comes back exactly as it was.
const TOLERANCE_MS = 1000;

/**
 * The clock for due times and de-duplication windows. It starts at the time of day, and setting the machine's time does
 * not move it. Under fake timers it is their `Date`: a test can pass a due time with no timer of ours there to notice.
 */
export const clockMs = (): number => (setTimeout === realSetTimeout ? Math.floor(startedAt + performance.now()) : Date.now());

/** What to add to `clockMs` for the time of day, which snapshots hold. */
export function clockOffsetMs(): number {
  const offsetMs = Date.now() - clockMs();
  return Math.abs(offsetMs) > TOLERANCE_MS ? offsetMs : 0;
}
