import { useMemo } from 'preact/hooks';
import { FIGURES, type Counts, type Overview, type QueueCounts } from '../views.js';
import { urlOf, useAnswer, type Answer } from './server.js';

export interface Sample extends Counts {
  /** Seconds since 1970. */
  at: number;
}

export const UNKNOWN: Counts = { waiting: null, processing: null, delayed: null, dead: null };

/** No queue has an empty name, so it stands for all of them together. */
export const ALL = '';

// Ten minutes at the default rate.
const SAMPLES_KEPT = 300;

const histories = new Map<string, Sample[]>();

export const historyOf = (name: string): readonly Sample[] => histories.get(name) ?? [];

/** A sum with an unknown part is unknown. */
export function totalOf({ queues, unlisted }: Overview): Counts {
  const total = { ...UNKNOWN };
  for (const figure of FIGURES) {
    if (unlisted || queues.some((queue) => queue[figure] === null)) continue;
    total[figure] = queues.reduce((sum, queue) => sum + queue[figure]!, 0);
  }
  return total;
}

function record({ name, waiting, processing, delayed, dead }: QueueCounts, at: number, gapSeconds: number): void {
  const samples = histories.get(name) ?? [];
  const last = samples.at(-1);
  // A line across a time when nothing was read would be a guess.
  if (last && at - last.at > gapSeconds) samples.push({ ...UNKNOWN, at: (last.at + at) / 2 });
  samples.push({ at, waiting, processing, delayed, dead });
  histories.set(name, samples.slice(-SAMPLES_KEPT));
}

/** Keeps reading the counts of one queue, or of `ALL`, and adds them to the history. */
export function useCounts(name: string, refreshMs: number, version?: unknown): Answer<Overview> {
  const answer = useAnswer<Overview>(urlOf('queues', name === ALL ? {} : { queue: name }), refreshMs, version);
  const { value } = answer;
  useMemo(() => {
    if (!value) return;
    const rows = name === ALL ? [...value.queues, { name, ...totalOf(value) }] : value.queues;
    for (const row of rows) record(row, Date.now() / 1000, refreshMs / 500 + 10);
    if (name !== ALL) return;
    const present = new Set(rows.map((row) => row.name));
    for (const known of histories.keys()) if (!present.has(known)) histories.delete(known);
  }, [value]);
  return answer;
}
