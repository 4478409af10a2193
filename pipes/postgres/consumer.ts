import { Condition, LapsedLeases, newId } from '../../lib/pipe/index.js';
import type { BrokerRequest, ConsumeOptions, Consumer, Disposition, NoticesError, Outcome } from '../../lib/pipe/index.js';
import { topicsOf } from './changes.js';
import { Cursor, type Scan } from './cursor.js';
import type { Database } from './database.js';
import type { Hints } from './hints.js';
import { Settler } from './settler.js';
import type { PostgresDelivery } from './steps.js';
import { qualified, readRow, ROW } from './wire.js';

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

export class PostgresConsumer implements Consumer<PostgresDelivery> {
  readonly #name = newId();
  readonly #database: Database;
  readonly #hints: Hints;
  readonly #queue: string;
  readonly #options: ConsumeOptions;
  readonly #cursor = new Cursor();
  readonly #woken = new Condition();
  readonly #lapsed: LapsedLeases;
  readonly #settler: Settler;
  /** Takes whose reply was lost. The next call gives their messages back. */
  #unseen: string[] = [];
  #takes = 0;
  #wakes = 0;
  #patience = 1;
  /** Until then the queue counts as empty, unless a hint comes. By `performance.now()`. */
  #emptyUntil = 0;
  #unwatch: (() => void) | undefined;

  constructor(database: Database, hints: Hints, queue: string, options: ConsumeOptions) {
    this.#database = database;
    this.#hints = hints;
    this.#queue = qualified(database.namespace, queue);
    this.#options = options;
    this.#lapsed = new LapsedLeases(options.leaseMs, this.#wake);
    this.#settler = new Settler(database, {
      name: this.#name,
      queue: this.#queue,
      renewedMs: options.exclusive ? Math.ceil(options.leaseMs) : 0,
      leaseEnded: (id) => this.#lapsed.forget(id),
    });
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
    const outcomes = await this.#settler.settle(dispositions, request);
    if (dispositions.some(({ kind }) => kind === 'release')) this.#cursor.rescanAt = 0;
    if (dispositions.some(({ kind, delivery }) => kind === 'release' || kind === 'retry' || delivery.key !== undefined))
      this.#hints.wrote(this.#queue);
    const commits = dispositions.filter(({ commit }) => commit).map(({ commit }) => commit!);
    for (const topic of topicsOf(this.#queue, commits)) this.#hints.wrote(topic);
    return outcomes;
  }

  async close(): Promise<void> {
    this.#unwatch?.();
    this.#lapsed.forgetAll();
    if (this.#options.exclusive || this.#unseen.length > 0)
      await this.#database.call('resign', [this.#queue, this.#name, this.#unseen]).catch(() => {});
  }

  readonly #wake = (): void => {
    this.#wakes++;
    this.#emptyUntil = 0;
    this.#woken.notify();
  };

  /** `certain` says that an empty result means an empty queue. */
  async #takeNow(max: number): Promise<{ taken: PostgresDelivery[]; certain: boolean }> {
    const { leaseMs, exclusive, streaming } = this.#options;
    const id = `${this.#name}.${++this.#takes}`;
    const wakes = this.#wakes;
    const start = this.#cursor.start();
    const [rescan] = start;
    const unseen = this.#unseen.splice(0);
    const abandoned = rescan ? this.#lapsed.abandoned : [];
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
    if (rescan) this.#lapsed.forgetAll(head.spared ?? []);
    for (const each of head.spared ?? []) this.#lapsed.watch(each);

    const waitMs = Math.min(this.#hints.pollMs(true), exclusive ? leaseMs / 3 : Infinity, head.nextAt ? head.nextAt - head.now : Infinity);
    const again = head.filled || head.more || wakes !== this.#wakes;
    this.#emptyUntil = again ? 0 : Math.min(performance.now() + waitMs, rescan ? Infinity : this.#cursor.rescanAt);
    return { taken, certain: head.standby ?? (rescan && !head.more) };
  }
}
