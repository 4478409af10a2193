import { after, Condition, flushedAway, leaseLost, newId } from '../../lib/pipe/index.js';
import type { BrokerRequest, ConsumeOptions, Consumer, Disposition, NoticesError, Outcome } from '../../lib/pipe/index.js';
import { byName, conflictOf, packCommits, topicsOf, type ConflictRow, type NamedCommit } from './changes.js';
import { Cursor, type Scan } from './cursor.js';
import type { Database, Receipt } from './database.js';
import type { Hints } from './hints.js';
import { nameOf, plan, type PostgresDelivery } from './steps.js';
import { patienceFor, qualified, readRow, ROW } from './wire.js';

const MOST_UNSEEN = 100;
// Very large messages may need longer than a statement usually gets, so each failed take doubles the time, up to this.
const MOST_PATIENCE = 16;

interface TakeHead extends Scan {
  /** Another exclusive consumer is active. Nothing else is then given. */
  standby?: true;
  ttlMs: number | null;
  /** The take reached its count or size, so more may wait. */
  filled: boolean;
  /** When a delay or another's lease next ends. */
  nextAt: number | null;
  /** This consumer's own leases that have lapsed. */
  spared: string[] | null;
  /** Each message's `ctid`, with spaces between. */
  places: string | null;
}

/** The commits of a `settle` that were not applied. */
interface Unapplied {
  /** The names of those whose delivery was no longer held. */
  unheld?: string[] | null;
  conflicts?: ConflictRow[] | null;
}

export class PostgresConsumer implements Consumer<PostgresDelivery> {
  readonly #name = newId();
  readonly #database: Database;
  readonly #hints: Hints;
  readonly #queueName: string;
  readonly #queue: string;
  readonly #options: ConsumeOptions;
  readonly #cursor = new Cursor();
  readonly #woken = new Condition();
  readonly #receipts = new WeakMap<BrokerRequest, Receipt>();
  /** Takes whose reply was lost. The next call gives their messages back. */
  #unseen: string[] = [];
  /** Our leases that had lapsed when we next took. Each is abandoned unless lib soon renews or settles what it covers. */
  readonly #spared = new Map<string, () => void>();
  readonly #abandoned = new Set<string>();
  #takes = 0;
  #wakes = 0;
  #patience = 1;
  /** Until then the queue counts as empty, unless a hint comes. By `performance.now()`. */
  #emptyUntil = 0;
  #unwatch: (() => void) | undefined;

  constructor(database: Database, hints: Hints, queue: string, options: ConsumeOptions) {
    this.#database = database;
    this.#hints = hints;
    this.#queueName = queue;
    this.#queue = qualified(database.namespace, queue);
    this.#options = options;
  }

  async take(max: number, waitMs: number, signal: AbortSignal): Promise<PostgresDelivery[]> {
    const until = performance.now() + waitMs;
    if (waitMs > 0 && !this.#unwatch) {
      this.#unwatch = this.#hints.watch(this.#queue, this.#wake);
      // Any hint until now went unheard.
      this.#emptyUntil = 0;
    }
    for (;;) {
      const now = performance.now();
      if (waitMs > 0 && this.#emptyUntil > now) {
        await this.#woken.wait(Math.ceil(Math.min(this.#emptyUntil, until) - now), signal);
        if (signal.aborted) return [];
      }
      const { taken, certain } = await this.#takeNow(max);
      if (taken.length > 0 || signal.aborted) return taken;
      if (waitMs === 0 && !certain) this.#cursor.rescanAt = 0;
      else if (performance.now() >= until) return taken;
    }
  }

  async settle(dispositions: readonly Disposition<PostgresDelivery>[], request: BrokerRequest): Promise<Outcome[]> {
    const receipt = this.#receipts.get(request) ?? this.#database.receipt();
    this.#receipts.set(request, receipt);
    const { steps, next, ended, lowestSeq } = plan(dispositions, receipt[0]);
    const { exclusive, leaseMs } = this.#options;
    const renews = steps.some(({ kind }) => kind === 'renew');
    const renewedMs = exclusive ? Math.ceil(leaseMs) : 0;
    const owner = [this.#name, renews ? renewedMs : null];
    const committing = dispositions.filter(({ commit }) => commit);
    const commits = committing.map(({ delivery, commit }): NamedCommit => [nameOf(delivery), commit!]);
    const packed = commits.length > 0 ? packCommits(this.#database.namespace, commits) : null;
    const fences = [
      committing.map(({ delivery }) => delivery.seq),
      committing.map(({ delivery }) => delivery.turn),
      committing.map(({ kind }) => kind === 'renew'),
    ];
    const values = [...receipt, this.#queue, ...owner, JSON.stringify(steps), ended, lowestSeq, packed, ...fences];
    const reply = await this.#database.call('settle', values, patienceFor(packed ?? ''));

    const [lostNames, unappliedJson = '{}'] = reply.split(ROW);
    const unapplied = JSON.parse(unappliedJson) as Unapplied;
    const [lost, unheld, refused] = [new Set(lostNames!.split(' ')), new Set(unapplied.unheld), byName(unapplied.conflicts ?? [])];
    for (const [delivery, lease] of next) {
      const name = reply && nameOf(delivery);
      // After a conflict it is held as it was.
      if (refused.has(name)) continue;
      if (delivery.lease && --delivery.lease.open === 0) this.#stopSparing(delivery.lease.id);
      delivery.lease = name && lost.has(name) ? undefined : lease;
      if (delivery.lease) delivery.lease.open++;
    }
    if (steps.some(({ kind }) => kind === 'release')) this.#cursor.rescanAt = 0;
    if (dispositions.some(({ kind, delivery }) => kind === 'release' || kind === 'retry' || delivery.key !== undefined))
      this.#hints.wrote(this.#queue);
    for (const topic of topicsOf(
      this.#queue,
      commits.map(([, commit]) => commit),
    ))
      this.#hints.wrote(topic);
    if (reply === '') return [];
    return dispositions.flatMap(({ delivery, commit }, index): Outcome | [] => {
      const name = nameOf(delivery);
      if (refused.has(name)) return commit ? { index, conflict: conflictOf(commit, refused.get(name)!) } : [];
      if (lost.has(name)) return { index, error: leaseLost(this.#queueName) };
      return commit && unheld.has(name) ? { index, error: flushedAway(this.#queueName) } : [];
    });
  }

  async close(): Promise<void> {
    this.#unwatch?.();
    for (const id of this.#spared.keys()) this.#stopSparing(id);
    if (this.#options.exclusive || this.#unseen.length > 0)
      await this.#database.call('resign', [this.#queue, this.#name, this.#unseen]).catch(() => {});
  }

  readonly #wake = (): void => {
    this.#wakes++;
    this.#emptyUntil = 0;
    this.#woken.notify();
  };

  /** Lib renews what it holds every third of a lease. Two timers in turn outlast that, however long the event loop is blocked. */
  #spare(id: string): void {
    if (this.#spared.has(id)) return;
    const wait = (then: () => void): void => void this.#spared.set(id, after(this.#options.leaseMs / 3, then, false));
    wait(() => wait(() => (this.#abandoned.add(id), this.#wake())));
  }

  #stopSparing(id: string): void {
    this.#spared.get(id)?.();
    this.#spared.delete(id);
    this.#abandoned.delete(id);
  }

  /** `certain` says that an empty result means an empty queue. */
  async #takeNow(max: number): Promise<{ taken: PostgresDelivery[]; certain: boolean }> {
    const { leaseMs, exclusive, streaming } = this.#options;
    const id = `${this.#name}.${++this.#takes}`;
    const wakes = this.#wakes;
    const start = this.#cursor.start();
    const [rescan] = start;
    const unseen = this.#unseen.splice(0);
    const abandoned = rescan ? [...this.#abandoned] : [];
    const values = [this.#queue, this.#name, id, max, Math.ceil(leaseMs), exclusive, streaming, ...start, unseen, abandoned];
    const reply = await this.#database.call('take', values, this.#patience).catch((error: NoticesError) => {
      this.#unseen = [...this.#unseen, ...unseen, ...(error.mayBeStored ? [id] : [])].slice(-MOST_UNSEEN);
      if (error.mayBeStored) this.#patience = Math.min(this.#patience * 2, MOST_PATIENCE);
      this.#cursor.reset();
      throw error;
    });
    this.#patience = 1;

    const rows = reply.split(ROW);
    const head = JSON.parse(rows.shift()!) as TakeHead;
    const lease = { id, takenAt: head.now, open: rows.length };
    const places = head.places?.split(' ') ?? [];
    const taken = rows.map((row, index) => {
      const delivery = readRow(row, head.ttlMs ?? undefined) as PostgresDelivery;
      delivery.queue = this.#queue;
      delivery.place = places[index]!;
      delivery.lease = lease;
      return delivery;
    });
    if (head.standby) this.#cursor.rescanAt = 0;
    else this.#cursor.advance(start, head, taken.at(-1)?.seq);
    for (const each of rescan ? this.#spared.keys() : []) if (!head.spared?.includes(each)) this.#stopSparing(each);
    for (const each of head.spared ?? []) this.#spare(each);

    const waitMs = Math.min(this.#hints.pollMs(true), exclusive ? leaseMs / 3 : Infinity, head.nextAt ? head.nextAt - head.now : Infinity);
    const again = head.filled || head.more || wakes !== this.#wakes;
    this.#emptyUntil = again ? 0 : Math.min(performance.now() + waitMs, rescan ? Infinity : this.#cursor.rescanAt);
    return { taken, certain: head.standby ?? (rescan && !head.more) };
  }
}
