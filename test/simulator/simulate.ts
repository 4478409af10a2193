import { setImmediate } from 'node:timers/promises';
import { json } from './describe.js';
import { planFaults } from './faults.js';
import { Instance } from './instance.js';
import { INVARIANTS } from './invariants/index.js';
import type { Checks } from './invariants/invariant.js';
import { reportRecords } from './records.js';
import { STORM_MS } from './settings.js';
import { drawWorkloads } from './workloads/index.js';
import type { Action } from './workloads/workload.js';
import { World, type WorldOptions } from './world.js';

// A parent whose waker died may take ten minutes to look for itself.
const DEADLINE_MS = 11 * 60_000;
const LONGEST_WORK_MS = 1000;
// Records stay for a day, and a parent's children a day from its end.
const EXPIRY_MS = 2 * 86_400_000;

export interface Report {
  seed: number;
  /** The first breach of each invariant, by its name. */
  violations: Map<string, string>;
  events: number;
}

/** One run. The same seed gives the same run. */
export async function simulate(seed: number, options: WorldOptions = {}): Promise<Report> {
  const world = new World(seed, options);
  const violations = new Map<string, string>();
  const failAs = (name: string) => (what: string) => {
    world.trace?.('VIOLATION', `${name}: ${what}`);
    if (name === options.stopAt) world.timeline.stop();
    if (!violations.has(name)) violations.set(name, `at ${world.timeline.now} ms, ${what}`);
  };
  const checks = Object.entries(INVARIANTS).map(([name, invariant]) => invariant(world, failAs(name)) ?? {});
  const crash = (thrown: unknown) => failAs('crash')((thrown as Error).stack ?? String(thrown));
  // Faults make many errors, and their stacks are slow to make. A run with a trace has them.
  const { stackTraceLimit } = Error;
  if (!options.trace) Error.stackTraceLimit = 0;
  process.on('unhandledRejection', crash);
  await world.timeline.run(() => story(world, checks)).catch(crash);
  // Node reports unhandled rejections only now.
  await setImmediate();
  Error.stackTraceLimit = stackTraceLimit;
  process.off('unhandledRejection', crash);
  return { seed, violations, events: world.timeline.count };
}

async function story(world: World, checks: Checks[]): Promise<void> {
  const { random, timeline, settings, auditor, trace } = world;
  trace?.('settings', json(settings));
  const workloads = drawWorkloads(world);
  for (const [queue, configuration] of world.queues) {
    trace?.('queue', `${queue} ${json(configuration)}`);
    if (Object.keys(configuration).length > 0) await auditor.configureQueue(queue, configuration);
  }
  await reportRecords(world);
  const startInstance = () => {
    const instance = new Instance(world, String.fromCharCode(65 + world.instances.length));
    world.instances.push(instance);
    for (const workload of workloads) workload.start?.(instance);
  };
  for (let count = 0; count < settings.instances; count++) startInstance();

  world.isStormy = true;
  planFaults(world, startInstance);
  const take = (action: Action) => () => world.awake.length > 0 && action(random.pick(world.awake));
  for (const { first, sends = [], actions = [] } of workloads) {
    first?.(world.instances[0]!);
    for (const send of sends) timeline.after(random.between(0, STORM_MS * 0.6), take(send));
    for (const action of actions) world.atBusyMoment(take(action));
  }
  await timeline.sleep(STORM_MS);

  world.isStormy = false;
  trace?.('phase', 'no more faults');
  // What the last faults held up is over first.
  await timeline.sleep(Math.max(0, ...world.instances.map(({ machine }) => machine.troubledUntil - timeline.now)) + settings.latencyMs);
  await waitUntil(world, async () => world.history.calls.every((call) => call.method === 'result' || !isOpen(call)));
  for (const workload of workloads) await workload.windDown?.();
  await waitUntil(world, () => isQuiet(world));
  // A handler that lost its lease may still run, and may yet do harm.
  await timeline.sleep(LONGEST_WORK_MS);
  await waitUntil(world, () => isQuiet(world));
  trace?.('phase', 'the end');
  for (const check of checks) await check.atEnd?.();

  for (const queue of world.queues.keys()) await auditor.purgeDeadLetters(queue);
  for (const { machine } of world.instances) machine.isDead = true;
  await auditor.close();
  await timeline.sleep(EXPIRY_MS);
  for (const check of checks) check.afterExpiry?.();
}

const isOpen = ({ machine, answeredAt }: World['history']['calls'][number]) => answeredAt === Infinity && !machine.isDead;

async function waitUntil({ timeline }: World, condition: () => Promise<boolean>): Promise<void> {
  while (timeline.now < STORM_MS + DEADLINE_MS && !(await condition())) await timeline.sleep(Math.ceil(timeline.now / 10));
}

/** Whether every call has its answer, and every queue is empty. */
async function isQuiet({ history, queues, auditor }: World): Promise<boolean> {
  if (history.calls.some(isOpen)) return false;
  for (const queue of queues.keys()) {
    const { waiting, processing, delayed } = await auditor.stats(queue);
    if (waiting + processing! + delayed! > 0) return false;
  }
  return true;
}
