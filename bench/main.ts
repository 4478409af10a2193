import { Command, InvalidArgumentError, Option } from 'commander';
import { checkOut, type Checkout } from './checkout.js';
import { compare } from './compare.js';
import { contest, profilePath, type Settings } from './contest.js';
import { at } from './paths.js';
import { printComparison, printHeading } from './report/comparison.js';
import { linesOf } from './report/lines.js';
import { save } from './report/save.js';
import { printLine, printProfile } from './report/terminal.js';
import { groupOf, rows } from './rows/index.js';
import type { Broker, Row } from './rows/row.js';
import { startServer, type Server } from './servers.js';
import { LEAST_RUNS_TO_JUDGE } from './statistics.js';

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('It must be a positive number.');
  return Number(text);
}

const program = new Command('npm run bench --')
  .argument('[rows...]', 'groups, names or parts of names (default: all)')
  .option('--list', 'list the rows and their entrants')
  .option('--runs <n>', 'runs of each entrant', positive, 5)
  .option('--seconds <s>', 'the length that each timed run aims at', positive, 1)
  .addOption(new Option('--quick', 'one small run each, to see that the rows work').implies({ runs: 1, seconds: 0.1 }))
  .option('--ours', 'leave out the peers and the plain paths')
  .option('--only <label>', 'run only this entrant, such as instance or bullmq')
  .addOption(new Option('--cpu-prof', 'profile the timed part of our entrants, into bench/profiles').implies({ ours: true, runs: 1 }))
  .addOption(new Option('--save', 'merge into bench/results.json and redraw docs/internals/speed.md').conflicts(['ours', 'only', 'cpuProf']))
  .addOption(
    new Option('--against <commit>', 'run our entrants on that commit and on the working tree, in turn')
      .implies({ ours: true })
      .conflicts(['save', 'cpuProf']),
  )
  .parse();
const flags = program.opts<
  { runs: number; seconds: number; only?: string; against?: string } & Partial<Record<'list' | 'quick' | 'ours' | 'cpuProf' | 'save', true>>
>();

function select(word: string): Row[] {
  const exact = rows.filter(({ name }) => name === word || groupOf(name) === word);
  const found = exact.length > 0 ? exact : rows.filter(({ name }) => name.includes(word));
  return found.length > 0 ? found : program.error(`No row matches "${word}". See --list.`);
}

const wanted = new Set(program.args.length > 0 ? program.args.flatMap(select) : rows);
const chosen = [...wanted]
  .map((row) => ({
    ...row,
    entrants: row.entrants.filter(({ side, label }) => (!flags.ours || side === 'ours') && label === (flags.only ?? label)),
  }))
  .filter(({ entrants }) => entrants.length > 0);
if (chosen.length === 0) program.error(`None of these rows has the entrant "${flags.only}". See --list.`);

const settings: Settings = {
  runs: flags.runs,
  seconds: flags.seconds,
  quick: flags.quick ?? false,
  profiles: flags.cpuProf && at('profiles'),
};
let running: { broker: Broker; server: Server } | undefined;

/** One server runs at a time, so that none takes CPU from another's rows. */
async function serverFor(broker: Broker): Promise<Server> {
  if (running?.broker === broker) return running.server;
  await running?.server.stop();
  running = undefined;
  running = { broker, server: await startServer[broker]() };
  return running.server;
}

async function measure(row: Row): Promise<void> {
  const start = performance.now();
  const server = await serverFor(row.broker);
  const samples = await contest(row, server, settings);
  console.log(`${row.name} (${Math.round((performance.now() - start) / 1000)} s)`);
  // A peer that runs alone is shown in our place.
  const shown = flags.only ? { ...row, entrants: row.entrants.map((entrant) => ({ ...entrant, side: 'ours' as const })) } : row;
  linesOf(shown, samples).forEach(printLine);
  if (settings.profiles) for (const entrant of row.entrants) printProfile(profilePath(settings.profiles, row, entrant));
  if (flags.save) save(row.name, samples, server.version, ['npm run bench --', ...process.argv.slice(2)].join(' '));
}

async function measureAgainst(row: Row, other: Checkout): Promise<void> {
  const server = await serverFor(row.broker);
  console.log(row.name);
  for (const entrant of row.entrants) {
    if (printComparison(row, entrant, await compare(row, entrant, server, settings, other))) process.exitCode = 1;
  }
}

function prepareComparison(commit: string): Checkout {
  try {
    const other = checkOut(commit);
    if (flags.runs < LEAST_RUNS_TO_JUDGE)
      console.log(`Under ${LEAST_RUNS_TO_JUDGE} runs cannot tell a fall from noise, so none is marked.`);
    printHeading(other.label);
    return other;
  } catch (error) {
    return program.error(`Cannot compare with "${commit}". ${(error as Error).message}`);
  }
}

const other = flags.against === undefined || flags.list ? undefined : prepareComparison(flags.against);

// The servers end on the exit event, which a signal alone would skip.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(130));

for (const row of chosen) {
  if (flags.list) console.log(row.name.padEnd(30) + row.entrants.map(({ label }) => label).join('; '));
  else {
    await (other ? measureAgainst(row, other) : measure(row)).catch((error: Error) => {
      console.error(`${row.name} FAILED: ${error.message}`);
      process.exitCode = 1;
    });
  }
}
await running?.server.stop();
process.exit();
