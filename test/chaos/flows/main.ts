import { Command, Option } from 'commander';
import { BROKERS } from '../brokers.js';
import { FAULTS, type Fault } from '../faults.js';
import { runFlows, type Plan } from './run.js';

const ROUNDS = 4;

const { broker } = new Command('npm run chaos:flows --')
  .description('Follows tracked flows while workers, links and the broker break. Exits with 1 if a caller hangs or is told wrong.')
  .addOption(new Option('--broker <name>', 'rabbitmq gets a Redis as its store').choices(Object.keys(BROKERS)).default('redis'))
  .parse()
  .opts<Pick<Plan, 'broker'>>();

// The servers and children are ended by 'exit' listeners, which a signal alone would skip.
for (const signal of ['SIGINT', 'SIGTERM'] as const) process.once(signal, () => process.exit(1));

const faults = Array.from({ length: ROUNDS }, () => Object.keys(FAULTS) as Fault[]).flat();
const { done, cancelled, problems } = await runFlows({ broker, separateStore: broker === 'rabbitmq', faults });
console.log(`${broker}: ${faults.length} faults, ${done} flows done, ${cancelled} cancelled, ${problems.length} problems`);
for (const problem of problems.slice(0, 20)) console.log(`  ${problem}`);
process.exitCode = problems.length > 0 ? 1 : 0;
