import type { Invariant } from './invariant.js';
import { precedes } from './key-settings.js';

/** No message starts before its delay, or the one that `reschedule` gave it, is over. No sleep or timeout ends early. */
export const nothingIsEarly: Invariant = (world, fail) => {
  const { history, timeline } = world;
  const wasDead = new Set<string>();
  history.on('status', (_, id, status) => void (status?.state === 'dead' && wasDead.add(id)));
  history.on('started', (run) => {
    // Undoing does not wait.
    if (history.flows.get(run.id)?.record?.undoing) return;
    // Nor does a dead letter that is redriven, as one that a wrong clock made expire.
    if (history.callsOf('redrive', run.queue).length > 0 && wasDead.has(run.id)) return;
    const moves = history.callsOf('reschedule').filter(({ id, value }) => id === run.id && value !== false);
    // Of several reschedules, or of one with no answer, nobody can say which stands.
    if (moves.length > 1 || (moves[0] && !(moves[0].value && world.isUndisturbed(run)))) return;
    // A debounced call that comes after a reschedule sets the time again.
    const send = history.sendOf(run.label);
    if (moves[0] && send?.options?.debounce && !precedes(send, moves[0])) return;
    const call = moves[0] ?? send;
    const dueAt = call ? call.calledAt + (call.options?.delayMs ?? 0) : 0;
    if (run.startedAt < dueAt) fail(`${run.label} started ${dueAt - run.startedAt} ms before the time that ${call!.method} gave it`);
  });
  history.on('waited', (name, dueAt) => {
    if (timeline.now < dueAt) fail(`${name} ended ${dueAt - timeline.now} ms early`);
  });
};
