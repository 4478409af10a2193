import { Command, Option } from 'commander';
import { BROKERS } from '../brokers.js';
import { FLOW_FAULTS, type FlowFault } from './faults.js';
import { runFlows, type Plan } from './run.js';

const KINDS = Object.keys(FLOW_FAULTS);

const {
  broker,
  rounds,
  faults: kinds,
} = new Command('npm run chaos:flows --')
  .description(
    'Follows tracked flows while workers, links and the broker break. Exits with 1 if a flow goes wrong or leaves something behind.',
  )
  .addOption(new Option('--broker <name>', 'rabbitmq gets a Redis as its store').choices(Object.keys(BROKERS)).default('redis'))
  .addOption(new Option('--faults <kinds...>', 'the kinds of fault').choices(KINDS).default(KINDS, 'all'))
  .addOption(new Option('--rounds <count>', 'how often each kind comes').argParser(Number).default(4))
  .parse()
  .opts<Pick<Plan, 'broker'> & { rounds: number; faults: FlowFault[] }>();

// The servers and children are ended by 'exit' listeners, which a signal alone would skip.
for (const signal of ['SIGINT', 'SIGTERM'] as const) process.once(signal, () => process.exit(1));

const faults = Array.from({ length: rounds }, () => kinds).flat();
const { done, cancelled, problems } = await runFlows({ broker, separateStore: broker === 'rabbitmq', faults });
console.log(`${broker}: ${faults.length} faults, ${done} flows done, ${cancelled} cancelled, ${problems.length} problems`);
for (const problem of problems.slice(0, 20)) console.log(`  ${problem}`);
process.exitCode = problems.length > 0 ? 1 : 0;
