import type { StepOptions } from '../api/features.js';
import { asNoticesError, NoticesError, reasonOf, show } from '../pipe/index.js';
import { pack, unpack, type Packed } from '../store/values.js';
import type { JournalEntry } from '../tracking/journal.js';
import { RESULT_BYTES } from '../tracking/outcome.js';
import { RetryPolicy, toError } from '../work/retry-policy.js';
import type { Call } from './call.js';
import type { Pass } from './pass.js';
import { saveError, savedError } from './saved-error.js';

export type Undo = (value: unknown) => unknown;

/** The last failure of a step with `attempts`. */
interface LastFailure {
  thrown: unknown;
  /** How many calls the handler had made when it was told, if it has been. */
  calls?: number;
}

/** Runs the steps of one pass. */
export class Steps {
  /** The `undo` of each step that the handler has reached. */
  undos: Map<string, Undo> | undefined;
  readonly #pass: Pass;
  /** When each step that runs was started. */
  readonly #running = new Map<string, number>();
  #lastFailures: Map<string, LastFailure> | undefined;

  constructor(pass: Pass) {
    this.#pass = pass;
  }

  run(call: Call, run: () => unknown, options: StepOptions): Promise<void> | void {
    if (options.undo) (this.undos ??= new Map()).set(call.name, options.undo);
    return call.history?.outcome ? this.#replay(call, call.history.outcome) : this.#tryUntilEnd(call, run, options);
  }

  /** The steps that have been running for this long. */
  slowerThan(ms: number): string[] {
    const now = this.#pass.lease.manager.runtime.clock.monotonicMs();
    return [...this.#running].filter(([, since]) => now - since >= ms).map(([name]) => name);
  }

  /** Whether another attempt would only end in a step's last failure again. The handler, or middleware, may have wrapped that. */
  isFinalFailure(error: Error): boolean {
    return [...(this.#lastFailures?.values() ?? [])].some(({ thrown, calls }) => thrown === error || calls === this.#pass.calls);
  }

  /** For a message that dies. Forgets the last failures after which the handler started nothing, so that a redrive tries those steps afresh. */
  forgetUncaught(): Promise<unknown> | undefined {
    const pass = this.#pass;
    const uncaught = [...(this.#lastFailures ?? [])].filter(([, { calls = pass.calls }]) => calls === pass.calls);
    if (uncaught.length === 0) return undefined;
    return Promise.all(uncaught.map(([name]) => pass.journal.append({ kind: 'uncaught', name }))).catch(pass.giveUp);
  }

  async #tryUntilEnd(call: Call, run: () => unknown, options: StepOptions): Promise<void> {
    const pass = this.#pass;
    let failedTry = call.history?.start;
    do {
      if (failedTry && !pass.whenReplayed) await pass.idleUntil(this.#backOff(call.name, failedTry.until!));
      if (failedTry) call.isConfirmed = false;
      const mayBegin = pass.begin(call, true);
      if (mayBegin !== true && !(await mayBegin)) return;
      const tries = (failedTry?.tries ?? 0) + 1;
      let ran: { value: unknown } | { thrown: unknown };
      pass.running.count++;
      pass.hasBegun = true;
      pass.outcomes.justReplayed = false;
      this.#running.set(call.name, pass.lease.manager.runtime.clock.monotonicMs());
      try {
        ran = { value: await run() };
      } catch (thrown) {
        ran = { thrown };
      }
      try {
        // A wait whose time came while the step ran is ahead of it.
        if (pass.waits.size > 0) await pass.waits.review();
        failedTry =
          (await ('value' in ran ? this.#save(call, ran.value, options) : this.#failed(call, ran.thrown, options, tries))) ?? undefined;
      } finally {
        this.#running.delete(call.name);
        pass.running.end();
      }
    } while (failedTry);
  }

  #save(call: Call, given: unknown, { undo }: StepOptions): Promise<void> {
    const { codec } = this.#pass.lease.manager.runtime;
    let value: Packed | undefined;
    try {
      value = pack(codec, given, 'It', RESULT_BYTES);
    } catch (thrown) {
      return this.#cannotSave(call.name, asNoticesError(thrown), async () => undo?.(given));
    }
    // The first pass gets the decoded value too, so that every pass sees the same.
    return this.#pass.finish(call, { kind: 'step', value, undoable: undo && true }, () => unpack(codec, value));
  }

  /** Resolves with the failed try to wait after, if there is to be another. */
  async #failed(call: Call, thrown: unknown, options: StepOptions, tries: number): Promise<JournalEntry | void> {
    const pass = this.#pass;
    const { name, started } = call;
    if (options.attempts === undefined) return pass.fail(call, 'step', thrown);
    const error = saveError(thrown);
    if (tries >= options.attempts) return pass.finish(call, { kind: 'failure', of: 'step', error, tries }, this.#lastFailure(name, thrown));
    const delayMs = await this.#backoffMs(options, tries, toError(thrown));
    const entry: JournalEntry = { kind: 'retry', name, started, tries, error, until: pass.store.clock.latest() + delayMs };
    await pass.journal.append(entry).catch(pass.giveUp);
    const { lease } = pass;
    lease.manager.runtime.events.stepRetry?.({ message: lease.message, step: name, tries, error: toError(thrown), delayMs });
    return entry;
  }

  /** The function is awaited, since it may be in another thread. */
  async #backoffMs({ backoffMs: given }: StepOptions, tries: number, error: Error): Promise<number> {
    const { clock, events } = this.#pass.lease.manager.runtime;
    const ms = typeof given === 'function' ? await (async () => given(tries, error))().catch(events.report) : given;
    const policy = new RetryPolicy(clock, { attempts: Infinity, ...(ms !== undefined && { backoffMs: () => ms }) });
    return policy.delayMs(tries, error, events.report)!;
  }

  #replay(call: Call, { kind, value, error, tries }: JournalEntry): void {
    const pass = this.#pass;
    if (kind === 'step') return pass.replay(call, () => unpack(pass.lease.manager.runtime.codec, value));
    const thrown = savedError(error!);
    pass.replay(call, tries === undefined ? () => raise(thrown) : this.#lastFailure(call.name, thrown));
  }

  /** Returns how to tell the handler of it. */
  #lastFailure(name: string, thrown: unknown): () => never {
    const failure: LastFailure = { thrown };
    (this.#lastFailures ??= new Map()).set(name, failure);
    return () => {
      failure.calls = this.#pass.calls;
      this.#pass.lastFailure = { name, calls: failure.calls };
      return raise(thrown);
    };
  }

  #backOff(name: string, until: number): Promise<void> {
    return new Promise((resolve) =>
      this.#pass.waits.add({ kind: 'step', name, until, look: (now) => (until <= now ? { at: until, end: () => resolve() } : undefined) }),
    );
  }

  /** Another attempt would only run it again. No later pass will have its value, so this is also the only chance to undo it. */
  async #cannotSave(name: string, cause: NoticesError, undo: () => Promise<unknown>): Promise<void> {
    const { lease } = this.#pass;
    const [undone] = await Promise.allSettled([undo()]);
    const more = undone.status === 'rejected' ? ` Its undo failed too: ${reasonOf(undone.reason)}` : '';
    const error = new NoticesError(cause.code, `The value of step ${show(name)} cannot be saved. ${cause.message}${more}`, { cause });
    this.#pass.lastFailure = { name, calls: this.#pass.calls };
    lease.deadLetter(error);
    if (!lease.execution?.hasHandler) throw error;
    this.#pass.abandonHandler();
  }
}

export function raise(thrown: unknown): never {
  throw thrown;
}
