import type { Message } from '../../../lib/index.js';
import { json } from '../describe.js';
import type { Run } from '../history.js';
import { PlannedFailure, type Instance } from '../instance.js';
import { times, type Workload } from './workload.js';

type Part =
  | { kind: 'step' | 'sleep'; ms: number }
  | { kind: 'gather'; children: { queue: string; payload: Flow }[] }
  | { kind: 'throw' | 'reject' };

interface Flow {
  label: string;
  parts: Part[];
  /** Its parts run in `Promise.all`. */
  sideBySide: boolean;
}

const QUEUES = ['flows', 'parts'];

/** Messages with steps, sleeps and gathers, down to grandchildren. Each step gives a new value each time that it runs. */
export const flows: Workload = ({ random, queues, history, timeline, trace }) => {
  for (const queue of QUEUES) queues.set(queue, {});
  const firstAskedAt = new Map<string, number>();
  let values = 0;

  function drawFlow(label: string, depth: number): Flow {
    const drawPart = (place: number): Part => {
      if (random.chance([0.4, 0.15, 0][depth]!)) {
        const child = (index: number) => ({ queue: random.pick(QUEUES), payload: drawFlow(`${label}.${place}${'ab'[index]}`, depth + 1) });
        return { kind: 'gather', children: times(random.between(1, 2), child) };
      }
      const kind = random.pick(['step', 'step', 'step', 'step', 'sleep', 'throw', 'reject'] as const);
      return kind === 'step' || kind === 'sleep' ? { kind, ms: random.pick([0, 50, 300]) } : { kind };
    };
    return { label, parts: times(depth === 0 ? random.between(1, 3) : random.between(0, 1), drawPart), sideBySide: random.chance(0.2) };
  }

  async function perform({ machine }: Instance, message: Message, run: Run, part: Part, name: string): Promise<void> {
    const isFirst = !firstAskedAt.has(name);
    if (isFirst) firstAskedAt.set(name, timeline.now);
    const passed = (value: unknown, sleepMs = 0) => {
      trace?.(machine.name, `STEP ${name}: ${json(value)}`);
      history.emit('stepped', run, { name, value });
      history.emit('waited', name, firstAskedAt.get(name)! + sleepMs);
    };
    if (part.kind === 'step') passed(await message.step(name, () => machine.sleep(part.ms).then(() => ++values)));
    else if (part.kind === 'sleep') passed(await message.sleep(name, part.ms), part.ms);
    else if (part.kind === 'gather') passed(await message.gather(name, part.children));
    else if (isFirst) {
      if (part.kind === 'reject') await message.reject('planned');
      throw new PlannedFailure();
    }
  }

  return {
    start(instance) {
      for (const queue of QUEUES)
        instance.work<Flow>(queue, async (message, { label, parts, sideBySide }, run) => {
          const tasks = parts.map((part, place) => () => perform(instance, message, run, part, `${label}/${part.kind}${place}`));
          try {
            if (sideBySide) await Promise.all(tasks.map((task) => task()));
            else for (const task of tasks) await task();
          } catch (thrown) {
            // A parent whose child has failed would otherwise use up all its attempts, which shows nothing new.
            if ((thrown as { code?: string }).code !== 'FAILED' || message.attempt < 2) throw thrown;
            if (random.chance(0.5)) await message.reject('a child failed');
          }
          return `${label} by run ${history.runs.indexOf(run)}`;
        });
    },
    sends: times(random.between(1, 2), (index) => (instance) => {
      const [flow, options] = [drawFlow(`flow${index}`, 0), { track: random.maybe(0.7, true) }];
      instance.call({ method: 'queue', queue: 'flows', label: flow.label, options }, (notices) => notices.queue('flows', flow, options));
    }),
  };
};
