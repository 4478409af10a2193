import type { Command } from 'commander';
import { unlessDown } from '../dashboard/connection.js';
import { countQueues, hasCode, UNLISTED } from '../dashboard/counts.js';
import { FIGURES, type QueueCounts } from '../dashboard/views.js';
import type { Notices } from '../index.js';
import { sleep } from '../pipe/index.js';
import { EXIT, interruption, CliError } from './exit.js';
import { connected, wholeNumber, type Globals } from './session.js';
import { format, print, report } from './terminal.js';

interface StatsFlags extends Globals {
  watch?: boolean;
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

/** The name comes last, so that no script or length of name can push the figures out of line. */
function tableOf(queues: QueueCounts[]): string[] {
  if (queues.length === 0) return ['No queues.'];
  const columns = FIGURES.map((figure) => {
    const cells = [figure.toUpperCase(), ...queues.map((queue) => (queue[figure] === null ? 'unknown' : format(queue[figure])))];
    const width = cells.reduce((widest, cell) => Math.max(widest, cell.length), 7);
    return cells.map((cell) => cell.padStart(width));
  });
  const names = ['QUEUE', ...queues.map(({ name, error }) => (error ? `${name}  (${error})` : name))];
  return names.map((name, row) => [...columns.map((cells) => cells[row]), name].join('  '));
}

async function watch(notices: Notices, names: string[], { json, intervalMs }: StatsFlags): Promise<void> {
  const { signal, happened } = interruption();
  while (!signal.aborted) {
    const reading = unlessDown(notices, () => read(notices, names)).then(
      (queues) => ({ result: { queues }, lines: tableOf(queues) }),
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
    if (flags.watch) return watch(notices, names, flags);
    const queues = await read(notices, names);
    report(flags.json, { queues }, ...tableOf(queues));
    if (queues.some(({ error }) => error)) process.exitCode = EXIT.failed;
  });
}

export function addStatsCommand(program: Command): void {
  program
    .command('stats')
    .description('count the messages of some queues, or of all')
    .argument('[queue...]')
    .option('-w, --watch', 'repeat until interrupted')
    .option('--interval-ms <ms>', 'time between repeats', wholeNumber(10), 2000)
    .action((names: string[], _, command: Command) => stats(names, command.optsWithGlobals()));
}
