import { reviveError } from '../message/errors.js';
import { NoticesError, reasonOf, show } from '../pipe/index.js';
import { unpack } from '../store/values.js';
import type { Undoing } from '../tracking/record.js';
import { toError } from '../work/retry-policy.js';
import type { CallHistory } from './history.js';
import type { Pass } from './pass.js';
import { saveError, savedError } from './saved-error.js';
import type { Undo } from './steps.js';

// A handler that has been told all there is, and has still not reached a step, may be busy outside any step for this long.
const PATIENCE_MS = 5000;

/** Resolves once the handler has reached these steps and has been told their values, or plainly never will. */
function replay(
  pass: Pass,
  undos: ReadonlyMap<string, Undo>,
  wanted: readonly CallHistory[],
  handler: () => unknown,
  onEnd: OnEnd,
): Promise<void> {
  const { clock } = pass.lease.manager.runtime;
  let cancel: (() => void) | undefined;
  let hasEnded = false;
  const replayed = new Promise<void>((resolve) => {
    const ended = (): void => ((hasEnded = true), pass.outcomes.look());
    pass.whenReplayed = (): void => {
      cancel?.();
      if (hasEnded || wanted.every(({ name }) => undos.has(name))) resolve();
      else cancel = clock.after(PATIENCE_MS, resolve);
    };
    onEnd(ended);
    (async (): Promise<unknown> => handler())().then(ended, ended);
  });
  return replayed.finally(() => (pass.whenReplayed = (): void => {}));
}

type OnEnd = (ended: () => void) => unknown;

/** Runs the `undo`s that are left, the latest started first. One that fails postpones the message, until it has had the worker's `attempts`. */
export async function undoSteps(pass: Pass, undos: ReadonlyMap<string, Undo>, handler: () => unknown, onEnd: OnEnd): Promise<void> {
  const { lease, owner } = pass;
  const { codec, events } = lease.manager.runtime;
  const { attempts } = lease.policy;
  const undoing = owner.tracked.record.undoing!;
  pass.whenReplayed = (): void => {};
  if (!(await pass.load())) return;
  const left = pass.history.toUndo();
  let { tries } = undoing;
  // Past that, it is the handler itself that keeps killing its worker or timing out.
  if (left.length > 0 && tries <= attempts + 1) await replay(pass, undos, left, handler, onEnd);
  const run = async ({ name, outcome }: CallHistory): Promise<unknown> => {
    if (tries > attempts) throw new Error('It timed out, or its worker died, on its last try.');
    if (!undos.has(name))
      throw new Error('The handler no longer reaches this step with an undo. If its code has changed, keep the old code behind patched().');
    return undos.get(name)!(unpack(codec, outcome!.value));
  };
  try {
    for (const call of left) {
      if (!lease.isHeld) return;
      const [ran] = await Promise.allSettled([run(call)]);
      const delayMs = ran.status === 'rejected' ? lease.policy.delayMs(tries, toError(ran.reason), events.report) : undefined;
      if (delayMs !== undefined) return lease.postpone(delayMs);
      call.undo = { kind: 'undo', name: call.name, error: ran.status === 'rejected' ? saveError(ran.reason) : undefined };
      await pass.journal.append(call.undo, () => ({ undoing: { ...undoing, tries: 1 } }));
      tries = 1;
    }
    end(pass, undoing);
  } catch (thrown) {
    pass.giveUp(thrown);
  } finally {
    pass.abandonHandler();
  }
}

function end({ lease, owner, history }: Pass, { error, attempt }: Undoing): void {
  const failed = [...history.calls.values()].filter(({ undo }) => undo?.error !== undefined);
  const original = error && reviveError(error);
  owner.tracked.isUndone = true;
  if (failed.length === 0) return original ? lease.deadLetter(original, undefined, attempt) : lease.ack();
  const cause = savedError(failed[0]!.undo!.error!);
  const why = original ? `The message had failed: ${original.message}` : 'The message had been cancelled.';
  const text = `The undo of step ${failed.map(({ name }) => show(name)).join(', ')} failed: ${reasonOf(cause)} ${why}`;
  lease.deadLetter(new NoticesError('FAILED', text, { cause }), undefined, attempt);
}
