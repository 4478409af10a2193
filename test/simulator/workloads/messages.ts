import { PlannedFailure } from '../instance.js';
import { KEY_WINDOW_MS } from './tenants.js';
import { times, type Workload } from './workload.js';

interface Job {
  label: string;
  workMs: number;
  /** What its first run does, in place of returning. */
  first: 'throw' | 'reject' | 'postpone' | 'requeue' | undefined;
}

/** Plain and tracked messages, with keys, delays and de-duplication, on a queue that may have limits. Its demand is read. */
export const messages: Workload = ({ random, settings, queues, history }) => {
  const queue = 'jobs';
  const hasKeys = !settings.separateStore;
  const rate = { max: random.between(1, 2), perMs: KEY_WINDOW_MS };
  const limits = [{}, {}, { concurrency: random.between(1, 2) }, { rate }, { maxLength: 2 }, hasKeys ? { keyRate: rate } : {}];
  queues.set(queue, random.pick(limits));
  const untilEmpty = random.chance(0.5);

  return {
    start: (instance) =>
      instance.work<Job>(
        queue,
        async (message, { label, workMs, first }, run) => {
          const number = history.runs.indexOf(run);
          const isFirst = history.runs.find((each) => each.label === label) === run;
          if (random.chance(0.2)) void message.progress(number);
          const log = (line: string) => ((run.logged ??= []).push(line), message.log(line).catch(() => {}));
          if (number % 3 === 0) void log(`run ${number} starts`);
          await instance.machine.sleep(workMs);
          if (number % 3 === 0) void log(`run ${number} ends`);
          if (isFirst && first === 'throw') throw new PlannedFailure();
          if (isFirst && first === 'reject') await message.reject('planned');
          if (isFirst && first === 'postpone') await message.postpone(200);
          if (isFirst && first === 'requeue') await message.requeue();
          return `${label} by run ${number}`;
        },
        untilEmpty,
      ),
    actions: times(6, () => (instance) => instance.call({ method: 'activity', queue }, (notices) => notices.activity(queue))),
    sends: times(random.between(3, 8), (index) => (instance) => {
      const label = `job${index}`;
      const first = random.maybe(0.4, random.pick(['throw', 'reject', 'postpone', 'requeue'] as const));
      const job: Job = { label, workMs: random.pick([0, 30, 200, 500]), first };
      const track = random.maybe(0.7, true);
      const options = {
        track,
        tags: track && ['all', 'even', 'odd'].filter((_, place) => place === 0 || place === 1 + (index % 2)),
        delayMs: random.maybe(0.25, random.pick([100, 800])),
        ttlMs: random.maybe(0.1, 1000),
        key: hasKeys ? random.maybe(0.6, random.pick(['a', 'a', 'b'])) : undefined,
        dedupeId: hasKeys ? random.maybe(0.15, 'same') : undefined,
      };
      instance.call({ method: 'queue', queue, label, options }, (notices) => notices.queue(queue, job, options));
    }),
  };
};
