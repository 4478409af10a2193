import { Option, type Command } from 'commander';
import { hasCode } from '../dashboard/counts.js';
import { shovel, type Notices } from '../index.js';
import { sleep } from '../pipe/index.js';
import { EXIT, interruption, CliError } from './exit.js';
import { connected, followOutages, wholeNumber, type Globals } from './session.js';
import { counted, note, report, showProgress } from './terminal.js';

interface ShovelFlags extends Globals {
  from?: string;
  to?: string;
  toNamespace?: string;
  queue?: string;
  pattern?: string;
  rename?: string;
  concurrency?: number;
  untilEmpty?: boolean;
}

const CHECK_MS = 500;
// RabbitMQ's count of what is processing is sampled every five seconds, and reaches the management API later still.
const SAMPLED_MS = 12_000;

/** Some brokers' counts lag or leave out what is held, so the queue must look empty twice, with nothing moved or running between. */
async function emptied(from: Notices, queue: string, moved: () => number, signal: AbortSignal): Promise<void> {
  for (let since: { moved: number; at: number } | undefined; !signal.aborted; await sleep(CHECK_MS, signal)) {
    const stats = await from.stats(queue).catch((error: unknown) => {
      if (!hasCode(error, 'UNAVAILABLE')) throw error;
    });
    const empty = stats && !stats.waiting && !stats.processing && !stats.delayed && from.health().workers.every(({ active }) => !active);
    if (!empty || since?.moved !== moved()) {
      since = empty ? { moved: moved(), at: performance.now() } : undefined;
      continue;
    }
    if (from.health().broker === 'RabbitMQ' && stats.processing !== undefined && performance.now() - since.at < SAMPLED_MS) continue;
    const uncounted = (['processing', 'delayed'] as const).filter((figure) => stats[figure] === undefined);
    if (uncounted.length > 0) note(`The source cannot count messages that are ${uncounted.join(' or ')}, so some may remain.`);
    return;
  }
}

async function move(from: Notices, to: Notices, flags: ShovelFlags): Promise<void> {
  const { queue, pattern, rename, concurrency } = flags;
  const { signal, happened } = interruption();
  for (const end of new Set([from, to])) followOutages(end);
  let dead = 0;
  from.on('dead', ({ message, error }) => note(`${message.id} became dead letter ${++dead} at the source: ${error.message}`));
  from.on('retry', ({ message, error }) => note(`${message.id} will be tried again: ${error.message}`));

  const running = shovel({ from, to, rename, concurrency, ...(queue === undefined ? { pattern: pattern! } : { queue }) });
  await running.ready;
  note(`Shovelling ${queue ?? pattern}${flags.untilEmpty ? '' : '. Press Ctrl-C to stop.'}`);
  const hideProgress = showProgress('Moved', () => running.moved);
  try {
    await Promise.race([happened, ...(flags.untilEmpty ? [emptied(from, queue!, () => running.moved, signal)] : [])]);
  } finally {
    await running.stop().finally(hideProgress);
    report(flags.json, { moved: running.moved, dead }, `Moved ${counted(running.moved, queue === undefined ? 'broadcast' : 'message')}.`);
  }
  if (dead > 0) throw new CliError(EXIT.failed, `${counted(dead, 'message')} could not be moved. See them with: notices dead list`);
  if (flags.untilEmpty && signal.aborted) throw new CliError(EXIT.interrupted, 'Interrupted before the queue was empty.');
}

async function start(flags: ShovelFlags): Promise<void> {
  if (flags.queue === undefined && flags.pattern === undefined) throw new CliError(EXIT.badInput, 'Give --queue or --pattern.');
  const source = { ...flags, url: flags.from ?? flags.url };
  const namespace = flags.toNamespace === undefined ? flags.namespace : flags.toNamespace || undefined;
  const destination = { ...flags, url: flags.to ?? source.url, store: flags.to === undefined ? flags.store : undefined, namespace };
  const same = destination.url === source.url && destination.namespace === source.namespace;
  if (same && (flags.rename ?? flags.queue) === flags.queue) {
    throw new CliError(EXIT.badInput, 'The source and the destination are the same. Give --to, --to-namespace or --rename.');
  }
  await connected(source, (from) => (same ? move(from, from, flags) : connected(destination, (to) => move(from, to, flags))));
}

export function addShovelCommand(program: Command): void {
  program
    .command('shovel')
    .description('move a queue, or forward broadcasts, between brokers or names')
    .option('--from <url>', 'the source (default: --url)')
    .addOption(new Option('--to <url>', 'the destination (default: the source)').env('NOTICES_TO_URL'))
    .option('--to-namespace <name>', "the destination's namespace, or '' for none (default: --namespace)")
    .addOption(new Option('--queue <name>', 'the queue to move').conflicts('pattern'))
    .option('--pattern <pattern>', 'the broadcasts to forward')
    .option('--rename <name>', 'the queue or channel at the destination')
    .addOption(new Option('--concurrency <number>', 'messages on their way at once').argParser(wholeNumber(1)).conflicts('pattern'))
    .addOption(new Option('--until-empty', 'stop when the queue is empty').conflicts('pattern'))
    .action((_, command: Command) => start(command.optsWithGlobals()));
}
