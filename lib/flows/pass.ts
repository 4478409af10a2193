import { WaitGroup } from '../async/wait-group.js';
import { asNoticesError, label, leaseLost, NEVER, NoticesError, show } from '../pipe/index.js';
import type { Store } from '../store/store.js';
import { readJournal, type JournalEntry } from '../tracking/journal.js';
import type { Lease } from '../work/lease.js';
import { Call } from './call.js';
import { forgetDedupeIds } from './events.js';
import { callKey, History } from './history.js';
import { JournalWriter, type FlowOwner, type WithEntry } from './journal-writer.js';
import { Outcomes } from './outcomes.js';
import { saveError } from './saved-error.js';
import { Suspension } from './suspension.js';
import { Waits } from './waits.js';

const MOST_CALLS = 10_000;

/** Works towards a call's outcome, or opens its wait. What it throws fails the call. */
type Action = (call: Call) => Promise<unknown> | void;

/** How far a pass has got with what earlier ones did. */
export interface PassProgress extends Pick<Outcomes, 'position' | 'replayedTo'> {
  /** It has been told all that the journal has. */
  hasCaughtUp: boolean;
  /** It has started a step's function or an undo. */
  hasBegun: boolean;
  /** The code that runs now did not run in an earlier pass, or is a step or an undo that runs again. */
  isNew: boolean;
  /** An earlier pass was left waiting. */
  resumesWait: boolean;
  /** The handler runs only to reach its undos, or after it was postponed. */
  isSilent: boolean;
}

/** One run of a handler from its top: what all of its calls have in common. */
export class Pass {
  readonly owner: FlowOwner;
  readonly lease: Lease;
  readonly store: Store;
  readonly waits: Waits;
  readonly outcomes: Outcomes;
  readonly suspension: Suspension;
  /** Steps whose function runs, or whose outcome is being saved. */
  readonly running = new WaitGroup();
  /** Both are set before any call's action runs. */
  history!: History;
  journal!: JournalWriter;
  /** The keys of the calls so far. */
  readonly asked = new Set<string>();
  /** Set for a pass that only looks for the steps to undo. It is called whenever the handler has nothing more to be told. */
  whenReplayed: (() => void) | undefined;
  /** The step whose undo is running. */
  undoing: string | undefined;
  hasBegun = false;
  /** The latest step or gather whose failure the handler was told, and how many calls it had made by then. */
  lastFailure: { name: string; calls: number } | undefined;
  #loading: Promise<boolean> | undefined;
  /** How many calls wait for the journal to be read. */
  #awaitingLoad = 0;
  /** How many calls are on their way to an outcome or a wait. */
  #working = 0;
  /** Failures that the handler has been told of, and that are saved if it goes on. */
  #failures: [index: number, JournalEntry][] = [];
  #failuresSaved: Promise<unknown> | undefined;
  #stopped = false;
  #resumesWait = false;

  constructor(owner: FlowOwner) {
    const { lease, families } = owner.tracked;
    const { clock } = lease.manager.runtime;
    [this.owner, this.lease, this.store] = [owner, lease, families.records.store];
    this.outcomes = new Outcomes(() => lease.nextTurn?.() ?? clock.yield(true), this.#idle);
    this.waits = new Waits(clock, this.store.clock, (review) => this.#work(review, this.giveUp));
    this.suspension = new Suspension(owner.tracked, () => this.outcomes.look());
  }

  /** How many calls the handler has made. */
  get calls(): number {
    return this.asked.size;
  }

  get progress(): PassProgress {
    const { position, replayedTo, savedTo, justReplayed } = this.outcomes;
    const isInUndo = this.undoing !== undefined;
    return {
      position,
      replayedTo,
      hasCaughtUp: isInUndo || (this.journal !== undefined && position >= savedTo),
      hasBegun: isInUndo || this.hasBegun,
      isNew: isInUndo || position > savedTo || (this.hasBegun && !justReplayed),
      resumesWait: this.#resumesWait,
      isSilent: !isInUndo && (this.whenReplayed !== undefined || this.suspension.isSuspended),
    };
  }

  /** Checks a call, and runs `action` once the journal is read. */
  call(what: string, name: string, nth: number | undefined, isConfirmed: boolean, action: Action): Promise<unknown> {
    const key = callKey({ name, nth });
    this.#check(what, name, key);
    const { position, justSaved } = this.outcomes;
    const call = new Call(name, nth, position * MOST_CALLS + this.asked.size, isConfirmed || justSaved, this.lease.manager.runtime.events);
    this.suspension.heardFromHandler();
    if (this.suspension.isSuspended) return call.promise;
    this.asked.add(key);
    if (!this.#stopped) this.#saveFailures();
    const fail = (thrown: unknown): void => call.fail(thrown);
    const act = (): Promise<unknown> | void => {
      call.history = this.history.calls.get(key);
      call.started = call.history?.started ?? call.started;
      return action(call);
    };
    try {
      if (this.#awaitingLoad === 0 && this.#loadAtOnce()) this.#work(act(), fail);
      else this.#work(this.#afterLoad(call, act), fail);
    } catch (thrown) {
      fail(thrown);
    }
    return call.promise;
  }

  /** Resolves with false if the message turns out to be a copy of one that has ended, or is otherwise not to run. */
  load(): Promise<boolean> {
    return (this.#loading ??= this.#load().catch((thrown: unknown) => (this.giveUp(thrown), false)));
  }

  /** Call it before starting anything that no earlier pass finished. If that must not start, it deals with the call and says false. */
  begin(call: Call, mustConfirm: boolean): boolean | Promise<boolean> {
    if (this.whenReplayed) return false;
    // A failure that led here is saved first. Without one, an empty save finds out whether the message was cancelled or taken over.
    const confirm = (): Promise<unknown> | undefined =>
      mustConfirm && !call.isConfirmed && this.#mayGoOn ? this.owner.save(() => {}).catch(this.giveUp) : undefined;
    return (this.#failuresSaved?.then(confirm) ?? confirm())?.then(() => this.#mayBegin(call)) ?? this.#mayBegin(call);
  }

  /** Tells the handler what `outcome` gives, in the turn of the entry that an earlier pass saved. */
  replay(call: Call, outcome: () => unknown): void {
    this.outcomes.expect(call.history!.outcome!.index, false)(() => call.answer(outcome));
  }

  /** Saves an outcome, and then tells the handler what `outcome` gives. Resolves when the store has answered. */
  finish(call: Call, fields: Omit<JournalEntry, 'name'>, outcome: () => unknown, more?: WithEntry): Promise<void> {
    const index = this.journal.reserve();
    const known = this.outcomes.expect(index, true);
    const entry = Object.assign(fields, { name: call.name, nth: call.nth, started: call.started });
    return this.journal.append(entry, more, index).then(
      () => known(() => call.answer(outcome)),
      (thrown: unknown) => (this.giveUp(thrown), known(() => this.refuse(call))),
    );
  }

  /** Tells the handler of a failure, which is saved only if the handler goes on after it. */
  fail(call: Call, of: 'step' | 'gather', thrown: unknown): void {
    const index = this.journal.reserve();
    this.outcomes.expect(
      index,
      false,
    )(() => {
      this.#failures.push([index, { kind: 'failure', name: call.name, started: call.started, of, error: saveError(thrown) }]);
      this.lastFailure = { name: call.name, calls: this.calls };
      call.fail(thrown);
    });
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
    this.suspension.abandon();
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
  refuse(call: Call): void {
    const { execution, manager, revoked } = this.lease;
    const isLeftOver = execution?.hasHandler && !execution.inHandler && !revoked;
    if (!isLeftOver && !this.suspension.isSuspended) call.fail(leaseLost(manager.queue));
  }

  get #mayGoOn(): boolean {
    const { lease } = this;
    return !this.#stopped && (lease.state === 'held' || (lease.transaction !== undefined && lease.execution?.inHandler === true));
  }

  #check(what: string, name: string, key: string): void {
    label(name, `The name of the ${what}`);
    if (this.undoing !== undefined)
      throw new NoticesError(
        'INVALID_ARGUMENT',
        `The undo of ${show(this.undoing)} may not start the ${what} ${show(name)}. Do that work directly.`,
      );
    if (this.asked.has(key))
      throw new NoticesError('INVALID_ARGUMENT', `The name ${show(name)} was used twice in one attempt. Give each step its own.`);
    if (this.asked.size === MOST_CALLS)
      throw new NoticesError('TOO_LARGE', `A message may have at most ${MOST_CALLS} steps and waits, so ${show(name)} was refused.`);
  }

  #mayBegin(call: Call): boolean {
    const { tracked } = this.owner;
    if (!this.#mayGoOn) return (this.refuse(call), false);
    if (tracked.isCancelling) throw tracked.refuseForCancel(call.name);
    return true;
  }

  /** Returns whether the journal is at hand. A message that has started and saved nothing has none to read. */
  #loadAtOnce(): boolean {
    const { tracked } = this.owner;
    if (!this.#loading && !this.journal && tracked.started && !tracked.record.journal) this.#open(new History([]), undefined);
    return this.journal !== undefined;
  }

  async #afterLoad(call: Call, act: () => unknown): Promise<void> {
    this.#awaitingLoad++;
    const isLoaded = await this.load();
    this.#awaitingLoad--;
    await (isLoaded ? act() : this.refuse(call));
  }

  async #load(): Promise<boolean> {
    const { owner, lease } = this;
    if (!(await owner.start())) {
      if (lease.execution?.canSuspend && !lease.revoked) this.abandonHandler();
      return false;
    }
    const { journal, undoing, uid = lease.delivery.id } = owner.tracked.record;
    const history = new History(await readJournal(this.store, lease.manager.queue, journal));
    if (history.hasUndos && !undoing) {
      // It was undone, and has been redriven.
      const forgotten = history.restart();
      const writer = new JournalWriter(owner, journal!, history.nextIndex++);
      await writer.append({ kind: 'restart', name: '' }, (draft) => forgetDedupeIds(draft, uid, forgotten));
    }
    this.#open(history, journal);
    return true;
  }

  #open(history: History, journal: string | undefined): void {
    this.history = history;
    for (const { outcome } of history.calls.values()) {
      if (!outcome) this.#resumesWait = true;
      else if (outcome.kind !== 'patch') this.outcomes.savedTo = Math.max(this.outcomes.savedTo, outcome.index + 1);
    }
    this.journal = new JournalWriter(this.owner, journal ?? this.lease.manager.runtime.clock.newId(), history.nextIndex);
  }

  #saveFailures(): void {
    if (this.#failures.length === 0 || this.whenReplayed) return;
    const saves = this.#failures.splice(0).map(([index, entry]) => this.journal.append(entry, undefined, index));
    this.#work((this.#failuresSaved = Promise.all(saves).catch(this.giveUp)), this.giveUp);
  }

  /** The message is not postponed until `work` has ended. */
  #work(work: Promise<unknown> | void, failed: (thrown: unknown) => void): void {
    if (!work) return this.outcomes.look();
    this.#working++;
    work.then(this.#workEnded, (thrown: unknown) => (failed(thrown), this.#workEnded()));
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
    const { fence } = this.owner.tracked;
    // The handler may be awaiting a progress report.
    if (!fence.isIdle) return this.#work(fence.idle(), this.giveUp);
    if (this.suspension.suspend(this.waits.summary())) this.waits.close();
  };
}
