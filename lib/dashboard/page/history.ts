import { useMemo } from 'preact/hooks';
import { FIGURES, UNKNOWN, type Figures, type Overview } from '../views.js';
import { urlOf, useAnswer, type Answer } from './server.js';
import { withSteadyBlockers } from './steady-blockers.js';

export interface Sample extends Figures {
  /** Seconds since 1970. */
  at: number;
}

/** No queue has an empty name, so it stands for all of them together. */
export const ALL = '';

// Ten minutes at the default rate.
const SAMPLES_KEPT = 300;
// Long enough to even out RabbitMQ's totals, which move once in five seconds.
const RATE_SECONDS = 20;

const histories = new Map<string, Sample[]>();

export const historyOf = (name: string): readonly Sample[] => histories.get(name) ?? [];

/** A total with an unknown part is unknown. */
export function totalOf({ queues, unlisted }: Overview): Figures {
  const total = { ...UNKNOWN };
  for (const figure of [...FIGURES, 'finished', 'failed', 'oldestWaitingMs'] as const) {
    if (unlisted || queues.some((queue) => queue[figure] === null)) continue;
    total[figure] = queues.reduce((sum, queue) => (figure === 'oldestWaitingMs' ? Math.max(sum, queue[figure]!) : sum + queue[figure]!), 0);
  }
  return total;
}

/** How fast a figure has been changing, each second. It is unknown until there are two readings. */
export function rateOf(name: string, figure: 'waiting' | 'finished' | 'failed'): number | null {
  const samples = historyOf(name);
  const last = samples.at(-1);
  if (!last || last[figure] === null) return null;
  let first = last;
  for (let index = samples.length - 2; index >= 0 && last.at - first.at < RATE_SECONDS; index--) {
    const earlier = samples[index]!;
    // A total that fell has begun again.
    if (earlier[figure] === null || (figure !== 'waiting' && earlier[figure] > first[figure]!)) break;
    first = earlier;
  }
  return first === last ? null : (last[figure] - first[figure]!) / (last.at - first.at);
}

let previous = new Map<string, Figures>();

/** The totals of `ALL` grow by what each queue gained. A plain sum would jump when a queue joins or leaves the list. */
function sampleOfAll(overview: Overview): Figures {
  const sample = totalOf(overview);
  for (const figure of ['finished', 'failed'] as const) {
    if (sample[figure] === null) continue;
    const gains = overview.queues.map((queue) => Math.max(0, queue[figure]! - (previous.get(queue.name)?.[figure] ?? Infinity)));
    sample[figure] = gains.reduce((sum, gain) => sum + gain, historyOf(ALL).at(-1)?.[figure] ?? 0);
  }
  previous = new Map(overview.queues.map((queue) => [queue.name, queue]));
  return sample;
}

function record(name: string, figures: Figures, at: number, gapSeconds: number): void {
  const samples = histories.get(name) ?? [];
  const last = samples.at(-1);
  // The server may give the same reading twice.
  if (last && at <= last.at) return;
  // A line across a time when nothing was read would be a guess.
  if (last && at - last.at > gapSeconds) samples.push({ ...UNKNOWN, at: (last.at + at) / 2 });
  histories.set(name, [...samples, { ...figures, at }].slice(-SAMPLES_KEPT));
}

/** Keeps reading the figures of one queue, or of `ALL`, and adds them to the history. */
export function useCounts(name: string, refreshMs: number, version?: unknown): Answer<Overview> {
  const answer = useAnswer<Overview>(urlOf('queues', name === ALL ? {} : { queue: name }), refreshMs, version);
  const value = useMemo(() => answer.value && withSteadyBlockers(answer.value, refreshMs), [answer.value]);
  useMemo(() => {
    if (!value) return;
    const rows = name === ALL ? [...value.queues, { name, ...sampleOfAll(value) }] : value.queues;
    for (const row of rows) record(row.name, row, value.at / 1000, refreshMs / 500 + 10);
    if (name !== ALL) return;
    const present = new Set(rows.map((row) => row.name));
    for (const known of histories.keys()) if (!present.has(known)) histories.delete(known);
  }, [value]);
  return { ...answer, value };
}
