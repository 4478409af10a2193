import { Option, type Command } from 'commander';
import { factsOf, readStored, textOf } from '../dashboard/payloads.js';
import { causesOf, errorLine } from '../dashboard/views.js';
import type { DeadLetter, Notices, PeekedMessage } from '../index.js';
import { EXIT, CliError } from './exit.js';
import { jsonLine } from './json.js';
import { keyIn, keyOption, type KeyFlags } from './key-option.js';
import { connected, wholeNumber, withFlags } from './session.js';
import { fieldLines, note, printAndWait } from './terminal.js';

export interface ListFlags extends KeyFlags {
  limit?: number;
  offset: number;
  all?: boolean;
}

type State = 'waiting' | 'delayed' | 'running' | 'dead';
type Listed = PeekedMessage | DeadLetter;

const DEFAULT_LIMIT = 20;
const PAGE = 1000;
const PAGE_BYTES = 16 * 1024 * 1024;

/** Holds one page at a time. */
async function* read(notices: Notices, state: State, queue: string, limit: number, flags: ListFlags): AsyncGenerator<Listed> {
  for (let count = 0; count < limit;) {
    const which = { offset: flags.offset + count, limit: Math.min(PAGE, limit - count), maxBytes: PAGE_BYTES };
    const page = await (state === 'dead' ? notices.deadLetters(queue, which) : notices.peek(queue, { ...which, ...keyIn(flags), state }));
    if (page.length === 0) return;
    count += page.length;
    yield* page;
  }
}

const extrasOf = (message: Listed): { ref?: string; dueAt?: string | undefined } =>
  'ref' in message ? { ref: message.ref } : { dueAt: message.dueAt()?.toJSON() };

function linesOf(message: Listed): string[] {
  const { id, attempt, createdAt, expiresAt, diedAt, key, priority, channel, contentType, headers, error } = factsOf(message);
  const reading = readStored(message);
  const { ref, dueAt } = extrasOf(message);
  const fields = {
    ref: ref !== id && ref,
    created: createdAt,
    due: dueAt,
    expires: expiresAt,
    died: diedAt,
    key,
    priority: priority !== 0 && String(priority),
    channel,
    headers: Object.keys(headers).length > 0 && JSON.stringify(headers),
    type: contentType !== 'application/json' && contentType,
    problem: reading.form === 'undecodable' && reading.problem,
    payload: textOf(reading),
    error: error && errorLine(error),
  };
  return [
    `${id}  attempt ${attempt}`,
    ...fieldLines(Object.entries(fields)),
    ...causesOf(error).map((cause) => `  cause    ${errorLine(cause)}`),
    ...(error?.stack?.split('\n').map((line, index) => `  ${(index === 0 ? 'stack' : '').padEnd(8)} ${line}`) ?? []),
    '',
  ];
}

/** `ids` picks out dead letters, each by its id or its ref. */
export function list(state: State, queue: string, ids: string[], flags: ListFlags): Promise<void> {
  const limit = flags.limit ?? (flags.all || ids.length > 0 ? Infinity : DEFAULT_LIMIT);
  const missing = new Set(ids);
  return connected(flags, async (notices) => {
    let count = 0;
    for await (const message of read(notices, state, queue, limit, flags)) {
      count++;
      if (ids.length > 0 && !missing.delete(message.id) && !missing.delete((message as DeadLetter).ref)) continue;
      await printAndWait(
        ...(flags.json ? [jsonLine({ ...factsOf(message), ...extrasOf(message) }, readStored(message))] : linesOf(message)),
      );
      if (ids.length > 0 && missing.size === 0) return;
    }
    if (missing.size > 0) throw new CliError(EXIT.failed, `Not among the dead letters of ${queue}: ${[...missing].join(', ')}`);
    if (count === 0) note(state === 'dead' ? 'No dead letters.' : await whyNone(notices, state, queue, flags));
    if (count === limit) note(`There may be more: pass --offset ${flags.offset + count}, or --all.`);
  });
}

async function whyNone(notices: Notices, state: State, queue: string, flags: ListFlags): Promise<string> {
  if (flags.offset > 0) return `No ${state} messages past the first ${flags.offset}.`;
  if (flags.key !== undefined) return `No ${state} messages have that key.`;
  if (state !== 'waiting' || (await notices.length(queue)) === 0) return `No ${state} messages.`;
  return 'No waiting message can be listed. Those that wait behind another of their key are listed only with --key.';
}

export const paged = (command: Command): Command =>
  command
    .option('--limit <number>', `how many to read (default: ${DEFAULT_LIMIT})`, wholeNumber(1))
    .option('--offset <number>', 'how many to skip', wholeNumber(0), 0)
    .option('--all', 'read to the end');

export function addPeekCommand(program: Command): void {
  paged(program.command('peek <queue>'))
    .description('print messages without taking them')
    .addOption(new Option('--state <state>', 'which ones').choices(['waiting', 'delayed', 'running']).default('waiting'))
    .addOption(keyOption('only those of this key'))
    .action(withFlags((queue: string, flags: ListFlags & { state: State }) => list(flags.state, queue, [], flags)));
}
