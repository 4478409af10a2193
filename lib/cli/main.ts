#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import manifest from 'notices/package.json' with { type: 'json' };
import { NoticesError } from '../index.js';
import { reasonOf } from '../pipe/index.js';
import { addBindingCommands } from './bindings.js';
import { addImportCommand } from './bullmq/command.js';
import { addDashboardCommand } from './dashboard.js';
import { addDeadCommands } from './dead.js';
import { addDoctorCommand } from './doctor.js';
import { EXIT, exitCodeOf } from './exit.js';
import { addFindCommand } from './find.js';
import { addKeysCommand } from './keys.js';
import { addPeekCommand } from './listing.js';
import { addLogsCommand } from './logs.js';
import { addMessageCommands } from './message.js';
import { addMigrateCommand } from './migrate.js';
import { addQueueCommands } from './queues.js';
import { addScheduleCommands } from './schedules.js';
import { addSendCommands } from './send.js';
import { wholeNumber, type Globals } from './session.js';
import { addShovelCommand } from './shovel.js';
import { addStatsCommand } from './stats.js';
import { addTailCommand } from './tail.js';
import { note, withoutUrls } from './terminal.js';

const program = new Command('notices')
  .description('See and mend queues and channels on Redis, PostgreSQL, RabbitMQ or SQS.')
  .addOption(new Option('-u, --url <url>', 'the broker (default: redis://localhost:6379)').env('NOTICES_URL'))
  .addOption(new Option('-n, --namespace <name>', "the application's namespace").env('NOTICES_NAMESPACE'))
  .option('--store <url>', 'the store that goes with RabbitMQ or SQS (env: NOTICES_STORE_URL)')
  .option('--json', 'print JSON, one value a line')
  .option('--timeout-ms <ms>', 'how long to wait on a silent broker', wholeNumber(1), 10_000)
  .version(manifest.version)
  .addHelpText('after', '\nExit codes: 0 done, 1 failed, 2 bad input, 3 broker unreachable, 4 not confirmed, 130 interrupted.')
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: () => {} })
  .exitOverride();

addStatsCommand(program);
addTailCommand(program);
addSendCommands(program);
addPeekCommand(program);
addQueueCommands(program);
addKeysCommand(program);
addDeadCommands(program);
addFindCommand(program);
addMessageCommands(program);
addLogsCommand(program);
addScheduleCommands(program);
addBindingCommands(program);
addShovelCommand(program);
addImportCommand(program);
addDoctorCommand(program);
addMigrateCommand(program);
addDashboardCommand(program);

const isBrokenPipe = (error: unknown): boolean => (error as NodeJS.ErrnoException | undefined)?.code === 'EPIPE';

function fail(error: unknown): void {
  // A reader that has seen enough, such as `head`, is no failure.
  if (isBrokenPipe(error)) return;
  const misused = error instanceof CommanderError;
  if (misused && error.exitCode === 0) return;
  const exitCode = (process.exitCode = misused ? EXIT.badInput : exitCodeOf(error));
  if (misused && error.code === 'commander.help') return;
  const reason = misused ? `${error.message.replace(/^error: /, '').replace('\n(Did', ' (Did')} (see --help)` : reasonOf(error);
  const details = error instanceof NoticesError && { code: error.code, mayBeStored: error.mayBeStored };
  // The library's remedy for a missing store is written for programs.
  const message = withoutUrls(reason).replace(/Give createNotices (.*) as its store option/, 'Pass $1 as --store');
  note(program.opts<Globals>().json ? JSON.stringify({ error: message, ...details, exitCode }) : `notices: ${message}`);
}

process.stdout.on('error', fail);
program.parseAsync().catch(fail);
