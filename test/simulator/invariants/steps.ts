import { json } from '../describe.js';
import type { Invariant } from './invariant.js';

/** Every pass of a handler gets the same value from a step or a gather, and each child is one message. */
export const oneOutcomePerStep: Invariant = ({ history }, fail) => {
  const outcomes = new Map<string, string>();
  const note = (name: string, outcome: string) => {
    const earlier = outcomes.get(name) ?? outcome;
    if (earlier !== outcome) fail(`${name} was ${earlier}, and then ${outcome}`);
    outcomes.set(name, outcome);
  };
  history.on('stepped', (_, { name, value }) => note(name, json(value)));
  history.on('started', ({ label, id, scheduledAt }) => scheduledAt === undefined && note(`the id of ${label}`, id));
};
