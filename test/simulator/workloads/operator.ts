import type { Instance } from '../instance.js';
import { times, type Workload } from './workload.js';

/** Redrives and purges dead letters, and flushes queues. */
export const operator: Workload = ({ random, queues, history, auditor }) => {
  const action = (method: 'redrive' | 'purgeDeadLetters' | 'flushQueue') => (instance: Instance) => {
    const queue = random.pick([...queues.keys()]);
    instance.call({ method, queue }, (notices) => notices[method](queue));
  };
  return {
    actions: [
      ...times(random.pick([0, 1, 3]), () => action('redrive')),
      ...times(random.pick([0, 0, 0, 2]), () => action('purgeDeadLetters')),
      ...times(random.pick([0, 0, 0, 1]), () => action('flushQueue')),
    ],
    /** A flush that failed, or whose caller died, may be half done. So it is made again, as an operator would. */
    async windDown() {
      for (const { queue, options, error, answeredAt } of history.callsOf('flushQueue'))
        if (error || answeredAt === Infinity) await auditor.flushQueue(queue, options && { key: options.key! });
    },
  };
};
