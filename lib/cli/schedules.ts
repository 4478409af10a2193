import type { Command } from 'commander';
import type { Schedule, ScheduleFilter } from '../index.js';
import { EXIT, CliError } from './exit.js';
import { tagged } from './json.js';
import { connected, withFlags, type Globals } from './session.js';
import { format, report, table } from './terminal.js';

function rowOf({ id, queue, cron, everyMs, timeZone, nextAt, lastAt }: Schedule): string[] {
  const when = cron === undefined ? `every ${format(everyMs!)} ms` : `${cron} (${timeZone})`;
  return [nextAt?.toISOString() ?? 'ended', lastAt?.toISOString() ?? 'never', when, queue, id];
}

function list(flags: Globals & ScheduleFilter): Promise<void> {
  return connected(flags, async (notices) => {
    const all = await notices.schedules({ queue: flags.queue, prefix: flags.prefix });
    const schedules = all.map((schedule) => ({
      ...schedule,
      payload: tagged(schedule.payload),
      nextAt: schedule.nextAt ?? null,
      lastAt: schedule.lastAt ?? null,
    }));
    report(
      flags.json,
      { schedules },
      all.length > 0 ? table([['NEXT', 'LAST', 'WHEN', 'QUEUE', 'ID'], ...all.map(rowOf)]) : ['No schedules.'],
    );
  });
}

function run(schedule: string, flags: Globals): Promise<void> {
  return connected(flags, async (notices) => {
    const id = await notices.runSchedule(schedule);
    report(flags.json, { id }, `Queued ${id}.`);
  });
}

function remove(id: string, flags: Globals): Promise<void> {
  return connected(flags, async (notices) => {
    if (!(await notices.unschedule(id))) throw new CliError(EXIT.failed, `There is no schedule "${id}".`);
    report(flags.json, { removed: id }, `Removed ${id}. A program that declares it will make it again when it next starts.`);
  });
}

export function addScheduleCommands(program: Command): void {
  const schedule = program.command('schedule').description('list, run or remove schedules');
  schedule
    .command('list')
    .description('print each with its next and last times')
    .option('--queue <name>', 'only those of this queue')
    .option('--prefix <text>', 'only those whose id starts with this')
    .action(withFlags(list));
  schedule.command('run <id>').description('queue one of its messages now').action(withFlags(run));
  schedule.command('remove <id>').description('remove a schedule').action(withFlags(remove));
}
