import type { Command } from 'commander';
import type { LogEntry, Notices } from '../index.js';
import { interruption } from './exit.js';
import { tagged } from './json.js';
import { connected, followOutages, wholeNumber, withFlags, type Globals } from './session.js';
import { valueText } from './story.js';
import { note, printAndWait } from './terminal.js';

interface LogFlags extends Globals {
  follow?: boolean;
  after?: number;
}

const lineOf = ({ index, attempt, at, value }: LogEntry): string =>
  `${index}  ${at.toJSON()}  attempt ${attempt}  ${typeof value === 'string' ? value : (valueText(value) ?? '')}`;

const jsonOf = (entry: LogEntry): string => JSON.stringify({ ...entry, value: tagged(entry.value) });

async function logs(notices: Notices, queue: string, id: string, { json, follow, after }: LogFlags): Promise<void> {
  const signal = follow ? interruption().signal : undefined;
  if (follow) followOutages(notices);
  let isEmpty = true;
  for await (const entry of notices.logs(queue, id, { after, follow, signal })) {
    isEmpty = false;
    await printAndWait(json ? jsonOf(entry) : lineOf(entry));
  }
  if (isEmpty && !signal?.aborted) note(after === undefined ? 'Its log is empty.' : `Its log has no entry after ${after}.`);
}

export function addLogsCommand(program: Command): void {
  program
    .command('logs <queue> <id>')
    .description("print a tracked message's log")
    .option('-f, --follow', 'go on until the message ends')
    .option('--after <index>', 'only the entries that follow this one', wholeNumber(0, Number.MAX_SAFE_INTEGER))
    .action(withFlags((queue: string, id: string, flags: LogFlags) => connected(flags, (notices) => logs(notices, queue, id, flags))));
}
