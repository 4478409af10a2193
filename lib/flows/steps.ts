import type { StepOptions } from '../api/features.js';
import { asNoticesError, NoticesError, reasonOf, show } from '../pipe/index.js';
import { pack, unpack, type Packed } from '../store/values.js';
import type { JournalEntry } from '../tracking/journal.js';
import { RESULT_BYTES } from '../tracking/outcome.js';
import { RetryPolicy, toError } from '../work/retry-policy.js';
import { never, type Answer, type Call, type Pass } from './pass.js';
import { saveError, savedError } from './saved-error.js';

export type Undo = (value: unknown) => unknown;

/** Runs the steps of one pass. */
export class Steps {
  /** The `undo` of each step that the handler has reached. */
  readonly undos = new Map<string, Undo>();
  readonly #pass: Pass;
  /** The last failures of steps with `attempts`, each with how many calls the handler had made when it was told. */
  readonly #finalFailures = new Map<unknown, { name: string; calls: number }>();

  constructor(pass: Pass) {
    this.#pass = pass;
  }

  async run(call: Call, run: () => unknown, options: StepOptions): Promise<Answer> {
    const pass = this.#pass;
    const { start, outcome } = call.history ?? {};
    if (options.undo) this.undos.set(call.name, options.undo);
    if (outcome) return pass.replay(outcome, () => this.#replay(outcome));
    for (let failedTry = start; ;) {
      if (failedTry && !pass.whenReplayed) await pass.idleUntil(this.#backOff(failedTry.until!));
      const refusal = await pass.begin(failedTry ? { ...call, isConfirmed: false } : call, true);
      if (refusal) return refusal;
      pass.running.count++;
      const next = await this.#try(call, run, options, (failedTry?.tries ?? 0) + 1).finally(pass.running.end);
      if ('told' in next) return next;
      failedTry = next;
    }
  }

  isFinalFailure(error: Error): boolean {
    return this.#finalFailures.has(error) || (this.#finalFailures.has(error.cause) && !(error.cause instanceof Error));
  }

  /** A last failure that simply ends the message is forgotten, so that a redrive tries its step afresh. */
  noteIfUncaught(error: Error): Promise<unknown> | undefined {
    const pass = this.#pass;
    const failure = this.isFinalFailure(error) ? (this.#finalFailures.get(error) ?? this.#finalFailures.get(error.cause)) : undefined;
    return failure?.calls === pass.calls ? pass.journal.append({ kind: 'uncaught', name: failure.name }).catch(pass.giveUp) : undefined;
  }

  /** Resolves with the answer, or with the failed try to wait after. Either is saved by then. */
  async #try(call: Call, run: () => unknown, options: StepOptions, tries: number): Promise<Answer | JournalEntry> {
    const pass = this.#pass;
    const { codec } = pass.lease.manager.runtime;
    const { name, started } = call;
    const [ran] = await Promise.allSettled([(async () => run())()]);
    // A wait whose time came while the step ran is ahead of it.
    if (pass.waits.size > 0) await pass.waits.review();
    if (ran.status === 'fulfilled') {
      let value: Packed | undefined;
      try {
        value = pack(codec, ran.value, 'It', RESULT_BYTES);
      } catch (thrown) {
        return this.#cannotSave(name, asNoticesError(thrown), () => options.undo?.(ran.value));
      }
      // The first pass gets the decoded value too, so that every pass sees the same.
      return this.#saved(pass.finish(call, { kind: 'step', value, undoable: options.undo && true }, () => unpack(codec, value)));
    }
    const thrown: unknown = ran.reason;
    if (options.attempts === undefined) return pass.fail(call, 'step', thrown);
    const delayMs = tries < options.attempts ? await this.#backoffMs(options, tries, toError(thrown)) : undefined;
    const error = saveError(thrown);
    if (delayMs === undefined)
      return this.#saved(pass.finish(call, { kind: 'failure', of: 'step', error, tries }, () => this.#throwFinal(name, thrown)));
    const entry: JournalEntry = { kind: 'retry', name, started, tries, error, until: pass.store.clock.latest() + delayMs };
    await pass.journal.append(entry).catch(pass.giveUp);
    return entry;
  }

  /** The function is awaited, since it may be in another thread. */
  async #backoffMs({ backoffMs: given }: StepOptions, tries: number, error: Error): Promise<number> {
    const { clock, events } = this.#pass.lease.manager.runtime;
    const ms = typeof given === 'function' ? await (async () => given(tries, error))().catch(events.report) : given;
    return new RetryPolicy(clock, { attempts: Infinity, ...(ms !== undefined && { backoffMs: () => ms }) }).delayMs(
      tries,
      error,
      events.report,
    )!;
  }

  async #saved(answer: Answer & { saved: Promise<unknown> }): Promise<Answer> {
    // The handler may be told before the caller has passed this on.
    answer.told.catch(() => {});
    await answer.saved;
    return answer;
  }

  #replay({ kind, name, value, error, tries }: JournalEntry): unknown {
    if (kind === 'step') return unpack(this.#pass.lease.manager.runtime.codec, value);
    const thrown = savedError(error!);
    if (tries === undefined) throw thrown;
    return this.#throwFinal(name, thrown);
  }

  #throwFinal(name: string, thrown: unknown): never {
    this.#finalFailures.set(thrown, { name, calls: this.#pass.calls });
    throw thrown;
  }

  #backOff(until: number): Promise<void> {
    return new Promise((resolve) =>
      this.#pass.waits.add({ until, look: (now) => (until <= now ? { at: until, end: () => resolve() } : undefined) }),
    );
  }

  /** Another attempt would only run it again. No later pass will have its value, so this is also the only chance to undo it. */
  async #cannotSave(name: string, cause: NoticesError, undo: () => unknown): Promise<Answer> {
    const { lease } = this.#pass;
    const [undone] = await Promise.allSettled([(async () => undo())()]);
    const more = undone.status === 'rejected' ? ` Its undo failed too: ${reasonOf(undone.reason)}` : '';
    const error = new NoticesError(cause.code, `The value of step ${show(name)} cannot be saved. ${cause.message}${more}`, { cause });
    lease.deadLetter(error);
    if (!lease.execution?.hasHandler) throw error;
    this.#pass.abandonHandler();
    return { told: never() };
  }
}
