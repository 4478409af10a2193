import { bloat } from './bloat.js';
import { broadcast } from './broadcast.js';
import { footprint } from './footprint.js';
import * as limits from './limits.js';
import { processes } from './processes.js';
import * as queues from './queues.js';
import { threads } from './threads.js';
import { threeSteps } from './three-steps.js';
import * as tools from './tools.js';
import * as tracking from './tracking.js';

export const scenarios = { ...queues, ...tools, ...limits, ...tracking, bloat, broadcast, footprint, processes, threads, threeSteps };

export type ScenarioName = keyof typeof scenarios;
