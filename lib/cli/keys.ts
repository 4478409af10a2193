import { Option, type Command } from 'commander';
import { readKey, readLargestKeys } from '../dashboard/keys.js';
import type { KeyRow } from '../dashboard/views.js';
import { keyOption, type KeyFlags } from './key-option.js';
import { connected, wholeNumber, withFlags } from './session.js';
import { format, note, quoted, rateText, report, table } from './terminal.js';

const DEFAULT_LIMIT = 20;
const MOST_KEYS = 10_000;

const TITLES = ['WAITING', 'PROCESSING', 'PAUSED', 'CONCURRENCY', 'RATE', 'KEY'];

const cellsOf = ({ key, waiting, processing, paused, concurrency, rate }: KeyRow): string[] => [
  format(waiting),
  format(processing),
  paused ? 'yes' : 'no',
  concurrency === undefined ? '-' : format(concurrency),
  rate ? rateText(rate) : '-',
  quoted(key),
];

function factsOf({ key, waiting, processing, paused, concurrency, rate }: KeyRow): object {
  return { key, waiting, processing, paused, concurrency: concurrency ?? null, rate: rate ?? null };
}

function list(queue: string, flags: KeyFlags & { limit: number }): Promise<void> {
  const { key, limit } = flags;
  return connected(flags, async (notices) => {
    const keys = key === undefined ? await readLargestKeys(notices, queue, limit) : [await readKey(notices, queue, key)];
    report(flags.json, { keys: keys.map(factsOf) }, keys.length > 0 ? table([TITLES, ...keys.map(cellsOf)]) : ['No keys.']);
    if (keys.length === limit) note(`There may be more: ${limit < MOST_KEYS ? 'raise --limit, or ' : ''}name one with --key.`);
  });
}

export function addKeysCommand(program: Command): void {
  program
    .command('keys <queue>')
    .description("print a queue's largest keys, with their pauses and overrides")
    .addOption(new Option('--limit <number>', 'how many').argParser(wholeNumber(1, MOST_KEYS)).default(DEFAULT_LIMIT))
    .addOption(keyOption('print this key alone, however small').conflicts('limit'))
    .action(withFlags(list));
}
