import type { Instance } from '../instance.js';
import { CHILD_QUEUE } from './program-pass.js';
import { times, type Workload } from './workload.js';

/** Waits for the results of tracked messages, and cancels and reschedules them. Children count too. */
export const records: Workload = ({ random, history }) => {
  const withTarget = (action: (instance: Instance, queue: string, id: string) => void) => (instance: Instance) => {
    const sent = history.confirmed.filter(({ options }) => options?.track).map(({ queue, value }) => ({ queue, id: value }));
    const children = history.runs.filter(({ label, queue }) => label.includes('.') || queue === CHILD_QUEUE);
    // The latest are the likeliest to be under way.
    const target = random.pick([...sent.slice(-2), ...children.slice(-1)]);
    if (target) action(instance, target.queue, target.id);
  };
  const result = withTarget((instance, queue, id) =>
    instance.call({ method: 'result', queue, id }, (notices) => notices.result(queue, id, { timeoutMs: 3_600_000 })),
  );
  const cancel = withTarget((instance, queue, id) =>
    instance.call({ method: 'cancel', queue, id }, (notices) => notices.cancel(queue, id)),
  );
  const reschedule = withTarget((instance, queue, id) => {
    const options = { delayMs: random.pick([0, 600]) };
    instance.call({ method: 'reschedule', queue, id, options }, (notices) => notices.reschedule(queue, id, options));
  });
  return { actions: [result, cancel, reschedule].flatMap((action) => times(random.pick([0, 1, 3]), () => action)) };
};
