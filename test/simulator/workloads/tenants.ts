import type { KeyConfiguration, QueueConfiguration } from '../../../lib/index.js';
import { PlannedFailure, type Instance } from '../instance.js';
import type { World } from '../world.js';
import { times, type Action, type Workload } from './workload.js';

const WAYS_BACK = ['throw', 'reject', 'postpone', 'requeue', 'sleep', 'gather'] as const;

interface Job {
  label: string;
  workMs: number;
  /** What it does before it returns. It sleeps or gathers on every pass, and does the others on its first run. */
  detour: (typeof WAYS_BACK)[number] | undefined;
}

const QUEUE = 'tenants';
const KEYS = ['a', 'a', 'b'];
/** Every rate of a key has this window, so that the highest `max` is the loosest. */
export const KEY_WINDOW_MS = 400;

/** Messages with priorities and keys, or debounced, that come back in every way. A broker like RabbitMQ gets only debounced ones. */
export const tenants: Workload = (world) => {
  const { random, settings, history } = world;
  const hasKeys = !settings.separateStore;
  const debouncedShare = hasKeys ? random.pick([0, 0, 0.5, 1]) : 1;
  const priorities = hasKeys ? random.pick([[undefined], [undefined, 5], [undefined, 10, -10]]) : [undefined];
  const maxMs = random.maybe(0.3, 350);
  world.queues.set(QUEUE, {});

  const send = (index: number) => (instance: Instance) => {
    const label = `job${index}`;
    const job: Job = { label, workMs: random.pick([0, 30, 200, 500]), detour: random.maybe(0.5, random.pick(WAYS_BACK)) };
    const debounce = random.maybe(debouncedShare, { id: random.pick(['x', 'x', 'x', 'y']), ms: random.pick([20, 100, 300]), maxMs });
    const options = {
      track: random.maybe(0.6, true),
      delayMs: debounce ? undefined : random.maybe(0.15, random.pick([100, 800])),
      key: hasKeys ? random.maybe(0.75, random.pick(KEYS)) : undefined,
      priority: random.pick(priorities),
      debounce,
    };
    instance.call({ method: 'queue', queue: QUEUE, label, options }, (notices) => notices.queue(QUEUE, job, options));
  };
  const twice = (index: number) => (instance: Instance) => [index, index + 1].forEach((each) => send(each)(instance));
  const managed = hasKeys ? manageKeys(world) : {};

  return {
    ...managed,
    start: (instance) =>
      instance.work<Job>(QUEUE, async (message, { label, workMs, detour }, run) => {
        const isFirst = history.runs.find((each) => each.label === label) === run;
        await instance.machine.sleep(workMs);
        if (isFirst && detour === 'throw') throw new PlannedFailure();
        run.hasSettled = isFirst && (detour === 'reject' || detour === 'postpone' || detour === 'requeue');
        if (isFirst && detour === 'reject') await message.reject('planned');
        if (isFirst && detour === 'postpone') await message.postpone(200);
        if (isFirst && detour === 'requeue') await message.requeue();
        run.isWaiting = detour === 'sleep' || detour === 'gather';
        if (detour === 'sleep') await message.sleep('nap', 300);
        if (detour === 'gather') await message.gather('child', [{ queue: QUEUE, payload: { label: `${label}.child`, workMs: 0 } }]);
        return `${label} by run ${history.runs.indexOf(run)}`;
      }),
    sends: times(random.between(3, 7), (index) => random.pick([send, twice])(2 * index)),
    actions: [...(managed.actions ?? []), ...times(random.pick([0, 3]), (index) => send(100 + index))],
  };
};

/** Pauses, flushes, reads and configures keys. */
function manageKeys(world: World): ReturnType<Workload> {
  const { random } = world;
  const queue = QUEUE;
  const rate = (share: number) => random.maybe(share, { max: random.between(1, 2), perMs: KEY_WINDOW_MS });
  const limits = random.pick([{}, {}, {}, { concurrency: 2 }]);
  const drawQueue = (): QueueConfiguration => ({ ...limits, keyConcurrency: random.maybe(0.5, random.between(2, 3)), keyRate: rate(0.2) });
  const drawKey = (): KeyConfiguration => ({ concurrency: random.maybe(0.5, random.between(1, 3)), rate: rate(0.6) });
  world.queues.set(queue, drawQueue());

  const configureKey = (instance: Instance, key = random.pick(KEYS), settings = drawKey()) =>
    instance.call({ method: 'configureKey', queue, options: { key, ...settings } }, (notices) =>
      notices.configureKey(queue, key, settings),
    );
  const configureQueue: Action = (instance) => {
    const options = { ...drawQueue() };
    instance.call({ method: 'configureQueue', queue, options }, (notices) => notices.configureQueue(queue, options));
  };
  const pause: Action = (instance) => {
    const options = { key: random.pick(KEYS), forMs: random.maybe(0.5, 500) };
    instance.call({ method: 'pauseQueue', queue, options }, (notices) => notices.pauseQueue(queue, options));
  };
  const forKey =
    (method: 'resumeQueue' | 'flushQueue' | 'stats' | 'peek') =>
    (instance: Instance, key = random.pick(KEYS)) =>
      instance.call({ method, queue, options: { key } }, async (notices) => void (await notices[method](queue, { key })));
  const [resume, flush] = [forKey('resumeQueue'), forKey('flushQueue')];
  const kinds: Action[] = [configureKey, configureQueue, pause, resume, flush, forKey(random.pick(['stats', 'peek']))];

  return {
    first: (instance) => random.chance(0.4) && configureKey(instance),
    actions: kinds.flatMap((action) => times(random.pick([0, 0, 1, 2]), () => action)),
    async windDown() {
      for (const key of new Set(KEYS)) {
        resume(world.auditing, key);
        configureKey(world.auditing, key, {});
      }
    },
  };
}
