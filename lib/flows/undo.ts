import { reviveError } from '../message/errors.js';
import { NoticesError, reasonOf, show } from '../pipe/index.js';
import { unpack } from '../store/values.js';
import type { Undoing } from '../tracking/record.js';
import { toError } from '../work/retry-policy.js';
import type { CallHistory } from './history.js';
import type { Pass } from './pass.js';
import { saveError, savedError } from './saved-error.js';
import type { Steps } from './steps.js';

// A handler that has been told all there is, and has still not reached a step, may be busy outside any step for this long.
const PATIENCE_MS = 5000;

/** The pass of a message that has failed or was cancelled. It replays the handler to reach its steps' `undo`s, and runs those. */
export class UndoPass {
  readonly #pass: Pass;
  readonly #steps: Steps;
  #hasEnded = false;
  /** What the replayed handler threw. */
  #threw: { cause: unknown } | undefined;

  constructor(pass: Pass, steps: Steps) {
    this.#pass = pass;
    this.#steps = steps;
    pass.whenReplayed = (): void => {};
  }

  /** Runs the `undo`s that are left, the latest started first. One that fails postpones the message, until it has had the worker's `attempts`. */
  async run(handler: () => unknown): Promise<void> {
    const pass = this.#pass;
    const { lease, owner } = pass;
    const undoing = owner.tracked.record.undoing!;
    if (!(await pass.load())) return;
    const left = pass.history.toUndo();
    let { tries } = undoing;
    try {
      await this.#cancelChildren(left);
      // Past that, it is the handler itself that keeps killing its worker or timing out.
      if (left.length > 0 && tries <= lease.policy.attempts + 1) await this.#replay(left, handler);
      for (const call of left) {
        if (!lease.isHeld) return;
        const [ran] = await Promise.allSettled([this.#undo(call, tries)]);
        const failure = ran.status === 'rejected' ? toError(ran.reason) : undefined;
        const { events } = lease.manager.runtime;
        const delayMs = failure && lease.policy.delayMs(tries, failure, events.report);
        if (delayMs !== undefined) {
          events.stepRetry?.({ message: lease.message, step: call.name, tries, undo: true, error: failure!, delayMs });
          return lease.postpone(delayMs);
        }
        call.undo = { kind: 'undo', name: call.name, error: failure && saveError(failure) };
        await pass.journal.append(call.undo, () => ({ undoing: { ...undoing, tries: 1 } }));
        tries = 1;
      }
      await this.#end(undoing);
    } catch (thrown) {
      pass.giveUp(thrown);
    } finally {
      pass.abandonHandler();
    }
  }

  handlerEnded(): void {
    this.#hasEnded = true;
    this.#pass.outcomes.look();
  }

  /** A redrive queues afresh the children of a gather that came after an undone step, so the present ones must not go on. */
  async #cancelChildren(left: readonly CallHistory[]): Promise<void> {
    const { history, owner, lease } = this.#pass;
    for (const { start, outcome, started } of history.calls.values()) {
      const isOpen = start?.gather !== undefined && outcome?.kind !== 'ended';
      if (isOpen && started > (left.at(-1)?.started ?? Infinity))
        await owner.tracked.families.abandonGather(lease.manager.queue, start.gather!);
    }
  }

  /** Resolves once the handler has reached these steps and has been told their values, or plainly never will. */
  async #replay(wanted: readonly CallHistory[], handler: () => unknown): Promise<void> {
    const pass = this.#pass;
    let cancel: (() => void) | undefined;
    await new Promise<void>((resolve) => {
      pass.whenReplayed = (): void => {
        cancel?.();
        if (this.#hasEnded || wanted.every(({ name }) => this.#steps.undos?.has(name))) resolve();
        else cancel = pass.lease.manager.runtime.clock.after(PATIENCE_MS, resolve);
      };
      void (async (): Promise<unknown> => handler())()
        .catch((cause: unknown) => (this.#threw = { cause }))
        .then(() => this.handlerEnded());
    });
    pass.whenReplayed = (): void => {};
  }

  async #undo({ name, outcome }: CallHistory, tries: number): Promise<void> {
    const [pass, undo] = [this.#pass, this.#steps.undos?.get(name)];
    if (tries > pass.lease.policy.attempts) throw new Error('It timed out, or its worker died, on its last try.');
    if (!undo && this.#threw) throw new Error(`The handler threw before it reached this step: ${reasonOf(this.#threw.cause)}`, this.#threw);
    if (!undo)
      throw new Error('The handler no longer reaches this step with an undo. If its code has changed, keep the old code behind patched().');
    pass.undoing = name;
    try {
      await undo(unpack(pass.lease.manager.runtime.codec, outcome!.value));
    } finally {
      pass.undoing = undefined;
    }
  }

  async #end({ error, attempt }: Undoing): Promise<void> {
    const { lease, owner, history, journal } = this.#pass;
    const failed = [...history.calls.values()].filter(({ undo }) => undo?.error !== undefined);
    const original = error && reviveError(error);
    if (failed.length > 0) await journal.append({ kind: 'gaveUp', name: '' });
    owner.tracked.isUndone = true;
    if (failed.length === 0) return original ? lease.deadLetter(original, undefined, attempt) : lease.ack();
    const cause = savedError(failed[0]!.undo!.error!);
    const why = original ? `the message had failed: ${original.message}` : 'the message had been cancelled';
    const text = `The undo of step ${failed.map(({ name }) => show(name)).join(', ')} failed: ${reasonOf(cause)} (${why})`;
    lease.deadLetter(new NoticesError('FAILED', text, { cause }), undefined, attempt);
  }
}
