import type { Child, EventWaitOptions, StepOptions } from '../api/features.js';
import { callable, checkOptions, duration, invalid, NoticesError, orInfinity, positiveInteger, rule, show } from '../pipe/index.js';
import { unpack } from '../store/values.js';
import { gatherId, type JournalEntry } from '../tracking/journal.js';
import type { Call } from './call.js';
import { Mailbox } from './events.js';
import { checkChildren, digestOf, Gather, type SendChild } from './gather.js';
import { PATCH } from './history.js';
import type { FlowOwner } from './journal-writer.js';
import { Pass, type PassProgress } from './pass.js';
import { savedError } from './saved-error.js';
import { raise, Steps } from './steps.js';
import { UndoPass } from './undo.js';
import type { Ending, OpenWait } from './waits.js';

const STEP_OPTIONS = {
  attempts: orInfinity(positiveInteger),
  backoffMs: rule('a duration or a function', (value) => typeof value === 'function' || (Number.isFinite(value) && (value as number) >= 0)),
  undo: callable,
};

const kindOf = ({ start, outcome }: NonNullable<Call['history']>): string =>
  outcome?.of ?? (start?.kind === 'sleep' || start?.kind === 'gather' ? start.kind : 'step');

/** `step`, `sleep`, `gather`, `waitForEvent` and `patched` for one delivery. */
export class Flow {
  /** Set while the handler has not yet reached its first `await`, so that the record was written a moment ago. */
  justStarted = false;
  readonly #pass: Pass;
  readonly #steps: Steps;
  readonly #sendChild: SendChild;
  #mailbox: Mailbox | undefined;
  /** How often each event has been waited for. */
  #waited: Map<string, number> | undefined;
  #patches: Map<string, Promise<unknown>> | undefined;
  #undoPass: UndoPass | undefined;

  constructor(owner: FlowOwner, sendChild: SendChild) {
    this.#pass = new Pass(owner);
    this.#steps = new Steps(this.#pass);
    this.#sendChild = sendChild;
  }

  step(name: string, run: () => unknown, options: StepOptions | undefined): Promise<unknown> {
    if (typeof run !== 'function') callable(run, `The function of step ${show(name)}`);
    if (options !== undefined) checkOptions(options, STEP_OPTIONS, `Step ${show(name)}`);
    if (options?.backoffMs !== undefined && options.attempts === undefined)
      throw invalid(`attempts of step ${show(name)}`, 'given with backoffMs', undefined);
    if (options?.undo ?? options?.attempts) this.#assertInHandler(`Step ${show(name)} has undo or attempts, which work`);
    return this.#call('step', name, (call) => this.#steps.run(call, run, options ?? {}));
  }

  sleep(name: string, ms: number): Promise<unknown> {
    duration(ms, `The time of sleep ${show(name)}`);
    this.#assertInHandler(`Sleep ${show(name)} works`);
    return this.#call('sleep', name, (call) =>
      this.#wait(
        call,
        () => ({ kind: 'sleep', until: this.#after(ms) }),
        ({ until }, end) => ({
          kind: 'sleep',
          name,
          until,
          look: (now) => (ms === 0 || until! <= now ? { at: until!, end: () => end() } : undefined),
        }),
      ),
    );
  }

  waitForEvent(name: string, options: EventWaitOptions | undefined): Promise<unknown> {
    checkOptions(options, { timeoutMs: orInfinity(duration) }, `waitForEvent ${show(name)}`);
    this.#assertInHandler(`waitForEvent ${show(name)} works`);
    const { tracked } = this.#pass.owner;
    if (!tracked.isTracked)
      throw new NoticesError(
        'INVALID_ARGUMENT',
        `Nobody could send the event ${show(name)} to this message, since it is not tracked. Queue it with an id, or track: true.`,
      );
    const { timeoutMs = Infinity } = options ?? {};
    const [nth, mailbox] = [this.#waited?.get(name) ?? 0, (this.#mailbox ??= new Mailbox(tracked))];
    const open = ({ until }: JournalEntry, end: End): OpenWait => ({
      kind: 'event',
      name,
      until,
      event: name,
      look: async (now): Promise<Ending | undefined> => {
        const event = await mailbox.first(name);
        tracked.eventMark = mailbox.mark;
        if (!event || event.at > (until ?? Infinity))
          return timeoutMs === 0 || until! <= now ? { at: until!, end: () => end() } : undefined;
        const remove: Parameters<End>[1] = (draft, { eventsReceived = 0 }) => (
          draft.set(event.key, { value: undefined }),
          { eventsReceived: eventsReceived + 1 }
        );
        return { at: event.at, eventKey: event.key, end: () => end(event, remove) };
      },
    });
    const start = (): Start => ({ kind: 'wait', until: timeoutMs === Infinity ? undefined : this.#after(timeoutMs) });
    const waiting = this.#pass.call('event', name, nth, false, (call) => this.#wait(call, start, open));
    (this.#waited ??= new Map()).set(name, nth + 1);
    return waiting;
  }

  gather(name: string, children: readonly Child[]): Promise<unknown> {
    const pass = this.#pass;
    checkChildren(name, children, pass.lease);
    this.#assertInHandler(`Gather ${show(name)} works`);
    const digest = digestOf(name, children, pass.lease.manager.runtime.codec);
    return this.#call('gather', name, async (call) => {
      const { start, outcome } = call.history ?? {};
      if (start && start.children !== children.length)
        throw invalid(`The number of children of ${show(name)}`, `${start.children}, as in an earlier pass`, children.length);
      if (start?.digest && start.digest !== digest && !pass.whenReplayed)
        throw new NoticesError(
          'INVALID_ARGUMENT',
          `The children of ${show(name)} differ in queue, payload or order from those of an earlier pass. Compute them in a step, or use patched().`,
        );
      if (!outcome && !(await pass.begin(call, false))) return;
      const gather = new Gather(pass, this.#sendChild, call, start?.gather ?? gatherId(pass.journal.id, pass.history.gathers++), children);
      return outcome ? gather.replay() : gather.run(digest);
    });
  }

  patched(name: string): Promise<unknown> {
    const pass = this.#pass;
    const decide = async ({ started, history }: Call): Promise<unknown> => {
      if (history) return history.outcome!.patched;
      const patched = !pass.history.goesPast(pass.outcomes.position, pass.asked);
      if (!pass.whenReplayed) await pass.journal.append({ kind: 'patch', name, nth: PATCH, started, patched }).catch(pass.giveUp);
      return patched;
    };
    const answer = async (call: Call): Promise<void> => {
      // It is told before any outcome, wherever it was saved, so that it changes the order of none.
      const known = pass.outcomes.expect(pass.calls - Number.MAX_SAFE_INTEGER, false);
      const patched = await decide(call);
      known(() => call.answer(() => patched));
    };
    const patches = (this.#patches ??= new Map());
    if (!patches.has(name)) patches.set(name, pass.call('patch', name, PATCH, false, answer));
    return patches.get(name)!;
  }

  /** Replays the handler to reach its steps' `undo`s, runs those, and settles the message. */
  undo(handler: () => unknown): Promise<void> {
    return (this.#undoPass = new UndoPass(this.#pass, this.#steps)).run(handler);
  }

  /** The attempt is ending, and the message with it if it `dies`. Resolves once nothing of it is left to save. */
  stop(dies: boolean): Promise<unknown> | undefined {
    const stopping = this.#pass.stop();
    if (!dies || this.#undoPass) return stopping;
    return stopping ? stopping.then(() => this.#steps.forgetUncaught()) : this.#steps.forgetUncaught();
  }

  /** While the message is postponed: wakes it, for a handler that turns out to have been busy. */
  get wake(): (() => void) | undefined {
    return this.#pass.suspension.wake;
  }

  get progress(): PassProgress {
    return this.#pass.progress;
  }

  /** The step or gather that threw, if the handler started nothing after it. Or else one that still runs, as after a timeout. */
  get failedStep(): string | undefined {
    const { lastFailure, calls } = this.#pass;
    return lastFailure?.calls === calls ? lastFailure.name : this.#steps.slowerThan(0)[0];
  }

  stepsSlowerThan(ms: number): string[] {
    return this.#steps.slowerThan(ms);
  }

  /** Whether it is the last failure of a step with `attempts`, which another attempt of the message would only repeat. */
  isFinalFailure(error: Error): boolean {
    return this.#steps.isFinalFailure(error);
  }

  /** The handler has returned or thrown. */
  handlerEnded(): void {
    this.#pass.suspension.heardFromHandler();
    this.#undoPass?.handlerEnded();
  }

  #call(kind: 'step' | 'sleep' | 'gather', name: string, action: (call: Call) => Promise<void> | void): Promise<unknown> {
    return this.#pass.call(kind, name, undefined, this.justStarted, (call) => {
      const { history } = call;
      if (history && kindOf(history) !== kind) throw invalid(show(name), `a ${kindOf(history)}, as in an earlier pass`, kind);
      const outcome = history?.outcome;
      if (kind !== 'gather' || outcome?.kind !== 'failure') return action(call);
      return this.#pass.replay(call, () => raise(savedError(outcome.error!)));
    });
  }

  /** A sleep, or a wait for an event. */
  async #wait(call: Call, begin: () => Start, open: (start: JournalEntry, end: End) => OpenWait): Promise<void> {
    const pass = this.#pass;
    const { codec } = pass.lease.manager.runtime;
    const { name, nth, started, history } = call;
    if (history?.outcome) return pass.replay(call, () => unpack(codec, history.outcome!.value));
    if (!(await pass.begin(call, false))) return;
    const start = history?.start ?? Object.assign(begin(), { name, nth, started });
    if (!history?.start) pass.journal.append(start).catch(pass.giveUp);
    const end: End = (event, more) =>
      pass.finish(call, { kind: 'ended', value: event?.value, dedupeId: event?.dedupeId }, () => unpack(codec, event?.value), more);
    pass.waits.add(open(start, end));
  }

  #after(ms: number): number {
    return this.#pass.store.clock.latest() + Math.ceil(ms);
  }

  #assertInHandler(what: string): void {
    if (!this.#pass.lease.execution?.hasHandler) throw new NoticesError('INVALID_ARGUMENT', `${what} only in a handler of work().`);
  }
}

type Start = Pick<JournalEntry, 'kind' | 'until'>;
type End = (event?: Pick<JournalEntry, 'value' | 'dedupeId'>, more?: Parameters<Pass['finish']>[3]) => Promise<unknown>;
