import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Headers } from '../index.js';
import { EXIT, CliError } from './exit.js';
import { queueFile } from './file.js';
import { problemWith, verbatim } from './json.js';
import { keyOption } from './key-option.js';
import { connected, repeated, wholeNumber, withFlags, type Globals } from './session.js';
import { quoted, report } from './terminal.js';

interface PublishFlags extends Globals {
  header?: Headers;
  bigNumbers?: boolean;
}

interface QueueFlags extends PublishFlags {
  file?: string;
  fromLine?: number;
  keepArray?: boolean;
  delayMs?: number;
  ttlMs?: number;
  key?: string;
  priority?: number;
  tag?: string[];
}

interface EventFlags extends Globals {
  dedupeId?: string;
  bigNumbers?: boolean;
}

function addHeader(text: string, earlier: Headers | undefined): Headers {
  const at = text.indexOf('=');
  if (at < 1) throw new InvalidArgumentError('It must be name=value.');
  return { ...earlier, [text.slice(0, at)]: text.slice(at + 1) };
}

/** The library checks the range. */
function integer(text: string): number {
  if (/^[+-]?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be an integer.');
}

function checked(json: string, { bigNumbers }: PublishFlags | EventFlags): string {
  // Node has already put this character in place of any bytes that were not UTF-8.
  if (json.includes('\ufffd'))
    throw new CliError(EXIT.badInput, 'The payload is not valid UTF-8. If it really holds U+FFFD, write \\ufffd.');
  const fault = problemWith(json, bigNumbers);
  if (!fault) return json.trim();
  const hint = fault.startsWith('is not JSON') ? ` Quote it for the shell, as in '{"id":1}' or '"text"'.` : '';
  throw new CliError(EXIT.badInput, `The payload ${fault}${hint}`);
}

async function publish(channel: string, json: string, flags: PublishFlags): Promise<void> {
  const payload = checked(json, flags);
  await connected(flags, (notices) => notices.publish(channel, payload, { headers: flags.header }), verbatim);
  report(flags.json, { published: channel }, `Published on ${channel}.`);
}

async function queue(name: string, json: string | undefined, flags: QueueFlags): Promise<void> {
  const { file, fromLine, delayMs, ttlMs, key, priority, header: headers, tag: tags } = flags;
  const options = { delayMs, ttlMs, key, priority, headers, tags };
  if (file !== undefined && json === undefined) return queueFile(name, file, options, { ...flags, fromLine: fromLine ?? 1 });
  if (file !== undefined || json === undefined) throw new CliError(EXIT.badInput, 'Give either a JSON payload or --file.');
  if (fromLine !== undefined) throw new CliError(EXIT.badInput, '--from-line needs --file.');
  if (flags.keepArray) throw new CliError(EXIT.badInput, '--keep-array needs --file.');
  const payload = checked(json, flags);
  const id = await connected(flags, (notices) => notices.queue(name, payload, options), verbatim);
  report(flags.json, { id }, id);
}

async function event(queueName: string, id: string, name: string, json: string | undefined, flags: EventFlags): Promise<void> {
  const payload = checked(json ?? 'null', flags);
  const isStored = await connected(
    flags,
    (notices) => notices.sendEvent(queueName, id, name, payload, { dedupeId: flags.dedupeId }),
    verbatim,
  );
  if (!isStored) throw new CliError(EXIT.failed, `${id} has ended, so the event was not sent.`);
  report(flags.json, { id, event: name }, `Sent ${quoted(name)} to ${id}.`);
}

export function addSendCommands(program: Command): void {
  const header = new Option('--header <name=value>', 'add a header; may be repeated').argParser(addHeader);
  const bigNumbers = new Option('--big-numbers', 'allow numbers that JavaScript cannot hold');
  program
    .command('publish')
    .description('broadcast a payload on a channel')
    .argument('<channel>')
    .argument('<json>')
    .addOption(header)
    .addOption(bigNumbers)
    .action((channel: string, json: string, _, command: Command) => publish(channel, json, command.optsWithGlobals()));
  program
    .command('queue')
    .description('queue a payload, or each line of a file')
    .argument('<name>')
    .argument('[json]')
    .option('-f, --file <path>', 'a JSON Lines file, or - for standard input')
    .option('--from-line <number>', 'skip the lines before this one', wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .option('--keep-array', 'queue a file whose only line is an array as one message')
    .option('--delay-ms <ms>', 'hold it back this long', wholeNumber(0, Number.MAX_SAFE_INTEGER))
    .option('--ttl-ms <ms>', 'make it a dead letter if not started in this time', wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .addOption(keyOption('run in order with other messages of this key'))
    .option('--priority <number>', 'from -10 to 10; higher runs first (default: 0)', integer)
    .option('--tag <tag>', 'track it, and let find list it by this tag; may be repeated', repeated)
    .addOption(header)
    .addOption(bigNumbers)
    .action((name: string, json: string | undefined, _, command: Command) => queue(name, json, command.optsWithGlobals()));
  program
    .command('event <queue> <id> <name> [json]')
    .description("send an event to a tracked message's waitForEvent")
    .option('--dedupe-id <id>', 'the message gets only the first event with this id')
    .addOption(bigNumbers)
    .action(withFlags(event));
}
