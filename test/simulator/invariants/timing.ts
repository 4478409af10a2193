import type { Invariant } from './invariant.js';

/** No message starts before its delay, or the one that `reschedule` gave it, is over. No sleep or timeout ends early. */
export const nothingIsEarly: Invariant = (world, fail) => {
  const { history, timeline } = world;
  history.on('started', (run) => {
    // Undoing does not wait.
    if (history.flows.get(run.id)?.record?.undoing) return;
    const moves = history.callsOf('reschedule').filter(({ id, value }) => id === run.id && value !== false);
    // Of several reschedules, or of one with no answer, nobody can say which stands.
    if (moves.length > 1 || (moves[0] && !(moves[0].value && world.isUndisturbed(run)))) return;
    const call = moves[0] ?? history.calls.find(({ label }) => label === run.label);
    const dueAt = call ? call.calledAt + (call.options?.delayMs ?? 0) : 0;
    if (run.startedAt < dueAt) fail(`${run.label} started ${dueAt - run.startedAt} ms before the time that ${call!.method} gave it`);
  });
  history.on('waited', (name, dueAt) => {
    if (timeline.now < dueAt) fail(`${name} ended ${dueAt - timeline.now} ms early`);
  });
};
