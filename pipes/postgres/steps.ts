import type { Disposition } from '../../lib/pipe/index.js';
import type { Row } from './wire.js';

/** A row of `leases`, as its holder knows it. */
export interface LeaseRow {
  id: string;
  takenAt: number;
  /** How many deliveries still rely on it. */
  open: number;
}

export interface PostgresDelivery extends Row {
  /** As stored, with its namespace. */
  queue: string;
  lease: LeaseRow | undefined;
}

/** What the SQL function `settle` does to some messages. */
interface Step {
  kind: Disposition['kind'];
  /** Runs of consecutive `seq`, each of which costs one descent of the index. */
  firsts: number[];
  lasts: number[];
  count: number;
  turn: number;
  ms?: number;
  failures?: number;
  /** It counts as a failed attempt. */
  failed?: boolean;
  error?: string | undefined;
  lease?: string;
  takenAt?: number;
}

export interface Plan {
  steps: Step[];
  /** The lease of each delivery afterwards: a new one if it is renewed, and else none. */
  next: Map<PostgresDelivery, LeaseRow | undefined>;
  /** The leases that nothing will rely on. */
  ended: string[];
  lowestSeq: number;
}

function add(step: Step, seq: number): Step {
  const { firsts, lasts } = step;
  if (lasts.at(-1) === seq - 1) lasts.pop();
  else firsts.push(seq);
  lasts.push(seq);
  step.count++;
  return step;
}

/** Dispositions that are alike share a step. `prefix` makes the ids of new leases unique. */
export function plan(dispositions: readonly Disposition<PostgresDelivery>[], prefix: string): Plan {
  const steps: Step[] = [];
  const next: Plan['next'] = new Map();
  const shared = new Map<string | number, Step>();
  const newStep = (kind: Step['kind'], turn: number, more?: Partial<Step>): Step =>
    steps[steps.push({ kind, turn, firsts: [], lasts: [], count: 0, ...more }) - 1]!;
  const stepFor = (name: string | number, kind: Step['kind'], turn: number): Step => {
    if (!shared.has(name)) shared.set(name, newStep(kind, turn));
    return shared.get(name)!;
  };

  const renewals = new Map<PostgresDelivery, number>();
  for (const disposition of dispositions) {
    const { kind, delivery } = disposition;
    const { seq, turn } = delivery;
    if (kind === 'renew') {
      renewals.set(delivery, Math.max(disposition.leaseMs, renewals.get(delivery) ?? 0));
      continue;
    }
    next.set(delivery, undefined);
    if (kind === 'deadLetter') add(newStep(kind, turn, { failed: true, error: JSON.stringify(disposition.failure) }), seq);
    else if (kind === 'retry') {
      const { delayMs, failures, error } = disposition;
      const failed = failures > delivery.failures;
      add(newStep(kind, turn, { ms: Math.ceil(delayMs), failures, failed, error: error && JSON.stringify(error) }), seq);
    } else add(stepFor(kind === 'ack' ? turn : `release ${turn}`, kind, turn), seq);
  }

  const leases = new Map<Step, LeaseRow>();
  for (const [delivery, ms] of renewals) {
    const { seq, turn, lease } = delivery;
    if (next.has(delivery) || !lease) continue;
    const step = stepFor(`${lease.takenAt} ${ms} ${turn}`, 'renew', turn);
    if (add(step, seq).count === 1) {
      Object.assign(step, { ms: Math.ceil(ms), lease: `${prefix}.${steps.length}`, takenAt: lease.takenAt });
      leases.set(step, { id: step.lease!, takenAt: lease.takenAt, open: 0 });
    }
    next.set(delivery, leases.get(step));
  }

  const leaving = new Map<LeaseRow, number>();
  let lowestSeq = Number.MAX_SAFE_INTEGER;
  for (const { lease, seq } of next.keys()) {
    if (lease) leaving.set(lease, (leaving.get(lease) ?? 0) + 1);
    lowestSeq = Math.min(lowestSeq, seq);
  }
  return { steps, next, lowestSeq, ended: [...leaving].flatMap(([lease, count]) => (count === lease.open ? lease.id : [])) };
}
