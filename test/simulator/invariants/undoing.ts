import type { Effect, FlowHistory } from '../flow-history.js';
import { PROGRAM_QUEUE } from '../workloads/programs.js';
import type { World } from '../world.js';
import type { Invariant } from './invariant.js';

/** The steps with an undo that had finished when this life ended. One that a fault may have kept from being saved counts only if it was told. */
function finishedIn({ history }: World, flow: FlowHistory, life: number): Effect[] {
  const { moment, undisturbed } = flow.endings[life]!;
  const told = new Set(
    flow.passes.flatMap((pass) => (pass.life === life ? pass.outcomes : [])).map((each) => each.kind === 'step' && each.value),
  );
  // A worker with another copy of the message may take it over.
  const wasAlone = ({ pass }: Effect) => (history.copies.get(pass.run.id) ?? 1) === 1;
  const mustBeSaved = (step: Effect) => step.life === life && step.isRightful && undisturbed.includes(step.pass) && wasAlone(step);
  return flow.steps.filter((step) => step.hasUndo && step.succeeded && step.moment < moment && (told.has(step.value) || mustBeSaved(step)));
}

/** A flow that dies or is cancelled undoes each finished step, the latest started first, before its record ends. One that succeeds undoes none. */
export const stepsAreUndone: Invariant = (world, fail) => ({
  atEnd() {
    // A flush undoes nothing.
    if (world.history.callsOf('flushQueue', PROGRAM_QUEUE).length > 0) return;
    for (const [id, flow] of world.history.flows)
      for (const [life, { state, error, moment }] of flow.endings.entries()) {
        const undos = flow.undos.filter((undo) => undo.life === life && undo.isRightful);
        if (state === 'done' && undos.length > 0) fail(`${id} is done, though ${undos[0]!.name} was undone`);
        if (state === 'done') continue;
        // A step whose undo failed outlasts a redrive, and the handler may not get as far as that step again.
        const hasOldFailure = flow.endings.slice(0, life).some((earlier) => earlier.error.startsWith('The undo of'));
        if (error.includes('no longer reaches') && !hasOldFailure) fail(`${id} died of: ${error}`);
        for (const step of finishedIn(world, flow, life).filter(({ name }) => !flow.blamesUndo(life, name))) {
          const undo = flow.undos.find((each) => each.value === step.value && each.succeeded && each.moment < moment);
          if (!undo) fail(`${id} is ${state}, and ${step.name} = ${step.value} was not undone`);
          const early = undo && undos.find((other) => other.moment < undo.moment && flow.startedBefore(other.name, step.name));
          if (early) fail(`${id} undid ${early.name} before ${step.name}, which was started later`);
        }
      }
  },
});

/** No step starts once its handler has heard of a cancel, or once the news of it has had time to arrive. */
export const noStepAfterCancel: Invariant = ({ history, timeline, settings }, fail) => {
  history.on('stepStarted', ({ name, pass: { run, sawCancel }, life, isRightful }) => {
    if (sawCancel) fail(`${name} of ${run.id} started after its handler had heard of the cancel`);
    // A step relies on the start of its pass, or on the save before it. The journal may be read in between.
    const isOld = (answeredAt: number) => answeredAt < timeline.now - 4 * settings.latencyMs;
    const cancel = history.callsOf('cancel').find(({ id, value, answeredAt }) => id === run.id && value === true && isOld(answeredAt));
    if (cancel && isRightful && life === 0) fail(`${name} of ${run.id} started after cancel said true`);
  });
};
