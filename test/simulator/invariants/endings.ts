import { json } from '../describe.js';
import type { Invariant } from './invariant.js';

/** Every call of a living instance gets its answer. */
export const noCallerHangs: Invariant = ({ history }, fail) => ({
  atEnd() {
    for (const { method, id = '', machine, answeredAt } of history.calls)
      if (answeredAt === Infinity && !machine.isDead) fail(`${method} ${id} on ${machine.name} has no answer`);
  },
});

/** Once the faults stop, every queue empties. */
export const queuesEmpty: Invariant = ({ queues, auditor }, fail) => ({
  async atEnd() {
    for (const queue of queues.keys()) {
      const stats = await auditor.stats(queue);
      if (stats.waiting + stats.processing! + stats.delayed! > 0) fail(`${queue} still has ${json(stats)}`);
    }
  },
});

/** Every tracked message that was confirmed or has run ends up `done` or `cancelled`, or `dead` with a dead letter. */
export const recordsEnd: Invariant = ({ history, auditor, storage }, fail) => ({
  async atEnd() {
    const messages = [...history.confirmed.map(({ queue, value }) => ({ queue, id: value })), ...history.runs];
    for (const [id, queue] of new Map(messages.map((message) => [message.id, message.queue]))) {
      const status = await auditor.status(queue, id);
      if (status && !status.finishedAt) fail(`${id} is ${status.state} for ever`);
      if (status?.state !== 'dead' || history.callsOf('purgeDeadLetters', queue).length > 0) continue;
      // With a separate store, a flush can remove a message whose worker was cut off before it made the dead letter.
      const stored = storage.getState().store!.find((entry) => entry.queue === queue && entry.key === `record:${id}`);
      if (history.callsOf('flushQueue', queue).length > 0 && stored?.value.includes('"unconfirmed"')) continue;
      if (!(await auditor.deadLetters(queue)).some((letter) => letter.id === id)) fail(`${id} is dead, and has no dead letter`);
    }
  },
});

/** In the end the store has nothing about any message. A queue's own settings stay. */
export const noEntryIsLeft: Invariant = ({ storage }, fail) => ({
  afterExpiry() {
    const left = (storage.getState().store ?? []).filter(({ key }) => !key.startsWith('queue:'));
    if (left.length > 0) fail(left.map(({ key, value }) => `${key} = ${value}`).join(', '));
  },
});
