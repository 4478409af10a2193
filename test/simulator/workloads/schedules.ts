import { PlannedFailure } from '../instance.js';
import { times, type Workload } from './workload.js';

/** A schedule that every instance declares as it starts, and that somebody may also run by hand. */
export const schedules: Workload = ({ random, queues, schedules: declared, auditor, trace }) => {
  const queue = 'ticks';
  const timing = {
    everyMs: random.pick([300, 500]),
    overlap: random.chance(0.5),
    missed: random.pick(['all', 'all', 'once', 'skip'] as const),
  };
  const workMs = random.pick([0, 100, 600]);
  const untilEmpty = random.chance(0.3);
  trace?.('schedule', JSON.stringify(timing));
  queues.set(queue, {});
  declared.set(queue, timing);

  return {
    start(instance) {
      const options = { queue, payload: { label: 'tick' }, ...timing };
      instance.call({ method: 'schedule', queue }, (notices) => notices.schedule('often', options));
      instance.work(
        queue,
        async (message) => {
          await instance.machine.sleep(workMs);
          if (random.chance(0.1)) return message.reject('planned');
          if (random.chance(0.1)) throw new PlannedFailure();
        },
        untilEmpty,
      );
    },
    actions: times(
      random.between(0, 1),
      () => (instance) => instance.call({ method: 'runSchedule', queue }, (notices) => notices.runSchedule('often')),
    ),
    async windDown() {
      declared.set(queue, { ...timing, isRemoved: true });
      await auditor.unschedule('often');
    },
  };
};
