import type { World } from '../world.js';
import { flows } from './flows.js';
import { messages } from './messages.js';
import { operator } from './operator.js';
import { programs } from './programs.js';
import { records } from './records.js';
import { schedules } from './schedules.js';
import { tenants } from './tenants.js';
import type { Workload } from './workload.js';

/** A run has one of these, which keeps it short. Every fourth seed has `tenants` in its place. */
const SOURCES: Workload[] = [messages, messages, flows, programs, programs, programs, schedules];
/** These act on what the source has sent. */
const ALWAYS: Workload[] = [records, operator];

export function drawWorkloads(world: World) {
  const source = world.seed % 4 === 3 ? tenants : world.random.pick(SOURCES);
  return [source, ...ALWAYS].map((workload) => workload(world));
}
