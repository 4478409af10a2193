import { bloat } from './bloat.js';
import { broadcast } from './broadcast.js';
import { eventLatency } from './event-latency.js';
import { footprint } from './footprint.js';
import * as history from './history.js';
import * as limits from './limits.js';
import { longFlow } from './long-flow.js';
import { metrics } from './metrics.js';
import { processes } from './processes.js';
import * as queues from './queues.js';
import * as tenants from './tenants.js';
import { threads } from './threads.js';
import { threeSteps } from './three-steps.js';
import * as tools from './tools.js';
import * as tracking from './tracking.js';
import { waitingFlows } from './waiting-flows.js';

export const scenarios = {
  ...queues,
  ...tools,
  ...limits,
  ...tenants,
  ...tracking,
  ...history,
  bloat,
  broadcast,
  footprint,
  metrics,
  processes,
  threads,
  threeSteps,
  eventLatency,
  longFlow,
  waitingFlows,
};

export type ScenarioName = keyof typeof scenarios;
