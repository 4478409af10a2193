import { once } from 'node:events';
import type { Command } from 'commander';
import { factsOf, readStored, textOf } from '../dashboard/payloads.js';
import { causesOf, errorLine } from '../dashboard/views.js';
import type { DeadLetter, Notices, StoredMessage } from '../index.js';
import { EXIT, CliError } from './exit.js';
import { jsonLine } from './json.js';
import { connected, wholeNumber, type Globals } from './session.js';
import { confirm, counted, note, print, report } from './terminal.js';

interface ListFlags extends Globals {
  limit?: number;
  offset: number;
  all?: boolean;
}

interface ChangeFlags extends Globals {
  yes?: boolean;
}

type Reader = 'peek' | 'deadLetters';

const DEFAULT_LIMIT = 20;
const PAGE = 1000;

async function* pages(notices: Notices, reader: Reader, queue: string, offset: number, limit: number): AsyncGenerator<StoredMessage[]> {
  for (let read = 0; read < limit; read += PAGE) {
    const which = { offset: offset + read, limit: Math.min(PAGE, limit - read) };
    const page = await (reader === 'peek' ? notices.peek(queue, which) : notices.deadLetters(queue, which));
    yield page;
    if (page.length < PAGE) return;
  }
}

function linesOf(message: StoredMessage | DeadLetter): string[] {
  const { id, attempt, createdAt, expiresAt, diedAt, key, channel, contentType, headers, error } = factsOf(message);
  const reading = readStored(message);
  const fields = {
    created: createdAt,
    expires: expiresAt,
    died: diedAt,
    key,
    channel,
    headers: Object.keys(headers).length > 0 && JSON.stringify(headers),
    type: contentType !== 'application/json' && contentType,
    problem: reading.form === 'undecodable' && reading.problem,
    payload: textOf(reading),
    error: error && errorLine(error),
  };
  return [
    `${id}  attempt ${attempt}`,
    ...Object.entries(fields).flatMap(([name, value]) => (value ? [`  ${name.padEnd(8)} ${value}`] : [])),
    ...causesOf(error).map((cause) => `  cause    ${errorLine(cause)}`),
    ...(error?.stack?.split('\n').map((line, index) => `  ${(index === 0 ? 'stack' : '').padEnd(8)} ${line}`) ?? []),
    '',
  ];
}

function list(reader: Reader, queue: string, ids: string[], flags: ListFlags): Promise<void> {
  const limit = flags.limit ?? (flags.all || ids.length > 0 ? Infinity : DEFAULT_LIMIT);
  const missing = new Set(ids);
  return connected(flags, async (notices) => {
    let read = 0;
    for await (const page of pages(notices, reader, queue, flags.offset, limit)) {
      read += page.length;
      for (const message of page) {
        if (ids.length > 0 && !missing.delete(message.id)) continue;
        print(...(flags.json ? [jsonLine(factsOf(message), readStored(message))] : linesOf(message)));
        if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain');
      }
      if (ids.length > 0 && missing.size === 0) return;
    }
    if (missing.size > 0) throw new CliError(EXIT.failed, `Not among the dead letters of ${queue}: ${[...missing].join(', ')}`);
    if (read === 0) note(reader === 'peek' ? 'No waiting messages.' : 'No dead letters.');
    if (read === limit) note(`There may be more: pass --offset ${flags.offset + read}, or --all.`);
  });
}

function clearDead(method: 'redrive' | 'purgeDeadLetters', queue: string, given: string[], flags: ChangeFlags): Promise<void> {
  const ids = [...new Set(given)];
  return connected(flags, async (notices) => {
    if (method === 'purgeDeadLetters' && !flags.yes) {
      const count = ids.length || (await notices.stats(queue)).dead;
      const which = count === undefined ? 'every dead letter' : `${ids.length > 0 ? '' : 'all '}${counted(count, 'dead letter')}`;
      await confirm(`Delete ${which} of ${queue}?`);
    }
    const count = await notices[method](queue, ids.length > 0 ? { ids } : {});
    if (method === 'redrive') report(flags.json, { redriven: count }, `Redrove ${counted(count, 'dead letter')}.`);
    else report(flags.json, { deleted: count }, `Deleted ${counted(count, 'dead letter')}.`);
    if (count < ids.length)
      throw new CliError(EXIT.failed, `Not among the dead letters of ${queue}: ${ids.length - count} of the ids given.`);
  });
}

function purge(queue: string, flags: ChangeFlags): Promise<void> {
  return connected(flags, async (notices) => {
    if (!flags.yes) {
      const { waiting, delayed = 'unknown', processing = 'unknown' } = await notices.stats(queue);
      await confirm(`Delete the messages of ${queue} (waiting: ${waiting}, processing: ${processing}, delayed: ${delayed})?`);
    }
    await notices.flushQueue(queue);
    // Some brokers cannot delete what is delayed or held.
    const { processing = null, delayed = null } = await notices.stats(queue);
    if (processing === 0 && delayed === 0) return report(flags.json, { purged: queue }, `Purged ${queue}. Its dead letters stay.`);
    const left = `processing: ${processing ?? 'unknown'}, delayed: ${delayed ?? 'unknown'}`;
    const text = `Purged the waiting messages of ${queue}. Its dead letters stay, and so do others (${left}).`;
    report(flags.json, { purged: queue, left: { processing, delayed } }, text);
  });
}

const paged = (command: Command): Command =>
  command
    .option('--limit <number>', `how many to read (default: ${DEFAULT_LIMIT})`, wholeNumber(1))
    .option('--offset <number>', 'how many to skip', wholeNumber(0), 0)
    .option('--all', 'read to the end');

export function addMessageCommands(program: Command): void {
  paged(program.command('peek <queue>'))
    .description('print waiting messages without taking them')
    .action((queue: string, _, command: Command) => list('peek', queue, [], command.optsWithGlobals()));
  program
    .command('purge <queue>')
    .description("delete a queue's messages, but not its dead letters")
    .option('-y, --yes', 'do not ask first')
    .action((queue: string, _, command: Command) => purge(queue, command.optsWithGlobals()));

  const dead = program.command('dead').description('list, redrive or purge dead letters');
  paged(dead.command('list <queue> [id...]'))
    .description('print dead letters, oldest first')
    .action((queue: string, ids: string[], _, command: Command) => list('deadLetters', queue, ids, command.optsWithGlobals()));
  dead
    .command('redrive <queue> [id...]')
    .description('queue these dead letters again, or all')
    .action((queue: string, ids: string[], _, command: Command) => clearDead('redrive', queue, ids, command.optsWithGlobals()));
  dead
    .command('purge <queue> [id...]')
    .description('delete these dead letters, or all')
    .option('-y, --yes', 'do not ask first')
    .action((queue: string, ids: string[], _, command: Command) => clearDead('purgeDeadLetters', queue, ids, command.optsWithGlobals()));
}
