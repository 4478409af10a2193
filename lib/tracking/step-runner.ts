import type { Child } from '../api/features.js';
import { callable, duration, invalid, label, leaseLost, NoticesError, show } from '../pipe/index.js';
import type { Draft } from '../store/draft.js';
import type { Store } from '../store/store.js';
import { pack, unpack } from '../store/values.js';
import type { Lease } from '../work/lease.js';
import { checkChildren, Gather, type Parent } from './gather.js';
import { entryKey, gatherId, readJournal, type JournalEntry } from './journal.js';
import { RESULT_BYTES } from './outcome.js';

const MOST_STEPS = 1000;

/** The result of a `sleep` or `gather` that is not over. The handler never sees it. */
const WAITING = Symbol('waiting');

interface Owner extends Parent {
  /** Makes sure that the record says that this delivery runs. Resolves with false if it must not, and has been settled. */
  start(): Promise<boolean>;
}

/** `step`, `sleep` and `gather` for one delivery. */
export class StepRunner {
  readonly #owner: Owner;
  readonly #lease: Lease;
  readonly #store: Store;
  readonly #names = new Set<string>();
  readonly #wanted: { until?: number; gathers: string[] } = { gathers: [] };
  #journal = '';
  #nextIndex = 0;
  #loading: Promise<Map<string, JournalEntry> | undefined> | undefined;
  #busy = 0;
  #suspended = false;

  constructor(owner: Owner) {
    this.#owner = owner;
    this.#lease = owner.tracked.lease;
    this.#store = owner.tracked.families.records.store;
  }

  step(name: string, run: () => unknown): Promise<unknown> {
    callable(run, "The step's function");
    const { codec } = this.#lease.manager.runtime;
    return this.#call('step', name, async (saved) => {
      // The first attempt gets the decoded value too, so that every attempt sees the same.
      const { value } =
        saved ?? (await this.#append({ name, value: pack(codec, await run(), `The value of step ${show(name)}`, RESULT_BYTES) }));
      return unpack(codec, value);
    });
  }

  sleep(name: string, ms: number): Promise<unknown> {
    duration(ms, 'The time to sleep');
    const { clock } = this.#store;
    return this.#call('sleep', name, async (saved) => {
      const { until } = saved ?? (await this.#append({ name, until: clock.latest() + Math.ceil(ms) }));
      if (ms === 0 || until! <= clock.now()) return undefined;
      this.#wanted.until = Math.min(this.#wanted.until ?? Infinity, until!);
      return WAITING;
    });
  }

  gather(name: string, children: readonly Child[]): Promise<unknown> {
    checkChildren(children);
    return this.#call('gather', name, async (saved) => {
      if (saved && saved.children !== children.length)
        throw invalid(`The number of children of ${show(name)}`, `${saved.children}, as in an earlier attempt`, children.length);
      const id = saved?.gather ?? gatherId(this.#journal, this.#nextIndex);
      const gather = new Gather(this.#owner, id, name, children);
      if (!saved) await this.#append({ name, gather: id, children: children.length }, (draft) => gather.begin(draft));
      const results = await gather.run(!saved);
      if (!results) this.#wanted.gathers.push(id);
      return results ?? WAITING;
    });
  }

  async #call(
    kind: 'step' | 'sleep' | 'gather',
    name: string,
    action: (saved: JournalEntry | undefined) => Promise<unknown>,
  ): Promise<unknown> {
    const lease = this.#lease;
    label(name, `The name of the ${kind}`);
    if (this.#suspended) return never();
    // A handler that its worker gave up, as on closing, has done nothing wrong by going on.
    if (kind !== 'step' && !lease.execution?.canSuspend)
      throw lease.revoked
        ? leaseLost(lease.manager.queue)
        : new NoticesError('INVALID_ARGUMENT', `${kind} works only in a handler of work()`);
    if (this.#names.has(name))
      throw new NoticesError('INVALID_ARGUMENT', `The name ${show(name)} was used twice in one attempt. Give each step its own.`);
    if (this.#names.add(name).size > MOST_STEPS) throw new NoticesError('TOO_LARGE', `A message may have at most ${MOST_STEPS} steps.`);
    this.#busy++;
    try {
      const entries = await (this.#loading ??= this.#load());
      if (this.#suspended) return never();
      if (!entries || (lease.state !== 'held' && !lease.transaction)) throw leaseLost(lease.manager.queue);
      const saved = entries.get(name);
      if (saved && kindOf(saved) !== kind) throw invalid(`${show(name)}`, `a ${kindOf(saved)}, as in an earlier attempt`, kind);
      const result = await action(saved);
      return result === WAITING ? never() : result;
    } finally {
      // Steps that run beside a wait are finished and saved first, as are those that they lead to at once.
      if (--this.#busy === 0 && this.#wanted.gathers.length + (this.#wanted.until ?? 0) > 0)
        this.#store.pending.track(this.#postponeIfIdle());
    }
  }

  /** Resolves with `undefined` if the message turns out to be a copy of one that has ended, or is otherwise not to run. */
  async #load(): Promise<Map<string, JournalEntry> | undefined> {
    if (!(await this.#owner.start())) {
      if (this.#lease.execution?.canSuspend) this.#suspend();
      return undefined;
    }
    const { journal } = this.#owner.tracked.record;
    const entries = await readJournal(this.#store, this.#lease.manager.queue, journal);
    this.#journal = journal ?? this.#store.broker.clock.newId();
    this.#nextIndex = (entries.at(-1)?.index ?? -1) + 1;
    return new Map(entries.map((entry) => [entry.name, entry]));
  }

  async #append(entry: JournalEntry, more?: (draft: Draft) => void): Promise<JournalEntry> {
    const [journal, index] = [this.#journal, this.#nextIndex++];
    const hasChildren = entry.gather === undefined ? undefined : true;
    try {
      await this.#owner.save((draft, record) => {
        draft.set(entryKey(journal, index), { value: entry });
        more?.(draft);
        return record.journal && (record.hasChildren || !hasChildren) ? record : { ...record, journal, hasChildren };
      });
    } catch (error) {
      // It may have been saved or not, so nothing may build on it. The next delivery reads which.
      this.#lease.giveBack(error as NoticesError);
      throw error;
    }
    return entry;
  }

  async #postponeIfIdle(): Promise<void> {
    // A turn in which the handler's other branches can reach their next step.
    await this.#store.broker.clock.yield();
    if (this.#busy > 0 || this.#suspended || this.#lease.state !== 'held') return;
    this.#owner.tracked.wait = { ...this.#wanted, since: this.#store.clock.now() };
    this.#lease.postpone(0);
    this.#suspend();
  }

  #suspend(): void {
    this.#suspended = true;
    this.#lease.execution?.suspend();
  }
}

const kindOf = ({ until, gather }: JournalEntry): string => (until !== undefined ? 'sleep' : gather !== undefined ? 'gather' : 'step');

/** The handler stops here for good, so its `catch` and `finally` see nothing. Each has a promise of its own, so that both can be collected. */
const never = (): Promise<never> => new Promise(() => {});
