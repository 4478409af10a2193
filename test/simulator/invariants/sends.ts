import type { Invariant } from './invariant.js';

/** A fenced broker has one copy of each message, tick and child, however often its send was repeated. */
export const storedOnce: Invariant = ({ history, settings }, fail) => ({
  atEnd() {
    if (settings.separateStore) return;
    const acknowledged = history.holds.filter(({ ending }) => ending === 'ack').map(({ id }) => id);
    const twice = acknowledged.find((id, index) => acknowledged.indexOf(id) !== index);
    if (twice) fail(`${twice} was acknowledged twice`);
  },
});

/** A message whose send was confirmed is handled or becomes a dead letter, unless somebody cancelled or flushed it. */
export const nothingIsLost: Invariant = ({ history }, fail) => ({
  atEnd() {
    for (const { queue, value: id, label } of history.confirmed) {
      // An own id may be sent several times, and the first send may be the one that counts.
      const { calledAt, options } = history.sendOf(label!);
      // A debounced message has the key of the call that sent it.
      const keys = options?.debounce ? history.debouncedCalls(options.debounce.id).map((call) => call.options!.key) : [options?.key];
      const isAccountedFor =
        history.runs.some((run) => run.id === id && run.ending === 'returned') ||
        history.wasDead(id) ||
        history.callsOf('cancel').some((call) => call.id === id && call.value !== false) ||
        history.mayHaveActed('flushQueue', queue, calledAt, keys);
      if (!isAccountedFor) fail(`${label} (${id}) was confirmed, and never handled`);
    }
  },
});

/** A message whose send failed without `mayBeStored` never reaches a handler. */
export const refusedNeverArrives: Invariant = ({ history }, fail) => ({
  atEnd() {
    const sends = history.callsOf('queue');
    const mayBeStored = (label?: string) => sends.some((send) => send.label === label && (!send.error || send.error.mayBeStored));
    for (const { label, error } of sends)
      if (error && !mayBeStored(label) && history.runs.some((run) => run.label === label))
        fail(`${label} ran, though its send said that it was not stored (${error.message})`);
  },
});
