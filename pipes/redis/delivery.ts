import type { Disposition } from '../../lib/pipe/index.js';
import { Entry, writeError } from './wire.js';

/** A leased entry. Redis knows it by the take that holds it and its position there. */
export class RedisDelivery extends Entry {
  take: string;
  position: number;

  constructor(raw: string | Buffer, queueTtlMs: number, take: string, position: number) {
    super(raw, queueTtlMs);
    this.take = take;
    this.position = position;
  }
}

type Step = [
  kind: string,
  take: string,
  position: number,
  argument: number | string,
  key?: string,
  id?: string,
  failures?: number,
  error?: string,
  letterId?: string,
];

/**
 * Dispositions as the script wants them: acknowledgements in runs, and one renewal for each take.
 * `splits` are renewed for longer than `leaseMs`, and so leave their takes.
 */
export function stepsFor(
  dispositions: readonly Disposition<RedisDelivery>[],
  leaseMs: number,
): { steps: Step[]; splits: Iterable<RedisDelivery> } {
  const steps: Step[] = [];
  const acks = new Map<string, number[]>();
  const renewals = new Map<string, number>();
  const splits = new Map<RedisDelivery, number>();
  for (const disposition of dispositions) {
    const { take, position, key, entryId: id } = disposition.delivery;
    if (disposition.kind === 'ack') {
      if (key !== undefined) steps.push(['leave', take, position, 0, key, id]);
      const positions = acks.get(take);
      if (positions) positions.push(position);
      else acks.set(take, [position]);
    } else if (disposition.kind === 'renew') {
      const split = disposition.leaseMs > leaseMs && !take.includes('/');
      if (split) splits.set(disposition.delivery, disposition.leaseMs);
      renewals.set(take, Math.max(renewals.get(take) ?? 0, split ? leaseMs : disposition.leaseMs));
    } else if (disposition.kind === 'deadLetter') {
      steps.push(['deadLetter', take, position, JSON.stringify(disposition.failure), key ?? '', id, 0, '', disposition.delivery.id]);
    } else if (disposition.kind === 'retry') {
      const { delayMs, failures, error } = disposition;
      steps.push(['retry', take, position, delayMs, '', '', failures, error ? writeError(error) : '']);
    } else {
      steps.push([disposition.kind, take, position, 0]);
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
