import { Command, Option } from 'commander';
import { runSchedules, SERVERS, type Plan } from './run.js';

const program = new Command('npm run chaos:schedules --')
  .description('Fires 2,000 ticks from ten processes with wrong clocks while they and the servers are killed. Exits with 1 on a fault.')
  .addOption(new Option('--broker <name>').choices(Object.keys(SERVERS)).default('redis'))
  .addOption(new Option('--store <name>', 'a separate store, which rabbitmq needs').choices(['redis', 'postgres']))
  .parse();
const { broker, store } = program.opts<Pick<Plan, 'broker' | 'store'>>();
if (broker === 'rabbitmq' && !store) program.error('rabbitmq needs --store.');

// The servers are ended by 'exit' listeners, which a signal alone would skip.
for (const signal of ['SIGINT', 'SIGTERM'] as const) process.once(signal, () => process.exit(1));

// RabbitMQ is slow to start, and only the latest 1,000 missed ticks are caught up.
const [everyMs, restarts] = broker === 'rabbitmq' ? [75, 2] : [50, 4];
const { expected, kills, ...findings } = await runSchedules({ broker, store, processes: 10, ticks: 2000, everyMs, restarts });
console.log(`${expected} ticks, ${kills} processes killed, ${restarts} restarts of each server`);
for (const [kind, ticks] of Object.entries(findings)) {
  console.log(`  ${kind}: ${ticks.length} ${ticks.slice(0, 5).join(' ')}`);
  // With a separate store, a tick may be stored again under the same id.
  if (ticks.length > 0 && !(store && kind === 'repeated')) process.exitCode = 1;
}
