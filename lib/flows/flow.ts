import type { Child, EventWaitOptions, StepOptions } from '../api/features.js';
import { callable, checkOptions, duration, invalid, NoticesError, orInfinity, positiveInteger, rule, show } from '../pipe/index.js';
import { unpack } from '../store/values.js';
import { gatherId, type JournalEntry } from '../tracking/journal.js';
import { Mailbox } from './events.js';
import { checkChildren, digestOf, Gather, type SendChild } from './gather.js';
import { PATCH } from './history.js';
import type { FlowOwner } from './journal-writer.js';
import { Pass, type Answer, type Call } from './pass.js';
import { savedError } from './saved-error.js';
import { Steps } from './steps.js';
import { undoSteps } from './undo.js';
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
  readonly #mailbox: Mailbox;
  /** How often each event has been waited for. */
  readonly #waited = new Map<string, number>();
  readonly #patches = new Map<string, Promise<unknown>>();
  #handlerEnded: (() => void) | undefined;

  constructor(owner: FlowOwner, sendChild: SendChild) {
    this.#pass = new Pass(owner);
    this.#steps = new Steps(this.#pass);
    this.#sendChild = sendChild;
    this.#mailbox = new Mailbox(owner.tracked);
  }

  step(name: string, run: () => unknown, options: StepOptions | undefined): Promise<unknown> {
    callable(run, `The function of step ${show(name)}`);
    checkOptions(options, STEP_OPTIONS, `Step ${show(name)}`);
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
    const nth = this.#waited.get(name) ?? 0;
    const open = ({ until }: JournalEntry, end: End): OpenWait => ({
      until,
      event: name,
      look: async (now): Promise<Ending | undefined> => {
        const event = await this.#mailbox.first(name);
        tracked.eventMark = this.#mailbox.mark;
        if (!event || event.at > (until ?? Infinity))
          return timeoutMs === 0 || until! <= now ? { at: until!, end: () => end() } : undefined;
        const remove: Parameters<End>[1] = (draft, { eventsReceived = 0 }) => (
          draft.set(event.key, { value: undefined }),
          { eventsReceived: eventsReceived + 1 }
        );
        return { at: event.at, eventKey: event.key, end: () => end(event.value, remove) };
      },
    });
    const start = (): Start => ({ kind: 'wait', until: timeoutMs === Infinity ? undefined : this.#after(timeoutMs) });
    const waiting = this.#pass.call('event', name, nth, false, (call) => this.#wait(call, start, open));
    this.#waited.set(name, nth + 1);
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
      const refusal = outcome ? undefined : await pass.begin(call, false);
      if (refusal) return refusal;
      const gather = new Gather(pass, this.#sendChild, call, start?.gather ?? gatherId(pass.journal.id, pass.history.gathers++), children);
      return outcome ? gather.replay() : gather.run(digest);
    });
  }

  patched(name: string): Promise<unknown> {
    const pass = this.#pass;
    const decide = async ({ started, history }: Call): Promise<unknown> => {
      if (history) return history.outcome!.patched;
      // What an earlier pass started from here on, and this one has not yet asked for, shows that older code went past this point.
      const patched = ![...pass.history.calls].some(
        ([key, call]) => call.started >= pass.latestStarted && call.outcome?.kind !== 'patch' && !pass.asked.has(key),
      );
      if (!pass.whenReplayed) await pass.journal.append({ kind: 'patch', name, nth: PATCH, started, patched }).catch(pass.giveUp);
      return patched;
    };
    // It is told before any outcome, wherever it was saved, so that it changes the order of none.
    const answer = (call: Call): Answer => ({ told: pass.outcomes.tell(pass.calls - Number.MAX_SAFE_INTEGER, decide(call), false) });
    if (!this.#patches.has(name)) this.#patches.set(name, pass.call('patch', name, PATCH, false, answer));
    return this.#patches.get(name)!;
  }

  /** Replays the handler to reach its steps' `undo`s, runs those, and settles the message. */
  undo(handler: () => unknown): Promise<void> {
    return undoSteps(this.#pass, this.#steps.undos, handler, (ended) => (this.#handlerEnded = ended));
  }

  /** The attempt is ending with this failure, if any. Resolves once nothing of it is left to save. */
  stop(error: Error | undefined): Promise<unknown> | undefined {
    const [stopping, noting] = [this.#pass.stop(), error && this.#steps.noteIfUncaught(error)];
    return (stopping ?? noting) && Promise.all([stopping, noting]);
  }

  /** Whether it is the last failure of a step with `attempts`, which another attempt of the message would only repeat. */
  isFinalFailure(error: Error): boolean {
    return this.#steps.isFinalFailure(error);
  }

  /** The handler has returned or thrown. */
  handlerEnded(): void {
    this.#pass.handlerWentOn();
    this.#handlerEnded?.();
  }

  #call(kind: 'step' | 'sleep' | 'gather', name: string, action: (call: Call) => Answer | Promise<Answer>): Promise<unknown> {
    return this.#pass.call(kind, name, undefined, this.justStarted, (call) => {
      const { history } = call;
      if (history && kindOf(history) !== kind) throw invalid(show(name), `a ${kindOf(history)}, as in an earlier pass`, kind);
      const outcome = history?.outcome;
      if (kind !== 'gather' || outcome?.kind !== 'failure') return action(call);
      return this.#pass.replay(outcome, () => Promise.reject(savedError(outcome.error!)));
    });
  }

  /** A sleep, or a wait for an event. */
  async #wait(call: Call, begin: () => Start, open: (start: JournalEntry, end: End) => OpenWait): Promise<Answer> {
    const pass = this.#pass;
    const { codec } = pass.lease.manager.runtime;
    const { name, nth, started, history } = call;
    if (history?.outcome) return pass.replay(history.outcome, () => unpack(codec, history.outcome!.value));
    const refusal = await pass.begin(call, false);
    if (refusal) return refusal;
    const start = history?.start ?? { ...begin(), name, nth, started };
    // The postponement follows this in turn, so it need not be waited for.
    if (!history?.start) pass.journal.append(start).catch(pass.giveUp);
    const told = new Promise((resolve) => {
      const end: End = (value, more) => {
        const answer = pass.finish(call, { kind: 'ended', value }, () => unpack(codec, value), more);
        resolve(answer.told);
        return answer.saved;
      };
      pass.waits.add(open(start, end));
    });
    return { told };
  }

  #after(ms: number): number {
    return this.#pass.store.clock.latest() + Math.ceil(ms);
  }

  #assertInHandler(what: string): void {
    if (!this.#pass.lease.execution?.hasHandler) throw new NoticesError('INVALID_ARGUMENT', `${what} only in a handler of work().`);
  }
}

type Start = Pick<JournalEntry, 'kind' | 'until'>;
type End = (value?: JournalEntry['value'], more?: Parameters<Pass['finish']>[3]) => Promise<unknown>;
