import { json } from '../describe.js';
import type { FlowHistory, Outcome, Pass } from '../flow-history.js';
import type { Invariant } from './invariant.js';

const text = ({ name, value }: Outcome) => `${name} = ${json(value)}`;

/** Tells whether an outcome was surely saved. A failure was, if a step that the handler started after it has run. */
function savedIn({ passes, steps }: FlowHistory): (outcome: Outcome) => boolean {
  const wentOn = (pass: Pass, { calls }: Outcome) => steps.some((step) => step.pass === pass && pass.asked.indexOf(step.name) >= calls);
  const saved = new Set(passes.flatMap((pass) => pass.outcomes.filter((each) => each.failed && wentOn(pass, each))));
  const ofSteps = new Set([...saved].filter(({ kind }) => kind === 'step').map(text));
  // After a redrive the same failure may go uncaught, and is then forgotten.
  const endsPass = ({ run, asked, life }: Pass, { calls }: Outcome) => life > 0 && run.ending === 'threw' && calls === asked.length;
  const uncaught = new Set(passes.flatMap((pass) => pass.outcomes.filter((each) => endsPass(pass, each)).map(text)));
  return (outcome) => !outcome.failed || ((saved.has(outcome) || ofSteps.has(text(outcome))) && !uncaught.has(text(outcome)));
}

/** The saved outcomes that still hold in this life, each as it was first told. A redrive keeps what came before every undo, but may ask `patched` afresh. */
function standingIn(flow: FlowHistory, life: number): Outcome[] {
  const isSaved = savedIn(flow);
  const survives = ({ name, kind }: Outcome, pass: Pass) =>
    flow.undos.every(
      (undo) => undo.life >= life || undo.life < pass.life - 1 || (kind !== 'patched' && flow.startedBefore(name, undo.name)),
    );
  return flow.passes
    .filter((pass) => pass.life === life || (pass.life < life && !pass.isUndoing))
    .flatMap((pass) => pass.outcomes.filter((outcome) => isSaved(outcome) && (pass.life === life || survives(outcome, pass))))
    .toSorted((a, b) => a.moment - b.moment);
}

/** Every pass is told the same saved outcomes in the same order, as far as it gets. `patched` is true if no old code has run. */
export const sameOutcomes: Invariant = ({ history }, fail) => ({
  atEnd() {
    for (const [id, flow] of history.flows) {
      const isSaved = savedIn(flow);
      // Nothing tells a gather's saved failure from a new one, and only the old code asks for a step that was removed.
      const hasPlace = ({ kind, failed, name }: Outcome) => kind !== 'patched' && !(kind === 'gather' && failed) && !name.startsWith('old');
      for (let life = 0; life <= flow.endings.length; life++) {
        const passes = flow.passes.filter((pass) => pass.life === life);
        const standing = standingIn(flow, life);
        let longest: string[] = [];
        for (const { outcomes } of passes) {
          const order = outcomes.filter((outcome) => isSaved(outcome) && hasPlace(outcome)).map(text);
          if (order.some((each, place) => each !== (longest[place] ?? each)))
            fail(`one pass of ${id} saw ${longest.join(', ')}, and another ${order.join(', ')}`);
          if (order.length > longest.length) longest = order;
          for (const outcome of outcomes) {
            const first = standing.find(({ name }) => name === outcome.name);
            if (first && first.moment < outcome.moment && isSaved(outcome) && text(first) !== text(outcome))
              fail(`${id} saw ${text(first)}, and then ${text(outcome)}`);
            if (outcome.kind === 'patched' && !outcome.value && flow.passes.every(({ hasNewCode }) => hasNewCode))
              fail(`${outcome.name} is false for ${id}, which no old code has run`);
          }
        }
      }
    }
  },
});

/** A step whose outcome was saved runs again only after a redrive, and only from the earliest step that was undone. */
export const savedStepsStay: Invariant = ({ history }, fail) => ({
  atEnd() {
    for (const [id, flow] of history.flows) {
      for (let life = 0; life <= flow.endings.length; life++) {
        const standing = standingIn(flow, life);
        for (const step of flow.steps.filter((each) => each.life === life && each.isRightful)) {
          const saved = standing.find(({ name, moment }) => name === step.name && moment < step.moment);
          if (saved) fail(`${id} ran a step again after ${text(saved)}`);
        }
      }
    }
  },
});

/** After a redrive, no pass is given the value of a step that was undone, or of a later step that has no undo. */
export const redriveStartsAgain: Invariant = ({ history }, fail) => ({
  atEnd() {
    for (const [id, flow] of history.flows)
      for (const undo of flow.undos.filter(
        ({ succeeded, isRightful, life, name }) => succeeded && isRightful && !flow.blamesUndo(life, name),
      )) {
        const later = flow.steps.filter((step) => step.life === undo.life && !step.hasUndo && flow.startedBefore(undo.name, step.name));
        const forgotten = new Set<unknown>([undo, ...later].map(({ value }) => value));
        const outcomes = flow.passes.filter((pass) => pass.life > undo.life && !pass.isUndoing).flatMap((pass) => pass.outcomes);
        const kept = outcomes.find(({ kind, value }) => kind === 'step' && forgotten.has(value));
        if (kept) fail(`${id} saw ${text(kept)} after ${undo.name} was undone`);
      }
  },
});
