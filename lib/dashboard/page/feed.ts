import { useEffect, useRef, useState } from 'preact/hooks';
import { TAIL_SIZE, type NoticeView, type TailReading } from '../views.js';
import { get, urlOf, type Failure } from './server.js';

const POLL_MS = 500;
// Behind a load balancer, a later request may reach the process that has this tab's feed.
const MOST_MISSES = 10;

export interface Feed {
  /** Newest first. */
  rows: NoticeView[];
  heard: number;
  shown: number;
  live: boolean;
  failure: Failure | undefined;
  /** Whether some broadcasts may not have been heard. */
  gap: boolean;
}

function extended(feed: Feed, taken: NoticeView[], heard: number): Feed {
  // Numbered again, since a new feed on the server starts from 1.
  const added = taken.map((notice, index) => ({ ...notice, serial: feed.shown + index })).toReversed();
  const rows = added.length > 0 ? [...added, ...feed.rows].slice(0, TAIL_SIZE) : feed.rows;
  return { ...feed, rows, heard: feed.heard + heard, shown: feed.shown + added.length, live: true, failure: undefined };
}

/** Follows a pattern through outages. While `paused`, it only counts. */
export function useFeed(pattern: string, paused: boolean): Feed {
  const [feed, setFeed] = useState<Feed>({ rows: [], heard: 0, shown: 0, live: false, failure: undefined, gap: false });
  const isPaused = useRef(paused);
  isPaused.current = paused;

  useEffect(() => {
    const left = new AbortController();
    let last: TailReading | undefined;
    let misses = 0;
    const took = (reading: TailReading): void => {
      const before = last ?? reading;
      const taken = isPaused.current ? [] : reading.notices;
      [last, misses] = [reading, 0];
      setFeed((old) => ({ ...extended(old, taken, reading.heard - before.heard), gap: old.gap || reading.gaps > before.gaps }));
    };
    const failed = (failure: Failure): void => {
      if (failure.status !== 410) return setFeed((old) => ({ ...old, live: false, failure }));
      if (++misses < MOST_MISSES) return;
      last = undefined;
      setFeed((old) => ({ ...old, live: false, gap: true }));
    };
    const poll = async (): Promise<void> => {
      if (left.signal.aborted) return;
      const url = urlOf('tail', last ? { pattern, feed: last.feed, after: String(last.heard) } : { pattern });
      await get<TailReading>(url, left.signal).then(took, failed);
      setTimeout(() => void poll(), POLL_MS);
    };
    void poll();
    return () => left.abort();
  }, [pattern]);
  return feed;
}
