import type { Command } from 'commander';
import { readStored, textOf } from '../dashboard/payloads.js';
import type { Notices, Subscriber } from '../index.js';
import { interruption } from './exit.js';
import { jsonLine } from './json.js';
import { connected, followOutages, wholeNumber, type Globals } from './session.js';
import { counted, note, print } from './terminal.js';

interface TailFlags extends Globals {
  count?: number;
}

// A broker does not wait for a slow reader, so beyond this much unread output, broadcasts are counted and dropped.
const UNREAD_BYTES = 16 * 1024 * 1024;

async function tail(notices: Notices, pattern: string, { json, count = Infinity }: TailFlags): Promise<void> {
  const { happened } = interruption();
  let printed = 0;
  let dropped = 0;
  const reportDrops = (): void => {
    if (dropped > 0) note(`Dropped ${counted(dropped, 'broadcast')}: the output is not being read fast enough.`);
    dropped = 0;
  };
  followOutages(notices);
  const enough = new Promise<void>((resolve, reject) => {
    const hear: Subscriber = (error, _, { channel, headers, stored }) => {
      if (printed === count) return;
      if (error) return note(`${channel}: ${error.message}`);
      if (process.stdout.writableLength > UNREAD_BYTES) {
        dropped++;
        return;
      }
      reportDrops();
      const at = new Date().toISOString();
      const reading = readStored(stored!);
      const suffix = Object.keys(headers).length > 0 ? `  headers ${JSON.stringify(headers)}` : '';
      print(json ? jsonLine({ at, channel, headers }, reading) : `${at}  ${channel}  ${textOf(reading)}${suffix}`);
      if (++printed === count) resolve();
    };
    notices.subscribe(pattern, hear, { raw: true }).then(() => note(`Listening to ${pattern}`), reject);
  });
  await Promise.race([enough, happened]);
  reportDrops();
}

export function addTailCommand(program: Command): void {
  program
    .command('tail')
    .description('print the broadcasts that match a pattern')
    .argument('<pattern>', "such as 'order.*', or '#' for all")
    .option('--count <number>', 'stop after this many', wholeNumber(1))
    .action((pattern: string, _, command: Command) => {
      const flags = command.optsWithGlobals<TailFlags>();
      return connected(flags, (notices) => tail(notices, pattern, flags));
    });
}
