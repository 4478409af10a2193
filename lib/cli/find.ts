import { InvalidArgumentError, type Command } from 'commander';
import type { FoundMessage, MessageState, Notices } from '../index.js';
import { keyIn, keyOption, type KeyFlags } from './key-option.js';
import { connected, wholeNumber, withFlags } from './session.js';
import { stateOption } from './state-option.js';
import { note, printAndWait, quoted } from './terminal.js';
import { pointInTime } from './times.js';

interface FindFlags extends KeyFlags {
  state?: MessageState;
  tag?: string;
  since?: Date;
  until?: Date;
  limit?: number;
  all?: boolean;
}

const DEFAULT_LIMIT = 20;
const PAGE = 1000;

function onlyTag(text: string, earlier: string | undefined): string {
  // `queue` takes several, so a second one here must not replace the first in silence.
  if (earlier !== undefined) throw new InvalidArgumentError('A search takes one tag.');
  return text;
}

function lineOf({ id, state, key, tags, attempt, createdAt }: FoundMessage): string {
  const labels = [...(key === undefined ? [] : [`key ${quoted(key)}`]), ...tags.map((tag) => `tag ${quoted(tag)}`)];
  return [createdAt.toJSON(), state.padEnd(9), `attempt ${attempt}`, id, ...labels].join('  ');
}

const jsonOf = (record: FoundMessage): string =>
  JSON.stringify({ ...record, key: record.key ?? null, finishedAt: record.finishedAt ?? null });

async function find(notices: Notices, queue: string, flags: FindFlags): Promise<void> {
  const { state, tag, since, until, limit = flags.all ? Infinity : DEFAULT_LIMIT } = flags;
  const filters = { state, since, until, ...keyIn(flags), ...(tag !== undefined && { tag }) };
  let cursor: string | undefined;
  let count = 0;
  // A short or empty page is not the end: only a missing cursor is.
  do {
    const page = await notices.find(queue, { ...filters, cursor, limit: Math.min(PAGE, limit - count) });
    await printAndWait(...page.records.map(flags.json ? jsonOf : lineOf));
    count += page.records.length;
    cursor = page.cursor;
  } while (cursor !== undefined && count < limit);
  if (count === 0)
    note("No messages found. Check the queue's name and the filters. Only tracked messages are listed, until their keepMs is over.");
  if (cursor !== undefined) note('There may be more: pass a larger --limit, or --all.');
}

export function addFindCommand(program: Command): void {
  program
    .command('find <queue>')
    .description('list tracked messages, newest first')
    .addOption(stateOption('only those in this state'))
    .addOption(keyOption('only those of this key'))
    .option('--tag <tag>', 'only those with this tag', onlyTag)
    .option('--since <time>', 'created at this time or later, such as 2027-01-31T09:00Z, or 2h for two hours ago', pointInTime)
    .option('--until <time>', 'created before this time', pointInTime)
    .option('--limit <number>', `how many to print (default: ${DEFAULT_LIMIT})`, wholeNumber(1))
    .option('--all', 'read to the end')
    .action(withFlags((queue: string, flags: FindFlags) => connected(flags, (notices) => find(notices, queue, flags))));
}
