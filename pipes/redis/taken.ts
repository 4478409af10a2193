import type { Verdict } from '../../lib/pipe/index.js';
import { Entry, writeError } from './wire.js';

/** An entry with its receipt: the take that holds it, and its place there. */
export class Taken extends Entry {
  take: string;
  position: number;

  constructor(raw: string | Buffer, queueTtlMs: number, take: string, position: number) {
    super(raw, queueTtlMs);
    this.take = take;
    this.position = position;
  }
}

type Step = [kind: string, take: string, position: number, argument: number | string, key?: string, id?: string, error?: string];

/**
 * Verdicts as the script wants them: acknowledgements in runs, and one renewal for each take.
 * `splits` are renewed for longer than `leaseMs`, and so leave their takes.
 */
export function stepsFor(verdicts: readonly Verdict<Taken>[], leaseMs: number): { steps: Step[]; splits: Iterable<Taken> } {
  const steps: Step[] = [];
  const acks = new Map<string, number[]>();
  const renewals = new Map<string, number>();
  const splits = new Map<Taken, number>();
  for (const verdict of verdicts) {
    const { take, position, key, id } = verdict.delivery;
    if (verdict.kind === 'ack') {
      if (key !== undefined) steps.push(['leave', take, position, 0, key, id]);
      const positions = acks.get(take);
      if (positions) positions.push(position);
      else acks.set(take, [position]);
    } else if (verdict.kind === 'renew') {
      const split = verdict.leaseMs > leaseMs && !take.includes('/');
      if (split) splits.set(verdict.delivery, verdict.leaseMs);
      renewals.set(take, Math.max(renewals.get(take) ?? 0, split ? leaseMs : verdict.leaseMs));
    } else if (verdict.kind === 'bury') {
      steps.push(['bury', take, position, JSON.stringify(verdict.obituary), key ?? '', id]);
    } else if (verdict.kind === 'retry' && verdict.error) {
      steps.push(['retry', take, position, verdict.delayMs, '', '', writeError(verdict.error)]);
    } else {
      steps.push([verdict.kind, take, position, verdict.kind === 'retry' ? verdict.delayMs : 0]);
    }
  }
  for (const [take, positions] of acks) {
    const sorted = Uint16Array.from(positions).toSorted();
    for (let first = 0, end = 1; first < sorted.length; end++) {
      if (sorted[end] === sorted[end - 1]! + 1) continue;
      steps.push(['acks', take, sorted[first]!, end - first]);
      first = end;
    }
  }
  // Last, so that a message that is also settled here stays settled.
  for (const [take, ms] of renewals) steps.push(['renew', take, 0, ms]);
  for (const [{ take, position }, ms] of splits) steps.push(['split', take, position, ms]);
  return { steps, splits: splits.keys() };
}
