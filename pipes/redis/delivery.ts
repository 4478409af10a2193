import type { Disposition } from '../../lib/pipe/index.js';
import { Entry, writeError } from './wire.js';

// With more takes than this in a batch, the fixed cost of the general path no longer matters.
const MOST_RUNS = 20;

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
  argument?: number | string,
  key?: string,
  chainId?: string | false,
  failures?: number,
  error?: string,
  letterId?: string,
];

/**
 * A take, a position and a length for each take, if these are only acknowledgements with no key, in one rising run for each take.
 * That is how quick handlers and `dequeue` settle, and Redis has much less to do for it.
 */
export function ackRuns(dispositions: readonly Disposition<RedisDelivery>[]): (string | number)[] | undefined {
  const runs: (string | number)[] = [];
  for (let first = 0, end = 0; first < dispositions.length; first = end) {
    const { take, position } = dispositions[first]!.delivery;
    for (; end < dispositions.length; end++) {
      const { kind, delivery, commit } = dispositions[end]!;
      if (kind !== 'ack' || commit || delivery.key !== undefined) return undefined;
      if (delivery.take !== take || delivery.position !== position + end - first) break;
    }
    if (runs.length === 3 * MOST_RUNS || runs.includes(take)) return undefined;
    runs.push(take, position, end - first);
  }
  return runs;
}

/**
 * Dispositions as the script wants them: acknowledgements in runs, and one renewal for each take.
 * `withCommits`, each also has a step at its own index, where its commit is fenced.
 * `splits` are renewed for longer than `leaseMs`, and so leave their takes.
 */
export function stepsFor(
  dispositions: readonly Disposition<RedisDelivery>[],
  leaseMs: number,
  withCommits: boolean,
): { steps: (Step | true)[]; splits: Iterable<RedisDelivery> } {
  const steps: (Step | true)[] = [];
  let latest: { kind: string; take: string; position: number; index: number } | undefined;
  const addBare = (kind: string, take: string, position: number): void => {
    const follows = latest?.index === steps.length - 1 && latest.kind === kind && latest.take === take && latest.position === position - 1;
    latest = { kind, take, position, index: steps.length };
    steps.push(follows || [kind, take, position]);
  };
  const acks = new Map<string, number[]>();
  const renewals = new Map<string, number>();
  const splits = new Map<RedisDelivery, number>();
  for (const disposition of dispositions) {
    const { take, position, key, entryId, isInKey } = disposition.delivery;
    const chainId = key !== undefined && !isInKey && entryId;
    if (disposition.kind === 'ack' && withCommits) {
      if (key === undefined) addBare('ack', take, position);
      else steps.push(['ack', take, position, 0, key, chainId]);
    } else if (disposition.kind === 'ack') {
      if (key !== undefined) steps.push(['leave', take, position, 0, key, chainId]);
      const positions = acks.get(take);
      if (positions) positions.push(position);
      else acks.set(take, [position]);
    } else if (disposition.kind === 'renew') {
      // The lease is the whole take's, so it is renewed whatever becomes of one message's commit.
      if (withCommits) addBare('hold', take, position);
      const split = disposition.leaseMs > leaseMs && !take.includes('/');
      if (split) splits.set(disposition.delivery, disposition.leaseMs);
      renewals.set(take, Math.max(renewals.get(take) ?? 0, split ? leaseMs : disposition.leaseMs));
    } else if (disposition.kind === 'deadLetter') {
      steps.push(['deadLetter', take, position, JSON.stringify(disposition.failure), key ?? '', chainId, 0, '', disposition.delivery.id]);
    } else if (disposition.kind === 'retry') {
      const { delayMs, failures, error, unstarted } = disposition;
      steps.push([unstarted ? 'early' : 'retry', take, position, delayMs, key ?? '', chainId, failures, error ? writeError(error) : '']);
    } else {
      steps.push([disposition.unstarted ? 'unstarted' : 'release', take, position, disposition.holdKeyMs ?? 0, key ?? '', chainId]);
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
