import type { Command } from 'commander';
import { unlessDown } from '../dashboard/connection.js';
import { countQueues, hasCode, UNLISTED } from '../dashboard/counts.js';
import { FIGURES, type QueueCounts } from '../dashboard/views.js';
import type { Notices } from '../index.js';
import { sleep } from '../pipe/index.js';
import { EXIT, interruption, CliError } from './exit.js';
import { RateMeter, type Rates } from './rates.js';
import { connected, wholeNumber, type Globals } from './session.js';
import { age, figure, format, print, report } from './terminal.js';

interface StatsFlags extends Globals {
  watch?: boolean;
  activity?: boolean;
  intervalMs: number;
}

async function read(notices: Notices, names: string[]): Promise<QueueCounts[]> {
  if (names.length > 0) return countQueues(notices, names);
  const listed = await notices.queues().catch((error: unknown) => {
    if (!hasCode(error, 'UNSUPPORTED')) throw error;
    throw new CliError(EXIT.failed, `${UNLISTED} Name the queues instead: notices stats QUEUE…`);
  });
  return countQueues(notices, listed);
}

type Row = QueueCounts & Partial<Rates>;
type Column = [title: string, cell: (row: Row) => string];

const COUNT_COLUMNS = FIGURES.map((name): Column => [name.toUpperCase(), (row) => figure(row[name])]);
const ACTIVITY_COLUMNS: Column[] = [
  ['FINISHED/S', (row) => figure(row.finishedPerSecond)],
  ['FAILED/S', (row) => figure(row.failedPerSecond)],
  ['OLDEST', (row) => (row.oldestWaitingMs === 0 ? '-' : age(row.oldestWaitingMs))],
];

/** The name comes last, so that no script or length of name can push the figures out of line. */
function tableOf(queues: Row[], { activity }: StatsFlags): string[] {
  if (queues.length === 0) return ['No queues.'];
  const columns = [...COUNT_COLUMNS, ...(activity ? ACTIVITY_COLUMNS : [])].map(([title, cellOf]) => {
    const cells = [title, ...queues.map(cellOf)];
    const width = cells.reduce((widest, cell) => Math.max(widest, cell.length), 7);
    return cells.map((cell) => cell.padStart(width));
  });
  const names = ['QUEUE', ...queues.map(({ name, error }) => (error ? `${name}  (${error})` : name))];
  return names.map((name, row) => [...columns.map((cells) => cells[row]), name].join('  '));
}

async function watch(notices: Notices, readRows: () => Promise<Row[]>, flags: StatsFlags): Promise<void> {
  const { json, intervalMs } = flags;
  const { signal, happened } = interruption();
  while (!signal.aborted) {
    const reading = unlessDown(notices, readRows).then(
      (queues) => ({ result: { queues }, lines: tableOf(queues, flags) }),
      (error: unknown) => {
        if (!hasCode(error, 'UNAVAILABLE')) throw error;
        return { result: { error: error.message }, lines: [error.message] };
      },
    );
    const frame = await Promise.race([reading, happened]);
    if (!frame) return;
    const at = new Date().toISOString();
    if (json || !process.stdout.isTTY) report(json, { at, ...frame.result }, at, ...frame.lines, '');
    else {
      const fitting = frame.lines.slice(0, Math.max(2, (process.stdout.rows || Infinity) - 3));
      const hidden = frame.lines.length - fitting.length;
      process.stdout.write('\x1b[H\x1b[J');
      print(at, ...fitting, ...(hidden > 0 ? [`… and ${format(hidden)} more. Name the queues to watch.`] : []));
    }
    await sleep(intervalMs, signal);
  }
}

function stats(names: string[], flags: StatsFlags): Promise<void> {
  return connected(flags, async (notices) => {
    const meter = flags.activity ? new RateMeter(notices) : undefined;
    const readRows = (): Promise<Row[]> => read(notices, names).then((counts) => meter?.add(counts) ?? counts);
    if (flags.watch) return watch(notices, readRows, flags);
    if (meter) {
      await readRows();
      await sleep(Math.max(flags.intervalMs, meter.shortestMs));
    }
    const queues = await readRows();
    report(flags.json, { queues }, ...tableOf(queues, flags));
    if (queues.some(({ error }) => error)) process.exitCode = EXIT.failed;
  });
}

export function addStatsCommand(program: Command): void {
  program
    .command('stats')
    .description('count the messages of some queues, or of all')
    .argument('[queue...]')
    .option('-a, --activity', 'add what finishes and fails each second, and the age of the oldest waiting message')
    .option('-w, --watch', 'repeat until interrupted')
    .option('--interval-ms <ms>', 'time between readings', wholeNumber(10), 2000)
    .action((names: string[], _, command: Command) => stats(names, command.optsWithGlobals()));
}
