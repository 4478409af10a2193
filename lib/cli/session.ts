import { InvalidArgumentError, type Command } from 'commander';
import { createNotices, type Notices, type NoticesError, type NoticesOptions } from '../index.js';
import { EXIT, CliError } from './exit.js';
import { counted, note } from './terminal.js';

export interface Globals {
  url?: string | undefined;
  namespace?: string | undefined;
  store?: string | undefined;
  json?: boolean;
  timeoutMs: number;
}

export const wholeNumber =
  (least: number, most = 2 ** 31 - 1) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };

/** A command's action that gets its arguments, then its own flags together with the global ones. */
export const withFlags =
  <A extends unknown[]>(action: (...args: A) => Promise<void>) =>
  (...given: unknown[]): Promise<void> => {
    const command = given.at(-1) as Command;
    return action(...([...command.processedArgs, command.optsWithGlobals()] as A));
  };

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function open({ url, store, namespace, timeoutMs }: Globals, codec?: NoticesOptions['codec']): Notices {
  // An unset shell variable must not send the command to the default broker.
  if (url === '') throw new CliError(EXIT.badInput, 'The broker URL is empty.');
  if (url?.startsWith('memory:')) note('memory:// lives and ends with this command: no other process sees what is in it.');
  const notices = createNotices({ url, store, namespace, codec, sendTimeoutMs: timeoutMs });
  notices.on('error', (error) => {
    // Outages are reported by `reached` and `followOutages`.
    if (error !== notices.health().error) note(error.message);
  });
  return notices;
}

/** Fails on the first refusal, where the library would go on trying. */
export function reached(notices: Notices): Promise<void> {
  return new Promise((resolve, reject) => {
    notices.on('status', (status) => status.state === 'disconnected' && reject(status.error));
    notices.ready().then(resolve, reject);
  });
}

/** For commands that run until stopped, and so outlast an outage. */
export function followOutages(notices: Notices): void {
  let lost: NoticesError | undefined;
  notices.on('status', (status) => {
    if (status.state === 'disconnected') note((lost = status.error).message);
    if (status.state === 'blocked') note(`The broker is blocking sends: ${status.reason}`);
    if (status.state !== 'connected' || !lost) return;
    lost = undefined;
    note('Connected again.');
  });
}

/** Closes the instance once `work` has ended. A failure of the work says more than the failure to close that it causes. */
export async function closeAfter<T>(work: Promise<T>, notices: Notices, { timeoutMs }: Globals): Promise<T> {
  await Promise.allSettled([work]);
  try {
    await notices.close({ timeoutMs: notices.health().state === 'connected' ? timeoutMs : 0 });
  } catch (error) {
    await work;
    const { unconfirmed } = error as NoticesError;
    if (!unconfirmed) throw error;
    throw new CliError(EXIT.unreachable, `The broker did not confirm ${counted(unconfirmed, 'send')} before the command ended.`);
  }
  return work;
}

export async function connected<T>(globals: Globals, act: (notices: Notices) => Promise<T>, codec?: NoticesOptions['codec']): Promise<T> {
  const notices = open(globals, codec);
  const work = reached(notices).then(() => act(notices));
  return closeAfter(work, notices, globals);
}
