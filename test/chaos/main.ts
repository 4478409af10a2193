import { Command, InvalidArgumentError, Option } from 'commander';
import { BROKERS } from './brokers.js';
import { faultsOf, runChaos, type Plan, type Report } from './run.js';

function whole(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Expected a positive whole number.');
  return Number(text);
}

const options = new Command('npm run chaos --')
  .description(
    'Moves messages through brokers of its own while things break, and checks a ledger. Exits with 1 if the ledger finds a fault.',
  )
  .addOption(new Option('--broker <name>', 'only this broker').choices(Object.keys(BROKERS)))
  .option('--seed <number>', 'the first seed', whole, 1)
  .option('--runs <count>', 'how many seeds, for each broker', whole, 1)
  .option('--messages <count>', 'the least number in each run', whole, 200_000)
  .option('--rounds <count>', 'how often each kind of fault comes in a run', whole, 2)
  .option('--plant-loss', "delete one message behind the library's back, to see the ledger catch it", false)
  .option('--broker-defaults', "leave RabbitMQ's dead_letter_worker_publisher_confirm_timeout at three minutes", false)
  .parse()
  .opts<Omit<Plan, 'broker' | 'faults'> & { broker?: Plan['broker']; runs: number; rounds: number }>();

// The servers and children are ended by 'exit' listeners, which a signal alone would skip.
for (const signal of ['SIGINT', 'SIGTERM'] as const) process.once(signal, () => process.exit(1));

function figures(reports: Report[]): string {
  const sum = (figure: (report: Report) => number): string =>
    reports.reduce((total, report) => total + figure(report), 0).toLocaleString('en');
  return [
    `${sum((report) => report.confirmed)} confirmed`,
    `${sum((report) => report.lost.length)} lost`,
    `${sum((report) => report.misordered.length)} out of order`,
    `${sum((report) => report.ghosts.length)} delivered though refused`,
    `${sum((report) => report.doubled.length)} of ${sum((report) => report.effects)} effects doubled`,
    `${sum((report) => report.forgotten)} forgotten by the server`,
    `${sum((report) => report.duplicates)} duplicates`,
    `${sum((report) => report.dead)} dead letters`,
    `${sum((report) => report.failed)} failed sends`,
  ].join(', ');
}

for (const broker of options.broker ? [options.broker] : (Object.keys(BROKERS) as Plan['broker'][])) {
  const kinds = faultsOf(broker);
  const faults = kinds.flatMap((kind) => Array<typeof kind>(options.rounds).fill(kind));
  const reports: Report[] = [];
  for (let seed = options.seed; seed < options.seed + options.runs; seed++) {
    const startedAt = Date.now();
    const report = await runChaos({ ...options, broker, seed, faults });
    reports.push(report);
    console.log(`${broker}, seed ${seed}, ${Math.round((Date.now() - startedAt) / 1000)} s: ${figures([report])}`);
    if (report.planted) console.log(`  planted: ${report.planted}`);
    for (const kind of ['lost', 'misordered', 'ghosts', 'doubled'] as const) {
      if (report[kind].length === 0) continue;
      console.log(`  ${kind}: ${report[kind].slice(0, 20).join(' ')}`);
      process.exitCode = 1;
    }
  }
  console.log(`${broker}, in all: ${figures(reports)}`);
  for (const kind of kinds) {
    const recoveries = reports.flatMap((report) => report.recoveries).filter(({ fault }) => fault === kind);
    const times = recoveries.map(({ ms }) => ms).toSorted((a, b) => a - b);
    const duplicates = recoveries.reduce((total, each) => total + each.duplicates, 0);
    const recovered = `recovered in ${times[times.length >> 1]} ms (median), ${times.at(-1)} ms (worst)`;
    console.log(`  ${kind} ${times.length} times: ${recovered}, ${duplicates} duplicates`);
  }
}
