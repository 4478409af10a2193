import { flushedAway, leaseLost, NoticesError, type BrokerRequest, type Disposition, type Outcome } from '../../lib/pipe/index.js';
import { byName, conflictOf, packCommits, type ConflictRow, type NamedCommit } from './changes.js';
import type { Database, Receipt } from './database.js';
import { stateOf } from './errors.js';
import { nameOf, plan, type PostgresDelivery } from './steps.js';
import { patienceFor, ROW, unqualified } from './wire.js';

type Given = Disposition<PostgresDelivery>;

/** The commits of a statement that were not applied. */
interface Unapplied {
  /** The names of those whose delivery was no longer held. */
  unheld?: string[] | null;
  conflicts?: ConflictRow[] | null;
}

/** What a repeat of a request needs. */
interface Progress {
  /** For its next statement. */
  receipt: Receipt;
  /** Only for a request with commits, which may need several statements. */
  answered: Map<Given, Outcome | undefined> | undefined;
}

interface Owner {
  name: string;
  /** As stored, with its namespace. */
  queue: string;
  /** For how long a renewal keeps an exclusive consumer the active one, or 0 for any other. */
  renewedMs: number;
  /** Called for each lease that no delivery relies on any more. */
  leaseEnded(id: string): void;
}

/** Those that can share the next statement. A commit may meet a conflict, so it shares none with another disposition of its delivery. */
function nextStatement(open: readonly Given[]): Given[] {
  const seen = new Set<PostgresDelivery>();
  const committing = new Set(open.filter(({ commit }) => commit).map(({ delivery }) => delivery));
  return open.filter(({ delivery }) => !committing.has(delivery) || (!seen.has(delivery) && seen.add(delivery)));
}

/**
 * A user's open transaction may have locked an entry for any time, and the other dispositions must not wait for it. So a statement
 * that met a lock is tried in halves, for which this returns nothing, until the renewal whose commit needs that entry is alone.
 */
function withoutLocked(part: readonly Given[], error: NoticesError): Outcome[] | undefined {
  if (stateOf(error.cause) !== '55P03' || !part.some(({ kind, commit }) => kind === 'renew' && commit)) throw error;
  return part.length > 1 ? undefined : [{ index: 0, error: new NoticesError('BACKPRESSURE', error.message, { cause: error.cause }) }];
}

/** Sends a consumer's dispositions, and keeps track of the lease that covers each delivery. */
export class Settler {
  readonly #database: Database;
  readonly #owner: Owner;

  constructor(database: Database, owner: Owner) {
    this.#database = database;
    this.#owner = owner;
  }

  async settle(dispositions: readonly Given[], request: BrokerRequest): Promise<Outcome[]> {
    const progress = (request.memo as Progress | undefined) ?? {
      receipt: this.#database.receipt(),
      answered: dispositions.some(({ commit }) => commit) ? new Map<Given, Outcome | undefined>() : undefined,
    };
    request.memo = progress;
    const { answered } = progress;
    if (!answered) return this.#run(dispositions, progress.receipt);
    for (let most = Infinity; ;) {
      // A delivery with no lease was settled or lost, even if a rollback has since left its row as it was.
      for (const each of dispositions)
        if (each.commit && !each.delivery.lease && !answered.has(each))
          answered.set(each, { index: 0, error: leaseLost(unqualified(this.#owner.queue)) });
      const part = nextStatement(dispositions.filter((each) => !answered.has(each))).slice(0, most);
      if (part.length === 0) break;
      const outcomes = await this.#run(part, progress.receipt).catch((error: NoticesError) => withoutLocked(part, error));
      most = outcomes ? Infinity : Math.floor(part.length / 2);
      if (!outcomes) continue;
      for (const each of part) answered.set(each, undefined);
      for (const outcome of outcomes) answered.set(part[outcome.index]!, outcome);
      progress.receipt = this.#database.receipt();
    }
    return dispositions
      .map((each, index) => answered.get(each) && { ...answered.get(each)!, index })
      .filter((outcome) => outcome !== undefined);
  }

  async #run(dispositions: readonly Given[], receipt: Receipt): Promise<Outcome[]> {
    const owner = this.#owner;
    const { steps, next, ended, lowestSeq } = plan(dispositions, receipt[0]);
    const renewedMs = steps.some(({ kind }) => kind === 'renew') ? owner.renewedMs : null;
    const committing = dispositions.filter(({ commit }) => commit);
    const commits = committing.map(({ delivery, commit }): NamedCommit => [nameOf(delivery), commit!]);
    const packed = commits.length > 0 ? packCommits(this.#database.namespace, commits) : null;
    const fences = [
      committing.map(({ delivery }) => delivery.seq),
      committing.map(({ delivery }) => delivery.turn),
      committing.map(({ kind }) => kind === 'renew'),
    ];
    const values = [
      ...receipt,
      owner.queue,
      owner.name,
      renewedMs,
      JSON.stringify(steps),
      steps.some(({ holdMs }) => holdMs),
      ended,
      lowestSeq,
      packed,
      ...fences,
    ];
    const reply = await this.#database.call('settle', values, patienceFor(packed ?? ''));

    const [lostNames, unappliedJson = '{}'] = reply.split(ROW);
    const unapplied = JSON.parse(unappliedJson) as Unapplied;
    const [lost, unheld, refused] = [new Set(lostNames!.split(' ')), new Set(unapplied.unheld), byName(unapplied.conflicts ?? [])];
    const allWell = reply === '';
    for (const [delivery, lease] of next) {
      // After a conflict it is held as it was.
      if (!allWell && refused.has(nameOf(delivery))) continue;
      if (delivery.lease && --delivery.lease.open === 0) owner.leaseEnded(delivery.lease.id);
      delivery.lease = !allWell && lost.has(nameOf(delivery)) ? undefined : lease;
      if (delivery.lease) delivery.lease.open++;
    }
    if (allWell) return [];
    const queue = unqualified(owner.queue);
    return dispositions.flatMap(({ delivery, commit }, index): Outcome | [] => {
      const name = nameOf(delivery);
      if (!commit) return lost.has(name) ? { index, error: leaseLost(queue) } : [];
      if (refused.has(name)) return { index, conflict: conflictOf(commit, refused.get(name)!) };
      return unheld.has(name) ? { index, error: lost.has(name) ? leaseLost(queue) : flushedAway(queue) } : [];
    });
  }
}
