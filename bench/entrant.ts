// The fresh process of one run: warms up, runs the timed pass, and sends its sample to the parent.
import { connect } from './clients/index.js';
import { profileTo } from './clock.js';
import type { Job } from './contract.js';
import { scenarios, type ScenarioName } from './scenarios/index.js';
import { countFor } from './statistics.js';

// After a first pass of the row's least count, everybody warms up for these many seconds.
const WARM_UPS = [0.04, 0.12];

process.once('disconnect', () => process.exit());
const job = JSON.parse(process.argv[2]!) as Job;
const { least, most } = job;
const pass = await scenarios[job.scenario as ScenarioName](await connect(job), job.setup, job);

let count = least;
if (job.warmUp) {
  let took = (await pass(count)).seconds;
  for (const seconds of WARM_UPS) {
    count = countFor(seconds, count, took, least, Math.max(least, most / 5));
    took = (await pass(count)).seconds;
  }
  count = countFor(job.seconds, count, took, least, most);
}
count = job.count ?? count;
profileTo(job.profile);
process.send!({ ...(await pass(count)), count }, () => process.exit());
