import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Notices } from '../../index.js';
import { Intake } from '../../intake/index.js';
import { HIGHEST_PRIORITY, queueName } from '../../pipe/index.js';
import { CliError, EXIT, interruption } from '../exit.js';
import { verbatim } from '../json.js';
import { connected, withFlags, type Globals } from '../session.js';
import { format, quoted, report, showProgress } from '../terminal.js';
import { importQueue } from './queue.js';
import { readSchedulers } from './schedulers.js';
import { openSource, type Source, type SourceQueue } from './source.js';
import { Tally } from './tally.js';

interface ImportFlags extends Globals {
  from: string;
  prefix: string;
  timeZone?: string;
  priorities?: number[];
  dryRun?: boolean;
  move?: boolean;
}

const BAR_WIDTH = 20;

function bar({ done, total }: { done: number; total: number }): string {
  const share = total > 0 ? done / total : 0;
  return ` [${'#'.repeat(share * BAR_WIDTH).padEnd(BAR_WIDTH)}] ${Math.floor(100 * share)}%`;
}

function timeZone(text: string): string {
  try {
    Intl.DateTimeFormat('en', { timeZone: text });
    return text;
  } catch {
    throw new InvalidArgumentError('It must be an IANA name such as Europe/Berlin, or UTC.');
  }
}

function priorities(text: string): number[] {
  const all = [...new Set(text.split(',').map(Number))];
  if (all.length <= HIGHEST_PRIORITY && all.every((each) => Number.isSafeInteger(each) && each > 0)) return all.toSorted((a, b) => a - b);
  throw new InvalidArgumentError(`It must be at most ${HIGHEST_PRIORITY} whole numbers above 0, such as 1,50,100.`);
}

/** Refuses here all that would stop the import halfway. */
async function chooseQueues(source: Source, given: string[], flags: ImportFlags): Promise<SourceQueue[]> {
  const found = await source.names();
  const missing = given.find((name) => !found.includes(name));
  if (missing !== undefined || found.length === 0) {
    const which = missing === undefined ? '' : ` ${quoted(missing)}`;
    throw new CliError(EXIT.failed, `BullMQ has no queue${which} under the prefix ${quoted(flags.prefix)}. Check --from and --prefix.`);
  }
  const queues = [...new Set(given.length > 0 ? given : found)].map((name) => source.open(name));
  for (const from of queues) {
    queueName(from.queue.name, 'The queue name');
    const zoneless = !flags.timeZone && (await readSchedulers(from)).find(({ settings }) => settings?.pattern && !settings.tz);
    if (!zoneless) continue;
    throw new CliError(
      EXIT.badInput,
      `Scheduler ${quoted(zoneless.id)} of ${quoted(from.queue.name)} has a pattern with no time zone, which BullMQ reads in the zone of ` +
        "its workers' process. Give that zone as --time-zone. Nothing was copied.",
    );
  }
  return queues;
}

async function importAll(notices: Notices, queues: SourceQueue[], flags: ImportFlags): Promise<void> {
  if (!(await notices.capabilities()).tracking) {
    const why = 'The import needs a store, to remember which jobs it has copied, and this broker has none.';
    throw new CliError(EXIT.failed, `${why} Pass a redis:// or postgres:// URL as --store.`);
  }
  const { signal } = interruption();
  let errors = 0;
  for (const from of queues) {
    const [tally, progress] = [new Tally(from.queue.name, flags.dryRun === true), { done: 0, total: 0 }];
    const run = {
      from,
      notices,
      intake: new Intake(notices, tally.queue),
      tally,
      timeZone: flags.timeZone,
      priorities: flags.priorities,
      signal,
      progress,
    };
    const hideProgress = showProgress(
      'Done',
      () => progress.done,
      () => bar(progress),
    );
    try {
      await importQueue(run, flags.move === true && !flags.dryRun);
    } catch (error) {
      if (signal.aborted) throw new CliError(EXIT.interrupted, 'Interrupted. Run it again to go on.');
      // Fails if the fault is BullMQ's connection.
      await from.redis.call('PING').catch(() => {
        throw new CliError(EXIT.unreachable, "Lost the connection to BullMQ's Redis. Run it again to go on.");
      });
      throw error;
    } finally {
      hideProgress();
      report(flags.json, tally, tally.describe());
    }
    errors += tally.errors;
  }
  if (errors > 0) throw new CliError(EXIT.failed, `Jobs or schedulers that stay in BullMQ because of an error: ${format(errors)}.`);
}

async function start(names: string[], flags: ImportFlags): Promise<void> {
  const source = await openSource(flags.from, flags.prefix, flags.timeoutMs);
  try {
    const queues = await chooseQueues(source, names, flags);
    await connected(flags, (notices) => importAll(notices, queues, flags), verbatim);
  } finally {
    // Its connection may be lost, and the failure of the work says more.
    await source.close().catch(() => {});
  }
}

export function addImportCommand(program: Command): void {
  program
    .command('import')
    .description("copy another library's jobs")
    .command('bullmq')
    .description("copy BullMQ's jobs and job schedulers; safe to interrupt and run again")
    .argument('[queue...]', 'the queues (default: all)')
    .addOption(new Option('--from <url>', "BullMQ's Redis").env('NOTICES_FROM_URL').makeOptionMandatory())
    .option('--prefix <prefix>', "BullMQ's key prefix", 'bull')
    .option('--time-zone <zone>', "the zone of BullMQ's workers, for patterns that name none", timeZone)
    .option('--priorities <list>', 'the BullMQ priorities in use, which become -1, -2 and so on', priorities)
    .option('--dry-run', 'only report')
    .option('--move', 'remove from BullMQ what has been copied')
    .action(withFlags(start));
}
