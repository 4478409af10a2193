import type { Command } from 'commander';
import { errorLine } from '../dashboard/views.js';
import type { Notices } from '../index.js';
import { EXIT, CliError } from './exit.js';
import { list, paged, type ListFlags } from './listing.js';
import { connected, wholeNumber, withFlags, type Globals } from './session.js';
import { confirm, counted, format, note, report, table } from './terminal.js';

interface ClearFlags extends Globals {
  limit?: number;
  group?: string;
  yes?: boolean;
}

function groups(queue: string, flags: Globals & { limit: number }): Promise<void> {
  return connected(flags, async (notices) => {
    const found = await notices.deadLetterGroups(queue, { limit: flags.limit });
    const rows = found.groups.map(({ group, count, lastDiedAt, error }) => [
      group,
      format(count),
      String(lastDiedAt.toJSON()),
      errorLine(error),
    ]);
    report(flags.json, found, rows.length > 0 ? table([['GROUP', 'COUNT', 'LAST DIED', 'ERROR'], ...rows]) : ['No dead letters.']);
    if (!found.complete) note(`These are the oldest ${format(flags.limit)} dead letters. Raise --limit to read more.`);
  });
}

/** Resolves with the most to delete, so that those which die while the question is open are not deleted unseen. */
async function askToPurge(notices: Notices, queue: string, ids: string[], { limit = Infinity, group }: ClearFlags): Promise<number> {
  const inGroup = async (): Promise<number> =>
    (await notices.deadLetterGroups(queue, { limit: Infinity })).groups.find((each) => each.group === group)?.count ?? 0;
  const count = ids.length || ((group === undefined ? (await notices.stats(queue)).dead : await inGroup()) ?? Infinity);
  const most = Math.min(count, limit);
  const which =
    most === Infinity ? 'every dead letter' : `${ids.length === 0 && most === count ? 'all ' : ''}${counted(most, 'dead letter')}`;
  await confirm(`Delete ${which} ${group === undefined ? '' : `in group ${group} `}of ${queue}?`);
  return most;
}

function clear(method: 'redrive' | 'purgeDeadLetters', queue: string, given: string[], flags: ClearFlags): Promise<void> {
  const ids = [...new Set(given)];
  const { group } = flags;
  if (ids.length > 0 && group !== undefined) throw new CliError(EXIT.badInput, 'Give either ids or --group.');
  return connected(flags, async (notices) => {
    const limit = method === 'purgeDeadLetters' && !flags.yes ? await askToPurge(notices, queue, ids, flags) : flags.limit;
    const count = limit === 0 ? 0 : await notices[method](queue, { limit, group, ids: ids.length > 0 ? ids : undefined });
    if (method === 'redrive') report(flags.json, { redriven: count }, `Redrove ${counted(count, 'dead letter')}.`);
    else report(flags.json, { deleted: count }, `Deleted ${counted(count, 'dead letter')}.`);
    if (count === 0 && group !== undefined) throw new CliError(EXIT.failed, `No dead letter of ${queue} is in group ${group}.`);
    if (count < Math.min(ids.length, limit ?? Infinity))
      throw new CliError(EXIT.failed, `Not among the dead letters of ${queue}: ${ids.length - count} of the ids given.`);
  });
}

const selecting = (command: Command): Command =>
  command
    .option('--group <group>', 'only this group, from "dead groups"')
    .option('--limit <number>', 'at most this many, oldest first', wholeNumber(1));

export function addDeadCommands(program: Command): void {
  const dead = program.command('dead').description('list, group, redrive or purge dead letters');
  paged(dead.command('list <queue> [id...]'))
    .description('print dead letters, oldest first')
    .action(withFlags((queue: string, ids: string[], flags: ListFlags) => list('dead', queue, ids, flags)));
  dead
    .command('groups <queue>')
    .description('count dead letters by their error')
    .option('--limit <number>', 'how many to read', wholeNumber(1), 10_000)
    .action(withFlags(groups));
  selecting(dead.command('redrive <queue> [id...]'))
    .description('queue these dead letters again, or all')
    .action(withFlags((queue: string, ids: string[], flags: ClearFlags) => clear('redrive', queue, ids, flags)));
  selecting(dead.command('purge <queue> [id...]'))
    .description('delete these dead letters, or all')
    .option('-y, --yes', 'do not ask first')
    .action(withFlags((queue: string, ids: string[], flags: ClearFlags) => clear('purgeDeadLetters', queue, ids, flags)));
}
