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
  /** The `ctid` of its row when it was taken. */
  place: string;
  lease: LeaseRow | undefined;
}

/** As the SQL function `settle` names a delivery. */
export const nameOf = ({ seq, turn }: PostgresDelivery): string => `${seq}.${turn}`;

/** What the SQL function `settle` does to some messages. */
interface Step {
  kind: Disposition['kind'];
  /** Runs of consecutive `seq` with one turn, each of which costs one descent of the index. */
  firsts: number[];
  lasts: number[];
  turns: number[];
  count: number;
  ms?: number;
  failures?: number;
  /** It counts as a failed attempt. */
  failed?: boolean;
  error?: string | undefined;
  /** It is a retry with a commit. */
  wakeable?: boolean;
  unstarted?: boolean | undefined;
  holdMs?: number | undefined;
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

function add(step: Step, { seq, turn }: PostgresDelivery): Step {
  const { firsts, lasts, turns } = step;
  if (lasts.at(-1) === seq - 1 && turns.at(-1) === turn) lasts.pop();
  else {
    firsts.push(seq);
    turns.push(turn);
  }
  lasts.push(seq);
  step.count++;
  return step;
}

/** Dispositions that are alike share a step. `prefix` makes the ids of new leases unique. */
export function plan(dispositions: readonly Disposition<PostgresDelivery>[], prefix: string): Plan {
  const steps: Step[] = [];
  const next: Plan['next'] = new Map();
  const shared = new Map<string, Step>();
  const newStep = (kind: Step['kind'], more?: Partial<Step>): Step =>
    steps[steps.push({ kind, firsts: [], lasts: [], turns: [], count: 0, ...more }) - 1]!;
  const stepFor = (name: string, kind: Step['kind'], more?: Partial<Step>): Step => {
    if (!shared.has(name)) shared.set(name, newStep(kind, more));
    return shared.get(name)!;
  };

  const renewals = new Map<PostgresDelivery, number>();
  for (const disposition of dispositions) {
    const { kind, delivery } = disposition;
    if (kind === 'renew') {
      renewals.set(delivery, Math.max(disposition.leaseMs, renewals.get(delivery) ?? 0));
      continue;
    }
    next.set(delivery, undefined);
    if (kind === 'deadLetter') add(newStep(kind, { failed: true, error: JSON.stringify(disposition.failure) }), delivery);
    else if (kind === 'retry') {
      const { delayMs, failures, error, commit, unstarted } = disposition;
      const failed = failures > delivery.failures;
      add(
        newStep(kind, {
          ms: Math.ceil(delayMs),
          failures,
          failed,
          error: error && JSON.stringify(error),
          wakeable: commit !== undefined,
          unstarted,
        }),
        delivery,
      );
    } else if (kind === 'release') {
      const { unstarted, holdKeyMs: holdMs } = disposition;
      add(stepFor(`${kind} ${unstarted} ${holdMs}`, kind, { unstarted, holdMs }), delivery);
    } else add(stepFor(kind, kind), delivery);
  }

  const leases = new Map<Step, LeaseRow>();
  for (const [delivery, ms] of renewals) {
    const { lease } = delivery;
    if (next.has(delivery) || !lease) continue;
    const step = stepFor(`${lease.takenAt} ${ms}`, 'renew');
    if (add(step, delivery).count === 1) {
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
