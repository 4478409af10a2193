import { WaitGroup } from '../async/wait-group.js';
import { asNoticesError, label, leaseLost, NEVER, NoticesError, show } from '../pipe/index.js';
import type { Store } from '../store/store.js';
import { readJournal, type JournalEntry, type NumberedEntry } from '../tracking/journal.js';
import type { Lease } from '../work/lease.js';
import { callKey, History, PATCH, type CallHistory } from './history.js';
import { JournalWriter, type FlowOwner, type WithEntry } from './journal-writer.js';
import { Outcomes } from './outcomes.js';
import { saveError } from './saved-error.js';
import { Suspension } from './suspension.js';
import { Waits } from './waits.js';

const MOST_CALLS = 10_000;

/** One call of the handler's. */
export interface Call extends Pick<JournalEntry, 'name' | 'nth'> {
  started: number;
  /** What earlier passes saved of it. */
  history: CallHistory | undefined;
  /** Whether the store had only just said that the message is still ours, and not cancelled. */
  isConfirmed: boolean;
}

/** What the handler gets from a call. It is boxed, so that the work of making it can end before the handler is told. */
export interface Answer {
  told: Promise<unknown>;
}

/** The handler stops here for good, so its `catch` and `finally` see nothing. Each has a promise of its own, so that both can be collected. */
export const never = (): Promise<never> => new Promise(() => {});

/** One run of a handler from its top: what all of its calls have in common. */
export class Pass {
  readonly owner: FlowOwner;
  readonly lease: Lease;
  readonly store: Store;
  readonly waits: Waits;
  readonly outcomes: Outcomes;
  /** Steps whose function runs, or whose outcome is being saved. */
  readonly running = new WaitGroup();
  /** Both are set before any call's action runs. */
  history!: History;
  journal!: JournalWriter;
  /** The keys of the calls so far. */
  readonly asked = new Set<string>();
  /** The highest `started` of those. */
  latestStarted = 0;
  /** Set for a pass that only looks for the steps to undo. It is called whenever the handler has nothing more to be told. */
  whenReplayed: (() => void) | undefined;
  readonly #suspension: Suspension;
  #loading: Promise<boolean> | undefined;
  /** How many calls are on their way to an outcome or a wait. */
  #working = 0;
  /** Failures that the handler has been told of, and that are saved if it goes on. */
  #failures: [index: number, JournalEntry][] = [];
  #failuresSaved: Promise<unknown> | undefined;
  /** `outcomes.position` at the latest call. */
  #askedAt = 0;
  #stopped = false;

  constructor(owner: FlowOwner) {
    const { lease, families } = owner.tracked;
    const { clock } = lease.manager.runtime;
    [this.owner, this.lease, this.store] = [owner, lease, families.records.store];
    this.outcomes = new Outcomes(() => lease.nextTurn?.() ?? clock.yield(true), this.#idle);
    this.waits = new Waits(clock, this.store.clock, (review) => this.#work(review).catch(this.giveUp));
    this.#suspension = new Suspension(owner.tracked, () => this.outcomes.look());
  }

  /** How many calls the handler has made. */
  get calls(): number {
    return this.asked.size;
  }

  /** Checks a call, and runs `action` once the journal is read. */
  call(
    what: string,
    name: string,
    nth: number | undefined,
    isConfirmed: boolean,
    action: (call: Call) => Answer | Promise<Answer>,
  ): Promise<unknown> {
    const key = callKey({ name, nth });
    label(name, `The name of the ${what}`);
    if (this.asked.has(key))
      throw new NoticesError('INVALID_ARGUMENT', `The name ${show(name)} was used twice in one attempt. Give each step its own.`);
    if (this.asked.size === MOST_CALLS)
      throw new NoticesError('TOO_LARGE', `A message may have at most ${MOST_CALLS} steps and waits, so ${show(name)} was refused.`);
    if (this.#suspension.isSuspended) return (this.handlerWentOn(), never());
    this.asked.add(key);
    const { position, justSaved } = this.outcomes;
    const call = { name, nth, started: position * MOST_CALLS + this.asked.size - 1, isConfirmed: isConfirmed || justSaved };
    this.#askedAt = position;
    if (!this.#stopped) this.#saveFailures();
    const answer = async (): Promise<Answer> => {
      if (!(await this.load())) return this.refuse();
      const history = this.history.calls.get(key);
      const started = history?.started ?? call.started;
      if (nth !== PATCH) this.latestStarted = Math.max(this.latestStarted, started);
      return action({ ...call, started, history });
    };
    return this.#work(answer()).then(({ told }) => told);
  }

  /** Resolves with false if the message turns out to be a copy of one that has ended, or is otherwise not to run. */
  load(): Promise<boolean> {
    return (this.#loading ??= this.#load().catch((thrown: unknown) => (this.giveUp(thrown), false)));
  }

  /** Call it before starting anything that no earlier pass finished. If that must not start, it resolves with the call's answer. */
  async begin(call: Call, mustConfirm: boolean): Promise<Answer | undefined> {
    const { owner } = this;
    if (this.whenReplayed) return { told: never() };
    // A failure that led here is saved first. Without one, an empty save finds out whether the message was cancelled or taken over.
    if (this.#failuresSaved) await this.#failuresSaved;
    if (mustConfirm && !call.isConfirmed && this.#mayGoOn) await owner.save(() => {}).catch(this.giveUp);
    if (!this.#mayGoOn) return this.refuse();
    if (!owner.tracked.isCancelling) return undefined;
    throw owner.tracked.refuseForCancel(call.name);
  }

  /** Tells the handler what `outcome` gives, in the turn of an entry that an earlier pass saved. */
  replay({ index }: NumberedEntry, outcome: () => unknown): Answer {
    return { told: this.outcomes.tell(index, Promise.resolve(), false).then(outcome) };
  }

  /** Saves an outcome, and then tells the handler what `outcome` gives. */
  finish(call: Call, entry: Omit<JournalEntry, 'name'>, outcome: () => unknown, more?: WithEntry): Answer & { saved: Promise<unknown> } {
    const index = this.journal.reserve();
    const saved = this.journal.append({ ...entry, name: call.name, nth: call.nth, started: call.started }, more, index).then(
      () => true,
      (thrown: unknown) => this.giveUp(thrown),
    );
    const told = this.outcomes.tell(
      index,
      saved.then((isSaved) => isSaved && { value: outcome }),
      true,
    );
    return { saved, told: told.then((given) => (given ? given.value() : this.refuse().told)) };
  }

  /** Tells the handler of a failure, which is saved only if the handler goes on after it. */
  fail({ name, started }: Call, of: 'step' | 'gather', thrown: unknown): Answer {
    const index = this.journal.reserve();
    const remember = (): void => void this.#failures.push([index, { kind: 'failure', name, started, of, error: saveError(thrown) }]);
    return { told: this.outcomes.tell(index, Promise.reject(thrown), false, remember) };
  }

  /** For a call that waits in the middle of its work, which then does not keep the message from being postponed. */
  async idleUntil(end: Promise<unknown>): Promise<void> {
    this.#workEnded();
    await end;
    this.#working++;
  }

  /** The attempt is ending, so nothing new starts. Resolves once the steps that are running have been saved. */
  stop(): Promise<void> | undefined {
    this.#stopped = true;
    this.waits.close();
    return this.running.count > 0 ? this.running.idle(NEVER) : undefined;
  }

  /** Frees the handler's slot, and leaves it where it is. */
  abandonHandler(): void {
    void this.stop();
    this.#suspension.abandon();
  }

  /** The handler has made a call, returned or thrown. */
  handlerWentOn(): void {
    this.#suspension.revoke();
  }

  /** What the store holds may or may not include the last write, so nothing may build on it. The next delivery reads which. */
  readonly giveUp = (thrown: unknown): undefined => {
    void this.stop();
    const error = asNoticesError(thrown);
    if (this.lease.isHeld && error.code !== 'LEASE_LOST' && error.code !== 'CANCELLED') this.lease.manager.runtime.events.report(error);
    this.lease.giveBack(error);
    return undefined;
  };

  /** A branch that outlives its handler just stops. Any other code is told that the message is no longer its own. */
  refuse(): Answer {
    const { execution, manager, revoked } = this.lease;
    const isLeftOver = execution?.hasHandler && !execution.inHandler && !revoked;
    return { told: isLeftOver || this.#suspension.isSuspended ? never() : Promise.reject(leaseLost(manager.queue)) };
  }

  get #mayGoOn(): boolean {
    const { lease } = this;
    return !this.#stopped && (lease.state === 'held' || (lease.transaction !== undefined && lease.execution?.inHandler === true));
  }

  async #load(): Promise<boolean> {
    const { owner, lease } = this;
    if (!(await owner.start())) {
      if (lease.execution?.canSuspend && !lease.revoked) this.abandonHandler();
      return false;
    }
    const { journal, undoing } = owner.tracked.record;
    this.history = new History(await readJournal(this.store, lease.manager.queue, journal));
    this.journal = new JournalWriter(owner, journal ?? lease.manager.runtime.clock.newId(), this.history.nextIndex);
    if (this.history.hasUndos && !undoing) {
      // It was undone, and has been redriven.
      await this.journal.append({ kind: 'restart', name: '' });
      this.history.restart();
    }
    return true;
  }

  #saveFailures(): void {
    if (this.#failures.length === 0 || this.whenReplayed) return;
    const saves = this.#failures.splice(0).map(([index, entry]) => this.journal.append(entry, undefined, index));
    this.#failuresSaved = this.#work(Promise.all(saves)).catch(this.giveUp);
  }

  #work<T>(work: Promise<T>): Promise<T> {
    this.#working++;
    work.then(this.#workEnded, this.#workEnded);
    return work;
  }

  readonly #workEnded = (): void => {
    if (--this.#working === 0) this.outcomes.look();
  };

  readonly #idle = (): void => {
    if (this.#working > 0) return;
    if (this.whenReplayed) return this.whenReplayed();
    if (this.waits.size === 0 || !this.lease.execution?.canSuspend) return;
    if (!this.#mayGoOn) return this.abandonHandler();
    if (this.#failures.length > 0) return this.#saveFailures();
    if (this.#suspension.suspend(this.waits.summary(), this.#askedAt === this.outcomes.position)) this.waits.close();
  };
}
